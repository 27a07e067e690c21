//! Runs the user's `setup` command in a session's worktree, before the first work there.

use crate::config::SessionWorktree;
use crate::engine::blocking::blocking;
use crate::engine::halt::Halt;
use crate::engine::services::Executor;
use crate::protocol::{Mode, Problem, Record};
use crate::text;

/// Does nothing outside a worktree, or in plan mode, where nothing may be written.
pub async fn set_up(exec: &Executor) -> Result<(), Problem> {
    let (setup, log, tracker) = (exec.setup(), exec.log(), exec.tracker());
    let command = setup.config().worktree.setup.as_ref().filter(|_| setup.origin.is_some());
    let Some(command) = command.filter(|_| exec.approver().mode() != Mode::Plan) else {
        return Ok(());
    };
    let tree = SessionWorktree::around(&setup.home, &setup.workspace);
    let Some(mut tree) = tree.filter(|tree| !tree.is_set_up) else { return Ok(()) };

    let before = tracker.snapshot().await?;
    let run = match exec.run_check(command).await {
        Ok((run, _)) => run,
        Err(Halt::Error(problem) | Halt::Held(problem)) => {
            return log.record(Record::Error(problem));
        }
        // The turn that follows meets the same end, and reports it.
        Err(Halt::Interrupted | Halt::Limit(_)) => return Ok(()),
    };
    tree.is_set_up = run.ok;
    log.record(Record::Setup(run))?;
    if !tree.is_set_up {
        let command = text::quote(command);
        log.notify(format!(
            "{command} failed, and runs again before the next turn. It is `setup` under [worktree]."
        ))?;
    }
    let (after, store) = (tracker.snapshot().await?, tracker.store().clone());
    blocking(move || {
        // What the command made is no work, so it joins the base.
        if let (Some(before), Some(after), Some(base)) = (before, after, &mut tree.base) {
            let mut made = store.compare(&before, &after).unwrap_or_default();
            made.retain(|it| store.find(base, &it.path).is_ok_and(|node| node == it.old));
            *base = store.amend(base, &made).unwrap_or_else(|_| base.clone());
        }
        tree.save()
    })
    .await
}
