//! Carries a keep or a revert over the user's own earlier ones, which a slow front end had not shown yet.
//! It never comes to cover a hunk that was not shown, and any other change leaves it out of date.

use crate::diff::CONTEXT_LINES;
use crate::engine::services::{ChangeList, Item};
use crate::protocol::{
    ChangeDecision, ChangesCommand, Entry, EntryId, FileDiff, Hunk, HunkRange, Record, Scope,
    TreeChange, entries_after,
};

/// What `command` stands for now, or else the command itself. `seen` is the last entry that its user had been shown.
pub async fn rebase(
    list: &mut ChangeList,
    command: ChangesCommand,
    seen: Option<EntryId>,
) -> ChangesCommand {
    let unseen = list.user_dir().log().bus().history(|entries| unseen_decisions(entries, seen));
    let rebased = match &command {
        _ if unseen.is_empty() => None,
        ChangesCommand::Keep { scope, shown, hunk } => {
            let now = carry_over(list, scope, shown, *hunk, &unseen).await;
            now.map(|(shown, hunk)| ChangesCommand::Keep { scope: scope.clone(), shown, hunk })
        }
        ChangesCommand::Revert { scope, shown, hunk } => {
            let now = carry_over(list, scope, std::slice::from_ref(shown), *hunk, &unseen).await;
            now.and_then(|(mut files, hunk)| {
                Some(ChangesCommand::Revert { scope: scope.clone(), shown: files.pop()?, hunk })
            })
        }
        _ => None,
    };
    rebased.unwrap_or(command)
}

/// Empty if anything has been undone meanwhile, since the versions then form no chain.
fn unseen_decisions(entries: &[Entry], seen: Option<EntryId>) -> Vec<ChangeDecision> {
    let mut decisions = Vec::new();
    for entry in entries_after(entries, seen) {
        match &entry.record {
            Record::ChangeDecided(decision) => decisions.push(decision.clone()),
            Record::ChangeDecisionUndone { .. } | Record::Rewind(_) => return Vec::new(),
            _ => {}
        }
    }
    decisions
}

async fn carry_over(
    list: &mut ChangeList,
    scope: &Scope,
    shown: &[TreeChange],
    mut hunk: Option<HunkRange>,
    decisions: &[ChangeDecision],
) -> Option<(Vec<TreeChange>, Option<HunkRange>)> {
    let (listed, mut files) =
        (Vec::from_iter(list.items(scope).await.ok()?.iter().map(Item::shown)), Vec::new());
    for old in shown {
        let new = decisions.iter().fold(old.clone(), after);
        // A file that is kept whole is listed with its first old side again.
        let is_it = |it: &&TreeChange| {
            it.path == old.path && it.new == new.new && [&old.old, &new.old].contains(&&it.old)
        };
        match listed.iter().find(is_it) {
            None if new.new == old.old => {}
            None => return None,
            Some(now) if now == old => files.push(now.clone()),
            Some(now) => {
                let (before, after) = (
                    list.diff(old, CONTEXT_LINES).await.ok()?,
                    list.diff(now, CONTEXT_LINES).await.ok()?,
                );
                match hunk {
                    Some(place) => hunk = Some(same_hunk(place, &before, &after)?),
                    None if is_part_of(&after, &before) => {}
                    None => return None,
                }
                files.push(now.clone());
            }
        }
    }
    (!files.is_empty()).then_some((files, hunk))
}

/// A keep moves a diff's old side, and a revert its new side.
fn after(
    mut file: TreeChange,
    ChangeDecision { kept, written, .. }: &ChangeDecision,
) -> TreeChange {
    for (steps, side) in [(kept, &mut file.old), (written, &mut file.new)] {
        if let Some(step) = steps.iter().find(|step| step.path == file.path && step.old == *side) {
            side.clone_from(&step.new);
        }
    }
    file
}

fn are_alike(one: &Hunk, other: &Hunk) -> bool {
    one.lines
        .iter()
        .map(|it| (it.kind, &it.text))
        .eq(other.lines.iter().map(|it| (it.kind, &it.text)))
}

fn is_part_of(part: &FileDiff, whole: &FileDiff) -> bool {
    !part.hunks.is_empty()
        && part.hunks.iter().all(|hunk| whole.hunks.iter().any(|it| are_alike(it, hunk)))
}

/// `None` if the hunk at `place` is gone, or has a twin that could be taken for it.
fn same_hunk(place: HunkRange, before: &FileDiff, now: &FileDiff) -> Option<HunkRange> {
    let wanted = before.hunks.iter().find(|hunk| hunk.place() == place)?;
    let has_twin = before.hunks.iter().filter(|it| are_alike(it, wanted)).count() > 1;
    now.hunks.iter().find(|it| are_alike(it, wanted)).filter(|_| !has_twin).map(Hunk::place)
}
