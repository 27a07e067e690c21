//! What can be made again, and so is not saved: packages, caches and build output.
//!
//! Files in the workspace say what those are, and an agent can write such files. It must not make
//! the user's work pass for a cache that way.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use crate::workspace::walk::MARKERS;

/// Installed packages and caches, wherever they are.
#[rustfmt::skip]
const REMADE_FOLDERS: [&str; 7] = [
    "node_modules", "__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".tox", ".nox",
];
/// Build output, if git ignores it and one of [`BUILD_FILES`] lies beside it.
#[rustfmt::skip]
pub const BUILD_FOLDERS: [&str; 13] = [
    "target", "build", "dist", "_build", ".gradle", ".next", ".nuxt", ".svelte-kit", ".turbo",
    ".parcel-cache", ".dart_tool", ".zig-cache", "Pods",
];
#[rustfmt::skip]
const BUILD_FILES: [&str; 15] = [
    "Cargo.toml", "package.json", "pyproject.toml", "setup.py", "pom.xml", "build.gradle",
    "build.gradle.kts", "build.sbt", "CMakeLists.txt", "meson.build", "mix.exs", "dune-project",
    "pubspec.yaml", "build.zig", "Podfile",
];
/// What compilers write, if git ignores it.
const COMPILED: [&str; 5] = ["o", "pyc", "class", "rlib", "rmeta"];

/// What a virtual environment has of its own. People also keep their code beside that.
#[rustfmt::skip]
const IN_ENVIRONMENT: [&str; 10] = [
    "bin", "lib", "lib64", "include", "share", "etc", "man", "pyvenv.cfg", ".gitignore", ".lock",
];
const ENVIRONMENT: &str = "pyvenv.cfg";

pub enum Marked {
    Cache,
    Environment,
}

#[derive(Default)]
pub struct Exemptions {
    /// Those that agents have made.
    new_folders: HashSet<PathBuf>,
    /// One stays an environment while it is being removed.
    environments: HashSet<PathBuf>,
    /// The user's folders in which an agent has put a marker.
    falsely_marked: HashSet<PathBuf>,
    /// An agent has changed what git ignores, or has added a build file.
    has_other_rules: bool,
    /// The build folders that were known as such before that.
    build_folders: HashSet<PathBuf>,
}

impl Exemptions {
    pub fn is_cache(&mut self, folder: &Path) -> bool {
        let is_tagged = is_marked(folder) && !folder.join(ENVIRONMENT).exists();
        is_named(folder, &REMADE_FOLDERS)
            || is_tagged && !self.falsely_marked.contains(folder)
            || self.is_part_of_environment(folder)
    }

    pub fn is_part_of_environment(&mut self, path: &Path) -> bool {
        let is_usual = is_named(path, &IN_ENVIRONMENT) || is_named(path, &MARKERS);
        let Some(folder) = path.parent().filter(|_| is_usual) else { return false };
        if folder.join(ENVIRONMENT).exists() && !self.falsely_marked.contains(folder) {
            self.environments.insert(folder.to_owned());
        }
        // Python makes this link before its marker.
        self.environments.contains(folder)
            || path.ends_with("lib64") && self.new_folders.contains(folder)
    }

    /// Of a folder that git ignores.
    pub fn is_build_folder(&mut self, folder: &Path) -> bool {
        let looks_so = is_named(folder, &BUILD_FOLDERS)
            && BUILD_FILES.iter().any(|name| folder.with_file_name(name).exists());
        if looks_so && (!self.has_other_rules || self.is_new(folder)) {
            self.build_folders.insert(folder.to_owned());
        }
        looks_so && self.build_folders.contains(folder)
    }

    pub fn expect_folder(&mut self, path: &Path) {
        self.environments.remove(path);
        self.new_folders.insert(path.to_owned());
    }

    /// Call it before an agent writes a [rule](is_rule). Returns what that makes of a new folder.
    pub fn expect_rule(&mut self, path: &Path) -> Option<Marked> {
        let Some(folder) = path.parent().filter(|folder| self.is_new(folder)) else {
            self.recall(path, !path.exists());
            return None;
        };
        if path.ends_with(ENVIRONMENT) {
            self.environments.insert(folder.to_owned());
            return Some(Marked::Environment);
        }
        is_named(path, &MARKERS).then_some(Marked::Cache)
    }

    /// An agent has written this file, in a folder that may hold the user's work.
    pub fn recall(&mut self, path: &Path, is_new: bool) {
        self.has_other_rules |= is_ignore_list(path) || is_new && is_named(path, &BUILD_FILES);
        if is_new && is_named(path, &MARKERS) {
            self.falsely_marked.extend(path.parent().map(PathBuf::from));
        }
    }

    fn is_new(&self, folder: &Path) -> bool {
        self.new_folders.contains(folder) || is_vacant(folder)
    }
}

/// Whether this file has a say in what is exempt.
pub fn is_rule(path: &Path) -> bool {
    is_named(path, &MARKERS) || is_named(path, &BUILD_FILES) || is_ignore_list(path)
}

/// Of a file that git ignores.
pub fn is_compiled(file: &Path) -> bool {
    file.extension().is_some_and(|own| COMPILED.iter().any(|end| own == *end))
}

pub fn is_marked(folder: &Path) -> bool {
    MARKERS.iter().any(|marker| folder.join(marker).exists())
}

/// There is no folder, or an empty one.
pub fn is_vacant(folder: &Path) -> bool {
    folder.read_dir().map_or_else(|_| !folder.exists(), |mut all| all.next().is_none())
}

fn is_ignore_list(path: &Path) -> bool {
    is_named(path, &[".gitignore", "info/exclude"])
}

fn is_named(path: &Path, names: &[&str]) -> bool {
    names.iter().any(|name| path.ends_with(name))
}
