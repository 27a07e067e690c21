//! Works out the one layout that file tools and commands are held to, from the files as they
//! are at this moment.

mod controls;
mod hidden;
mod ledger;
mod survey;
mod watch;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use ignore::gitignore::GitignoreBuilder;
use rustix::fs::OFlags;

pub use ledger::trust_planted;

use self::controls::{Controls, anchor};
use self::hidden::{Hidden, Identity};
use self::ledger::Ledger;
use self::survey::{Finding, MOST_FOLDERS, Survey};
use super::git::Repository;
use super::temp::Temp;
use super::{nofollow, real};
use crate::config::Home;
use crate::policy::{Access, Grant, Layout, Masks, secrets};
use crate::text;

/// The machine's devices and sockets.
const CLOSED: [&str; 2] = ["/dev", "/run"];
const LARGEST_PROFILE: u64 = 1_000_000;

/// The layout at one moment.
#[derive(Default)]
pub struct Bounds {
    pub layout: Layout,
    /// The secrets that were found in writable folders.
    pub hidden: Vec<(PathBuf, Option<Identity>)>,
}

impl Bounds {
    /// Opens a path that was judged readable, unless a secret has taken its place since, or it
    /// is another name for one.
    pub fn open(&self, path: &Path) -> io::Result<File> {
        let file = nofollow::open(path, OFlags::RDONLY)?;
        let identity = file.metadata().map(|found| Some((found.dev(), found.ino())))?;
        match self.hidden.iter().any(|(_, secret)| *secret == identity) {
            true => Err(io::Error::other("it is a secret")),
            false => Ok(file),
        }
    }
}

pub struct Boundary {
    root: PathBuf,
    home: Home,
    masks: Masks,
    /// The repository's own folder, which may lie outside the workspace.
    git_folder: Option<PathBuf>,
    /// Shell profiles that export a secret. Read by the first survey.
    profiles: Option<Vec<PathBuf>>,
    grants: Vec<Grant>,
    survey: Survey,
    hidden: Hidden,
    /// The hidden files at the last review, and whether each appeared while a command ran.
    reviewed: BTreeMap<PathBuf, bool>,
    controls: Controls,
    ledger_file: PathBuf,
    ledger: Ledger,
}

impl Boundary {
    /// `project` is the top of the workspace's repository.
    pub fn new(root: &Path, project: &Path, home: &Home, globs: &[String], masks: Masks) -> Self {
        let mut listed = GitignoreBuilder::new(root);
        globs.iter().for_each(|glob| drop(listed.add_line(None, glob)));
        let listed = listed.build().unwrap_or_else(|_| ignore::gitignore::Gitignore::empty());
        let mut survey = Survey::new(listed, home.private_paths().map(|path| real(&path)).into());
        survey.add_root(root);
        let above = root.ancestors().skip(1).take_while(|folder| folder.starts_with(project));
        above.for_each(|folder| survey.glance_at(folder));
        let repository = Repository::around(root);
        let mut controls = Controls::default();
        controls.roots.extend(repository.as_ref().map(|found| found.top.join(".git")));
        let ledger_file = Ledger::path(home, root);
        let mut ledger = Ledger::load(&ledger_file);
        if ledger.globs != globs {
            (ledger.globs, ledger.secrets) = (globs.to_vec(), BTreeSet::new());
        }
        let repository = repository.filter(|found| found.top == project);
        Self {
            root: root.to_owned(),
            home: home.clone(),
            git_folder: repository.and_then(|found| found.writable_folder().map(PathBuf::from)),
            profiles: None,
            grants: Vec::new(),
            hidden: Hidden::default(),
            reviewed: BTreeMap::new(),
            masks,
            survey,
            controls,
            ledger_file,
            ledger,
        }
    }

    /// `grant` must have its links resolved.
    pub fn grant(&mut self, grant: Grant) {
        if grant.writable && grant.path.is_dir() && !grant.path.starts_with("/dev") {
            self.survey.add_root(&grant.path);
            // What is there already is not the work of a command.
            if self.profiles.is_some() {
                self.review_controls(false);
            }
        }
        self.grants.push(grant);
    }

    pub fn grants(&self) -> &[Grant] {
        &self.grants
    }

