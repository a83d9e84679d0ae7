//! One request to a registry, with its tokens, redirects and rate limits.
//!
//! oci-client's own transport loses `Retry-After`, reads a failing token service as a refusal, and cannot be kept
//! from forwarding a token.

use std::time::Duration;

use base64::{Engine, prelude::BASE64_STANDARD};
use bytes::Bytes;
use http::{HeaderValue, Method, StatusCode, header};
use jiff::{SignedDuration, Timestamp};
use oci_client::manifest::{
    IMAGE_MANIFEST_LIST_MEDIA_TYPE, IMAGE_MANIFEST_MEDIA_TYPE, OCI_IMAGE_INDEX_MEDIA_TYPE,
    OCI_IMAGE_MEDIA_TYPE,
};
use reqwest::{RequestBuilder, Response};
use secrecy::ExposeSecret;
use serde::Deserialize;
use undraft_policies::{Digest, ImageReference};
use url::Url;

use super::{Answer, Miss, Registries, challenge::Challenge, config::Login, hosts};
use crate::network::{self, Route};

const MAX_HOPS: usize = 6;
const TIMEOUT: Duration = Duration::from_secs(20);
/// For all of a download. It still ends early when nothing arrives for a while.
const BLOB_TIMEOUT: Duration = Duration::from_mins(5);
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_hours(6);
/// After a 429 that does not say how long, and after a request that got no answer in time.
const USUAL_PAUSE: SignedDuration = SignedDuration::from_secs(10);

/// With fewer types than these four, a registry hides an image or answers with one platform's.
const MANIFEST_TYPES: [&str; 4] = [
    OCI_IMAGE_INDEX_MEDIA_TYPE,
    OCI_IMAGE_MEDIA_TYPE,
    IMAGE_MANIFEST_LIST_MEDIA_TYPE,
    IMAGE_MANIFEST_MEDIA_TYPE,
];

/// Who is asking which server about what. A token is never used outside its door.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Door {
    origin: url::Origin,
    name: String,
    /// The registry itself, and not a server that it redirected to.
    is_first: bool,
    may_log_in: bool,
}

#[derive(Clone)]
pub(super) struct Pass {
    authorization: HeaderValue,
    expires: Timestamp,
}

/// A host has asked to be left alone, or hangs.
#[derive(Clone)]
pub(super) struct Pause {
    until: Timestamp,
    reason: String,
}

#[derive(Deserialize)]
struct Grant {
    token: Option<String>,
    access_token: Option<String>,
    expires_in: Option<i64>,
}

struct Request<'a> {
    method: Method,
    reference: &'a ImageReference,
    is_for_referrers: bool,
    start: Route,
    timeout: Duration,
}

impl Request<'_> {
    /// A `GET` follows a `HEAD` that found the image, so its refusal does not mean that the image is missing.
    fn refusal(&self, door: &Door) -> Miss {
        let may_be_missing = self.method == Method::HEAD || self.is_for_referrers;
        if may_be_missing && door.is_first && self.reference.registry_hides_absence() {
            return Miss::Absent;
        }
        let host = self.reference.registry();
        Miss::Refused(format!(
            "`{host}` refused access, so it is missing or private, or the credentials are wrong"
        ))
    }
}

impl Registries {
    /// Asks for `/v2/<repository>/<path>`. Only a 200 is an answer.
    pub(super) async fn request(
        &self,
        method: Method,
        reference: &ImageReference,
        path: &str,
    ) -> Answer<Response> {
        self.request_within(TIMEOUT, method, reference, path).await
    }

    /// Asks for a blob that may be large.
    pub(super) async fn download(
        &self,
        reference: &ImageReference,
        digest: &Digest,
    ) -> Answer<Response> {
        let path = format!("blobs/{digest}");
        self.request_within(BLOB_TIMEOUT, Method::GET, reference, &path)
            .await
    }

