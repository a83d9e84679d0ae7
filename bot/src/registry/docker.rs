//! The credentials that `docker login` saved, for the command line.

use std::{collections::BTreeMap, path::PathBuf, process::Stdio, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::Deserialize;
use tokio::{io::AsyncWriteExt, process::Command};

use super::config::Login;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct DockerConfig {
    auths: BTreeMap<String, Saved>,
    cred_helpers: BTreeMap<String, String>,
    creds_store: Option<String>,
}

#[derive(Deserialize)]
struct Saved {
    auth: Option<String>,
    #[serde(alias = "Username")]
    username: Option<String>,
    #[serde(alias = "Secret")]
    password: Option<String>,
}

pub(super) async fn login(host: &str) -> Option<Login> {
    let folder = std::env::var_os("DOCKER_CONFIG")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".docker")))?;
    let path = folder.join("config.json");
    let config: DockerConfig = serde_json::from_slice(&tokio::fs::read(&path).await.ok()?)
        .inspect_err(|error| {
            tracing::warn!(
                "{} is not valid at line {}, and is not used",
                path.display(),
                error.line()
            );
        })
        .ok()?;
    let server = if host == "docker.io" {
        "https://index.docker.io/v1/"
    } else {
        host
    };
    if let Some(helper) = config
        .cred_helpers
        .get(server)
        .or(config.creds_store.as_ref())
        && let Ok(Some(login)) =
            tokio::time::timeout(Duration::from_secs(30), ask_helper(helper, server)).await
    {
        return Some(login);
    }
    let is_for_host = |key: &str| [host, host_of(server)].contains(&host_of(key));
    config
        .auths
        .into_iter()
        .filter(|(key, _)| is_for_host(key))
        .find_map(|(_, saved)| saved.login())
}

/// Older clients saved a whole address.
fn host_of(key: &str) -> &str {
    let address = key.split_once("://").map_or(key, |(_, address)| address);
    address.split_once('/').map_or(address, |(host, _)| host)
}

async fn ask_helper(helper: &str, server: &str) -> Option<Login> {
    let mut command = Command::new(format!("docker-credential-{helper}"));
    command
        .arg("get")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .kill_on_drop(true);
    let mut child = command.spawn().ok()?;
    child
        .stdin
        .take()?
        .write_all(server.as_bytes())
        .await
        .ok()?;
    serde_json::from_slice::<Saved>(&child.wait_with_output().await.ok()?.stdout)
        .ok()?
        .login()
}

impl Saved {
    fn login(self) -> Option<Login> {
        let decoded = self
            .auth
            .and_then(|auth| String::from_utf8(BASE64_STANDARD.decode(auth).ok()?).ok());
        let pair = decoded.as_deref().and_then(|pair| pair.split_once(':'));
        let (username, password) =
            pair.or(self.username.as_deref().zip(self.password.as_deref()))?;
        Some(Login {
            username: username.into(),
            password: password.into(),
        })
    }
}
