//! Tells two sessions that work in one folder of each other, once.

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;

use super::log::AgentLog;
use crate::engine::setup::Setup;
use crate::journal::control_socket;
use crate::protocol::Problem;

pub struct Neighbours {
    setup: Arc<Setup>,
    log: AgentLog,
    /// The ids of the sessions that the user has been told of.
    known: Mutex<HashSet<String>>,
}

impl Neighbours {
    pub fn new(setup: Arc<Setup>, log: AgentLog) -> Self {
        Self { setup, log, known: Mutex::default() }
    }

    /// Looks for new neighbours, and tells them too, since one may be in a long command. Blocks.
    pub fn discover(&self) -> Result<(), Problem> {
        let (home, own, id) =
            (&self.setup.home, &self.setup.workspace, self.log.session().session_id());
        for other in
            control_socket::ids(home).filter(|it| it != id && !self.known.lock().contains(it))
        {
            if control_socket::status(home, &other).is_some_and(|status| status.shares(own)) {
                control_socket::introduce(home, &other, id);
                self.add(other)?;
            }
        }
        Ok(())
    }

    pub fn add(&self, other: String) -> Result<(), Problem> {
        let text = format!(
            "Another session, {other}, is open in this folder. Each sees the other's edits, and undoes only its own. `--worktree` keeps sessions apart."
        );
        let is_new = self.known.lock().insert(other);
        if is_new { self.log.notify(text) } else { Ok(()) }
    }
}
