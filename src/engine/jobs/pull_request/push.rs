//! Makes the branch and the commits of a proposal, and pushes exactly those.

use super::occasion::Occasion;
use super::proposal::Proposal;
use super::work::Work;
use super::{hooks, inert};
use crate::engine::halt::Halt;
use crate::engine::services::{Executor, PreparedCommit, Remotes, UserGit};
use crate::protocol::{CommandRun, Layer, Problem, Record, TreeChange};
use crate::text;

const MAX_REASON_BYTES: usize = 400;
const MAX_NAMED: usize = 5;
const HOOK_HINT: &str =
    "Nothing was pushed. `reins pr` shows you the work, and then runs the hooks as yours.";

/// Returns the commit that was pushed.
pub async fn run(exec: &Executor, remotes: &Remotes, proposal: &Proposal) -> Result<String, Halt> {
    let Proposal { route, work, draft, occasion, .. } = proposal;
    let (branch, is_seen) = (&draft.wording.branch, *occasion == Occasion::Seen);
    let git = user_git(exec).await?;
    if git.head().await.as_ref() != Some(&route.head) || git.branch().await != route.current {
        let message = "HEAD has moved since the pull request was prepared";
        return Err(Problem::state(message, "Nothing was committed. Try again.").into());
    }
    if route.is_new_branch {
        // Unlike a checkout, this leaves the files and the index alone.
        git.run(&["branch", "--no-track", "--", branch, &route.head]).await?;
        let from = route.current.as_ref().unwrap_or(&route.head);
        let reason = format!("checkout: moving from {from} to {branch}");
        git.run(&["symbolic-ref", "-m", &reason, "HEAD", &format!("refs/heads/{branch}")]).await?;
    }
    exec.log().set_waiting("committing");
    let mut head = route.head.clone();
    for (part, message) in work.parts.iter().zip(&draft.wording.commits) {
        exec.interrupt().check()?;
        head = commit(exec, work, &part.changes, message.clone(), &head, is_seen).await?;
    }
    exec.log().set_waiting("pushing");
    push(exec, &remotes.push.name, branch, &head, is_seen).await.map(|()| head)
}

/// Returns the new commit, which follows `parent`.
async fn commit(
    exec: &Executor,
    work: &Work,
    changes: &[TreeChange],
    message: String,
    parent: &str,
    is_seen: bool,
) -> Result<String, Halt> {
    let prepare =
        |message| PreparedCommit::new(exec.tracker().user_dir(), changes.to_vec(), message);
    let mut prepared = prepare(message.clone()).await?;
    // Without a tree, the commit is refused below, with the reason.
    let tree = prepared.tree(&user_git(exec).await?).await;
    if let Some(tree) = tree.as_ref().filter(|_| !is_seen) {
        let run =
            unless_failed(exec, hooks::before_commit(exec, tree, &message).await?, HOOK_HINT)?;
        let id = run.output.lines().rfind(|it| it.len() == tree.len()).unwrap_or_default();
        let amended = user_git(exec).await?.answer(&["cat-file", "blob", "--", id]).await;
        if let Some(amended) = amended.filter(|it| *it != message) {
            prepared = prepare(inert::message(&amended)).await?;
        }
    }
    let git = user_git(exec).await?;
    let run = prepared.run(&git, is_seen, exec.jobs()).await?;
    let run = unless_failed(exec, run, "Nothing was pushed. Mend what git names, and try again.")?;
    let made = git.run(&["rev-parse", "HEAD"]).await?;
    if git.run(&["rev-parse", &format!("{made}^")]).await? != parent {
        return Err(Problem::state(
            "HEAD has moved during the commit",
            "Nothing was pushed. Try again.",
        )
        .into());
    }
    let added = git
        .run(&["diff-tree", "-r", "-z", "--name-only", tree.as_ref().unwrap_or(&made), &made])
        .await?;
    take_back_if_widened(exec, &git, work, &added, parent).await?;
    exec.log().record(Record::Committed(run))?;
    exec.log().record(Record::PullRequestCommit { changes: changes.to_vec() })?;
    Ok(made)
}

/// A hook may format the work. But with `git add -u` it also stages the user's own edits, in the files `added`.
async fn take_back_if_widened(
    exec: &Executor,
    git: &UserGit,
    work: &Work,
    added: &str,
    parent: &str,
) -> Result<(), Problem> {
    let own = work.own_paths(exec.users_folder().workspace());
    let foreign = added.split('\0').filter(|path| !path.is_empty() && !own.contains(*path));
    let foreign = Vec::from_iter(foreign.map(str::to_owned));
    if foreign.is_empty() {
        return Ok(());
    }
    git.run(&["reset", "-q", "--soft", parent]).await?;
    let mut unstage = vec!["--literal-pathspecs", "reset", "-q", "--"];
    unstage.extend(work.changes.iter().map(|it| it.path.as_str()));
    git.run(&unstage).await?;
    let message = format!(
        "a hook added changes to the commit that you were not shown: {}",
        text::some_of(&foreign, MAX_NAMED)
    );
    Err(Problem::state(
        message,
        "The commit was taken back. Commit or stash those changes, and try again.",
    ))
}

async fn push(
    exec: &Executor,
    remote: &str,
    branch: &str,
    commit: &str,
    is_seen: bool,
) -> Result<(), Halt> {
    let (reference, mut git) = (format!("refs/heads/{branch}"), user_git(exec).await?);
    let tracking = format!("{remote}/{branch}");
    if !is_seen {
        let known = git.answer(&["rev-parse", "-q", "--verify", &tracking]).await;
        let known = known.unwrap_or("0".repeat(commit.len()));
        let update = format!("{reference} {commit} {reference} {known}");
        unless_failed(exec, hooks::before_push(exec, remote, &update).await?, HOOK_HINT)?;
        git = user_git(exec).await?;
        if git.answer(&["lfs", "ls-files", "--name-only"]).await.is_some() {
            exec.interrupt().race(git.run(&["lfs", "push", remote, commit])).await??;
        }
    }
    // A refspec without `+` is never forced, and no setting adds another to it.
    let refspec = format!("{commit}:{reference}");
    let words =
        UserGit::words(&["push", "--quiet", "--no-follow-tags", "--", remote, &refspec], is_seen);
    let name = format!("git push {remote} {branch}");
    let run = git.run_shown(&name, &words, exec.jobs(), exec.interrupt().token()).await?;
    exec.interrupt().check()?;
    let hint = format!("The commits are on {branch}. Mend what git names, and try again.");
    exec.log().record(Record::Committed(unless_failed(exec, run, &hint)?))?;
    // Only the user's own `git push` needs this later, so a failure does no harm.
    if !git.holds(&["config", &format!("branch.{branch}.merge")]).await {
        git.holds(&["branch", "--set-upstream-to", &tracking, "--", branch]).await;
    }
    Ok(())
}

/// Opened anew for each step, since a hook or a background job may have written one of git's settings.
async fn user_git(exec: &Executor) -> Result<UserGit, Problem> {
    UserGit::open(exec.tracker().user_dir()).await
}

/// A run that has failed is shown whole.
fn unless_failed(exec: &Executor, run: CommandRun, hint: &str) -> Result<CommandRun, Problem> {
    if run.ok {
        return Ok(run);
    }
    let reason = text::fit_whole(text::tail(run.output.trim(), MAX_REASON_BYTES), MAX_REASON_BYTES);
    let problem = Problem::new(Layer::Command, format!("{} failed: {reason}", run.command), hint);
    exec.log().record(Record::Committed(run)).and(Err(problem))
}
