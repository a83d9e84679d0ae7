//! What GitHub says about the App itself, for `undraft doctor`.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::Context;
use jiff::Timestamp;
use serde::Deserialize;

use super::{App, Connection, Result};
use crate::network;

#[derive(Clone, Deserialize)]
pub(crate) struct Settings {
    pub(crate) slug: String,
    pub(crate) html_url: String,
    pub(crate) permissions: BTreeMap<String, String>,
    pub(crate) events: Vec<String>,
}

#[derive(Clone, Deserialize)]
pub(crate) struct Attempt {
    pub(crate) delivered_at: Timestamp,
    pub(crate) status: String,
    /// Zero when there was no answer.
    pub(crate) status_code: u16,
}

impl Connection {
    /// Any answer has the date, so this works with a key that does not.
    pub(crate) async fn time_at_github(&self) -> anyhow::Result<Timestamp> {
        let response = self.http.get(self.api.clone()).send().await;
        let response = response.map_err(|error| anyhow::anyhow!(network::describe(error)))?;
        super::client::date(&response).context("its answer has no date")
    }
}

impl App {
    pub(crate) async fn settings(&self) -> Result<Settings> {
        self.client
            .get(self.client.url("app", &[]))
            .await
            .map(Arc::unwrap_or_clone)
    }

    /// The latest attempts to deliver a webhook, newest first.
    pub(crate) async fn deliveries(&self) -> Result<Vec<Attempt>> {
        self.client
            .get(
                self.client
                    .url("app/hook/deliveries", &[("per_page", "50")]),
            )
            .await
            .map(Arc::unwrap_or_clone)
    }
}
