//! What `verify` makes of a registry's refusals, redirects and outages.

use axum::{
    Router,
    extract::Request,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use serde_json::json;
use tokio::{net::TcpListener, runtime::Runtime};
use undraft_policies::Digest;

use crate::workspace::Workspace;

const NONE: [&str; 0] = [];
/// `frog:secret`
const LOGIN: &str = "ZnJvZzpzZWNyZXQ=";

/// Answers on loopback until it is dropped.
struct Server {
    url: String,
    _runtime: Runtime,
}

impl Server {
    fn new(answer: impl Fn(&Request) -> Response + Clone + Send + Sync + 'static) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let listener = runtime.block_on(TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let router =
            Router::new().fallback(move |request: Request| std::future::ready(answer(&request)));
        runtime.spawn(axum::serve(listener, router).into_future());
        Self {
            url,
            _runtime: runtime,
        }
    }

    fn mirror(&self) -> String {
        format!("--mirror registry.test={0} --mirror ghcr.io={0}", self.url)
    }
}

/// A registry that has one index under every tag: an amd64 image and an attestation of it.
fn registry(request: &Request) -> Response {
    let descriptor = |kind: &str, text: &str| json!({"mediaType": kind, "digest": Digest::of(text.as_bytes()), "size": text.len()});
    let config = json!({"os": "linux", "architecture": "amd64"}).to_string();
    let config_descriptor = descriptor("application/vnd.oci.image.config.v1+json", &config);
    let manifest =
        json!({"schemaVersion": 2, "config": config_descriptor, "layers": []}).to_string();
    let entries = [
        (&*manifest, "linux", "amd64"),
        ("absent", "unknown", "unknown"),
    ]
    .map(|(text, os, architecture)| {
        let mut entry = descriptor("application/vnd.oci.image.manifest.v1+json", text);
        entry["platform"] = json!({"os": os, "architecture": architecture});
        entry
    });
    let index = json!({"schemaVersion": 2, "manifests": entries}).to_string();
    let path = request.uri().path();
    let by_digest = [config, manifest]
        .into_iter()
        .find(|text| path.ends_with(Digest::of(text.as_bytes()).as_str()));
    // It states no digest, as older registries do not.
    by_digest.unwrap_or(index).into_response()
}

fn authorization(request: &Request) -> &str {
    request
        .headers()
        .get(header::AUTHORIZATION)
        .map_or("", |value| value.to_str().unwrap())
}

/// Demands the token that `issue` may give, and then answers with `inner`.
fn guarded(
    request: &Request,
    issue: impl Fn() -> StatusCode,
    inner: impl Fn(&Request) -> Response,
) -> Response {
    if request.uri().path() == "/token" {
        assert!(
            request
                .uri()
                .query()
                .unwrap()
                .contains("scope=repository%3Apond%2Fcontroller%3Apull")
        );
        return (issue(), r#"{"access_token": "open"}"#).into_response();
    }
    if authorization(request) == "Bearer open" {
        return inner(request);
    }
    let host = request.headers()[header::HOST].to_str().unwrap();
    let challenge = format!(
        r#"Bearer realm="http://{host}/token",service="test",scope="repository:user/image:pull""#
    );
    (
        StatusCode::UNAUTHORIZED,
        [(header::WWW_AUTHENTICATE, challenge)],
    )
        .into_response()
}

#[test]
fn a_token_does_not_follow_a_redirect() {
    let backend = Server::new(|request| {
        match (
            authorization(request),
            request.uri().path().strip_prefix("/first"),
        ) {
            ("", Some(path)) => {
                (StatusCode::FOUND, [(header::LOCATION, path.to_owned())]).into_response()
            }
            ("", None) => registry(request),
            _ => StatusCode::BAD_REQUEST.into_response(),
        }
    });
    let target = backend.url.clone();
    let front = Server::new(move |request| {
        let location =
            |request: &Request| [(header::LOCATION, format!("{target}/first{}", request.uri()))];
        guarded(
            request,
            || StatusCode::OK,
            |request| (StatusCode::TEMPORARY_REDIRECT, location(request)).into_response(),
        )
    });
    assert_eq!(Workspace::new().findings(&front.mirror()), NONE);
}

#[test]
fn only_a_404_is_absence() {
    let workspace = Workspace::new();
    for (status, code) in [
        (404, "missing"),
        (401, "unknown"),
        (429, "unknown"),
        (503, "unknown"),
        (200, "unknown"),
        (307, "unknown"),
    ] {
        let server =
            Server::new(move |_| (StatusCode::from_u16(status).unwrap(), "<html>").into_response());
        assert_eq!(
            workspace.findings(&server.mirror()),
            [format!("images.{code}")],
            "{status}"
        );
        assert_eq!(
            workspace
                .undraft(&format!(
                    "verify --dir out --tag v1.2.0 {}",
                    server.mirror()
                ))
                .code,
            3
        );
    }
}

#[test]
fn on_ghcr_a_refusal_is_missing_or_private_and_an_outage_is_not() {
    let workspace = Workspace::new();
    workspace.release("out", "ghcr.io/pond/controller:v1.2.0");
    let message = |status| {
        let server = Server::new(move |request| guarded(request, || status, registry));
        workspace
            .report(&server.mirror())
            .findings()
            .next()
            .unwrap()
            .message
            .clone()
    };
    assert!(message(StatusCode::FORBIDDEN).contains("is missing or private"));
    assert!(
        message(StatusCode::SERVICE_UNAVAILABLE)
            .contains("the token service of `ghcr.io` answered 503")
    );
}

#[test]
fn dockers_credentials_open_a_private_registry() {
    let server = Server::new(|request| {
        let is_known = authorization(request) == format!("Basic {LOGIN}");
        guarded(
            request,
            || {
                if is_known {
                    StatusCode::OK
                } else {
                    StatusCode::UNAUTHORIZED
                }
            },
            registry,
        )
    });
    let workspace = Workspace::new();
    assert_eq!(workspace.findings(&server.mirror()), ["images.unknown"]);
    workspace.write(
        ".docker/config.json",
        &json!({"auths": {"https://registry.test/v1/": {"auth": LOGIN}}}).to_string(),
    );
    let report = workspace.report(&server.mirror());
    assert_eq!(report.verdict, undraft_policies::Verdict::Pass);
    assert_eq!(workspace.findings(&server.mirror()), ["images.private"]);
    workspace.write("policy.yaml", "private_images: [registry.test/pond/*]");
    assert_eq!(workspace.findings(&server.mirror()), NONE);
}

#[test]
fn waiting_gives_up_when_its_time_is_over() {
    let server = Server::new(|_| StatusCode::NOT_FOUND.into_response());
    let run = Workspace::new().undraft(&format!(
        "verify --dir out --tag v1.2.0 {} --wait 1ms",
        server.mirror()
    ));
    assert_eq!(run.code, 3);
    assert!(run.stdout.ends_with("v1.2.0 is not ready.\n"));
}
