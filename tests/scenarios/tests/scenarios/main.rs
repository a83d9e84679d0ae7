//! Stories of releases. After each, the simulator checks the promises and one more pass must write nothing.

mod audit;
#![allow(clippy::unwrap_used, reason = "a failed unwrap is a failed test")]

mod afterwards;
mod before_the_tag;
mod builds;
mod checklist;
mod commands;
mod dashboard;
mod demo;
mod drafts;
mod endurance;
mod promote;
mod promotion;
mod random;
mod release;
mod tag_last;
