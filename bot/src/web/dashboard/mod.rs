//! The dashboard. It reads the database and nothing else, and each page is also JSON under `/api`.

mod badge;
mod overview;
mod release;
mod repository;
mod timeline;

use std::{collections::BTreeMap, sync::Arc};

use askama::Template;
use axum::{
    Json, Router,
    extract::{FromRequestParts, OriginalUri, Path},
    http::{HeaderMap, StatusCode, header, request::Parts},
    middleware::map_response,
    response::{IntoResponse, Redirect, Response},
    routing::get,
};
use base64::{Engine as _, prelude::BASE64_STANDARD};
use secrecy::{ExposeSecret, SecretString};
use serde::Serialize;

use undraft_policies::ids::RepositoryId;

use self::{badge::Badge, overview::Overview, release::ReleasePage, repository::RepositoryPage};
use super::page::{self, Notice};
use crate::{engine::Engine, secrets::read_secret, store::Known};

struct Dashboard {
    engine: Arc<Engine>,
    /// The operator's credential.
    token: Option<SecretString>,
}

/// One request, and what its sender may see.
struct Visit {
    dashboard: Arc<Dashboard>,
    viewer: Viewer,
    wants_json: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Viewer {
    Anyone,
    Operator,
}

pub(super) fn router(engine: &Arc<Engine>) -> anyhow::Result<Router> {
    let token = engine.config.dashboard.token_file.as_deref();
    let token = token
        .map(|path| read_secret("dashboard.token_file", Some(path)))
        .transpose()?;
    let pages = Router::new()
        .route("/", get(overview))
        .route("/repositories/{owner}/{name}", get(repository))
        .route("/repositories/{owner}/{name}/{tag}", get(release));
    Ok(pages
        .clone()
        .nest("/api", pages)
        .route("/repositories/{owner}/{name}/badge.svg", get(badge))
        .route("/sign-in", get(sign_in))
        .fallback(async |visit: Visit| visit.refuse(missing()))
        .layer(map_response(page::secure))
        .with_state(Arc::new(Dashboard {
            engine: engine.clone(),
            token,
        })))
}

async fn overview(visit: Visit) -> Response {
    let store = &visit.engine().store;
    let page = async {
        let under_way = store.releases_under_way().await?;
        let published = store.latest_publications().await?;
        let may_sign_in = visit.dashboard.token.is_some() && visit.viewer == Viewer::Anyone;
        Ok(Some(Overview::new(
            &visit.repositories().await?,
            &under_way,
            &published,
            may_sign_in,
            visit.engine().now(),
        )))
    };
    visit.answer(page.await)
}

async fn repository(visit: Visit, Path((owner, name)): Path<(String, String)>) -> Response {
    visit.answer(visit.repository_page(&owner, &name).await)
}

async fn release(
    visit: Visit,
    Path((owner, name, tag)): Path<(String, String, String)>,
) -> Response {
    let store = &visit.engine().store;
    let page = async {
        let (Some(known), Ok(tag)) = (visit.repository(&owner, &name).await?, tag.parse()) else {
            return Ok(None);
        };
        let release = store.release(known.about.id, &tag).await?;
        let stored = store.repository_state(known.about.id).await?;
        Ok(
            release
                .map(|release| ReleasePage::new(&known, &stored, &release, visit.engine().now())),
        )
    };
    visit.answer(page.await)
}

async fn badge(visit: Visit, Path((owner, name)): Path<(String, String)>) -> Response {
    match visit.repository_page(&owner, &name).await {
        Ok(Some(repository)) => (
            [(header::CONTENT_TYPE, "image/svg+xml")],
            page::html(&Badge::new(&repository)),
        )
            .into_response(),
        other => visit.answer(other),
    }
}

/// Once a browser has been challenged here, it sends the credential for every page.
async fn sign_in(visit: Visit) -> Response {
    let refusal = |status, text| Notice::new(status, "Private repositories", text);
    if visit.viewer == Viewer::Operator {
        Redirect::to("/").into_response()
    } else if visit.dashboard.token.is_some() {
        let notice = refusal(
            StatusCode::UNAUTHORIZED,
            "Give any user name, and the operator's token as the password",
        );
        (
            [(header::WWW_AUTHENTICATE, "Basic realm=\"undraft\"")],
            notice,
        )
            .into_response()
    } else {
        refusal(
            StatusCode::NOT_FOUND,
            "To see them, the operator sets `dashboard.token_file`",
        )
        .into_response()
    }
}

impl FromRequestParts<Arc<Dashboard>> for Visit {
    type Rejection = std::convert::Infallible;

