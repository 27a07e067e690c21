//! Tells from a project's files how it is tested, and in which environment. Nothing is run.

use std::path::Path;

use super::test_files::is_test_path;
use super::walk::entries;
use super::{MAX_FILE_BYTES, nofollow, real};
use crate::text;

/// Only this many Python tests are read, to tell pytest from unittest.
const MAX_TESTS_READ: usize = 50;
const MAX_FOLDERS: usize = 200;
const NODE_LOCKS: [(&str, &str); 4] =
    [("pnpm-lock.yaml", "pnpm"), ("yarn.lock", "yarn"), ("bun.lock", "bun"), ("bun.lockb", "bun")];
const PYTHON_LOCKS: [(&str, &str); 4] =
    [("uv.lock", "uv"), ("poetry.lock", "poetry"), ("pdm.lock", "pdm"), ("Pipfile", "pipenv")];
/// The files in which a project that uses pytest says so.
#[rustfmt::skip]
const PYTHON_SETTINGS: [&str; 8] = [
    "pyproject.toml", "setup.cfg", "setup.py", "tox.ini", "Pipfile",
    "requirements.txt", "requirements-dev.txt", "requirements-test.txt",
];

/// The command that this project is most likely tested with.
pub fn usual_check(root: &Path) -> Option<String> {
    usual_checks(root).into_iter().next()
}

/// The ways to start the project's tests, the most likely first.
pub fn usual_checks(root: &Path) -> Vec<String> {
    let project = Project(root);
    let one = |applies: bool, command: &str| applies.then(|| vec![command.to_owned()]);
    let has_target = || project.read("Makefile").lines().any(|line| line.starts_with("test:"));
    one(project.has("Cargo.toml"), "cargo test")
        .or_else(|| one(project.has("go.mod"), "go test ./..."))
        .or_else(|| project.node_check().map(|command| vec![command]))
        .or_else(|| one(has_target(), "make test"))
        .or_else(|| project.python_checks())
        .or_else(|| one(project.has("gradlew"), "./gradlew test"))
        .or_else(|| one(project.has("pom.xml") && project.has("mvnw"), "./mvnw test"))
        .or_else(|| one(project.has("pom.xml"), "mvn test"))
        .or_else(|| one(project.has("mix.exs"), "mix test"))
        .or_else(|| one(project.has(".rspec"), "bundle exec rspec"))
        .unwrap_or_default()
}

struct Project<'a>(&'a Path);

impl Project<'_> {
    fn has(&self, name: &str) -> bool {
        self.0.join(name).exists()
    }

    fn read(&self, name: &str) -> String {
        text::unix_newlines(&nofollow::small_text(&real(&self.0.join(name)), MAX_FILE_BYTES))
    }

    /// The names in a folder, sorted so that the result does not depend on the file system.
    fn names_in(&self, folder: &str) -> Vec<String> {
        let names = entries(self.0.join(folder)).flat_map(|entry| entry.file_name().into_string());
        let mut names: Vec<_> = names.collect();
        names.sort();
        names
    }

    fn node_check(&self) -> Option<String> {
        let package: serde_json::Value = serde_json::from_str(&self.read("package.json")).ok()?;
        package["scripts"]["test"].as_str().filter(|it| !it.contains("no test specified"))?;
        let declared = package["packageManager"].as_str().and_then(|it| it.split('@').next());
        let locked = || NODE_LOCKS.iter().find(|(lock, _)| self.has(lock)).map(|(_, name)| *name);
        Some(match declared.or_else(locked) {
            // `bun test` is Bun's own runner, not the script.
            Some("bun") => "bun run test".into(),
            Some(manager @ ("pnpm" | "yarn")) => format!("{manager} test"),
            _ => "npm test".into(),
        })
    }

    fn python_checks(&self) -> Option<Vec<String>> {
        let tests = self.python_tests();
        let is_configured = ["pytest.ini", "conftest.py"].iter().any(|name| self.has(name));
        let is_packaged = ["pyproject.toml", "setup.py"].iter().any(|name| self.has(name));
        let is_django = self.read("manage.py").contains("django");
        if tests.is_empty() && !is_configured && !is_packaged && !is_django {
            return None;
        }
        let names_pytest = is_configured
            || self.has("tests/conftest.py")
            || PYTHON_SETTINGS.iter().any(|name| self.read(name).contains("pytest"));
        let arguments = match names_pytest {
            true => None,
            false if is_django => Some("manage.py test".to_owned()),
            false => self.unittest_arguments(&tests),
        };
        let with =
            |python: &str| format!("{python} {}", arguments.as_deref().unwrap_or("-m pytest"));
        let managed = PYTHON_LOCKS.iter().filter(|(lock, _)| self.has(lock)).map(|(_, tool)| {
            if arguments.is_none() && is_packaged {
                format!("{tool} run pytest")
            } else {
                with(&format!("{tool} run python"))
            }
        });
        let interpreters = [".venv", "venv", "env"].map(|name| format!("{name}/bin/python"));
        let local = interpreters.iter().filter(|it| self.has(it)).map(|it| with(it));
        let mut checks: Vec<_> = managed.chain(local).collect();
        if checks.is_empty() {
            checks.push(with("python3"));
            if arguments.is_none() {
                // Unlike `-m pytest`, the bare program does not import from the current folder.
                let finds_sources =
                    is_configured || is_packaged || tests.iter().all(|it| !it.contains('/'));
                checks.insert(usize::from(!finds_sources), "pytest".into());
            }
        }
        Some(checks)
    }

    /// The tests at the top, in `tests` or `test`, and in a package's own `tests`.
    fn python_tests(&self) -> Vec<String> {
        let packages = self.names_in("").into_iter().take(MAX_FOLDERS);
        let packages = packages.filter(|name| self.has(&format!("{name}/__init__.py")));
        let usual = ["", "tests/", "test/"].map(String::from);
        let folders = usual.into_iter().chain(packages.map(|name| format!("{name}/tests/")));
        let tests_in = |folder: String| {
            let names = self.names_in(&folder).into_iter();
            let tests = names.filter(|name| name.ends_with(".py") && is_test_path(name));
            tests.map(move |name| format!("{folder}{name}"))
        };
        folders.flat_map(tests_in).take(MAX_TESTS_READ).collect()
    }

    /// Python's arguments for unittest. `None` if unittest would miss any of `tests`.
    fn unittest_arguments(&self, tests: &[String]) -> Option<String> {
        let split = |path: &String| {
            let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
            (folder.to_owned(), name.to_owned())
        };
        let is_unittest = |path: &String| {
            let source = self.read(path);
            let has_function = source.lines().any(|line| line.starts_with("def test"));
            source.contains("unittest")
                && source.contains("TestCase")
                && !has_function
                && !source.contains("pytest")
        };
        let (folders, names): (Vec<_>, Vec<_>) = tests.iter().map(split).unzip();
        let first = folders.first().filter(|_| tests.iter().all(is_unittest))?;
        // Discovery enters only packages.
        let is_found =
            |folder: &String| folder.is_empty() || self.has(&format!("{folder}/__init__.py"));
        let start = match folders.iter().all(is_found) {
            true => String::new(),
            false if !first.contains('/') && folders.iter().all(|it| it == first) => {
                format!(" -s {first}")
            }
            false => return None,
        };
        let pattern = match names.iter().all(|name| name.starts_with("test")) {
            true => "",
            false => " -p \"*test*.py\"",
        };
        let discover = if start.is_empty() && pattern.is_empty() { "" } else { " discover" };
        Some(format!("-m unittest{discover}{start}{pattern}"))
    }
}
