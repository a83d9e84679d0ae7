//! Files as people and their editors save them.

use undraft_policies::{Policy, facts::Asset};

use crate::release::{COMPONENTS, COMPONENTS_TEXT, IMAGE, METADATA, METADATA_TEXT, Release};

fn forms(text: &str) -> Vec<String> {
    vec![
        format!("\u{feff}{text}"),
        format!("\u{feff}---\n{text}").replace('\n', "\r\n"),
        format!("# Généré\n\n---\n{text}...\n"),
        format!("{text}---\n---\n# nothing\n"),
        text.replace('\n', "  # note\n"),
        text.trim_end().into(),
    ]
}

#[test]
fn every_form_gives_the_same_report() {
    let clean = Release::good().report();
    for (name, text) in [(COMPONENTS, COMPONENTS_TEXT), (METADATA, METADATA_TEXT)] {
        for form in forms(text) {
            assert_eq!(Release::good().file(name, &form).report(), clean, "{form}");
        }
    }
    let concatenated = COMPONENTS_TEXT.replace("---\n", "---\n\u{feff}");
    assert_eq!(
        Release::good().file(COMPONENTS, &concatenated).report(),
        clean
    );
}

#[test]
fn every_form_gives_the_same_policy() {
    let text = "publish: approval\nbuild:\n  workflow: release.yaml\n";
    for form in forms(text) {
        assert_eq!(
            format!("{:?}", Policy::parse(&form).unwrap()),
            format!("{:?}", Policy::parse(text).unwrap())
        );
    }
}

#[test]
fn lines_are_counted_alike_with_crlf() {
    let release = Release::good()
        .edit(COMPONENTS, IMAGE, "c:v1.2.0")
        .edit(COMPONENTS, "\n", "\r\n");
    assert_eq!(
        release.finding("components.image-not-canonical").line,
        Some(55)
    );
}

#[test]
fn anchors_and_merges_are_followed() {
    let release = Release::good()
        .edit(COMPONENTS, "matchLabels:", "matchLabels: &labels")
        .edit(COMPONENTS, "labels:\n        app: pond", "labels: *labels")
        .edit(
            COMPONENTS,
            "- name: manager",
            "- &manager\n        name: manager",
        )
        .edit(
            COMPONENTS,
            "Lilies=true\n",
            "Lilies=true\n      - {image: 'other.test/p:1', name: p, <<: *manager}\n",
        )
        .edit(
            COMPONENTS,
            "type: object\n    served: true",
            "nullable: &yes true\n    served: *yes",
        );
    release.finds(&[]);
    assert_eq!(release.report().images, ["other.test/p:1", IMAGE]);
}

#[test]
fn forms_that_kubernetes_rejects_are_errors() {
    let with = |text: String| Release::good().file(COMPONENTS, &text);
    with(format!("%YAML 1.2\n---\n{COMPONENTS_TEXT}")).finds(&["error components.invalid-yaml"]);
    with(format!("{COMPONENTS_TEXT}--- {{kind: Secret}}\n"))
        .finds(&["error components.invalid-yaml"]);
    Release::good()
        .file(METADATA, &format!("---\n---\n{METADATA_TEXT}"))
        .finds(&["error metadata.invalid"]);

    let mut release = Release::good();
    let utf16: Vec<_> = format!("\u{feff}{COMPONENTS_TEXT}")
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    release.facts.files.0[1] = Asset::new(COMPONENTS, &utf16);
    assert!(
        release
            .finding("components.invalid-yaml")
            .message
            .contains("UTF-16")
    );
}

#[test]
fn a_no_break_space_is_named() {
    let release = Release::good().edit(METADATA, "kind: ", "kind:\u{a0}");
    assert!(
        release
            .finding("metadata.invalid")
            .message
            .contains("no-break space")
    );
    assert!(
        Policy::parse("build:\n  workflow:\u{a0}release.yaml")
            .unwrap_err()
            .hint
            .contains("no-break space")
    );
}
