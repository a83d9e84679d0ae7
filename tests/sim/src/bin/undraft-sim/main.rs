//! Runs the simulator alone, and drives it from a shell.

mod command;
mod serve;
mod state;

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use clap::{Parser, Subcommand};

use crate::command::{Command, Order};

/// The file in the directory that tells the other subcommands where `serve` listens.
const CONTROL_FILE: &str = "control-url";

/// A simulated GitHub, registries and Go proxy on loopback, for a real `undraft serve` to work against.
#[derive(Parser)]
#[command(name = "undraft-sim", version)]
struct Arguments {
    /// The directory that holds the bot's configuration and the simulator's address
    #[arg(long, global = true, env = "UNDRAFT_SIM_DIR", default_value = ".")]
    dir: PathBuf,
    /// Who acts, such as `stranger` or `github-actions[bot]`
    #[arg(long = "as", global = true, value_name = "LOGIN", default_value = undraft_sim::MAINTAINER)]
    actor: String,
    #[command(subcommand)]
    mode: Mode,
}

#[derive(Subcommand)]
enum Mode {
    /// Run in real time, write undraft.toml, and deliver webhooks to the bot that uses it
    Serve(serve::Settings),
    #[command(flatten)]
    Control(Command),
}

#[tokio::main]
async fn main() -> ExitCode {
    let Arguments { dir, actor, mode } = Arguments::parse();
    let outcome = match mode {
        Mode::Serve(settings) => serve::run(&dir, &settings).await,
        Mode::Control(command) => send(&dir, &Order { actor, command }).await,
    };
    if let Err(error) = outcome {
        eprintln!("error: {error:#}");
        return ExitCode::from(2);
    }
    ExitCode::SUCCESS
}

async fn send(dir: &Path, order: &Order) -> Result<()> {
    let absent = || {
        format!(
            "no simulator runs in {0}; start one with `undraft-sim serve --dir {0}`",
            dir.display()
        )
    };
    let url = std::fs::read_to_string(dir.join(CONTROL_FILE)).with_context(absent)?;
    let client = reqwest::Client::builder()
        .no_proxy()
        .tls_certs_only([])
        .build()?;
    let response = client
        .post(url.trim())
        .json(order)
        .send()
        .await
        .with_context(absent)?;
    let (status, text) = (response.status(), response.text().await?);
    ensure!(status.is_success(), "{text}");
    if !text.is_empty() {
        // A reader such as `head` may have had enough.
        _ = writeln!(std::io::stdout(), "{}", text.trim_end());
    }
    Ok(())
}
