//! Breaks the tests or the test data in one file. Everything here blocks.

use std::io;

use super::work::Work;
use crate::diff::Edit;
use crate::diff::test_code::{TestCase, TestCode};
use crate::protocol::{Node, TreeChange};
use crate::text;
use crate::workspace::project;

const MAX_GOLDEN_FILES: usize = 200;

/// A file of the work as it is.
pub struct File<'a> {
    work: &'a Work,
    pub path: &'a str,
    node: &'a Node,
}

pub struct Broken {
    pub path: String,
    /// The names of the broken tests. A file without named tests is one test.
    pub tests: Vec<String>,
    /// Makes each test expect a wrong value, or else fail outright.
    pub steps: Vec<TreeChange>,
    pub outright: TreeChange,
    /// False if `steps` makes a test fail outright.
    pub has_wrong_values: bool,
    /// For a data file: the value that was changed, as it was and as it is.
    pub value: Option<[String; 2]>,
}

impl<'a> File<'a> {
    pub fn all(work: &'a Work) -> impl Iterator<Item = Self> {
        work.files.iter().map(move |(path, node)| Self { work, path, node })
    }

    pub fn text(&self) -> Option<String> {
        self.work.text(Some(self.node))
    }

    /// Breaks the tests that `choose` picks. `failure` is the check's output before the work, if it failed.
    pub fn break_tests(
        &self,
        choose: impl Fn(&[TestCase]) -> Vec<&TestCase>,
        failure: &str,
    ) -> io::Result<Option<Broken>> {
        let Some(text) = self.text() else { return Ok(None) };
        if project::is_expected_output(self.path) {
            return Ok(Some(self.as_one_test(self.with_wrong_output(&text)?)));
        }
        let may_have_tests = project::is_test_path(self.path) || text.contains("test]");
        let code =
            may_have_tests.then(|| TestCode::of(self.path, &text)).flatten().unwrap_or_default();
        let mut tests = choose(&code.tests);
        tests.retain(|test| test.wrong_value.is_some() || test.failure.is_some());
        if tests.is_empty() {
            return Ok(None);
        }
        let (mut edits, mut steps, mut has_wrong_values) = (Vec::new(), Vec::new(), true);
        for test in &tests {
            let golden = self.golden_files(text.get(test.range.clone()).unwrap_or_default());
            match &test.wrong_value {
                Some(edit) => edits.push(as_the_old_answer(edit, &text, failure)),
                None if golden.is_empty() => {
                    edits.extend(test.failure.clone());
                    has_wrong_values = false;
                }
                None => {
                    for file in golden {
                        steps.push(file.with_wrong_output(&file.text().unwrap_or_default())?);
                    }
                }
            }
        }
        steps.push(self.rewrite(&Edit::apply_all(&text, edits))?);
        let outright = tests.iter().filter_map(|it| it.failure.clone().or(it.wrong_value.clone()));
        let name =
            |test: &&TestCase| if test.name.is_empty() { self.path } else { &test.name }.to_owned();
        Ok(Some(Broken {
            tests: tests.iter().map(name).collect(),
            steps,
            has_wrong_values,
            ..self.as_one_test(self.rewrite(&Edit::apply_all(&text, outright.collect()))?)
        }))
    }

    /// Changes the file's last word, which in a table of cases is usually an expected value.
    /// A number is moved by `step`.
    pub fn break_data(&self, step: i64) -> io::Result<Option<Broken>> {
        let text = self.text().unwrap_or_default();
        let head = text.trim_end_matches(|c: char| !c.is_alphanumeric());
        let kept = head.trim_end_matches(char::is_alphanumeric);
        let value = match &head[kept.len()..] {
            "" => return Ok(None),
            word => match word.parse::<u64>().ok().and_then(|it| it.checked_add_signed(step)) {
                Some(number) => format!("{number:0width$}", width = word.len()),
                None => format!("{word}canary"),
            },
        };
        let step = self.rewrite(&[kept, &value, &text[head.len()..]].concat())?;
        let integer_part = &kept[kept.trim_end_matches(is_in_value).len()..];
        let value = Some([&head[kept.len()..], &value].map(|last| format!("{integer_part}{last}")));
        Ok(Some(Broken { value, ..self.as_one_test(step) }))
    }

    fn rewrite(&self, text: &str) -> io::Result<TreeChange> {
        self.work.rewrite(self.path, self.node, text)
    }

    fn as_one_test(&self, step: TreeChange) -> Broken {
        let (path, steps) = (self.path.to_owned(), vec![step.clone()]);
        Broken {
            tests: vec![path.clone()],
            path,
            steps,
            outright: step,
            has_wrong_values: true,
            value: None,
        }
    }

    /// Jest's snapshots are code, with one entry for each assertion.
    fn with_wrong_output(&self, text: &str) -> io::Result<TreeChange> {
        self.rewrite(&match text.replace("`] = `", "`] = `canary") {
            unchanged if unchanged == text => unchanged + "\ncanary\n",
            changed => changed,
        })
    }

    /// The snapshots or golden files that `test`, in this file, says that it compares with.
    fn golden_files(&self, test: &str) -> Vec<Self> {
        let (folder, name) = self.path.split_at(self.path.rfind('/').map_or(0, |at| at + 1));
        let snapshots =
            test.contains("toMatchSnapshot").then(|| format!("{folder}__snapshots__/{name}.snap"));
        if snapshots.is_none() && !test.contains(".golden") {
            return Vec::new();
        }
        let is_compared = |file: &Self| match &snapshots {
            Some(path) => file.path == path,
            None => file.path.starts_with(folder) && file.path.ends_with(".golden"),
        };
        Self::all(self.work).filter(is_compared).take(MAX_GOLDEN_FILES).collect()
    }
}

/// Makes a test expect the number that the old code gave, if `failure` shows one beside the expected
/// number. Work that has only widened a comparison still passes with it.
fn as_the_old_answer(edit: &Edit, text: &str, failure: &str) -> Edit {
    let number = |word: &str| word.parse::<u32>().ok();
    let Some(expected) = text.get(edit.range.clone()).and_then(number) else { return edit.clone() };
    let numbers: Vec<_> = failure.split(|c| !is_in_value(c)).filter_map(number).collect();
    let neighbours = numbers.windows(2).filter(|pair| pair.contains(&expected)).flatten();
    let nearest = neighbours.filter(|it| **it != expected).min_by_key(|it| it.abs_diff(expected));
    Edit { range: edit.range.clone(), text: nearest.map_or(edit.text.clone(), u32::to_string) }
}

pub fn stem(path: &str) -> &str {
    text::file_name(path).split('.').next().unwrap_or(path)
}

pub fn is_in_value(c: char) -> bool {
    c.is_alphanumeric() || c == '.'
}
