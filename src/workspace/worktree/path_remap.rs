//! Keeps the tools in a worktree from building or importing the user's copy of the code.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Worktree;
use crate::config::{Environment, SessionWorktree};
use crate::text::Replacer;
use crate::workspace::walk::entries;
use crate::workspace::{expand_home, nofollow, python, real};

const MAX_SETTINGS_BYTES: u64 = 1_000_000;
/// Where pyenv, asdf, mise and conda keep Python environments, below their own folder.
const MANAGED: [&str; 3] = ["versions", "installs/python", "envs"];
const COLLECTED: [&str; 3] =
    ["~/.virtualenvs", "~/.local/share/virtualenvs", "~/.cache/pypoetry/virtualenvs"];
const CARGO_VARIABLES: [&str; 3] =
    ["CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"];

/// How the variables of a worktree's commands differ from the user's.
#[derive(Clone)]
pub struct PathRemap {
    original: String,
    root: String,
    replacer: Arc<Replacer>,
    /// Where Cargo would build, if that is not the tree's own folder.
    pub shared_build: Option<PathBuf>,
    /// The folders of the original that editable installs import from.
    imports: Vec<String>,
    /// True for a session's own worktree, where the user and git name the original on purpose.
    pub is_for_session: bool,
    /// The remap of the session's worktree that this tree was copied from.
    outer: Option<Box<Self>>,
}

impl PathRemap {
    /// Finds Cargo's build folder and the editable installs. Blocks.
    pub fn find(tree: &Worktree, environment: &Environment) -> Self {
        Self {
            original: tree.original.display().to_string(),
            root: tree.root.display().to_string(),
            replacer: replacer(tree).into(),
            shared_build: shared_build(tree, environment),
            imports: editable_installs(&tree.original, environment),
            is_for_session: false,
            outer: None,
        }
    }

    pub fn for_session(tree: &SessionWorktree, environment: &Environment) -> Self {
        Self { is_for_session: true, ..Self::find(&Worktree::of_session(tree), environment) }
    }

    /// This remap, applied after that of the folder which the tree was copied from.
    pub fn within(self, outer: Option<&Self>) -> Self {
        Self { outer: outer.cloned().map(Box::new), ..self }
    }

    /// `text`, with the original's path replaced by the tree's.
    pub fn apply(&self, text: &str) -> String {
        let mut moved = self.replacer.text(&format!("{text}\n"));
        moved.pop();
        moved
    }

    /// The variables to set, given the `present` ones. A mounted tree needs no paths replaced.
    pub fn changes(
        &self,
        present: impl IntoIterator<Item = (String, String)>,
        is_mounted: bool,
    ) -> Vec<(String, String)> {
        let mut present = BTreeMap::from_iter(present);
        present.retain(|name, _| !self.is_for_session || !name.starts_with("GIT_"));
        let outer = self.outer.as_ref().map(|outer| outer.changes(present.clone(), false));
        let mut changes = outer.unwrap_or_default();
        if !is_mounted {
            present.extend(changes.clone());
            changes.extend(self.moved_variables(present));
        }
        if self.shared_build.is_some() {
            let own_build =
                format!("{}/target", if is_mounted { &self.original } else { &self.root });
            changes.extend(CARGO_VARIABLES.map(|name| (name.to_owned(), own_build.clone())));
        }
        changes
    }

    /// The variables that mention the original, remapped, and a `PYTHONPATH` that overrides
    /// editable installs.
    fn moved_variables(
        &self,
        present: impl IntoIterator<Item = (String, String)>,
    ) -> Vec<(String, String)> {
        let mut changes = Vec::new();
        let mut imports = self.imports.clone();
        for (name, value) in present {
            if name == "PYTHONPATH" && !imports.is_empty() {
                imports.push(value.clone());
            }
            let moved = self.apply(&value);
            if moved != value {
                changes.push((name, moved));
            }
        }
        if !imports.is_empty() {
            changes.push(("PYTHONPATH".into(), self.apply(&imports.join(":"))));
        }
        changes
    }
}

