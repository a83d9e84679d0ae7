//! The HTTP side of the App.

mod server;
mod webhook;

use std::sync::Arc;

use axum::{
    Router,
    extract::State,
    http::StatusCode,
    routing::{get, post},
};
pub(crate) use server::serve;

use crate::engine::Engine;

pub(crate) fn router(engine: &Arc<Engine>) -> anyhow::Result<Router> {
    Ok(Router::new()
        .route("/webhook", post(webhook::receive).with_state(Arc::new(webhook::Receiver::new(engine.clone())?)))
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(ready).with_state(engine.clone())))
}

/// Ready means that webhooks can be stored, which does not depend on GitHub.
async fn ready(State(engine): State<Arc<Engine>>) -> (StatusCode, &'static str) {
    match engine.store.ping().await {
        Ok(()) => (StatusCode::OK, "ok\n"),
        Err(_) => (StatusCode::SERVICE_UNAVAILABLE, "the database does not answer\n"),
    }
}
