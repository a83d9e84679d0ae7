//! Releases and assets.

use serde_json::{Value, json};

use super::{api_url, node_id, time, user, web_url};
use crate::world::releases::{Asset, Release};
use crate::world::{RepoKey, World};

/// A draft's pages are not under its tag.
fn page_name(release: &Release) -> &str {
    if release.draft {
        &release.placeholder
    } else {
        &release.tag
    }
}

pub(crate) fn release(world: &World, repo: RepoKey, release: &Release) -> Value {
    let (api, id, tag) = (api_url(world, repo), release.id, &release.tag);
    let uploads = format!(
        "{}/repos/{}",
        world.urls.uploads,
        world.repos[repo].full_name()
    );
    let archive = |kind| (!release.draft).then(|| format!("{api}/{kind}/{tag}"));
    let mut object = json!({
        "id": id, "node_id": node_id(id), "tag_name": tag, "target_commitish": release.target, "name": release.name,
        "body": release.notes, "draft": release.draft, "prerelease": release.prerelease, "immutable": release.immutable,
        "created_at": time(release.commit_time), "updated_at": time(release.updated_at),
        "published_at": release.published_at.map(time),
        "url": format!("{api}/releases/{id}"), "assets_url": format!("{api}/releases/{id}/assets"),
        "upload_url": format!("{uploads}/releases/{id}/assets{{?name,label}}"),
        "html_url": format!("{}/releases/tag/{}", web_url(world, repo), page_name(release)),
        "tarball_url": archive("tarball"), "zipball_url": archive("zipball"),
    });
    let shown = release
        .assets
        .iter()
        .filter(|it| it.uploaded || !world.options.switches.release_hides_starter_assets);
    object["assets"] = shown.map(|it| asset(world, repo, release, it)).collect();
    object["author"] = user(world, &release.author);
    object
}

pub(crate) fn asset(world: &World, repo: RepoKey, release: &Release, asset: &Asset) -> Value {
    let download = format!(
        "{}/releases/download/{}/{}",
        web_url(world, repo),
        page_name(release),
        asset.name
    );
    let mut object = json!({
        "id": asset.id, "node_id": node_id(asset.id), "name": asset.name, "label": "",
        "state": if asset.uploaded { "uploaded" } else { "starter" },
        "content_type": asset.content_type, "size": asset.content.len(), "download_count": 0,
        "digest": (asset.uploaded && world.options.switches.asset_digests).then_some(&asset.digest),
        "created_at": time(asset.created_at), "updated_at": time(asset.created_at),
        "url": format!("{}/releases/assets/{}", api_url(world, repo), asset.id), "browser_download_url": download,
    });
    object["uploader"] = user(world, &asset.uploader);
    object
}
