//! `undraft serve`

use std::{io::IsTerminal, path::PathBuf};

use anyhow::Context;
use futures_util::FutureExt;
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::EnvFilter;

use super::Exit;
use crate::{Bot, Clock, Config, config::LogFormat, web};

/// Run the GitHub App
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  undraft serve --config undraft.toml\n  UNDRAFT_LISTEN='[::]:8080' undraft serve")]
pub(super) struct Arguments {
    /// The configuration. Each key can also be set in the environment, as in `UNDRAFT_GITHUB__APP_ID`
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

pub(super) async fn run(arguments: Arguments) -> anyhow::Result<Exit> {
    let config = Config::load(arguments.config.as_deref())?;
    start_logging(config.log_format);
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let stop = async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping once the current writes are done");
    };
    let stop = stop.shared();

    let address = config.listen;
    let bot = Bot::start(config, Clock::system()).await?;
    let listener = tokio::net::TcpListener::bind(address).await;
    let listener = listener.with_context(|| format!("cannot listen on {address}; change `listen`"))?;
    tracing::info!("listening on http://{}", listener.local_addr()?);
    tokio::join!(web::serve(listener, bot.router(), stop.clone()), bot.run(stop));
    Ok(Exit::Passes)
}

fn start_logging(format: LogFormat) {
    let filter = EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("warn,undraft=info"));
    let logs = tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).with_target(false);
    match format {
        LogFormat::Text => {
            logs.with_ansi(std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none()).init()
        }
        LogFormat::Json => logs.json().flatten_event(true).with_span_list(false).init(),
    }
}
