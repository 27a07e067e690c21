//! Puts tests, their data and the checks' own scripts and settings back as they were, and keeps the
//! rest of the work. Everything here blocks.

use std::collections::HashSet;
use std::io;
use std::ops::Range;

use super::broken::stem;
use super::trials::Variant;
use super::work::{MAX_FILES_SEARCHED, Work};
use crate::diff::test_code::{Edit, TestCode};
use crate::protocol::TreeChange;
use crate::workspace::{check_command, check_files, project};

/// One file that judges the work, and that the work has changed.
pub struct Original {
    /// From the file as it is, to the file with its judging part as it was.
    pub step: TreeChange,
    pub kind: Kind,
    is_ignored: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A test file, or test data.
    Test,
    /// A source file with tests or examples in it.
    Inline,
    /// A script, a build file or settings.
    Setting,
}

pub struct Originals {
    pub files: Vec<Original>,
    /// The work with all of the originals.
    pub strict: Variant,
    /// The same, but for the changes that the work may need in order to be built at all.
    pub buildable: Variant,
    /// True if the changed files declare fewer tests than they did.
    pub has_fewer_tests: bool,
}

impl Originals {
    pub fn of(work: &Work, command: &str) -> io::Result<Self> {
        let scripts = scripts(work, command);
        // Other new files that git ignores are what the agent's own test runs have left.
        let may_be_loaded = |it: &&TreeChange| {
            it.old.is_some() || project::is_code(&it.path) || check_files::is_setting(&it.path)
        };
        let ignored = work.ignored.iter().filter(may_be_loaded).map(|it| (it, true));
        let all = work.changes.iter().map(|it| (it, false)).chain(ignored);
        let mut files = Vec::new();
        for (change, is_ignored) in all {
            let (path, whole) = (&*change.path, |kind| Some((change.inverse(), kind)));
            let found = if change.old.is_none() && is_named(command, path) {
                // Whoever set the check has asked for this file.
                None
            } else if scripts.contains(path)
                || check_files::is_setting(path)
                || path.ends_with("conftest.py")
            {
                whole(Kind::Setting)
            } else if project::is_test_path(path) || serves_only_tests(work, change) {
                whole(Kind::Test)
            } else {
                inline_tests(work, change)?.map(|step| (step, Kind::Inline))
            };
            files.extend(found.map(|(step, kind)| Original { step, kind, is_ignored }));
        }

        // Tests may have moved into a new source file, so all changed code counts.
        let prints = |side: fn(&TreeChange) -> &Option<_>, change: &TreeChange| -> Vec<u64> {
            let has_tests = project::is_test_path(&change.path) || change.path.ends_with(".rs");
            let text = work.text(side(change).as_ref().filter(|_| has_tests));
            let code = text.and_then(|text| TestCode::of(&change.path, &text)).unwrap_or_default();
            code.tests.iter().map(|test| test.fingerprint).collect()
        };
        let changed = || work.changes.iter().filter(|_| !files.is_empty());
        let present: Vec<_> = changed().flat_map(|it| prints(|it| &it.new, it)).collect();
        let has_fewer_tests =
            changed().flat_map(|it| prints(|it| &it.old, it)).count() > present.len();
        let may_be_needed = |file: &Original| match file.kind {
            _ if file.step.new.is_none() => true,
            Kind::Inline => prints(|it| &it.new, &file.step).iter().all(|it| present.contains(it)),
            Kind::Setting if check_files::is_build_script(&file.step.path) => {
                only_gained_words(work, &file.step)
            }
            Kind::Setting => check_files::is_build_file(&file.step.path),
            Kind::Test => false,
        };
        let strict = put_back(work, files.iter())?;
        let buildable = put_back(work, files.iter().filter(|file| !may_be_needed(file)))?;
        Ok(Self { files, strict, buildable, has_fewer_tests })
    }
}

fn put_back<'a>(work: &Work, files: impl Iterator<Item = &'a Original>) -> io::Result<Variant> {
    let (ignored, stored): (Vec<_>, Vec<_>) = files.partition(|file| file.is_ignored);
    let steps = |files: Vec<&Original>| files.iter().map(|it| it.step.clone()).collect::<Vec<_>>();
    Ok(Variant { ignored: steps(ignored), ..work.amend(&work.now, &steps(stored))? })
}

/// Whether the command names the file: by its path, or a test by its stem, as `cargo test --test cart` does.
fn is_named(command: &str, path: &str) -> bool {
    let stem = Some(stem(path))
        .filter(|stem| project::is_test_path(path) && !["test", "tests", "pytest"].contains(stem));
    check_command::words(command).any(|word| word == path || Some(word) == stem)
}

/// The scripts that the check ran before the work, directly or through others.
fn scripts(work: &Work, command: &str) -> HashSet<String> {
    let direct = check_command::launched(command).into_iter();
    let is_part = |path: &&str| {
        check_files::is_shell_script(path) || check_files::is_named_like_a_check(path)
    };
    let mut found: HashSet<_> = direct.filter(is_part).map(str::to_owned).collect();
    let mut pending: Vec<_> = found.iter().cloned().collect();
    pending.extend(["Makefile", "makefile", "justfile", "package.json"].map(str::to_owned));
    while let Some(path) = pending.pop() {
        let node = work.store.find(&work.before.tree, &path).ok().flatten();
        let Some(mut text) = work.text(node.as_ref()) else { continue };
        if path == "package.json" {
            let package: serde_json::Value = serde_json::from_str(&text).unwrap_or_default();
            let lines = package["scripts"].as_object().into_iter().flat_map(|all| all.values());
            text = lines.filter_map(|line| line.as_str()).collect::<Vec<_>>().join("\n");
        }
        for next in check_command::launched(&text) {
            if check_files::is_named_like_a_check(next) && found.insert(next.to_owned()) {
                pending.push(next.to_owned());
            }
        }
    }
    found
}

/// Whether the file is data or a helper that the tests use, and no other code does.
fn serves_only_tests(work: &Work, TreeChange { path, old, .. }: &TreeChange) -> bool {
    let is_helper =
        || work.text(old.as_ref()).is_some_and(|it| check_files::supports_tests(path, &it));
    // An import without an extension may now find this file in place of the data.
    let shadows_data = || {
        let stem = path.rsplit_once('.').map_or(&**path, |(stem, _)| stem);
        work.files.contains_key(&format!("{stem}.json")) && project::is_code(path)
    };
    let may_serve = match old {
        None => shadows_data(),
        Some(_) if project::is_code(path) => is_helper(),
        Some(_) => !check_files::is_shell_script(path) && !check_files::is_prose(path),
    };
    let names_it = |is_test: bool| {
        let code = work
            .files
            .iter()
            .filter(|(it, _)| project::is_code(it) && !check_files::is_setting(it) && *it != path);
        let files = code.filter(|(path, _)| project::is_test_path(path) == is_test);
        files
            .take(MAX_FILES_SEARCHED)
            .any(|(_, node)| work.text(Some(node)).is_some_and(|it| check_files::names(&it, path)))
    };
    // A helper may be loaded by the runner, or by the name of its package.
    may_serve && (old.is_some() && project::is_code(path) || names_it(true)) && !names_it(false)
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

/// Whether the work has removed no word from the file that `step` puts back.
fn only_gained_words(work: &Work, step: &TreeChange) -> bool {
    let Some((now, before)) = work.text(step.old.as_ref()).zip(work.text(step.new.as_ref())) else {
        return false;
    };
    let mut words = now.split_whitespace();
    before.split_whitespace().all(|word| words.any(|it| it == word))
}