    async fn from_request_parts(
        parts: &mut Parts,
        dashboard: &Arc<Dashboard>,
    ) -> Result<Self, Self::Rejection> {
        let both = dashboard.token.as_ref().zip(credential(&parts.headers));
        let is_operator =
            both.is_some_and(|(token, offered)| page::is_secret(token.expose_secret(), &offered));
        Ok(Self {
            dashboard: dashboard.clone(),
            viewer: if is_operator {
                Viewer::Operator
            } else {
                Viewer::Anyone
            },
            wants_json: parts
                .extensions
                .get()
                .is_some_and(|OriginalUri(uri)| uri.path().starts_with("/api")),
        })
    }
}

impl Visit {
    fn engine(&self) -> &Engine {
        &self.dashboard.engine
    }

    /// Every page starts from this list, so that none can name a repository which is left out of it.
    async fn repositories(&self) -> anyhow::Result<BTreeMap<RepositoryId, Known>> {
        let mut known = self.engine().store.known_repositories().await?;
        known.retain(|_, repository| self.viewer == Viewer::Operator || repository.is_public());
        Ok(known)
    }

    /// A name may have passed from a deleted repository to a new one.
    async fn repository(&self, owner: &str, name: &str) -> anyhow::Result<Option<Known>> {
        let name = format!("{owner}/{name}");
        let all = self.repositories().await?.into_values();
        let named = all.filter(|known| known.about.name.as_str().eq_ignore_ascii_case(&name));
        Ok(named.min_by_key(|known| known.parked.is_some()))
    }

    async fn repository_page(
        &self,
        owner: &str,
        name: &str,
    ) -> anyhow::Result<Option<RepositoryPage>> {
        let Some(known) = self.repository(owner, name).await? else {
            return Ok(None);
        };
        let store = &self.engine().store;
        let stored = store.repository_state(known.about.id).await?;
        let releases = store.all_releases(known.about.id).await?;
        Ok(Some(RepositoryPage::new(
            &known,
            &stored,
            &releases,
            self.engine().now(),
        )))
    }

    fn answer(&self, page: anyhow::Result<Option<impl Template + Serialize>>) -> Response {
        match page {
            Ok(Some(page)) if self.wants_json => Json(page).into_response(),
            Ok(Some(page)) => page::html(&page),
            Ok(None) => self.refuse(missing()),
            Err(error) => {
                tracing::warn!("cannot read the database for the dashboard: {error:#}");
                let text = "This could not be read from the database. The operator's log says why";
                self.refuse(Notice::new(
                    StatusCode::SERVICE_UNAVAILABLE,
                    "Not available",
                    text,
                ))
            }
        }
    }

    fn refuse(&self, notice: Notice) -> Response {
        if self.wants_json {
            (
                notice.status,
                Json(serde_json::json!({ "error": notice.text })),
            )
                .into_response()
        } else {
            notice.into_response()
        }
    }
}

/// The same for what is private and for what does not exist.
fn missing() -> Notice {
    let text = "Nothing is known by this name. A private repository appears only after signing in";
    Notice::new(StatusCode::NOT_FOUND, "Not found", text)
}

/// A bearer token, or the password of basic authentication.
fn credential(headers: &HeaderMap) -> Option<String> {
    let (scheme, value) = headers
        .get(header::AUTHORIZATION)?
        .to_str()
        .ok()?
        .split_once(' ')?;
    if scheme.eq_ignore_ascii_case("bearer") {
        return Some(value.into());
    }
    let pair = String::from_utf8(BASE64_STANDARD.decode(value).ok()?).ok()?;
    pair.split_once(':').map(|(_, password)| password.into())
}
