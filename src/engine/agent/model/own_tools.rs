//! Gives a vendor's agent that keeps its own tools what a command gets: the agent's folder, its
//! sandbox and its policy. All that the program writes there is the agent's work.

use std::collections::BTreeSet;
use std::path::PathBuf;

use async_trait::async_trait;
use parking_lot::Mutex;

use crate::engine::blocking::blocking;
use crate::engine::halt::Halt;
use crate::engine::services::{Baseline, Consent, Executor};
use crate::policy::{self, Location, Policy};
use crate::protocol::{Layer, Mode, Problem, Question};
use crate::provider::{OwnCall, OwnEffect, Permission, Workplace};
use crate::sandbox::Shell;
use crate::text;

pub struct OwnTools {
    exec: Executor,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The mode in which the running program was started.
    running_in: Option<Mode>,
    /// The secrets that its sandbox hides.
    hidden: BTreeSet<PathBuf>,
    /// The mode in which the last start was allowed.
    allowed_in: Option<Mode>,
    /// Set once a program has started whose changes are not all journaled.
    has_started: bool,
    baseline: Option<Baseline>,
    /// The files that the program's calls have named as ones to write.
    edited: Vec<String>,
}

impl OwnTools {
    pub fn new(exec: Executor) -> Self {
        Self { exec, state: Mutex::default() }
    }

    /// True if the program has to end, since its sandbox and its consent are those of another mode.
    pub fn is_outdated(&self) -> bool {
        let running_in = self.state.lock().running_in;
        running_in.is_some_and(|mode| mode != self.exec.approver().mode())
    }

    pub async fn becomes_outdated(&self) {
        while !self.is_outdated() {
            self.exec.approver().permissions().mode_change().await;
        }
    }

    /// True if a secret has been saved that the running program can read. Its values are masked from now on.
    pub async fn misses_a_secret(&self) -> bool {
        let is_running = self.state.lock().running_in.is_some();
        is_running && {
            let now = self.secrets().await;
            !now.is_subset(&self.state.lock().hidden)
        }
    }

    async fn secrets(&self) -> BTreeSet<PathBuf> {
        let Some(folder) = self.exec.dir().local() else { return BTreeSet::new() };
        let workspace = folder.workspace().clone();
        blocking(move || {
            workspace.boundary().scan_packages();
            workspace.bounds().hidden.into_iter().map(|secret| secret.path).collect()
        })
        .await
    }

    /// Returns whether a program was running.
    pub fn note_end(&self) -> bool {
        self.state.lock().running_in.take().is_some()
    }

    /// Journals what the programs have written since the last time, and returns whether that is anything.
    pub async fn record_changes(&self) -> Result<bool, Problem> {
        let State { has_started, baseline, edited, .. } = {
            let mut state = self.state.lock();
            let fresh = State { allowed_in: state.allowed_in, ..State::default() };
            std::mem::replace(&mut *state, fresh)
        };
        if !has_started {
            return Ok(false);
        }
        let (log, may_have_changed) = (self.exec.log(), baseline.is_some());
        self.exec.unreported().after_command(baseline, "", edited).await?;
        self.exec.dir().report_tampering(log).await?;
        Ok(self.exec.tracker().record_changes().await? || may_have_changed)
    }

    async fn shell(&self, command: &str) -> Result<Shell, Halt> {
        let (exec, approver) = (&self.exec, self.exec.approver());
        let Some(folder) = exec.dir().local() else {
            let message =
                "an agent with `own_tools` runs on this machine, and cannot work on a node";
            return Err(
                Problem::new(Layer::Sandbox, message, "Give the task another model.").into()
            );
        };
        loop {
            approver.wait_for_working_mode().await?;
            let mode = approver.mode();
            // The program need not ask before it acts, so its start is judged as a command is.
            if self.state.lock().allowed_in != Some(mode)
                && let (_, Consent::Withheld(result)) = exec.consent_to_run(command, None).await?
            {
                let message =
                    format!("{} was not started: {}", text::quote(command), result.summary);
                let hint = "An agent with `own_tools` needs what any command needs: a sandbox and auto mode, or your approval.";
                return Err(Problem::new(Layer::Sandbox, message, hint).into());
            }
            let has_sandbox = folder.sandbox().is_some();
            let place = if has_sandbox { Location::Sandbox } else { Location::Unconfined };
            if self.state.lock().baseline.is_none() {
                let baseline = exec.unreported().before_command(place).await?;
                self.state.lock().baseline = baseline;
            }
            let (shell, hidden) = (exec.shell(folder, command, place).await, self.secrets().await);
            let mut state = self.state.lock();
            (state.allowed_in, state.has_started) = (Some(mode), true);
            if mode == approver.mode() {
                (state.running_in, state.hidden) = (Some(mode), hidden);
                return Ok(shell);
            }
        }
    }

    async fn consent(&self, call: &OwnCall) -> Result<Consent, Halt> {
        let approver = self.exec.approver();
        match &call.effect {
            OwnEffect::None => Ok(Consent::Given),
            OwnEffect::Command(command) => Ok(self.exec.consent_to_run(command, None).await?.1),
            OwnEffect::Edit(_) => {
                let judge = || match approver.is_read_only() {
                    true => policy::PolicyDecision::Deny("This agent only reads.".into()),
                    false => approver.permissions().policy(|policy| policy.judge_edit()),
                };
                let question = |concern| Question::Tool {
                    name: call.name(),
                    arguments: call.arguments(),
                    concern,
                };
                let consent = approver.consent(judge(), question, async { judge() }).await?;
                if let Consent::Always = consent {
                    approver.permissions().policy(Policy::allow_edits);
                }
                Ok(consent)
            }
        }
    }
}

#[async_trait]
impl Workplace for OwnTools {
    async fn enter(&self, command: &str) -> Result<Shell, Problem> {
        match self.shell(command).await {
            Ok(shell) => Ok(shell),
            Err(Halt::Error(problem) | Halt::Held(problem)) => Err(problem),
            Err(Halt::Interrupted | Halt::Limit(_)) => {
                // The interrupt drops the request that waits for this.
                self.exec.interrupt().trigger();
                std::future::pending().await
            }
        }
    }

    async fn judge(&self, call: &OwnCall) -> Permission {
        match self.consent(call).await {
            Ok(Consent::Given | Consent::Always) => Permission::Given,
            Ok(Consent::Withheld(result)) => {
                let has_reason = result.feedback.is_some_and(|words| !words.is_empty());
                Permission::Refused(has_reason.then_some(result.output))
            }
            Ok(Consent::Amended(_)) | Err(_) => Permission::Refused(None),
        }
    }

    fn note(&self, call: &OwnCall) {
        self.state.lock().edited.extend(match &call.effect {
            OwnEffect::None => Vec::new(),
            OwnEffect::Edit(paths) => paths.clone(),
            OwnEffect::Command(command) => policy::written_paths(command),
        });
    }
}
