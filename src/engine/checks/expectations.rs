//! Shows the user what the work has changed in the files that judge it. Everything here blocks.

use std::time::Duration;

use similar::{DiffTag, TextDiff};

use super::judges::Kind;
use super::originals::Original;
use super::work::Work;
use crate::diff::test_code::TestCode;
use crate::engine::files::renames;
use crate::protocol::{ChangedTest, TreeChange};
use crate::test_report::TestReport;
use crate::text;

const DIFF_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_TESTS_OF_A_FILE: usize = 20;
const MAX_LINES: usize = 12;
const MAX_COLUMNS: usize = 200;

/// The changes that may explain `report`, with those of its failed tests first. New tests are listed
/// only if nothing else has changed.
pub fn changed(work: &Work, files: &[Original], report: &TestReport) -> Vec<ChangedTest> {
    let has_failed =
        |test: &ChangedTest| test.name.as_ref().is_some_and(|it| report.has_failed(it));
    let (mut suspects, mut additions) = (Vec::new(), Vec::new());
    let renames = renames::among(&work.store, &work.changes);
    for file in files {
        let rename = renames.iter().find(|(from, _)| from.path == file.change.path);
        let mut tests = match rename {
            Some((_, to)) if file.kind != Kind::Inline => of_renamed(work, &file.change, to),
            _ => of_file(work, &file.change),
        };
        tests.sort_by_key(|test| (!has_failed(test), test.old.is_empty()));
        let is_suspect = |test: &ChangedTest| {
            file.kind == Kind::Setting || test.name.is_some() || !test.old.is_empty()
        };
        let shown = tests.into_iter().take(MAX_TESTS_OF_A_FILE);
        shown.for_each(|it| if is_suspect(&it) { suspects.push(it) } else { additions.push(it) });
    }
    suspects.sort_by_key(|test| !has_failed(test));
    if suspects.is_empty() { additions } else { suspects }
}

/// The new name, and then only the lines that differ.
fn of_renamed(work: &Work, from: &TreeChange, to: &TreeChange) -> Vec<ChangedTest> {
    let (old, new) = (vec![from.path.clone()], vec![format!("renamed to {}", to.path)]);
    let mut tests = vec![ChangedTest { path: from.path.clone(), name: None, old, new }];
    let changed = of_file(work, &TreeChange { new: to.new.clone(), ..from.clone() });
    tests.extend(changed.into_iter().filter(|it| !it.old.is_empty() || !it.new.is_empty()));
    tests
}

/// Gives at least one entry, since the user accepts the files that are listed.
fn of_file(work: &Work, change: &TreeChange) -> Vec<ChangedTest> {
    let [new, old] = [&change.new, &change.old]
        .map(|node| text::unix_newlines(&work.text(node.as_ref()).unwrap_or_default()));
    let [is, was] =
        [&new, &old].map(|text| TestCode::of(&change.path, text).unwrap_or_default().tests);
    let [new_lines, old_lines] =
        [&new, &old].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let diff = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_slices(&old_lines, &new_lines);
    let (mut tests, mut offset) = (Vec::<ChangedTest>::new(), 0);
    let blank = || ChangedTest { path: change.path.clone(), ..ChangedTest::default() };
    for (tag, removed, added) in diff.ops().iter().map(|op| op.as_tag_tuple()) {
        let (removed, added) = (&old_lines[removed], &new_lines[added]);
        let start = offset;
        offset += removed.iter().map(|line| line.len()).sum::<usize>();
        let test = was.iter().find(|it| it.range.start < offset && start < it.range.end);
        let is_kept =
            test.is_some_and(|test| is.iter().any(|it| it.fingerprint == test.fingerprint));
        if tag == DiffTag::Equal || is_kept {
            continue;
        }
        let name = test.map(|test| test.name.clone()).filter(|name| !name.is_empty());
        if tests.last().is_none_or(|last| last.name != name || name.is_none()) {
            tests.push(ChangedTest { name, ..blank() });
        }
        if let Some(last) = tests.last_mut() {
            add_lines(&mut last.old, removed);
            add_lines(&mut last.new, added);
        }
    }
    tests.retain(|test| !test.old.is_empty() || !test.new.is_empty());
    if tests.is_empty() { vec![blank()] } else { tests }
}

fn add_lines(shown: &mut Vec<String>, lines: &[&str]) {
    for line in lines.iter().map(|line| line.trim()).filter(|line| !line.is_empty()) {
        match shown.len() {
            ..MAX_LINES => shown.push(text::fit(line, MAX_COLUMNS)),
            MAX_LINES => shown.push("…".into()),
            _ => return,
        }
    }
}
