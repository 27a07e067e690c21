//! One sub-agent's run: its worktree, its brief, its turn and its report.

use std::sync::Arc;
use std::time::Instant;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;

use super::hold::MergeTarget;
use super::{Mandate, briefs};
use crate::engine::agent::{Agent, Halt};
use crate::engine::blocking;
use crate::engine::models::Seat;
use crate::engine::session::Session;
use crate::engine::site::Site;
use crate::plan::TaskState;
use crate::protocol::{
    Activity, CommandRun, Footing, Layer, Member, Message, ObjectId, Problem, Record, Report, Role,
    Status, TreeChange, TurnEnd,
};
use crate::text;

const LONGEST_SUMMARY: usize = 8_000;
const GO_ON: &str =
    "Your task is still open, and your work so far is in your files. Go on with it.";

#[derive(Default)]
pub struct Assignment {
    pub member: Member,
    /// The user's folder, for a worktree to be made from.
    pub origin: Option<ObjectId>,
    pub mandate: Mandate,
    pub merge_target: MergeTarget,
}

/// The error is one that concerns more than this member. Boxed, since an agent's calls lead here.
pub fn run(caller: &Agent, assignment: Assignment) -> BoxFuture<'static, Result<(), Halt>> {
    let mut agent = caller.delegate(&assignment.member);
    let whole_run = caller.cancel.clone();
    Box::pin(async move {
        let began = Instant::now();
        let outcome = agent.work(&assignment).await;
        let (status, reason, halt) = match outcome {
            Ok((status, reason)) => (status, reason, None),
            Err(Halt::Interrupted | Halt::Planned) if !whole_run.is_cancelled() => {
                (Status::Interrupted, "stopped by the user".to_owned(), None)
            }
            Err(Halt::Interrupted | Halt::Planned) => {
                (Status::Interrupted, String::new(), Some(Halt::Interrupted))
            }
            Err(Halt::Limit(reason)) => {
                let is_spent = agent.session.spending.is_spent(agent.session.state(|it| it.tally));
                (Status::Limit, reason.clone(), is_spent.then_some(Halt::Limit(reason)))
            }
            Err(Halt::Held(problem)) => {
                (Status::Interrupted, problem.message.clone(), Some(Halt::Held(problem)))
            }
            Err(Halt::Error(problem)) => {
                let is_noted = agent.record(Record::Error(problem.clone())).is_ok();
                let concerns_all = !is_noted || problem.layer.is_providers();
                (
                    Status::Error,
                    problem.message.clone(),
                    concerns_all.then_some(Halt::Error(problem)),
                )
            }
        };
        let state = match &halt {
            _ if status.settles_work() => TaskState::Accepted,
            Some(Halt::Interrupted | Halt::Limit(_) | Halt::Held(_))
                if agent.role == Role::Task =>
            {
                TaskState::Paused
            }
            Some(_) | None => TaskState::Failed,
        };
        let report = Report {
            reason,
            milliseconds: began.elapsed().as_millis() as u64,
            ..Report::default()
        };
        let ended = agent.leave(&assignment.member, state, status, report).await;
        agent.session.release(&agent.id);
        // Taking a sandbox down waits for the kernel.
        tokio::task::spawn_blocking(move || drop(agent));
        ended.map_err(Halt::Error).and(halt.map_or(Ok(()), Err))
    })
}

impl Agent {
    async fn work(&mut self, assignment: &Assignment) -> Result<(Status, String), Halt> {
        let Assignment { member, origin, mandate, merge_target } = assignment;
        self.rounds.merge_target = merge_target.clone();
        let named = member.model.as_deref().map(|name| self.session.setup.roster.open(Some(name)));
        let named = named.transpose()?.map(Arc::new);
        self.has_named_model = named.is_some();
        let provider = named.or_else(|| self.is_routed().then(|| self.session.provider()));
        self.own_seat = provider.map(|provider| Mutex::new(Seat::new(provider)));
        self.wait_for_working_mode().await?;
        if self.role.has_worktree() {
            self.move_in(member.origin.clone().or(origin.clone())).await?;
        } else {
            self.rounds.began_at = if self.role.only_reads() { None } else { self.mark().await? };
        }
        self.close_open_calls()?;
        self.give_instructions().await?;
        let (is_new, has_words) =
            self.state(|state| (state.messages.len() < 2, !state.queue.is_empty()));
        let words =
            mandate.0.iter().map(|words| format!("\n\nThe user adds: {words}")).collect::<String>();
        if is_new {
            let brief = self.session.state(|state| briefs::for_member(&state.roll, member));
            self.record(Record::prompt(brief + &words))?;
        } else if !has_words || !words.is_empty() {
            self.record(Record::prompt(format!("{GO_ON}{words}")))?;
        }
        self.converse().await
    }

    /// Into the worktree that it has, or else a new one. There is no falling back on the user's folder.
    async fn move_in(&mut self, origin: Option<ObjectId>) -> Result<(), Halt> {
        self.set_activity(Activity::Waiting("preparing its worktree".into()));
        let (session, name) = (self.session.clone(), self.id.to_string());
        if self.session.state(|state| state.roll.footing(&self.id).is_some()) {
            let name = name.clone();
            match blocking(move || session.reopen(&name)).await {
                Some(site) => {
                    self.site = site.map_err(no_worktree)?.into();
                    return Ok(());
                }
                None => self.record(Record::Afresh)?,
            }
        }
        let origin = origin.ok_or_else(|| no_worktree("the workspace has no snapshot".into()))?;
        let (site, base) = self.prepare(name, origin.clone()).await?;
        self.site = site;
        self.rounds.is_newly_moved_in = true;
        Ok(self.record(Record::Worktree(Footing { origin, base, contested: Vec::new() }))?)
    }

