//! `cargo demo`: the real bot releases a provider against the simulator, on a clock that is moved.

mod narrator;
mod play;
mod showcase;

use std::{io::IsTerminal, path::PathBuf, process::ExitCode};

use anyhow::Context;
use clap::{Parser, ValueEnum};
use undraft_policies::Tag;
use undraft_scenarios::provider;

/// Watch undraft release a provider. GitHub and the registries are simulated, and nothing leaves this machine.
#[derive(Parser)]
#[command(bin_name = "cargo demo")]
struct Arguments {
    /// Release the files of this folder
    #[arg(long, value_name = "DIR", requires = "tag")]
    from: Option<PathBuf>,
    /// Their version
    #[arg(long, requires = "from")]
    tag: Option<Tag>,
    #[arg(long, value_enum, default_value_t = Flow::TagFirst)]
    flow: Flow,
    /// Leave the dashboard running afterwards [default: only on a terminal]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, default_missing_value = "true")]
    dashboard: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Flow {
    TagFirst,
    TagLast,
}

fn main() -> ExitCode {
    match run(Arguments::parse()) {
        Ok(true) => ExitCode::SUCCESS,
        Ok(false) => ExitCode::FAILURE,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::from(2)
        }
    }
}

/// Returns whether the release was published.
fn run(arguments: Arguments) -> anyhow::Result<bool> {
    let mut play = match arguments.from.zip(arguments.tag) {
        Some((folder, tag)) => {
            let files = provider::files_in(&folder)
                .with_context(|| format!("cannot read {}", folder.display()))?;
            play::Play::new(&tag, files, None, arguments.flow)
        }
        None => play::Play::new(
            &"v1.1.0".parse()?,
            provider::files("v1.1.0"),
            Some("v1.0.0"),
            arguments.flow,
        ),
    };
    let is_published = play.perform();
    if is_published
        && arguments
            .dashboard
            .unwrap_or_else(|| std::io::stdout().is_terminal())
    {
        showcase::run()?;
    }
    Ok(is_published)
}
