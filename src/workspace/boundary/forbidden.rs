//! Which of another agent's rules also apply to commands.
//!
//! People forbid `node_modules` or a lock file only to keep it out of a model's context. File tools
//! obey such rules, but commands are exempt, or no build would pass.

use std::path::Path;

use crate::policy::{FileAction, ImportedRules, secrets};
use crate::workspace::recorder::is_named_like_regenerable;
use crate::workspace::walk::is_marked;

const TOOLS_FOLDERS: [&str; 6] = [".git", ".venv", "venv", "vendor", "coverage", "out"];
const LOCK_FILES: [&str; 5] = [".lock", ".lockb", "-lock.json", "-lock.yaml", "go.sum"];
/// A name that only a rule for a whole folder would match.
const ANY_FILE: &str = "any-file";

pub fn forbidden_to_commands(
    imported: &ImportedRules,
    action: FileAction,
    path: &Path,
    is_folder: bool,
) -> bool {
    if imported.forbids(action, path, is_folder).is_none() {
        return false;
    }
    let forbids = |path: &Path| imported.forbids(action, path, false).is_some();
    // A rule for one file inside a tool's folder, or for everything around the folder, still applies.
    let is_aimed_at =
        |part: &Path| imported.is_top(part.parent()) || !forbids(&part.with_file_name(ANY_FILE));
    let is_tools_folder = |folder: &Path| {
        let is_named = is_named_like_regenerable(folder)
            || TOOLS_FOLDERS.iter().any(|name| folder.ends_with(name));
        (is_named || is_marked(folder)) && forbids(&folder.join(ANY_FILE)) && is_aimed_at(folder)
    };
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let is_tools_file = || {
        (LOCK_FILES.iter().any(|end| name.ends_with(end)) || secrets::is_sample(&name))
            && is_aimed_at(path)
    };
    !is_tools_file() && !path.ancestors().any(is_tools_folder)
}
