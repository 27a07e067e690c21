//! The loop: ask the model, run its calls, take the user's queued words, repeat. When the model
//! stops, the verifier decides whether the turn does.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use tokio_util::sync::CancellationToken;

use super::agent::{Agent, Halt, cannot_start};
use super::calls::Step;
use super::crew::Mandate;
use super::session::Session;
use super::{blocking, guidance, mentions};
use crate::plan::Plan;
use crate::protocol::{
    Activity, AgentId, CommandRun, Delta, Event, Journey, Problem, Quest, Record, Role, Status,
    Stop, Topic, TurnEnd,
};
use crate::sandbox::Reach;
use crate::{text, tools};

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

impl Agent {
    /// Does `work`, then whatever was queued too late to steer it.
    pub async fn run(mut self, mut work: Work) {
        loop {
            self.set_activity(Activity::Working);
            self.take_up_tools();
            let (session, cancel) = (self.session.clone(), self.cancel.clone());
            let outcome = match work {
                Work::Travel(_) | Work::Shell(_) => self.perform(work).await,
                _ => session.spending.time(cancel, Box::pin(self.perform(work))).await,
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

    async fn perform(&mut self, work: Work) -> Result<(), Problem> {
        match work {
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
        }
    }

    /// The error is one that could not even be journaled.
    pub async fn turn(&mut self, prompt: String) -> Result<(), Problem> {
        self.close_open_calls()?;
        self.begin_turn().await?;
        self.give_instructions().await?;
        if let Some(focus) = self.review_wanted_by(&prompt).await {
            self.record(Record::prompt(prompt))?;
            let outcome = self.review_on_request(&focus).await;
            return self.conclude_turn(outcome).await;
        }
        self.deliver(prompt).await?;
        self.open_jobs_window().await?;
        self.session.meet_neighbours().await?;
        if let Some(sandbox) = &self.site.sandbox {
            sandbox.refresh_caches();
        }
        let outcome = self.converse().await;
        self.conclude_turn(outcome).await
    }

    /// What jobs have written since the last turn belongs to that one.
    pub async fn begin_turn(&self) -> Result<(), Problem> {
        self.track().await?;
        let session = self.session.clone();
        blocking(move || {
            session.reserve_store();
            session.recorder.begin_turn()
        })
        .await;
        Ok(())
    }

    pub async fn conclude_turn(
        &self,
        outcome: Result<(Status, String), Halt>,
    ) -> Result<(), Problem> {
        let (status, reason) = match outcome {
            Ok(verdict) => verdict,
            Err(Halt::Interrupted) => match self.session.spending.time_limit() {
                Some(reason) => {
                    self.session.stop_jobs().await;
                    (Status::Limit, reason)
                }
                None => (Status::Interrupted, String::new()),
            },
            Err(Halt::Limit(reason)) => (Status::Limit, reason),
            Err(Halt::Planned) => (Status::Planned, "nothing was changed".to_owned()),
            Err(Halt::Error(problem) | Halt::Held(problem)) => {
                self.record(Record::Error(problem))?;
                (Status::Error, "the turn stopped here".to_owned())
            }
        };
        self.close_open_calls()?;
        if self.site.has_run_commands() {
            self.review_controls().await?;
        }
        let mut end = self.account_for_changes(TurnEnd::new(status, reason)).await;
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
            self.prepare_step().await?;
            let reply = if std::mem::take(&mut self.rounds.is_newly_moved_in) {
                tokio::join!(self.request(), self.commit_base()).0?
            } else {
                self.request().await?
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
            } else if let Some(verdict) = self.verdict_after(step).await? {
                return Ok(verdict);
            }
        }
        let turns = text::count(limit as usize, "turn");
        Err(Halt::Limit(format!("stopped after {turns}; --max-turns raises the limit")))
    }

    /// Tells the model what has happened since its last reply, and chooses one if a task begins.
    async fn prepare_step(&mut self) -> Result<(), Halt> {
        self.check_workspace()?;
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
        Ok(())
    }

    /// `None` if the turn goes on.
    async fn verdict_after(&mut self, step: Step) -> Result<Option<(Status, String)>, Halt> {
        if step == Step::Working || self.next_steering().is_some() {
            return Ok(None);
        }
        let Some((status, reason)) = self.verify().await? else { return Ok(None) };
        if step == Step::Idling {
            // Without a check, nothing shows that its work is done.
            if status == Status::Unverified && self.role == Role::Main {
                return Ok(None);
            }
            self.notify("The agent's edits no longer change anything, so its turn ends here.")?;
        }
        Ok(Some((status, reason)))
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
        let is_users = self.id.is_main();
        let mentions::Delivery { prompt, paths, warnings } = blocking(move || {
            if is_users {
                mentions::open_named(&text, &files.workspace);
            }
            mentions::prompt(text, expansion, &files, &uploads)
        })
        .await;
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

    /// Closes the turn that a crash left open. Nothing runs again.
    pub fn recover(session: Arc<Session>, id: AgentId) -> Result<(), Problem> {
        let (site, cancel) = (session.site.clone(), CancellationToken::new());
        let agent = Self::engage(session, id, Role::Main, site, Arc::default(), cancel);
        agent.close_open_calls()?;
        agent.end_turn(TurnEnd::new(Status::Interrupted, TurnEnd::CRASHED.to_owned()))?;
        agent.session.release(&agent.id);
        Ok(())
    }

    /// Words that were meant to steer a turn which then broke off go back to the user.
    fn end_turn(&self, mut end: TurnEnd) -> Result<(), Problem> {
        if matches!(end.status, Status::Interrupted | Status::Error | Status::Limit) {
            end.unsent = self.state(|state| state.queue.clone().into());
        }
        self.record(Record::TurnEnd(end))
    }
}
