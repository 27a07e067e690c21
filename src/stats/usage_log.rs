//! Folds a session's entries, on all of its branches, into jobs.

use std::collections::HashMap;
use std::time::Duration;

use jiff::Timestamp;

use super::causes::Facts;
use super::claims::Claims;
use super::job::{JobStats, ModelRun};
use crate::clock;
use crate::plan::{Difficulty, Estimate, TaskState};
use crate::protocol::{
    AgentId, Entry, Incident, IncidentKind, PlanAnswer, Record, Reply, RewindKind, Role, Status,
    TurnEnd, UsageTotal,
};
use crate::router::chance_to_catch;

type TimeSpan = (Timestamp, Timestamp);

#[derive(Default)]
pub struct UsageLog {
    pub jobs: Vec<JobStats>,
    /// The indexes of the main agent's jobs.
    turn_starts: Vec<usize>,
    pub is_evaluation: bool,
    open: HashMap<AgentId, OpenJob>,
    subagents: HashMap<AgentId, (Role, Option<Difficulty>)>,
    /// The index of each agent's latest job.
    latest: HashMap<AgentId, usize>,
    turn: TurnStats,
    claims: Claims,
}

#[derive(Default)]
struct OpenJob {
    index: usize,
    signs: Facts,
    /// When the current run began, and how long it has waited for the user since.
    since: Timestamp,
    waited: f64,
    /// The index of the current run, once a model has replied in it.
    run: Option<usize>,
    effort: Option<String>,
    /// True if the run's time says nothing about the task: it began earlier, or a provider stalled.
    is_fragment: bool,
}

/// What all agents have done during the main agent's turn.
#[derive(Default)]
struct TurnStats {
    work: Vec<TimeSpan>,
    waits: Vec<TimeSpan>,
    /// The jobs of a plan's tasks.
    tasks: Vec<usize>,
    has_delegated: bool,
    /// When a plan was approved, its estimate, and what has been spent since.
    approved_plan: Option<(Timestamp, Estimate, UsageTotal)>,
}

impl UsageLog {
    pub fn of(entries: &[Entry]) -> Self {
        let mut usage_log = Self::default();
        entries.iter().for_each(|entry| usage_log.apply(entry));
        usage_log
    }

    pub fn apply(&mut self, entry: &Entry) {
        let Entry { agent, at, record, .. } = entry;
        self.update_turn(entry);
        let begins_job = matches!(
            record,
            Record::Prompt { .. }
                | Record::Plan { .. }
                | Record::Task { state: TaskState::Running, .. }
        );
        if begins_job && !self.open.contains_key(agent) {
            self.begin(agent, *at);
        }
        let Some(job) = self.latest.get(agent).and_then(|at| self.jobs.get_mut(*at)) else {
            return;
        };
        add_counts(job, record);
        let open = self.open.get_mut(agent);
        let run = open.and_then(|open| {
            open.apply(job, *at, record);
            Some((open.index, open.run?))
        });
        self.claims.apply(agent, record, run, &mut self.jobs);
        if let Record::TurnEnd(end) = record {
            self.end(agent, *at, end);
        }
    }

    fn update_turn(&mut self, Entry { at, record, .. }: &Entry) {
        match record {
            Record::Evaluation { .. } => self.is_evaluation = true,
            Record::Subagents { members } => self
                .subagents
                .extend(members.iter().map(|it| (it.agent.clone(), (it.role, it.task.rating())))),
            Record::PlanAnswered(PlanAnswer { estimate: Some(estimate), .. }) => {
                self.turn.approved_plan = Some((*at, (**estimate).clone(), UsageTotal::default()))
            }
            Record::Reply(reply) | Record::Summary(reply) => {
                if let Some((.., spent)) = &mut self.turn.approved_plan {
                    spent.add(reply);
                }
            }
            Record::Waited { milliseconds, .. } => {
                let since = at.checked_sub(Duration::from_millis(*milliseconds));
                self.turn.waits.push((since.unwrap_or(*at), *at))
            }
            Record::Rewind(rewind)
                if rewind.kind != RewindKind::Adoption && !rewind.written.is_empty() =>
            {
                let last = self.jobs.iter().rposition(|job| job.is_task).unwrap_or(0);
                let first =
                    self.turn_starts.iter().rfind(|start| **start <= last).copied().unwrap_or(last);
                let undone = self.jobs.iter_mut().take(last + 1).skip(first);
                for job in undone.filter(|job| job.is_task && job.status == Some(Status::Verified))
                {
                    job.proved_wrong = rewind.kind == RewindKind::Undo;
                }
            }
            _ => {}
        }
    }

