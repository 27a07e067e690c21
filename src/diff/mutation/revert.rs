//! Takes a file's whole change away, but for its inline tests. The old bodies of a refactoring often
//! build only together with the old types and helpers.

use std::ops::Range;

use super::Edit;
use super::functions::Source;

/// `None` if today's tests cannot be carried over into the old text.
pub fn whole_file(old: &Source<'_>, new: &Source<'_>, is_rust: bool) -> Option<Edit> {
    // In Rust, the order of a file's items does not matter.
    let is_movable = |source: &Source<'_>, test: &Range<usize>| {
        is_rust && source.indent_at(test.start).is_empty() && test.len() < source.text.len()
    };
    let [old_fixed, new_fixed] = [old, new].map(|source| {
        let tests = source.tests.iter().filter(|test| !is_movable(source, test));
        tests.map(|test| source.at(test.clone())).chain(examples(source.text)).collect::<Vec<_>>()
    });
    if old_fixed != new_fixed {
        return None;
    }
    let (mut text, mut offset) = (String::new(), 0);
    for test in old.tests.iter().filter(|test| is_movable(old, test)) {
        text += old.at(offset..test.start);
        offset = test.end;
    }
    text += old.at(offset..old.text.len());
    for test in new.tests.iter().filter(|test| is_movable(new, test)) {
        text.extend([new.at(test.clone()), "\n"]);
    }
    Some(Edit { range: 0..new.text.len(), text })
}

/// The lines of doctests: those in a fence, and those from a `>>>` to the end of its paragraph.
fn examples(text: &str) -> impl Iterator<Item = &str> {
    let (mut is_fenced, mut is_session) = (false, false);
    text.lines().map(str::trim).filter(move |line| {
        is_fenced ^= line.trim_start_matches(['/', '!', '*', ' ']).starts_with("```");
        let is_end = line.is_empty() || ["\"\"\"", "'''"].contains(line);
        is_session = line.contains(">>> ") || is_session && !is_end;
        is_fenced || is_session
    })
}
