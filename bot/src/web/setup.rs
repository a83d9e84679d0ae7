//! The first start: registering the App through GitHub's manifest flow. These routes exist only until that is done.

use std::{
    io::Write,
    net::SocketAddr,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Context;
use askama::Template;
use axum::{
    Form, Router,
    extract::{Query, State},
    http::{HeaderMap, StatusCode, header},
    middleware::map_response,
    response::Response,
    routing::get,
};
use secrecy::ExposeSecret;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio_util::sync::CancellationToken;
use url::{Host, Url};

use super::page::{self, Notice, Prose};
use crate::{
    Config,
    config::APP_FILE,
    github::{
        Connection,
        manifest::{self, Permission, Registered},
    },
};

const FILES: [(&str, &str); 4] = [
    ("app.pem", "The App's private key"),
    ("webhook-secret", "Signs GitHub's webhooks"),
    (
        "dashboard-token",
        "The password that shows private repositories",
    ),
    (
        APP_FILE,
        "Names the App and these files, for every later start",
    ),
];
/// GitHub wants an address even for a webhook that is switched off, and refuses a local one.
const NO_ADDRESS: &str = "https://example.com";

pub(crate) struct Setup {
    connection: Arc<Connection>,
    api: Url,
    website: Url,
    folder: PathBuf,
    /// In the link, which only the operator has seen.
    token: String,
    /// Goes to GitHub and comes back.
    state: String,
    saving: Mutex<()>,
    done: CancellationToken,
}

/// A query or a form, in which a name may repeat.
type Fields = Vec<(String, String)>;

#[derive(Default)]
struct Choices {
    organisation: String,
    address: String,
    public: bool,
    optional: Vec<Permission>,
}

#[derive(Template)]
#[template(path = "setup.html")]
struct ChoicesPage<'a> {
    token: &'a str,
    choices: Choices,
    mistake: Option<Prose>,
}

#[derive(Template)]
#[template(path = "setup-review.html")]
struct ReviewPage {
    destination: Url,
    manifest: String,
}

#[derive(Template)]
#[template(path = "setup-done.html")]
struct DonePage {
    app_url: String,
    folder: String,
}

impl Setup {
    /// GitHub hands the key over only once, so whatever would keep it from being saved is an error now.
    pub(crate) fn new(
        config: &Config,
        connection: Arc<Connection>,
        folder: PathBuf,
    ) -> anyhow::Result<Arc<Self>> {
        let is_begun =
            config.github.private_key_file.is_some() || config.github.webhook_secret_file.is_some();
        anyhow::ensure!(
            !is_begun,
            "`github.app_id` is not set; it is on the App's settings page"
        );
        for path in FILES.map(|(name, _)| folder.join(name)) {
            anyhow::ensure!(
                !path.exists(),
                "no App is configured, and setting one up would overwrite {}; move it away, or give --config",
                path.display()
            );
        }
        tempfile::tempfile_in(folder.join(".")).with_context(|| {
            format!(
                "no App is configured, and one cannot be saved in {}; set `github.app_id`",
                shown(&folder)
            )
        })?;
        Ok(Arc::new(Self {
            connection,
            api: config.github.api_url.clone(),
            website: config.github.website(),
            folder,
            token: random()?,
            state: random()?,
            saving: Mutex::default(),
            done: CancellationToken::new(),
        }))
    }

    pub(crate) fn link(&self, listening: SocketAddr) -> String {
        let host = if listening.ip().is_unspecified() {
            format!("localhost:{}", listening.port())
        } else {
            listening.to_string()
        };
        format!("http://{host}/setup?token={}", self.token)
    }

    pub(crate) fn router(self: &Arc<Self>) -> Router {
        let elsewhere = "Open the link that `undraft serve` printed when it started";
        Router::new()
            .route("/setup", get(choose).post(review))
            .route("/setup/registered", get(finish))
            .route("/healthz", get(async || "ok\n"))
            .fallback(async move || {
                Notice::new(StatusCode::SERVICE_UNAVAILABLE, "Not set up yet", elsewhere)
            })
            .layer(map_response(page::secure))
            .with_state(self.clone())
    }