    fn begin(&mut self, agent: &AgentId, at: Timestamp) {
        let difficulty = self.subagents.get(agent).and_then(|(_, difficulty)| *difficulty);
        let index = self.jobs.len();
        if agent.is_main() {
            self.turn_starts.push(index);
            self.claims.begin_turn();
        }
        let earlier = self.latest.insert(agent.clone(), index).and_then(|at| self.jobs.get(at));
        let is_fragment = earlier.is_some_and(|job| {
            !agent.is_main()
                || job.status.is_none_or(|it| !it.settles_work() && it != Status::Planned)
        });
        self.jobs.push(JobStats { began: at, difficulty, ..JobStats::default() });
        self.open
            .insert(agent.clone(), OpenJob { index, since: at, is_fragment, ..OpenJob::default() });
    }

    fn end(&mut self, agent: &AgentId, at: Timestamp, end: &TurnEnd) {
        let Some(mut open) = self.open.remove(agent) else { return };
        let has_failed = end.status == Status::Failed && self.claims.is_refuted(agent);
        let passed = (has_failed || end.status == Status::Verified).then_some(!has_failed);
        open.end_run(&mut self.jobs[open.index], at, end.status.is_verdict(), passed);
        let OpenJob { index, signs, .. } = open;
        let role = self.subagents.get(agent).map_or(Role::Main, |(role, _)| *role);
        let (job, turn) = (&mut self.jobs[index], &mut self.turn);
        let led_tasks = role == Role::Main && !turn.tasks.is_empty();
        job.status = Some(end.status);
        job.cause = signs.cause(end, job.blocked > 0, led_tasks);
        let has_worked = end.status == Status::Verified || !end.changed.is_empty();
        let has_ended = job.cause.is_some() || end.status.settles_work();
        if role == Role::Main {
            job.is_task = !led_tasks && has_ended && (has_worked || job.cause.is_some());
            job.is_learnable = job.is_task && !turn.has_delegated;
            return std::mem::take(turn).finish(&mut self.jobs, index, at);
        }
        job.is_task = role == Role::Task && has_ended;
        job.is_attempt = role == Role::Attempt && has_ended;
        job.is_learnable = !role.only_reads();
        turn.has_delegated |= job.is_learnable;
        turn.tasks.extend((role == Role::Task).then_some(index));
        turn.work.extend((role != Role::Reviewer).then_some((job.began, at)));
    }
}

/// Adds the records that count for an agent's latest job, even after that job has ended.
fn add_counts(job: &mut JobStats, record: &Record) {
    match record {
        Record::Attended { milliseconds } => job.attended += *milliseconds as f64 / 1e3,
        Record::Waited { milliseconds, is_answered } => {
            let seconds = *milliseconds as f64 / 1e3;
            job.waited += seconds;
            job.questions += 1;
            job.decisions.extend(is_answered.then_some(seconds));
        }
        Record::CallResult(result) => job.blocked += u32::from(result.is_refusal()),
        Record::Incident(Incident { kind: IncidentKind::Refused, .. }) => job.blocked += 1,
        Record::Summary(reply) => job
            .summaries
            .push_mut(ModelRun { model: reply.model.clone(), ..ModelRun::default() })
            .add(reply),
        _ => {}
    }
}

