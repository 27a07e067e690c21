//! Finds out which changed functions a check holds, by taking each change away in a scratch worktree.
//!
//! Nothing here asks a model or writes in the user's folder. The result is a series of
//! `Event::Proved`, of which the last is journaled.

mod checks;
mod findings;
mod outcome;
mod progress;
mod request;
mod runner;
mod search;
mod subjects;

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;

pub use findings::Findings;
pub use request::request_for_tests;

use self::checks::Checks;
use self::progress::Progress;
use self::runner::{Baseline, Runner};
use self::search::Search;
use self::subjects::Subjects;
use super::services::Services;
use crate::engine::halt::Halt;
use crate::engine::services::{Executor, Scratch};
use crate::protocol::{Mode, Problem, ProveBase, ProveReport, ProveStop};
use crate::text;
use crate::workspace::project;

/// How much of a failing check's output the user is shown.
const MAX_OUTPUT_BYTES: usize = 2_000;

pub struct ProveJob {
    pub base: ProveBase,
    pub max_time: Duration,
    pub trigger: Trigger,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Trigger {
    /// The user has asked, and is told why if nothing can be tried.
    User,
    /// The main agent has become idle after a verdict in its favour.
    Verdict,
    /// The main agent has become idle otherwise. Nothing is run, and stale evidence is withdrawn.
    Idle,
    /// A description waits for the result.
    PullRequest,
}

/// With a person present, this goes on to follow their edits, and ends only with an interrupt.
pub async fn run(
    services: &Services,
    exec: &Executor,
    job: ProveJob,
    findings: &Arc<Findings>,
) -> Result<(), Halt> {
    let interrupt = exec.interrupt();
    let checks = interrupt.race(Checks::find(exec)).await??;
    let obstacle = obstacle(exec, &checks);
    let may_run = job.trigger != Trigger::Idle && obstacle.is_none();
    if let Some(problem) = obstacle.filter(|_| job.trigger == Trigger::User) {
        return Err(problem.into());
    } else if !may_run && findings.is_empty() {
        return Ok(());
    }
    let subjects = interrupt.race(Subjects::find(services, &job.base)).await??;
    let Some(tree) = subjects.tree.clone().filter(|_| !subjects.all.is_empty()) else {
        findings.set(ProveReport::default());
        return Ok(());
    };
    // While the files and the inputs stay the same, no function is tried twice.
    let has_same_inputs = findings.begin((job.base, checks.clone()));
    let earlier = Some(findings.report()).filter(|it| it.tree == subjects.tree);
    if !may_run {
        findings.set(earlier.filter(|it| it.pending() == 0).unwrap_or_default());
        return interrupt
            .race(follow_edits(exec, job.trigger, findings).join_all())
            .await
            .map(drop);
    }

    let earlier = earlier.filter(|_| has_same_inputs && job.trigger != Trigger::User);
    let mut progress = Progress::new(findings, interrupt, &subjects, earlier, checks.doubt());
    // The task starts at the next wait, by which time this search has published its first report.
    let following = follow_edits(exec, job.trigger, findings);
    let (mut scratch, mut ending) = (None, Ok(None));
    if !progress.open().is_empty() && !checks.safe.is_empty() {
        progress.publish();
        let work = async {
            let (worktrees, scratch, progress) = (&services.worktrees, &mut scratch, &mut progress);
            let (tree, checks, subjects) = (&tree, &checks.safe, &subjects);
            let fresh = || Scratch::new(worktrees, exec, tree.clone());
            let has_passed =
                |stop: &Option<ProveStop>| !matches!(stop, Some(ProveStop::CheckFails { .. }));
            let first = try_all(scratch.insert(fresh().await?), checks, subjects, progress).await?;
            if has_passed(&first) {
                return Ok(first);
            }
            // The check may need a large ignored file.
            let retry = |_| async move {
                try_all(scratch.insert(fresh().await?), checks, subjects, progress).await
            };
            Ok(worktrees.retry_with_large_seeds(retry, has_passed).await?.unwrap_or(first))
        };
        let in_time = interrupt.race(tokio::time::timeout(job.max_time, work)).await;
        ending = in_time.and_then(|it| it.unwrap_or(Ok(Some(ProveStop::OutOfTime))));
    }
    if let Some(scratch) = scratch {
        scratch.remove().await;
    }
    interrupt.check()?;
    progress.finish(ending?);
    interrupt.race(following.join_all()).await.map(drop)
}

/// Dropping the result ends the task.
fn follow_edits(exec: &Executor, trigger: Trigger, findings: &Arc<Findings>) -> JoinSet<()> {
    let follows = exec.setup().attended && trigger != Trigger::PullRequest;
    follows.then(|| findings.clone().follow_edits()).into_iter().collect()
}

/// Why no check can be tried, if that is so.
fn obstacle(exec: &Executor, checks: &Checks) -> Option<Problem> {
    if exec.approver().mode() == Mode::Plan {
        return Some(Problem::config("no check runs in plan mode", "Switch to auto or ask."));
    }
    checks.is_empty().then(|| {
        let usual = project::usual_check(&exec.setup().workspace).unwrap_or("CMD".into());
        let hint = format!("Name the project's tests, as in --check {}.", text::shell_word(&usual));
        Problem::config("no check is set", hint)
    })
}

async fn try_all(
    scratch: &Scratch,
    checks: &[String],
    subjects: &Subjects,
    progress: &mut Progress,
) -> Result<Option<ProveStop>, Halt> {
    let (runner, mut baselines) = (Runner::new(scratch, subjects), Vec::new());
    for command in checks {
        progress.count_run();
        match runner.baseline(command).await? {
            Ok(baseline) => baselines.push(baseline),
            Err(output) => {
                let output = text::tail(output.trim_end(), MAX_OUTPUT_BYTES).to_owned();
                return Ok(Some(ProveStop::CheckFails { command: command.clone(), output }));
            }
        }
    }
    // Tests go first: what they hold need not be tried with a linter.
    baselines.sort_by_key(|baseline| !baseline.has_tests());
    let (has_tests, count) = (baselines.iter().any(Baseline::has_tests), baselines.len());
    for (index, baseline) in baselines.into_iter().enumerate() {
        progress.begin_check(index + 1 == count);
        let may_be_linter = has_tests && !baseline.has_tests();
        Search::new(&runner, baseline, may_be_linter, subjects, progress).run().await?;
    }
    Ok(None)
}
