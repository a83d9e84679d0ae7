//! What only a moved clock or the operator's configuration can show.

use std::sync::{
    Arc,
    atomic::{AtomicI64, AtomicUsize, Ordering::Relaxed},
};

use axum::{
    Router,
    extract::Request,
    response::{IntoResponse, Response},
};
use http::{StatusCode, header};
use jiff::Timestamp;
use serde_json::json;
use undraft_policies::{Digest, Fact, ImageReference};

use super::Registries;
use crate::{clock::Clock, network::Guarded, tenants::Tenants};

struct Bench {
    registries: Registries,
    seconds: Arc<AtomicI64>,
    requests: Arc<AtomicUsize>,
}

async fn bench(answer: fn(&Request) -> Response) -> Bench {
    let seconds = Arc::new(AtomicI64::new(0));
    let requests = Arc::new(AtomicUsize::new(0));
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let mirror = format!("http://{}", listener.local_addr().unwrap());
    let config = json!({
        "allow": [],
        "mirrors": {"registry.test": mirror, "ghcr.io": mirror},
        "credentials": {"registry.test": {"username": "frog", "password": "secret", "repositories": ["Pond"]}},
    });
    let now = Arc::clone(&seconds);
    let counter = Arc::clone(&requests);
    let router = Router::new().fallback(move |request: Request| {
        counter.fetch_add(1, Relaxed);
        std::future::ready(answer(&request))
    });
    tokio::spawn(axum::serve(listener, router).into_future());
    let clock = Clock::new(move || Timestamp::from_second(now.load(Relaxed)).unwrap());
    let registries = Registries::new(
        serde_json::from_value(config).unwrap(),
        Guarded::on_loopback(),
        clock,
    );
    Bench {
        registries: registries.unwrap(),
        seconds,
        requests,
    }
}

impl Bench {
    /// Probes every second for a minute, and counts the requests.
    async fn requests_in_a_minute(&self) -> usize {
        for second in 0..60 {
            self.seconds.store(second, Relaxed);
            self.registries.digest(&image()).await;
        }
        self.requests.load(Relaxed)
    }
}

fn image() -> ImageReference {
    "registry.test/pond/controller:v1".parse().unwrap()
}

fn found() -> Response {
    [("docker-content-digest", Digest::of(b"index").to_string())].into_response()
}

#[tokio::test]
async fn a_miss_is_reused_and_a_hit_is_not() {
    assert_eq!(
        bench(|_| StatusCode::NOT_FOUND.into_response())
            .await
            .requests_in_a_minute()
            .await,
        12
    );
    assert_eq!(bench(|_| found()).await.requests_in_a_minute().await, 60);
}

#[tokio::test]
async fn retry_after_is_obeyed_as_seconds_or_as_a_date() {
    let seconds =
        bench(|_| (StatusCode::TOO_MANY_REQUESTS, [(header::RETRY_AFTER, "30")]).into_response())
            .await;
    assert_eq!(seconds.requests_in_a_minute().await, 2);
    let date = |_: &Request| {
        (
            StatusCode::SERVICE_UNAVAILABLE,
            [(header::RETRY_AFTER, "Thu, 01 Jan 1970 00:02:00 GMT")],
        )
            .into_response()
    };
    assert_eq!(bench(date).await.requests_in_a_minute().await, 1);
}

#[tokio::test]
async fn credentials_serve_only_the_repositories_that_the_operator_names() {
    let Bench { registries, .. } =
        bench(
            |request| match request.headers().get(header::AUTHORIZATION) {
                Some(login) if login == "Basic ZnJvZzpzZWNyZXQ=" => found(),
                _ => (
                    StatusCode::UNAUTHORIZED,
                    [(header::WWW_AUTHENTICATE, "Basic realm=\"test\"")],
                )
                    .into_response(),
            },
        )
        .await;
    for (repository, is_allowed) in [
        ("lake/app", false),
        ("pond/app", true),
        ("lake/pond", false),
    ] {
        let about = json!({"id": 1, "full_name": repository, "html_url": "", "private": false, "default_branch": "main"});
        let tenants = Tenants::new(&[], registries.shared.config.users());
        let digest = registries
            .for_repository(tenants.identify(&serde_json::from_value(about).unwrap()))
            .digest(&image())
            .await;
        assert_eq!(digest.present().is_some(), is_allowed, "{repository}");
    }
}

