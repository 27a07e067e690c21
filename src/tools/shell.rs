//! The `bash` tool.

use std::io;
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::command::{CommandEnd, FinishedCommand, run_command, seconds, with_remark};
use super::jobs::{JobOrigin, Jobs, Keyboard, PROMPT_TIMEOUT, PromptWatch};
use super::schema::unlisted;
use crate::policy::Typing;
use crate::protocol::{CallOutcome, CallResult};
use crate::sandbox::{Exit, Shell};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(300);
/// How long to watch a new background command, so that an immediate failure is reported.
const EARLY_EXIT_TIMEOUT: Duration = Duration::from_millis(300);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Bash {
    pub command: String,
    /// Seconds; 300 by default
    timeout: Option<f64>,
    /// Return at once with a job id
    background: Option<bool>,
    /// Start it as a job in a terminal, to type into
    terminal: Option<bool>,
    /// Only if it needs the user's own access (git push, gh, docker, ssh): your reason, for asking them to run it outside the sandbox
    outside: Option<String>,
    /// Seconds after which it goes on as a job
    #[schemars(transform = unlisted)]
    wait: Option<f64>,
}

impl Bash {
    /// The model's reason to run outside the sandbox. Models also write "" or "none" for no reason.
    pub fn reason_to_run_outside(&self) -> Option<&str> {
        let is_reason =
            |text: &&str| !["", "false", "no", "none", "null"].contains(&&*text.to_lowercase());
        self.outside.as_deref().map(str::trim).filter(is_reason)
    }

    pub async fn run(
        &self,
        shell: &Shell,
        (jobs, origin): (&Jobs, JobOrigin),
        cancel: &CancellationToken,
        preview: impl FnMut(String),
    ) -> CallResult {
        let result = if self.takes_input() || seconds(self.wait).is_some() {
            self.start(shell, jobs, origin, cancel).await
        } else {
            let timeout = seconds(self.timeout).unwrap_or(DEFAULT_TIMEOUT);
            match run_command(shell, &self.command, Some(timeout), cancel, preview).await {
                Ok(finished) => Ok(finished.conclude(jobs).await),
                Err(error) => Err(error),
            }
        };
        result.unwrap_or_else(|error| {
            CallResult::failed(format!("Cannot start the command: {error}."))
        })
    }

    fn takes_input(&self) -> bool {
        self.background == Some(true) || self.terminal == Some(true)
    }

    /// Starts the command, and keeps it as a job unless it ends soon.
    async fn start(
        &self,
        shell: &Shell,
        jobs: &Jobs,
        origin: JobOrigin,
        cancel: &CancellationToken,
    ) -> io::Result<CallResult> {
        let (began, is_terminal) = (Instant::now(), self.terminal == Some(true));
        let (mut process, keyboard) = if self.takes_input() {
            let (process, pipe) = shell.spawn_with_input(&self.command, is_terminal).await?;
            let typing = Typing::new(&self.command, is_terminal);
            (process, Some(Keyboard { pipe, is_terminal, origin, typing }))
        } else {
            (shell.spawn(&self.command).await?, None)
        };
        let usual = if is_terminal { PROMPT_TIMEOUT } else { EARLY_EXIT_TIMEOUT };
        let timeout = seconds(self.timeout).filter(|_| self.background != Some(true));
        let limit = seconds(self.wait).or(timeout).unwrap_or(usual);
        let mut prompt = PromptWatch::default();
        while began.elapsed() < limit && !(is_terminal && prompt.is_shown(&process)) {
            let ending = tokio::select! {
                exit = process.exited() => CommandEnd::Exited(exit),
                () = cancel.cancelled() => CommandEnd::Interrupted,
                () = tokio::time::sleep(POLL_INTERVAL) => continue,
            };
            if ending == CommandEnd::Interrupted {
                process.stop().await;
            }
            let finished = FinishedCommand { process, ending, elapsed: began.elapsed() };
            return Ok(finished.conclude(jobs).await);
        }
        let output = process.output.lock().take();
        let gap = if output.is_empty() || output.ends_with('\n') { "" } else { "\n" };
        let id = jobs.keep(process, keyboard).await;
        let remark =
            seconds(self.timeout).map_or("", |_| " A job has no timeout: stop it yourself.");
        let output = format!("{output}{gap}[Running as job {id}.{remark}]");
        Ok(CallResult { job: Some(id), ..CallResult::done(format!("job {id}"), output) })
    }
}

impl FinishedCommand {
    /// Builds the command's result, and keeps any processes that it left running as a job.
    pub async fn conclude(mut self, jobs: &Jobs) -> CallResult {
        let has_background_processes = self.process.has_background_processes().await;
        let (outcome, remark) = match self.ending {
            CommandEnd::Exited(Exit::Code(0)) => (CallOutcome::Done, String::new()),
            CommandEnd::Exited(exit) => (CallOutcome::Failed, format!("[{exit}]")),
            CommandEnd::TimedOut => {
                let remark = "[It timed out and was ended. Raise timeout, or use background.]";
                (CallOutcome::Failed, remark.to_owned())
            }
            CommandEnd::Interrupted => (CallOutcome::Cancelled, "[It was interrupted.]".to_owned()),
        };
        let summary = self.summary();
        let mut output = with_remark(&self.process, &remark);
        let mut job = None;
        if has_background_processes {
            let id = *job.insert(jobs.keep(self.process, None).await);
            output += &format!("\n[It left processes running, as job {id}.]");
        }
        CallResult { job, ..CallResult::new(outcome, summary, output) }
    }
}
