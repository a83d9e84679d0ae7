//! A small, good release of a made-up provider, for tests to break.

use std::{collections::BTreeSet, sync::Arc};

use undraft_policies::{
    Digest, Fact, Facts, Finding, Policy, Report, Severity, Status, evaluate,
    facts::{Asset, Child, CopyState, DraftState, Files, Hosted, Image, Lookups, TagState},
    wanted,
};

pub(crate) const COMPONENTS: &str = "infrastructure-components.yaml";
pub(crate) const METADATA: &str = "metadata.yaml";
pub(crate) const TEMPLATE: &str = "cluster-template.yaml";
pub(crate) const IMAGE: &str = "registry.test/pond/controller:v1.2.0";

pub(crate) const COMPONENTS_TEXT: &str = include_str!("components.yaml");
pub(crate) const METADATA_TEXT: &str = "\
apiVersion: clusterctl.cluster.x-k8s.io/v1alpha3
kind: Metadata
releaseSeries:
- {major: 1, minor: 1, contract: v1beta2}
- {major: 1, minor: 2, contract: v1beta2}
";

pub(crate) const TEMPLATE_TEXT: &str = "\
apiVersion: cluster.x-k8s.io/v1beta2
kind: Cluster
metadata:
  name: ${CLUSTER_NAME}
";

#[derive(Clone)]
pub(crate) struct Release {
    policy: Policy,
    texts: Vec<(String, String)>,
    pub(crate) facts: Facts,
}

impl Release {
    pub(crate) fn good() -> Self {
        Self::empty("v1.2.0")
            .file(METADATA, METADATA_TEXT)
            .file(COMPONENTS, COMPONENTS_TEXT)
            .file(TEMPLATE, TEMPLATE_TEXT)
    }

    pub(crate) fn empty(tag: &str) -> Self {
        Self {
            policy: Policy::default(),
            texts: Vec::new(),
            facts: Facts::new(tag.parse().unwrap(), Files::default()),
        }
    }

    /// The good release as another version.
    pub(crate) fn at(tag: &str) -> Self {
        Self::empty(tag)
            .file(METADATA, METADATA_TEXT)
            .file(COMPONENTS, &COMPONENTS_TEXT.replace("v1.2.0", tag))
            .file(TEMPLATE, TEMPLATE_TEXT)
    }

    pub(crate) fn policy(self, text: &str) -> Self {
        Self {
            policy: Policy::parse(text).unwrap(),
            ..self
        }
    }

    pub(crate) fn file(mut self, name: &str, text: &str) -> Self {
        self = self.without(name);
        self.texts.push((name.into(), text.into()));
        self.facts.files.0.push(Asset::new(name, text.as_bytes()));
        self
    }

    pub(crate) fn without(mut self, name: &str) -> Self {
        self.texts.retain(|(other, _)| other != name);
        self.facts.files.0.retain(|asset| asset.name != name);
        self
    }

    pub(crate) fn edit(self, name: &str, from: &str, to: &str) -> Self {
        let text = self.text(name);
        assert!(text.contains(from), "{name} has no {from:?}");
        self.file(name, &text.replace(from, to))
    }

    /// Adds an object with the provider's label to the components.
    pub(crate) fn object(self, api_version: &str, kind: &str, name: &str, rest: &str) -> Self {
        let metadata =
            format!("{{name: {name}, labels: {{cluster.x-k8s.io/provider: infrastructure-pond}}}}");
        let object =
            format!("apiVersion: {api_version}\nkind: {kind}\nmetadata: {metadata}\n{rest}\n");
        let text = format!("{}---\n{object}", self.text(COMPONENTS));
        self.file(COMPONENTS, &text)
    }

    fn text(&self, name: &str) -> String {
        self.texts
            .iter()
            .find(|(other, _)| other == name)
            .unwrap()
            .1
            .clone()
    }

    pub(crate) fn after(mut self, previous: Self) -> Self {
        self.facts.previous = Some((previous.facts.tag, previous.facts.files));
        self
    }

