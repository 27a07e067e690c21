//! Gives a sub-agent its worktree: a new one, the one that it had, or one with its work from elsewhere.

use std::sync::Arc;

use crate::engine::halt::Halt;
use crate::engine::services::{Executor, Worktrees, git, no_worktree, restore_work};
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
    let log = exec.log();
    log.set_waiting("preparing its worktree");
    let status = log.session().state(|state| state.tasks.status(log.id()));
    match status.merge_base {
        Some(base) if status.is_work_remote => {
            return Ok((move_in(worktrees, exec, base).await?, false));
        }
        Some(_) => match worktrees.reopen(log.id().to_string()).await {
            Some(dir) => return Ok((exec.in_dir(dir.map_err(no_worktree)?), false)),
            None => log.record(Record::Restarted)?,
        },
        None => {}
    }
    let origin = origin.ok_or_else(no_snapshot)?;
    let (exec, base) = worktrees.create(exec, log.id().to_string(), origin.clone()).await?;
    log.record(Record::Worktree(MergeBase { origin, base, contested: Vec::new() }))?;
    Ok((exec, true))
}

pub fn no_snapshot() -> Problem {
    no_worktree("the workspace has no snapshot".into())
}

/// Makes a worktree with the work that the journal has, and tells the model what it lacks.
async fn move_in(
    worktrees: &Arc<Worktrees>,
    exec: &Executor,
    base: MergeBase,
) -> Result<Executor, Halt> {
    let log = exec.log();
    let (exec, _) = worktrees.create(exec, log.id().to_string(), base.origin.clone()).await?;
    git::commit_base(exec.clone()).await;
    let missing = restore_work(worktrees, &exec).await?;
    // From here on, a worktree on this machine is what holds the work.
    if exec.dir().node().is_none() {
        log.record(Record::Worktree(base))?;
        exec.tracker().snapshot().await?;
    }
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
