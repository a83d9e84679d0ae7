//! What is known, known to be absent, or not known.

/// The answer to a question put to another service.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fact<T> {
    Present(T),
    Absent,
    /// The service did not say, for this reason. Unknown never passes.
    Unknown(String),
}

impl<T> Fact<T> {
    pub fn present(&self) -> Option<&T> {
        match self {
            Self::Present(value) => Some(value),
            Self::Absent | Self::Unknown(_) => None,
        }
    }
}
