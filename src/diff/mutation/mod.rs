//! Finds the functions that a change has altered, and the edits that take each alteration away.
//!
//! Comments, layout and inline tests are no alteration.

mod dialects;
mod fingerprint;
mod functions;
mod mutants;
mod revert;

use std::borrow::Cow;
use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use serde::{Deserialize, Serialize};

pub use self::mutants::words;

use self::dialects::Dialect;
use self::functions::Source;
use self::mutants::Pair;
use super::structure::{Language, MAX_TEXT_BYTES};
use super::worker::{self, Request};
use super::{Edit, folding};

#[derive(Serialize, Deserialize)]
pub struct MutationRequest<'a> {
    pub path: String,
    /// The old text and the new. A file that does not exist is empty.
    pub texts: [Cow<'a, str>; 2],
}

#[derive(Default, Serialize, Deserialize)]
pub struct FileMutants {
    /// In the order of their lines.
    pub changed: Vec<Target>,
    /// The name and the fingerprint of each function that is gone. It may have moved to another file.
    pub removed: Vec<(String, u64)>,
    /// The edit that takes the file's whole change away, if its inline tests can stay as they are.
    pub revert: Option<Edit>,
}

/// A changed function.
#[derive(Serialize, Deserialize)]
pub struct Target {
    pub name: String,
    /// The lines from the function's name to its end, from 1.
    pub lines: Range<usize>,
    /// How many functions enclose it. The edits of targets at one depth never overlap.
    pub depth: usize,
    pub fingerprint: u64,
    pub novelty: Novelty,
    /// `None` for a new function, and where the old body is the same as the new.
    pub old_body: Option<Mutant>,
    /// `None` for a body that has no place for a statement.
    pub failing_body: Option<Mutant>,
    /// The message with which the failing body fails.
    pub marker: String,
    /// The names that the old function uses, and that the file no longer has.
    pub lost_names: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Novelty {
    Function,
    Signature,
    Body,
}

#[derive(Serialize, Deserialize)]
pub struct Mutant {
    /// Applies to the new text.
    pub edit: Edit,
    /// Like `edit`, but its code is never reached. A check that fails on this objects to the text.
    pub control: Edit,
}

/// `None` if the file has functions, but cannot be parsed. Blocks.
pub fn find(path: &str, texts: [&str; 2]) -> Option<FileMutants> {
    let request = MutationRequest { path: path.to_owned(), texts: texts.map(Cow::from) };
    if request.language().is_none() || folding::of(path, texts).is_some() {
        return Some(FileMutants::default());
    }
    let is_small = texts.iter().all(|text| text.len() <= MAX_TEXT_BYTES);
    is_small.then(|| worker::run(&Request::Mutants(request)))?
}

impl MutationRequest<'_> {
    fn language(&self) -> Option<(&'static Language, &'static Dialect)> {
        let [old, new] = &self.texts;
        let language = Language::of(&self.path, if new.is_empty() { old } else { new })?;
        Some((language, Dialect::of(language)?))
    }

    /// Runs the grammar, so only the worker calls this.
    pub(super) fn answer(&self) -> Option<FileMutants> {
        let (language, dialect) = self.language()?;
        let parse = |text| Source::parse(text, language, dialect);
        let (old, new) = (parse(&self.texts[0])?, parse(&self.texts[1])?);
        let origins = origins(&old, &new);
        let gone = old.functions.iter().enumerate().filter(|(at, _)| !origins.contains(&Some(*at)));
        let removed = gone.map(|(_, it)| (it.name.clone(), it.fingerprint)).collect();
        let pair = Pair { path: &self.path, dialect, old: &old, new: &new, origins: &origins };
        let changed = (0..origins.len()).filter_map(|index| pair.target(index)).collect();
        let revert = revert::whole_file(&old, &new, language.name == "Rust");
        Some(FileMutants { changed, removed, revert })
    }
}

/// Matches each new function to an old one of its name. Among namesakes, the most alike goes first.
fn origins(old: &Source<'_>, new: &Source<'_>) -> Vec<Option<usize>> {
    let (mut origins, mut is_taken) =
        (vec![None; new.functions.len()], vec![false; old.functions.len()]);
    for pass in 0..5 {
        let key = |it: &functions::Function| {
            let likeness = [it.fingerprint, it.signature, 0, it.fingerprint, 0][pass];
            (it.name.clone(), (pass < 3).then(|| it.scope.clone()), likeness)
        };
        let mut free: HashMap<_, VecDeque<_>> = HashMap::new();
        for (index, function) in old.functions.iter().enumerate().filter(|(at, _)| !is_taken[*at]) {
            free.entry(key(function)).or_default().push_back(index);
        }
        for (origin, function) in origins.iter_mut().zip(&new.functions) {
            *origin = origin.or_else(|| free.get_mut(&key(function))?.pop_front());
            origin.inspect(|origin| is_taken[*origin] = true);
        }
    }
    origins
}

#[cfg(test)]
mod tests;
