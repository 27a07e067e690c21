//! What is guarded in the home folder: credential stores, and what runs at the next login.

use std::path::{Path, PathBuf};

use crate::config::{Environment, Home};
use crate::policy::{Masks, secrets};
use crate::text;
use crate::workspace::walk::links;
use crate::workspace::{nofollow, private_paths, real};

const MAX_PROFILE_BYTES: u64 = 1_000_000;

/// Paths in the home folder, with their links resolved. They need not exist.
pub struct HomePaths {
    pub user: PathBuf,
    pub secret: Vec<PathBuf>,
    pub protected: Vec<PathBuf>,
}

impl HomePaths {
    pub fn find(home: &Home, environment: &Environment, masks: &Masks) -> Self {
        let user = std::env::home_dir().map_or("/".into(), |home| real(&home));
        let usual =
            secrets::STORES.iter().chain(&secrets::SYSTEM_STORES).map(|name| user.join(name));
        let profiles = secrets::PROFILES.iter().map(|name| user.join(name));
        let home_paths = usual
            .chain(moved(environment))
            .chain(profiles.filter(|path| holds_secret(path, masks)));
        let mut secret: Vec<_> = home_paths.flat_map(|store| with_link_targets(&store)).collect();
        secret.extend(private_paths(home));
        secret.retain(|path| !user.starts_with(path) && !path.starts_with("/dev"));

        // Protect only the link: dotfile managers point it into a repository, which may be the workspace.
        let link_itself = |path: PathBuf| Some(real(path.parent()?).join(path.file_name()?));
        let startup = secrets::PROFILES.iter().chain(&secrets::STARTUP).map(|name| user.join(name));
        let protected = startup.chain(home.settings_paths()).filter_map(link_itself).collect();
        Self { user, secret, protected }
    }
}

/// The stores that a variable has put somewhere else.
fn moved(environment: &Environment) -> impl Iterator<Item = PathBuf> {
    let named = secrets::STORE_VARIABLES.iter().filter_map(|variable| environment.get(variable));
    let all = relocated(secrets::STORES, environment).chain(named.flat_map(std::env::split_paths));
    // Gemini CLI's variable names the folder above its own.
    let all = all.chain(environment.get("GEMINI_CLI_HOME").into_iter().flat_map(stores_below));
    all.filter(|path| path.is_absolute())
}

fn stores_below(home: &str) -> impl Iterator<Item = PathBuf> {
    secrets::STORES.iter().map(move |name| Path::new(home).join(name))
}

/// The stores that are elsewhere for a program with these extra `variables`.
pub fn stores_moved_by(variables: &Environment) -> Vec<PathBuf> {
    let home = variables.get("HOME").filter(|home| home.starts_with('/'));
    let stores = home.into_iter().flat_map(stores_below).chain(moved(variables));
    stores.flat_map(|store| with_link_targets(&store)).collect()
}

/// The new locations of those `names`, relative to the home folder, that a variable has moved.
pub fn relocated(names: &[&str], environment: &Environment) -> impl Iterator<Item = PathBuf> {
    let moved = secrets::MOVABLE
        .iter()
        .filter_map(|(usual, variable)| Some((*usual, environment.get(variable)?)));
    moved.flat_map(move |(usual, folder)| {
        names.iter().filter_map(move |name| Some(Path::new(folder).join(name.strip_prefix(usual)?)))
    })
}

/// A store, and the files elsewhere that it links to.
fn with_link_targets(store: &Path) -> Vec<PathBuf> {
    if !store.exists() {
        return vec![store.to_owned()];
    }
    let targets = links(store.to_owned()).map(|link| real(&link));
    targets.filter(|target| target.is_file()).chain([real(store)]).collect()
}

fn holds_secret(profile: &Path, masks: &Masks) -> bool {
    let bytes = nofollow::small_file(&real(profile), MAX_PROFILE_BYTES).unwrap_or_default();
    masks.current().finds(&bytes) || !secrets::secrets_in(&text::decode_lossy(&bytes)).is_empty()
}
