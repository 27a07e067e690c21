//! The loop: ask the model, run its calls, take the user's queued words, repeat. When the model
//! stops, the verifier decides whether the turn does.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::calls::Step;
use super::context::budget;
use super::crew::{Mandate, Rounds};
use super::models::Seat;
use super::repeats::Repeats;
use super::session::Session;
use super::site::Site;
use super::state::AgentState;
use super::verify::Verifier;
use super::{blocking, guidance, mentions};
use crate::plan::Plan;
use crate::protocol::{
    Activity, AgentId, CommandRun, Delta, Event, Journey, Layer, Member, Mode, Problem, Quest,
    Record, Role, Status, Stop, ToolSpec, Toolset, Topic, TurnEnd,
};
use crate::sandbox::Reach;
use crate::text;
use crate::tools::{self, Files, Jobs};

const CHECKPOINT_PATIENCE: Duration = Duration::from_millis(20);
const MOST_CUT_REPLIES: u32 = 3;
const CUT_SHORT: &str = "The output limit cut your reply short, and any call that you were \
                         writing did not run. Go on, in smaller steps.";

pub enum Work {
    Prompt(String),
    Shell(String),
    Compact,
    /// The rest of the approved plan's tasks.
    Tasks,
    Explore(String, Quest),
    Travel(Journey),
    Plan {
        plan: Box<Plan>,
        remarks: Vec<String>,
        prompt: Option<String>,
    },
}

/// Why a turn ends before the verifier has spoken.
pub enum Halt {
    Interrupted,
    Limit(String),
    Planned,
    Error(Problem),
}

impl From<Problem> for Halt {
    fn from(problem: Problem) -> Self {
        Self::Error(problem)
    }
}

/// One agent, for the length of one piece of work. What must outlast that is in the journal.
pub struct Agent {
    pub session: Arc<Session>,
    pub id: AgentId,
    pub role: Role,
    pub site: Arc<Site>,
    pub jobs: Arc<Jobs>,
    /// In place of the session's.
    pub own_seat: Option<Mutex<Seat>>,
    /// The user has said which model it is to use.
    pub has_named_model: bool,
    /// Its next request begins a task, so its model is chosen first.
    pub is_route_due: bool,
    /// How often its present model's work has been sent back.
    pub strikes: u32,
    pub toolset: Toolset,
    pub tools: Vec<ToolSpec>,
    pub tool_tokens: usize,
    pub cancel: CancellationToken,
    /// What the model knew when it wrote its last reply. News in the result of one of that
    /// reply's calls has not reached it yet, so the later calls must not count on it.
    pub files: Files,
    pub repeats: Repeats,
    pub verifier: Verifier,
    /// The user wants the approved plan carried out without the conversation so far.
    pub starts_afresh: bool,
    /// Its next step is to run the plan's tasks, and not to ask the model.
    pub mandate: Option<Mandate>,
    /// Or to make attempts.
    pub quest: Option<Quest>,
    pub rounds: Rounds,
}

impl Agent {
    /// The main one.
    pub fn new(session: Arc<Session>) -> Self {
        let (site, jobs) = (session.site.clone(), session.jobs.clone());
        Self::engage(session, AgentId::main(), Role::Main, site, jobs, CancellationToken::new())
    }

    /// One that works for this agent, starts where it is, and is interrupted with it.
    pub fn delegate(&self, member: &Member) -> Self {
        let (session, site, cancel) =
            (self.session.clone(), self.site.clone(), self.cancel.child_token());
        let mut agent =
            Self::engage(session, member.agent.clone(), member.role, site, Arc::default(), cancel);
        agent.toolset = member.tools.clone();
        agent
    }

