//! Signals "needs you" and "finished" to the terminal, to `reins serve` and to the user's `notify` command.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::task::JoinSet;

use super::log::AgentLog;
use super::models::ModelPool;
use crate::engine::setup::Setup;
use crate::journal::control_socket;
use crate::protocol::{Alert, Event, TurnEnd};
use crate::sandbox::{Exit, Shell};
use crate::{clock, text};

const COMMAND_TIMEOUT: Duration = Duration::from_secs(10);
/// Ten agents that ask together are one reason to come back, so they get one alert.
const MIN_QUESTION_INTERVAL: Duration = Duration::from_secs(10);
const MAX_MESSAGE_COLUMNS: usize = 200;

pub struct Alerts {
    setup: Arc<Setup>,
    log: AgentLog,
    models: Arc<ModelPool>,
    last_question: Mutex<Option<Timestamp>>,
    /// The alerts that are on their way. An error says what went wrong with the `notify` command.
    commands: Mutex<JoinSet<Result<(), String>>>,
}

impl Alerts {
    pub fn new(setup: Arc<Setup>, log: AgentLog, models: Arc<ModelPool>) -> Self {
        Self { setup, log, models, last_question: Mutex::default(), commands: Mutex::default() }
    }

    pub fn question(&self, summary: &str) {
        let mut last = self.last_question.lock();
        if last.is_none_or(|last| clock::between(last, clock::now()) >= MIN_QUESTION_INTERVAL) {
            *last = Some(clock::now());
            self.send("needs_you", format!("needs you: {summary}"));
        }
    }

    pub fn finished(&self, end: &TurnEnd) {
        if self.setup.evaluation.is_none() {
            self.send("finished", format!("finished: {}{}", end.word(), end.details()));
        }
    }

    fn send(&self, event: &str, words: String) {
        let (log, settings) = (self.log.session(), &self.setup.config().away);
        let origin = self.setup.origin.as_ref().map(|origin| &origin.root);
        let folder = origin.unwrap_or(&self.setup.workspace).file_name().unwrap_or_default();
        let message = format!("Reins in {} {words}", folder.to_string_lossy());
        let message = text::fit_whole(&log.masks().current().text(&message), MAX_MESSAGE_COLUMNS);
        if settings.terminal != Some(false) {
            log.bus().broadcast(&Event::Alert(message.clone()));
        }
        let alert = Alert { session: log.session_id().to_owned(), message: message.clone() };
        let home = self.setup.home.clone();
        self.commands.lock().spawn_blocking(move || {
            control_socket::alert_server(&home, &alert);
            Ok(())
        });
        let (Some(command), Ok(quoted)) = (&settings.notify, shlex::try_quote(&message)) else {
            return;
        };
        let script = format!(
            "export REINS_EVENT={event} REINS_SESSION={} REINS_MESSAGE={quoted}\n{command}",
            log.session_id()
        );
        let shell = self.setup.registry.context.users_shell(self.models.withheld_variables());
        self.commands.lock().spawn(run(shell, script));
    }

    /// Tells the user of the `notify` commands that have failed since the last call.
    pub fn report_failures(&self) {
        let ended: Vec<_> = std::iter::from_fn(|| self.commands.lock().try_join_next()).collect();
        ended.into_iter().flatten().for_each(|outcome| self.report(outcome));
    }

    /// Waits for the `notify` commands that are still running.
    pub async fn finish(&self) {
        let commands = std::mem::take(&mut *self.commands.lock());
        commands.join_all().await.into_iter().for_each(|outcome| self.report(outcome));
    }

    fn report(&self, outcome: Result<(), String>) {
        if let Err(why) = outcome {
            let _ = self.log.notify(format!("The `notify` command {why}"));
        }
    }
}

async fn run(shell: Shell, script: String) -> Result<(), String> {
    let mut process =
        shell.spawn(&script).await.map_err(|error| format!("cannot start: {error}"))?;
    let exit = tokio::time::timeout(COMMAND_TIMEOUT, process.exited()).await;
    process.stop().await;
    match exit {
        Ok(Exit::Code(0)) => Ok(()),
        Ok(exit) => {
            let output = text::fit_whole(&process.output.lock().take(), MAX_MESSAGE_COLUMNS);
            Err(format!("failed ({exit}): {output}"))
        }
        Err(_) => Err(format!("took over {}, and was stopped.", text::duration(COMMAND_TIMEOUT))),
    }
}
