//! Offers the user to open a path or a host that the sandbox has refused.

use super::approver::Approver;
use super::permissions::BoundaryRequest;
use super::tracker::Tracker;
use crate::config;
use crate::engine::blocking::blocking;
use crate::engine::halt::Halt;
use crate::policy::Grant;
use crate::protocol::{Answer, Problem, Question, Record};
use crate::sandbox::{Permit, SuggestedGrant};

/// Returns whether the user granted it. A grant that they have declined is not offered again.
pub async fn offer(
    approver: &Approver,
    tracker: &Tracker,
    wanted: &SuggestedGrant,
    wanted_by: &str,
) -> Result<bool, Halt> {
    let (permissions, log) = (approver.permissions(), approver.log());
    if permissions.was_declined(wanted) {
        return Ok(false);
    }
    let (command, action) = (wanted_by.to_owned(), format!("access to {wanted}"));
    let is_granted = match wanted {
        SuggestedGrant::Path(grant) => {
            let (path, writable) = (grant.path.display().to_string(), grant.writable);
            let request = BoundaryRequest {
                title: format!("{} {path}?", if writable { "Write to" } else { "Read" }),
                question: Question::Grant { path, writable, command },
                action,
                approvals: &[(Answer::Yes, "this session"), (Answer::Always, "this project")],
            };
            let answer =
                approver.interrupt().race(permissions.ask_to_widen(log, request)).await??;
            if answer == Some(Answer::Always) {
                save(approver, tracker, grant).await?;
            }
            answer.is_some()
        }
        SuggestedGrant::Host(host) => {
            let question =
                Question::Host { host: host.to_string(), name: None, command, waiting: false };
            let asked = permissions.ask_for_host(log, host, question, action);
            approver.interrupt().race(asked).await?? != Permit::Refused
        }
    };
    if is_granted {
        apply(tracker, wanted).await;
    } else if permissions.prompts().is_attended() {
        permissions.decline(wanted.clone());
    }
    Ok(is_granted)
}

/// Offers each of `paths` that a file tool would be refused, until the user declines one.
pub async fn offer_paths(
    approver: &Approver,
    tracker: &Tracker,
    tool: &str,
    paths: Vec<String>,
    is_write: bool,
) -> Result<(), Halt> {
    let Some(folder) = tracker.dir().local() else { return Ok(()) };
    for path in paths {
        if !approver.permissions().prompts().is_attended() {
            break;
        }
        let (workspace, wanted_by) = (folder.workspace().clone(), format!("{tool} {path}"));
        let denial = blocking(move || {
            let bounds = workspace.bounds();
            if is_write {
                workspace.resolve_writable(&path, &bounds).err()
            } else {
                workspace.resolve(&path, &bounds).err()
            }
        });
        if let Some(grant) =
            approver.interrupt().race(denial).await?.and_then(|it| it.suggested_grant)
            && !offer(approver, tracker, &SuggestedGrant::Path(grant), &wanted_by).await?
        {
            break;
        }
    }
    Ok(())
}

/// Writes the grant into the project's settings.
async fn save(approver: &Approver, tracker: &Tracker, grant: &Grant) -> Result<(), Problem> {
    let (log, users) = (approver.log(), tracker.user_dir());
    // Changes so far are reported first, so that the new settings are not taken for a command's.
    users.dir().report_tampering(log).await?;
    let saved = config::save_grant(&approver.setup().home, users.workspace().root(), grant);
    saved.or_else(|problem| log.record(Record::Error(problem)))
}

async fn apply(tracker: &Tracker, granted: &SuggestedGrant) {
    let Some(dir) = tracker.dir().local() else { return };
    match granted {
        SuggestedGrant::Path(grant) => {
            // Later worktrees take their grants from the user's folder, so that gets the grant too.
            let is_shared =
                dir.workspace().worktree().is_some_and(|tree| !grant.path.starts_with(&tree.root));
            for dir in [dir].into_iter().chain(is_shared.then_some(tracker.user_dir().folder())) {
                let (dir, grant) = (dir.clone(), grant.clone());
                blocking(move || dir.workspace().grant(grant)).await;
            }
        }
        SuggestedGrant::Host(host) => {
            if let Some(sandbox) = dir.sandbox() {
                sandbox.network.approve(host.clone());
            }
        }
    }
}
