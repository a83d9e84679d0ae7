//! GitHub's REST API. Each file holds the calls of one area, with the few fields of the answers that the bot reads.

mod actions;
mod app;
mod checks;
mod client;
mod error;
mod git;
pub(crate) mod health;
mod issues;
pub(crate) mod manifest;
mod pulls;
mod reading;
mod releases;
mod repository;
mod token;

pub(crate) use actions::Artifact;
pub(crate) use app::{App, Installation};
pub(crate) use client::{Connection, Fence, GitHub};
pub(crate) use error::{Error, Optional};
pub(crate) use git::Tags;
pub(crate) use issues::{Comment, CommentKind, WireComment};
pub(crate) use pulls::Pull;
pub(crate) use repository::{About, Repository};

pub(crate) type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug, Default, serde::Deserialize)]
pub(crate) struct User {
    pub(crate) login: String,
    #[serde(default, rename = "type")]
    kind: String,
}

/// Anything of which only the id matters.
#[derive(Clone, serde::Deserialize)]
struct Id {
    id: u64,
}
