//! Judges the paths that file tools are given, by where they lead.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use std::{fmt, fs, io};

use super::boundary::is_suspect;
use super::walk::entries;
use super::{Bounds, Workspace, nofollow};
use crate::policy::{Access, FileAction, Grant};

/// A file's times lag behind the clock by up to this.
const CLOCK_TICK: Duration = Duration::from_millis(10);
/// How many links the kernel follows in one path.
pub const MAX_LINKS: usize = 40;

/// A path with every link resolved, proven to be one that file tools may change.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct WritablePath(PathBuf);

impl WritablePath {
    /// Trusts a path for an undo, where the journal shows that an agent was allowed to write it.
    pub(super) fn written_before(path: &Path) -> Self {
        Self(path.to_owned())
    }

    pub fn as_path(&self) -> &Path {
        &self.0
    }
}

/// Why a path cannot be used, in words for the model.
#[derive(Debug, Clone)]
pub struct Denial {
    reason: String,
    /// The smallest grant that would allow the access.
    pub suggested_grant: Option<Grant>,
}

impl From<String> for Denial {
    fn from(reason: String) -> Self {
        Self { reason, suggested_grant: None }
    }
}

impl From<Denial> for String {
    fn from(denial: Denial) -> Self {
        denial.to_string()
    }
}

impl fmt::Display for Denial {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.reason)?;
        if let Some(grant) = &self.suggested_grant {
            write!(f, " The user can open it with `--grant {grant}`.")?;
        }
        Ok(())
    }
}

impl Workspace {
    /// Where `raw` leads, whether or not a file is there, and whether or not it may be used.
    pub fn locate(&self, raw: &str) -> Result<PathBuf, String> {
        let mut path = self.root.join(expand_home(raw));
        if let Some(rest) = self.mirror_of.as_ref().and_then(|users| path.strip_prefix(users).ok())
            && !path.starts_with(&self.root)
        {
            path = self.root.join(rest);
        }
        if let Some(tree) = self.worktree() {
            path = tree.counterpart(path);
        }
        if let Some(temp) = self.temp().filter(|_| !path.starts_with(&self.root)) {
            path = temp.real_path(path);
        }
        follow(&path, MAX_LINKS).map_err(|error| format!("Cannot use the path {raw}: {error}."))
    }

    pub fn resolve(&self, raw: &str, bounds: &Bounds) -> Result<PathBuf, Denial> {
        let path = self.locate(raw)?;
        // A process's `/proc` folder exposes its environment and its memory.
        let in_process = path
            .strip_prefix("/proc")
            .is_ok_and(|rest| rest.to_string_lossy().starts_with(char::is_numeric));
        let access = if in_process { Access::Secret } else { bounds.access(&path) };
        self.check_imported_rules(raw, &path, FileAction::Read, bounds)?;
        match access {
            Access::Write | Access::Read | Access::Protected => Ok(path),
            access => Err(self.denial(raw, &path, access, false)),
        }
    }

    pub fn resolve_writable(&self, raw: &str, bounds: &Bounds) -> Result<WritablePath, Denial> {
        self.writable(raw, self.locate(raw)?, bounds)
    }

    /// Resolves a path to delete. A link resolves to itself, so that its target is not deleted.
    pub fn resolve_removable(&self, raw: &str, bounds: &Bounds) -> Result<WritablePath, Denial> {
        let (folder, name) = raw.rsplit_once('/').unwrap_or((".", raw));
        match self.locate(&format!("{folder}/"))?.join(name) {
            link if link.is_symlink() => self.writable(raw, link, bounds),
            _ => self.resolve_writable(raw, bounds),
        }
    }

    /// Removes the folders that deleting `file` has left empty. Stops at a folder that `stays`, or
    /// that is older than `made_since`.
    pub fn remove_empty_folders(
        &self,
        file: &str,
        made_since: Option<SystemTime>,
        stays: impl Fn(&str) -> bool,
    ) {
        let is_new = |folder: &PathBuf| {
            let made = folder.symlink_metadata().and_then(|found| found.created()).ok();
            made.zip(made_since).is_none_or(|(made, since)| made + CLOCK_TICK >= since)
        };
        let above =
            Path::new(file).ancestors().skip(1).take_while(|folder| folder.parent().is_some());
        let above = above.take_while(|folder| !stays(&folder.to_string_lossy()));
        for folder in above.map(|folder| self.root.join(folder)) {
            if !is_new(&folder) || remove_if_empty(&folder).is_err() {
                break;
            }
        }
    }

    fn writable(&self, raw: &str, path: PathBuf, bounds: &Bounds) -> Result<WritablePath, Denial> {
        // Git has commands for what is in `.git`, and a file tool never starts a new one.
        let mut parts = path.strip_prefix(&self.root).unwrap_or(&path).iter();
        let is_control =
            parts.any(|part| [".git", ".reins"].iter().any(|name| part.eq_ignore_ascii_case(name)));
        [FileAction::Read, FileAction::Edit]
            .into_iter()
            .try_for_each(|it| self.check_imported_rules(raw, &path, it, bounds))?;
        match bounds.access(&path) {
            Access::Write | Access::Read if is_control => {
                Err(self.denial(raw, &path, Access::Protected, true))
            }
            Access::Write => Ok(WritablePath(path)),
            access => Err(self.denial(raw, &path, access, true)),
        }
    }

