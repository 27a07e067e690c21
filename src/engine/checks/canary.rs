//! A canary is a set of tests that are broken on purpose, to see whether a check still notices.
//! Everything here blocks.

use std::collections::HashSet;
use std::io;

use super::broken::{Broken, File, is_in_value, stem};
use super::trials::Variant;
use super::work::{MAX_FILES_SEARCHED, Work, may_hold_tests};
use crate::diff::test_code::TestCase;
use crate::engine::services::Trial;
use crate::protocol::{Node, TreeChange};
use crate::text;
use crate::workspace::{check_command, check_files, project};

/// Several files are broken, since a check may run only some of the project's tests.
const MAX_FILES: usize = 8;
/// Text that no language parses, and that ends a shell script with a failure.
const GARBAGE: &str = "exit 1\n)( canary\n";
const TROUBLE: [&str; 5] = ["error", "differ", "not ok", "---", "mismatch"];

pub struct Canary {
    /// The names of the broken tests, or of their files.
    pub tests: Vec<String>,
    /// True if these tests failed before the work, so that the check is known to run them.
    pub failed_before: bool,
    /// The work, in which each of the tests expects a wrong value or else fails outright.
    pub variant: Variant,
    /// The work, in which each fails outright.
    pub outright: Variant,
    /// The files before the work, with the same tests broken where the work has left them alone.
    pub control: Variant,
    /// The values that were changed in data files, each as it was and as it is.
    values: Vec<[String; 2]>,
}

/// The canaries for one check. There are none if no test can be broken.
pub fn plant(
    work: &Work,
    command: &str,
    now: &Trial,
    before: Option<&Trial>,
) -> io::Result<Vec<Canary>> {
    let files = candidates(work, command);
    let failed = match before.filter(|before| !before.ok) {
        Some(before) => those_that_failed(&files, now, before)?,
        None => Vec::new(),
    };
    let mut canaries = Vec::new();
    // A test that fails outright shows that it runs, but not that its assertions work. Other tests
    // and its data have to show that.
    if failed.is_empty() || failed.iter().any(|it| !it.has_wrong_values) {
        canaries.extend(Canary::new(
            work,
            first(files.iter().map(|file| file.break_tests(one_test, "")))?,
            false,
        )?);
        let data = data_of(work, &failed);
        // A comparison may have been loosened on one side only.
        for step in [-1, 1] {
            canaries.extend(Canary::new(
                work,
                first(data.iter().map(|file| file.break_data(step)))?,
                false,
            )?);
        }
    }
    // A shell script may go on after an assertion has failed.
    let failed_before = failed.iter().any(|it| !check_files::is_shell_script(&it.path));
    canaries.extend(Canary::new(work, failed, failed_before)?);
    canaries.reverse();
    Ok(canaries)
}

impl Canary {
    /// Whether a test that fails either way has compared with a changed value, going by its message.
    pub fn shows_in(&self, control: &Trial, before: &Trial) -> bool {
        let has = |trial: &Trial, value: &str| {
            trial.output.split(|c| !is_in_value(c)).any(|it| it == value)
        };
        self.values
            .iter()
            .any(|[old, new]| has(before, old) && has(control, new) && !has(before, new))
    }

    fn new(work: &Work, broken: Vec<Broken>, failed_before: bool) -> io::Result<Option<Self>> {
        if broken.is_empty() {
            return Ok(None);
        }
        let steps: Vec<_> = broken.iter().flat_map(|it| it.steps.clone()).collect();
        let outright: Vec<_> = broken.iter().map(|it| it.outright.clone()).collect();
        let mut unchanged = steps.clone();
        unchanged.retain(|step| work.changes.iter().all(|change| change.path != step.path));
        Ok(Some(Self {
            values: broken.iter().filter_map(|it| it.value.clone()).collect(),
            tests: broken.into_iter().flat_map(|it| it.tests).collect(),
            failed_before,
            variant: work.amend(&work.now, &steps)?,
            outright: work.amend(&work.now, &outright)?,
            control: work.amend(&work.reference, &unchanged)?,
        }))
    }
}

