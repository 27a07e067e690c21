//! Commands that go on in the background, and the `job` tool.

use std::sync::Arc;
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe;
use tokio::sync::Mutex;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::command::{seconds, with_remark};
use crate::policy::{END_OF_INPUT, INTERRUPT, Location, Typing};
use crate::protocol::{AgentId, CallOutcome, CallResult, JobInfo};
use crate::sandbox::{Exit, Process};
use crate::text;

/// How long a job gets to show its next prompt, unless the call says otherwise.
pub(super) const PROMPT_TIMEOUT: Duration = Duration::from_secs(3);
/// Output that ends like a prompt is one if nothing follows for this long.
const PROMPT_QUIET: Duration = Duration::from_millis(300);
const POLL_INTERVAL: Duration = Duration::from_millis(20);
const TYPING_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_INPUT_BYTES: usize = 16_000;
/// Unless the program reads key by key, a terminal drops the rest of a longer line. macOS has the
/// lowest limit.
const MAX_TERMINAL_LINE_BYTES: usize = 1_000;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct JobCall {
    pub id: usize,
    /// Seconds to wait for its end
    wait: Option<f64>,
    /// Text to type. \n is Enter, \u0003 Ctrl+C, \u0004 Ctrl+D
    pub input: Option<String>,
    stop: Option<bool>,
}

/// How a job was started, which decides what may be typed into it.
#[derive(Clone, Serialize, Deserialize)]
pub struct JobOrigin {
    pub command: String,
    pub place: Location,
    /// True if the sandbox keeps it from writing, as in plan mode.
    pub is_read_only: bool,
}

pub(super) struct Keyboard {
    pub pipe: pipe::Sender,
    pub is_terminal: bool,
    pub origin: JobOrigin,
    pub typing: Typing,
}

struct Job {
    /// Announces a failure, unless it is dropped first.
    watcher: JoinSet<()>,
    command: String,
    process: Process,
    keyboard: Option<Keyboard>,
    /// True if the command has ended, and the job is what it left running.
    is_leftover: bool,
    was_stopped: bool,
    was_stopped_by_user: bool,
    /// True once the model has been told of the end.
    is_announced: bool,
}

/// A job that ran in the sandbox, so that a denial in its output can be explained.
#[derive(Serialize, Deserialize)]
pub struct ConfinedJob {
    pub command: String,
    pub failed: bool,
}

/// One agent's jobs, whose ids count from 1. They end with the session.
#[derive(Default)]
pub struct Jobs {
    list: Mutex<JobList>,
    on_failure: Option<Arc<Announcer>>,
}

type Announcer = dyn Fn(String) + Send + Sync;

#[derive(Default)]
struct JobList {
    /// How many jobs an earlier process has started for this agent. Their ids are not used again.
    earlier: usize,
    all: Vec<Job>,
}

impl Jobs {
    /// `announce` gets a sentence as soon as a job fails by itself, since its agent may be idle.
    pub fn announcing_failures(announce: impl Fn(String) + Send + Sync + 'static) -> Self {
        Self { on_failure: Some(Arc::new(announce)), ..Self::default() }
    }

    pub(super) async fn keep(&self, process: Process, keyboard: Option<Keyboard>) -> usize {
        process.become_job();
        let (command, is_leftover) = (process.command(), process.state().exit.is_some());
        let mut jobs = self.list.lock().await;
        let (id, mut watcher) = (jobs.earlier + jobs.all.len() + 1, JoinSet::new());
        if let Some(announce) = self.on_failure.clone().filter(|_| !is_leftover) {
            let (exited, command) = (process.exited(), text::fit(&command, 80));
            watcher.spawn(async move {
                let exit = exited.await;
                if exit != Exit::Code(0) {
                    announce(format!("Job {id} (`{command}`) has failed: {exit}."));
                }
            });
        }
        jobs.all.push(Job {
            watcher,
            command,
            process,
            keyboard,
            is_leftover,
            was_stopped: false,
            was_stopped_by_user: false,
            is_announced: false,
        });
        id
    }

    /// `last_id` is the latest job that the model knows of. Returns whether that is news to this list.
    pub async fn continue_after(&self, last_id: usize) -> bool {
        let mut jobs = self.list.lock().await;
        let is_news = jobs.all.is_empty() && jobs.earlier < last_id;
        if is_news {
            jobs.earlier = last_id;
        }
        is_news
    }

