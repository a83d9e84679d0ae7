//! What the operator says about registries.

use std::{collections::BTreeMap, path::PathBuf};

use anyhow::{Context, bail, ensure};
use secrecy::SecretString;
use serde::Deserialize;
use url::Url;

use crate::{secrets::read_secret, tenants::Tenant};

const WELL_KNOWN: [&str; 13] = [
    "registry.k8s.io",
    "k8s.gcr.io",
    "gcr.io",
    "*.gcr.io",
    "*.pkg.dev",
    "docker.io",
    "ghcr.io",
    "quay.io",
    "mcr.microsoft.com",
    "public.ecr.aws",
    "registry.gitlab.com",
    "registry.access.redhat.com",
    "registry.suse.com",
];

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct RegistryConfig {
    /// The hosts that may be asked, besides those with a mirror or credentials. One may start with `*`.
    pub(crate) allow: Vec<String>,
    /// Where a host's requests go instead. The path is kept.
    pub(crate) mirrors: BTreeMap<String, Url>,
    pub(crate) credentials: BTreeMap<String, Credentials>,
    /// A `trusted_root.json` for keyless signatures, in place of the public Sigstore's.
    pub(crate) sigstore_root_file: Option<PathBuf>,
}

impl Default for RegistryConfig {
    fn default() -> Self {
        Self {
            allow: WELL_KNOWN.map(Into::into).into(),
            mirrors: BTreeMap::new(),
            credentials: BTreeMap::new(),
            sigstore_root_file: None,
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Credentials {
    username: String,
    password: Option<SecretString>,
    password_file: Option<PathBuf>,
    /// Who may use them: `OWNER/REPO`, or `OWNER` for all of its repositories. Anyone else could learn from a report
    /// what the private registry holds.
    repositories: Vec<String>,
}

#[derive(Clone)]
pub(super) struct Login {
    pub(super) username: String,
    pub(super) password: SecretString,
}

impl RegistryConfig {
    /// Checks the settings, and reads the password files.
    pub(super) fn logins(&self) -> anyhow::Result<BTreeMap<String, Login>> {
        for host in self
            .allow
            .iter()
            .chain(self.mirrors.keys())
            .chain(self.credentials.keys())
        {
            ensure!(
                !host.is_empty() && !host.contains('/'),
                "the registry {host:?} must be a bare host, such as ghcr.io"
            );
        }
        for (host, mirror) in &self.mirrors {
            ensure!(
                matches!(mirror.scheme(), "http" | "https"),
                "the mirror of {host} must start with http:// or https://"
            );
        }
        let login = |(host, credentials): (&String, &Credentials)| {
            Ok((
                host.clone(),
                credentials
                    .login()
                    .with_context(|| format!("the credentials for {host} are unusable"))?,
            ))
        };
        self.credentials.iter().map(login).collect()
    }

    /// Each `OWNER` and `OWNER/REPO` that may use a login.
    pub(crate) fn users(&self) -> impl Iterator<Item = &str> {
        self.credentials.values().flat_map(Credentials::users)
    }

    /// Whether the operator spelled this host out, and so vouches for it even at a private address.
    pub(super) fn names(&self, host: &str) -> bool {
        self.allow.iter().any(|allowed| allowed == host)
            || self.mirrors.contains_key(host)
            || self.credentials.contains_key(host)
    }

    pub(super) fn matches(&self, host: &str) -> bool {
        self.allow
            .iter()
            .filter_map(|pattern| pattern.strip_prefix('*'))
            .any(|suffix| host.ends_with(suffix))
    }
}

impl Credentials {
    fn login(&self) -> anyhow::Result<Login> {
        ensure!(
            !self.repositories.is_empty(),
            "list the owners or repositories that may use them under `repositories`"
        );
        let password = match (&self.password, &self.password_file) {
            (Some(password), None) => password.clone(),
            (None, Some(path)) => read_secret("password_file", Some(path))?,
            _ => bail!("give either `password` or `password_file`"),
        };
        Ok(Login {
            username: self.username.clone(),
            password,
        })
    }

    fn users(&self) -> impl Iterator<Item = &str> {
        self.repositories
            .iter()
            .map(|name| name.trim_end_matches("/*"))
    }

    pub(super) fn are_for(&self, tenant: &Tenant) -> bool {
        self.users().any(|name| tenant.is_meant_by(name))
    }
}
