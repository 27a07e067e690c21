//! `--loop`: one fresh context after another, which share only the task, the pins and the notes.

use std::collections::HashSet;

use super::{Start, Terms};
use crate::engine::agent::{Agent, Halt};
use crate::engine::crew::{Mandate, briefs};
use crate::engine::notes::{LONGEST_NOTE, within_budget};
use crate::engine::verify::Finding;
use crate::plan::{Task, TaskState};
use crate::protocol::{Figures, Measure, Member, Problem, Record, Role, Status, Topic, Trial, Way};
use crate::text;

/// The loop ends after this many rounds in a row that leave no new files, or no better figure.
const MOST_IDLE: usize = 3;
/// And after this many that fail in the same words.
const MOST_ALIKE: usize = 6;

impl Agent {
    pub(super) async fn work_in_rounds(
        &mut self,
        terms: &Terms,
        ways: Vec<Way>,
    ) -> Result<(Status, String), Halt> {
        let mut log = Vec::new();
        let outcome = match &terms.measure {
            Some(measure) => self.improve(terms, measure, ways, &mut log).await,
            None if terms.checks.is_empty() => {
                return Err(Problem::config(
                    "a loop has nothing to work toward",
                    "Give it a --check, or --minimize or --maximize.",
                )
                .into());
            }
            None => self.work_toward_checks(terms, &mut log).await,
        };
        self.brief(
            Topic::Reports,
            format!("Sub-agents worked on this in rounds.\n\n{}", log.join("\n")),
        )?;
        outcome
    }

    /// In the user's folder, where each round finds the work of those before it.
    async fn work_toward_checks(
        &mut self,
        terms: &Terms,
        log: &mut Vec<String>,
    ) -> Result<(Status, String), Halt> {
        let (start, mut seen) = (self.mark().await?, HashSet::from([Vec::new()]));
        let (mut idle, mut alike, mut failure) = (0, 0, String::new());
        for round in 1..=self.session.setup.max_rounds {
            let brief = briefs::round(&terms.brief, round, &failure);
            let task = Task {
                id: format!("round-{round}"),
                title: text::fit(&terms.brief, 60),
                brief,
                checks: terms.checks.clone(),
                ..Task::default()
            };
            let members = self.enlist([Member::new(Role::Round, task)])?;
            let Some(agent) = members.first().map(|member| &member.agent) else { break };
            let notes = self.session.notes(&self.id);
            if !notes.is_empty() {
                self.session.record(agent, Record::Notes { notes: notes.clone() })?;
            }
            let mut faults = Vec::new();
            let ended = self.drive(&members, &Mandate::default(), &mut faults).await;
            self.session.give_up_on(&members)?;
            if self.session.notes(agent) != notes {
                self.record(Record::Notes { notes: self.session.notes(agent) })?;
            }
            let Some(standing) = self.session.standing_of(agent) else {
                break;
            };
            let report = standing.report.unwrap_or_default();
            log.push(format!(
                "Round {round}: {}. {}",
                report.reason,
                text::fit_whole(&report.summary, 300)
            ));
            ended?;
            if let Some((_, problem)) = faults.pop() {
                return Err(problem.into());
            } else if standing.state == TaskState::Accepted {
                let (status, reason) = Finding::Passed.verdict(&terms.checks, terms.withheld, true);
                return Ok((status, format!("{reason} in round {round}")));
            }
            let has_new_files =
                self.changes_since(start.clone()).await?.is_none_or(|changes| seen.insert(changes));
            let fails_alike = without_times(&standing.failures) == without_times(&failure);
            idle = if has_new_files { 0 } else { idle + 1 };
            alike = if fails_alike { alike + 1 } else { 1 };
            failure = standing.failures;
            if idle == MOST_IDLE || alike == MOST_ALIKE {
                return Ok((
                    Status::Failed,
                    format!("{}, and the rounds make no more progress", report.reason),
                ));
            }
        }
        Err(self.out_of_rounds())
    }

