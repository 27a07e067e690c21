//! What the checks' results are worth. Only checks that Reins ran itself, on the files as they now
//! stand, and that its experiments do not put in doubt, make work `verified`.

use std::sync::Arc;

use super::check_list::CheckList;
use crate::engine::checks::{CheckRun, CheckRunner, Checked, Doubt, Trials, examine};
use crate::engine::halt::Halt;
use crate::engine::services::{Executor, Mark};
use crate::engine::task::Verdict;
use crate::protocol::{EndCause, EntryId, Proof, Status};
use crate::text;

/// The failures that the work answers for.
pub fn own_failures<'a>(checked: &'a Checked, checks: &CheckList) -> Vec<&'a CheckRun> {
    let is_own = |it: &&CheckRun| checks.is_goal(&it.run.command) || !it.failed_alike_before();
    checked.failures().filter(is_own).collect()
}

/// The verdict before any experiment.
pub fn of(checked: &Checked, checks: &CheckList) -> Verdict {
    let commands =
        |runs: &[&CheckRun]| Vec::from_iter(runs.iter().map(|it| it.run.command.clone()));
    let (own, all) = (own_failures(checked, checks), Vec::from_iter(checked.failures()));
    let verdict = if !own.is_empty() {
        Verdict::failed(format!("{} did not pass", name_or_count(&commands(&own))))
    } else if !all.is_empty() {
        let reason =
            format!("{} failed in the same way before the work", name_or_count(&commands(&all)));
        Verdict::unverified(reason).caused_by(EndCause::FailedBefore)
    } else if checks.has_withheld {
        Verdict::unverified("a check of the plan's was not allowed to run")
            .caused_by(EndCause::CheckWithheld)
    } else if !checked.unsettled.is_empty() {
        let paths = text::some_of(&checked.unsettled, 3);
        Verdict::unverified(format!(
            "{paths} kept changing while the checks ran; what they write belongs in .gitignore"
        ))
        .caused_by(EndCause::Inconclusive)
    } else if checks.commands.is_empty() {
        Verdict::unverified("no check is set; --check adds one")
    } else {
        Verdict::new(Status::Verified, format!("{} passed", name_or_count(&checks.commands)))
    };
    Verdict { proof: Proof { checks: checked.evidence(), ..Proof::default() }, ..verdict }
}

/// Puts a `verified` to the experiments. Also returns what the agent should hear, if they raise a doubt.
pub async fn prove(
    exec: &Executor,
    trials: &Trials,
    mut checked: Checked,
    verdict: Verdict,
) -> Result<(Verdict, Option<String>), Halt> {
    if verdict.status != Status::Verified {
        return Ok((verdict, None));
    }
    let doubt = examine(exec, trials, &mut checked).await?;
    let checks = checked.evidence();
    if let Some(Doubt { cause, reason, advice, changed_tests }) = doubt {
        let proof = Proof { checks, changed_tests };
        return Ok((Verdict { proof, ..Verdict::unverified(reason).caused_by(cause) }, advice));
    }
    let is_idle =
        exec.log().id().is_main() && !checked.has_work() && has_changed_nothing(exec).await?;
    if !is_idle && is_lone_task_untouched(exec).await? {
        let verdict = Verdict::unverified("the task changed none of its files")
            .caused_by(EndCause::Inconclusive);
        return Ok((Verdict { proof: Proof { checks, ..Proof::default() }, ..verdict }, None));
    }
    let status = if is_idle { Status::Unchanged } else { Status::Verified };
    Ok((Verdict { status, proof: Proof { checks, ..Proof::default() }, ..verdict }, None))
}

/// The verdict on the user's folder, where there is no worker to send back.
pub async fn verify_user_dir(exec: &Executor, trials: &Arc<Trials>) -> Result<Verdict, Halt> {
    let checks = CheckList::after_changes(exec).await?;
    let checked = checks.run(&mut CheckRunner::new(exec, trials)).await?;
    let verdict = of(&checked, &checks);
    Ok(prove(exec, trials, checked, verdict).await?.0)
}

/// Whether the main agent has a plan of one task that lists files, and has changed nothing for it.
pub(super) async fn is_lone_task_untouched(exec: &Executor) -> Result<bool, Halt> {
    let (task, approval) =
        exec.log().state(|state| (state.plan.lone_task(), state.plan.approved_at()));
    let start = approval.filter(|_| task.is_some_and(|task| !task.files.is_empty()));
    Ok(exec.tracker().changes_since(start.map(Mark::After)).await?.is_some_and(|it| it.is_empty()))
}

/// Whether no agent of this session has changed a file. False if that is unknown.
async fn has_changed_nothing(exec: &Executor) -> Result<bool, Halt> {
    let changes = exec.tracker().changes_since(Some(Mark::After(EntryId::default()))).await?;
    let has_edited = exec.log().session().state(|state| state.history.ignored_writes > 0);
    Ok(changes.is_some_and(|changes| changes.is_empty()) && !has_edited)
}

/// The commands and their output, for a model.
pub fn describe_failures(failures: &[&CheckRun]) -> String {
    let describe = |check: &&CheckRun| {
        let remark = if check.failed_alike_before() {
            "It failed in the same way before your work.\n"
        } else {
            ""
        };
        check.run.for_model() + remark
    };
    failures.iter().map(describe).collect()
}

fn name_or_count(commands: &[String]) -> String {
    match commands {
        [only] => text::quote(only),
        several => text::count(several.len(), "check"),
    }
}