    /// Returns once the App has been saved.
    pub(crate) async fn done(&self) {
        self.done.cancelled().await;
    }

    fn admit(&self, secret: &str, offered: &str) -> Result<(), Notice> {
        if page::is_secret(secret, offered) && !self.done.is_cancelled() {
            return Ok(());
        }
        let text =
            "Each start has a link of its own. Open the one that `undraft serve` printed last";
        Err(Notice::new(
            StatusCode::FORBIDDEN,
            "This link does not work",
            text,
        ))
    }

    fn save(&self, app: &Registered) -> anyhow::Result<()> {
        let [key, secret, token, _] =
            FILES.map(|(name, _)| json!(self.folder.join(name).to_string_lossy()));
        // JSON's strings are valid in TOML too.
        let settings = format!(
            "# Written at the first start. The file given with --config, and the environment, override it.\n\n\
             [github]\napi_url = {}\napp_id = {}\nprivate_key_file = {key}\nwebhook_secret_file = {secret}\n\n\
             [dashboard]\ntoken_file = {token}\n",
            json!(self.api),
            app.id
        );
        let webhook_secret = app
            .webhook_secret
            .as_ref()
            .map_or_else(random, |given| Ok(given.expose_secret().into()))?;
        let contents = [
            app.pem.expose_secret(),
            &webhook_secret,
            &random()?,
            &settings,
        ];
        for ((name, _), content) in FILES.iter().zip(contents) {
            // A temporary file is its owner's alone from the start.
            let mut file = tempfile::NamedTempFile::new_in(self.folder.join("."))?;
            file.write_all(content.as_bytes())?;
            file.as_file().sync_all()?;
            file.persist_noclobber(self.folder.join(name))
                .with_context(|| format!("cannot write {name}"))?;
        }
        Ok(())
    }
}

async fn choose(
    State(setup): State<Arc<Setup>>,
    Query(fields): Query<Fields>,
) -> Result<Response, Notice> {
    setup.admit(&setup.token, field(&fields, "token"))?;
    Ok(page::html(&ChoicesPage {
        token: &setup.token,
        choices: Choices::default(),
        mistake: None,
    }))
}

async fn review(
    State(setup): State<Arc<Setup>>,
    headers: HeaderMap,
    Form(fields): Form<Fields>,
) -> Result<Response, Notice> {
    setup.admit(&setup.token, field(&fields, "token"))?;
    let choices = Choices::from(&fields);
    if let Some(mistake) = choices.mistake() {
        return Ok(page::html(&ChoicesPage {
            token: &setup.token,
            choices,
            mistake: Some(Prose::new(mistake)),
        }));
    }
    let mut destination = setup.website.clone();
    destination.set_path(&match choices.organisation.as_str() {
        "" => "settings/apps/new".into(),
        organisation => format!("organizations/{organisation}/settings/apps/new"),
    });
    destination
        .query_pairs_mut()
        .append_pair("state", &setup.state);
    // The browser must come back the way it came, which may be a tunnel.
    let header = |name| {
        headers
            .get(name)
            .and_then(|value| value.to_str().ok())
            .unwrap_or_default()
    };
    let here = match header(header::ORIGIN) {
        origin if origin.starts_with("http") => origin.into(),
        _ => format!("http://{}", header(header::HOST)),
    };
    Ok(page::html(&ReviewPage {
        destination,
        manifest: format!("{:#}", choices.manifest(&here)),
    }))
}