    /// On GitHub, with one settled draft, beside these other tags.
    pub(crate) fn hosted(mut self, tags: &[&str]) -> Self {
        let pinned: undraft_policies::CommitSha = "a".repeat(40).parse().unwrap();
        self.facts.tags = tags
            .iter()
            .map(|tag| tag.parse().unwrap())
            .chain([self.facts.tag.clone()])
            .collect();
        self.facts.hosted = Some(Hosted {
            now: "2026-01-01T12:00:00Z".parse().unwrap(),
            tag: TagState::At(pinned.clone()),
            pinned,
            draft: DraftState::One,
            run: None,
            other_runs: Vec::new(),
            unlike_artifact: Vec::new(),
            checks: Vec::new(),
            copy: CopyState::Done,
            assets_changed: Some("2026-01-01T11:00:00Z".parse().unwrap()),
        });
        self
    }

    pub(crate) fn on_github(mut self, change: impl FnOnce(&mut Hosted)) -> Self {
        if self.facts.hosted.is_none() {
            self = self.hosted(&[]);
        }
        change(self.facts.hosted.as_mut().unwrap());
        self
    }

    /// Answers the look-ups from a registry that holds only these.
    pub(crate) fn registry(mut self, held: &[(&str, Fact<Image>)]) -> Self {
        let answers = |references: BTreeSet<undraft_policies::ImageReference>| {
            let answer = |reference: &str| match held.iter().find(|(name, _)| *name == reference) {
                Some((_, Fact::Present(image))) => Fact::Present(Arc::new(image.clone())),
                Some((_, Fact::Unknown(reason))) => Fact::Unknown(reason.clone()),
                _ => Fact::Absent,
            };
            references
                .into_iter()
                .map(|reference| (reference.clone(), answer(&reference.to_string())))
                .collect()
        };
        let wanted = wanted(&self.policy, &self.facts);
        let images = answers(wanted.images);
        let compared = answers(wanted.compared);
        self.facts.lookups = Some(Lookups {
            images,
            compared,
            ..Lookups::default()
        });
        self
    }

    pub(crate) fn report(&self) -> Report {
        evaluate(&self.policy, &self.facts)
    }

    pub(crate) fn status(&self, gate: &str) -> Status {
        self.report()
            .gates
            .iter()
            .find(|each| each.name == gate)
            .unwrap()
            .status
    }

    pub(crate) fn finding(&self, code: &str) -> Finding {
        self.report()
            .findings()
            .find(|finding| finding.code == code)
            .unwrap()
            .clone()
    }

    /// Asserts all of the findings, each as its severity and code.
    #[track_caller]
    pub(crate) fn finds(&self, expected: &[&str]) {
        let report = self.report();
        let found: Vec<_> = report
            .findings()
            .map(|each| format!("{} {}", word(each.severity), each.code))
            .collect();
        assert_eq!(
            found,
            expected,
            "{:#?}",
            report.findings().collect::<Vec<_>>()
        );
    }
}

fn word(severity: Severity) -> String {
    format!("{severity:?}").to_lowercase()
}

/// An index of these platforms.
pub(crate) fn index(platforms: &[&str]) -> Image {
    let child = |platform: &&str| Child {
        platform: (*platform).into(),
        digest: Digest::of(platform.as_bytes()),
        label: Some((*platform).into()),
        programs: Vec::new(),
    };
    Image {
        digest: Digest::of(platforms.concat().as_bytes()),
        is_index: true,
        children: platforms.iter().map(child).collect(),
        chart: None,
    }
}

pub(crate) fn present(platforms: &[&str]) -> Fact<Image> {
    Fact::Present(index(platforms))
}

pub(crate) fn chart(version: &str, app_version: &str) -> Fact<Image> {
    let chart = undraft_policies::facts::Chart {
        version: version.into(),
        app_version: Some(app_version.into()),
        package: None,
    };
    Fact::Present(Image {
        chart: Some(chart),
        is_index: false,
        ..index(&[])
    })
}