impl OpenJob {
    fn apply(&mut self, job: &mut JobStats, at: Timestamp, record: &Record) {
        self.signs.apply(record);
        match record {
            Record::Reply(reply) => self.add_reply(job, at, reply),
            Record::Check(run) => {
                job.detection_rate = job.detection_rate.max(chance_to_catch([&run.command]));
            }
            Record::Waited { milliseconds, .. } => self.waited += *milliseconds as f64 / 1e3,
            Record::Incident(incident) => {
                self.is_fragment |= incident.kind != IncidentKind::Refused
            }
            Record::PlanAnswered(PlanAnswer { approved: true, plan, .. }) => {
                self.end_run(job, at, false, None);
                self.is_fragment = false;
                job.difficulty =
                    plan.iter().flat_map(|plan| &plan.tasks).find_map(|task| task.rating());
            }
            Record::Route(route) => {
                if route.from.is_some() {
                    if let Some(run) = self.run(job) {
                        run.was_escalated = route.is_escalation;
                    }
                    let passed = route.is_escalation.then_some(false);
                    self.end_run(job, at, route.is_escalation, passed);
                    self.is_fragment = !route.is_escalation;
                }
                self.effort.clone_from(&route.effort);
            }
            _ => {}
        }
    }

    fn run<'a>(&self, job: &'a mut JobStats) -> Option<&'a mut ModelRun> {
        job.runs.get_mut(self.run?)
    }

    fn add_reply(&mut self, job: &mut JobStats, at: Timestamp, reply: &Reply) {
        if self.run(job).is_some_and(|run| run.model != reply.model) {
            self.end_run(job, at, false, None);
            self.is_fragment = true;
        }
        if self.run.is_none() {
            self.run = Some(job.runs.len());
            job.runs.push(ModelRun {
                model: reply.model.clone(),
                effort: self.effort.clone(),
                ..ModelRun::default()
            });
        }
        if let Some(run) = self.run(job) {
            run.add(reply);
        }
    }

    /// Ends the current run. `is_whole` is true if it was a complete attempt at the task.
    fn end_run(&mut self, job: &mut JobStats, at: Timestamp, is_whole: bool, passed: Option<bool>) {
        let seconds = clock::between(self.since, at).as_secs_f64() - self.waited;
        if let Some(run) = self.run(job) {
            run.seconds = (is_whole && !self.is_fragment).then_some(seconds);
            run.passed = passed;
        }
        (self.run, self.since, self.waited) = (None, at, 0.0);
    }
}

impl TurnStats {
    /// Finishes the turn. `index` is the main agent's job, which has just ended.
    fn finish(self, jobs: &mut [JobStats], index: usize, at: Timestamp) {
        let status = jobs[index].status.unwrap_or(Status::Interrupted);
        // The plan's final checks verify the tasks that had none of their own.
        for task in &self.tasks {
            let own = &mut jobs[*task].status;
            if status == Status::Verified && own.is_some_and(Status::settles_work) {
                *own = Some(status);
            }
        }
        let have_all_passed = self.tasks.iter().all(|task| jobs[*task].cause.is_none());
        let job = &mut jobs[index];
        if !self.tasks.is_empty() {
            job.is_task = status == Status::Failed && have_all_passed;
            let last = self.work.iter().map(|(_, end)| *end).max().filter(|_| status.is_verdict());
            job.final_check_seconds = last.map(|last| length((last, at)));
        }
        job.saved = self.work.iter().copied().map(length).sum::<f64>() - union_length(self.work);
        if let Some((since, estimate, spent)) = self.approved_plan.filter(|_| status.is_verdict()) {
            let waits = self.waits.into_iter().filter(|(_, end)| *end > since).collect();
            let cost = estimate.cost.zip(spent.cost()).map(|(range, cost)| range.holds(cost));
            job.within_estimate =
                (Some(estimate.seconds.holds(length((since, at)) - union_length(waits))), cost);
        }
    }
}

fn length((start, end): TimeSpan) -> f64 {
    clock::between(start, end).as_secs_f64()
}

fn union_length(mut spans: Vec<TimeSpan>) -> f64 {
    spans.sort();
    let mut reached = Timestamp::MIN;
    let fresh = |(start, end): TimeSpan| {
        let seconds = length((start.max(reached), end));
        reached = reached.max(end);
        seconds
    };
    spans.into_iter().map(fresh).sum()
}
