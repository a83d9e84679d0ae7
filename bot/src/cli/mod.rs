//! The command line. Data goes to stdout, and progress and logs to stderr.

mod access;
mod audit;
mod bundle;
mod doctor;
mod policy;
mod promote;
mod serve;
mod terminal;
mod verify;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

/// Drafts a release when its tag appears, and publishes it once it is verified.
#[derive(Parser)]
#[command(
    name = "undraft",
    version,
    after_help = "Exit codes: 0 passes, 1 fails, 2 wrong usage or a malfunction, 3 not ready."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Serve(serve::Arguments),
    Doctor(doctor::Arguments),
    Verify(verify::Arguments),
    Promote(promote::Arguments),
    Audit(audit::Arguments),
    Bundle(Box<bundle::Arguments>),
    /// Check a policy file, or print its schema
    #[command(subcommand)]
    Policy(policy::Command),
}

/// How a command ended. Scripts rely on the numbers.
#[derive(Clone, Copy)]
enum Exit {
    Passes = 0,
    Fails = 1,
    Malfunction = 2,
    NotReady = 3,
}

/// Runs `undraft` with the process's arguments.
pub fn main() -> ExitCode {
    let command = Cli::parse().command;
    let runtime = tokio::runtime::Runtime::new().map_err(anyhow::Error::from);
    let exit = runtime.and_then(|runtime| runtime.block_on(run(command))).unwrap_or_else(|error| {
        let red = anstyle::AnsiColor::Red.on_default().bold();
        anstream::eprintln!("{red}error{red:#}: {error:#}");
        Exit::Malfunction
    });
    ExitCode::from(exit as u8)
}

async fn run(command: Command) -> anyhow::Result<Exit> {
    match command {
        Command::Serve(arguments) => serve::run(arguments).await,
        Command::Doctor(arguments) => doctor::run(&arguments).await,
        Command::Verify(arguments) => verify::run(&arguments).await,
        Command::Audit(arguments) => audit::run(&arguments).await,
        Command::Bundle(arguments) => bundle::run(&arguments).await,
        Command::Promote(arguments) => promote::run(arguments).await,
        Command::Policy(command) => policy::run(&command),
    }
}
