//! The simulator, seen over HTTP by a client that is not the bot.

#![cfg(test)]

mod app;
mod client;
mod command_line;
mod consumers;
mod conversations;
mod drafts;
mod faults;
mod git;
mod promises;
mod registries;
mod releases;
mod webhooks;
mod workflows;
