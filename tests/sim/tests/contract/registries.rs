use serde_json::json;
use undraft_sim::{Fault, ImageFormat, Matching, Repeat, Sim};

use crate::client::{Client, IMAGE};

const INDEX: &str = "application/vnd.oci.image.index.v1+json";

#[tokio::test]
async fn a_promoted_image_is_behind_a_redirect() {
    let sim = Sim::start();
    let (client, staging) = (Client::anonymous(&sim), "gcr.io/staging/controller:v1.0.0");
    let url = format!(
        "{}/v2/example/controller/manifests/v1.0.0",
        sim.registry_url("registry.k8s.io")
    );
    let redirect = client.get(&url).await;
    let (backend, accepting) = (redirect.header("location"), client.with("accept", INDEX));
    assert_eq!(
        (redirect.status, accepting.get(backend).await.status),
        (307, 404)
    );

    let pushed = sim.push_image(staging);
    sim.copy_image(staging, IMAGE);
    assert_ne!(sim.push_image(staging).digest, pushed.digest);
    let index = accepting.get(backend).await;
    assert_eq!(index.header("docker-content-digest"), pushed.digest);
    assert_eq!(
        index.json["manifests"][1]["platform"],
        json!({"os": "unknown", "architecture": "unknown"})
    );
    assert_eq!(
        client.get(backend).await.json["errors"][0]["code"],
        "MANIFEST_UNKNOWN"
    );

    sim.sign_image(IMAGE);
    let tags = client
        .get(&backend.replace("manifests/v1.0.0", "tags/list"))
        .await;
    assert_eq!(
        tags.json["tags"],
        json!([format!("{}.sig", pushed.digest.replace(':', "-")), "v1.0.0"])
    );
    sim.inject(Fault::RegistryLimit, Matching::any(), Repeat::Once);
    assert_eq!(client.get(&url).await.status, 429);
}

#[tokio::test]
async fn a_narrow_accept_swaps_a_list_for_its_child() {
    let sim = Sim::start();
    let pushed = sim.push_image_as(
        "gcr.io/a/b:v1",
        &["linux/arm64", "linux/amd64"],
        ImageFormat::DockerList,
    );
    let (client, base) = (
        Client::anonymous(&sim),
        format!("{}/v2/a/b", sim.registry_url("gcr.io")),
    );
    let manifest = client.get(&format!("{base}/manifests/v1")).await;
    assert_eq!(
        manifest.header("docker-content-digest"),
        pushed.children["linux/amd64"]
    );
    let config = client
        .get(&format!(
            "{base}/blobs/{}",
            manifest.json["config"]["digest"].as_str().unwrap()
        ))
        .await;
    assert_eq!(config.json["architecture"], "amd64");
}

#[tokio::test]
async fn a_missing_repository_looks_private() {
    let sim = Sim::start();
    let client = Client::anonymous(&sim).with("accept", INDEX);
    let token = async |host| {
        client
            .get(&format!(
                "{}/token?scope=repository:a/b:pull",
                sim.registry_url(host)
            ))
            .await
    };
    let pull = async |host| {
        let client = client.with_token(token(host).await.json["token"].as_str().unwrap());
        client
            .get(&format!("{}/v2/a/b/manifests/v1", sim.registry_url(host)))
            .await
            .status
    };
    assert_eq!(
        (token("ghcr.io").await.status, pull("quay.io").await),
        (403, 401)
    );
    sim.push_image("ghcr.io/a/b:v1");
    sim.push_image("quay.io/a/b:v0");
    assert_eq!((pull("ghcr.io").await, pull("quay.io").await), (200, 404));
}
