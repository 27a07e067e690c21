//! Package caches that commands can write to, while the user's own stay unchanged.
//!
//! With namespaces, an overlay covers the user's cache, so builds find its content at the usual
//! path. A partly closed folder such as `~/.cache` is replaced by a private one, with an overlay on
//! each open part. Without overlays, a variable points the tool to a private folder. Either kind
//! belongs to one workspace, and is kept for the next session.

use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::environment::{self, Variables};
use super::seeding;
use crate::config::{Home, SessionWorktree};
use crate::policy::{Access, Layout};
use crate::workspace::{Alias, MAX_FILE_BYTES, Store, Workspace, expand_home, nofollow, real};

/// Each tool's cache variable, and its default location.
const CACHES: [(&str, &str); 18] = [
    (XDG, "~/.cache"),
    (CARGO, "~/.cargo"),
    ("npm_config_cache", "~/.npm"),
    (PNPM, "~/.local/share/pnpm/store"),
    ("YARN_GLOBAL_FOLDER", "~/.yarn/berry"),
    ("BUN_INSTALL_CACHE_DIR", "~/.bun/install/cache"),
    (GO, "~/go"),
    ("GRADLE_USER_HOME", "~/.gradle"),
    ("NUGET_PACKAGES", "~/.nuget/packages"),
    ("HEX_HOME", "~/.hex"),
    ("PUB_CACHE", "~/.pub-cache"),
    (MAVEN, "~/.m2/repository"),
    // By default the remaining caches lie inside one of the folders above.
    ("UV_CACHE_DIR", ""),
    ("PIP_CACHE_DIR", ""),
    ("GOCACHE", ""),
    ("GOMODCACHE", ""),
    ("CCACHE_DIR", ""),
    ("DENO_DIR", ""),
];
const XDG: &str = "XDG_CACHE_HOME";
const GO: &str = "GOPATH";
const CARGO: &str = "CARGO_HOME";
const PNPM: &str = "npm_config_store_dir";
/// Maven has a property in place of a variable.
const MAVEN: &str = "maven.repo.local";
/// The previous session's sandbox may need a moment to release the lock.
const LOCK_TRIES: usize = 20;
const LOCK_INTERVAL: Duration = Duration::from_millis(5);
/// Enough for the most `--jobs`, each with a scratch worktree.
const MAX_CACHE_SETS: usize = 1_024;

pub struct Cache {
    variable: &'static str,
    pub user_folder: PathBuf,
    private: PathBuf,
    /// True if commands find the cache at its usual path.
    is_in_place: bool,
    /// The folders with an overlay: the user's cache, or the open parts of a closed one.
    overlaid: Vec<PathBuf>,
}

pub struct Caches {
    pub all: Vec<Cache>,
    /// An overlay can be mounted only once, so concurrent sessions each lock their own set of caches.
    _lock: File,
}

impl Caches {
    /// Locks a free set of caches. Set 0 is reserved for the main agent.
    pub fn claim(home: &Home, workspace: &Workspace, variables: &Variables) -> io::Result<Self> {
        let (owner, first) = match workspace.worktree() {
            Some(tree) => (tree.original.as_path(), 1),
            None => (workspace.root(), 0),
        };
        // A session's worktree has the caches of its folder, which are warm and outlive it.
        let origin = SessionWorktree::origin_of(home, owner);
        let (first, owner) = (if origin == owner { first } else { 1 }, origin);
        let sets = real(&home.caches()).join(&Store::id_of(owner.as_os_str().as_bytes()).0[..12]);
        for number in first..MAX_CACHE_SETS {
            let set = sets.join(number.to_string());
            Home::create_private(&set)?;
            let lock = File::create(set.join("lock"))?;
            if take_lock(&lock, if number == 0 { LOCK_TRIES } else { 0 }) {
                let cache = |(variable, usual)| Cache::find(variable, usual, variables, &set);
                let all = CACHES.into_iter().filter_map(cache).collect();
                return Ok(Self { all, _lock: lock });
            }
        }
        Err(io::Error::other(format!(
            "{MAX_CACHE_SETS} agents are already running in this workspace"
        )))
    }
}

fn take_lock(lock: &File, more_tries: usize) -> bool {
    if lock.try_lock().is_ok() {
        return true;
    }
    for _ in 0..more_tries {
        if lock.try_lock().is_ok() {
            return true;
        }
        std::thread::sleep(LOCK_INTERVAL);
    }
    false
}

impl Cache {
    /// `None` if neither `variables` nor `usual` gives the cache an absolute path.
    fn find(
        variable: &'static str,
        usual: &str,
        variables: &Variables,
        set: &Path,
    ) -> Option<Self> {
        let chosen = variables.iter().find(|(name, _)| name.eq_ignore_ascii_case(variable));
        let user_folder = expand_home(chosen.map_or(usual, |(_, path)| path));
        let private = set.join(variable.to_lowercase());
        user_folder.is_absolute().then(|| Self {
            variable,
            user_folder: real(&user_folder),
            private,
            is_in_place: false,
            overlaid: Vec::new(),
        })
    }

