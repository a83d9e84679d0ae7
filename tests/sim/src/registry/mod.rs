//! The pull side of the OCI distribution API, with the habits of the well-known hosts.

pub(crate) mod recipe;
pub(crate) mod store;

use std::time::Duration;

use serde_json::json;

use self::store::{DOCKER_LIST, ImageRepository, OCI_INDEX, OCI_MANIFEST, PullToken};
use crate::wire::{Outcome, Request, Response};
use crate::world::World;

pub(crate) const REDIRECTING_HOST: &str = "registry.k8s.io";
pub(crate) const WELL_KNOWN_HOSTS: [&str; 5] = [
    REDIRECTING_HOST,
    "gcr.io",
    "ghcr.io",
    "quay.io",
    "docker.io",
];
const HOSTS_THAT_WANT_TOKENS: [&str; 3] = ["ghcr.io", "quay.io", "docker.io"];

pub(crate) fn error(status: u16, code: &str, message: &str) -> Response {
    Response::json(
        status,
        &json!({"errors": [{"code": code, "message": message}]}),
    )
}

/// Splits `/v2/NAME/KIND/ITEM`.
fn parse(path: &str) -> Outcome<(&str, &str, &str)> {
    let parts = || {
        let (rest, item) = path.strip_prefix("/v2/")?.rsplit_once('/')?;
        let (name, kind) = rest.rsplit_once('/')?;
        Some((name, kind, item))
    };
    parts().ok_or_else(|| error(404, "UNSUPPORTED", "no such route"))
}

pub(crate) fn serve_front(world: &mut World, host: &str, request: &Request) -> Outcome {
    if !request.is_read() {
        return Err(error(405, "UNSUPPORTED", "this registry is read-only"));
    }
    if request.path == "/token" {
        return issue_token(world, host, request);
    }
    let registry = &world.registries[host];
    let name = if matches!(request.path.as_str(), "/v2" | "/v2/") {
        None
    } else {
        Some(parse(&request.path)?.0)
    };
    if let Some(backend) = &registry.backend {
        let location = format!("{backend}{}{}", request.path, request.query_suffix());
        return Ok(if name.is_some() {
            Response::redirect(307, location)
        } else {
            Response::json(200, &json!({}))
        });
    }
    let is_private = |repository: &ImageRepository| repository.credentials.is_some();
    let is_guarded = match name {
        Some(name) => registry.repositories.get(name).is_some_and(is_private),
        None => registry.repositories.values().any(is_private),
    };
    if is_guarded || HOSTS_THAT_WANT_TOKENS.contains(&host) {
        check_token(world, host, name, request)?;
    }
    if name.is_some() {
        serve_content(world, host, request)
    } else {
        Ok(Response::json(200, &json!({})))
    }
}

fn check_token(world: &World, host: &str, name: Option<&str>, request: &Request) -> Outcome<()> {
    let registry = &world.registries[host];
    let header = request.header("authorization");
    let token = header.and_then(|header| registry.tokens.get(header.strip_prefix("Bearer ")?));
    if token.is_some_and(|it| {
        world.now() < it.expires_at && (name.is_none() || it.repository.as_deref() == name)
    }) {
        return Ok(());
    }
    if host == "ghcr.io" && header.is_some() && token.is_none() {
        return Err(error(403, "DENIED", "invalid token"));
    }
    let scope = if host == "ghcr.io" {
        Some("user/image")
    } else {
        name
    };
    let scope = scope
        .map(|name| format!(",scope=\"repository:{name}:pull\""))
        .unwrap_or_default();
    let challenge = format!(
        "Bearer realm=\"{}/token\",service=\"{host}\"{scope}",
        registry.url
    );
    Err(error(401, "UNAUTHORIZED", "authentication required").with("www-authenticate", challenge))
}

