//! A loopback listener that notes each request, and answers it or passes it on.

use std::{
    net::Ipv4Addr,
    sync::{Arc, Mutex},
};

use axum::{
    Router,
    extract::Request,
    http::header,
    response::{IntoResponse, Response},
};
use tokio::{net::TcpListener, runtime::Runtime};

/// A request's path, and its `Authorization` header.
type Visit = (String, Option<String>);

/// It stops when it is dropped.
pub struct Relay {
    pub url: String,
    visits: Arc<Mutex<Vec<Visit>>>,
    _runtime: Runtime,
}

impl Relay {
    /// `intercept` gets each path. What it does not answer goes to `upstream`.
    pub fn start(
        upstream: &str,
        intercept: impl Fn(&str) -> Option<Response> + Send + Sync + 'static,
    ) -> Self {
        let (visits, intercept, upstream) = (
            Arc::<Mutex<Vec<Visit>>>::default(),
            Arc::new(intercept),
            upstream.to_owned(),
        );
        let http = reqwest::Client::builder()
            .no_proxy()
            .tls_certs_only([])
            .redirect(reqwest::redirect::Policy::none());
        let (http, noted) = (http.build().expect("an HTTP client"), visits.clone());
        let router = Router::new().fallback(async move |request: Request| {
            let authorization = request
                .headers()
                .get(header::AUTHORIZATION)
                .and_then(|value| value.to_str().ok());
            noted.lock().expect("the visits").push((
                request.uri().path().to_owned(),
                authorization.map(Into::into),
            ));
            match intercept(request.uri().path()) {
                Some(response) => response,
                None => forward(&http, &upstream, request).await,
            }
        });

        let runtime = Runtime::new().expect("a runtime");
        let listener = runtime
            .block_on(TcpListener::bind((Ipv4Addr::LOCALHOST, 0)))
            .expect("a free port");
        let url = format!("http://{}", listener.local_addr().expect("a bound socket"));
        runtime.spawn(axum::serve(listener, router).into_future());
        Self {
            url,
            visits,
            _runtime: runtime,
        }
    }

    pub fn visits(&self) -> Vec<Visit> {
        self.visits.lock().expect("the visits").clone()
    }
}

async fn forward(http: &reqwest::Client, upstream: &str, request: Request) -> Response {
    let (parts, body) = request.into_parts();
    let request = http
        .request(parts.method, format!("{upstream}{}", parts.uri))
        .headers(parts.headers);
    let response = request
        .body(
            axum::body::to_bytes(body, usize::MAX)
                .await
                .unwrap_or_default(),
        )
        .send()
        .await;
    axum::http::Response::<reqwest::Body>::from(response.expect("the upstream answers"))
        .into_response()
}
