//! Has each act carried out at most once, however often it arrives, and whatever restarts meanwhile.
//!
//! An act's file is created before it starts, and gets its outcome when it ends.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::ErrorKind;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::watch;
use uuid::Uuid;

use super::act::Outcome;
use crate::config::Home;
use crate::protocol::{IoContext, Problem};

/// How long a request waits for its act, before the page is told to ask again.
const OUTCOME_TIMEOUT: Duration = Duration::from_secs(2);
const KEPT_FOR: Duration = Duration::from_secs(30 * 24 * 60 * 60);

pub struct Receipts {
    folder: PathBuf,
    running: Mutex<HashMap<Uuid, watch::Receiver<Outcome>>>,
}

impl Receipts {
    /// Also removes the old receipts.
    pub fn open(home: &Home) -> Result<Self, Problem> {
        let folder = home.server_state().join("receipts");
        Home::create_private(&folder).doing("create", &folder)?;
        for entry in fs::read_dir(&folder).doing("read", &folder)?.flatten() {
            let written = entry.metadata().and_then(|it| it.modified());
            if written.is_ok_and(|at| at.elapsed().is_ok_and(|age| age > KEPT_FOR)) {
                let _ = fs::remove_file(entry.path());
            }
        }
        Ok(Self { folder, running: Mutex::default() })
    }

    /// Runs `perform` unless the act `id` has arrived before. It goes on if the request is dropped.
    pub async fn once(
        self: &Arc<Self>,
        id: Uuid,
        perform: impl Future<Output = Outcome> + Send + 'static,
    ) -> Outcome {
        match self.claim(id, perform) {
            Ok(outcome) => wait_for(outcome).await,
            Err(known) => known,
        }
    }

    /// Gives the acts that are under way a moment to end.
    pub async fn finish(&self) {
        let running = Vec::from_iter(self.running.lock().values().cloned());
        futures_util::future::join_all(running.into_iter().map(wait_for)).await;
    }

    /// The error is the outcome of an act that is not under way.
    fn claim(
        self: &Arc<Self>,
        id: Uuid,
        perform: impl Future<Output = Outcome> + Send + 'static,
    ) -> Result<watch::Receiver<Outcome>, Outcome> {
        let (mut running, path) = (self.running.lock(), self.folder.join(id.to_string()));
        if let Some(outcome) = running.get(&id) {
            return Ok(outcome.clone());
        }
        match File::create_new(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                let stored = fs::read(&path).ok().and_then(|it| serde_json::from_slice(&it).ok());
                return Err(stored.unwrap_or_else(Outcome::unknown));
            }
            created => created.doing("write", &path)?,
        };
        let ((sender, outcome), receipts) = (watch::channel(Outcome::Pending), self.clone());
        running.insert(id, outcome.clone());
        tokio::spawn(async move {
            let outcome = perform.await;
            let _ = fs::write(&path, serde_json::json!(outcome).to_string());
            sender.send_replace(outcome);
            receipts.running.lock().remove(&id);
        });
        Ok(outcome)
    }
}

async fn wait_for(mut outcome: watch::Receiver<Outcome>) -> Outcome {
    let _ = tokio::time::timeout(OUTCOME_TIMEOUT, outcome.changed()).await;
    outcome.borrow().clone()
}