    fn engage(
        session: Arc<Session>,
        id: AgentId,
        role: Role,
        site: Arc<Site>,
        jobs: Arc<Jobs>,
        cancel: CancellationToken,
    ) -> Self {
        session.engage(&id, &cancel, &jobs);
        Self {
            files: files(&session, &site, &id),
            session,
            id,
            role,
            site,
            jobs,
            own_seat: None,
            has_named_model: false,
            is_route_due: true,
            strikes: 0,
            toolset: Toolset::default(),
            tools: Vec::new(),
            tool_tokens: 0,
            cancel,
            repeats: Repeats::default(),
            verifier: Verifier::default(),
            starts_afresh: false,
            mandate: None,
            quest: None,
            rounds: Rounds::default(),
        }
    }

    /// Does `work`, then whatever was queued too late to steer it.
    pub async fn run(mut self, mut work: Work) {
        loop {
            self.set_activity(Activity::Working);
            self.take_up_tools();
            let outcome = match work {
                Work::Prompt(text) => self.turn(text).await,
                Work::Plan { plan, remarks, prompt } => self.take_up(*plan, remarks, prompt).await,
                Work::Tasks => {
                    self.mandate = Some(Mandate::default());
                    self.turn("Go on with the plan.".into()).await
                }
                Work::Explore(brief, quest) => {
                    self.quest = Some(quest);
                    self.turn(brief).await
                }
                Work::Travel(journey) => self.travel(journey).await,
                Work::Compact => self.compact().await,
                Work::Shell(command) => self.user_command(command).await,
            };
            if let Err(problem) = outcome {
                self.session.hub().broadcast(&Event::Failed(problem));
                break;
            }
            let queued = self.state(|state| state.queue.front().cloned()).map(Work::Prompt);
            let retry = || {
                let is_due = self.session.is_retry_due.swap(false, Ordering::Relaxed);
                (is_due && !self.cancel.is_cancelled()).then_some(Work::Tasks)
            };
            let Some(next) = queued.or_else(retry).filter(|_| !self.session.hub().is_closing)
            else {
                break;
            };
            work = next;
            self = Self::new(self.session);
        }
        self.session.release(&self.id);
    }

    pub fn take_up_tools(&mut self) {
        self.tools = self.session.tools_of(&self.id, self.role, &self.toolset);
        self.tool_tokens = budget::of_tools(&self.tools);
    }

    pub fn has_tool(&self, name: &str) -> bool {
        self.tools.iter().any(|tool| tool.name == name)
    }

    /// Closes the turn that a crash left open. Nothing runs again.
    pub fn recover(session: Arc<Session>, id: AgentId) -> Result<(), Problem> {
        let (site, cancel) = (session.site.clone(), CancellationToken::new());
        Self::engage(session, id, Role::Main, site, Arc::default(), cancel).close_turn()
    }

    fn close_turn(self) -> Result<(), Problem> {
        self.close_open_calls()?;
        let reason = TurnEnd::CRASHED.to_owned();
        self.end_turn(TurnEnd::new(Status::Interrupted, reason))?;
        self.session.release(&self.id);
        if self.id.is_main() && self.state(|state| state.baseline.is_some()) {
            tokio::spawn(async move { self.snapshot().await });
        }
        Ok(())
    }

    /// The error is one that could not even be journaled.
    pub async fn turn(&mut self, prompt: String) -> Result<(), Problem> {
        self.close_open_calls()?;
        self.give_instructions().await?;
        if let Some(focus) = self.review_wanted_by(&prompt).await {
            self.record(Record::prompt(prompt))?;
            let outcome = self.review_on_request(&focus).await;
            return self.conclude_turn(outcome).await;
        }
        self.deliver(prompt).await?;
        if self.quest.is_some() {
            // No model thinks first, so the attempts' own snapshot would overtake it.
            let _ = self.unless_interrupted(self.take_checkpoint()).await;
        }
        let checkpoint = self.take_checkpoint();
        self.site.sandbox.iter().for_each(|sandbox| sandbox.refresh_caches());
        let outcome = self.converse().await;
        // A turn that only talked does not wait for the first scan of a large folder.
        let _ = tokio::time::timeout(CHECKPOINT_PATIENCE, checkpoint).await;
        self.conclude_turn(outcome).await
    }

