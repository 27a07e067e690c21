//! Package caches that commands can write to, while the user's own stay as they are.
//!
//! Where it can, the sandbox lays a private layer over the user's cache: builds find what is
//! there already, at its usual path. Elsewhere a variable points the tool to a private folder.
//! Either kind is kept for the next session, and belongs to one workspace.

use std::fs::{self, File};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::fs::OFlags;

use super::environment::{self, Variables};
use crate::config::Home;
use crate::workspace::{LARGEST_FILE, Store, Workspace, expand_home, nofollow, real};

/// Each tool's variable, and where its cache is without that.
const CACHES: [(&str, &str); 18] = [
    ("XDG_CACHE_HOME", "~/.cache"),
    (CARGO, "~/.cargo"),
    ("npm_config_cache", "~/.npm"),
    (PNPM, "~/.local/share/pnpm/store"),
    ("YARN_GLOBAL_FOLDER", "~/.yarn/berry"),
    ("BUN_INSTALL_CACHE_DIR", "~/.bun/install/cache"),
    ("GOPATH", "~/go"),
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
    pub private: PathBuf,
    pub layered: bool,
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
        users.is_absolute().then(|| Self { variable, users: real(&users), private, layered: false })
    }

    /// What commands may write to.
    pub fn writable(&self) -> PathBuf {
        if self.layered { self.users.clone() } else { self.private.with_file_name("plain") }
    }

    /// Sends the tool to a folder of its own, unless its usual one has a layer.
    pub fn redirect(&self, variables: &mut Variables, project: &Path) {
        let folder = self.writable().join(self.variable.to_lowercase());
        match self.variable {
            // npm warns about the variable. Without it pnpm finds its store on another mount, and
            // makes a new one in the project.
            PNPM if !project.join("pnpm-lock.yaml").exists() => {}
            PNPM if self.layered => environment::set(variables, PNPM, &self.users),
            _ if self.layered => {}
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
            variable => environment::set(variables, variable, &folder),
        }
    }

    /// Cargo cannot fall back on a second cache, so its private one gets links to the user's
    /// settings and to the crates in the project's lock file. Then a build needs no network.
    pub fn seed(&self, project: &Path) {
        if self.layered || self.variable != CARGO || !self.users.is_dir() {
            return;
        }
        let private = self.writable().join(CARGO.to_lowercase());
        let mut links: Vec<PathBuf> = ["config.toml", "config", "bin"].map(PathBuf::from).into();
        let mut copies = Vec::new();
        let registries =
            self.users.join("registry/index").read_dir().into_iter().flatten().flatten();
        let crates = locked_crates(project);
        for registry in registries.map(|entry| entry.file_name()).filter(|_| !crates.is_empty()) {
            let [index, cache] =
                ["registry/index", "registry/cache"].map(|part| Path::new(part).join(&registry));
            copies.push(index.join("config.json"));
            for (name, version) in &crates {
                links.push(cache.join(format!("{name}-{version}.crate")));
                copies.push(index.join(".cache").join(index_path(&name.to_lowercase())));
            }
        }
        let _ = fs::create_dir_all(self.writable());
        for part in links {
            let _ = link_unless_there(&self.users.join(&part), &private.join(&part));
        }
        for part in copies {
            let _ = copy_if_newer(&self.users.join(&part), &private.join(&part));
        }
    }
}

/// Commands write around `target` too, so no link on the way to it is followed.
fn link_unless_there(source: &Path, target: &Path) -> io::Result<()> {
    if !source.exists() || target.symlink_metadata().is_ok() {
        return Ok(());
    }
    let (folder, name) = nofollow::parent(target, true)?;
    Ok(rustix::fs::symlinkat(source, folder, name)?)
}

/// It follows no link to `target` either.
fn copy_if_newer(source: &Path, target: &Path) -> io::Result<()> {
    let changed = source.metadata()?.modified().ok();
    if target.symlink_metadata().is_ok_and(|held| held.modified().ok() >= changed) {
        return Ok(());
    }
    let (folder, name) = nofollow::parent(target, true)?;
    let mut copy =
        nofollow::open_in(&folder, name, OFlags::WRONLY | OFlags::CREATE | OFlags::TRUNC)?;
    io::copy(&mut File::open(source)?, &mut copy).map(drop)
}

/// Each package's name and version. The project's file is not trusted to hold no path.
fn locked_crates(project: &Path) -> Vec<(String, String)> {
    let lock = nofollow::small_file(&project.join("Cargo.lock"), LARGEST_FILE).unwrap_or_default();
    let lock = crate::text::decode_lossy(&lock);
    let field = |package: &str, name: &str| {
        let value = package.split_once(&format!("{name} = \""))?.1.split('"').next()?;
        let is_plain = |c: char| {
            c.is_ascii_alphanumeric() || "-_+".contains(c) || c == '.' && name == "version"
        };
        value.chars().all(is_plain).then(|| value.to_owned())
    };
    lock.split("[[package]]")
        .filter_map(|package| field(package, "name").zip(field(package, "version")))
        .collect()
}

/// Where a registry's index keeps a crate, whose name is ASCII.
fn index_path(name: &str) -> String {
    match name.len() {
        length @ 0..=2 => format!("{length}/{name}"),
        3 => format!("3/{}/{name}", &name[..1]),
        _ => format!("{}/{}/{name}", &name[..2], &name[2..4]),
    }
}
