//! The `edit` tool: finds the text that a call replaces, or sees that it has been replaced already.

use std::ops::Range;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::target::EditTarget;
use super::{EditRefusal, ProposedFile, nearest};
use crate::tools::schema::unlisted;
use crate::tools::{FileContext, masked};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Replace {
    pub path: String,
    #[schemars(with = "String")]
    old_string: Option<String>,
    #[schemars(with = "String")]
    new_string: Option<String>,
    replace_all: Option<bool>,
    #[schemars(transform = unlisted)]
    expected_replacements: Option<usize>,
    /// Several replacements, which are made all together or not at all.
    #[serde(default)]
    #[schemars(transform = unlisted)]
    edits: Vec<Replacement>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Replacement {
    old_string: String,
    new_string: String,
    replace_all: Option<bool>,
}

/// Disjoint ranges of the file's text, each with what takes its place.
type Splices = Vec<(Range<usize>, String)>;

impl Replace {
    /// Moves the call's own replacement into `edits`. The error is about the arguments.
    pub fn checked(mut self) -> Result<Self, String> {
        match (self.old_string.take(), self.new_string.take()) {
            (Some(old_string), Some(new_string)) => {
                self.edits.push(Replacement { old_string, new_string, replace_all: None })
            }
            (None, None) if !self.edits.is_empty() => {}
            (None, _) => return Err("missing field `old_string`".to_owned()),
            (_, None) => return Err("missing field `new_string`".to_owned()),
        }
        for edit in &mut self.edits {
            edit.replace_all = edit.replace_all.or(self.replace_all);
            edit.old_string = edit.old_string.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        }
        Ok(self)
    }

    pub(super) fn propose(&self, files: &FileContext) -> Result<ProposedFile, EditRefusal> {
        if self.edits.iter().any(|edit| edit.old_string.is_empty()) {
            return Err("old_string is empty. To create a file, use write.".to_owned().into());
        }
        let target = EditTarget::open(files, &self.path)?;
        let document = target.document()?;
        let (text, mut splices, mut already) = (document.text(), Splices::new(), Vec::new());
        for (number, edit) in (1..).zip(&self.edits) {
            let label =
                if self.edits.len() > 1 { format!("Edit {number}: ") } else { String::new() };
            // What an earlier edit of the call replaces will be gone, and so shows nothing.
            let stays = |at: &usize| {
                splices
                    .iter()
                    .all(|(it, _)| it.end <= *at || at + edit.new_string.len() <= it.start)
            };
            let made_at = edit.made_at(text).filter(stays).filter(|_| !edit.is_in(&splices));
            if edit.old_string == edit.new_string && text.contains(&edit.old_string) {
                already.push(format!("{label}old_string and new_string are the same."));
            } else if let Some(at) = made_at {
                let lines = nearest::around(text, &[at]);
                already.push(format!(
                    "{label}this edit has been made already in {}:\n{lines}",
                    self.path
                ));
            } else if let Err(why) = edit.place(text, &self.path, &mut splices) {
                let mask = files.masks.added(text, &edit.old_string);
                let why = mask.map_or(why, |mask| masked(&mask));
                let none = if label.is_empty() {
                    ""
                } else {
                    "No edit was made, and the file is as it was. "
                };
                return Err(target.refuse(format!("{none}{label}{why}")));
            }
        }
        let found = splices.len();
        if let Some(wanted) = self.expected_replacements.filter(|it| *it != found && found > 0) {
            return Err(target.refuse(format!(
                "Nothing changed: old_string occurs {found} times, and you expected {wanted}."
            )));
        }
        splices.sort_by_key(|(range, _)| range.start);
        let splices: Vec<_> = splices.iter().map(|(range, new)| (range.clone(), &**new)).collect();
        Ok(ProposedFile { already, ..target.spliced(&document, &splices)? })
    }
}

impl Replacement {
    fn is_in(&self, splices: &Splices) -> bool {
        splices.iter().any(|(_, new)| new.contains(&self.old_string))
    }

    /// Adds this replacement to those of the call's earlier edits, whose new text it may also match.
    fn place(&self, text: &str, name: &str, splices: &mut Splices) -> Result<(), String> {
        let (old, is_for_all) = (&*self.old_string, self.replace_all == Some(true));
        let mut starts: Vec<usize> = text.match_indices(old).map(|(start, _)| start).collect();
        // `match_indices` skips a match that overlaps the first, which is as ambiguous as any.
        if let ([only], false) = (&starts[..], is_for_all) {
            let next = text.ceil_char_boundary(only + 1);
            starts.extend(text[next..].find(old).map(|start| next + start));
        }
        let is_in_file = !starts.is_empty();
        starts
            .retain(|at| splices.iter().all(|(it, _)| it.end <= *at || at + old.len() <= it.start));
        let in_new_text: usize = splices.iter().map(|(_, new)| new.matches(old).count()).sum();
        // One match in the file is meant, even if an earlier edit has written the same words.
        let in_new_text = if starts.is_empty() || is_for_all { in_new_text } else { 0 };
        match starts.len() + in_new_text {
            0 if is_in_file => return Err("it overlaps an earlier edit. Join the two.".to_owned()),
            0 => return Err(self.describe_miss(text, name)),
            count @ 2.. if !is_for_all => {
                return Err(format!(
                    "old_string occurs {count} times in {name}. Add nearby lines to single one out, or set replace_all.\n{}",
                    nearest::around(text, &starts)
                ));
            }
            _ => {}
        }
        for (_, new) in splices.iter_mut().filter(|_| in_new_text > 0) {
            *new = new.replace(old, &self.new_string);
        }
        splices.extend(starts.iter().map(|at| (*at..at + old.len(), self.new_string.clone())));
        Ok(())
    }

    /// Where the new text stands, if it plainly stands in the old one's place.
    fn made_at(&self, text: &str) -> Option<usize> {
        let (old, new) = (&*self.old_string, self.new_string.replace("\r\n", "\n"));
        // What is left after a deletion was there before it too, and so proves nothing.
        if old.contains(new.trim()) {
            return None;
        }
        let has_old = text.contains(old);
        // Within a longer line, the new text may be part of something else, such as a comment.
        let adds_lines = new.contains('\n');
        let must_start_line = !has_old || adds_lines && !new.starts_with(old);
        let must_end_line = !has_old || adds_lines && !new.ends_with(old);
        let mut made = whole_word_matches(text, &new);
        made.retain(|it| {
            let before = text[..it.start].trim_end_matches([' ', '\t']);
            let after = text[it.end..].trim_start_matches([' ', '\t']);
            let starts_line = new.starts_with('\n') || before.is_empty() || before.ends_with('\n');
            let ends_line = new.ends_with('\n') || after.is_empty() || after.starts_with('\n');
            (starts_line || !must_start_line) && (ends_line || !must_end_line)
        });
        let first = made.first()?.start;
        if !has_old {
            return in_place_of(old, text, &made);
        }
        // An edit that adds to the old text would match again, and add it twice.
        let is_inside = |(at, _): (usize, &str)| {
            let next = made.get(made.partition_point(|it| it.end < at + old.len()));
            next.is_some_and(|it| it.start <= at)
        };
        let adds_words = new.replacen(old, "", 1).contains(char::is_alphanumeric);
        (adds_words && text.match_indices(old).all(is_inside)).then_some(first)
    }

    fn describe_miss(&self, text: &str, name: &str) -> String {
        let (old, new) = (&*self.old_string, self.new_string.replace("\r\n", "\n"));
        let squeezed = |text: &str| text.split_whitespace().collect::<String>();
        let made = whole_word_matches(text, &new);
        let remark = if squeezed(text).contains(&squeezed(old)) {
            "It differs from the file only in whitespace. "
        } else if text.contains(&new) && old.contains(new.trim()) {
            "If you have removed that text already, the edit is done. "
        } else if let Some(first) = made.first().filter(|_| new.contains(char::is_alphanumeric)) {
            let at = in_place_of(old, text, &made).unwrap_or(first.start);
            let line = text[..at].matches('\n').count() + 1;
            return format!(
                "old_string is not in {name}. new_string is there already, at line {line}: if that is the place, the edit is done.\n{}",
                nearest::around(text, &[at])
            );
        } else {
            ""
        };
        format!("old_string is not in {name}. {remark}{}", nearest::most_similar(text, old))
    }
}

/// Where `wanted` occurs without starting or ending inside a word.
fn whole_word_matches(text: &str, wanted: &str) -> Vec<Range<usize>> {
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
    let splits = |at: usize| text[..at].ends_with(is_in_word) && text[at..].starts_with(is_in_word);
    let all = text.match_indices(wanted).map(|(at, _)| at..at + wanted.len());
    all.filter(|it| !splits(it.start) && !splits(it.end)).collect()
}

/// The start of the one among `places` that lies where `old` most likely stood.
fn in_place_of(old: &str, text: &str, places: &[Range<usize>]) -> Option<usize> {
    let likely = nearest::most_similar_range(text, old)?;
    places.iter().find(|it| it.start < likely.end && likely.start < it.end).map(|it| it.start)
}
