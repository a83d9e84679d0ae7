//! Meeting a published release as its users do: anonymously, and through the Go proxy.

use std::{collections::BTreeMap, time::Duration};

use undraft_policies::{Digest, RepositoryName, Tag};
use undraft_workflows::github::Upload;

use crate::{network, observe::hash, services::Project};

/// Returns the first problem, if there is one.
pub(super) async fn check(
    project: &Project<'_>,
    tag: &Tag,
    assets: &BTreeMap<String, Digest>,
    uploads: &[Upload],
) -> Option<String> {
    // What the sweep last saw can be minutes old, and the name may have passed to another repository.
    let about = project
        .repository
        .about()
        .await
        .unwrap_or_else(|_| project.about.clone());
    // Nobody downloads from a private repository anonymously, and the proxy must not learn its name.
    if about.private {
        return None;
    }
    ask_go_proxy(project, &about.name, tag).await;

    for (name, verified) in assets {
        let Some(upload) = uploads.iter().find(|upload| upload.name == *name) else {
            return Some(format!("`{name}` is no longer on the release"));
        };
        let fetch = async {
            let response = project
                .repository
                .github
                .download_anonymously(upload.download_url.parse()?)
                .await?;
            hash(response, &mut tokio::io::sink()).await
        };
        match fetch.await {
            Ok(digest) if digest == *verified => {}
            Ok(_) => return Some(format!("`{name}` is not the file that was verified")),
            Err(error) => return Some(format!("`{name}` gave: {error}")),
        }
    }
    None
}

/// Left alone, the proxy can take half an hour to list a version. clusterctl asks under the GitHub path.
async fn ask_go_proxy(project: &Project<'_>, name: &RepositoryName, tag: &Tag) {
    let Some(proxy) = &project.services.go_proxy else {
        return;
    };
    let major = if tag.version().major > 1 {
        format!("/v{}", tag.version().major)
    } else {
        String::new()
    };
    let escape = |c: char| {
        if c.is_ascii_uppercase() {
            format!("!{}", c.to_ascii_lowercase())
        } else {
            c.into()
        }
    };
    let path: String = format!("github.com/{name}{major}/@v/{tag}.info")
        .chars()
        .map(escape)
        .collect();
    let request = project
        .services
        .http
        .get(format!("{}/{path}", proxy.as_str().trim_end_matches('/')));
    if let Err(error) = request.timeout(Duration::from_secs(20)).send().await {
        tracing::warn!("the Go proxy did not answer: {}", network::describe(error));
    }
}
