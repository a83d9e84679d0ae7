//! What happens next to a release?
//!
//! Given a [`Record`] of what was decided and a [`Situation`] of what was observed, [`plan()`] returns the
//! [`Action`]s to take. Nothing here does I/O or reads a clock.

mod action;
pub mod audit;
pub mod checklist;
pub mod commands;
mod decisions;
pub mod drafts;
mod ledger;
pub mod markdown;
pub mod owners;
mod plan;
pub mod promotion;
pub mod pulls;
pub mod record;
mod remember;
pub mod runs;
pub mod situation;
mod standing;
mod waits;
pub mod wording;

pub use action::{Action, CheckRun, Conclusion, Publication};
pub use decisions::{Approval, Decision, Decisions, Event};
pub use ledger::{Baseline, Ledger};
pub use plan::{Plan, plan};
pub use record::Record;
pub use remember::remember;
pub use situation::Situation;
pub use standing::Standing;
pub use waits::{Wait, Who};