    /// Applies other agents' rules, unless the user has granted this exact path.
    fn check_imported_rules(
        &self,
        raw: &str,
        path: &Path,
        action: FileAction,
        bounds: &Bounds,
    ) -> Result<(), Denial> {
        let is_granted = || self.boundary().grants().iter().any(|grant| grant.path == path);
        let file = bounds.imported.forbids(action, path, path.is_dir()).filter(|_| !is_granted());
        let verb = if action == FileAction::Read { "read" } else { "change" };
        file.map_or(Ok(()), |file| {
            Err(format!(
                "Refused: {} forbids agents to {verb} {raw}. Do without it.",
                self.name(file)
            )
            .into())
        })
    }

    /// Why `raw`, which leads to `path`, cannot be read or written.
    fn denial(&self, raw: &str, path: &Path, access: Access, writing: bool) -> Denial {
        let led = if Path::new(raw) == path {
            String::new()
        } else {
            format!(" leads to {}, which", path.display())
        };
        let reason = match access {
            Access::Secret => format!(
                "Refused: {raw} holds secrets, and is hidden from you. Don't look for another way \
                 to it. If the work needs something from it, ask the user."
            ),
            Access::Protected => format!(
                "Refused: {raw} belongs to git or Reins, or runs outside the sandbox later. Only \
                 the user edits it: tell them what to change."
            ),
            Access::Closed => {
                format!("Refused: {raw}{led} is outside the workspace, and cannot be read.")
            }
            Access::Read | Access::Write => format!(
                "Refused: {raw}{led} is outside the workspace, and read-only. Write inside {} instead.",
                self.root.display()
            ),
        };
        Denial { reason, suggested_grant: self.suggested_grant(path, access, writing) }
    }

    /// The smallest grant that would allow the access, if a grant may be offered at all.
    pub fn suggested_grant(&self, path: &Path, access: Access, writable: bool) -> Option<Grant> {
        // A secret is never offered as a grant that one keypress approves.
        let is_grantable = matches!(access, Access::Read | Access::Closed) && !is_suspect(path);
        least_grant(path, writable).filter(|_| is_grantable).map(|path| Grant { path, writable })
    }
}

/// Removes `top` if it holds nothing but empty folders, so that a file can take its place.
pub fn remove_empty_tree(top: &Path) {
    if !top.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        return;
    }
    let mut folders = vec![top.to_owned()];
    let mut next = 0;
    while let Some(folder) = folders.get(next).cloned() {
        folders.extend(
            entries(folder)
                .filter(|it| it.file_type().is_ok_and(|kind| kind.is_dir()))
                .map(|it| it.path()),
        );
        next += 1;
    }
    let _ = folders.iter().rev().try_for_each(|folder| remove_if_empty(folder));
}

fn remove_if_empty(folder: &Path) -> io::Result<()> {
    nofollow::remove(folder, rustix::fs::AtFlags::REMOVEDIR)
}

/// The path to grant. For writing: the nearest folder, since programs save by renaming. For
/// reading: the repository around `path`, or else `path`. Never the home folder or a top-level
/// folder.
fn least_grant(path: &Path, writable: bool) -> Option<PathBuf> {
    if path.starts_with("/proc") || path.starts_with("/sys") {
        return None;
    }
    let home = std::env::home_dir().map(|home| real(&home)).unwrap_or_default();
    let is_modest = |path: &&Path| path.components().count() > 2 && !home.starts_with(path);
    let is_special = path.metadata().is_ok_and(|found| !found.is_file());
    let folder = path.ancestors().find(|folder| folder.is_dir()).filter(is_modest);
    let file = Some(path).filter(|path| path.exists()).filter(is_modest);
    let repository = || path.ancestors().take_while(is_modest).find(|it| it.join(".git").exists());
    let least = match (writable, is_special) {
        (true, true) => file,
        (true, false) => folder.or(file),
        (false, _) => file.and_then(|_| repository()).or(file),
    };
    least.map(PathBuf::from)
}

pub fn expand_home(raw: &str) -> PathBuf {
    let inside = if raw == "~" { Some("") } else { raw.strip_prefix("~/") };
    match (inside, std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => raw.into(),
    }
}

/// Where `path` leads, or `path` itself if that cannot be told.
pub fn real(path: &Path) -> PathBuf {
    follow(path, MAX_LINKS).unwrap_or_else(|_| path.to_owned())
}

/// `path` with the links in its folders resolved, and its own name as it is.
pub fn in_real_folder(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) => real(folder).join(name),
        _ => path,
    }
}

/// Like `canonicalize`, but the end of the path need not exist, nor the target of a link.
fn follow(path: &Path, links_left: usize) -> io::Result<PathBuf> {
    let missing = match fs::canonicalize(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => error,
        found => return found,
    };
    let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else { return Err(missing) };
    // The kernel's limit on a path's length also bounds this recursion.
    if path.as_os_str().len() > 4096 {
        return Err(io::ErrorKind::InvalidFilename.into());
    }
    let parent = follow(parent, links_left)?;
    match fs::read_link(parent.join(name)) {
        Ok(_) if links_left == 0 => Err(io::Error::other("too many levels of links")),
        Ok(target) => follow(&parent.join(target), links_left - 1),
        Err(_) => Ok(parent.join(name)),
    }
}
