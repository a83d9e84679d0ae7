//! How a command reaches GitHub and the registries: as the person who runs it.

use anyhow::Context;
use secrecy::SecretString;
use undraft_policies::{Policy, RepositoryName};
use url::Url;

use super::policy;
use crate::{
    Clock, Config,
    github::{Error, GitHub},
    services::{Services, Site},
};

pub(super) struct Access {
    pub(super) services: Services,
    pub(super) api: Url,
    token: Option<SecretString>,
}

impl Access {
    /// With `GITHUB_TOKEN`, `GITHUB_API_URL` and Docker's credentials. Any public registry may be asked.
    pub(super) fn new(mirrors: &[(String, Url)]) -> anyhow::Result<Self> {
        let variable =
            |name| std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty());
        let mut config = Config::default();
        config.registries.allow = vec!["*".into()];
        config.registries.mirrors = mirrors.iter().cloned().collect();
        if let Some(address) = variable("GITHUB_API_URL") {
            config.github.api_url = address.parse().context("GITHUB_API_URL is not a URL")?;
        }
        // The public proxy knows only github.com, and need not learn the names on any other server.
        if config.github.api_url.host_str() != Some("api.github.com") {
            config.go_proxy = "off".into();
        }
        let mut services = Services::new(&config, Clock::system())?;
        services.registries = services.registries.with_docker_credentials();
        Ok(Self { services, api: config.github.api_url, token: variable("GITHUB_TOKEN").map(Into::into) })
    }

    pub(super) fn github(&self) -> anyhow::Result<GitHub> {
        GitHub::with_token(&self.services.connection, self.token.clone())
    }

    /// A repository under the given policy, or else under its own.
    pub(super) async fn site(&self, name: &RepositoryName, policy: Option<Policy>) -> anyhow::Result<Site<'_>> {
        let site = match Site::with_token(&self.services, name, self.token.clone()).await {
            Err(error) if error.downcast_ref().is_some_and(Error::is_missing) => {
                anyhow::bail!("{name} does not exist, or is private and GITHUB_TOKEN does not open it")
            }
            site => site?,
        };
        let policy = match policy {
            Some(policy) => policy,
            None => policy::fetch(&site.repository).await?,
        };
        Ok(Site { policy, ..site })
    }
}

pub(super) fn parse_mirror(text: &str) -> Result<(String, Url), &'static str> {
    let mirror = text.split_once('=').and_then(|(host, url)| Some((host.into(), url.parse().ok()?)));
    mirror.ok_or("write it as HOST=URL, such as registry.k8s.io=http://127.0.0.1:5000")
}
