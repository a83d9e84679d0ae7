//! Who drives a release.

use std::collections::BTreeSet;

use jiff::Timestamp;

#[derive(Clone, Debug, PartialEq)]
pub enum Caller {
    App,
    /// `undraft publish`. Running it is the approval, and it tells nobody but its own user.
    CommandLine {
        /// The codes of the doubts that `--accept` names.
        accepted: BTreeSet<String>,
        /// The earliest that the tag can have been made. It reads comments from before that too.
        tag_date: Timestamp,
        /// When the command was run, and so when its approval was given.
        started: Timestamp,
    },
}

impl Caller {
    pub fn is_app(&self) -> bool {
        *self == Self::App
    }
}
