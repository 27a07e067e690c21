//! Counts the requests of a flat-rate plan, across all of the user's Reins processes.
//!
//! A file holds the time of each recent request. An unusable file counts as empty, since the server
//! enforces its quota anyway.

use std::fs::OpenOptions;
use std::io::{self, Read};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use sha1::{Digest, Sha1};

use crate::clock;
use crate::config::{FileLock, Home, Quota};
use crate::protocol::QuotaLeft;

pub struct QuotaCounter {
    pub quota: Quota,
    path: PathBuf,
}

impl QuotaCounter {
    pub fn new(folder: &Path, provider: &str, quota: Quota) -> Self {
        Self { quota, path: folder.join(hex::encode(Sha1::digest(provider))) }
    }

    /// When the next request is allowed, if the quota is used up.
    pub fn reset_time(&self) -> Option<Timestamp> {
        let (_file, times) = self.open().ok()?;
        self.full_until(&times)
    }

    pub fn left(&self) -> Option<QuotaLeft> {
        let (_file, times) = self.open().ok()?;
        let used = times.len() as f64 / f64::from(self.quota.requests.get());
        let resets_at = times.last().map(|last| clock::after(*last, self.quota.window()));
        Some(QuotaLeft::after_using(used, resets_at))
    }

    /// Counts one request. The error is the time at which the quota allows one again.
    pub fn count_request(&self) -> Result<(), Timestamp> {
        let Ok((locked, mut times)) = self.open() else { return Ok(()) };
        if let Some(reset_time) = self.full_until(&times) {
            return Err(reset_time);
        }
        times.push(clock::now());
        let lines: String = times.iter().map(|time| format!("{time}\n")).collect();
        let file = locked.file();
        let _ =
            file.write_all_at(lines.as_bytes(), 0).and_then(|()| file.set_len(lines.len() as u64));
        Ok(())
    }

    fn full_until(&self, times: &[Timestamp]) -> Option<Timestamp> {
        let oldest = times.iter().rev().nth(self.quota.requests.get() as usize - 1)?;
        Some(clock::after(*oldest, self.quota.window()))
    }

    /// Locks the file, and reads the times of the requests that still count, oldest first.
    fn open(&self) -> io::Result<(FileLock, Vec<Timestamp>)> {
        if let Some(folder) = self.path.parent() {
            Home::create_private(folder)?;
        }
        let mut options = OpenOptions::new();
        let lock = FileLock::on(options.read(true).write(true).create(true).open(&self.path)?)?;
        let now = clock::now();
        let mut bytes = Vec::new();
        lock.file().read_to_end(&mut bytes)?;
        let lines = String::from_utf8_lossy(&bytes);
        let times = lines.lines().filter_map(|line| line.parse().ok());
        Ok((lock, times.filter(|time| clock::after(*time, self.quota.window()) > now).collect()))
    }
}
