//! The few pages of GitHub's website that clients use: downloads, and the making of an App.

use std::time::Duration;

use serde_json::Value;

use super::storage;
use crate::wire::{self, Outcome, Request, Response};
use crate::world::{APP_SLUG, World};

pub(crate) fn serve(world: &mut World, request: &Request) -> Outcome {
    let segments = wire::segments(&request.path);
    let path: Vec<&str> = segments.iter().map(String::as_str).collect();
    let missing = || Response::text(404, "Not Found");
    match (request.method.as_str(), path.as_slice()) {
        ("GET" | "HEAD", [owner, name, "releases", "download", tag @ .., file]) => {
            let repo = world
                .find_repo(&format!("{owner}/{name}"))
                .map(|key| &world.repos[key]);
            let asset = repo
                .filter(|repo| !repo.is_private)
                .and_then(|repo| repo.published(&tag.join("/"))?.asset(file));
            let content = asset
                .filter(|asset| asset.uploaded)
                .ok_or_else(missing)?
                .content
                .clone();
            Ok(storage::redirect(
                world,
                file,
                "application/octet-stream",
                content,
            ))
        }
        ("POST", ["settings", "apps", "new"] | ["organizations", _, "settings", "apps", "new"]) => {
            if let ["organizations", organisation, ..] = path.as_slice() {
                (*organisation).clone_into(&mut world.app_owner);
            }
            accept_manifest(world, request)
                .ok_or_else(|| Response::text(422, "The manifest needs url and redirect_url."))
        }
        ("GET", ["apps", APP_SLUG, "installations", "new"]) => {
            (0..world.repos.len()).for_each(|repo| world.install(repo));
            Ok(Response::text(200, "Installed on all repositories."))
        }
        _ => Err(missing()),
    }
}

fn accept_manifest(world: &mut World, request: &Request) -> Option<Response> {
    let form: Vec<_> = url::form_urlencoded::parse(&request.body).collect();
    let field = |name| {
        form.iter()
            .find(|(key, _)| key == name)
            .map(|(_, value)| value.as_ref())
    };
    let manifest: Value = serde_json::from_str(field("manifest")?).ok()?;
    manifest["url"].as_str()?;
    let mut target = url::Url::parse(manifest["redirect_url"].as_str()?).ok()?;
    let code = world.random_hex(40);
    let state = request
        .query("state")
        .or_else(|| field("state"))
        .map(|state| ("state", state));
    target
        .query_pairs_mut()
        .append_pair("code", &code)
        .extend_pairs(state);
    let lapse = world.now() + Duration::from_hours(1);
    world.manifests.insert(code, (manifest, lapse));
    Some(Response::redirect(302, target.into()))
}
