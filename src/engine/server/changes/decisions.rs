//! Keeps and reverts exactly what the user was shown, and takes either back.

use std::collections::HashSet;
use std::sync::Arc;

use crate::diff::{self, CONTEXT_LINES};
use crate::engine::blocking::blocking;
use crate::engine::files::checkout::{self, CheckoutError, inverses};
use crate::engine::files::compare::{contents, unreadable};
use crate::engine::services::{ChangeList, Item, UserDir};
use crate::protocol::{ChangeDecision, Event, HunkRange, Node, Record, Scope, TreeChange};
use crate::text;
use crate::workspace::Restored;

/// The model is shown at most this many lines of a revert.
const MAX_LINES_TOLD: usize = 60;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Action {
    Keep,
    Revert,
}

pub async fn keep(
    list: &mut ChangeList,
    scope: &Scope,
    shown: &[TreeChange],
    hunk: Option<HunkRange>,
) -> Result<(), String> {
    let mut decision =
        ChangeDecision { subject: subject(shown, hunk), ..ChangeDecision::default() };
    for item in still_shown(list, scope, shown).await?.into_iter().filter(|item| !item.is_kept()) {
        let new = after_decision(list.user_dir(), item.shown(), hunk, Action::Keep).await?;
        decision.kept.extend(item.origin);
        decision.kept.push(TreeChange {
            old: item.kept.unwrap_or(item.change.old),
            new,
            path: item.change.path,
        });
    }
    if decision.kept.is_empty() {
        Ok(())
    } else {
        list.user_dir()
            .log()
            .main()
            .record(Record::ChangeDecided(decision))
            .map_err(|it| it.message)
    }
}

pub async fn revert(
    list: &mut ChangeList,
    scope: &Scope,
    shown: &TreeChange,
    hunk: Option<HunkRange>,
) -> Result<Event, String> {
    let files = std::slice::from_ref(shown);
    let mut decision =
        ChangeDecision { subject: subject(files, hunk), ..ChangeDecision::default() };
    for item in still_shown(list, scope, files).await? {
        let restored = after_decision(list.user_dir(), shown.clone(), hunk, Action::Revert).await?;
        let step = TreeChange { path: shown.path.clone(), old: shown.new.clone(), new: restored };
        decision.written = match &item.origin {
            Some(origin) if hunk.is_none() && (item.kept.is_none() || item.is_kept()) => {
                decision.account = format!("It is {} again.\n", origin.path);
                vec![origin.inverse(), item.change.inverse()]
            }
            _ => vec![step.clone()],
        };
        decision.account += &match step.new {
            Some(_) => {
                diff::unified(&list.diff(&step, CONTEXT_LINES).await?.shortened(MAX_LINES_TOLD))
            }
            None => "The file is gone.\n".to_owned(),
        };
    }
    spare_users_files(list, &decision.written).await?;
    let told = Event::Reverted(decision.subject.clone());
    write(list.user_dir(), decision.written.clone(), Record::ChangeDecided(decision))
        .await
        .map(|()| told)
}

/// A revert deletes only a file that an agent of this session has created.
async fn spare_users_files(list: &mut ChangeList, steps: &[TreeChange]) -> Result<(), String> {
    let Some(removal) = steps.iter().find(|step| step.new.is_none()) else { return Ok(()) };
    let is_its_creation =
        |item: &Item| item.change.path == removal.path && item.change.old.is_none();
    if list.items(&Scope::Session).await?.iter().any(is_its_creation) {
        return Ok(());
    }
    Err(format!("Nothing was done: {} is not the agent's, so only you delete it.", removal.path))
}

/// Undoes the last decision. One that cannot be undone goes into `skipped`, so that it does not
/// block earlier ones.
pub async fn undo(
    user_dir: &Arc<UserDir>,
    skipped: &mut Vec<ChangeDecision>,
) -> Result<Event, String> {
    let last = user_dir.log().state(|state| {
        let mut verdicts = state.decisions.standing.iter().cloned().enumerate();
        verdicts.rfind(|(_, decision)| !skipped.contains(decision))
    });
    let Some((index, decision)) = last else {
        skipped.clear();
        return Err("There is nothing more to undo.".into());
    };
    let verb = if decision.written.is_empty() { "keeping" } else { "reverting" };
    let told = Event::Info(format!("Undid {verb} {}.", decision.subject));
    let undone =
        write(user_dir, inverses(&decision.written), Record::ChangeDecisionUndone { index }).await;
    undone.map(|()| told).inspect_err(|_| skipped.push(decision))
}

