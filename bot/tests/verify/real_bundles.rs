//! Bundles in a real kube-apiserver, and in docker-registry as oras pulls them. `tests/peers/run` runs these.

use std::{fs, path::Path};

use base64::{Engine, prelude::BASE64_STANDARD};

use crate::{
    bundle::{BUNDLE, append, pad_to},
    kubernetes::Cluster,
    real_registry::Registry,
    workspace::{IMAGE, Run},
};

/// Applies a folder's bundle, and requires the same bytes back. Returns whether they were gzipped.
fn round_trip(
    cluster: &Cluster,
    folder: &Path,
    tag: &str,
    name: &str,
    provider_type: &str,
) -> bool {
    let workspace = &cluster.workspace;
    let line = format!("bundle --tag {tag} --name {name} --namespace {name} --offline --dir");
    let run = Run::of(
        workspace
            .command(env!("CARGO_BIN_EXE_undraft"))
            .args(line.split(' '))
            .arg(folder),
    );
    assert_eq!(run.code, 0, "{}", run.stderr);
    workspace.write("bundle.yaml", &run.stdout);
    cluster.kubectl(&format!("create namespace {name}"));
    cluster.kubectl("apply --server-side -f bundle.yaml");

    let get = format!("get configmap -n {name} -l provider.cluster.x-k8s.io/version={tag} -o");
    let list: serde_json::Value =
        serde_json::from_str(&cluster.kubectl(&format!("{get} json"))).unwrap();
    let stored = &list["items"][0];
    assert_eq!(
        stored["metadata"]["name"],
        format!("{provider_type}-{name}-{tag}")
    );
    let is_gzipped =
        stored["metadata"]["annotations"]["provider.cluster.x-k8s.io/compressed"] == "true";
    let components = if is_gzipped {
        let gzipped = BASE64_STANDARD
            .decode(stored["binaryData"]["components"].as_str().unwrap())
            .unwrap();
        fs::write(workspace.path("components.gz"), gzipped).unwrap();
        Run::of(workspace.command("gzip").args(["-dc", "components.gz"])).stdout
    } else {
        stored["data"]["components"].as_str().unwrap().into()
    };
    let original = |name: &str| fs::read_to_string(folder.join(name)).unwrap();
    assert!(
        components == original(&format!("{provider_type}-components.yaml")),
        "the components of {name} changed"
    );
    assert_eq!(stored["data"]["metadata"], original("metadata.yaml"));

    workspace.write(
        "exported/list.yaml",
        &cluster.kubectl(&format!("{get} yaml")),
    );
    let run = workspace.undraft(&format!("verify --dir exported --tag {tag} --offline"));
    assert!(
        run.code == 0 && run.stdout.contains("1 ConfigMap"),
        "{}",
        run.stdout
    );
    is_gzipped
}

#[test]
#[ignore = "needs etcd, kube-apiserver and kubectl"]
fn awkward_texts_and_sizes_read_back_identical() {
    let cluster = Cluster::start();
    let (workspace, folder) = (&cluster.workspace, cluster.workspace.path("out"));
    for (name, ending) in [
        ("blank", "# é \n  \n#\ttab\n\n\n"),
        ("crlf", "# \"a\" \\ b\r\n"),
        ("123", "# no newline"),
    ] {
        workspace.release("out", IMAGE);
        append(workspace, ending);
        assert!(!round_trip(
            &cluster,
            &folder,
            "v1.2.0",
            name,
            "infrastructure"
        ));
    }
    pad_to(workspace, 1 << 20);
    assert!(!round_trip(
        &cluster,
        &folder,
        "v1.2.0",
        "full",
        "infrastructure"
    ));
    append(workspace, "\n");
    assert!(round_trip(
        &cluster,
        &folder,
        "v1.2.0",
        "past",
        "infrastructure"
    ));
}

#[test]
#[ignore = "needs docker-registry and oras"]
fn oras_pulls_the_pushed_artifact() {
    let registry = Registry::start();
    let workspace = &registry.workspace;
    let push = format!(
        "{BUNDLE} --provider p.yaml --push {}/pond/bundle",
        registry.address
    );
    for arguments in [
        push.clone(),
        format!(
            "{BUNDLE} --push registry.test/pond/bundle --mirror registry.test=http://{}",
            registry.address
        ),
    ] {
        let run = workspace.undraft(&arguments);
        assert_eq!(run.code, 0, "{}", run.stderr);
    }
    registry.run("oras pull --plain-http REGISTRY/pond/bundle:v1.2.0 -o pulled");
    let read = |name| fs::read_to_string(workspace.path(name)).unwrap();
    assert_eq!(read("pulled/metadata.yaml"), read("out/metadata.yaml"));
    assert_eq!(
        read("pulled/components.yaml"),
        read("out/infrastructure-components.yaml")
    );
    assert!(read("p.yaml").ends_with(&format!(
        "oci: \"http://{}/pond/bundle\"\n",
        registry.address
    )));

    append(workspace, "# changed\n");
    let run = workspace.undraft(&push);
    assert!(
        run.code == 2 && run.stderr.contains("already holds something else"),
        "{}",
        run.stderr
    );
}

mod corpus {
    use super::{Cluster, round_trip};
    use crate::workspace::corpus;

    #[test]
    #[ignore = "needs UNDRAFT_CORPUS, etcd, kube-apiserver and kubectl"]
    fn an_add_on_under_another_name_and_aws_read_back_identical() {
        let cluster = Cluster::start();
        assert!(!round_trip(
            &cluster,
            &corpus("releases/addon-helm-v0.6.4"),
            "v0.6.4",
            "example-charts",
            "addon"
        ));
        assert!(round_trip(
            &cluster,
            &corpus("releases/aws-v2.11.1"),
            "v2.11.1",
            "aws",
            "infrastructure"
        ));
    }
}
