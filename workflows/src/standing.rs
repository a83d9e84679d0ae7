//! Where a release stands, in one word.

use serde::{Serialize, Serializer};

use crate::{Record, wording::status::is_failure};

/// The most pressing comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// Published, and users are affected.
    Broken,
    /// Something is wrong, and waiting will not mend it.
    Stopped,
    Held,
    Waiting,
    /// From before the bot's time, and nobody has asked for it.
    Dormant,
    Published,
    Abandoned,
}

impl Standing {
    pub const ALL: [Self; 7] = [
        Self::Broken,
        Self::Stopped,
        Self::Held,
        Self::Waiting,
        Self::Dormant,
        Self::Published,
        Self::Abandoned,
    ];

    pub fn of(record: &Record) -> Self {
        let has_failed = record.stall().is_some_and(|stall| is_failure(&stall.wait));
        match &record.published {
            Some(_) if has_failed => Self::Broken,
            Some(_) => Self::Published,
            None if record.abandoned => Self::Abandoned,
            None if record.is_dormant() => Self::Dormant,
            None if has_failed => Self::Stopped,
            None if record.decisions.hold.is_some() => Self::Held,
            None => Self::Waiting,
        }
    }

    pub fn is_in_flight(self) -> bool {
        self < Self::Dormant
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Broken => "broken",
            Self::Stopped => "stopped",
            Self::Held => "held",
            Self::Waiting => "waiting",
            Self::Dormant => "dormant",
            Self::Published => "published",
            Self::Abandoned => "abandoned",
        }
    }
}

impl Serialize for Standing {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.word())
    }
}
