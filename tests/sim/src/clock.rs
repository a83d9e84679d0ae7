//! The time that every simulated service lives by.

use std::time::Duration;

use jiff::Timestamp;

/// 2040-05-04T15:00:00Z: far from the wall clock, so that code which reads the wrong clock is noticed.
const MANUAL_START: Duration = Duration::from_hours(616_599);

/// What moves the simulator's clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClockMode {
    /// Only [`Sim::advance`](crate::Sim::advance), and each GitHub request by `latency`.
    Manual { latency: Duration },
    /// The wall clock, plus whatever was added with [`Sim::advance`](crate::Sim::advance).
    Real,
}

pub(crate) struct Clock {
    pub(crate) mode: ClockMode,
    advanced: Duration,
}

impl Clock {
    pub(crate) fn new(mode: ClockMode) -> Self {
        Self {
            mode,
            advanced: Duration::ZERO,
        }
    }

    pub(crate) fn now(&self) -> Timestamp {
        match self.mode {
            ClockMode::Manual { .. } => Timestamp::UNIX_EPOCH + MANUAL_START + self.advanced,
            ClockMode::Real => Timestamp::now() + self.advanced,
        }
    }

    pub(crate) fn advance(&mut self, duration: Duration) {
        self.advanced += duration;
    }

    pub(crate) fn spend_latency(&mut self) {
        if let ClockMode::Manual { latency } = self.mode {
            self.advance(latency);
        }
    }
}
