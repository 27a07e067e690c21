//! Tries one task several ways at once, each in a worktree, and ranks them by checks and a figure.
//!
//! An attempt's work goes into the store and never into the user's folder, until it is adopted.

mod flags;
mod measure;
mod rounds;

use super::Mandate;
use super::roll::Standing;
use crate::engine::agent::{Agent, Halt};
use crate::engine::{blocking, review};
use crate::plan::{Task, TaskState};
use crate::protocol::{
    Chooser, EntryId, Figures, Layer, Measure, Member, Message, Mode, ObjectId, Problem, Quest,
    Record, Role, Status, Topic, Trial, Way, WaypointKind,
};
use crate::text;

const LONGEST_CONTEXT: usize = 4_000;

/// What attempts are judged by.
struct Terms {
    brief: String,
    checks: Vec<String>,
    /// Another check was not allowed to run.
    withheld: bool,
    measure: Option<Measure>,
}

/// What they start from.
struct Start {
    tree: ObjectId,
    since: EntryId,
    from: Option<EntryId>,
    notes: Vec<String>,
    /// Where they are known already.
    figures: Option<Figures>,
}

impl Agent {
    pub async fn explore(&mut self, quest: Quest) -> Result<(Status, String), Halt> {
        if self.mode() == Mode::Plan {
            return Ok((Status::Unverified, "nothing is tried in plan mode".into()));
        }
        let terms = self.terms().await?;
        self.verifier.acted = true;
        self.rounds.merge_target = self.merge_target(&[])?;
        if quest.in_rounds {
            return self.work_in_rounds(&terms, quest.ways).await;
        }
        let start = self.start_of(quest.from).await?;
        let trials = self.try_ways(&terms, &terms.brief, quest.ways, start).await?;
        self.brief(Topic::Reports, account(&trials))?;
        let passed = trials.iter().filter(|(_, trial)| trial.fault.is_none()).count();
        let tally = format!("{passed} of {} passed", text::count(trials.len(), "attempt"));
        let best = trials.iter().find(|(_, trial)| trial.is_best);
        match best {
            _ if self.session.is_attended() && passed > 0 => {
                Ok((Status::Unverified, format!("{tally}; none is adopted yet")))
            }
            None if passed > 0 => {
                Ok((Status::Failed, format!("{tally}, but only by changing what judges them")))
            }
            None => Ok((Status::Failed, tally)),
            Some((id, trial)) => {
                if self.session.setup.attended {
                    let (question, answer) =
                        ("Adopt which attempt?".into(), trial.attempt.to_string());
                    self.record(Record::Decision { question, answer, by: Chooser::Default })?;
                }
                self.adopt_trial(*id).await?;
                if terms.measure.as_ref().is_some_and(|measure| !rounds::beats(trial, measure)) {
                    self.notify("The best attempt's figure is no clear improvement. `reins undo` takes it back.")?;
                }
                let (status, reason) = self.verify_as_it_stands().await?;
                Ok((status, format!("{} adopted; {reason}", trial.attempt)))
            }
        }
    }

    async fn terms(&self) -> Result<Terms, Halt> {
        let brief = self.state(|state| {
            let last = state
                .messages
                .iter()
                .rev()
                .filter_map(Message::reply)
                .find(|reply| !reply.text.trim().is_empty());
            let said = last.map(|reply| {
                format!(
                    "\n\n# What the user was last told\n{}",
                    text::clip(&reply.text, LONGEST_CONTEXT)
                )
            });
            state.essentials.open.join("\n\n") + &said.unwrap_or_default()
        });
        let measure = self.session.state(|state| state.measure.clone());
        let (checks, withheld) = self.checks_due(true).await?;
        Ok(Terms { brief, checks, withheld, measure })
    }

    async fn start_of(&self, from: Option<EntryId>) -> Result<Start, Halt> {
        self.track().await?;
        let tree = self.unless_interrupted(self.snapshot()).await??;
        let trial = from.and_then(|id| match &self.session.waypoints().get(id)?.shown.kind {
            WaypointKind::Attempt(trial) => Some(trial.clone()),
            _ => None,
        });
        let start = match trial {
            Some(trial) => Some(Start {
                tree: trial.span.1,
                since: trial.since,
                from,
                notes: trial.notes,
                figures: None,
            }),
            None => tree.zip(self.session.head()).map(|(tree, since)| Start {
                tree,
                since,
                from: None,
                notes: self.session.notes(&self.id),
                figures: None,
            }),
        };
        Ok(start.ok_or_else(|| {
            Problem::state(
                "attempts need a snapshot of the workspace",
                "Have git ignore its large folders.",
            )
        })?)
    }

    async fn adopt_trial(&mut self, id: EntryId) -> Result<(), Halt> {
        self.wait_for_git(&self.rounds.merge_target).await?;
        match self.session.waypoints().get(id).map(|point| point.target.clone()) {
            Some(target) => Ok(self.adopt_attempt(target, false).await?),
            None => Err(Problem::new(Layer::State, "the attempt was pruned", "Try again.").into()),
        }
    }

