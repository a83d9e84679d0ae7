//! The HTTP side of the App.

mod dashboard;
mod page;
mod server;
mod setup;
mod webhook;

use std::sync::Arc;

use axum::{
    Router,
    extract::State,
    http::{StatusCode, header},
    response::IntoResponse,
    routing::{get, post},
};
pub(crate) use server::serve;
pub(crate) use setup::Setup;

use crate::engine::Engine;

pub(crate) fn router(engine: &Arc<Engine>) -> anyhow::Result<Router> {
    Ok(dashboard::router(engine)?
        .route("/webhook", post(webhook::receive).with_state(Arc::new(webhook::Receiver::new(engine.clone())?)))
        .route("/healthz", get(async || "ok\n"))
        .route("/metrics", get(metrics).with_state(engine.clone()))
        .route("/readyz", get(ready).with_state(engine.clone())))
}

async fn metrics(State(engine): State<Arc<Engine>>) -> impl IntoResponse {
    match engine.metrics.render(&engine.store, engine.now()).await {
        Ok(text) => Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], text)),
        Err(_) => Err((StatusCode::SERVICE_UNAVAILABLE, "the database does not answer\n")),
    }
}

/// Ready means that webhooks can be stored, which does not depend on GitHub.
async fn ready(State(engine): State<Arc<Engine>>) -> (StatusCode, &'static str) {
    match engine.store.ping().await {
        Ok(()) => (StatusCode::OK, "ok\n"),
        Err(_) => (StatusCode::SERVICE_UNAVAILABLE, "the database does not answer\n"),
    }
}
