//! Judges the file calls of one command, as the kernel stops them, by the layout.
//!
//! Landlock can only open a folder whole. Where there are no mounts, this is what hides a secret and
//! protects a hook inside a writable one. Everywhere, it is how Reins knows what was refused.
#![cfg_attr(not(target_os = "linux"), expect(dead_code, reason = "only Linux stops calls"))]

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::io::Errno;

use super::order::Cell;
use super::refusals::Refusals;
use super::scratch::{FOLDER_VEIL, VEIL};
use super::staging::Staging;
use crate::policy::{Access, FileAction, Imported, Layout};
use crate::workspace::{Alias, Bounds, Workspace, Write, forbidden_to_commands};

pub struct Guard {
    layout: Layout,
    /// The device and inode of each hidden file, which hold under any name.
    secrets: HashSet<(u64, u64)>,
    /// What has to keep its path, and so do the folders above it.
    pinned: Vec<PathBuf>,
    aliases: Vec<Alias>,
    staging: Staging,
    imported: Imported,
    /// What the user has granted for writing, which overrules those.
    granted: Vec<PathBuf>,
    has_mounts: bool,
    /// Whether it has to hear of each file that is opened for reading.
    pub hides_files: bool,
    scratch: PathBuf,
    pub refusals: Arc<Refusals>,
}

impl Guard {
    /// `bounds` has the layout that `cell` was made from.
    pub fn new(
        cell: &Cell,
        workspace: &Workspace,
        bounds: Bounds,
        refusals: Arc<Refusals>,
    ) -> Self {
        let staging = Staging::new(&bounds);
        let Bounds { mut layout, hidden, imported, .. } = bounds;
        let grants = workspace.boundary().grants().to_vec().into_iter();
        let has_mounts = cell.means.namespaces;
        let stand_ins = cell.entries.iter().filter(|entry| entry.stand_in().is_some());
        stand_ins.for_each(|entry| layout.set(entry.path(), Access::Write));
        let inside =
            || cell.entries.iter().filter(|entry| entry.around == Access::Write && !has_mounts);
        let pinned = inside().filter(|entry| entry.inode.is_none() || entry.path().is_dir());
        Self {
            pinned: pinned.map(|entry| entry.path().to_owned()).collect(),
            hides_files: !has_mounts
                && hidden.iter().any(|secret| secret.path.starts_with(workspace.project()))
                || inside().any(|it| it.access.is_hidden()),
            secrets: hidden
                .iter()
                .filter(|_| !has_mounts)
                .filter_map(|secret| secret.identity)
                .collect(),
            aliases: cell.aliases.clone(),
            scratch: cell.scratch.clone(),
            staging,
            imported,
            granted: grants.filter(|grant| grant.writable).map(|grant| grant.path).collect(),
            layout,
            has_mounts,
            refusals,
        }
    }

    /// An error is what the call fails with. What it lets through, the kernel may still refuse.
    pub fn judge(&self, write: &Write) -> io::Result<()> {
        let exists = |path: &Path| self.behind(path).symlink_metadata().is_ok();
        match write {
            Write::Content(path) => self.judge_path(path, false),
            Write::Create(path) if !self.is_writable(path) && exists(path) => Ok(()),
            Write::Create(path) => self.judge_path(path, false),
            Write::Mode(path) | Write::Attributes(path) | Write::Remove(path)
                if !self.is_writable(path) && !exists(path) =>
            {
                Ok(())
            }
            // Landlock has no say in these.
            Write::Mode(path) | Write::Attributes(path) => self.judge_path(path, true),
            Write::Remove(path) => self.judge_path(path, false),
            Write::Link { from, to } => {
                if matches!(self.access(from), Access::Secret | Access::Protected)
                    && !self.has_mounts
                {
                    return Err(Errno::XDEV.into());
                }
                self.judge_path(to, false)
            }
            Write::Rename { from, to, .. } => self.judge_rename(from, to),
        }
    }

