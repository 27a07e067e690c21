//! `--loop`: one fresh context after another, which share only the task, the pins and the notes.

use std::collections::HashSet;

use super::batch::Attempts;
use super::measure;
use crate::engine::checks::without_noise;
use crate::engine::gates::verify_user_dir;
use crate::engine::halt::Halt;
use crate::engine::jobs::{briefs, launcher, tasks};
use crate::engine::services::notes::{self, MAX_NOTE_BYTES};
use crate::engine::services::{AgentLog, Executor};
use crate::engine::state::TaskStatus;
use crate::engine::task::Verdict;
use crate::plan::{Task, TaskState};
use crate::protocol::{
    Approach, AttemptResult, Measure, Problem, Role, Samples, Status, SubagentSpec, Topic,
};
use crate::text;

/// The loop ends after this many rounds in a row that leave no new files, or no better figure.
const MAX_IDLE_ROUNDS: usize = 3;
/// The loop also ends after this many rounds in a row that fail in the same words.
const MAX_SAME_FAILURES: usize = 6;

pub async fn run(attempts: &Attempts<'_>, approaches: Vec<Approach>) -> Result<Verdict, Halt> {
    let mut lines = Vec::new();
    let outcome = match &attempts.measure {
        Some(measure) => improve(attempts, measure, approaches, &mut lines).await,
        None if attempts.checks.commands.is_empty() => {
            let hint = "Give it a --check, or --minimize or --maximize.";
            return Err(Problem::config("a loop has nothing to work toward", hint).into());
        }
        None => until_checks_pass(attempts, &mut lines).await,
    };
    attempts.exec.log().brief(
        Topic::Reports,
        format!("Sub-agents worked on this in rounds.\n\n{}", lines.join("\n")),
    )?;
    outcome
}

/// Works in the user's folder, where each round finds the work of those before it.
/// `lines` gets a line for each round.
async fn until_checks_pass(
    attempts: &Attempts<'_>,
    lines: &mut Vec<String>,
) -> Result<Verdict, Halt> {
    let Attempts { services, exec, brief, checks, .. } = attempts;
    let (start, mut seen) = (exec.tracker().mark().await?, HashSet::from([Vec::new()]));
    let (mut idle, mut same_failures, mut failure) = (0, 0, String::new());
    for round in 1..=services.setup.max_rounds {
        let task = Task {
            id: format!("round-{round}"),
            title: text::fit(brief, 60),
            brief: briefs::round(brief, round, &failure),
            checks: checks.commands.clone(),
            ..Task::default()
        };
        let specs = tasks::register(exec.log(), [SubagentSpec::new(Role::Round, task)])?;
        let Some(log) = specs.first().map(|spec| services.log.of(spec.agent.clone())) else {
            break;
        };
        let given = notes::of(exec.log());
        notes::set(&log, given.clone())?;
        let mut end = launcher::run_once(services, exec, &specs).await?;
        notes::merge(exec.log(), &given, notes::of(&log))?;
        let TaskStatus { state, report, failures, .. } =
            services.log.state(|it| it.tasks.status(log.id()));
        let report = report.unwrap_or_default();
        lines.push(format!(
            "Round {round}: {}. {}",
            report.reason,
            text::fit_whole(&report.summary, 300)
        ));
        end.check()?;
        if let Some((_, problem)) = end.faults.pop() {
            return Err(problem.into());
        } else if state == TaskState::Blocked {
            return Ok(Verdict::new(Status::Blocked, report.reason));
        } else if let Some(end) =
            log.state(|it| it.verdict.clone()).filter(|_| state == TaskState::Accepted)
        {
            let verdict = if checks.has_withheld {
                verify_user_dir(exec, &services.trials).await?
            } else {
                end.into()
            };
            return Ok(Verdict {
                reason: format!("{} in round {round}", verdict.reason),
                ..verdict
            });
        }
        let changes = exec.tracker().changes_since(start.clone()).await?;
        idle = if changes.is_none_or(|changes| seen.insert(changes)) { 0 } else { idle + 1 };
        same_failures =
            if without_noise(&failures) == without_noise(&failure) { same_failures + 1 } else { 1 };
        failure = failures;
        if idle == MAX_IDLE_ROUNDS || same_failures == MAX_SAME_FAILURES {
            return Ok(Verdict::failed(format!(
                "{}, and the rounds make no more progress",
                report.reason
            )));
        }
    }
    Err(out_of_rounds(exec))
}

