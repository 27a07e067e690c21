//! What a node is sent of the user's folder. That is no hidden file, no build folder and none of git's history.

use std::io;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::worktree::portable_seeds;
use super::{Repository, SecretSettings, Store, Workspace, nofollow, project, real};
use crate::config::{Home, SessionWorktree};
use crate::plan::is_lock_file;
use crate::protocol::{ObjectId, TreeChange};

const MAX_RULES_BYTES: u64 = 1_000_000;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shipment {
    /// Tells this project from the others that the node has. It changes with what the user hides, since
    /// a mirror's repository remembers its first files.
    pub project: ObjectId,
    /// The name of the user's folder, which some tools take for the project's.
    pub name: String,
    pub snapshot: ObjectId,
    /// The snapshot, with the ignored files that go along.
    pub contents: ObjectId,
    /// The rules from outside the folder by which git ignores files. `None` without a repository.
    pub ignore_rules: Option<String>,
    /// Differs whenever the set-up command has to run again. `None` if there is no such command.
    pub setup: Option<ObjectId>,
}

/// What the user's settings and snapshots say of the files beside a snapshot.
pub struct ShipmentSources<'a> {
    pub left_out: Vec<PathBuf>,
    pub wanted: Vec<String>,
    pub setup: Option<&'a str>,
    pub secret_settings: &'a SecretSettings,
}

impl Shipment {
    /// Also returns a remark on the ignored files that are too large. Blocks.
    pub fn pack(
        workspace: &Workspace,
        store: &Store,
        home: &Home,
        snapshot: ObjectId,
        ShipmentSources { left_out, wanted, setup, secret_settings }: ShipmentSources<'_>,
    ) -> io::Result<(Self, Option<String>)> {
        workspace.boundary().scan_packages();
        let (root, bounds) = (workspace.root(), workspace.bounds());
        let (seeds, remark) = portable_seeds(workspace, home, &bounds, left_out, wanted);
        let mut ignored = Vec::new();
        for path in seeds.into_iter().filter_map(|path| path.into_os_string().into_string().ok()) {
            let new = store.put_path(&root.join(&path), &bounds)?;
            ignored.push(TreeChange { path, old: None, new });
        }
        let contents = store.amend(&snapshot, &ignored)?;
        let origin = SessionWorktree::origin_of(home, root);
        let imported = Vec::from_iter(
            secret_settings.imported.files().iter().flat_map(|file| &file.read_patterns),
        );
        let grants = workspace.boundary().grants().to_vec();
        let opened =
            Vec::from_iter(grants.iter().filter_map(|grant| grant.path.strip_prefix(root).ok()));
        let shipment = Self {
            project: Store::id_of(&serde_json::to_vec(&(
                &origin,
                &secret_settings.globs,
                imported,
                opened,
            ))?),
            name: origin
                .file_name()
                .map_or("top".into(), |name| name.to_string_lossy().into_owned()),
            ignore_rules: workspace.project().join(".git").exists().then(|| outer_rules(workspace)),
            setup: setup.map(|command| setup_stamp(store, &contents, command)).transpose()?,
            snapshot,
            contents,
        };
        Ok((shipment, remark))
    }
}

/// Covers the command, the files that it names, and those that say what to install.
fn setup_stamp(store: &Store, contents: &ObjectId, command: &str) -> io::Result<ObjectId> {
    let named: Vec<_> = super::check_command::words(command).collect();
    let mut files = store.list(contents)?;
    files.retain(|path, _| {
        project::is_manifest(path) || is_lock_file(path) || named.contains(&&**path)
    });
    Ok(Store::id_of(&serde_json::to_vec(&(command, files))?))
}

/// The repository's own excludes and the `.gitignore`s above the workspace, as they apply inside it.
fn outer_rules(workspace: &Workspace) -> String {
    let (root, top) = (workspace.root(), workspace.project());
    let above = root.ancestors().skip(1).take_while(|folder| folder.starts_with(top));
    let mut lists: Vec<_> = above.map(|folder| (folder.join(".gitignore"), folder)).collect();
    lists.push((Repository::at(top).common_folder().join("info/exclude"), top));
    let mut rules = String::new();
    for (list, folder) in lists.into_iter().rev() {
        let inside = root.strip_prefix(folder).unwrap_or(root);
        let text = nofollow::small_text(&real(&list), MAX_RULES_BYTES);
        rules.extend(
            text.lines().filter_map(|line| rule_inside(line, inside)).map(|rule| rule + "\n"),
        );
    }
    rules
}

/// `None` for a comment, or a rule that is about another folder than `inside`.
fn rule_inside(line: &str, inside: &Path) -> Option<String> {
    let (negation, pattern) = line.strip_prefix('!').map_or(("", line), |rest| ("!", rest));
    let is_anchored = pattern.trim_end_matches('/').contains('/') && !pattern.starts_with("**/");
    if line.starts_with('#') || line.is_empty() {
        return None;
    } else if !is_anchored {
        return Some(line.to_owned());
    }
    let mut rest = pattern.trim_start_matches('/');
    for folder in inside {
        let (first, after) = rest.split_once('/')?;
        globset::Glob::new(first).ok()?.compile_matcher().is_match(folder).then_some(())?;
        rest = after;
    }
    (!rest.is_empty()).then(|| format!("{negation}/{rest}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_from_above_is_rewritten_for_the_folder_that_is_sent() {
        let rules = [
            "*.log",
            "/packages/*/dist/",
            "!packages/shop/keep.log",
            "/build",
            "/packages/other/x",
            "# no",
        ];
        let inside: Vec<_> =
            rules.iter().filter_map(|it| rule_inside(it, "packages/shop".as_ref())).collect();
        assert_eq!(inside, ["*.log", "/dist/", "!/keep.log"]);
    }
}
