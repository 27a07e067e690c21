//! The `PATH` for programs that get a key or a login, which a repository must not choose.

use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::config::{Environment, Home, SessionWorktree};
use crate::workspace::{expand_home, real};

const REPOSITORY_SIGNS: [&str; 3] = [".git", ".hg", ".jj"];
/// Where a project keeps its programs, also one that came as an archive.
const PROJECT_PROGRAMS: [&str; 3] = ["node_modules/.bin", ".venv/bin", "venv/bin"];

/// The user's `PATH` without the folders of the workspace, or of a project around it. `npm run` and
/// an active virtual environment put such a folder first. No session's worktree is trusted either.
pub fn trusted_path(home: &Home, workspace: &Path, environment: &Environment) -> Option<OsString> {
    let (user, workspace) = (real(&expand_home("~")), SessionWorktree::origin_of(home, workspace));
    let mut untrusted = vec![workspace.clone(), real(&home.session_worktrees())];
    // A repository in the home folder holds the user's own dotfiles.
    for folder in workspace.ancestors().take_while(|folder| !user.starts_with(folder)) {
        untrusted.extend(PROJECT_PROGRAMS.map(|name| folder.join(name)));
        if REPOSITORY_SIGNS.iter().any(|sign| folder.join(sign).exists()) {
            untrusted.push(folder.to_owned());
        }
    }
    // A link in the project may lead anywhere, so each folder on the way counts.
    let is_trusted = |folder: &PathBuf| {
        let mut way = folder.ancestors().map(real);
        folder.is_absolute() && !way.any(|it| untrusted.iter().any(|top| it.starts_with(top)))
    };
    env::join_paths(env::split_paths(environment.get("PATH")?).filter(is_trusted)).ok()
}
