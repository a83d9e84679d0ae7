//! What the people and the faults did, in order.

use std::sync::{Arc, Mutex};

use undraft_sim::Sim;

/// Shared with the hooks that act in the middle of a pass.
#[derive(Clone, Default)]
pub(super) struct Diary(Arc<Mutex<Vec<String>>>);

impl Diary {
    pub(super) fn note(&self, sim: &Sim, what: &str) {
        let line = format!("{} {what}", sim.now().strftime("%T"));
        self.0.lock().expect("the diary").push(line);
    }

    pub(super) fn lines(&self) -> Vec<String> {
        self.0.lock().expect("the diary").clone()
    }
}
