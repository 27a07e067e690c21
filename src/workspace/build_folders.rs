//! The folders that a test runner has to write, even where the workspace is otherwise read-only.

use std::path::{Path, PathBuf};

use super::walk::entries;
use super::{Repository, Workspace, nofollow};

/// For each kind of project: its marker file, its build programs, and the folders that they write.
#[rustfmt::skip]
const BUILDS: [(&str, &[&str], &[&str]); 5] = [
    ("Cargo.toml", &["cargo"], &["target"]),
    ("pom.xml", &["mvn", "mvnw"], &["target"]),
    ("build.gradle", &["gradle", "gradlew"], &["build", ".gradle"]),
    ("build.gradle.kts", &["gradle", "gradlew"], &["build", ".gradle"]),
    ("node_modules", &["npm", "npx", "pnpm", "yarn", "bun", "vitest", "jest"],
        &["node_modules/.cache", "node_modules/.vite", "node_modules/.vite-temp"]),
];
/// Programs that may run any of the [`BUILDS`].
const RUNNERS: [&str; 2] = ["make", "just"];
const MAX_MODULES: usize = 200;

/// The git-ignored build folders that `command` may write, in the workspace and its modules.
/// Creates the missing ones. Blocks.
pub fn build_folders(workspace: &Workspace, command: &str) -> Vec<PathBuf> {
    let root = workspace.root();
    let names = |programs: &[&str]| {
        command.split(|c: char| !c.is_alphanumeric()).any(|word| programs.contains(&word))
    };
    let mut folders = Vec::new();
    for (sign, _, written) in
        BUILDS.iter().filter(|(_, programs, _)| names(programs) || names(&RUNNERS))
    {
        // The members of a Cargo workspace build in its folder.
        let is_shared = *sign == "Cargo.toml" && root.join(sign).exists();
        let inner = entries(root).map(|entry| entry.path()).filter(|_| !is_shared);
        let modules =
            [root.to_owned()].into_iter().chain(inner).filter(|it| it.join(sign).exists());
        folders.extend(
            modules.take(MAX_MODULES).flat_map(|it| written.iter().map(move |name| it.join(name))),
        );
    }
    let Some(mut rules) =
        workspace.walker().with_global_rules().ignore_rules().filter(|_| !folders.is_empty())
    else {
        return Vec::new();
    };
    let tracked = Repository::at(workspace.project()).tracked(&folders);
    let mut is_ignored = |folder: &Path| {
        folder.strip_prefix(root).is_ok_and(|inside| rules.matched(inside, true).is_ignore())
    };
    folders.retain(|it| {
        !tracked.contains_key(it) && is_ignored(it) && nofollow::folder(it, true).is_ok()
    });
    folders
}
