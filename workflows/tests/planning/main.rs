//! The pure parts by themselves. How they work together is told by the scenarios.

#![allow(clippy::unwrap_used, reason = "a failed unwrap is a failed test")]

mod change;
mod commands;
mod local_tag;
mod owners;
mod planner;
mod random_events;
mod set;
mod text;
mod world;

use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config {
        cases: 300,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    }
}

fn corpus(path: &str) -> std::path::PathBuf {
    std::path::Path::new(
        &std::env::var_os("UNDRAFT_CORPUS").expect("UNDRAFT_CORPUS names the corpus"),
    )
    .join(path)
}
