//! Package caches that commands can write to, while the user's own stay as they are.
//!
//! Where it can, the sandbox lays a private layer over the user's cache: builds find what is
//! there already, at its usual path. A folder that is closed but for some parts, as `~/.cache` is,
//! gets a private stand-in, with a layer over each part. Elsewhere a variable points the tool to a
//! private folder.
//! Either kind is kept for the next session, and belongs to one workspace.

use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::environment::{self, Variables};
use super::seeding;
use crate::config::Home;
use crate::policy::{Access, Layout};
use crate::workspace::{Alias, LARGEST_FILE, Store, Workspace, expand_home, nofollow, real};

/// Each tool's variable, and where its cache is without that.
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
    // These lie in one of those above, unless the user has moved them.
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
/// The last session's sandbox may need a moment to let go.
const LOCK_TRIES: usize = 20;
const LOCK_PAUSE: Duration = Duration::from_millis(5);
const MOST_AT_ONCE: usize = 256;

pub struct Cache {
    variable: &'static str,
    pub users: PathBuf,
    private: PathBuf,
    /// Commands find it at its usual path.
    is_in_place: bool,
    /// The user's folder, or the open parts of a closed one.
    layered: Vec<PathBuf>,
}

pub struct Caches {
    pub all: Vec<Cache>,
    /// A layer can be in use only once, so each session at a time has a set of its own.
    _lock: File,
}

impl Caches {
    /// The first set is left to the main agent.
    pub fn claim(home: &Home, workspace: &Workspace, variables: &Variables) -> io::Result<Self> {
        let (owner, first) = match workspace.worktree() {
            Some(tree) => (tree.original.as_path(), 1),
            None => (workspace.root(), 0),
        };
        let sets = real(&home.caches()).join(&Store::id_of(owner.as_os_str().as_bytes()).0[..12]);
        for number in first..MOST_AT_ONCE {
            let set = sets.join(number.to_string());
            Home::create_private(&set)?;
            let lock = File::create(set.join("lock"))?;
            if take_lock(&lock, if number == 0 { LOCK_TRIES } else { 0 }) {
                let cache = |(variable, usual)| Cache::find(variable, usual, variables, &set);
                let all = CACHES.into_iter().filter_map(cache).collect();
                return Ok(Self { all, _lock: lock });
            }
        }
        Err(io::Error::other(format!("{MOST_AT_ONCE} agents are at work in this workspace")))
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
        std::thread::sleep(LOCK_PAUSE);
    }
    false
}

impl Cache {
    /// `None` if neither `variables` nor `usual` gives it a whole path.
    fn find(
        variable: &'static str,
        usual: &str,
        variables: &Variables,
        set: &Path,
    ) -> Option<Self> {
        let chosen = variables.iter().find(|(name, _)| name.eq_ignore_ascii_case(variable));
        let users = expand_home(chosen.map_or(usual, |(_, path)| path));
        let private = set.join(variable.to_lowercase());
        users.is_absolute().then(|| Self {
            variable,
            users: real(&users),
            private,
            is_in_place: false,
            layered: Vec::new(),
        })
    }

    /// Keeps it at its usual path, if `layer` can lay a private folder over each open part of it.
    pub fn cover(
        &mut self,
        layout: &Layout,
        mut layer: impl FnMut(&Path, &Path) -> io::Result<bool>,
    ) -> io::Result<()> {
        let inside = || layout.below(&self.users);
        if !self.users.is_dir() || inside().any(|(_, access)| access == Access::Write) {
            return Ok(());
        }
        let is_part = |(path, access): &(&Path, Access)| *access == Access::Read && path.is_dir();
        let parts: Vec<_> = match layout.access(&self.users) {
            Access::Read => vec![self.users.clone()],
            Access::Closed => inside().filter(is_part).map(|(path, _)| path.to_owned()).collect(),
            Access::Write | Access::Protected | Access::Secret => return Ok(()),
        };
        for part in parts {
            let name = part.strip_prefix(&self.users).unwrap_or(&part);
            let private = if part == self.users {
                self.private.clone()
            } else {
                self.private.join("parts").join(name)
            };
            if !layer(&part, &private)? {
                self.layered.clear();
                return Ok(());
            }
            self.layered.push(part);
        }
        self.is_in_place = true;
        self.stand_in().map_or(Ok(()), |(folder, _)| fs::create_dir_all(folder))
    }

    /// The private folder that takes the place of a closed one, and that place.
    pub fn stand_in(&self) -> Option<Alias> {
        let is_closed = self.is_in_place && self.layered.first() != Some(&self.users);
        is_closed.then(|| (self.private.join("own"), self.users.clone()))
    }

    /// Holds the caches that variables point to.
    pub fn plain(&self) -> PathBuf {
        self.private.with_file_name("plain")
    }

    /// What commands may write to.
    pub fn writable(&self) -> Vec<PathBuf> {
        if self.is_in_place { self.layered.clone() } else { vec![self.plain()] }
    }

    /// Sends the tool to a folder of its own, unless it finds one at the usual path.
    pub fn redirect(&self, variables: &mut Variables, project: &Path) {
        let folder = self.plain().join(self.variable.to_lowercase());
        match self.variable {
            // npm warns about the variable. Without it pnpm finds its store on another mount, and
            // makes a new one in the project.
            PNPM if !project.join("pnpm-lock.yaml").exists() => {}
            PNPM if self.is_in_place => environment::set(variables, PNPM, &self.users),
            _ if self.is_in_place => {}
            // Java prints its options at every start.
            MAVEN if !project.join("pom.xml").exists() => {}
            MAVEN => {
                let options = format!(
                    "\"-D{MAVEN}={}\" \"-D{MAVEN}.tail={}\"",
                    folder.display(),
                    self.users.display()
                );
                environment::add_java_option(variables, &options);
            }
            // A cache of modules can serve as a proxy, so a build needs no network.
            GO | "GOMODCACHE" => {
                let users = self.users.join(if self.variable == GO {
                    "pkg/mod/cache/download"
                } else {
                    "cache/download"
                });
                if let Some(first) =
                    url::Url::from_file_path(&users).ok().filter(|_| users.is_dir())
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

    /// Gives a cache that a variable points to what a build cannot do without.
    pub fn seed(&self, project: &Path, is_first: bool) {
        let private = self.plain().join(self.variable.to_lowercase());
        match self.variable {
            _ if self.is_in_place || !self.users.is_dir() => {}
            CARGO => seeding::cargo(&self.users, &private, project),
            XDG => seeding::installed(&self.users, &private),
            // It takes a look at each file.
            MAVEN if is_first && project.join("pom.xml").exists() => {
                seeding::maven(&self.users, &private)
            }
            _ => {}
        }
    }
}

/// What `go env -w` has set, which the variable would overrule.
fn saved_go_proxy() -> Option<String> {
    let saved = nofollow::small_file(&real(&expand_home("~/.config/go/env")), LARGEST_FILE)?;
    crate::text::decode_lossy(&saved)
        .lines()
        .find_map(|line| Some(line.strip_prefix("GOPROXY=")?.to_owned()))
}
