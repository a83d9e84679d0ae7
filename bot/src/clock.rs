//! The time, which tests and benchmarks move. It is compared with the dates of comments, so it
//! follows GitHub's clock wherever the host's differs.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use jiff::{SignedDuration, Timestamp};

/// GitHub's dates are whole seconds, and its servers differ a little.
const TOLERANCE: SignedDuration = SignedDuration::from_secs(2);

#[derive(Clone)]
pub struct Clock {
    host: Arc<dyn Fn() -> Timestamp + Send + Sync>,
    /// How far GitHub is ahead of the host.
    correction: Arc<Mutex<SignedDuration>>,
}

impl Clock {
    pub fn system() -> Self {
        Self::new(Timestamp::now)
    }

    pub fn new(now: impl Fn() -> Timestamp + Send + Sync + 'static) -> Self {
        Self {
            host: Arc::new(now),
            correction: Arc::default(),
        }
    }

    pub(crate) fn now(&self) -> Timestamp {
        self.on_host() + *self.correction()
    }

    pub(crate) fn on_host(&self) -> Timestamp {
        (self.host)()
    }

    /// GitHub has just answered with `date` to a request that left at `sent` on the host's clock.
    pub(crate) fn compare(&self, sent: Timestamp, date: Timestamp) {
        let received = self.on_host();
        let fits = |correction: SignedDuration| {
            (sent + correction - TOLERANCE..=received + correction + TOLERANCE).contains(&date)
        };
        let mut correction = self.correction();
        if fits(SignedDuration::ZERO) {
            *correction = SignedDuration::ZERO;
        } else if !fits(*correction) {
            // Rather late than early: what was shown later is covered by fewer approvals.
            *correction = date.duration_since(received) + SignedDuration::from_secs(1);
            tracing::warn!(
                "this host's clock is {:#} off GitHub's, which is used instead",
                correction.abs()
            );
        }
    }

    fn correction(&self) -> MutexGuard<'_, SignedDuration> {
        self.correction
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }
}
