//! Detects afterwards what commands did to hooks and settings, where no mount could stop them.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use tracing::{info, warn};

use super::controls::Fingerprints;
use super::saved_state::SavedState;
use super::{Boundary, may_exist};
use crate::config::write_atomically;

#[derive(Default)]
pub struct TamperCheck {
    /// A confined command has been running since the last review.
    is_due: bool,
    unreported: Vec<PathBuf>,
    tamper_count: usize,
    /// The control files that this session's commands wrote.
    pub planted_here: BTreeSet<PathBuf>,
    known_secrets: BTreeSet<PathBuf>,
    /// Hidden files that are probably a command's own, such as a key for a test.
    pub generated_secrets: BTreeSet<PathBuf>,
}

impl Boundary {
    /// Call before a confined command starts. Saves the baseline, so that the next session can
    /// finish the review if this one is killed.
    pub fn begin_command(&mut self) {
        self.scan_packages();
        if !std::mem::replace(&mut self.review.is_due, true) {
            self.save_baseline();
        }
    }

    /// The hooks and settings that have changed while commands ran. Other changes are the user's.
    pub fn review(&mut self, commands_running: bool) -> Vec<PathBuf> {
        self.detect_changes();
        if self.review.is_due && commands_running {
            self.save_baseline();
        } else if std::mem::take(&mut self.review.is_due) {
            let _ = fs::remove_file(self.baseline_file());
        }
        std::mem::take(&mut self.review.unreported)
    }

    /// The control files that commands wrote in any session, and that the user has not trusted since.
    pub fn planted(&mut self) -> &BTreeSet<PathBuf> {
        if self.shared_file.exists() {
            self.saved.planted = SavedState::load(&self.shared_file).planted;
        }
        self.saved.planted.retain(|path| may_exist(path));
        &self.saved.planted
    }

    /// How many reviews have found changed control files.
    pub fn tamper_count(&self) -> usize {
        self.review.tamper_count
    }

    /// The user ran a command of their own, so a new repository may be theirs and not a job's.
    pub fn note_user_command(&mut self) {
        self.review.planted_here.clear();
    }

    pub fn generated_secrets(&self) -> Vec<PathBuf> {
        self.review.generated_secrets.iter().cloned().collect()
    }

    pub(super) fn detect_changes(&mut self) {
        if self.review.is_due {
            self.external.add_installed_references(&mut self.scanner);
        }
        self.refresh();
        let changed = self.controls.changes();
        let review = &mut self.review;
        let known = std::mem::replace(&mut review.known_secrets, self.hidden.paths());
        if review.is_due {
            review.generated_secrets.extend(review.known_secrets.difference(&known).cloned());
            review.planted_here.extend(changed.iter().cloned());
            self.record_planted(changed);
        }
    }

    /// Accepts the current control files and secrets as the user's. Returns what had changed.
    pub(super) fn reset_baseline(&mut self) -> Vec<PathBuf> {
        self.review.known_secrets = self.hidden.paths();
        self.controls.changes()
    }

    /// Finishes the review of a session that was killed. Call after the first scan.
    pub(super) fn recover_baseline(&mut self) {
        let left = fs::read(self.baseline_file())
            .ok()
            .and_then(|bytes| serde_json::from_slice(&bytes).ok());
        let was_cut_short = left.is_some();
        *self.controls.baseline() = left.unwrap_or_default();
        let changed = self.reset_baseline();
        if was_cut_short {
            self.record_planted(changed);
            let _ = fs::remove_file(self.baseline_file());
        }
    }

    fn record_planted(&mut self, mut changed: Vec<PathBuf>) {
        changed.retain(|file| !self.checkouts.links_other_tree(file));
        if !changed.is_empty() {
            info!(?changed, "a command changed hooks or settings");
            self.saved.planted.extend(changed.iter().cloned());
            let _ = SavedState::update(&self.shared_file, |saved| {
                saved.planted.extend(changed.iter().cloned())
            });
            self.review.unreported.extend(changed);
            self.review.tamper_count += 1;
        }
    }

    fn save_baseline(&mut self) {
        let mut baseline: Fingerprints = self.controls.baseline().clone();
        baseline.retain(|path, _| path.to_str().is_some());
        let bytes = serde_json::to_vec(&baseline).unwrap_or_default();
        let _ = write_atomically(&self.baseline_file(), &bytes)
            .inspect_err(|error| warn!(%error, "cannot save the baseline of hooks"));
    }

    fn baseline_file(&self) -> PathBuf {
        self.state_file.with_extension("baseline")
    }
}
