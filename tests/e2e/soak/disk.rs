//! A disk that can fill up, and what a power cut does to a journal.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use crate::support::*;

const PAGE: u64 = 4096;

/// A small file system of its own. It needs root.
pub struct Disk(TempDir);

impl Disk {
    pub fn mount() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut mount = Command::new("mount");
        mount.args(["-n", "-t", "tmpfs", "-o", "size=8m", "soak"]).arg(folder.path());
        assert!(mount.status().unwrap().success());
        Self(folder)
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        let _ = Command::new("umount").args(["-n", "-l"]).arg(self.path()).status();
    }
}

fn filler(workspace: &Path) -> PathBuf {
    workspace.with_file_name("filler")
}

/// The workspace must be on a [`Disk`].
pub fn fill(workspace: &Path, spare_pages: u64) {
    let mut file = File::create(filler(workspace)).unwrap();
    file.write_all(&vec![0; 9 << 20]).expect_err("the disk is small");
    file.set_len(file.metadata().unwrap().len() - spare_pages * PAGE).unwrap();
}

pub fn free(workspace: &Path) {
    let _ = fs::remove_file(filler(workspace));
}

/// Keeps a `share` of what follows the last entry that Reins flushes. Returns whether any was lost.
pub fn tear_journal(project: &Project, share: f64) -> bool {
    let journals = project.home.join("sessions").read_dir().into_iter().flatten().flatten();
    let newest = journals
        .map(|session| session.path().join("journal.jsonl"))
        .filter_map(|path| Some((path.metadata().ok()?.modified().unwrap(), path)))
        .max();
    let Some((_, path)) = newest else { return false };
    let bytes = fs::read(&path).unwrap();
    let lines: Vec<_> = bytes.split_inclusive(|byte| *byte == b'\n').collect();
    let is_flushed = |line: &&[u8]| {
        let entry: Value = serde_json::from_slice(line).unwrap_or_default();
        entry["type"] == "call_started" || entry["type"] == "crew" || entry["state"] == "accepted"
    };
    let flushed = lines[..lines.iter().rposition(is_flushed).map_or(0, |at| at + 1)].concat().len();
    let kept = flushed + ((bytes.len() - flushed) as f64 * share) as usize;
    File::options().write(true).open(path).unwrap().set_len(kept as u64).unwrap();
    kept < bytes.len()
}
