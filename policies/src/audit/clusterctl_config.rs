//! The providers that a `clusterctl.yaml` names.

use crate::{
    RepositoryName,
    yaml::{Node, Reader, Type},
};

#[derive(Debug, PartialEq, Eq)]
pub struct ConfiguredProvider {
    pub url: String,
    /// Nothing for a provider on GitLab or on the local disk.
    pub repository: Option<RepositoryName>,
}

/// The error says what is wrong, and at which line.
pub fn configured_providers(text: &str) -> Result<Vec<ConfiguredProvider>, String> {
    let documents = Reader::default()
        .read(text, 0)
        .map_err(|error| format!("line {}: {}", error.line, error.message))?;
    let providers = documents
        .iter()
        .find(|document| !document.is_null())
        .and_then(|root| field(root, "providers"));
    let providers = providers.ok_or("it has no `providers`")?;
    if providers.type_of() != Type::Sequence {
        return Err(format!(
            "line {}: `providers` must be a list",
            providers.line
        ));
    }
    providers
        .items()
        .iter()
        .map(|item| provider(item))
        .collect()
}

fn provider(item: &Node) -> Result<ConfiguredProvider, String> {
    let url = field(item, "url").and_then(Node::text).map(str::trim);
    let url = url.ok_or_else(|| format!("line {}: the provider has no `url`", item.line))?;
    let Some(path) = url.strip_prefix("https://github.com/") else {
        return Ok(ConfiguredProvider {
            url: url.into(),
            repository: None,
        });
    };
    let repository = match path.split('/').collect::<Vec<_>>()[..] {
        [owner, name, "releases", version, _, ..] if version != "download" => {
            format!("{owner}/{name}").parse().ok()
        }
        _ => None,
    };
    let repository = repository.ok_or_else(|| {
        let expected =
            "https://github.com/OWNER/REPO/releases/latest/FILE, or a tag in place of `latest`";
        format!(
            "line {}: clusterctl cannot use {url:?}. Write {expected}",
            item.line
        )
    })?;
    Ok(ConfiguredProvider {
        url: url.into(),
        repository: Some(repository),
    })
}

/// clusterctl reads its keys in any case.
fn field<'a, 'text>(parent: &'a Node<'text>, key: &str) -> Option<&'a Node<'text>> {
    let mut names = parent.entries().iter().filter_map(|(name, _)| name.text());
    parent.get(names.find(|name| name.eq_ignore_ascii_case(key))?)
}