    /// Keeps the cache at its usual path, if `overlay` succeeds for each open part of it.
    pub fn mount_overlays(
        &mut self,
        layout: &Layout,
        mut overlay: impl FnMut(&Path, &Path) -> io::Result<bool>,
    ) -> io::Result<()> {
        let inside = || layout.below(&self.user_folder);
        if !self.user_folder.is_dir() || inside().any(|(_, access)| access == Access::Write) {
            return Ok(());
        }
        let is_part = |(path, access): &(&Path, Access)| *access == Access::Read && path.is_dir();
        let parts: Vec<_> = match layout.access(&self.user_folder) {
            Access::Read => vec![self.user_folder.clone()],
            Access::Closed => inside().filter(is_part).map(|(path, _)| path.to_owned()).collect(),
            Access::Write | Access::Protected | Access::Secret => return Ok(()),
        };
        for part in parts {
            let name = part.strip_prefix(&self.user_folder).unwrap_or(&part);
            let private = if part == self.user_folder {
                self.private.clone()
            } else {
                self.private.join("parts").join(name)
            };
            if !overlay(&part, &private)? {
                self.overlaid.clear();
                return Ok(());
            }
            self.overlaid.push(part);
        }
        self.is_in_place = true;
        self.stand_in().map_or(Ok(()), |(folder, _)| fs::create_dir_all(folder))
    }

    /// The private folder that replaces a closed cache folder, and the path that it replaces.
    pub fn stand_in(&self) -> Option<Alias> {
        let is_closed = self.is_in_place && self.overlaid.first() != Some(&self.user_folder);
        is_closed.then(|| (self.private.join("own"), self.user_folder.clone()))
    }

    /// The parent of the private caches that variables point to.
    pub fn redirect_folder(&self) -> PathBuf {
        self.private.with_file_name("plain")
    }

    /// The folders that commands may write to.
    pub fn writable(&self) -> Vec<PathBuf> {
        if self.is_in_place { self.overlaid.clone() } else { vec![self.redirect_folder()] }
    }

    /// Points the tool's variable at a private folder, unless the cache is at its usual path.
    pub fn redirect(&self, variables: &mut Variables, project: &Path) {
        let folder = self.redirect_folder().join(self.variable.to_lowercase());
        match self.variable {
            // Skip other projects, because npm warns about the variable. Without it, pnpm sees
            // its store on another mount and creates a new one in the project.
            PNPM if !project.join("pnpm-lock.yaml").exists() => {}
            PNPM if self.is_in_place => environment::set(variables, PNPM, &self.user_folder),
            _ if self.is_in_place => {}
            // Skip other projects, because Java prints its options at every start.
            MAVEN if !project.join("pom.xml").exists() => {}
            MAVEN => {
                let options = format!(
                    "\"-D{MAVEN}={}\" \"-D{MAVEN}.tail={}\"",
                    folder.display(),
                    self.user_folder.display()
                );
                environment::add_java_option(variables, &options);
            }
            // The user's module cache can serve as a Go proxy, so a build needs no network.
            GO | "GOMODCACHE" => {
                let user_folder = self.user_folder.join(if self.variable == GO {
                    "pkg/mod/cache/download"
                } else {
                    "cache/download"
                });
                if let Some(first) =
                    url::Url::from_file_path(&user_folder).ok().filter(|_| user_folder.is_dir())
                {
                    let others = variables.get("GOPROXY").cloned().or_else(saved_go_proxy);
                    let others =
                        others.unwrap_or_else(|| "https://proxy.golang.org,direct".to_owned());
                    variables.insert("GOPROXY".to_owned(), format!("{first},{others}"));
                }
                environment::set(variables, self.variable, &folder);
            }
            variable => environment::set(variables, variable, &folder),
        }
    }

    /// Fills a redirected cache with what a build cannot do without.
    pub fn seed(&self, project: &Path, is_first: bool) {
        let private = self.redirect_folder().join(self.variable.to_lowercase());
        match self.variable {
            _ if self.is_in_place || !self.user_folder.is_dir() => {}
            CARGO => seeding::cargo(&self.user_folder, &private, project),
            XDG => seeding::installed(&self.user_folder, &private),
            // Maven is seeded only once, because that visits every file.
            MAVEN if is_first && project.join("pom.xml").exists() => {
                seeding::maven(&self.user_folder, &private)
            }
            _ => {}
        }
    }
}

/// The proxy that `go env -w` has saved, which `GOPROXY` would override.
fn saved_go_proxy() -> Option<String> {
    let saved = nofollow::small_text(&real(&expand_home("~/.config/go/env")), MAX_FILE_BYTES);
    saved.lines().find_map(|line| Some(line.strip_prefix("GOPROXY=")?.to_owned()))
}
