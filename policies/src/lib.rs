//! May this release be published?
//!
//! [`evaluate`] runs every gate over a [`Policy`] and the [`Facts`] of one release, and returns a [`Report`].
//! Nothing here does I/O or reads a clock.

pub mod facts;
mod gates;
mod names;
pub mod policy;
mod report;
mod tag;

pub use facts::{Fact, Facts};
pub use gates::evaluate;
pub use names::{CommitSha, Digest, InvalidName, RepositoryName};
pub use policy::Policy;
pub use report::{Finding, Fingerprint, GateReport, Report, Severity, Status, Verdict, Verified};
pub use tag::Tag;