    /// Runs them, measures them, and records what came of each.
    async fn try_ways(
        &mut self,
        terms: &Terms,
        brief: &str,
        ways: Vec<Way>,
        start: Start,
    ) -> Result<Vec<(EntryId, Trial)>, Halt> {
        let earlier = self
            .session
            .state(|state| state.roles.values().filter(|role| **role == Role::Attempt).count());
        let member = |(at, way): (usize, &Way)| {
            let title = text::fit(if way.approach.is_empty() { brief } else { &way.approach }, 60);
            let brief =
                super::briefs::attempt(brief, at + 1, ways.len(), way, terms.measure.as_ref());
            let task = Task {
                id: format!("attempt-{}", earlier + at + 1),
                title,
                brief,
                checks: terms.checks.clone(),
                ..Task::default()
            };
            Member {
                model: way.model.clone(),
                origin: Some(start.tree.clone()),
                ..Member::new(Role::Attempt, task)
            }
        };
        let members = self.enlist(ways.iter().enumerate().map(member))?;
        if !start.notes.is_empty() {
            for member in &members {
                self.session.record(&member.agent, Record::Notes { notes: start.notes.clone() })?;
            }
        }
        let outcome = self.judge_attempts(terms, &members, ways, start).await;
        self.session.give_up_on(&members)?;
        let session = self.session.clone();
        blocking(move || {
            for member in members {
                session.worktree(&member.agent.to_string()).remove(&session.setup.home);
            }
        })
        .await;
        outcome
    }

    async fn judge_attempts(
        &mut self,
        terms: &Terms,
        members: &[Member],
        ways: Vec<Way>,
        start: Start,
    ) -> Result<Vec<(EntryId, Trial)>, Halt> {
        let mut faults = Vec::new();
        let mut ended = self.drive(members, &Mandate::default(), &mut faults).await;
        let mut trials = Vec::new();
        for (member, way) in members.iter().zip(ways) {
            trials.extend(self.trial(terms, member, way, &start).await?);
        }
        // What was done before an interrupt can still be looked at, and adopted.
        if let (Ok(()), Some(measure)) = (&ended, &terms.measure) {
            ended = self.measure_all(measure, &mut trials, start).await;
        }
        flags::excuse_common(&mut trials);
        let best = best(&trials, terms.measure.as_ref()).filter(|_| ended.is_ok());
        let mut recorded = Vec::new();
        for (at, trial) in trials.into_iter().enumerate() {
            let trial = Trial { is_best: best == Some(at), ..trial };
            self.record(Record::Trial(trial.clone().into()))?;
            recorded.extend(self.session.head().map(|id| (id, trial)));
        }
        match faults.pop() {
            Some((_, problem)) if faults.len() + 1 == members.len() => Err(problem.into()),
            _ => ended.map(|()| recorded),
        }
    }

    /// `None` for one that never began.
    async fn trial(
        &self,
        terms: &Terms,
        member: &Member,
        way: Way,
        start: &Start,
    ) -> Result<Option<Trial>, Problem> {
        let Some(Standing { state, report: Some(report), offered: changes, .. }) =
            self.session.standing_of(&member.agent)
        else {
            return Ok(None);
        };
        let (store, from, brief) =
            (self.session.store.clone(), start.tree.clone(), terms.brief.clone());
        let mut commands = terms.checks.clone();
        commands.extend(terms.measure.as_ref().map(|it| it.command.clone()));
        let (tree, lines, flagged) = blocking(move || {
            let lines = review::diffs(&store, &changes)
                .fold((0, 0), |sum, diff| (sum.0 + diff.stat.added, sum.1 + diff.stat.removed));
            (store.amend(&from, &changes), lines, flags::of(&store, &changes, &commands, &brief))
        })
        .await;
        let tree = tree.map_err(|error| {
            Problem::state(format!("an attempt cannot be stored: {error}"), "Free some disk space.")
        })?;
        let fault = match state {
            TaskState::Accepted if tree == start.tree => Some("it changed nothing".to_owned()),
            TaskState::Accepted => None,
            _ if report.reason.is_empty() => Some("it was interrupted".to_owned()),
            _ => Some(report.reason),
        };
        Ok(Some(Trial {
            attempt: member.agent.clone(),
            way,
            fault,
            flagged,
            figures: Figures::default(),
            figures_before: Figures::default(),
            is_best: false,
            lines,
            cost: report.cost,
            milliseconds: report.milliseconds,
            span: (start.tree.clone(), tree),
            since: start.since,
            from: start.from,
            notes: self.session.notes(&member.agent),
        }))
    }
}

/// By its figure, and then by the smaller diff.
fn best(trials: &[Trial], measure: Option<&Measure>) -> Option<usize> {
    let rank = |trial: &Trial| {
        let figure = trial.figures.median().unwrap_or(0.0);
        (
            if measure.is_some_and(|it| it.maximize) { -figure } else { figure },
            trial.lines.0 + trial.lines.1,
        )
    };
    let eligible = trials.iter().enumerate().filter(|(_, trial)| trial.objection().is_none());
    eligible
        .map(|(at, trial)| (at, rank(trial)))
        .min_by(|(_, a), (_, b)| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)))
        .map(|(at, _)| at)
}

fn account(trials: &[(EntryId, Trial)]) -> String {
    let trials = || trials.iter().map(|(_, trial)| trial);
    let before = trials()
        .find_map(|trial| trial.figures_before.words())
        .map(|figure| format!("Before: {figure}"));
    let objections =
        trials().filter_map(|trial| Some(format!("{}: {}", trial.attempt, trial.objection()?)));
    let rows = Trial::table(trials()).into_iter().chain(before).chain(objections);
    format!(
        "Sub-agents made these attempts. Only one that is adopted is in the workspace.\n\n{}",
        rows.collect::<Vec<_>>().join("\n")
    )
}
