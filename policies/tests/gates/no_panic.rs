//! No input makes a parser panic.

use std::sync::Arc;

use proptest::{prelude::*, sample::Index};
use undraft_policies::{
    ImageReference, Policy, Tag,
    facts::{Asset, ChartFiles, Content, Layout, Signature},
};

use crate::release::{COMPONENTS, COMPONENTS_TEXT, METADATA, METADATA_TEXT, Release};

const POLICY: &str = "build: {workflow: a.yaml, quiet_period: 5m}\n\
                      images:\n- name: a.test/b\n  platforms: [linux/arm64]\n\
                      charts: [{name: a.test/c}]\ncompanions: [{repository: a/b, since: v1.0.0}]\n\
                      findings: {images.missing: error}\n";

const CHART: &str = "name: pond\nversion: 1.2.0\nappVersion: v1.2.0\n";
const VALUES: &str = "image: {registry: a.test, repository: b/c, tag: 1.10}\nproxyImage: a/b:c\n";
const TEMPLATE: &str = r#"{{/* a */}}{{ define "i" }}{{ printf "%s:%s" .repository (.tag | default "a") }}{{ end }}
containers:
{{- with $.Values.image }}
- image: {{ include "i" . | quote }}
{{- else if not .Values.a -}}
{{ end }}"#;
const CHECKSUMS: &str = "SHA256 (a) = 0\n\
    0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef *./metadata.yaml\n";

fn with_content(name: &str, content: Content) -> Release {
    let mut release = Release::good();
    release.facts.files.0.push(Asset {
        content: Some(Arc::new(content)),
        ..Asset::new(name, b"content")
    });
    release
}

/// A good file with pieces of YAML and of variables spliced into it.
fn damaged(text: &'static str) -> impl Strategy<Value = String> {
    let piece = concat!(
        r#"(\$\{|\$\$|:=|[{}\[\]:#%/^,'"|>!?\\é\t\r -]|"#,
        r"\n|\n---\n|\n\.\.\.\n|&a |\*a|<<: |\u{feff}|\u{e000}|0x|~|9{20}|A){0,5}"
    );
    prop::collection::vec((any::<Index>(), 0..12_usize, piece), 1..5).prop_map(move |edits| {
        let mut characters: Vec<_> = text.chars().collect();
        for (index, length, piece) in edits {
            let start = index.index(characters.len() + 1);
            characters.splice(start..characters.len().min(start + length), piece.chars());
        }
        characters.into_iter().collect()
    })
}

fn assert_explained(release: &Release) {
    for finding in release.report().findings() {
        assert!(
            !finding.message.is_empty() && !finding.hint.is_empty() && finding.line != Some(0),
            "{finding:?}"
        );
    }
}

proptest! {
    #[test]
    fn components_and_templates(text in damaged(COMPONENTS_TEXT)) {
        let release = Release::good().file(COMPONENTS, &text).file("cluster-template.yaml", &text);
        assert_explained(&release.clone().after(Release::at("v1.1.0")).registry(&[]));
        assert_explained(&Release::at("v1.2.1").after(release));
    }

    #[test]
    fn metadata(text in damaged(METADATA_TEXT)) {
        assert_explained(&Release::good().file(METADATA, &text).hosted(&["v1.1.0"]));
    }

    #[test]
    fn charts(damaged in (damaged(CHART), damaged(VALUES), damaged(TEMPLATE))) {
        let (chart, values, template) = damaged;
        for texts in [[&*chart, VALUES, TEMPLATE], [CHART, &values, TEMPLATE], [CHART, VALUES, &template]] {
            let mut files = ChartFiles::default();
            for (path, text) in ["Chart.yaml", "values.yaml", "templates/a.yaml"].into_iter().zip(texts) {
                files.add(path, text.into());
            }
            let content = Content::of_package(files.into_package(Ok(())));
            assert_explained(&with_content("pond-1.2.0.tgz", content).registry(&[]));
        }
    }

    #[test]
    fn checksums(text in damaged(CHECKSUMS)) {
        assert_explained(&with_content("checksums.txt", Content::of_checksums(text.as_bytes())));
    }

    #[test]
    fn variables(text in r"(\$\{|\$|\}|[Aé:=/#%^,?+\\ \n-]){0,24}") {
        assert_explained(&Release::good().file(COMPONENTS, &text));
    }

    #[test]
    fn any_bytes(bytes in prop::collection::vec(any::<u8>(), 0..64)) {
        let mut release = Release::empty("v1.2.0");
        release.facts.files.0 = vec![Asset::new(METADATA, &bytes), Asset::new(COMPONENTS, &bytes)];
        assert_explained(&release);
        let signature = Signature { layout: Layout::Bundle, payload: bytes, signature: Vec::new(), signer: undraft_policies::facts::Signer::Key };
        prop_assert!(!signature.is_for(&undraft_policies::Digest::of(b"")));
    }

    #[test]
    fn policies(text in damaged(POLICY)) {
        match Policy::parse(&text) {
            Ok(_) => assert_explained(&Release::good().policy(&text).hosted(&[]).registry(&[])),
            Err(error) => prop_assert!(error.line > 0 && error.column > 0),
        }
    }

    #[test]
    fn names_survive_a_round_trip(text in "(v1|a|B|é|docker.io|[./:@_+-]|\\.0|sha256:a{64}){0,8}") {
        if let Ok(reference) = text.parse::<ImageReference>() {
            prop_assert!(!reference.repository().contains(".."));
            prop_assert_eq!(reference.to_string().parse().ok(), Some(reference));
        }
        if let Ok(tag) = text.parse::<Tag>() {
            prop_assert_eq!(tag.to_string(), text);
        }
    }
}