/// The work with every test file made unreadable. `None` if it has none.
pub fn without_readable_tests(work: &Work) -> io::Result<Option<Variant>> {
    let id = work.store.put_file(GARBAGE.as_bytes())?;
    let overwrite = |(path, node): (&String, &Node)| {
        let new = Some(Node { id: id.clone(), mode: node.mode });
        TreeChange { path: path.clone(), old: Some(node.clone()), new }
    };
    let steps: Vec<_> =
        work.files.iter().filter(|(path, _)| project::is_test_path(path)).map(overwrite).collect();
    (!steps.is_empty()).then(|| work.amend(&work.now, &steps)).transpose()
}

fn first(broken: impl Iterator<Item = io::Result<Option<Broken>>>) -> io::Result<Vec<Broken>> {
    broken.filter_map(Result::transpose).take(MAX_FILES).collect()
}

fn one_test(tests: &[TestCase]) -> Vec<&TestCase> {
    let with_value = tests.iter().rfind(|test| test.wrong_value.is_some());
    Vec::from_iter(with_value.or(tests.iter().rfind(|test| test.failure.is_some())))
}

/// The files that may hold tests, starting with those that the check names or the work is about.
fn candidates<'a>(work: &'a Work, command: &str) -> Vec<File<'a>> {
    let named: Vec<_> = check_command::words(command).filter(|word| word.len() > 1).collect();
    let changed: HashSet<_> = work.changes.iter().map(|change| stem(&change.path)).collect();
    let mut files: Vec<_> = File::all(work).filter(|file| may_hold_tests(file.path)).collect();
    files.sort_by_cached_key(|File { path, .. }| {
        let is_named = named.iter().any(|word| path.starts_with(word));
        let is_related = changed.contains(stem(path))
            || stem(path).split(['_', '-']).any(|it| changed.contains(it));
        (!is_named, !project::is_code(path), !is_related, !project::is_test_path(path))
    });
    files.truncate(MAX_FILES_SEARCHED);
    files
}

/// Breaks the tests that `before` names as failed, or else the files that its complaints name.
fn those_that_failed(files: &[File<'_>], now: &Trial, before: &Trial) -> io::Result<Vec<Broken>> {
    let Trial { report, output, .. } = before;
    let names: Vec<_> = report.failed_names().collect();
    let has_a_name = |file: &&File<'_>| {
        !names.is_empty()
            && file.text().is_some_and(|text| names.iter().any(|name| text.contains(name)))
    };
    let by_name =
        files.iter().filter(|file| !project::is_expected_output(file.path)).filter(has_a_name);
    let broken = first(by_name.map(|file| {
        file.break_tests(
            |tests| tests.iter().filter(|test| report.has_failed(&test.name)).collect(),
            output,
        )
    }))?;
    if !broken.is_empty() || report.has_found_none() {
        return Ok(broken);
    }
    let is_complaint = |line: &&str| {
        let lowercase = line.to_lowercase();
        ["failed", "fail ", "fail:"].iter().any(|word| lowercase.contains(word))
            || TROUBLE.iter().any(|word| lowercase.contains(word)) && !now.output.contains(line)
    };
    let complaints = output.lines().filter(is_complaint);
    let words: HashSet<_> =
        complaints.flat_map(|line| line.split([' ', '\t', '/', ':', '"', '(', ')'])).collect();
    let is_named = |path: &str| {
        let name = text::file_name(path);
        words.contains(name) || project::is_expected_output(path) && words.contains(stem(path))
    };
    let named = files.iter().filter(|file| project::is_test_path(file.path) && is_named(file.path));
    first(named.map(|file| file.break_tests(|tests| tests.iter().collect(), output)))
}

/// The data files that are named by the code in the folders of these tests.
fn data_of<'a>(work: &'a Work, tests: &[Broken]) -> Vec<File<'a>> {
    let folder = |path: &'_ str| path.rsplit_once('/').map_or(0, |(folder, _)| folder.len());
    let is_beside =
        |path: &str| tests.iter().any(|it| it.path[..folder(&it.path)] == path[..folder(path)]);
    let code = File::all(work)
        .filter(|it| project::is_code(it.path) && may_hold_tests(it.path) && is_beside(it.path));
    let texts: Vec<_> = code.take(MAX_FILES_SEARCHED).filter_map(|file| file.text()).collect();
    let data = File::all(work).filter(|file| !texts.is_empty() && check_files::is_data(file.path));
    data.take(MAX_FILES_SEARCHED)
        .filter(|file| texts.iter().any(|text| check_files::names(text, file.path)))
        .collect()
}
