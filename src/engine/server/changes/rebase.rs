//! Carries a keep or a revert over the user's own earlier ones, which a slow front end had not shown yet.
//! Any other change to the file still leaves it out of date.

use crate::diff::CONTEXT_LINES;
use crate::engine::services::{ChangeList, Item};
use crate::protocol::{ChangeDecision, FileDiff, Hunk, HunkRange, Scope, TreeChange};

/// What `shown` and `hunk` stand for now, or else themselves.
pub async fn rebase(
    list: &mut ChangeList,
    scope: &Scope,
    shown: Vec<TreeChange>,
    hunk: Option<HunkRange>,
) -> Result<(Vec<TreeChange>, Option<HunkRange>), String> {
    let decided: Vec<_> = list.user_dir().log().state(|state| {
        shown.iter().map(|file| state.decisions.standing.iter().fold(file.clone(), after)).collect()
    });
    if decided == shown {
        return Ok((shown, hunk));
    }
    let listed = Vec::from_iter(list.items(scope).await?.iter().map(Item::shown));
    let now = |(old, new): (&TreeChange, TreeChange)| match listed.contains(old) {
        true => Some(old.clone()),
        // Nothing is left of a file whose hunks are all reverted.
        false => (new.old != new.new).then_some(new),
    };
    let files: Vec<_> = shown.iter().zip(decided).filter_map(now).collect();
    Ok(match (hunk, &shown[..], &files[..]) {
        (_, _, []) => (shown, hunk),
        (Some(place), [old], [new]) if old != new => {
            let (before, now) =
                (list.diff(old, CONTEXT_LINES).await?, list.diff(new, CONTEXT_LINES).await?);
            same_hunk(place, &before, &now).map_or((shown, hunk), |place| (files, Some(place)))
        }
        _ => (files, hunk),
    })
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

/// `None` if the hunk at `place` is gone, or has a twin that could be taken for it.
fn same_hunk(place: HunkRange, before: &FileDiff, now: &FileDiff) -> Option<HunkRange> {
    let wanted = before.hunks.iter().find(|hunk| hunk.place() == place)?;
    let is_alike = |other: &&Hunk| {
        other
            .lines
            .iter()
            .map(|it| (it.kind, &it.text))
            .eq(wanted.lines.iter().map(|it| (it.kind, &it.text)))
    };
    let has_twin = before.hunks.iter().filter(is_alike).count() > 1;
    now.hunks.iter().find(is_alike).filter(|_| !has_twin).map(Hunk::place)
}
