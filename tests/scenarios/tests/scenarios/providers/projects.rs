//! Five real projects, in the shape of their workflows and releases.

use undraft_scenarios::{
    corpus,
    provider::{self, Files},
};
use undraft_sim::{Layer, program};

const SYSTEMS: [&str; 4] = [
    "linux/amd64",
    "linux/arm64",
    "darwin/arm64",
    "windows/amd64",
];
const WORKFLOW: &str = ".github/workflows/release.yaml";

pub(super) struct Project {
    pub(super) tree: &'static [(&'static str, &'static str)],
    /// The name after `k8s-staging-`, and after `registry.k8s.io/`.
    pub(super) name: &'static str,
    pub(super) staging: &'static str,
    pub(super) images: &'static [&'static str],
    pub(super) charts: &'static [&'static str],
    /// The Go modules that are tagged with each release.
    pub(super) modules: &'static [&'static str],
    /// Tags that only give development builds a version.
    pub(super) markers: &'static [&'static str],
    pub(super) previous: &'static str,
    pub(super) tag: &'static str,
    /// As they are at `tag`.
    manifests: Files,
    other_files: fn(&str) -> Files,
}

impl Project {
    /// Takes the manifests from these releases of the corpus.
    pub(super) fn with_real_files(mut self, releases: &[&str]) -> Self {
        let read = |release| provider::files_in(&corpus("releases").join(release)).unwrap();
        self.manifests = releases.iter().flat_map(read).collect();
        self.manifests.sort();
        self.manifests.dedup();
        self
    }

    /// The previous release has the same manifests, with its own version in them.
    pub(super) fn files(&self, tag: &str) -> Files {
        let mut files = (self.other_files)(tag);
        for (name, content) in &self.manifests {
            let text = String::from_utf8_lossy(content).replace(self.tag, tag);
            files.push((name.clone(), text.into()));
        }
        files
    }

    /// What is promoted for a version, as `NAME:TAG`.
    pub(super) fn promoted(&self, tag: &str) -> Vec<String> {
        let images = self.images.iter().map(|image| format!("{image}:{tag}"));
        let charts = self.charts.iter();
        let charts = charts.map(|chart| format!("charts/{chart}:{}", &tag[1..]));
        images.chain(charts).collect()
    }

    pub(super) fn production(&self) -> String {
        format!("registry.k8s.io/{}", self.name)
    }

    pub(super) fn branch(&self) -> String {
        let (series, _) = self.tag[1..].rsplit_once('.').unwrap();
        format!("release-{series}")
    }
}

