//! Blob storage: short-lived URLs that take no credentials.

use std::time::Duration;

use bytes::Bytes;
use jiff::Timestamp;

use crate::wire::{Outcome, Request, Response};
use crate::world::World;

pub(crate) struct Download {
    name: String,
    content_type: &'static str,
    content: Bytes,
    expires_at: Timestamp,
}

pub(super) fn redirect(
    world: &mut World,
    name: &str,
    content_type: &'static str,
    content: Bytes,
) -> Response {
    let (id, now) = (world.next_id(), world.now());
    while let Some(expired) = world
        .downloads
        .first_entry()
        .filter(|oldest| oldest.get().expires_at <= now)
    {
        expired.remove();
    }
    let download = Download {
        name: name.to_owned(),
        content_type,
        content,
        expires_at: now + Duration::from_mins(1),
    };
    world.downloads.insert(id, download);
    let file: String = url::form_urlencoded::byte_serialize(name.as_bytes()).collect();
    Response::redirect(302, format!("{}/blobs/{file}?sig={id}", world.urls.storage))
}

pub(crate) fn serve(world: &mut World, request: &Request) -> Outcome {
    let error = |status, code| {
        Response::bytes(
            status,
            "application/xml",
            format!("<Error><Code>{code}</Code></Error>"),
        )
    };
    if request.header("authorization").is_some() {
        world.record.broke(format!(
            "forwarded Authorization to storage: {}",
            request.path
        ));
        return Err(error(400, "InvalidAuthenticationInfo"));
    }
    let download = request
        .query("sig")
        .and_then(|id| world.downloads.get(&id.parse().ok()?));
    let download = download
        .filter(|it| world.now() < it.expires_at)
        .ok_or_else(|| error(403, "AuthenticationFailed"))?;
    let disposition = format!("attachment; filename=\"{}\"", download.name);
    Ok(
        Response::bytes(200, download.content_type, download.content.clone())
            .with("content-disposition", disposition),
    )
}
