//! Secrets, which the configuration names by their files.

use std::path::Path;

use anyhow::Context;
use secrecy::SecretString;

/// Reads the file that the key `key` names.
pub(crate) fn read_secret(key: &str, path: Option<&Path>) -> anyhow::Result<SecretString> {
    let path = path.with_context(|| format!("`{key}` is not set"))?;
    let text = std::fs::read_to_string(path)
        .with_context(|| format!("cannot read `{key}`, {}", path.display()))?;
    let secret = text.trim_start_matches('\u{feff}').trim();
    anyhow::ensure!(!secret.is_empty(), "`{key}`, {}, is empty", path.display());
    Ok(secret.into())
}
