//! Makes sure that what a pull request says of the checks holds for the files that it gets.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;

use super::work::Work;
use crate::engine::blocking::blocking;
use crate::engine::gates::users_checks;
use crate::engine::halt::Halt;
use crate::engine::jobs::prove::{self, Findings, ProveJob, Trigger};
use crate::engine::jobs::recheck;
use crate::engine::jobs::services::Services;
use crate::engine::services::Executor;
use crate::protocol::{Entry, Mode, Problem, ProveBase, ProveReport, Record, TurnEnd, live_branch};

/// Somebody who waits to read the draft is not kept for a whole search.
const PROVE_TIME_WHILE_WAITED_FOR: Duration = Duration::from_secs(20);

pub fn last_turn_end(exec: &Executor) -> Option<TurnEnd> {
    last_end(exec, |_| true).map(|(end, _)| end)
}

/// Whether the last turn's work may be published with nobody looking. If not, the user is told.
pub fn has_settled_work(exec: &Executor) -> Result<bool, Problem> {
    match last_turn_end(exec).filter(|end| !end.status.settles_work()) {
        None => Ok(true),
        Some(end) => {
            let words =
                format!("No pull request is opened, since the turn ended as {}.", end.status);
            exec.log().notify(words).map(|()| false)
        }
    }
}

/// Runs the checks again if a file has changed since the verdict. Returns whether it did.
pub async fn again_if_outdated(
    services: &Services,
    exec: &Executor,
    work: &Work,
) -> Result<bool, Halt> {
    let verdict = exec.log().state(|state| state.verdict.clone());
    let had_checks = verdict.as_ref().is_some_and(|end| !end.proof.checks.is_empty());
    if !had_checks && users_checks(&services.setup, &services.log).is_empty() {
        return Ok(false);
    }
    let judged = last_end(exec, |end| Some(end) == verdict.as_ref()).map(|(_, at)| at);
    let workspace = services.user_dir.workspace().clone();
    let written = Vec::from_iter(work.written.iter().map(|path| workspace.root().join(path)));
    let is_outdated = blocking(move || {
        let files = workspace.walk(workspace.root(), &workspace.bounds()).map(|it| it.into_path());
        let files = Vec::from_iter(files.chain(written));
        // A folder tells of a file that has been deleted.
        let folders =
            HashSet::<&Path>::from_iter(files.iter().flat_map(|it| it.ancestors().skip(1)));
        let folders = folders.into_iter().filter(|it| it.starts_with(workspace.root()));
        let found = files
            .iter()
            .map(PathBuf::as_path)
            .chain(folders)
            .filter_map(|it| it.symlink_metadata().ok());
        // Unlike the time of modification, this one cannot be set back.
        let changed =
            found.filter_map(|it| Timestamp::new(it.ctime(), it.ctime_nsec() as i32).ok());
        judged.is_none() || changed.max() > judged
    });
    if !is_outdated.await {
        return Ok(false);
    } else if exec.approver().mode() == Mode::Plan {
        let message = "the files have changed since the verdict, and no check runs in plan mode";
        return Err(Problem::state(message, "Switch to another mode first.").into());
    }
    exec.log().notify("The files have changed since the last verdict, so the checks run again.")?;
    recheck::judge(services, exec).await?;
    exec.interrupt().check().map(|()| true)
}

/// Which changed functions a check holds, as far as there is time to find out.
pub async fn prove(
    services: &Services,
    exec: &Executor,
    is_waited_for: bool,
) -> Result<ProveReport, Halt> {
    let (findings, settings) =
        (Arc::new(Findings::new(services.user_dir.clone())), &services.setup.config().prove);
    if findings.is_empty() && settings.background.unwrap_or(true) {
        exec.log().set_waiting("finding what no check holds");
        let max_time = match is_waited_for {
            true => settings.max_time().min(PROVE_TIME_WHILE_WAITED_FOR),
            false => settings.max_time(),
        };
        let job = ProveJob { base: ProveBase::Session, max_time, trigger: Trigger::PullRequest };
        if let Err(Halt::Error(problem)) = prove::run(services, exec, job, &findings).await {
            exec.log().notify(format!("No function was tried: {}.", problem.message))?;
            findings.set(ProveReport::default());
        }
    }
    exec.interrupt().check().map(|()| findings.report())
}

fn last_end(exec: &Executor, is_wanted: impl Fn(&TurnEnd) -> bool) -> Option<(TurnEnd, Timestamp)> {
    let end = |entry: &Entry| match &entry.record {
        Record::TurnEnd(end) if entry.agent.is_main() && is_wanted(end) => {
            Some((end.clone(), entry.at))
        }
        _ => None,
    };
    exec.log().session().bus().history(|all| live_branch(all).filter_map(end).last())
}