fn issue_token(world: &mut World, host: &str, request: &Request) -> Outcome {
    let scope = request
        .query("scope")
        .and_then(|scope| scope.strip_prefix("repository:")?.rsplit_once(':'));
    let name = scope.map(|(name, _)| name);
    let switches = &world.options.switches;
    let opens = match name.and_then(|name| world.registries[host].repositories.get(name)) {
        Some(found) => {
            found.credentials.is_none()
                || found.credentials.as_deref() == request.header("authorization")
        }
        None => host != "ghcr.io" && !switches.missing_image_repository_is_401,
    };
    if host == "ghcr.io" && !opens {
        let (status, code) = if switches.ghcr_refusal_is_403 {
            (403, "DENIED")
        } else {
            (401, "UNAUTHORIZED")
        };
        return Err(error(
            status,
            code,
            "requested access to the resource is denied",
        ));
    }
    let (secret, expires_at) = (world.random_hex(48), world.now() + Duration::from_mins(1));
    let token = PullToken {
        repository: name.filter(|_| opens).map(str::to_owned),
        expires_at,
    };
    world
        .registries
        .entry(host.to_owned())
        .or_default()
        .tokens
        .insert(secret.clone(), token);
    Ok(Response::json(200, &json!({"token": secret})))
}

pub(crate) fn serve_content(world: &mut World, host: &str, request: &Request) -> Outcome {
    if matches!(request.origin, crate::Origin::RegistryBackend(_))
        && request.header("authorization").is_some()
    {
        world
            .record
            .broke(format!("forwarded Authorization to the backend of {host}"));
    }
    let (name, kind, item) = parse(&request.path)?;
    let repository = world.registries[host].repositories.get(name);
    let repository = repository
        .ok_or_else(|| error(404, "NAME_UNKNOWN", "repository name not known to registry"))?;
    let item = item.replace("%3A", ":");
    match (kind, item.as_str()) {
        ("manifests", version) => manifest(world, repository, version, request),
        ("blobs", digest) => {
            let blob = repository
                .blobs
                .get(digest)
                .ok_or_else(|| error(404, "BLOB_UNKNOWN", "blob unknown"))?;
            Ok(
                Response::bytes(200, "application/octet-stream", blob.clone())
                    .with("docker-content-digest", digest),
            )
        }
        ("tags", "list") => Ok(tags(world, repository, name, request)),
        _ => Err(error(404, "UNSUPPORTED", "no such route")),
    }
}

fn manifest(
    world: &World,
    repository: &ImageRepository,
    version: &str,
    request: &Request,
) -> Outcome {
    let acceptable =
        repository
            .find(version)
            .and_then(|(digest, manifest)| match manifest.media_type {
                kind if request.accepts(kind) => Some((digest, manifest)),
                OCI_INDEX | OCI_MANIFEST => None,
                DOCKER_LIST if version != digest => {
                    repository.find(manifest.children.get("linux/amd64")?)
                }
                _ => Some((digest, manifest)),
            });
    let (digest, manifest) =
        acceptable.ok_or_else(|| error(404, "MANIFEST_UNKNOWN", "manifest unknown"))?;
    let response = Response::bytes(200, manifest.media_type, manifest.content.clone());
    Ok(if world.options.switches.registry_digest_header {
        response.with("docker-content-digest", digest)
    } else {
        response
    })
}

fn tags(world: &World, repository: &ImageRepository, name: &str, request: &Request) -> Response {
    let most = world.options.switches.page_size;
    let size = request
        .query("n")
        .and_then(|size| size.parse().ok())
        .unwrap_or(most)
        .min(most);
    let mut later = repository
        .tags
        .keys()
        .filter(|tag| Some(tag.as_str()) > request.query("last"));
    let page: Vec<&String> = later.by_ref().take(size).collect();
    let response = Response::json(200, &json!({"name": name, "tags": page}));
    match later.next().and(page.last()) {
        Some(last) => response.with(
            "link",
            format!("</v2/{name}/tags/list?last={last}&n={size}>; rel=\"next\""),
        ),
        None => response,
    }
}
