//! Conventions of projects: how they are usually tested, and what their files are for.

pub use super::test_files::{alters_tests, is_test_path};
pub use super::usual_check::{usual_check, usual_checks};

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
    let name = path.rsplit('/').next().unwrap_or(path);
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