    pub async fn conclude_turn(
        &self,
        outcome: Result<(Status, String), Halt>,
    ) -> Result<(), Problem> {
        let (status, reason) = match outcome {
            Ok(verdict) => verdict,
            Err(Halt::Interrupted) => (Status::Interrupted, String::new()),
            Err(Halt::Limit(reason)) => (Status::Limit, reason),
            Err(Halt::Planned) => (Status::Planned, "nothing was changed".to_owned()),
            Err(Halt::Error(problem)) => {
                self.record(Record::Error(problem))?;
                (Status::Error, "the turn stopped here".to_owned())
            }
        };
        self.close_open_calls()?;
        if self.site.has_run_commands() {
            self.review_controls().await?;
        }
        let mut end = TurnEnd::new(status, reason);
        self.account_for_changes(&mut end).await;
        end.drift = self.drift(status).await;
        self.session.record_attention(true)?;
        if status != Status::Interrupted {
            self.session.alert_to_end(&end);
        }
        self.end_turn(end)
    }

    pub async fn converse(&mut self) -> Result<(Status, String), Halt> {
        if let Some(mandate) = self.mandate.take() {
            return self.conduct(mandate).await;
        } else if let Some(quest) = self.quest.take() {
            return self.explore(quest).await;
        }
        let (mut cut_replies, mut lease) = (0, None);
        let limit = self.session.setup.max_turns;
        for _ in 0..limit {
            if std::mem::take(&mut self.starts_afresh) {
                self.start_afresh()?;
            }
            self.wait_for_working_mode().await?;
            if let Some(task) = self.task_in_place().filter(|_| lease.is_none()) {
                lease = Some(self.lease(&task).await?);
            }
            while let Some(text) = self.next_steering() {
                self.deliver(text).await?;
            }
            self.brief_on_mode()?;
            self.brief_on_pins()?;
            self.brief_on_reverts()?;
            self.brief_on_rewinds()?;
            self.brief_on_notes()?;
            if std::mem::take(&mut self.is_route_due) {
                self.route().await?;
            }
            let reply = match std::mem::take(&mut self.rounds.is_newly_moved_in) {
                true => tokio::join!(self.request(), self.commit_base()).0?,
                false => self.request().await?,
            };
            let step = self.run_calls(&reply.calls).await?;
            if let Some(mandate) = self.mandate.take() {
                drop(lease);
                return self.conduct(mandate).await;
            }

            cut_replies = if reply.stop == Stop::Length { cut_replies + 1 } else { 0 };
            if cut_replies > MOST_CUT_REPLIES {
                return Err(Halt::Limit("the model keeps running into its output limit".into()));
            } else if cut_replies > 0 {
                self.brief(Topic::Correction, CUT_SHORT)?;
            } else if step != Step::Working
                && self.next_steering().is_none()
                && let Some(verdict) = self.verify().await?
                && (step == Step::Stopped
                    || verdict.0 != Status::Unverified
                    || self.role != Role::Main)
            {
                if step == Step::Idling {
                    self.notify(
                        "The agent's edits no longer change anything, so its turn ends here.",
                    )?;
                }
                return Ok(verdict);
            }
        }
        let turns = text::count(limit as usize, "turn");
        Err(Halt::Limit(format!("stopped after {turns}; --max-turns raises the limit")))
    }

    /// A review waits for the turn's end, and so does all that was typed after it.
    fn next_steering(&self) -> Option<String> {
        let is_review = |text: &String| {
            self.id.is_main() && guidance::argument_of(guidance::REVIEW, text).is_some()
        };
        self.state(|state| state.queue.front().filter(|text| !is_review(text)).cloned())
    }

    async fn deliver(&self, text: String) -> Result<(), Problem> {
        let expansion = self.expansion(&text).await;
        let (files, uploads) = (self.files_now(), self.session.uploads.clone());
        let mentions::Delivery { prompt, paths, warnings } =
            blocking(move || mentions::prompt(text, expansion, &files, &uploads)).await;
        self.record(prompt)?;
        warnings.into_iter().try_for_each(|warning| self.notify(warning))?;
        self.brief_on_folders(paths).await
    }

