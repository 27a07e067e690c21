//! A node lacks the user's own scripts, and a guard must not fall silent for that. So such a hook runs
//! on the user's machine, in a copy of the task's files, and what it changes there goes to the node.

use std::sync::Arc;

use crate::engine::blocking::blocking;
use crate::engine::files::checkout::is_unstored;
use crate::engine::folder::commands::{Printed, RunWithInput};
use crate::engine::folder::files::{TakeSnapshot, WriteFiles};
use crate::engine::halt::Halt;
use crate::engine::services::executor::Executor;
use crate::engine::services::scratch::Scratch;
use crate::engine::services::worktrees::{Worktrees, no_worktree};
use crate::workspace::expand_home;

/// Whether `exec` works on a node, and `command` names a path in the home folder outside the project.
pub fn is_needed(exec: &Executor, command: &str) -> bool {
    let names_users_file = || {
        let (home, command) =
            (expand_home("~/"), command.replace(&*exec.setup().workspace.to_string_lossy(), "."));
        ["~/", "$HOME", "${HOME}", &home.to_string_lossy()]
            .iter()
            .any(|start| command.contains(start))
    };
    exec.dir().node().is_some() && names_users_file()
}

pub async fn run(exec: &Executor, mut hook: RunWithInput) -> Result<Result<Printed, String>, Halt> {
    let (user_dir, tree) =
        (exec.tracker().user_dir(), exec.dir().perform(TakeSnapshot).await?.map_err(no_worktree)?);
    let worktrees = Arc::new(Worktrees::new(exec.setup().clone(), user_dir.clone()));
    let scratch =
        Scratch::without_setup(&worktrees, &exec.in_dir(user_dir.dir().clone()), tree).await?;
    let here = scratch.exec();
    let [far, near] = [exec, here].map(|it| it.dir().info().seen_root.to_string_lossy());
    hook.input = hook.input.replace(&*far, &near);

    here.unreported().before_command(hook.rights.place).await?;
    let before = here.dir().perform(TakeSnapshot).await?.map_err(no_worktree)?;
    let printed = here.perform(hook).await?;
    let (store, after) =
        (user_dir.store().clone(), here.dir().perform(TakeSnapshot).await?.map_err(no_worktree)?);
    let mut steps = blocking(move || store.compare(&before, &after))
        .await
        .map_err(|error| no_worktree(error.to_string()))?;
    steps.retain(|step| !is_unstored(step));
    if !steps.is_empty()
        && let Err(why) = exec.dir().perform(WriteFiles(steps)).await?
    {
        exec.log().notify(format!("A hook's changes could not be written on the node: {why}."))?;
    }
    Ok(printed)
}