/// Works in worktrees, from which only an improvement is adopted.
async fn improve(
    attempts: &Attempts<'_>,
    measure: &Measure,
    approaches: Vec<Approach>,
    lines: &mut Vec<String>,
) -> Result<Verdict, Halt> {
    let (exec, trials) = (attempts.exec, &attempts.services.trials);
    let approaches = if approaches.is_empty() { vec![Approach::default()] } else { approaches };
    let passes = attempts.checks_pass_now().await?;
    let (mut to_beat, mut idle, mut kept) = ((!passes).then(Samples::default), 0, 0);
    for round in 1..=exec.setup().max_rounds {
        let mut start = attempts.start(None).await?;
        start.samples.clone_from(&to_beat);
        let goal = to_beat
            .as_ref()
            .and_then(Samples::words)
            .map(|figure| format!("The figure to beat is {figure}."));
        let brief = briefs::round(&attempts.brief, round, "") + " " + &goal.unwrap_or_default();
        let results = attempts.run_batch(&brief, approaches.clone(), start).await?;
        to_beat = to_beat.or_else(|| {
            results.iter().map(|(_, it)| it.samples_before.clone()).find(|it| !it.0.is_empty())
        });
        let winner =
            results.iter().find(|(_, it)| it.is_best && measure::is_improvement(it, measure));
        if let Some((id, result)) = winner {
            attempts.adopt(*id).await?;
            to_beat = Some(result.samples.clone());
            kept += 1;
            let [now, before] = [&result.samples, &result.samples_before]
                .map(|it| it.words().unwrap_or("no figure".into()));
            lines.push(format!("Round {round}: kept, with {now} after {before}."));
        }
        for (_, loser) in
            results.iter().filter(|(id, _)| winner.is_none_or(|(winner, _)| winner != id))
        {
            lines.push(note_lesson(exec.log(), round, loser)?);
        }
        if let Some(verdict) = attempts.blocked(&results) {
            return Ok(verdict);
        }
        idle = if winner.is_some() { 0 } else { idle + 1 };
        if idle == MAX_IDLE_ROUNDS {
            let figure = to_beat
                .and_then(|it| it.words())
                .map(|figure| format!(", at {figure}"))
                .unwrap_or_default();
            let lead = format!("{kept} of {} kept{figure}", text::count(round as usize, "round"));
            return Ok(verify_user_dir(exec, trials).await?.after(&lead));
        }
    }
    Err(out_of_rounds(exec))
}

/// A losing attempt's notes go with its code. This adds one on what it tried, so that no later round
/// tries that again.
fn note_lesson(log: &AgentLog, round: u32, loser: &AttemptResult) -> Result<String, Problem> {
    let report =
        log.session().state(|it| it.tasks.status(&loser.attempt)).report.unwrap_or_default();
    let no_gain =
        || format!("{} is no clear improvement", loser.samples.words().unwrap_or_default());
    let why = loser.objection().unwrap_or_else(no_gain);
    let lesson = format!(
        "Round {round}: not kept, since {why}. It said: {}",
        text::fit_whole(&report.summary, 300)
    );
    let mut all = notes::of(log);
    all.push(text::head(&lesson, MAX_NOTE_BYTES).to_owned());
    notes::set(log, notes::latest_that_fit(all)).map(|()| lesson)
}

fn out_of_rounds(exec: &Executor) -> Halt {
    let rounds = text::count(exec.setup().max_rounds as usize, "round");
    Halt::Limit(format!("stopped after {rounds}; --max-rounds raises the limit"))
}
