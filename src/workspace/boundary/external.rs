//! Builds the list of paths outside the workspace that may be read, and scans them for secrets.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::allowlist::{AllowList, is_system};
use super::saved_state::SavedState;
use super::scanner::Scanner;
use super::{SecretSettings, dependencies, toolchains};
use crate::policy::{Masks, secrets};
use crate::text;
use crate::workspace::git::Repository;
use crate::workspace::walk::entries;
use crate::workspace::{nofollow, real};

const MAX_DEPENDENCIES: usize = 200;
/// Settings that tools need, and that can hold a registry's login.
#[rustfmt::skip]
const WITH_LOGINS: [&str; 18] = [
    ".m2/settings.xml", ".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml", ".condarc",
    ".cargo/config.toml", ".yarnrc.yml", ".bunfig.toml", ".bundle/config", ".config/go/env",
    ".config/pnpm/rc", ".config/sccache/config", ".config/mise/config.toml", ".nuget/NuGet/NuGet.Config",
    ".hex/hex.config", ".cabal/config", ".yarnrc", ".gemrc",
];
const MAX_SETTINGS_BYTES: u64 = 256_000;

pub struct ExternalPaths {
    root: PathBuf,
    /// The top of the workspace's repository.
    project: PathBuf,
    user: PathBuf,
    pub secret_settings: SecretSettings,
    /// Fixed at the first scan, before any agent could add to it.
    pub allowed: Option<Arc<AllowList>>,
    /// The read-only grants that are still to be searched for secrets.
    pub unsearched: Vec<PathBuf>,
}

impl ExternalPaths {
    pub fn new(root: &Path, project: &Path, user: &Path, secret_settings: &SecretSettings) -> Self {
        let [root, project, user] = [root, project, user].map(PathBuf::from);
        Self {
            root,
            project,
            user,
            secret_settings: secret_settings.clone(),
            allowed: None,
            unsearched: Vec::new(),
        }
    }

    /// Call after each scan, to scan newly opened folders too. Returns the paths that manifests and
    /// links have newly named: an agent could name any folder, to have it opened in its next
    /// session.
    pub fn follow(&mut self, scanner: &mut Scanner, saved: &SavedState) -> Vec<PathBuf> {
        let allowed =
            self.allowed.clone().unwrap_or_else(|| self.allow_list(scanner, saved).into());
        let named = dependencies::named_by(std::mem::take(&mut scanner.references), &self.project);
        let new = named.iter().map(|path| real(path)).filter(|path| !allowed.has(path)).collect();
        self.allowed = Some(allowed);
        self.unsearched.drain(..).for_each(|folder| scanner.scan_read_only(&folder));
        scanner.references.clear();
        new
    }

    /// Gives the scanner the references in folders that it skips.
    pub fn add_installed_references(&self, scanner: &mut Scanner) {
        scanner
            .references
            .extend(dependencies::installed(&self.root, &self.secret_settings.environment));
    }

    fn allow_list(&self, scanner: &mut Scanner, saved: &SavedState) -> AllowList {
        let (root, project, user, secret_settings) =
            (&*self.root, &*self.project, &*self.user, &self.secret_settings);
        let (mut list, repository) = (AllowList::new(user), Repository::at(project));
        let mut paths = toolchains::paths(user, root, &secret_settings.environment);
        paths.extend(toolchains::git_paths(&repository));
        // A `.git` that a command wrote could point to anybody's repository.
        if !saved.planted.contains(&project.join(".git"))
            && repository.own_folder().join("HEAD").is_file()
        {
            paths.extend([repository.own_folder(), repository.common_folder()].map(PathBuf::from));
        }
        for folder in paths
            .iter()
            .filter_map(|path| list.allow(path))
            .filter(|it| it.starts_with(user) || !in_system(it))
        {
            scanner.scan_top(&folder);
        }
        entries("/opt").for_each(|entry| scanner.scan_top(&entry.path()));
        // The user may have entered the workspace through a link.
        let entered =
            secret_settings.environment.get("PWD").map(Path::new).filter(|path| real(path) == root);
        entered.inspect(|path| list.keep_links_to(path));
        learn_logins(&secret_settings.masks, user, &repository);
        let forbidden =
            secret_settings.imported.files().iter().flat_map(|file| &file.partly_unreadable);
        forbidden
            .filter(|folder| list.has(folder))
            .for_each(|folder| scanner.scan_read_only(folder));

        self.add_installed_references(scanner);
        let imported = toolchains::import_paths(&secret_settings.environment)
            .filter(|it| !in_system(it) && !it.starts_with(project));
        let mut pending: Vec<_> = imported.chain([project.to_owned()]).collect();
        for _ in 0..MAX_DEPENDENCIES {
            let named = dependencies::named_by(std::mem::take(&mut scanner.references), project);
            // A node cannot tell the user's links and manifests from an agent's, so it follows none.
            let is_users = |path: &PathBuf| {
                secret_settings.mirror_of.is_none() && !saved.named.contains(&real(path))
            };
            pending.extend(named.into_iter().filter(is_users));
            let Some(package) =
                std::iter::from_fn(|| pending.pop()).find_map(|path| list.allow(&path))
            else {
                break;
            };
            pending.extend(dependencies::enclosing(&package).map(PathBuf::from));
            for file in dependencies::inherited(&package) {
                list.allow(&file);
                scanner.references.extend(file.ends_with("go.work").then_some(file));
            }
            if package != root {
                scanner.scan_read_only(&package);
            }
        }
        list
    }
}

pub fn in_system(path: &Path) -> bool {
    path.ancestors().any(|above| above.parent().is_some() && is_system(above))
}

/// Each file of [`WITH_LOGINS`] that exists, with its text.
fn tool_settings(user: &Path) -> impl Iterator<Item = (PathBuf, String)> {
    WITH_LOGINS.map(|name| real(&user.join(name))).into_iter().filter_map(|file| {
        let bytes = nofollow::small_file(&file, MAX_SETTINGS_BYTES)?;
        Some((file, text::decode_lossy(&bytes)))
    })
}

/// The tools' settings that do hold a login. They are hidden where no mask can cover them.
pub fn settings_with_logins(user: &Path) -> impl Iterator<Item = PathBuf> {
    tool_settings(user)
        .filter(|(_, text)| !secrets::logins_in(text).is_empty())
        .map(|(file, _)| file)
}

fn learn_logins(masks: &Masks, user: &Path, repository: &Repository) {
    let files = tool_settings(user).map(|(_, text)| text);
    for text in files.chain(repository.config().values().collect::<Vec<_>>()) {
        masks.learn(secrets::logins_in(&text).into_iter().map(|login| ("login", login)));
    }
}
