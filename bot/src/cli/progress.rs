//! What a command shows while it works and waits.

use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};
use jiff::SignedDuration;
use tracing_subscriber::{EnvFilter, fmt::format::debug_fn};
use undraft_workflows::prose;

use super::terminal::printable;

/// The time that `--wait` allows.
pub(super) struct Patience {
    started: Instant,
    allowed: Duration,
    told: String,
}

impl Patience {
    pub(super) fn new(allowed: Option<Duration>) -> Self {
        Self {
            started: Instant::now(),
            allowed: allowed.unwrap_or_default(),
            told: String::new(),
        }
    }

    pub(super) fn is_spent(&self) -> bool {
        self.started.elapsed() >= self.allowed
    }

    /// Short at first, and longer as the wait goes on, so that a long one does not spend the token's quota.
    pub(super) fn interval(&self) -> Duration {
        let elapsed = self.started.elapsed();
        (elapsed / 20)
            .clamp(Duration::from_secs(2), Duration::from_secs(30))
            .min(self.allowed.saturating_sub(elapsed))
    }

    /// Says each new obstacle once. A terminal also gets a spinner.
    pub(super) async fn pause(&mut self, obstacle: &str, duration: Duration) {
        if obstacle != self.told {
            eprintln!("Waiting: {}", printable(obstacle));
            self.told = obstacle.into();
        }
        let left = SignedDuration::try_from(self.allowed.saturating_sub(self.started.elapsed()))
            .unwrap_or_default();
        let style = ProgressStyle::with_template("{spinner} {elapsed_precise} {msg}")
            .expect("this is a template");
        let spinner = ProgressBar::new_spinner()
            .with_style(style)
            .with_elapsed(self.started.elapsed());
        spinner.set_message(format!("waited, {} left", prose::duration(left)));
        spinner.enable_steady_tick(Duration::from_millis(100));
        tokio::time::sleep(duration).await;
        spinner.finish_and_clear();
    }
}

pub(super) fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let duration = text
        .parse::<SignedDuration>()
        .ok()
        .and_then(|duration| duration.try_into().ok());
    duration.ok_or("give a duration such as 90s, 30m or 2h")
}

/// Prints the engine's log of its steps as plain sentences.
pub(super) fn narrate() {
    let sentence = debug_fn(|writer, field, value| match field.name() {
        "message" => writer.write_str(&printable(&prose::sentence(&format!("{value:?}")))),
        _ => Ok(()),
    });
    let log = tracing_subscriber::fmt()
        .with_env_filter(EnvFilter::new("undraft=info"))
        .with_writer(std::io::stderr);
    log.without_time()
        .with_level(false)
        .with_target(false)
        .with_ansi(false)
        .fmt_fields(sentence)
        .init();
}