    pub fn bounds(&mut self, temp: Option<&Temp>) -> Bounds {
        self.refresh();
        let mut layout = Layout::default();
        CLOSED.into_iter().for_each(|path| layout.set(path, Access::Closed));
        let user = std::env::home_dir().map(|home| real(&home)).unwrap_or_else(|| "/".into());
        let stores =
            secrets::STORES.iter().chain(&secrets::SYSTEM_STORES).map(|name| user.join(name));
        let stores =
            stores.chain(self.home.private_paths()).chain(self.profiles.iter().flatten().cloned());
        let stores: Vec<_> =
            stores.map(|path| if path.exists() { real(&path) } else { path }).collect();
        let hidden: Vec<_> =
            self.hidden.identities().map(|(path, id)| (path.to_owned(), id)).collect();
        let secrets =
            stores.iter().chain(hidden.iter().map(|(path, _)| path)).chain(&self.survey.locked);
        secrets.for_each(|path| layout.set(path, Access::Secret));
        let writable = || [&self.root].into_iter().chain(&self.git_folder);
        if let Some(temp) = temp {
            let needed =
                writable().chain([&user]).chain(self.grants.iter().map(|grant| &grant.path));
            temp.lay_out(&mut layout, needed);
        }
        writable().for_each(|folder| layout.set(folder, Access::Write));
        self.grants.iter().for_each(|grant| layout.grant(grant));

        let startup = secrets::PROFILES.iter().chain(&secrets::STARTUP).map(|name| user.join(name));
        for path in startup.chain(self.home.settings_paths()) {
            // Dotfile managers link these into a repository, where they are the work at hand.
            let path = path
                .parent()
                .zip(path.file_name())
                .map_or(path.clone(), |(folder, name)| real(folder).join(name));
            if layout.access(&path) == Access::Write && path != self.root {
                anchor(&mut layout, &path, Path::new("/"));
                layout.protect(&path);
            }
        }
        stores.iter().for_each(|store| anchor(&mut layout, store, Path::new("/")));
        let (planted, own) = (&self.ledger.planted, self.root.join(".git"));
        let is_spare =
            |root: &Path| root.ends_with(".git") && root != own && planted.contains(root);
        self.controls.protect(&mut layout, is_spare);
        let hidden = hidden.into_iter().filter(|(path, _)| layout.access(path) == Access::Secret);
        Bounds { hidden: hidden.collect(), layout }
    }

    /// The hooks and settings that have changed since the last call, if commands may have done it.
    pub fn review_controls(&mut self, commands_ran: bool) -> Vec<PathBuf> {
        self.refresh();
        let earlier = std::mem::take(&mut self.reviewed);
        let origin =
            |path: PathBuf| (path.clone(), earlier.get(&path).copied().unwrap_or(commands_ran));
        self.reviewed = self.hidden.paths().into_iter().map(origin).collect();
        let changed = self.controls.changes();
        if !commands_ran || changed.is_empty() {
            return Vec::new();
        }
        self.ledger.planted.extend(changed.iter().cloned());
        let _ = Ledger::update(&self.ledger_file, |ledger| {
            ledger.planted.extend(changed.iter().cloned())
        });
        changed
    }

    /// Hidden files that are probably a command's own, such as a key for a test.
    pub fn generated_secrets(&self) -> Vec<PathBuf> {
        self.reviewed
            .iter()
            .filter(|(_, is_generated)| **is_generated)
            .map(|(path, _)| path.clone())
            .collect()
    }

    pub fn planted(&mut self) -> &BTreeSet<PathBuf> {
        if !self.ledger.planted.is_empty() && self.ledger_file.exists() {
            self.ledger.planted = Ledger::load(&self.ledger_file).planted;
        }
        self.ledger.planted.retain(|path| path.symlink_metadata().is_ok());
        &self.ledger.planted
    }

    /// What the user should hear, once, if the survey could not cover everything.
    pub fn shortfall(&mut self) -> Option<String> {
        std::mem::take(&mut self.survey.overflowed).then(|| {
            format!("The workspace has over {MOST_FOLDERS} folders. Secrets in the deepest are not hidden.")
        })
    }

    fn refresh(&mut self) {
        let is_first = self.profiles.is_none();
        self.hidden.follow_moves();
        let remembered =
            self.ledger.secrets.iter().filter(|path| is_first && path.try_exists().unwrap_or(true));
        let mut suspects: BTreeSet<_> = remembered.map(|path| real(path)).collect();
        let mut listed = Vec::new();
        for (path, finding) in self.survey.news() {
            match finding {
                Finding::Listed => listed.push(path),
                Finding::Suspect => drop(suspects.insert(path)),
                Finding::Control => drop(self.controls.roots.insert(path)),
            }
        }
        self.hidden.add_untracked(suspects, &self.ledger.secrets, &self.masks);
        listed.retain(|path| path.exists() && !self.root.starts_with(path));
        listed.into_iter().for_each(|path| self.hidden.add(path, &self.masks));
        let now = self.hidden.paths();
        if now != self.ledger.secrets {
            let globs = self.ledger.globs.clone();
            self.ledger.secrets.clone_from(&now);
            let _ = Ledger::update(&self.ledger_file, |ledger| {
                (ledger.secrets, ledger.globs) = (now, globs)
            });
        }
        if is_first {
            self.profiles = Some(profiles_with_secrets(&self.masks));
            self.controls.changes();
        }
    }
}

fn profiles_with_secrets(masks: &Masks) -> Vec<PathBuf> {
    let user = std::env::home_dir().unwrap_or_default();
    let holds_secret = |path: &PathBuf| {
        let bytes = nofollow::small_file(&real(path), LARGEST_PROFILE).unwrap_or_default();
        masks.current().finds(&bytes)
            || !secrets::secrets_in(&text::decode_lossy(&bytes)).is_empty()
    };
    secrets::PROFILES.iter().map(|name| user.join(name)).filter(holds_secret).collect()
}
