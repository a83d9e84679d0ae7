//! A repository's versions as its users meet them: through the Go proxy and the published releases.

use std::time::Duration;

use http::StatusCode;
use undraft_policies::{Fact, audit::Versions};
use url::Url;

use super::{Listing, published};
use crate::{network, services::Project};

const MOST_MAJORS: u64 = 100;
const LIST_LIMIT: usize = 1 << 20;

/// Fails when the tags or releases cannot be listed. Whatever else cannot be read is unknown in the result.
pub(crate) async fn versions(project: &Project<'_>) -> anyhow::Result<Versions> {
    let Project {
        repository, policy, ..
    } = project;
    let mut versions = Versions::new(project.about.name.clone(), project.now());
    // First, so that a tag which is pushed meanwhile does not look like one that git has lost.
    match proxy_versions(project).await {
        Ok(listed) => versions.set_proxy_list(&listed),
        Err(reason) => versions.proxy = Fact::Unknown(reason),
    }
    let listing = Listing::read(repository).await?;
    versions.tags = listing.tags.versions();
    for release in &listing.releases {
        if release.published.is_some() {
            versions.published.insert(release.tag.clone());
            versions
                .flagged
                .extend(release.prerelease.then(|| release.tag.clone()));
        } else {
            versions.drafts.insert(release.tag.clone());
        }
    }
    versions.latest = repository.latest_tag().await?;

    let recent = versions.recent(policy);
    for release in listing
        .published()
        .filter(|release| recent.contains(&release.tag))
    {
        let facts = Box::pin(published::facts_with_lookups(project, &listing, release)).await;
        versions.examined.insert(
            release.tag.clone(),
            facts.map_err(|error| format!("{error:#}")),
        );
    }
    while let Some(tag) = versions.metadata_wanted(policy) {
        let read = async {
            let Some(release) = listing.published().find(|release| release.tag == tag) else {
                return Ok(None);
            };
            let Some(upload) = published::upload(project, release, "metadata.yaml").await? else {
                return Ok(None);
            };
            published::content(project, &upload).await
        };
        let metadata = match read.await {
            Ok(found) => found.map_or(Fact::Absent, |(_, content)| Fact::Present(content)),
            Err(error) => Fact::Unknown(format!("{error:#}")),
        };
        versions.metadata.insert(tag, metadata);
    }
    for tag in versions.dates_wanted() {
        // A finding holds without its date.
        let date = repository
            .tagged_at(&listing.tags, &tag)
            .await
            .unwrap_or_default();
        versions.dates.extend(date.map(|date| (tag, date)));
    }
    Ok(versions)
}

/// A version on each line. Empty where clusterctl would go by the releases.
async fn proxy_versions(project: &Project<'_>) -> Result<String, String> {
    // The proxy must not learn a private repository's name.
    if project.about.private {
        return Ok(String::new());
    }
    let Some(proxy) = &project.services.go_proxy else {
        return Ok(String::new());
    };
    let mut listed = String::new();
    for major in 1..=MOST_MAJORS {
        match proxy_list(project, proxy, major).await? {
            Answer::List(list) => listed.extend([&list, "\n"]),
            Answer::NotFound => break,
            Answer::Gone => return Ok(String::new()),
        }
    }
    Ok(listed)
}

enum Answer {
    List(String),
    NotFound,
    /// Go takes this for "not found". clusterctl takes it for a failure, and drops the whole list.
    Gone,
}

/// clusterctl asks under the GitHub path, and does not escape its capitals as the protocol wants.
async fn proxy_list(project: &Project<'_>, proxy: &Url, major: u64) -> Result<Answer, String> {
    let suffix = if major > 1 {
        format!("/v{major}")
    } else {
        String::new()
    };
    let address = format!(
        "{}/github.com/{}{suffix}/@v/list",
        proxy.as_str().trim_end_matches('/'),
        project.about.name
    );
    let request = project
        .services
        .http
        .get(address)
        .timeout(Duration::from_secs(30));
    let response = request.send().await.map_err(network::describe)?;
    match response.status() {
        StatusCode::NOT_FOUND => Ok(Answer::NotFound),
        StatusCode::GONE => Ok(Answer::Gone),
        StatusCode::OK => {
            let body = network::read_body(response, LIST_LIMIT)
                .await
                .map_err(|error| error.to_string())?;
            Ok(Answer::List(String::from_utf8_lossy(&body).into_owned()))
        }
        status => Err(format!("it answered with HTTP {}", status.as_u16())),
    }
}
