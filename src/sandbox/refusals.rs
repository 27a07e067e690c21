//! What the kernel has refused one command. The sandbox is blamed for nothing else.
#![cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux stops calls"))]

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use crate::policy::Access;

const MOST_WRITES: usize = 64;

#[derive(Default)]
pub struct Refusals {
    /// The latest first.
    writes: Mutex<VecDeque<(PathBuf, Access)>>,
    network: AtomicBool,
    /// How many packets the sandbox's own network had failed to deliver when the command began.
    pub undelivered_before: u64,
}

impl Refusals {
    pub fn new(undelivered_before: u64) -> Self {
        Self { undelivered_before, ..Self::default() }
    }

    pub fn note_write(&self, path: &Path, access: Access) {
        // Python tries this for each module that it imports, and does without.
        if !path.iter().any(|part| part == "__pycache__") {
            let mut writes = self.writes.lock();
            writes.truncate(MOST_WRITES - 1);
            writes.push_front((path.to_owned(), access));
        }
    }

    pub fn writes(&self) -> Vec<(PathBuf, Access)> {
        self.writes.lock().iter().cloned().collect()
    }

    pub fn note_network(&self) {
        self.network.store(true, Ordering::Relaxed);
    }

    pub fn has_network(&self) -> bool {
        self.network.load(Ordering::Relaxed)
    }
}
