//! Tells two sessions that work in one folder of each other, once.

use std::sync::Arc;

use super::blocking;
use super::session::Session;
use crate::journal::door;
use crate::protocol::{AgentId, Problem, Record};

impl Session {
    /// At a prompt. The other session is told too, since it may be in the middle of a long command.
    pub async fn meet_neighbours(self: &Arc<Self>) -> Result<(), Problem> {
        let session = self.clone();
        blocking(move || {
            let (home, own, id) = (&session.setup.home, &session.setup.workspace, session.id());
            let is_new =
                |other: &String| *other != id && !session.neighbours.lock().contains(other);
            for other in door::ids(home).filter(is_new) {
                let folder = door::vitals(home, &other).map(|vitals| vitals.workspace);
                if folder.is_some_and(|it| it.starts_with(own) || own.starts_with(it)) {
                    door::introduce(home, &other, &id);
                    session.meet(other)?;
                }
            }
            Ok(())
        })
        .await
    }

    pub fn meet(&self, other: String) -> Result<(), Problem> {
        let text = format!(
            "Another session, {other}, is open in this folder. Each sees the other's edits, and undoes only its own."
        );
        let is_news = self.neighbours.lock().insert(other);
        if is_news { self.record(&AgentId::main(), Record::Notice { text }) } else { Ok(()) }
    }
}