    /// How the job began, and what it would have been typed with `input`. The error is for the model.
    pub async fn check_input(&self, id: usize, input: &str) -> Result<(JobOrigin, Typing), String> {
        let mut jobs = self.list.lock().await;
        let job = find(&mut jobs, id)?;
        if let Some(ending) = job.ending() {
            return Err(format!("Nothing was typed: job {id} is over ({ending})."));
        }
        let Some(keyboard) = &job.keyboard else {
            return Err(format!(
                "Job {id} has no input. To type into a command, start it with terminal."
            ));
        };
        let is_too_long = |line: &str| keyboard.is_terminal && line.len() > MAX_TERMINAL_LINE_BYTES;
        if input.len() > MAX_INPUT_BYTES || input.split(['\n', '\r']).any(is_too_long) {
            return Err(format!(
                "Nothing was typed: input is at most {MAX_INPUT_BYTES} bytes, and a terminal's \
                 line {MAX_TERMINAL_LINE_BYTES}. Put longer text in a file."
            ));
        }
        Ok((keyboard.origin.clone(), keyboard.typing.followed_by(input)))
    }

    /// Types, waits and stops, in that order. The caller has had the input approved.
    pub async fn job(
        &self,
        call: &JobCall,
        cancel: &CancellationToken,
    ) -> (CallResult, Option<ConfinedJob>) {
        let mut remarks = String::new();
        if let Some(input) = &call.input {
            match self.type_into(call.id, input).await {
                Ok(remark) => remarks += remark,
                Err(why) => return (CallResult::failed(why), None),
            }
        }
        let has_typed = call.input.is_some();
        let wait = seconds(call.wait).or(has_typed.then_some(PROMPT_TIMEOUT)).unwrap_or_default();
        let is_cancelled =
            cancel.run_until_cancelled(self.wait(call.id, wait, has_typed)).await.is_none();

        let mut jobs = self.list.lock().await;
        let job = match find(&mut jobs, call.id) {
            Ok(job) => job,
            Err(why) => return (CallResult::failed(why), None),
        };
        let failed = job.process.state().exit.is_some_and(|exit| exit != Exit::Code(0));
        if call.stop == Some(true) {
            job.stop().await;
        }
        let ending = job.ending();
        job.is_announced = ending.is_some();
        let remarks = if job.is_announced { "" } else { &remarks };
        let state = ending.unwrap_or_else(|| "running".to_owned());
        let output = with_remark(&job.process, &format!("[{state}{remarks}]"));
        let confined = job.process.confined_script().map(str::to_owned);
        let outcome = if is_cancelled { CallOutcome::Cancelled } else { CallOutcome::Done };
        let result = CallResult::new(outcome, state, output);
        (result, confined.map(|command| ConfinedJob { command, failed }))
    }

