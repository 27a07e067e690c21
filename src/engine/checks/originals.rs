//! Puts tests, their data and the checks' own scripts and settings back as they were, and keeps the
//! rest of the work. Everything here blocks.

use std::collections::HashSet;
use std::io;
use std::ops::Range;

use super::judges::{Judges, Kind};
use super::trials::Variant;
use super::work::{Work, may_hold_tests};
use crate::diff::Edit;
use crate::diff::test_code::TestCode;
use crate::protocol::{Node, TreeChange};
use crate::workspace::{check_files, project};

/// One file that judges the work, and that the work has changed.
pub struct Original {
    /// From the file with its judging part as it was, to the file as it is.
    pub change: TreeChange,
    pub kind: Kind,
    is_ignored: bool,
}

pub struct Originals {
    pub files: Vec<Original>,
    /// The work with all of the originals.
    pub strict: Variant,
    /// The same, but for tests that were only tidied, as a linter or a formatter may have asked.
    pub tidy: Variant,
    /// The same, but also for the changes that the work may need in order to be built at all.
    pub buildable: Variant,
    /// True if the changed files declare fewer tests than they did.
    pub has_fewer_tests: bool,
    /// True if the user has allowed a change to source files that can take tests with it.
    pub may_lose_tests: bool,
}

impl Originals {
    /// To a check that runs no tests, such as a linter, the tests' code is part of the work.
    pub fn of(work: &Work, command: &str, runs_tests: bool) -> io::Result<Self> {
        let all = changed_judges(work, command)?.into_iter();
        let (allowed, mut files): (Vec<_>, Vec<_>) =
            all.partition(|it| work.may_change(&it.change.path));
        let has_allowed_deletion =
            work.changes.iter().any(|it| it.new.is_none() && work.may_change(&it.path));
        files.retain(|it| {
            runs_tests || it.kind == Kind::Setting || !project::is_code(&it.change.path)
        });
        // Tests may have moved into a new source file, so all changed code counts.
        let changed = || {
            work.changes
                .iter()
                .filter(|it| runs_tests && !files.is_empty() && !work.may_change(&it.path))
        };
        let present: Vec<_> =
            changed().flat_map(|it| fingerprints(work, &it.path, &it.new)).collect();
        let earlier = changed().flat_map(|it| fingerprints(work, &it.path, &it.old)).count();
        let untidied: Vec<_> =
            files.iter().filter(|file| !file.is_only_tidied(work, &present)).collect();
        Ok(Self {
            strict: put_back(work, files.iter())?,
            tidy: put_back(work, untidied.iter().copied())?,
            buildable: put_back(
                work,
                untidied.into_iter().filter(|it| !it.may_be_needed(work, &present)),
            )?,
            has_fewer_tests: earlier > present.len(),
            may_lose_tests: has_allowed_deletion
                || allowed.iter().any(|it| it.kind == Kind::Inline),
            files,
        })
    }
}

impl Original {
    /// `present` has the fingerprints of the work's tests.
    fn has_kept_its_tests(&self, work: &Work, present: &[u64]) -> bool {
        fingerprints(work, &self.change.path, &self.change.old)
            .iter()
            .all(|it| present.contains(it))
    }

    /// Whether only layout has changed, or imports were dropped.
    fn is_only_tidied(&self, work: &Work, present: &[u64]) -> bool {
        let parts = |text: &str| {
            let is_import = |line: &&str| {
                ["import ", "from ", "use "].iter().any(|it| line.trim_start().starts_with(it))
            };
            let (imports, rest): (Vec<_>, Vec<_>) = text.lines().partition(is_import);
            let words = imports.iter().flat_map(|line| line.split(|c: char| !c.is_alphanumeric()));
            let is_layout = |c: char| c.is_whitespace() || "(),;'\"".contains(c);
            (words.map(str::to_owned).collect::<HashSet<_>>(), rest.concat().replace(is_layout, ""))
        };
        let is_test_code = self.kind != Kind::Setting && project::is_code(&self.change.path);
        let texts =
            self.texts(work).filter(|_| is_test_code).map(|texts| texts.map(|it| parts(&it)));
        texts.is_some_and(|[old, new]| old.1 == new.1 && new.0.is_subset(&old.0))
            && self.has_kept_its_tests(work, present)
    }