    async fn request_within(
        &self,
        timeout: Duration,
        method: Method,
        reference: &ImageReference,
        path: &str,
    ) -> Answer<Response> {
        let host = reference.registry();
        let start = hosts::address(
            &self.shared.config,
            host,
            &format!("/v2/{}/{path}", reference.repository()),
        )?;
        if let Some(pause) = self
            .shared
            .pauses
            .get(&(host.to_owned(), self.asker.clone()))
            .filter(|pause| self.shared.clock.now() < pause.until)
        {
            return Err(pause.reason.into());
        }
        let request = Request {
            method,
            reference,
            is_for_referrers: path.starts_with("referrers/"),
            start,
            timeout,
        };
        let mut route = request.start.clone();
        let mut is_first = true;
        for _ in 0..MAX_HOPS {
            is_first &= route.url.origin() == request.start.url.origin();
            let may_log_in = is_first && self.may_log_in(host);
            let door = Door {
                origin: route.url.origin(),
                name: reference.name(),
                is_first,
                may_log_in,
            };
            let response = self.knock(&request, &door, &route).await?;
            match response.status() {
                StatusCode::OK => return Ok(response),
                StatusCode::NOT_FOUND => return Err(Miss::Absent),
                // Some registries without that API say so this way. See `fetchReferrers` in go-containerregistry.
                StatusCode::BAD_REQUEST | StatusCode::NOT_ACCEPTABLE
                    if request.is_for_referrers =>
                {
                    return Err(Miss::Absent);
                }
                StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                    return Err(request.refusal(&door));
                }
                status if status.is_redirection() => route = self.redirect(&request, &response)?,
                _ => return Err(self.failure(host, &format!("`{host}`"), &response)),
            }
        }
        Err(format!("`{host}` redirects more than {MAX_HOPS} times").into())
    }

    /// Whether a registry is at this host, with no image to ask about. Asking for a login is an answer too.
    pub(crate) async fn ping(&self, host: &str) -> Result<(), String> {
        let route = hosts::address(&self.shared.config, host, "/v2/")?;
        let builder = self
            .shared
            .http
            .request(Method::GET, &route)
            .await?
            .timeout(TIMEOUT);
        match self.send(host, builder).await?.status() {
            StatusCode::OK | StatusCode::UNAUTHORIZED => Ok(()),
            status if status.is_redirection() => Ok(()),
            status => Err(format!("`{host}` answered {status}")),
        }
    }

    /// Sends the request to one server, and once more if that asks for a token that we did not just get.
    async fn knock(&self, request: &Request<'_>, door: &Door, route: &Route) -> Answer<Response> {
        let cached = self
            .shared
            .passes
            .get(door)
            .filter(|pass| self.shared.clock.now() < pass.expires);
        let (mut pass, mut is_fresh) = match (cached, self.shared.challenges.get(door)) {
            (None, Some(challenge)) => (self.obtain(request, door, &challenge).await?, true),
            (cached, _) => (cached, false),
        };
        loop {
            let mut builder = self
                .shared
                .http
                .request(request.method.clone(), route)
                .await?
                .timeout(request.timeout);
            if let Some(pass) = &pass {
                builder = builder.header(header::AUTHORIZATION, &pass.authorization);
            }
            let builder = builder.header(header::ACCEPT, MANIFEST_TYPES.join(", "));
            let response = self.send(request.reference.registry(), builder).await?;
            if !matches!(
                response.status(),
                StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN
            ) {
                return Ok(response);
            }
            // A token from before the repository existed will never open it.
            self.shared.passes.remove(door);
            let offers = response.headers().get_all(header::WWW_AUTHENTICATE);
            let Some(challenge) = offers
                .iter()
                .find_map(|offer| Challenge::parse(offer.to_str().ok()?))
            else {
                self.shared.challenges.remove(door);
                return Ok(response);
            };
            self.shared
                .challenges
                .insert(door.clone(), challenge.clone());
            if is_fresh {
                return Ok(response);
            }
            (pass, is_fresh) = (self.obtain(request, door, &challenge).await?, true);
            if pass.is_none() {
                return Ok(response);
            }
        }
    }

    /// Nothing when the server wants a password and we have none.
    async fn obtain(
        &self,
        request: &Request<'_>,
        door: &Door,
        challenge: &Challenge,
    ) -> Answer<Option<Pass>> {
        let login = if door.may_log_in {
            self.login(request.reference.registry()).await
        } else {
            None
        };
        let basic = login.as_ref().map(basic);
        let (authorization, lifetime) = match (challenge, basic) {
            (Challenge::Basic, None) => return Ok(None),
            (Challenge::Basic, Some(basic)) => (basic, 3600),
            (
                Challenge::Bearer {
                    realm,
                    service,
                    scope,
                },
                basic,
            ) => {
                let mut realm = self.target(request, &request.start.url, realm)?;
                // ghcr.io's challenge can carry a placeholder, but after a redirect only the server knows the path.
                let own_scope = format!("repository:{}:pull", request.reference.repository());
                let scope = match &scope {
                    Some(scope) if !door.is_first => scope,
                    _ => &own_scope,
                };
                realm
                    .url
                    .query_pairs_mut()
                    .extend_pairs(service.iter().map(|name| ("service", name)))
                    .append_pair("scope", scope);
                let grant = self.grant(request, door, &realm, basic.as_deref()).await;
                // Stale credentials should not hide a public image.
                let grant = match (grant, basic) {
                    (Ok(None), Some(_)) => self.grant(request, door, &realm, None).await,
                    (grant, _) => grant,
                };
                grant?.ok_or_else(|| request.refusal(door))?
            }
        };
        let mut authorization = HeaderValue::try_from(authorization)
            .map_err(|_| "its token is malformed".to_owned())?;
        authorization.set_sensitive(true);
        let pass = Pass {
            authorization,
            expires: self.after(SignedDuration::from_secs(lifetime.clamp(10, 3600) - 5)),
        };
        self.shared.passes.insert(door.clone(), pass.clone());
        Ok(Some(pass))
    }

    /// The header's value and the seconds that it lasts. Nothing when the token service refuses.
    async fn grant(
        &self,
        request: &Request<'_>,
        door: &Door,
        realm: &Route,
        basic: Option<&str>,
    ) -> Answer<Option<(String, i64)>> {
        let host = request.reference.registry();
        let mut builder = self
            .shared
            .http
            .request(Method::GET, realm)
            .await?
            .timeout(TIMEOUT);
        if let Some(basic) = basic {
            builder = builder.header(header::AUTHORIZATION, basic);
        }
        let response = self.send(host, builder).await?;
        match response.status() {
            StatusCode::OK => {}
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => return Ok(None),
            _ => {
                // The service may have moved, which only a new challenge would tell.
                self.shared.challenges.remove(door);
                return Err(self.failure(
                    host,
                    &format!("the token service of `{host}`"),
                    &response,
                ));
            }
        }
        let grant = serde_json::from_slice::<Grant>(&body(response, 1 << 20).await?).ok();
        let grant = grant.and_then(
            |Grant {
                 token,
                 access_token,
                 expires_in,
             }| {
                let token = token.filter(|token| !token.is_empty()).or(access_token)?;
                Some((format!("Bearer {token}"), expires_in.unwrap_or(60)))
            },
        );
        grant
            .map(Some)
            .ok_or_else(|| format!("the token service of `{host}` gave no token").into())
    }

    fn redirect(&self, request: &Request<'_>, response: &Response) -> Answer<Route> {
        let location = response
            .headers()
            .get(header::LOCATION)
            .and_then(|location| location.to_str().ok());
        let location = location
            .ok_or_else(|| format!("`{}` redirects to nowhere", request.reference.registry()))?;
        self.target(request, response.url(), location)
    }

    fn target(&self, request: &Request<'_>, base: &Url, location: &str) -> Answer<Route> {
        let refused = |reason| {
            format!(
                "`{}` is not followed, since {reason}",
                request.reference.registry()
            )
        };
        let target = base
            .join(location)
            .map_err(|_| refused("it points at a malformed address".to_owned()))?;
        Ok(hosts::follow(&self.shared.config, &request.start, target).map_err(refused)?)
    }

    /// Any other status, which may come with a request to stay away.
    fn failure(&self, host: &str, speaker: &str, response: &Response) -> Miss {
        let reason = format!("{speaker} answered {}", response.status());
        let asked = response
            .headers()
            .get(header::RETRY_AFTER)
            .and_then(|value| {
                let value = value.to_str().ok()?.trim();
                let until_date = || {
                    Some(
                        jiff::fmt::rfc2822::parse(value)
                            .ok()?
                            .timestamp()
                            .duration_since(self.shared.clock.now()),
                    )
                };
                value
                    .parse()
                    .ok()
                    .map(SignedDuration::from_secs)
                    .or_else(until_date)
            });
        if let Some(pause) =
            asked.or((response.status() == StatusCode::TOO_MANY_REQUESTS).then_some(USUAL_PAUSE))
        {
            self.pause(host, pause, &reason);
        }
        reason.into()
    }

    async fn send(&self, host: &str, builder: RequestBuilder) -> Result<Response, String> {
        builder.send().await.map_err(|error| {
            let hangs = error.is_timeout();
            let reason = format!("`{host}` did not answer ({})", network::describe(error));
            // Otherwise a pass would sit out the timeout once for each of its images.
            if hangs {
                self.pause(host, USUAL_PAUSE, &reason);
            }
            reason
        })
    }

    fn pause(&self, host: &str, duration: SignedDuration, reason: &str) {
        let pause = Pause {
            until: self.after(duration.clamp(SignedDuration::ZERO, LONGEST_PAUSE)),
            reason: reason.into(),
        };
        let key = (host.into(), self.asker.clone());
        self.shared.pauses.insert(key, pause);
    }

    fn after(&self, duration: SignedDuration) -> Timestamp {
        self.shared
            .clock
            .now()
            .checked_add(duration)
            .unwrap_or(Timestamp::MAX)
    }
}

pub(super) async fn body(response: Response, limit: usize) -> Answer<Bytes> {
    network::read_body(response, limit)
        .await
        .map_err(|error| error.to_string().into())
}

fn basic(Login { username, password }: &Login) -> String {
    format!(
        "Basic {}",
        BASE64_STANDARD.encode(format!("{username}:{}", password.expose_secret()))
    )
}
