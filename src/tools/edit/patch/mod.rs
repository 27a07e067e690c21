//! Turns a patch into changes to files: all of them, or none.

#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod parse;
mod place;

use std::collections::HashSet;

use self::parse::{Operation, PatchHunk, Section};
use self::place::Placed;
use super::target::EditTarget;
use super::{EditRefusal, ProposedFile};
use crate::tools::FileContext;

pub fn paths(patch: &str) -> Vec<&str> {
    parse::parse(patch).unwrap_or_default().iter().map(|section| section.path).collect()
}

pub fn propose(patch: &str, files: &FileContext) -> Result<Vec<ProposedFile>, EditRefusal> {
    let (mut proposed, bounds) = (Vec::new(), files.workspace.bounds());
    let mut sections = parse::parse(patch)?.into_iter().peekable();
    while let Some(Section { path, operation }) = sections.next() {
        let removable = || files.workspace.resolve_removable(path, &bounds);
        match operation {
            Operation::Add(content) => {
                proposed.push(EditTarget::open(files, path)?.overwritten(&content)?)
            }
            // Models replace a file by deleting it and adding it again.
            Operation::Delete
                if sections.peek().is_some_and(|next| {
                    next.path == path && matches!(next.operation, Operation::Add(_))
                }) => {}
            Operation::Delete => {
                proposed.push(EditTarget::at(files, removable()?, &bounds)?.deleted()?)
            }
            Operation::Update { move_to, hunks } => {
                let source = EditTarget::open(files, path)?;
                let has_arrived =
                    |to: &&str| EditTarget::open(files, to).is_ok_and(|it| it.exists());
                if let Some(to) = move_to.filter(|_| !source.exists()).filter(has_arrived) {
                    return Err(format!(
                        "No file was changed. There is no file {path}, and {to} exists: it may \
                         have been moved already."
                    )
                    .into());
                }
                let updated = update(source, path, &hunks)?;
                match move_to.filter(|to| *to != path) {
                    None => proposed.push(updated),
                    Some(_) if removable()? != updated.change.path => {
                        return Err(format!("{path} is a link. Move it with a command.").into());
                    }
                    Some(to) => proposed.extend(EditTarget::open(files, to)?.moved_from(updated)?),
                }
            }
        }
    }
    let mut paths = HashSet::new();
    if let Some(twice) =
        proposed.iter().map(|file| file.change.path.as_path()).find(|p| !paths.insert(*p))
    {
        let name = files.workspace.name(twice);
        return Err(format!("The patch names {name} twice. Put its hunks in one section.").into());
    }
    Ok(proposed)
}

fn update(
    target: EditTarget<'_>,
    path: &str,
    hunks: &[PatchHunk<'_>],
) -> Result<ProposedFile, EditRefusal> {
    let document = target.document()?;
    let Placed { edits, already } = place::replacements(document.text(), hunks)
        .map_err(|why| target.refuse(format!("No file was changed. In {path}, {why}")))?;
    let edits: Vec<_> = edits.iter().map(|(range, new)| (range.clone(), new.as_str())).collect();
    let already = already.iter().map(|it| format!("hunk {it} has been applied already in {path}."));
    Ok(ProposedFile { already: already.collect(), ..target.spliced(&document, &edits)? })
}
