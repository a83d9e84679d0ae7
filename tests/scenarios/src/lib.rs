//! The stage for stories in which the real bot works against the simulator: the tests, the demo and the benchmarks.

mod courier;
pub mod database;
mod deployment;
pub mod promoter;
pub mod provider;
mod relay;
mod server;
pub mod simulation;
mod story;
pub mod webhook;

use std::time::Duration;

pub use courier::Courier;
pub use deployment::Deployment;
pub use relay::Relay;
pub use server::Server;
pub use story::{Setup, Story, write_config};

pub const fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

pub const fn minutes(count: u64) -> Duration {
    Duration::from_mins(count)
}

pub const fn hours(count: u64) -> Duration {
    Duration::from_hours(count)
}

/// A file or folder of the corpus of real releases, which is not part of this repository.
pub fn corpus(path: &str) -> std::path::PathBuf {
    std::path::Path::new(
        &std::env::var_os("UNDRAFT_CORPUS").expect("UNDRAFT_CORPUS names the corpus"),
    )
    .join(path)
}
