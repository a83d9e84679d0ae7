//! What happened to a release, and what it waited for.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Given, ReleaseState};

const WAITS_KEPT: usize = 100;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Event {
    pub at: Timestamp,
    /// The person who decided it, if one did.
    pub by: Option<String>,
    /// Plain text, which may quote a person.
    pub what: String,
}

/// One stretch of waiting for one thing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Wait {
    pub reason: Reason,
    pub since: Timestamp,
    pub until: Option<Timestamp>,
    pub reminders: Vec<Timestamp>,
}

/// A blocker as people are told of it. The text is plain, and may quote people and files.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reason {
    pub cause: Cause,
    pub what: String,
    pub how: String,
    pub who: Who,
    /// The handles to mention if it lasts.
    pub people: Vec<String>,
    pub urgency: Urgency,
}

/// Stays the same for as long as it is the same wait, however the wording changes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Cause {
    /// By its code.
    Finding(String),
    /// A service did not answer. This does not interrupt the wait that it falls into.
    Outage,
    RefusedWrite,
    Ignored,
    Hold,
    StaleAssets,
    Doubts,
    Task,
    Approval,
    ReportOnly,
    PushTag,
    PublishedBroken,
    Downloads,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Who {
    /// A build, a registry or a timer.
    Nobody,
    Approver,
    /// An owner of the project's `images.yaml`.
    PromotionApprover,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Urgency {
    /// People are reminded if it lasts.
    Routine,
    /// Nothing is wrong, and people are told at once that it is their turn.
    Prompt,
    /// Something is wrong that waiting will not mend, and people are told at once.
    Fault,
}

impl Event {
    pub(super) fn by(given: &Given, what: String) -> Self {
        Self {
            at: given.at,
            by: Some(given.by.clone()),
            what,
        }
    }
}

impl Reason {
    pub fn is_fault(&self) -> bool {
        self.urgency == Urgency::Fault
    }
}

impl ReleaseState {
    /// Oldest first.
    pub fn events(&self) -> &[Event] {
        &self.events
    }

    /// Oldest first.
    pub fn waits(&self) -> &[Wait] {
        &self.waits
    }

    /// What it waits for now.
    pub fn wait(&self) -> Option<&Wait> {
        self.waits.last().filter(|wait| wait.until.is_none())
    }

    pub(crate) fn note(&mut self, at: Timestamp, what: impl Into<String>) {
        self.events.push(Event {
            at,
            by: None,
            what: what.into(),
        });
    }

    pub(crate) fn note_decision(&mut self, given: &Given, what: String) {
        self.add_event(Event::by(given, what));
        self.look_again();
    }

    /// A comment that was read late goes where it was written. GitHub dates it to the second.
    pub(super) fn add_event(&mut self, event: Event) {
        let earlier = self
            .events
            .iter()
            .rposition(|other| other.at.as_second() <= event.at.as_second());
        self.events
            .insert(earlier.map_or(0, |index| index + 1), event);
    }

    /// Nothing means that it waits no more.
    pub(crate) fn waits_for(&mut self, reason: Option<Reason>, now: Timestamp) {
        if let Some(wait) = self.waits.last_mut().filter(|wait| wait.until.is_none()) {
            match reason {
                Some(reason)
                    if reason.cause == wait.reason.cause || reason.cause == Cause::Outage =>
                {
                    wait.reason = Reason {
                        cause: wait.reason.cause.clone(),
                        ..reason
                    };
                    return;
                }
                _ => wait.until = Some(now),
            }
        }
        // Those with reminders stay, since they count against the cap on reminders.
        if self.waits.len() >= WAITS_KEPT
            && let Some(quiet) = self.waits.iter().position(|wait| wait.reminders.is_empty())
        {
            self.waits.remove(quiet);
        }
        if let Some(reason) = reason {
            self.waits.push(Wait {
                reason,
                since: now,
                until: None,
                reminders: Vec::new(),
            });
        }
    }

    pub(crate) fn reminded(&mut self, at: Timestamp) {
        if let Some(wait) = self.waits.last_mut() {
            wait.reminders.push(at);
        }
    }
}