    /// In worktrees, from which only an improvement is adopted.
    async fn improve(
        &mut self,
        terms: &Terms,
        measure: &Measure,
        ways: Vec<Way>,
        log: &mut Vec<String>,
    ) -> Result<(Status, String), Halt> {
        let ways = if ways.is_empty() { vec![Way::default()] } else { ways };
        // A figure of code that fails its checks is no mark to beat.
        let is_sound = matches!(self.examine(&terms.checks).await?, Finding::Passed);
        let mut record = (!is_sound).then(Figures::default);
        let (mut idle, mut kept) = (0, 0);
        for round in 1..=self.session.setup.max_rounds {
            let start = Start { figures: record.clone(), ..self.start_of(None).await? };
            let mark = record
                .as_ref()
                .and_then(Figures::words)
                .map(|figure| format!("The figure to beat is {figure}."));
            let brief = briefs::round(&terms.brief, round, "") + " " + &mark.unwrap_or_default();
            let trials = self.try_ways(terms, &brief, ways.clone(), start).await?;
            record = record.or_else(|| {
                trials
                    .iter()
                    .map(|(_, it)| it.figures_before.clone())
                    .find(|figures| !figures.0.is_empty())
            });
            let winner = trials.iter().find(|(_, trial)| trial.is_best && beats(trial, measure));
            if let Some((id, trial)) = winner {
                self.adopt_trial(*id).await?;
                record = Some(trial.figures.clone());
                kept += 1;
                let [now, before] = [&trial.figures, &trial.figures_before]
                    .map(|it| it.words().unwrap_or("no figure".into()));
                log.push(format!("Round {round}: kept, with {now} after {before}."));
            }
            for (_, trial) in
                trials.iter().filter(|(id, _)| winner.is_none_or(|(winner, _)| winner != id))
            {
                log.push(self.learn_from(round, trial)?);
            }
            idle = if winner.is_some() { 0 } else { idle + 1 };
            if idle == MOST_IDLE {
                let (status, reason) = self.verify_as_it_stands().await?;
                let figure = record
                    .and_then(|it| it.words())
                    .map(|figure| format!(", at {figure}"))
                    .unwrap_or_default();
                return Ok((
                    status,
                    format!(
                        "{kept} of {} kept{figure}; {reason}",
                        text::count(round as usize, "round")
                    ),
                ));
            }
        }
        Err(self.out_of_rounds())
    }

    /// Its own notes go with its code. One says what was tried, so that no later round tries it again.
    fn learn_from(&self, round: u32, trial: &Trial) -> Result<String, Problem> {
        let report = self.session.standing_of(&trial.attempt).and_then(|it| it.report);
        let summary = report.unwrap_or_default().summary;
        let why = trial.objection().unwrap_or_else(|| {
            format!("{} is no clear improvement", trial.figures.words().unwrap_or_default())
        });
        let lesson = format!(
            "Round {round}: not kept, since {why}. It said: {}",
            text::fit_whole(&summary, 300)
        );
        let mut notes = self.session.notes(&self.id);
        notes.push(text::head(&lesson, LONGEST_NOTE).to_owned());
        self.record(Record::Notes { notes: within_budget(notes) }).map(|()| lesson)
    }

    fn out_of_rounds(&self) -> Halt {
        let rounds = text::count(self.session.setup.max_rounds as usize, "round");
        Halt::Limit(format!("stopped after {rounds}; --max-rounds raises the limit"))
    }
}

/// By more than either measurement's own spread.
pub fn beats(trial: &Trial, measure: &Measure) -> bool {
    let Some((now, before)) = trial.figures.median().zip(trial.figures_before.median()) else {
        return true;
    };
    let noise = [&trial.figures, &trial.figures_before]
        .into_iter()
        .filter_map(Figures::spread)
        .fold(0.0, f64::max);
    (if measure.maximize { now - before } else { before - now }) > noise
}

/// Times differ from run to run, and counts of failures show progress.
fn without_times(output: &str) -> Vec<&str> {
    output
        .split_whitespace()
        .filter(|word| !(word.contains('.') && word.contains(|c: char| c.is_ascii_digit())))
        .collect()
}