/// A merged notes file starts the workflow, which tags the release branch and drafts with `gh`.
pub(super) fn openstack() -> Project {
    const RELEASE: &str = r#"
on: {push: {branches: [main], paths: ["releasenotes/*.md"]}}
jobs:
  tag:
    steps:
      - run: git tag -a "$TAG" -m "$TAG" "origin/$BRANCH" && git push origin "$TAG"
  draft:
    needs: tag
    steps:
      - run: make release
      - run: gh release create "$TAG" --draft --notes-file "releasenotes/$TAG.md" out/*
"#;
    let tag = "v0.14.4";
    let image = "capi-openstack/capi-openstack-controller";
    Project {
        tree: &[
            (WORKFLOW, RELEASE),
            ("Makefile", "STAGING := gcr.io/k8s-staging-capi-openstack\n"),
            ("releasenotes/v0.14.3.md", "## Fixes\n- Keep the ports.\n"),
        ],
        name: "capi-openstack",
        staging: "gcr.io/k8s-staging-capi-openstack",
        images: &["capi-openstack-controller"],
        charts: &[],
        modules: &[],
        markers: &[],
        previous: "v0.14.3",
        tag,
        manifests: vec![components("infrastructure", image, tag), metadata(tag)],
        other_files: |_| templates(&["flatcar", "without-lb"]),
    }
}

/// A person pushes the tag, and the workflow reaches GoReleaser only through make.
pub(super) fn aws() -> Project {
    const RELEASE: &str = r#"
on: {push: {tags: ["v*"]}}
jobs: {draft: {steps: [{run: make release}]}}
"#;
    const MAKEFILE: &str = "\
STAGING ?= gcr.io/k8s-staging-cluster-api-aws
GORELEASER := hack/tools/bin/goreleaser
CONFIG := .goreleaser.yaml
release: $(GORELEASER)
\t$(MAKE) manifests
\t$(GORELEASER) release --config $(CONFIG) --clean
";
    let tag = "v2.11.1";
    let image = "cluster-api-aws/cluster-api-aws-controller";
    Project {
        tree: &[
            (WORKFLOW, RELEASE),
            ("Makefile", MAKEFILE),
            (".goreleaser.yaml", "release: {draft: true}\n"),
        ],
        name: "cluster-api-aws",
        staging: "gcr.io/k8s-staging-cluster-api-aws",
        images: &["cluster-api-aws-controller"],
        charts: &[],
        modules: &[],
        markers: &[],
        previous: "v2.11.0",
        tag,
        manifests: vec![components("infrastructure", image, tag), metadata(tag)],
        other_files: |_| {
            let flavours = templates(&["flatcar", "machinepool", "rosa"]);
            [
                flavours,
                binaries("clusterawsadm"),
                binaries("clusterctl-aws"),
            ]
            .concat()
        },
    }
}

/// Like OpenStack's, with three providers, two more Go modules and an image that no manifest names.
pub(super) fn cluster_api() -> Project {
    const RELEASE: &str = r#"
on: {push: {branches: [main], paths: ["CHANGELOG/*.md"]}}
jobs:
  tag:
    steps:
      - run: git push origin "$TAG" "api/$TAG" "test/$TAG"
  draft:
    needs: tag
    steps:
      - run: make release
      - uses: softprops/action-gh-release@v2
        with: {draft: true, files: out/*, tag_name: "${{ env.TAG }}"}
"#;
    let tag = "v1.13.2";
    Project {
        tree: &[
            (WORKFLOW, RELEASE),
            ("Makefile", "STAGING ?= gcr.io/k8s-staging-cluster-api\n"),
            ("CHANGELOG/v1.13.1.md", "## Fixes\n- Drain the nodes.\n"),
            ("go.mod", "module sigs.k8s.io/cluster-api\n"),
            ("api/go.mod", "module sigs.k8s.io/cluster-api/api\n"),
            ("test/go.mod", "module sigs.k8s.io/cluster-api/test\n"),
        ],
        name: "cluster-api",
        staging: "gcr.io/k8s-staging-cluster-api",
        images: &[
            "cluster-api-controller",
            "clusterctl",
            "kubeadm-bootstrap-controller",
            "kubeadm-control-plane-controller",
        ],
        charts: &[],
        modules: &["api", "test"],
        markers: &[],
        previous: "v1.13.1",
        tag,
        manifests: vec![
            components("core", "cluster-api/cluster-api-controller", tag),
            components("bootstrap", "cluster-api/kubeadm-bootstrap-controller", tag),
            components(
                "control-plane",
                "cluster-api/kubeadm-control-plane-controller",
                tag,
            ),
            metadata(tag),
        ],
        other_files: |_| binaries("clusterctl"),
    }
}

/// A person pushes the tag. The workflow runs GoReleaser, and leaves the notes for a person.
pub(super) fn operator() -> Project {
    const RELEASE: &str = r#"
on: {push: {tags: ["v*"]}}
jobs:
  draft:
    steps:
      - uses: goreleaser/goreleaser-action@v6
        with: {args: release}
      - uses: softprops/action-gh-release@v2
        with: {draft: true, files: out/*, body: "TODO: Add release notes here."}
"#;
    let tag = "v0.28.0";
    Project {
        tree: &[
            (WORKFLOW, RELEASE),
            ("Makefile", "STAGING ?= gcr.io/k8s-staging-capi-operator\n"),
            (".goreleaser.yaml", "builds: [{main: ./cmd/plugin}]\n"),
            (
                "test/go.mod",
                "module sigs.k8s.io/cluster-api-operator/test\n",
            ),
        ],
        name: "capi-operator",
        staging: "gcr.io/k8s-staging-capi-operator",
        images: &["cluster-api-operator"],
        charts: &[],
        modules: &["test"],
        markers: &[],
        previous: "v0.27.0",
        tag,
        manifests: vec![components(
            "operator",
            "capi-operator/cluster-api-operator",
            tag,
        )],
        other_files: |tag| {
            let archive = |system: &str| {
                let name = format!(
                    "clusterctl-operator_{tag}_{}.tar.gz",
                    system.replace('/', "_")
                );
                let plugin = Layer::new().program("bin/clusterctl-operator", program(system));
                (name, plugin.bytes())
            };
            let mut files = SYSTEMS.map(archive).to_vec();
            files.push(chart("cluster-api-operator", tag));
            files
        },
    }
}

/// Comments on an issue make the tag, the draft and the publication, each in a run of its own.
pub(super) fn kueue() -> Project {
    const COMMANDS: &str = r#"
on: {issue_comment: {types: [created]}}
jobs:
  tag:
    if: contains(github.event.comment.body, '/tag-release')
    steps: [{run: git push origin "$VERSION"}]
  draft:
    if: contains(github.event.comment.body, '/create-draft-release')
    steps:
      - uses: ./.github/actions/draft
      - run: gh release upload "$VERSION" sbom/*
  publish:
    if: contains(github.event.comment.body, '/publish-release')
    steps: [{run: gh release edit "$VERSION" --draft=false}]
"#;
    const DRAFT: &str = r#"
runs:
  using: composite
  steps: [{run: make artifacts && gh release create "$VERSION" --draft artifacts/*}]
"#;
    const KREW: &str = "\
on: {release: {types: [released]}}
jobs: {krew: {steps: [{uses: rajatjindal/krew-release-bot@v0.0.47}]}}
";
    let tag = "v0.19.2";
    let manifest = |name: &str, image: &str| {
        let (_, content) = components("", image, tag);
        (name.to_owned(), content)
    };
    Project {
        tree: &[
            (".github/workflows/release-utils.yml", COMMANDS),
            (".github/workflows/krew.yml", KREW),
            (".github/actions/draft/action.yml", DRAFT),
            (
                "Makefile",
                "STAGING := us-central1-docker.pkg.dev/k8s-staging-images/kueue\n",
            ),
            ("charts/kueue/Chart.yaml", "name: kueue\n"),
        ],
        name: "kueue",
        staging: "us-central1-docker.pkg.dev/k8s-staging-images/kueue",
        images: &["importer", "kueue", "kueueviz-backend"],
        charts: &["kueue", "kueue-populator"],
        modules: &[],
        markers: &["v0.19.0-devel", "v0.20.0-devel"],
        previous: "v0.19.1",
        tag,
        manifests: vec![
            manifest("manifests.yaml", "kueue/kueue"),
            manifest("kueueviz.yaml", "kueue/kueueviz-backend"),
        ],
        other_files: |tag| {
            let mut files = binaries("kubectl-kueue");
            files.push(chart("kueue", tag));
            files.push(chart("kueue-populator", tag));
            files.push((format!("kueue-{tag}.spdx.json"), "{}".into()));
            files
        },
    }
}

fn components(kind: &str, image: &str, tag: &str) -> (String, Vec<u8>) {
    let text = provider::components(&format!("registry.k8s.io/{image}:{tag}"));
    let label = match kind {
        "core" => "cluster-api".to_owned(),
        "" => "example".to_owned(),
        _ => format!("{kind}-example"),
    };
    let text = text.replace("infrastructure-example", &label);
    (format!("{kind}-components.yaml"), text.into())
}

fn metadata(tag: &str) -> (String, Vec<u8>) {
    ("metadata.yaml".into(), provider::metadata(tag).into())
}

fn templates(flavours: &[&str]) -> Files {
    let text =
        "apiVersion: cluster.x-k8s.io/v1beta1\nkind: Cluster\nmetadata:\n  name: ${CLUSTER_NAME}\n";
    let template = |flavour| (format!("cluster-template-{flavour}.yaml"), text.into());
    flavours.iter().map(template).collect()
}

fn binaries(name: &str) -> Files {
    let binary = |system: &str| {
        (
            format!("{name}-{}", system.replace('/', "-")),
            program(system),
        )
    };
    SYSTEMS.map(binary).to_vec()
}

fn chart(name: &str, tag: &str) -> (String, Vec<u8>) {
    let version = &tag[1..];
    let metadata = format!("apiVersion: v2\nname: {name}\nversion: {version}\nappVersion: {tag}\n");
    let archive = Layer::new().file(&format!("{name}/Chart.yaml"), metadata);
    (format!("{name}-{version}.tgz"), archive.bytes())
}