    async fn user_command(&mut self, command: String) -> Result<(), Problem> {
        self.give_instructions().await?;
        self.show(Delta::Started { command: command.clone(), check: false });
        self.review_controls().await?;
        let shell =
            self.session.shell(&self.site, Reach::Free { withheld: Vec::new(), path: None });
        let preview = |output| self.show(Delta::Output(output));
        let finished = tools::run_command(&shell, &command, None, &self.cancel, preview).await;
        let result = self.jobs.conclude(finished.map_err(|e| cannot_start(&command, &e))?).await;
        self.review_controls().await?;
        let workspace = self.site.workspace.clone();
        blocking(move || workspace.boundary().user_took_part()).await;
        let (ok, summary, output) = (result.ok(), result.summary, result.output);
        self.record(Record::Shell(CommandRun { command, ok, summary, output }))
    }

    /// Words that were meant to steer a turn which then broke off go back to the user.
    fn end_turn(&self, mut end: TurnEnd) -> Result<(), Problem> {
        if matches!(end.status, Status::Interrupted | Status::Error | Status::Limit) {
            end.unsent = self.state(|state| state.queue.clone().into());
        }
        self.record(Record::TurnEnd(end))
    }

    /// For an agent that only reads, always `plan`.
    pub fn mode(&self) -> Mode {
        if self.role.only_reads() {
            Mode::Plan
        } else {
            self.session.policy(|policy| policy.mode())
        }
    }

    /// Plan mode holds a sub-agent's work until the user leaves it.
    pub async fn wait_for_working_mode(&self) -> Result<(), Halt> {
        while self.role != Role::Main && !self.role.only_reads() && self.mode() == Mode::Plan {
            self.set_activity(Activity::Waiting("held by plan mode".into()));
            self.unless_interrupted(self.session.stir.notified()).await?;
        }
        self.check_interrupt()
    }

    pub fn files_now(&self) -> Files {
        files(&self.session, &self.site, &self.id)
    }

    pub fn check_interrupt(&self) -> Result<(), Halt> {
        if self.cancel.is_cancelled() { Err(Halt::Interrupted) } else { Ok(()) }
    }

    /// Drops `work` at an interrupt, so it must be safe to drop.
    pub async fn unless_interrupted<T>(&self, work: impl Future<Output = T>) -> Result<T, Halt> {
        self.cancel.run_until_cancelled(work).await.ok_or(Halt::Interrupted)
    }

    pub fn record(&self, record: Record) -> Result<(), Problem> {
        self.session.record(&self.id, record)
    }

    pub fn brief(&self, topic: Topic, text: impl Into<String>) -> Result<(), Problem> {
        self.record(Record::Briefing { topic, text: text.into() })
    }

    pub fn notify(&self, text: impl Into<String>) -> Result<(), Problem> {
        self.record(Record::Notice { text: text.into() })
    }

    pub fn show(&self, delta: Delta) {
        self.session.hub().broadcast(&Event::Live { agent: self.id.clone(), delta });
    }

    pub fn set_activity(&self, activity: Activity) {
        self.session.hub().set_activity(&self.id, activity);
    }

    pub fn state<T>(&self, read: impl FnOnce(&AgentState) -> T) -> T {
        self.session.agent_state(&self.id, read)
    }
}

fn files(session: &Session, site: &Site, agent: &AgentId) -> Files {
    Files {
        workspace: site.workspace.clone(),
        store: session.store.clone(),
        masks: session.setup.boundary.secrecy.masks.clone(),
        seen: session.agent_state(agent, |state| state.seen.clone()),
    }
}

pub fn cannot_start(command: &str, error: &std::io::Error) -> Problem {
    let message = format!("cannot start `{}`: {error}", text::fit(command, 80));
    Problem::new(Layer::Command, message, "Check that the workspace still exists.")
}