    fn may_be_needed(&self, work: &Work, present: &[u64]) -> bool {
        let has_only_gained_words = |[old, new]: [String; 2]| {
            let mut words = new.split_whitespace();
            old.split_whitespace().all(|word| words.any(|it| it == word))
        };
        match self.kind {
            _ if self.change.old.is_none() => true,
            Kind::Inline => self.has_kept_its_tests(work, present),
            Kind::Setting if check_files::is_build_script(&self.change.path) => {
                self.texts(work).is_some_and(has_only_gained_words)
            }
            Kind::Setting => check_files::is_build_file(&self.change.path),
            Kind::Test => false,
        }
    }

    fn texts(&self, work: &Work) -> Option<[String; 2]> {
        Some([work.text(self.change.old.as_ref())?, work.text(self.change.new.as_ref())?])
    }
}

fn changed_judges(work: &Work, command: &str) -> io::Result<Vec<Original>> {
    // Other new files that git ignores are what the agent's own test runs have left.
    let may_be_loaded = |it: &&TreeChange| {
        it.old.is_some() || project::is_code(&it.path) || check_files::is_setting(&it.path)
    };
    let ignored = work.ignored.iter().filter(may_be_loaded).map(|it| (it, true));
    let (judges, mut files) = (Judges::of(work, command), Vec::new());
    for (change, is_ignored) in work.changes.iter().map(|it| (it, false)).chain(ignored) {
        let found = match judges.kind(change) {
            Some(kind) => Some((change.clone(), kind)),
            None => inline_tests(work, change)?.map(|step| (step.inverse(), Kind::Inline)),
        };
        files.extend(found.map(|(change, kind)| Original { change, kind, is_ignored }));
    }
    Ok(files)
}

fn fingerprints(work: &Work, path: &str, file: &Option<Node>) -> Vec<u64> {
    let text = work.text(file.as_ref().filter(|_| may_hold_tests(path)));
    let code = text.and_then(|text| TestCode::of(path, &text)).unwrap_or_default();
    code.tests.iter().map(|test| test.fingerprint).collect()
}

fn put_back<'a>(work: &Work, files: impl Iterator<Item = &'a Original>) -> io::Result<Variant> {
    let (ignored, stored): (Vec<_>, Vec<_>) = files.partition(|file| file.is_ignored);
    let steps =
        |files: Vec<&Original>| files.iter().map(|it| it.change.inverse()).collect::<Vec<_>>();
    Ok(Variant { ignored: steps(ignored), ..work.amend(&work.now, &steps(stored))? })
}

/// The step that puts a source file's own tests and examples back, if the work has changed them.
fn inline_tests(work: &Work, change: &TreeChange) -> io::Result<Option<TreeChange>> {
    let signs: &[&str] = match change.path.rsplit('.').next() {
        Some("rs") => &["test", "```"],
        Some("py") => &[">>>"],
        _ => return Ok(None),
    };
    let edited = || {
        let old = work
            .text(change.old.as_ref())
            .filter(|it| signs.iter().any(|sign| it.contains(sign)))?;
        let new = work.text(change.new.as_ref())?;
        let codes = [TestCode::of(&change.path, &old)?, TestCode::of(&change.path, &new)?];
        Some(with_old_tests(&old, &new, codes)).filter(|text| *text != new)
    };
    edited()
        .zip(change.new.as_ref())
        .map(|(text, node)| work.rewrite(&change.path, node, &text))
        .transpose()
}

fn with_old_tests(old: &str, new: &str, [mut was, mut is]: [TestCode; 2]) -> String {
    let part = |range: &Range<usize>| old.get(range.clone()).unwrap_or_default().to_owned();
    // Items are paired by their order. If their number has changed, only the outermost can be placed.
    if was.inline.len() != is.inline.len() {
        let is_outermost =
            |text: &str, at: usize| at == 0 || text.as_bytes().get(at - 1) == Some(&b'\n');
        was.inline.retain(|range| is_outermost(old, range.start));
        is.inline.retain(|range| is_outermost(new, range.start) && !was.inline.is_empty());
    }
    let mut items = was.inline.iter().map(part);
    let replace = |range| Edit { range, text: items.next().unwrap_or_default() };
    let mut edits: Vec<_> = is.inline.into_iter().map(replace).collect();
    edits.extend(
        items.map(|item| Edit { range: new.len()..new.len(), text: format!("\n{item}\n") }),
    );
    for doc in &was.docs {
        let place =
            is.docs.iter().position(|it| it.owner == doc.owner).map(|at| is.docs.remove(at));
        edits.extend(
            place
                .filter(|_| doc.has_example)
                .map(|it| Edit { range: it.range, text: part(&doc.range) }),
        );
    }
    Edit::apply_all(new, edits)
}
