//! `undraft verify` and `undraft policy`, run as a user runs them.

#![allow(clippy::unwrap_used, reason = "a failed unwrap is a failed test")]

mod command_line;
mod on_github;
mod real_registry;
mod registry_answers;
mod workspace;
