//! Turns a patch into changes to files: all of them, or none.

#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod parse;
mod place;

use std::collections::HashSet;

use self::parse::{Hunk, Operation, Section};
use super::target::Target;
use super::{Proposed, Refusal};
use crate::tools::Files;

pub fn paths(patch: &str) -> Vec<&str> {
    parse::parse(patch).unwrap_or_default().iter().map(|section| section.path).collect()
}

pub fn propose(patch: &str, files: &Files) -> Result<Vec<Proposed>, Refusal> {
    let (mut proposed, bounds) = (Vec::new(), files.workspace.bounds());
    for Section { path, operation } in parse::parse(patch)? {
        let removable = || files.workspace.resolve_removable(path, &bounds);
        match operation {
            Operation::Add(content) => {
                proposed.push(Target::open(files, path)?.overwritten(&content)?)
            }
            Operation::Delete => {
                proposed.push(Target::at(files, removable()?, &bounds)?.deleted()?)
            }
            Operation::Update { move_to, hunks } => {
                let updated = update(Target::open(files, path)?, path, &hunks)?;
                match move_to.filter(|to| *to != path) {
                    None => proposed.push(updated),
                    Some(_) if removable()? != updated.change.path => {
                        return Err(format!("{path} is a link. Move it with a command.").into());
                    }
                    Some(to) => proposed.extend(Target::open(files, to)?.moved_from(updated)?),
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

fn update(target: Target<'_>, path: &str, hunks: &[Hunk<'_>]) -> Result<Proposed, Refusal> {
    let document = target.document()?;
    let edits = place::replacements(document.text(), hunks)
        .map_err(|why| target.refuse(format!("No file was changed. In {path}, {why}")))?;
    let edits: Vec<_> = edits.iter().map(|(range, new)| (range.clone(), new.as_str())).collect();
    target.spliced(&document, &edits)
}