    /// A new worktree that is ready for work, and its first snapshot.
    pub(super) async fn prepare(
        &mut self,
        name: String,
        origin: ObjectId,
    ) -> Result<(Arc<Site>, ObjectId), Halt> {
        let session = self.session.clone();
        let (site, remarks) =
            blocking(move || session.lay_out(&name, &origin)).await.map_err(no_worktree)?;
        let site = Arc::new(site);
        let own = std::mem::replace(&mut self.site, site.clone());
        let ready = self.set_up(remarks).await;
        self.site = own;
        if ready.is_err() {
            self.session.discard(site.clone()).await;
        }
        Ok((site, ready?))
    }

    async fn set_up(&self, remarks: Vec<String>) -> Result<ObjectId, Halt> {
        remarks.into_iter().try_for_each(|remark| self.notify(remark))?;
        if let Some(command) = &self.session.setup.roster.config.worktree.setup {
            let (run, _) = self.run_as_check(command).await?;
            self.record(Record::Setup(run.clone()))?;
            if let CommandRun { ok: false, summary, .. } = run {
                let message =
                    format!("`{}` failed in the worktree ({summary})", text::fit(command, 60));
                return Err(Problem::new(
                    Layer::Command,
                    message,
                    "Correct `setup` under [worktree].",
                )
                .into());
            }
        }
        self.check_interrupt()?;
        Ok(self.site.tracker.scan().await.map_err(|error| no_worktree(error.to_string()))?)
    }

    /// Ends its processes and its turn, and fills in its report.
    async fn leave(
        &self,
        member: &Member,
        state: TaskState,
        status: Status,
        mut report: Report,
    ) -> Result<(), Problem> {
        self.jobs.stop_all().await;
        self.close_open_calls()?;
        let (tally, checks, footing) = self.session.state(|state| {
            let standing = state.roll.members.get(&self.id);
            standing.map(|it| (it.tally, it.checks.clone(), it.footing.clone())).unwrap_or_default()
        });
        let has_more = state != TaskState::Accepted || !self.rounds.left_out.is_empty();
        let tree = self
            .site
            .workspace
            .worktree()
            .filter(|_| self.role.has_worktree() && self.role != Role::Attempt && has_more);
        report.files = match (self.role, footing) {
            (Role::Repair | Role::Round, _) => {
                paths(self.changes_since(self.rounds.began_at.clone()).await?)
            }
            (Role::Attempt, Some((footing, _))) if self.site.workspace.worktree().is_some() => {
                let changes = self.work_so_far(&footing).await?.changes;
                self.record(Record::Offered { changes: changes.clone() })?;
                paths(Some(changes))
            }
            (_, Some((footing, _))) if tree.is_some() && state != TaskState::Accepted => {
                paths(self.changed_since(&footing).await?)
            }
            _ => self.rounds.landed.clone(),
        };
        let last_words = self.state(|state| {
            let replies = state.messages.iter().rev().filter_map(Message::reply);
            replies.map(|reply| reply.text.trim()).find(|text| !text.is_empty()).map(str::to_owned)
        });
        // A paused task's tree goes on sharing files, which must not be edited by hand.
        let tree = tree.filter(|tree| state != TaskState::Paused || tree.sharing.is_none());
        if let Some(tree) = tree.cloned() {
            // With a full disk the work still has to be found, and a pool notices an edit.
            let _ = blocking(move || tree.stop_sharing()).await;
        }
        let is_spent = state == TaskState::Accepted && !has_more && self.role != Role::Attempt;
        let report = Report {
            summary: text::clip(&last_words.unwrap_or_default(), LONGEST_SUMMARY),
            left_out: self.rounds.left_out.clone(),
            checks,
            cost: tally.cost(),
            findings: self.rounds.open_findings.clone(),
            kept: tree.map(|tree| tree.root.display().to_string()),
            ..report
        };
        let mut end = TurnEnd {
            changed: report.files.clone(),
            ..TurnEnd::new(status, report.reason.clone())
        };
        // A task that can go on still gets the messages that were queued for it.
        if state != TaskState::Paused {
            end.unsent = self.state(|it| it.queue.iter().cloned().collect());
        }
        self.record(Record::TurnEnd(end))?;
        self.record(Record::Task {
            task: member.task.id.clone(),
            state,
            report: Some(report.into()),
        })?;
        let spent = self.site.workspace.worktree().filter(|_| is_spent && self.role.has_worktree());
        if let Some(tree) = spent.cloned() {
            // If a power cut took the acceptance and not the tree, the task would start over.
            self.session.flush().await?;
            blocking(move || tree.recycle()).await;
        }
        Ok(())
    }
}

impl Session {
    pub(super) async fn discard(&self, site: Arc<Site>) {
        let home = self.setup.home.clone();
        blocking(move || {
            if let Some(tree) = site.workspace.worktree() {
                tree.remove(&home);
            }
        })
        .await;
    }
}

fn paths(changes: Option<Vec<TreeChange>>) -> Vec<String> {
    changes.into_iter().flatten().map(|change| change.path).collect()
}

fn no_worktree(why: String) -> Problem {
    Problem::state(
        format!("no worktree could be made: {why}"),
        "Nothing was done in your folder. Mend that, and retry the task.",
    )
}
