//! Stories of releases. After each, the simulator checks the promises and one more pass must write nothing.

#![allow(clippy::unwrap_used, reason = "a failed unwrap is a failed test")]

mod access;
mod afterwards;
mod audit;
mod before_the_tag;
mod builds;
mod checklist;
mod commands;
mod conformance;
mod dashboard;
mod demo;
mod drafts;
mod endurance;
mod isolation;
mod networks;
mod processes;
mod promote;
mod promotion;
mod random;
mod release;
mod replicas;
mod safety;
mod tag_last;
mod webhooks;
