//! The agent loop: take the user's queued words, ask the model, run its calls, repeat.

use futures_util::future::{BoxFuture, OptionFuture};

use super::context::{Context, ContextWindow, next_reply};
use super::model::{ModelClient, ask_to_escalate};
use super::tools::{Ending, PlanOutcome, STOP_AT, ToolRunner, WARN_AT};
use super::unfinished::UnfinishedReplies;
use crate::engine::halt::Halt;
use crate::engine::services::{AgentLog, Executor};
use crate::protocol::{Problem, Topic};
use crate::text;

/// Why a worker has stopped.
pub enum Stop {
    Finished(Submission),
    /// The worker proposed a plan, and what happens next is up to its caller.
    Plan(PlanOutcome),
    /// The worker says that it cannot finish, for this reason.
    Blocked(String),
}

/// What a worker says and knows of its work when it stops. None of it proves anything.
#[derive(Default)]
pub struct Submission {
    pub last_words: Option<String>,
    /// True if an edit or a command has started.
    pub has_acted: bool,
    /// True if files may have changed that the journal's history does not list.
    pub may_have_unlisted_changes: bool,
    /// True if the worker did not stop by itself, but its edits no longer change anything.
    pub is_stalled: bool,
    /// True if the worker was stopped for repeating a call. It cannot be sent back.
    pub is_looping: bool,
    /// A reviewer's findings, if it has given its verdict.
    pub findings: Option<Vec<String>>,
}

/// One agent, for the length of one job. What must outlast the job is in the journal.
pub struct Agent {
    exec: Executor,
    model: ModelClient,
    context: Context,
    tools: ToolRunner,
    /// The steps taken so far. The limit spans all rounds of the job.
    steps: u32,
    /// Work that runs beside the next request, and ends before that request's calls start.
    preparation: Option<BoxFuture<'static, ()>>,
}

impl Agent {
    pub fn new(
        exec: Executor,
        mut model: ModelClient,
        context: Context,
        tools: ToolRunner,
    ) -> Self {
        model.set_tools(tools.specs());
        model.set_workplace(exec.clone());
        Self { exec, model, context, tools, steps: 0, preparation: None }
    }

    pub fn log(&self) -> &AgentLog {
        self.exec.log()
    }

    pub fn model(&self) -> &ModelClient {
        &self.model
    }

