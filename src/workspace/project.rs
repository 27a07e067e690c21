//! Conventions of projects: how they are usually tested, and what their files are for.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

pub use super::test_files::{alters_tests, is_code, is_expected_output, is_test_path};
pub use super::usual_check::{usual_check, usual_checks};

use super::walk::entries;
use crate::text;

/// A number that changes when a package is installed in the project, or removed from it. Blocks.
pub fn packages_stamp(root: &Path) -> u64 {
    let pythons = [".venv/lib", "venv/lib"].into_iter().flat_map(|lib| entries(root.join(lib)));
    let folders = pythons.map(|python| python.path().join("site-packages"));
    let mut hasher = DefaultHasher::new();
    for folder in folders.chain(["node_modules", "vendor"].map(|name| root.join(name))) {
        let mut names: Vec<_> = entries(folder).map(|entry| entry.file_name()).collect();
        // Hidden entries are the caches of tools.
        names.retain(|name| name != "__pycache__" && !name.as_encoded_bytes().starts_with(b"."));
        names.sort();
        names.hash(&mut hasher);
    }
    hasher.finish()
}

/// Files that programs write and nobody's code depends on.
pub fn is_output(path: &str) -> bool {
    [".log", "nohup.out", ".coverage", "coverage.xml", ".lcov", ".tsbuildinfo"]
        .iter()
        .any(|end| path.ends_with(end))
}

/// The SQLite database that this file would be a log of, or else the file itself.
pub fn database(path: &str) -> &str {
    ["-wal", "-shm", "-journal"].iter().find_map(|end| path.strip_suffix(end)).unwrap_or(path)
}

pub fn is_migration(path: &str) -> bool {
    const FOLDERS: [&str; 6] =
        ["migrations", "migration", "migrate", "alembic", "flyway", "liquibase"];
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
    folders.split('/').any(|folder| FOLDERS.contains(&&*folder.to_lowercase()))
        || name.ends_with(".sql")
            && name.trim_start_matches('V').starts_with(|c: char| c.is_ascii_digit())
}

/// A file that lists a project's dependencies.
pub fn is_manifest(path: &str) -> bool {
    #[rustfmt::skip]
    const NAMES: [&str; 17] = [
        "Cargo.toml", "package.json", "pyproject.toml", "setup.py", "Pipfile", "environment.yml", "go.mod",
        "Gemfile", "composer.json", "pom.xml", "build.gradle", "build.gradle.kts", "libs.versions.toml",
        "mix.exs", "pubspec.yaml", "Package.swift", "vcpkg.json",
    ];
    let name = text::file_name(path);
    NAMES.contains(&name)
        || name.ends_with(".csproj")
        || path.contains("requirements") && name.ends_with(".txt")
}

pub fn is_ci(path: &str) -> bool {
    #[rustfmt::skip]
    const STARTS: [&str; 13] = [
        ".github/workflows", ".github/actions", ".gitlab-ci", ".gitlab/ci", ".circleci", ".buildkite", ".ci/",
        ".travis.yml", ".woodpecker", ".forgejo/workflows", "Jenkinsfile", "azure-pipelines", "bitbucket-pipelines",
    ];
    STARTS.iter().any(|start| path.starts_with(start))
}
