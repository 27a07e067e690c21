//! Signals "needs you" and "finished" to the terminal, and to a command of the user's own.

use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::task::JoinSet;

use super::session::Session;
use crate::protocol::{AgentId, Event, Record, TurnEnd};
use crate::sandbox::{Exit, Shell};
use crate::{clock, text};

const PATIENCE: Duration = Duration::from_secs(10);
/// Ten agents that ask together are one reason to come back.
const QUIET: Duration = Duration::from_secs(10);
const LONGEST_MESSAGE: usize = 200;

#[derive(Default)]
pub struct Alerts {
    last_question: Mutex<Option<Timestamp>>,
    /// Each gives what went wrong, if anything did.
    commands: Mutex<JoinSet<Result<(), String>>>,
}

impl Session {
    pub fn alert_to_question(&self, gist: &str) {
        let mut last = self.alerts.last_question.lock();
        if last.is_none_or(|last| clock::between(last, clock::now()) >= QUIET) {
            *last = Some(clock::now());
            self.alert("needs_you", format!("needs you: {gist}"));
        }
    }

    pub fn alert_to_end(&self, end: &TurnEnd) {
        if self.is_unwatched() && self.setup.evaluation.is_none() {
            self.alert("finished", format!("finished: {}{}", end.status, end.details()));
        }
    }

    fn alert(&self, event: &str, words: String) {
        let roster = &self.setup.roster;
        let folder = self.setup.workspace.file_name().unwrap_or_default();
        let message = format!("Reins in {} {words}", folder.to_string_lossy());
        let message = self.masks().current().text(&message);
        let message = text::fit_whole(&message, LONGEST_MESSAGE);
        if roster.config.away.terminal != Some(false) {
            self.hub().broadcast(&Event::Alert(message.clone()));
        }
        let (Some(command), Ok(quoted)) = (&roster.config.away.notify, shlex::try_quote(&message))
        else {
            return;
        };
        let script = format!(
            "export REINS_EVENT={event} REINS_SESSION={} REINS_MESSAGE={quoted}\n{command}",
            self.id()
        );
        let shell = roster.surroundings.users_shell(self.withheld_variables());
        self.alerts.commands.lock().spawn(run(shell, script));
    }

    /// Tells the user of commands that have failed since the last call.
    pub fn review_alerts(&self) {
        let ended: Vec<_> =
            std::iter::from_fn(|| self.alerts.commands.lock().try_join_next()).collect();
        ended.into_iter().flatten().for_each(|outcome| self.note_failure(outcome));
    }

    pub async fn finish_alerts(&self) {
        let commands = std::mem::take(&mut *self.alerts.commands.lock());
        commands.join_all().await.into_iter().for_each(|outcome| self.note_failure(outcome));
    }

    fn note_failure(&self, outcome: Result<(), String>) {
        if let Err(why) = outcome {
            let _ = self.record(
                &AgentId::main(),
                Record::Notice { text: format!("The `notify` command {why}") },
            );
        }
    }
}

async fn run(shell: Shell, script: String) -> Result<(), String> {
    let mut process =
        shell.spawn(&script).await.map_err(|error| format!("cannot start: {error}"))?;
    let exit = tokio::time::timeout(PATIENCE, process.exited()).await;
    process.stop().await;
    match exit {
        Ok(Exit::Code(0)) => Ok(()),
        Ok(exit) => Err(format!(
            "failed ({exit}): {}",
            text::fit_whole(&process.output.lock().take(), LONGEST_MESSAGE)
        )),
        Err(_) => Err(format!("took over {}, and was stopped.", text::duration(PATIENCE))),
    }
}
