//! Tells the changed files that judge the work from those that are the work. Everything here blocks.

use std::collections::HashSet;

use super::broken::stem;
use super::sources::Sources;
use super::work::Work;
use crate::protocol::TreeChange;
use crate::workspace::{check_command, check_files, project};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// A test file, its data or its helper.
    Test,
    /// A source file with tests or examples in it.
    Inline,
    /// A script, a build file or settings.
    Setting,
}

pub struct Judges<'a> {
    work: &'a Work,
    command: &'a str,
    scripts: HashSet<String>,
    /// The project's code before the work.
    sources: Sources<'a>,
}

impl<'a> Judges<'a> {
    pub fn of(work: &'a Work, command: &'a str) -> Self {
        let sources = Sources::of(&work.store, &work.before.tree);
        Self { work, command, scripts: scripts(work, command), sources }
    }

    /// `None` for a file that is part of the work, though it may have inline tests.
    pub fn kind(&self, change: &TreeChange) -> Option<Kind> {
        let path = &*change.path;
        let by_name = if check_files::is_setting(path) || path.ends_with("conftest.py") {
            Some(Kind::Setting)
        } else {
            project::is_test_path(path).then_some(Kind::Test)
        };
        match by_name {
            _ if change.old.is_none() && self.is_asked_for(path) => None,
            _ if self.scripts.contains(path) => Some(Kind::Setting),
            Some(_)
                if check_files::may_be_misnamed(path)
                    && self.sources.is_imported_by_product(path) =>
            {
                None
            }
            Some(kind) => Some(kind),
            None => self.serves_only_tests(change).then_some(Kind::Test),
        }
    }

    /// Whether the command names the file: by its path, or a test by its stem, as `cargo test --test cart` does.
    fn is_asked_for(&self, path: &str) -> bool {
        let is_own = |stem: &&str| {
            project::is_test_path(path) && !["test", "tests", "pytest"].contains(stem)
        };
        let stem = Some(stem(path)).filter(is_own);
        let is_it = |word: &str| word == path || Some(word) == stem;
        check_command::words(self.command).any(is_it)
            || check_command::launched(self.command).iter().any(|it| it == path)
    }

    /// Whether the file is data or a helper that the tests use, and no other code does.
    fn serves_only_tests(&self, TreeChange { path, old, .. }: &TreeChange) -> bool {
        let is_named_by_tests =
            || self.sources.code(true, path).any(|code| check_files::names(code, path));
        let is_used = match old {
            // An import without an extension may now find this file in place of the data.
            None => {
                let data = path.rsplit_once('.').map(|(stem, _)| format!("{stem}.json"));
                project::is_code(path)
                    && data.is_some_and(|it| self.work.files.contains_key(&it))
                    && is_named_by_tests()
            }
            // The runner may load a helper, so no test has to name it.
            Some(_) if project::is_code(path) => self
                .work
                .text(old.as_ref())
                .is_some_and(|code| check_files::supports_tests(path, &code)),
            Some(_) if check_command::compared_with_output(self.command).contains(&&**path) => {
                return true;
            }
            Some(_) => {
                !check_files::is_shell_script(path)
                    && !check_files::is_prose(path)
                    && is_named_by_tests()
            }
        };
        let is_used_by =
            |code: &str| check_files::names(code, path) || check_files::names_folder_of(code, path);
        is_used && !self.sources.code(false, path).any(is_used_by)
    }
}

/// The scripts that the check ran before the work, directly or through others.
fn scripts(work: &Work, command: &str) -> HashSet<String> {
    // A script whose output the command examines is the program under test, unless its name says otherwise.
    let is_part = |path: &String| match check_command::examines_output(command) {
        true => check_files::is_named_like_a_check(path),
        false => check_files::is_shell_script(path) || check_files::is_named_like_a_tool(path),
    };
    let mut found: HashSet<_> =
        check_command::launched(command).into_iter().filter(is_part).collect();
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
            if check_files::is_named_like_a_tool(&next) && found.insert(next.clone()) {
                pending.push(next);
            }
        }
    }
    found
}
