//! Looking at the world. Everything here reads, and nothing decides.

pub(crate) mod activity;
mod artifacts;
mod build;
mod checklist;
pub(crate) mod companions;
mod files;
pub(crate) mod folder;
pub(crate) mod last_look;
pub(crate) mod owners;
pub(crate) mod promotion;
pub(crate) mod proposal;
pub(crate) mod published;
mod release;
pub(crate) mod rulings;
mod unzip;
mod versions;

pub(crate) use artifacts::Workbench;
pub(crate) use files::{download_publicly, hash};
pub(crate) use release::{Listing, hosted_facts, look_up, situation};
pub(crate) use versions::versions;
