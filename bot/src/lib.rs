//! All of undraft's I/O: the GitHub App and the command line.
//!
//! A webhook (`web`), a timer or the sweep marks a repository as due (`store`). A pass (`engine`) then looks at it
//! (`observe`), asks the two pure crates what to do, and does it (`execute`).

mod archive;
mod attached;
mod cli;
mod clock;
mod config;
mod contents;
mod engine;
mod execute;
mod github;
mod journal;
mod metrics;
mod network;
mod observe;
mod reconcile;
mod registry;
mod scratch;
mod secrets;
mod services;
mod shares;
mod store;
mod tenants;
mod web;

pub use cli::main;
pub use clock::Clock;
pub use config::Config;
pub use engine::Bot;
