//! Primary and secondary rate limits.

use std::collections::{BTreeMap, VecDeque};
use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;

use super::access::Caller;
use super::call::Call;
use crate::wire::{Outcome, Response};
use crate::world::World;
use crate::{ClockMode, Fault};

#[derive(Default)]
pub(crate) struct Limits {
    quotas: BTreeMap<String, Quota>,
}

impl Limits {
    /// A bot that restarts cannot know of a wait until it is refused again.
    pub(crate) fn forget_warnings(&mut self) {
        for quota in self.quotas.values_mut() {
            quota.warned_at = None;
        }
    }
}

#[derive(Default)]
struct Quota {
    limit: u64,
    used: u64,
    resets_at: Timestamp,
    secondary_until: Timestamp,
    sends_retry_after: bool,
    /// When the caller was first refused in the present wait.
    warned_at: Option<Timestamp>,
    recent_writes: VecDeque<Timestamp>,
}

fn quota<'a>(world: &'a mut World, caller: &Caller) -> &'a mut Quota {
    let (name, usual) = match caller {
        Caller::Anonymous => ("anonymous".to_owned(), 60),
        Caller::App => ("app".to_owned(), u64::from(u32::MAX)),
        Caller::User { login, .. } => (
            format!("user {login}"),
            world.options.hourly_quota.unwrap_or(5000),
        ),
        Caller::Installation(grant) => {
            let repos = world.installations[&grant.owner].repos.len() as u64;
            let earned = if repos > 20 {
                (5000 + 50 * repos).min(12_500)
            } else {
                5000
            };
            (
                format!("installation {}", grant.installation),
                world.options.hourly_quota.unwrap_or(earned),
            )
        }
    };
    let now = world.now();
    let quota = world.limits.quotas.entry(name).or_default();
    if quota.resets_at <= now {
        (quota.used, quota.resets_at) = (0, whole_second(now + Duration::from_hours(1)));
    }
    if quota.used == 0 {
        quota.limit = usual;
    }
    quota
}

/// The reset header has no fractions, and waiting until it must be enough.
fn whole_second(time: Timestamp) -> Timestamp {
    Timestamp::from_second(time.as_second()).unwrap_or(time)
}

/// Refuses a caller who has to wait.
pub(super) fn admit(world: &mut World, call: &Call) -> Outcome<()> {
    let (now, writes_per_minute) = (world.now(), world.options.writes_per_minute);
    // In real time, a write may have been on its way when the warning went out.
    let grace = if world.clock.mode == ClockMode::Real {
        Duration::from_secs(1)
    } else {
        Duration::ZERO
    };
    let quota = quota(world, &call.caller);
    if quota.wait(now).is_none() {
        quota.warned_at = None;
        let is_too_fast = call.request.is_write()
            && writes_per_minute.is_some_and(|most| quota.count_write(now) > most);
        quota.impose(
            call.fault.or(is_too_fast.then_some(Fault::SecondaryLimit)),
            now,
        );
    }
    let Some((until, message)) = quota.wait(now) else {
        return Ok(());
    };
    let was_warned = quota
        .warned_at
        .is_some_and(|warned_at| warned_at + grace <= now);
    quota.warned_at.get_or_insert(now);
    let retry_after = quota
        .sends_retry_after
        .then(|| until.duration_since(now).as_secs_f64().ceil());

    if was_warned && call.request.is_write() && call.caller.is_bot() {
        world.record.broke(format!(
            "wrote during a rate-limit wait: {} {}",
            call.request.method, call.path
        ));
    }
    let mut response = Response::error(
        if world.options.switches.rate_limits_are_403 {
            403
        } else {
            429
        },
        message,
    );
    if let Some(seconds) = retry_after {
        response = response.with("retry-after", seconds.to_string());
    }
    Err(with_headers(world, &call.caller, response))
}

impl Quota {
    fn wait(&self, now: Timestamp) -> Option<(Timestamp, &'static str)> {
        if self.used >= self.limit {
            return Some((self.resets_at, "API rate limit exceeded for this caller."));
        }
        (now < self.secondary_until).then_some((
            self.secondary_until,
            "You have exceeded a secondary rate limit.",
        ))
    }

    fn count_write(&mut self, now: Timestamp) -> usize {
        self.recent_writes
            .retain(|time| *time + Duration::from_mins(1) > now);
        self.recent_writes.push_back(now);
        self.recent_writes.len()
    }

    fn impose(&mut self, fault: Option<Fault>, now: Timestamp) {
        self.sends_retry_after = matches!(
            fault,
            Some(Fault::PrimaryLimitWithRetryAfter | Fault::SecondaryLimitWithRetryAfter)
        );
        match fault {
            Some(Fault::PrimaryLimit | Fault::PrimaryLimitWithRetryAfter) => {
                (self.used, self.resets_at) =
                    (self.limit, whole_second(now + Duration::from_mins(10)));
            }
            Some(Fault::SecondaryLimit) => self.secondary_until = now + Duration::from_mins(1),
            Some(Fault::SecondaryLimitWithRetryAfter) => {
                self.secondary_until = now + Duration::from_secs(90)
            }
            _ => {}
        }
    }
}

/// Tells whether the request counted.
pub(super) fn spend(world: &mut World, caller: &Caller, status: u16) -> bool {
    let counts = match caller {
        Caller::App => false,
        Caller::Anonymous => true,
        Caller::Installation(_) | Caller::User { .. } => status != 304,
    };
    quota(world, caller).used += u64::from(counts);
    counts
}

pub(super) fn with_headers(world: &mut World, caller: &Caller, response: Response) -> Response {
    let is_enterprise = world.options.enterprise;
    let quota = quota(world, caller);
    let remaining = quota.limit.saturating_sub(quota.used);
    if is_enterprise && remaining > 0 {
        return response;
    }
    response
        .with("x-ratelimit-limit", quota.limit.to_string())
        .with("x-ratelimit-remaining", remaining.to_string())
        .with("x-ratelimit-used", quota.used.to_string())
        .with("x-ratelimit-reset", quota.resets_at.as_second().to_string())
        .with("x-ratelimit-resource", "core")
}

pub(super) fn status(world: &mut World, call: &Call) -> Response {
    let Quota {
        limit,
        used,
        resets_at,
        ..
    } = *quota(world, &call.caller);
    let rate = json!({"limit": limit, "used": used, "remaining": limit.saturating_sub(used), "reset": resets_at.as_second()});
    Response::json(
        200,
        &json!({"resources": {"core": rate, "search": rate}, "rate": rate}),
    )
}
