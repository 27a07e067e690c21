//! Gives a sub-agent its worktree: a new one, the one that it had, or one with its work from elsewhere.

use std::sync::Arc;

use crate::engine::halt::Halt;
use crate::engine::services::{
    Executor, Restored, Worktrees, git, no_snapshot, no_worktree, restore_work, run_setup,
    secure_work,
};
use crate::engine::state::AgentState;
use crate::protocol::{MergeBase, ObjectId, Problem, Record, Topic};
use crate::text;

const MAX_NAMED_FILES: usize = 20;

/// Returns `exec` in the agent's worktree, on the machine where `exec` works, and whether the work
/// begins there. A sub-agent that cannot get one fails: it never falls back on the user's folder.
pub async fn enter(
    worktrees: &Arc<Worktrees>,
    exec: &Executor,
    origin: Option<ObjectId>,
) -> Result<(Executor, bool), Halt> {
    let (log, is_on_node) = (exec.log(), exec.dir().node().is_some());
    log.set_waiting("preparing its worktree");
    let status = log.task_status();
    if let Some(base) = status.merge_base {
        match reopen(worktrees, exec).await? {
            here if is_on_node || status.is_work_remote => {
                if let Some(here) =
                    here.as_ref().filter(|_| status.is_kept || !status.is_work_remote)
                {
                    secure_work(here, Vec::new()).await?;
                }
                return Ok((
                    move_in(worktrees, exec, here.filter(|_| !is_on_node), base).await?,
                    false,
                ));
            }
            Some(here) => return Ok((here, false)),
            None => log.record(Record::Restarted)?,
        }
    }
    let origin = origin.ok_or_else(no_snapshot)?;
    let (exec, base) = worktrees.create(exec, log.id().to_string(), origin.clone()).await?;
    log.record(Record::Worktree(MergeBase { origin, base, contested: Vec::new(), work: None }))?;
    Ok((exec, true))
}

/// `exec` in the worktree that its agent has on this machine, if it has one.
pub async fn reopen(
    worktrees: &Arc<Worktrees>,
    exec: &Executor,
) -> Result<Option<Executor>, Problem> {
    let dir =
        worktrees.reopen(exec.log().id().to_string()).await.transpose().map_err(no_worktree)?;
    Ok(dir.map(|dir| exec.in_dir(dir)))
}

/// Writes the journal's copy of the work into the `earlier` worktree or a new one, and tells the model.
async fn move_in(
    worktrees: &Arc<Worktrees>,
    exec: &Executor,
    earlier: Option<Executor>,
    base: MergeBase,
) -> Result<Executor, Halt> {
    let log = exec.log();
    let exec = match earlier {
        Some(earlier) => run_setup(&earlier).await.map(|()| earlier)?,
        None => {
            let (new, _) =
                worktrees.create(exec, log.id().to_string(), base.origin.clone()).await?;
            git::commit_base(new.clone()).await;
            new
        }
    };
    let Restored { base, missing } = restore_work(&exec, base).await?;
    log.record(Record::Worktree(base))?;
    if !log.state(AgentState::has_brief) {
        return Ok(exec);
    }
    let info = exec.dir().info();
    let mut text = format!(
        "You now work in a new copy of the project, at {} on {}. It has your changes up to your last \
         finished call. It lacks your git commits, and what your commands left in ignored files or outside it.",
        info.seen_root.display(),
        info.system
    );
    if !missing.is_empty() {
        text += &format!(
            " Your changes to these files are lost too: {}.",
            text::some_of(&missing, MAX_NAMED_FILES)
        );
    }
    log.close_open_calls()?;
    Ok(log.brief(Topic::Moved, text).map(|()| exec)?)
}