    /// Returns a remark for the model.
    async fn type_into(&self, id: usize, input: &str) -> Result<&'static str, String> {
        let mut jobs = self.list.lock().await;
        let job = find(&mut jobs, id)?;
        let Some(mut keyboard) = job.keyboard.take() else { return Ok("") };
        keyboard.typing = keyboard.typing.followed_by(input);
        // A pipe has no keys, so Reins does what the terminal would.
        let (text, is_last) = match input.strip_suffix(END_OF_INPUT) {
            _ if keyboard.is_terminal => (input.replace("\r\n", "\r").replace('\n', "\r"), false),
            _ if input == INTERRUPT => {
                job.stop().await;
                return Ok("");
            }
            Some(rest) => (rest.to_owned(), true),
            None => (input.to_owned(), false),
        };
        let typed = tokio::time::timeout(TYPING_TIMEOUT, keyboard.pipe.write_all(text.as_bytes()));
        let is_taken = matches!(typed.await, Ok(Ok(())));
        job.keyboard = (!is_last).then_some(keyboard);
        if !is_taken {
            return Err(format!("Job {id} does not read its input, so not all of it arrived."));
        }
        Ok(if input.ends_with(char::is_control) { "" } else { "; you typed no Enter" })
    }

    /// Waits for the job's end, or for its terminal to show a prompt. The list is not locked meanwhile.
    async fn wait(&self, id: usize, limit: Duration, has_typed: bool) {
        let began = Instant::now();
        let mut prompt = PromptWatch::default();
        while began.elapsed() < limit {
            let is_due = find(&mut *self.list.lock().await, id).map_or(true, |job| {
                let is_interactive = job.keyboard.as_ref().is_some_and(|it| it.is_terminal);
                job.process.state().gone
                    || (has_typed || is_interactive) && prompt.is_shown(&job.process)
            });
            if is_due {
                return;
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }

    /// A sentence for each job whose end the model has yet to hear of.
    pub async fn take_endings(&self) -> Vec<String> {
        let mut jobs = self.list.lock().await;
        let announce = |(id, job): (usize, &mut Job)| {
            let ending = job.ending().filter(|_| !job.is_announced)?;
            job.is_announced = true;
            let has_output = job.process.output.lock().has_unread();
            let advice = if has_output { " Read its output with job." } else { "" };
            let command = text::fit(&job.command, 80);
            Some(format!("Job {id} (`{command}`) is over ({ending}).{advice}"))
        };
        (jobs.earlier + 1..).zip(jobs.all.iter_mut()).filter_map(announce).collect()
    }

    pub async fn any_running(&self) -> bool {
        self.any_running_where(|_| true).await
    }

    pub async fn any_running_where(&self, counts: impl Fn(&Process) -> bool) -> bool {
        self.list
            .lock()
            .await
            .all
            .iter()
            .any(|job| !job.process.state().gone && counts(&job.process))
    }

    pub async fn list(&self, agent: &AgentId) -> Vec<JobInfo> {
        let jobs = self.list.lock().await;
        let info = |(id, job): (usize, &Job)| JobInfo {
            agent: agent.clone(),
            id,
            command: job.command.clone(),
            ending: job.ending(),
        };
        (jobs.earlier + 1..).zip(&jobs.all).map(info).collect()
    }

    /// Returns a sentence on what came of it.
    pub async fn stop_for_user(&self, id: usize) -> Result<String, String> {
        let mut jobs = self.list.lock().await;
        let job =
            find(&mut jobs, id).map_err(|_| format!("There is no job {id}. /jobs lists them."))?;
        if let Some(ending) = job.ending() {
            return Err(format!("Job {id} is over already ({ending})."));
        }
        job.was_stopped_by_user = true;
        job.stop().await;
        Ok(format!("You stopped job {id} ({}).", text::quote(&job.command)))
    }

    pub async fn stop_all(&self) {
        let mut jobs = self.list.lock().await;
        futures_util::future::join_all(jobs.all.iter_mut().map(Job::stop)).await;
    }
}

impl Job {
    async fn stop(&mut self) {
        self.watcher.abort_all();
        self.was_stopped |= !self.process.state().gone;
        self.process.stop().await;
    }

    /// How the job ended, once all of its processes have.
    fn ending(&self) -> Option<String> {
        let state = self.process.state();
        Some(match state.exit.filter(|_| state.gone)? {
            _ if self.was_stopped_by_user => "stopped by the user".to_owned(),
            _ if self.was_stopped => "stopped".to_owned(),
            // The shell's code is long past, and says nothing of what it left running.
            _ if self.is_leftover => "ended".to_owned(),
            exit => format!("ended: {exit}"),
        })
    }
}

fn find(jobs: &mut JobList, id: usize) -> Result<&mut Job, String> {
    let Some(index) = id.checked_sub(jobs.earlier + 1) else {
        return Err(format!("There is no job {id}: jobs end when Reins does."));
    };
    let known = text::count(jobs.all.len(), "job");
    jobs.all
        .get_mut(index)
        .ok_or_else(|| format!("There is no job {id}. {known} began since Reins started."))
}

/// Notices when a program waits for input, by its output.
#[derive(Default)]
pub(super) struct PromptWatch {
    /// The length of the output, and since when it has had that.
    last: Option<(u64, Instant)>,
}

impl PromptWatch {
    pub fn is_shown(&mut self, process: &Process) -> bool {
        let output = process.output.lock();
        let unchanged = self.last.filter(|(length, _)| *length == output.total());
        let (_, since) = *self.last.insert(unchanged.unwrap_or((output.total(), Instant::now())));
        let ends_like_prompt = |text: String| {
            text.trim_end_matches(' ').ends_with(['>', '$', '#', ':', '?', ')', ']', '›'])
        };
        since.elapsed() >= PROMPT_QUIET && ends_like_prompt(output.preview())
    }
}
