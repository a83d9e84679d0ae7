//! A policy file as it was found. A [`Policy`] comes out of it only when it is valid.

use crate::policy::{Policy, PolicyError};

#[derive(Debug)]
pub enum PolicyFile {
    Missing,
    Invalid { text: String, error: PolicyError },
    Valid { text: String, policy: Box<Policy> },
}

impl PolicyFile {
    /// `text` is nothing when there is no file.
    pub fn read(text: Option<&str>) -> Self {
        let Some(text) = text.map(String::from) else {
            return Self::Missing;
        };
        match Policy::parse(&text) {
            Ok(policy) => Self::Valid {
                text,
                policy: Box::new(policy),
            },
            Err(error) => Self::Invalid { text, error },
        }
    }

    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Missing => None,
            Self::Invalid { text, .. } | Self::Valid { text, .. } => Some(text),
        }
    }

    pub fn into_policy(self) -> Option<Policy> {
        match self {
            Self::Valid { policy, .. } => Some(*policy),
            Self::Missing | Self::Invalid { .. } => None,
        }
    }

    pub fn into_error(self) -> Option<PolicyError> {
        match self {
            Self::Invalid { error, .. } => Some(error),
            Self::Missing | Self::Valid { .. } => None,
        }
    }
}
