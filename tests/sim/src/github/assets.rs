//! Uploading, listing, downloading and deleting assets.

use super::call::{Call, in_undocumented_order};
use super::{releases, storage};
use crate::wire::{Outcome, Response};
use crate::world::releases::Upload;
use crate::world::{RepoKey, World};
use crate::{Fault, json};

pub(super) fn list(world: &World, call: &Call, repo: RepoKey, release: u64) -> Outcome {
    let release = releases::find(world, call, repo, release)?;
    let assets = in_undocumented_order(world, &release.assets, |asset| asset.id);
    Ok(call.page(world, &assets, |asset| {
        json::asset(world, repo, release, asset)
    }))
}

pub(super) fn get(world: &mut World, call: &Call, repo: RepoKey, id: u64) -> Outcome {
    let (release, asset) = world.repos[repo]
        .find_asset(id)
        .ok_or_else(Response::not_found)?;
    releases::find(world, call, repo, release.id)?;
    if !call.request.accepts("application/octet-stream") {
        return Ok(Response::json(
            200,
            &json::asset(world, repo, release, asset),
        ));
    }
    if !asset.uploaded {
        return Err(Response::not_found());
    }
    let (name, content) = (asset.name.clone(), asset.content.clone());
    Ok(if world.options.switches.asset_downloads_redirect {
        storage::redirect(world, &name, "application/octet-stream", content)
    } else {
        Response::bytes(200, "application/octet-stream", content)
    })
}

pub(super) fn upload(world: &mut World, call: &Call, repo: RepoKey, release: u64) -> Outcome {
    let (request, switches) = (call.request, &world.options.switches);
    let name = request
        .query("name")
        .ok_or_else(|| Response::invalid("ReleaseAsset", "name", "missing_field"))?;
    let content_type = request
        .header("content-type")
        .ok_or_else(|| Response::error(400, "Missing Content-Type"))?;
    if switches.chunked_uploads_refused && request.header("transfer-encoding").is_some() {
        return Err(Response::error(400, "Bad Content-Length"));
    }
    if switches.empty_assets_refused && request.body.is_empty() {
        return Err(Response::invalid_because(
            "ReleaseAsset",
            "size",
            "size must be greater than or equal to 1",
        ));
    }
    let content = (call.fault != Some(Fault::StarterAsset)).then(|| request.body.clone());
    let asset = world.add_asset(
        repo,
        release,
        Upload {
            name,
            content_type,
            content,
        },
        call.login(),
    )?;
    if call.caller.is_bot() {
        world.audit_upload(repo, release, &asset.name);
    }
    if !asset.uploaded {
        return Err(Response::error(502, "Server Error"));
    }
    Ok(Response::json(
        201,
        &json::asset(world, repo, &world.repos[repo].releases[&release], &asset),
    ))
}

pub(super) fn delete(world: &mut World, call: &Call, repo: RepoKey, id: u64) -> Outcome {
    let (release, asset) = world.repos[repo]
        .find_asset(id)
        .ok_or_else(Response::not_found)?;
    let (release, asset) = (release.id, asset.clone());
    world.delete_asset(repo, id)?;
    if call.caller.is_bot() {
        world.audit_asset_deletion(repo, release, &asset, call.login());
    }
    Ok(Response::empty(204))
}