pub fn replacer(tree: &Worktree) -> Replacer {
    path_replacer(&tree.original, &tree.root)
}

/// Replaces the original's path only before a delimiter, so `/work/shop-old` does not match `/work/shop`.
pub fn path_replacer(original: &Path, copy: &Path) -> Replacer {
    let [from, to] = [original, copy].map(|path| path.display().to_string());
    let pairs = "/\n\r:;&|)'\" ".chars().map(|end| (format!("{from}{end}"), format!("{to}{end}")));
    // The tree itself may lie inside the original.
    Replacer::new(pairs.chain([(to.clone(), to.clone())]).collect())
}

/// Whether `file` is an installer's script or import hook, which may hold the project's absolute path.
pub fn holds_paths(file: &Path) -> bool {
    let name = file.file_name().unwrap_or_default().to_string_lossy();
    let in_scripts = file.parent().is_some_and(|folder| {
        folder.ends_with(".bin")
            || folder.ends_with("bin") && folder.with_file_name("pyvenv.cfg").exists()
    });
    in_scripts
        || python::is_import_hook(&name)
        || ["pyvenv.cfg", "direct_url.json"].contains(&&*name)
}

fn read(path: &Path) -> String {
    nofollow::small_text(&real(path), MAX_SETTINGS_BYTES)
}

/// Cargo's build folder, if a variable, a setting or an enclosing Cargo workspace has moved it.
fn shared_build(tree: &Worktree, environment: &Environment) -> Option<PathBuf> {
    let named = CARGO_VARIABLES.iter().find_map(|name| environment.get(name));
    let cargo_home = expand_home(environment.get("CARGO_HOME").unwrap_or("~/.cargo"));
    let folders = tree.original.ancestors().map(|folder| folder.join(".cargo")).chain([cargo_home]);
    let mut files =
        folders.flat_map(|folder| ["config.toml", "config"].map(|name| folder.join(name)));
    let configured = || {
        files.find_map(|file| {
            let settings: toml::Table = read(&file).parse().ok()?;
            let build = settings.get("build")?;
            let folder = build.get("build-dir").or(build.get("target-dir"))?.as_str()?;
            Some(file.parent()?.parent()?.join(folder))
        })
    };
    let outer = || {
        let mut above = tree.original.ancestors().skip(1);
        let top = above.find(|folder| read(&folder.join("Cargo.toml")).contains("[workspace"))?;
        Some(top.join("target"))
    };
    named.map(|folder| tree.original.join(folder)).or_else(configured).or_else(outer)
}

/// The folders of `project` that the user's Python environments import from.
fn editable_installs(project: &Path, environment: &Environment) -> Vec<String> {
    let programs = environment.get("PATH").into_iter().flat_map(std::env::split_paths);
    let on_path: Vec<_> =
        programs.filter_map(|folder| folder.parent().map(PathBuf::from)).collect();
    // A version manager's shims lead to any of its environments.
    let managers = on_path.iter().flat_map(|prefix| MANAGED.map(|name| prefix.join(name)));
    let managed = managers.chain(COLLECTED.map(expand_home)).flat_map(entries).map(|it| it.path());
    let prefixes: BTreeSet<PathBuf> = managed
        .chain(on_path.iter().cloned())
        .chain(python::environments(project, environment))
        .chain([expand_home("~/.local")])
        .collect();
    let hooks = prefixes
        .iter()
        .flat_map(|it| python::import_hooks(it, &["site-packages", "dist-packages"]));
    let mut folders = BTreeSet::new();
    for hook in hooks {
        // A `.pth` file names the folder to import from, and a finder each package in it.
        let depth = usize::from(hook.extension().is_some_and(|end| end == "py"));
        let text = read(&hook);
        let named = text
            .split(['\n', '\r', '\'', '"'])
            .filter_map(|word| Path::new(word).ancestors().nth(depth));
        folders.extend(
            named.filter(|path| path.starts_with(project)).map(|path| path.display().to_string()),
        );
    }
    folders.into_iter().collect()
}
