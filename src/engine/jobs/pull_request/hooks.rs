//! Runs git's hooks in the sandbox, for work that nobody has read. A hook runs the project's code,
//! which the agent has just written, so it must not get the user's rights.

use std::time::Duration;

use crate::engine::halt::Halt;
use crate::engine::services::{Executor, cannot_start};
use crate::policy::Location;
use crate::protocol::CommandRun;
use crate::{text, tools};

const TIMEOUT: Duration = Duration::from_secs(600);
const PREAMBLE: &str = r#"set -e
cd "$(git rev-parse --show-toplevel)"
hook() { file=$(git rev-parse --git-path "hooks/$1"); shift; [ ! -x "$file" ] || "$file" "$@"; }
"#;

/// The hooks see the commit's `tree` as what is staged. The output ends with the id of the message as they leave it.
pub async fn before_commit(exec: &Executor, tree: &str, message: &str) -> Result<CommandRun, Halt> {
    let [tree, message] = [tree, message].map(text::shell_word);
    let script = format!(
        r#"work=$(mktemp -d); export GIT_INDEX_FILE=$work/index
        git read-tree {tree}; printf '%s\n' {message} > "$work/message"
        hook pre-commit; hook commit-msg "$work/message"
        [ "$(git write-tree)" = {tree} ] || {{ echo 'A hook has changed the files.'; exit 1; }}
        echo; git stripspace < "$work/message" | git hash-object -w --stdin"#
    );
    run(exec, "git commit", &script).await
}

/// `update` is the line that git gives the hook. Git LFS uploads in this hook, which needs a login.
pub async fn before_push(exec: &Executor, remote: &str, update: &str) -> Result<CommandRun, Halt> {
    let [remote, update] = [remote, update].map(text::shell_word);
    let script =
        format!("export GIT_LFS_SKIP_PUSH=1; echo {update} | hook pre-push {remote} {remote}");
    run(exec, "git push", &script).await
}

async fn run(exec: &Executor, name: &str, script: &str) -> Result<CommandRun, Halt> {
    let (name, script) =
        (format!("the hooks of {name}, in the sandbox"), format!("{PREAMBLE}{script}"));
    let shell = exec.shell(exec.users_folder(), &name, Location::Sandbox).await;
    let run = tools::run_command(&shell, &script, Some(TIMEOUT), exec.interrupt().token(), drop);
    let mut finished = run.await.map_err(|error| cannot_start(&name, &error))?;
    finished.process.stop().await;
    exec.tracker().record_checks_writes().await?;
    exec.interrupt().check()?;
    Ok(CommandRun::of(name, finished.conclude(exec.jobs()).await))
}