    /// By the rules of other agents. Git is exempt: a checkout that it could only half do would be
    /// undone by the next commit.
    pub fn judge_edit(&self, write: &Write, is_git: impl Fn() -> bool) -> io::Result<()> {
        if self.imported.files().is_empty() {
            return Ok(());
        }
        let paths = match write {
            Write::Content(it) | Write::Mode(it) | Write::Remove(it) => vec![it],
            Write::Create(it) if !self.behind(it).exists() => vec![it],
            Write::Link { from, to } | Write::Rename { from, to, .. } => vec![from, to],
            Write::Create(_) | Write::Attributes(_) => return Ok(()),
        };
        let is_forbidden = |path: &PathBuf| {
            let forbids =
                |path: &Path| forbidden_to_commands(&self.imported, FileAction::Edit, path, false);
            let moves_folder =
                matches!(write, Write::Rename { .. }) && forbids(&path.join("*")) && path.is_dir();
            (forbids(path) || moves_folder) && !self.granted.contains(path)
        };
        let mut paths = paths.into_iter().map(|path| self.behind(path));
        paths.find(is_forbidden).filter(|_| !is_git()).map_or(Ok(()), |path| {
            self.refusals.note_write(&path, Access::Protected);
            Err(Errno::ROFS.into())
        })
    }

    /// For a link, or for what is moved there: it could bring a protected path into being.
    pub fn judge_arrival(&self, path: &Path) -> io::Result<()> {
        let path = self.behind(path);
        let mut below = self.layout.below(&path).filter(|(_, access)| *access == Access::Protected);
        below.next().map_or(Ok(()), |(protected, _)| self.keep(protected))
    }

    fn judge_rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        for path in [from, to] {
            self.judge_path(path, false)?;
            self.pinned
                .iter()
                .find(|pinned| pinned.starts_with(path))
                .map_or(Ok(()), |_| self.keep(path))?;
        }
        self.judge_arrival(to)?;
        self.staging.loss(&self.behind(from)).map_or(Ok(()), |path| {
            self.refusals.note_staging(path);
            Err(Errno::PERM.into())
        })
    }

    /// As a mount would.
    fn keep(&self, path: &Path) -> io::Result<()> {
        self.refusals.note_write(path, Access::Protected);
        Err(Errno::BUSY.into())
    }

    /// What a command gets in place of `path`, if that is a secret: an empty file or folder.
    pub fn veil(&self, path: &Path) -> io::Result<Option<File>> {
        if self.access(path) != Access::Secret {
            return Ok(None);
        } else if path.parent().is_some_and(|folder| self.layout.access(folder).is_hidden()) {
            return Err(Errno::NOENT.into());
        }
        let veil = if path.metadata()?.is_dir() { FOLDER_VEIL } else { VEIL };
        File::open(self.scratch.join(veil)).map(Some)
    }

    fn judge_path(&self, path: &Path, is_ours_to_refuse: bool) -> io::Result<()> {
        let access = self.access(path);
        // The kernel opens more of these than the layout says, such as `/dev/null`.
        let is_kernels = matches!(access, Access::Read | Access::Closed)
            && (path.starts_with("/dev") || path.starts_with("/proc"));
        if access == Access::Write || is_kernels {
            return Ok(());
        }
        self.refusals.note_write(&self.behind(path), access);
        // No mount can protect what is not there yet.
        let refuses = access == Access::Protected
            || !self.has_mounts
                && (is_ours_to_refuse || access.is_hidden() && self.is_in_writable(path));
        if refuses { Err(Errno::ROFS.into()) } else { Ok(()) }
    }

    fn is_writable(&self, path: &Path) -> bool {
        self.access(path) == Access::Write
    }

    fn is_in_writable(&self, path: &Path) -> bool {
        path.ancestors().any(|above| self.layout.access(above) == Access::Write)
    }

    fn access(&self, path: &Path) -> Access {
        let is_secret =
            || path.symlink_metadata().is_ok_and(|it| self.secrets.contains(&(it.dev(), it.ino())));
        match self.layout.access(&self.behind(path)) {
            Access::Write if !self.secrets.is_empty() && is_secret() => Access::Secret,
            access => access,
        }
    }

    /// Where the file is that the command knows as `path`.
    fn behind(&self, path: &Path) -> PathBuf {
        let moved = |(source, place): &Alias| Some(source.join(path.strip_prefix(place).ok()?));
        self.aliases.iter().rev().find_map(moved).unwrap_or_else(|| path.to_owned())
    }
}