async fn still_shown(
    list: &mut ChangeList,
    scope: &Scope,
    shown: &[TreeChange],
) -> Result<Vec<Item>, String> {
    if list.unmerged(scope).is_some() {
        return Err("This work is not in your folder until it is accepted.".into());
    }
    let wanted: HashSet<_> = shown.iter().collect();
    let mut items = list.items(scope).await?;
    items.retain(|item| wanted.contains(&item.shown()));
    if items.len() == wanted.len() { Ok(items) } else { Err(stale(&subject(shown, None))) }
}

/// For a revert, the new version without the hunk. For a keep, the old version with it.
async fn after_decision(
    user_dir: &UserDir,
    shown: TreeChange,
    hunk: Option<HunkRange>,
    action: Action,
) -> Result<Option<Node>, String> {
    let is_revert = action == Action::Revert;
    let (source, target) = if is_revert {
        (shown.old.clone(), shown.new.clone())
    } else {
        (shown.new.clone(), shown.old.clone())
    };
    let (Some(hunk), Some(target), true) = (hunk, target, source.is_some()) else {
        return Ok(source);
    };
    let (store, workspace) = (user_dir.store().clone(), user_dir.workspace().clone());
    blocking(move || {
        let Some([Some(old), Some(new)]) = contents(&store, &shown)? else { return Ok(source) };
        let declared = workspace.charset_of(&shown.path);
        let diff = diff::report(&shown.path, Some(&old), Some(&new), CONTEXT_LINES, declared).diff;
        let hunk = diff
            .hunks
            .iter()
            .find(|found| found.place() == hunk)
            .ok_or_else(|| stale(&shown.path))?;
        let (giver, taker) = if is_revert { (old, new) } else { (new, old) };
        let bytes = diff::apply_hunk(hunk, &giver, &taker, is_revert, declared)
            .ok_or("The two versions have other encodings, so only the whole file can be taken.")?;
        Ok(Some(Node { id: store.put_file(&bytes).map_err(unreadable)?, ..target }))
    })
    .await
}

/// Writes `steps` and journals `record`. A change that cannot be journaled is taken back, as it
/// could not be undone.
async fn write(
    user_dir: &Arc<UserDir>,
    steps: Vec<TreeChange>,
    record: Record,
) -> Result<(), String> {
    let user_dir = user_dir.clone();
    let written = blocking(move || {
        apply(&user_dir, &steps)?;
        let recorded = user_dir.log().main().record(record).map_err(|problem| problem.message);
        recorded.inspect_err(|_| {
            let _ = apply(&user_dir, &inverses(&steps));
        })
    });
    written.await
}

/// Writes all of the steps or none, and only if each file is still as its step found it. Blocks.
fn apply(user_dir: &UserDir, steps: &[TreeChange]) -> Result<(), String> {
    user_dir.reserve_store();
    if steps.iter().any(checkout::is_unstored) {
        let Restored { written, failures } = user_dir.versions().restore(steps.to_vec());
        let Some((path, why)) = failures.first() else { return Ok(()) };
        user_dir.versions().restore(inverses(&written));
        return Err(format!("Nothing was written: {path} cannot go back, since {why}."));
    }
    let remarks = checkout::write(user_dir.workspace(), user_dir.store(), steps);
    let remarks = remarks.map_err(|error| match error {
        CheckoutError::Stale(path) => stale(&path),
        CheckoutError::Unfit(why) => format!("Nothing was written: {why}. Change it by hand."),
    })?;
    // The content is written by now, and must reach the journal.
    for text in remarks {
        let _ = user_dir.log().main().record(Record::Notice { text });
    }
    Ok(())
}

fn subject(files: &[TreeChange], hunk: Option<HunkRange>) -> String {
    match (files, hunk) {
        ([file], Some(_)) => format!("a hunk of {}", file.path),
        ([file], None) => file.path.clone(),
        _ => text::count(files.len(), "file"),
    }
}

fn stale(subject: &str) -> String {
    format!("Nothing was done: {subject} changed in the meantime. Look again.")
}
