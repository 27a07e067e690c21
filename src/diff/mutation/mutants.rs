//! Writes a changed function's mutants. They are laid out as a formatter would, where that is cheap,
//! since a check may run one before its tests.

use std::collections::{BTreeSet, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};

use super::dialects::{Dialect, Syntax};
use super::functions::{Entry, Function, Source};
use super::{Edit, Mutant, Novelty, Target};

/// Both versions of a file.
pub struct Pair<'a> {
    pub path: &'a str,
    pub dialect: &'a Dialect,
    pub old: &'a Source<'a>,
    pub new: &'a Source<'a>,
    /// For each new function, the index of the old one.
    pub origins: &'a [Option<usize>],
}

impl Pair<'_> {
    /// `None` if this new function is as it was.
    pub fn target(&self, index: usize) -> Option<Target> {
        let function = &self.new.functions[index];
        let origin = self.origins[index].map(|origin| (origin, &self.old.functions[origin]));
        let novelty = match origin {
            None => Novelty::Function,
            Some((_, old)) if old.fingerprint == function.fingerprint => return None,
            Some((_, old)) if old.signature == function.signature => Novelty::Body,
            Some(_) => Novelty::Signature,
        };
        let mut hasher = DefaultHasher::new();
        (self.path, function.range.start).hash(&mut hasher);
        let marker = format!("reins-prove-{:012x}", hasher.finish() >> 16);
        let [edit, control] = [true, false].map(|it| self.failure(function, &marker, it, None));
        let old_body = origin.and_then(|(origin, old)| {
            let edit = self.old_body(function, origin)?;
            let dead = self.failure(function, &marker, false, Some(old));
            // Any edit shows at least whether the check allows edits.
            let blank = || Edit { range: edit.range.end..edit.range.end, text: "\n".into() };
            Some(Mutant { control: dead.unwrap_or_else(blank), edit })
        });
        Some(Target {
            name: function.name.clone(),
            lines: function.lines.clone(),
            depth: function.depth,
            fingerprint: function.fingerprint,
            novelty,
            old_body,
            failing_body: edit.zip(control).map(|(edit, control)| Mutant { edit, control }),
            marker,
            lost_names: origin.map(|(_, old)| self.lost_names(function, old)).unwrap_or_default(),
        })
    }

    /// The edit that makes `function` fail if `is_live`. It also brings in the body of `dead`, where
    /// the language compiles code that is never run.
    fn failure(
        &self,
        function: &Function,
        marker: &str,
        is_live: bool,
        dead: Option<&Function>,
    ) -> Option<Edit> {
        let (dialect, new) = (self.dialect, self.new);
        let condition = dialect.conditions[usize::from(!is_live)];
        let fill = |template: &str| template.replace("IF", condition).replace("MARKER", marker);
        let (after, before) = match &function.body.entry {
            Entry::Statement { after, before } => (*after, *before),
            Entry::Expression(code) => {
                let text = fill(dialect.expression?).replace("CODE", new.at(code.clone()));
                return Some(Edit { range: function.body.doc.end..function.body.end, text });
            }
            Entry::Nowhere => return None,
        };
        let (outer, own) = (new.indent_at(function.range.start), new.indent_at(before));
        let unit = own.strip_prefix(outer).filter(|unit| !unit.is_empty()).unwrap_or("    ");
        let line_break = format!("\n{outer}{unit}");
        let mut text = fill(dialect.failure).replace('\t', unit).replace('\n', &line_break);
        if let Some((template, dead)) = dialect.dead_code.zip(dead)
            && let Entry::Statement { after, .. } = dead.body.entry
        {
            // A call of `super` cannot stand in a branch, so the block starts after it.
            let code = &format!("{{{}", self.old.at(after..dead.body.end));
            text += &format!("{line_break}{}", fill(template).replace("CODE", code));
        }
        text += &line_break;
        // In a body on one line, the code moves to a line of its own.
        if dialect.syntax == Syntax::Ruby || new.at(after..before).contains('\n') {
            Some(Edit { range: before..before, text })
        } else {
            Some(Edit { range: after..before, text: line_break + &text })
        }
    }

    /// The edit that puts the old function back, with today's docstring and inner functions. If the
    /// number of parameters has changed, so have the callers, and the signature stays.
    fn old_body(&self, function: &Function, origin: usize) -> Option<Edit> {
        let (old, new, was) = (self.old, self.new, &self.old.functions[origin]);
        let [from, to] = [old.indent_at(was.range.start), new.indent_at(function.range.start)];
        let is_python = self.dialect.syntax == Syntax::Python;
        let shifted = |text: &str| match is_python {
            true => text.replace(&format!("\n{from}"), &format!("\n{to}")),
            false => text.to_owned(),
        };
        let mut text = match was.parameters == function.parameters {
            true => shifted(old.at(was.range.start..was.body.doc.start)),
            false => new.at(function.range.start..function.body.doc.start).to_owned(),
        };
        // A docstring that is indented otherwise than the code would be a syntax error.
        let [old_indent, new_indent] = [(old, was), (new, function)].map(|(source, it)| {
            let Entry::Statement { after, before } = it.body.entry else { return None };
            source.at(after..before).rsplit_once('\n').map(|(_, indent)| indent)
        });
        if old_indent.map(|it| shifted(&format!("\n{it}")))
            == new_indent.map(|it| format!("\n{it}"))
        {
            text += new.at(function.body.doc.clone());
        }
        let mut inner: Vec<_> = (new.functions.iter().zip(self.origins))
            .filter_map(|(now, before)| Some((&old.functions[(*before)?], now)))
            .filter(|(before, _)| before.parent == Some(origin) && (from == to || !is_python))
            .collect();
        inner.sort_by_key(|(before, _)| before.range.start);
        let mut offset = was.body.doc.end;
        for (before, now) in inner.into_iter().filter(|it| it.0.range.start >= was.body.doc.end) {
            text.extend([old.at(offset..before.range.start), new.at(now.range.clone())]);
            offset = before.range.end;
        }
        text += &shifted(old.at(offset..was.range.end));
        (text != new.at(function.range.clone()))
            .then(|| Edit { range: function.range.clone(), text })
    }

    fn lost_names(&self, function: &Function, was: &Function) -> Vec<String> {
        let [had, has] = [(self.old, was), (self.new, function)].map(|(source, it)| {
            let around = [0..it.body.doc.start, it.range.end..source.text.len()];
            let signature = words(source.at(it.range.start..it.body.doc.start));
            let around = around.into_iter().flat_map(|range| words(source.at(range)));
            [around.collect::<HashSet<_>>(), signature.collect()]
        });
        let is_lost = |word: &&str| {
            had.iter().zip(&has).any(|it| it.0.contains(word) && !it.1.contains(word))
        };
        let used = words(self.old.at(was.range.clone())).filter(|word| *word != was.name);
        used.filter(is_lost).collect::<BTreeSet<_>>().into_iter().map(str::to_owned).collect()
    }
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| !word.is_empty())
}
