//! The long-running half: the services, the bot's configuration and the control port.

use std::fmt::Write;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::Path;

use anyhow::{Context, Result};
use axum::extract::{DefaultBodyLimit, State};
use axum::{Json, Router};
use http::StatusCode;
use serde_json::Value;
use tokio::net::TcpListener;
use undraft_sim::{ClockMode, Options, Sim, Switches};

use crate::CONTROL_FILE;
use crate::command::Order;

#[derive(clap::Args)]
pub(crate) struct Settings {
    /// The loopback port for the bot to listen on [default: a free one]
    #[arg(long)]
    bot_port: Option<u16>,
    /// The source of everything random
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// Draw the unconfirmed behaviours from the seed
    #[arg(long)]
    random_switches: bool,
}

pub(crate) async fn run(dir: &Path, settings: &Settings) -> Result<()> {
    let switches = if settings.random_switches {
        Switches::random(settings.seed)
    } else {
        Switches::default()
    };
    let sim = Sim::start_with(Options {
        seed: settings.seed,
        switches,
        clock: ClockMode::Real,
        ..Options::default()
    });
    let control = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let bot = match settings.bot_port {
        Some(port) => SocketAddr::from((Ipv4Addr::LOCALHOST, port)),
        None => TcpListener::bind((Ipv4Addr::LOCALHOST, 0))
            .await?
            .local_addr()?,
    };
    write_files(&sim, dir, bot, control.local_addr()?)
        .with_context(|| format!("cannot write to {}", dir.display()))?;
    sim.post_webhooks_to(&format!("http://{bot}/webhook"));
    println!(
        "GitHub's API is at {}, and webhooks go to http://{bot}/webhook.",
        sim.api_url()
    );
    println!(
        "Start the bot with: undraft serve --config {}",
        dir.join("undraft.toml").display()
    );

    let router = Router::new()
        .fallback(obey)
        .layer(DefaultBodyLimit::disable())
        .with_state(sim);
    Ok(axum::serve(control, router).await?)
}

fn write_files(sim: &Sim, dir: &Path, bot: SocketAddr, control: SocketAddr) -> Result<()> {
    std::fs::create_dir_all(dir)?;
    let dir = dir.canonicalize()?;
    // JSON's strings are valid in TOML too.
    let quoted =
        |prefix: &str, file: &str| Value::from(format!("{prefix}{}", dir.join(file).display()));
    let mut config = String::new();
    writeln!(config, "listen = \"{bot}\"")?;
    writeln!(config, "database = {}", quoted("sqlite://", "undraft.db"))?;
    writeln!(config, "go_proxy = \"{}\"", sim.go_proxy_url())?;
    writeln!(
        config,
        "\n[github]\napi_url = \"{}\"\napp_id = {}",
        sim.api_url(),
        sim.app_id()
    )?;
    writeln!(config, "accounts = [\"*\"]")?;
    writeln!(config, "private_key_file = {}", quoted("", "app.pem"))?;
    writeln!(
        config,
        "webhook_secret_file = {}",
        quoted("", "webhook-secret")
    )?;
    writeln!(config, "\n[registries.mirrors]")?;
    for (host, url) in sim.mirrors() {
        writeln!(config, "\"{host}\" = \"{url}\"")?;
    }
    // Whoever waits for the configuration finds the other files ready.
    let files = [
        ("app.pem", sim.private_key_pem()),
        ("webhook-secret", sim.webhook_secret()),
        (CONTROL_FILE, format!("http://{control}")),
        ("undraft.toml.new", config),
    ];
    for (name, content) in files {
        std::fs::write(dir.join(name), content)?;
    }
    Ok(std::fs::rename(
        dir.join("undraft.toml.new"),
        dir.join("undraft.toml"),
    )?)
}

/// The scenario API panics when asked for the impossible, and its message is the one for the user.
async fn obey(
    State(sim): State<Sim>,
    Json(order): Json<Order>,
) -> Result<String, (StatusCode, String)> {
    tokio::task::spawn_blocking(move || order.execute(&sim))
        .await
        .map_err(|failure| {
            let message = failure
                .try_into_panic()
                .ok()
                .and_then(|panic| panic.downcast::<String>().ok());
            (
                StatusCode::UNPROCESSABLE_ENTITY,
                message.map_or_else(|| "the command failed".to_owned(), |message| *message),
            )
        })
}