async fn finish(
    State(setup): State<Arc<Setup>>,
    Query(fields): Query<Fields>,
) -> Result<Response, Notice> {
    // A handler is dropped when its browser leaves, and GitHub would not hand the key over again.
    let saving = tokio::spawn(async move { redeem(&setup, &fields).await });
    saving
        .await
        .unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

async fn redeem(setup: &Setup, fields: &Fields) -> Result<Response, Notice> {
    let _turn = setup.saving.lock().await;
    setup.admit(&setup.state, field(fields, "state"))?;
    let app = manifest::redeem(&setup.connection, field(fields, "code"))
        .await
        .map_err(|error| {
            let text = format!(
                "{error:#}. Reload this page to try again, or begin anew from the setup link"
            );
            Notice::new(
                StatusCode::BAD_GATEWAY,
                "GitHub did not hand the App over",
                &text,
            )
        })?;
    setup.save(&app).map_err(|error| {
        let text = format!(
            "{error:#}. Delete the App at {}, mend this, and start again",
            app.html_url
        );
        Notice::new(
            StatusCode::INTERNAL_SERVER_ERROR,
            "The App could not be saved",
            &text,
        )
    })?;
    tracing::info!(
        "registered the App; install it at {}/installations/new",
        app.html_url
    );
    setup.done.cancel();
    Ok(page::html(&DonePage {
        app_url: app.html_url,
        folder: shown(&setup.folder),
    }))
}

impl From<&Fields> for Choices {
    fn from(fields: &Fields) -> Self {
        let is_ticked = |one: &&Permission| {
            fields
                .iter()
                .any(|(name, value)| name == "permission" && value == one.name)
        };
        Self {
            organisation: field(fields, "organisation").into(),
            address: field(fields, "address")
                .trim_end_matches('/')
                .trim_end_matches("/webhook")
                .into(),
            public: !field(fields, "public").is_empty(),
            optional: manifest::OPTIONAL
                .iter()
                .filter(is_ticked)
                .copied()
                .collect(),
        }
    }
}

impl Choices {
    fn mistake(&self) -> Option<&'static str> {
        if !self
            .organisation
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c))
        {
            return Some(
                "Give the organisation as in its address on GitHub, such as `kubernetes-sigs`.",
            );
        }
        let is_reachable = |url: Url| {
            let is_local = match url.host() {
                Some(Host::Domain(name)) => name == "localhost",
                Some(Host::Ipv4(address)) => address.is_loopback(),
                Some(Host::Ipv6(address)) => address.is_loopback(),
                None => true,
            };
            matches!(url.scheme(), "http" | "https") && !is_local
        };
        (!self.address.is_empty() && !self.address.parse().is_ok_and(is_reachable)).then_some(
            "GitHub cannot send webhooks to that address. Give a public `https://` one, or none.",
        )
    }

    fn manifest(&self, here: &str) -> Value {
        let has_address = !self.address.is_empty();
        let mut manifest = manifest::new(
            if has_address {
                &self.address
            } else {
                NO_ADDRESS
            },
            &self.optional,
        );
        manifest["hook_attributes"]["active"] = json!(has_address);
        manifest["public"] = json!(self.public);
        manifest["redirect_url"] = json!(format!("{here}/setup/registered"));
        manifest["setup_url"] = json!(if has_address { &self.address } else { here });
        if !self.organisation.is_empty() {
            // App names are unique across GitHub, and at most 34 characters long.
            manifest["name"] = json!(format!("undraft-{:.26}", self.organisation));
        }
        manifest
    }
}

fn field<'a>(fields: &'a Fields, wanted: &str) -> &'a str {
    fields
        .iter()
        .find(|(name, _)| name == wanted)
        .map_or("", |(_, value)| value.trim())
}

fn shown(folder: &Path) -> String {
    std::path::absolute(folder.join("."))
        .unwrap_or_default()
        .display()
        .to_string()
}

fn random() -> anyhow::Result<String> {
    let mut bytes = [0; 24];
    aws_lc_rs::rand::fill(&mut bytes).context("the system gives no random numbers")?;
    Ok(hex::encode(bytes))
}