    pub fn into_model(self) -> ModelClient {
        self.model
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    pub fn prepare_beside_next_request(&mut self, work: impl Future<Output = ()> + Send + 'static) {
        self.preparation = Some(Box::pin(work));
    }

    /// Gives the model its system prompt or, if it has one, what has changed about its situation,
    /// its `checks` and its instruction files.
    pub async fn instruct(&mut self, checks: Vec<String>) -> Result<(), Problem> {
        if self.log().state(|state| state.has_system_prompt()) {
            self.context.refresh_situation().await?;
            self.context.refresh_checks(checks)?;
            return self.context.refresh_instructions().await;
        }
        let (more_tools, about_mcp) = self.tools.first_listing(&self.model).await;
        self.context
            .write_system_prompt(self.model.tools(), more_tools, &about_mcp, checks)
            .await?;
        self.model.set_tools(self.tools.specs());
        Ok(())
    }

    /// Starts on an approved plan, for which the model is chosen again.
    pub fn begin_plan(&mut self, in_fresh_context: bool) -> Result<(), Problem> {
        self.model.selector_mut().route_again();
        if in_fresh_context { ContextWindow::new(&self.model).start_fresh() } else { Ok(()) }
    }

    /// Counts a rejection against the model. Returns whether a stronger one has taken over.
    pub async fn note_rejection(&mut self, why: &str) -> Result<bool, Halt> {
        // No model does better at work that it is not allowed to begin.
        let is_due = self.tools.may_edit() && self.model.selector_mut().strike();
        Ok(is_due && self.escalate(why).await?)
    }

    async fn escalate(&mut self, why: &str) -> Result<bool, Halt> {
        let prompts = self.exec.approver().permissions().prompts();
        self.exec.interrupt().race(ask_to_escalate(self.model.selector(), prompts)).await??;
        let has_escalated = self.model.selector_mut().escalate(why)?;
        if has_escalated {
            self.tools.forget_repeats();
        }
        Ok(has_escalated)
    }

    /// Takes steps until the model stops, with no message of the user's left to steer it.
    pub async fn run(&mut self) -> Result<Stop, Halt> {
        let mut stop = self.take_steps().await;
        let has_written = self.model.finish_own_tools().await?;
        if let Ok(Stop::Finished(work)) = &mut stop {
            work.has_acted |= has_written;
        }
        stop
    }

    async fn take_steps(&mut self) -> Result<Stop, Halt> {
        let (max_steps, mut unfinished) =
            (self.exec.setup().max_turns, UnfinishedReplies::default());
        while self.steps < max_steps {
            self.steps += 1;
            self.model.follow_mode();
            self.exec.approver().wait_for_working_mode().await?;
            self.exec.tracker().user_dir().check_exists()?;
            self.tools.effects().announce_ended_jobs().await?;
            super::prompt_hooks::steer(&self.exec, &self.context).await?;
            self.context.catch_up()?;
            self.model.selector_mut().route_if_due(self.exec.interrupt()).await?;

            // An agent's own tools do not wait for the end of a reply.
            OptionFuture::from(self.preparation.take_if(|_| self.model.may_have_own_tools())).await;
            let preparation = OptionFuture::from(self.preparation.take());
            let reply = tokio::join!(next_reply(&self.context, &self.model), preparation).0?;
            let window = ContextWindow::new(&self.model);
            let calls = self.model.guard_own_tools(self.tools.run(&reply.calls, &window)).await?;
            self.context.add_instructions_for(calls.paths).await?;
            match calls.ending {
                Some(Ending::Plan(plan)) => return Ok(Stop::Plan(plan)),
                // A message that the user has typed meanwhile may be the answer.
                Some(Ending::Blocked(_)) if self.context.has_steering() => {}
                Some(Ending::Blocked(why)) => return Ok(Stop::Blocked(why)),
                None => {}
            }
            if self.break_loop(calls.repeats).await? {
                return Ok(Stop::Finished(Submission {
                    is_looping: true,
                    ..self.submission(false)
                }));
            }

            let is_done =
                reply.calls.is_empty() || calls.is_stalled || self.tools.findings().is_some();
            if let Some(nudge) = unfinished.nudge_after(&reply)? {
                self.log().brief(Topic::Correction, nudge)?;
            } else if is_done && !self.context.has_steering() {
                self.exec.tracker().user_dir().check_exists()?;
                return Ok(Stop::Finished(self.submission(calls.is_stalled)));
            }
        }
        let turns = text::count(max_steps as usize, "turn");
        Err(Halt::Limit(format!("stopped after {turns}; --max-turns raises the limit")))
    }

    /// Warns a model that has made the same failing call `repeats` times. Returns whether to stop it.
    async fn break_loop(&mut self, repeats: u32) -> Result<bool, Halt> {
        if repeats >= STOP_AT && !self.escalate("it kept making the same failing call").await? {
            return Ok(true);
        } else if repeats >= WARN_AT {
            let warning = format!(
                "The same call has come to nothing {repeats} times. Try another way, or stop and explain."
            );
            self.log().brief(Topic::Correction, warning)?;
        }
        Ok(false)
    }

    fn submission(&self, is_stalled: bool) -> Submission {
        Submission {
            last_words: self
                .log()
                .state(|state| Some(state.messages.last()?.reply()?.text.clone())),
            has_acted: self.tools.effects().has_acted(),
            may_have_unlisted_changes: self.tools.effects().may_be_unlisted(),
            is_stalled,
            is_looping: false,
            findings: self.tools.findings().map(<[_]>::to_vec),
        }
    }
}
