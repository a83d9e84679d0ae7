//! How one process divides its workers and its memory for downloads between the owners of repositories.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};
use undraft_policies::ids::InstallationId;

use tokio::sync::{AcquireError, OwnedSemaphorePermit, Semaphore};

/// How many passes may have just begun.
const WORKERS: usize = 16;
/// A pass that takes longer is waiting for somebody. It goes on, and leaves its worker to the next.
const TURN: Duration = Duration::from_secs(2);
const PASSES_OF_ONE_OWNER: usize = 32;
/// Beyond this many, only an owner who has no pass gets one.
const PASSES: usize = 128;
/// Twice the largest file that is parsed.
const DOWNLOAD_KIB_OF_ONE_OWNER: u32 = 128 << 10;

/// A pass that is under way. An installation is one owner's.
pub(crate) struct Running {
    pub(crate) installation: InstallationId,
    pub(crate) age: Duration,
}

/// The installations to leave out when looking for the next repository, for each attempt in turn. An owner who has
/// no pass goes first. There is no attempt while every worker is busy.
pub(crate) fn left_out(running: &[Running]) -> Vec<BTreeSet<InstallationId>> {
    if running.iter().filter(|pass| pass.age < TURN).count() >= WORKERS {
        return Vec::new();
    }
    let mut passes = BTreeMap::<InstallationId, usize>::new();
    for pass in running {
        *passes.entry(pass.installation).or_default() += 1;
    }
    let mut attempts = vec![passes.keys().copied().collect()];
    if running.len() < PASSES {
        passes.retain(|_, count| *count >= PASSES_OF_ONE_OWNER);
        attempts.push(passes.into_keys().collect());
    }
    attempts.dedup();
    attempts
}

/// Room in memory for files that are being downloaded or wait to be parsed. Each owner has their own, so a download
/// that trickles takes nothing from another.
#[derive(Default)]
pub(crate) struct Downloads(Mutex<HashMap<String, Arc<Semaphore>>>);

impl Downloads {
    pub(crate) async fn room(
        &self,
        owner: &str,
        size: u64,
    ) -> Result<OwnedSemaphorePermit, AcquireError> {
        let room = self
            .0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(owner.into())
            .or_insert_with(|| Arc::new(Semaphore::new(DOWNLOAD_KIB_OF_ONE_OWNER as usize)))
            .clone();
        let kib = u32::try_from(size >> 10).unwrap_or(u32::MAX);
        room.acquire_many_owned(kib.min(DOWNLOAD_KIB_OF_ONE_OWNER))
            .await
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    /// Takes each installation with its number of passes, all of one age.
    fn attempts(passes: &[(u64, usize)], age: Duration) -> Vec<Vec<u64>> {
        let mut running = Vec::new();
        for &(installation, count) in passes {
            let installation = InstallationId(installation);
            running.extend((0..count).map(|_| Running { installation, age }));
        }
        let numbers = |ids: BTreeSet<InstallationId>| ids.into_iter().map(|id| id.0).collect();
        left_out(&running).into_iter().map(numbers).collect()
    }

    #[test]
    fn an_owner_without_a_pass_goes_first_and_no_worker_stays_idle() {
        assert_eq!(attempts(&[], Duration::ZERO), [[0; 0]]);
        assert_eq!(attempts(&[(1, 15)], Duration::ZERO), [vec![1], vec![]]);
    }

    #[test]
    fn a_slow_pass_gives_up_its_worker() {
        assert!(attempts(&[(1, 16)], Duration::ZERO).is_empty());
        assert_eq!(attempts(&[(1, 16)], TURN), [vec![1], vec![]]);
    }

    #[test]
    fn slow_passes_are_bounded_and_a_newcomer_still_starts() {
        assert_eq!(attempts(&[(1, 32), (2, 1)], TURN), [vec![1, 2], vec![1]]);
        let crowd = [(1, 30), (2, 30), (3, 30), (4, 30), (5, 8)];
        assert_eq!(attempts(&crowd, TURN), [[1, 2, 3, 4, 5]]);
    }

    #[test]
    fn an_owner_fills_only_their_own_room() {
        let downloads = Downloads::default();
        let take = |owner| downloads.room(owner, 64 << 20).now_or_never();
        let taken = [take("slow"), take("slow"), take("slow"), take("quick")];
        assert_eq!(taken.map(|room| room.is_some()), [true, true, false, true]);
    }
}
