//! Finds, once for a session, all that its workspace needs to read outside of itself.

use std::path::{Path, PathBuf};

use super::allowlist::AllowList;
use super::ledger::Ledger;
use super::survey::Survey;
use super::{Secrecy, dependencies, toolchains};
use crate::policy::{Masks, secrets};
use crate::text;
use crate::workspace::git::Repository;
use crate::workspace::{nofollow, real};

const MOST_DEPENDENCIES: usize = 200;
/// Settings that tools need, and that can hold a registry's login.
#[rustfmt::skip]
const WITH_LOGINS: [&str; 10] = [
    ".m2/settings.xml", ".config/pip/pip.conf", ".pip/pip.conf", ".config/uv/uv.toml", ".condarc",
    ".cargo/config.toml", ".yarnrc.yml", ".bunfig.toml", ".bundle/config", ".config/go/env",
];
const LARGEST_SETTINGS: u64 = 256_000;

pub struct Surroundings<'a> {
    pub root: &'a Path,
    /// The top of the workspace's repository.
    pub project: &'a Path,
    pub user: &'a Path,
    pub secrecy: &'a Secrecy,
    pub ledger: &'a Ledger,
}

impl Surroundings<'_> {
    /// `survey` has listed the workspace, and goes on to look for secrets in what it depends on.
    pub fn allow_list(&self, survey: &mut Survey) -> AllowList {
        let Self { root, project, user, secrecy, ledger } = *self;
        let (mut list, repository) = (AllowList::new(user), Repository::at(project));
        let mut paths = toolchains::paths(user, root, &secrecy.environment);
        paths.extend(toolchains::gits(&repository));
        // A command's `.git` could name anybody's repository.
        if !ledger.planted.contains(&project.join(".git"))
            && repository.own_folder().join("HEAD").is_file()
        {
            paths.extend([repository.own_folder(), repository.common_folder()].map(PathBuf::from));
        }
        paths.iter().for_each(|path| _ = list.allow(path));
        learn_logins(&secrecy.masks, user, &repository);

        let active = ["VIRTUAL_ENV", "CONDA_PREFIX"]
            .into_iter()
            .filter_map(|name| secrecy.environment.get(name));
        survey.leads.extend(dependencies::installed(root, active.map(PathBuf::from)));
        let mut pending = vec![project.to_owned()];
        for _ in 0..MOST_DEPENDENCIES {
            let named = dependencies::named_by(std::mem::take(&mut survey.leads), project);
            pending.extend(named.into_iter().filter(|path| !ledger.named.contains(&real(path))));
            let Some(package) =
                std::iter::from_fn(|| pending.pop()).find_map(|path| list.allow(&path))
            else {
                break;
            };
            pending.extend(dependencies::enclosing(&package).map(PathBuf::from));
            for file in dependencies::inherited(&package) {
                list.allow(&file);
                survey.leads.extend(file.ends_with("go.work").then_some(file));
            }
            if package != root {
                survey.glance_through(&package);
            }
        }
        list
    }
}

fn learn_logins(masks: &Masks, user: &Path, repository: &Repository) {
    let read = |name: &&str| nofollow::small_file(&real(&user.join(name)), LARGEST_SETTINGS);
    let files = WITH_LOGINS.iter().filter_map(read).map(|bytes| text::decode_lossy(&bytes));
    for text in files.chain(repository.config().values().collect::<Vec<_>>()) {
        masks.learn(secrets::logins_in(&text).into_iter().map(|login| ("login", login)));
    }
}
