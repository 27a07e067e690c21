//! Makes the branch and the commits of a proposal, and pushes exactly those.

use super::hooks;
use super::proposal::{Occasion, Proposal};
use crate::engine::halt::Halt;
use crate::engine::services::{Executor, PreparedCommit, Remotes, UserGit};
use crate::protocol::{CommandRun, Layer, Problem, Record, TreeChange};
use crate::text;

const MAX_REASON_BYTES: usize = 400;

pub async fn run(exec: &Executor, remotes: &Remotes, proposal: &Proposal) -> Result<(), Halt> {
    let Proposal { route, work, draft, occasion, .. } = proposal;
    let (branch, is_seen) = (&draft.wording.branch, *occasion == Occasion::Seen);
    let git = user_git(exec).await?;
    if git.head().await.as_ref() != Some(&route.head) || git.branch().await != route.current {
        let message = "HEAD has moved since the pull request was prepared";
        return Err(Problem::state(message, "Nothing was committed. Try again.").into());
    }
    let reference = format!("refs/heads/{branch}");
    if route.is_new_branch {
        // Unlike a checkout, this leaves the files and the index alone.
        git.run(&["branch", "--no-track", "--", branch, &route.head]).await?;
        let reason = format!(
            "checkout: moving from {} to {branch}",
            route.current.as_ref().unwrap_or(&route.head)
        );
        git.run(&["symbolic-ref", "-m", &reason, "HEAD", &reference]).await?;
    }
    exec.log().set_waiting("committing");
    for (part, message) in work.parts.iter().zip(&draft.wording.commits) {
        exec.interrupt().check()?;
        commit(exec, &part.changes, message, is_seen).await?;
    }

    exec.log().set_waiting("pushing");
    let (remote, head) =
        (&remotes.push.name, git.run(&["rev-parse", "--verify", &reference]).await?);
    if !is_seen {
        let known = git
            .answer(&["rev-parse", "-q", "--verify", &format!("refs/remotes/{remote}/{branch}")])
            .await;
        let update =
            format!("{reference} {head} {reference} {}", known.unwrap_or("0".repeat(head.len())));
        unless_failed(exec, hooks::before_push(exec, remote, &update).await?, HOOK_HINT)?;
    }
    let git = user_git(exec).await?;
    if !is_seen && git.answer(&["lfs", "ls-files", "--name-only"]).await.is_some() {
        exec.interrupt().race(git.run(&["lfs", "push", remote, &head])).await??;
    }
    // A refspec without `+` is never forced, and no setting adds another to it.
    let arguments = ["push", "--no-follow-tags", "--", remote, &format!("{head}:{reference}")];
    let name = format!("git push {remote} {branch}");
    let run = git
        .run_shown(
            &name,
            &UserGit::words(&arguments, is_seen),
            exec.jobs(),
            exec.interrupt().token(),
        )
        .await?;
    exec.interrupt().check()?;
    unless_failed(
        exec,
        run.clone(),
        &format!("The commits are on {branch}. Mend what git names, and try again."),
    )?;
    exec.log().record(Record::Committed(run))?;
    if !git.holds(&["config", &format!("branch.{branch}.merge")]).await {
        // Only the user's later `git push` needs this.
        let _ = git
            .run(&["branch", &format!("--set-upstream-to={remote}/{branch}"), "--", branch])
            .await;
    }
    Ok(())
}

const HOOK_HINT: &str =
    "Nothing was pushed. `reins pr` shows you the work, and then runs the hooks as yours.";

async fn commit(
    exec: &Executor,
    changes: &[TreeChange],
    message: &str,
    is_seen: bool,
) -> Result<(), Halt> {
    let prepared =
        PreparedCommit::new(exec.tracker().user_dir(), changes.to_vec(), message.to_owned())
            .await?;
    // Without a tree, the commit is refused below, with the reason.
    if !is_seen && let Some(tree) = prepared.tree(&user_git(exec).await?).await {
        unless_failed(exec, hooks::before_commit(exec, &tree, message).await?, HOOK_HINT)?;
    }
    let run = prepared.run(&user_git(exec).await?, is_seen, exec.jobs()).await?;
    unless_failed(exec, run.clone(), "Nothing was pushed. Mend what git names, and try again.")?;
    exec.log().record(Record::Committed(run))?;
    Ok(exec.log().record(Record::PullRequestCommit { changes: changes.to_vec() })?)
}

/// Opened anew for each step, since a hook or a background job may have written one of git's settings.
async fn user_git(exec: &Executor) -> Result<UserGit, Problem> {
    UserGit::open(exec.tracker().user_dir()).await
}

/// A run that has failed is shown whole.
fn unless_failed(exec: &Executor, run: CommandRun, hint: &str) -> Result<(), Problem> {
    if run.ok {
        return Ok(());
    }
    let reason = text::fit_whole(text::tail(run.output.trim(), MAX_REASON_BYTES), MAX_REASON_BYTES);
    let problem = Problem::new(Layer::Command, format!("{} failed: {reason}", run.command), hint);
    exec.log().record(Record::Committed(run)).and(Err(problem))
}