#[tokio::test]
async fn tags_are_read_to_the_last_page() {
    let pages = |request: &Request| match request.uri().query() {
        Some("last=a&n=1") => r#"{"tags": ["b"]}"#.into_response(),
        _ => (
            [(header::LINK, "</v2/elsewhere?last=a&n=1>; rel=\"next\"")],
            r#"{"tags": ["a"]}"#,
        )
            .into_response(),
    };
    assert_eq!(
        bench(pages).await.registries.tags(&image()).await,
        Fact::Present(vec!["a".into(), "b".into()])
    );
}

#[tokio::test]
async fn a_referrer_counts_as_signed_and_an_outage_is_not_absence() {
    fn referrers(request: &Request, answer: impl IntoResponse) -> Response {
        if request.uri().path().contains("/referrers/") {
            answer.into_response()
        } else {
            StatusCode::NOT_FOUND.into_response()
        }
    }
    fn index(entries: usize) -> String {
        let entry = json!({"mediaType": "application/vnd.oci.image.manifest.v1+json", "digest": Digest::of(b""), "size": 0});
        json!({"schemaVersion": 2, "manifests": vec![entry; entries]}).to_string()
    }
    let is_signed = async |answer| {
        bench(answer)
            .await
            .registries
            .is_signed(&image(), &Digest::of(b"index"))
            .await
    };

    assert_eq!(
        is_signed(|request| referrers(request, index(1))).await,
        Fact::Present(())
    );
    assert_eq!(
        is_signed(|request| referrers(request, index(0))).await,
        Fact::Absent
    );
    assert_eq!(
        is_signed(|request| referrers(request, StatusCode::NOT_ACCEPTABLE)).await,
        Fact::Absent
    );
    assert!(matches!(
        is_signed(|request| referrers(request, StatusCode::BAD_GATEWAY)).await,
        Fact::Unknown(_)
    ));
}

#[tokio::test]
async fn a_refusal_after_the_image_was_found_is_not_absence() {
    let refusing = |request: &Request| {
        if request.method() == "HEAD" {
            found()
        } else {
            StatusCode::FORBIDDEN.into_response()
        }
    };
    let image = bench(refusing)
        .await
        .registries
        .image(&"ghcr.io/pond/controller:v1".parse().unwrap())
        .await;
    assert!(matches!(image, Fact::Unknown(reason) if reason.contains("refused access")));
}

#[tokio::test]
async fn another_manifest_does_not_pass_for_a_pinned_one() {
    let Bench { registries, .. } =
        bench(|_| r#"{"schemaVersion": 2, "manifests": []}"#.into_response()).await;
    let digest = registries
        .digest(&image().with_digest(&Digest::of(b"index")))
        .await;
    assert!(matches!(digest, Fact::Unknown(reason) if reason.contains("has another digest")));
}

#[tokio::test]
async fn a_wildcard_does_not_allow_a_name_that_leads_to_a_private_address() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let config = serde_json::from_value(json!({"allow": ["*"]})).unwrap();
    let registries = Registries::new(config, Guarded::on_loopback(), Clock::system()).unwrap();
    let image = format!(
        "pond.test:{}/frog:v1",
        listener.local_addr().unwrap().port()
    );

    let digest = registries.digest(&image.parse().unwrap()).await;
    assert!(matches!(digest, Fact::Unknown(reason) if reason.contains("is at a private address")));
    assert!(listener.accept().is_err(), "it has connected");
}
