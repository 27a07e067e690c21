//! `/commit`: commits what the user kept.

use crate::engine::gates::doubtful_verdict;
use crate::engine::services::{AgentLog, ChangeList, PreparedCommit, UserGit};
use crate::engine::setup::Setup;
use crate::protocol::{Problem, Question, Record, Scope, TreeChange};
use crate::text;
use crate::tools::Jobs;

/// What the user has to be asked before a commit. Work in a project without checks needs no question.
pub fn question(setup: &Setup, log: &AgentLog) -> Option<Question> {
    doubtful_verdict(setup, log)
        .map(|end| Question::Commit { status: end.status, reason: end.reason })
}

/// Runs git as the user's own command: their hooks run, and their key signs. The error is for the user.
pub async fn run(list: &mut ChangeList, jobs: &Jobs, message: &str) -> Result<(), String> {
    let (steps, _) = kept_since_head(list).await?;
    let user_dir = list.user_dir();
    let commit = async {
        let git = UserGit::open(user_dir).await?;
        let prepared = PreparedCommit::new(user_dir, steps, message.to_owned()).await?;
        let run = prepared.run(&git, true, jobs).await?;
        let ok = run.ok;
        user_dir.log().main().record(Record::Committed(run)).map(|()| ok)
    };
    let ok = commit.await.map_err(|problem: Problem| problem.sentence())?;
    if ok { Ok(()) } else { Err("Nothing was committed; git says why above.".into()) }
}

/// The changes from HEAD to what was kept, and a remark on what they leave out.
pub async fn kept_since_head(list: &mut ChangeList) -> Result<(Vec<TreeChange>, String), String> {
    let in_session = list.items(&Scope::Session).await?;
    let mut steps = Vec::new();
    let mut has_unkept = false;
    // A file whose changes of this session are kept, but not those from before it.
    let mut mixed = None;
    for item in list.items(&Scope::Head).await? {
        has_unkept |= !item.is_kept();
        match item.kept.filter(|kept| *kept != item.change.old) {
            Some(new) => {
                steps.extend(item.origin.into_iter().chain([TreeChange { new, ..item.change }]))
            }
            None if in_session
                .iter()
                .any(|file| file.is_kept() && file.change.path == item.change.path) =>
            {
                mixed = Some(item.change.path)
            }
            None => {}
        }
    }
    let count = text::count(steps.len(), "file");
    let remark = match (mixed, steps.is_empty()) {
        (Some(path), true) => {
            return Err(format!(
                "{path} has earlier edits too. Keep it since HEAD, in the workbench's Changes."
            ));
        }
        (None, true) => {
            return Err("Nothing is kept yet. In Changes, keep a hunk or all files first.".into());
        }
        (Some(path), false) => {
            format!("This commits {count}, but not {path}, which has earlier edits too.")
        }
        (None, false) if has_unkept => {
            format!("This commits what you kept in {count}. The rest stays.")
        }
        (None, false) => format!("This commits {count}."),
    };
    Ok((steps, remark))
}
