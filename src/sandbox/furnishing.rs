//! What all of a sandbox's commands find ready: package caches, a temporary folder, and the
//! variables that lead to them.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use super::caches::{Cache, Caches};
use super::environment::{self, Variables};
use super::{Sandbox, git};
use crate::policy::Access;
use crate::workspace::{Alias, TMP, nofollow};

pub struct Furnishing {
    caches: Caches,
    variables: Variables,
}

/// One command's share of it.
pub struct Furnished {
    pub variables: Variables,
    /// The folders that it may write to.
    pub caches: Vec<PathBuf>,
    pub stand_ins: Vec<Alias>,
}

impl Sandbox {
    pub(super) fn furnish(&self) -> io::Result<Furnished> {
        let mut slot = self.furnishing.lock();
        if self.warden.lock().revive()? {
            *slot = None;
            self.forwarded.lock().clear();
            self.forwards.lock().abort_all();
        }
        let is_first = slot.is_none();
        let is_stale = self.caches_stale.swap(false, Ordering::Relaxed) || is_first;
        let Furnishing { caches, variables } = match &mut *slot {
            Some(furnishing) => furnishing,
            empty => empty.insert(self.first_furnishing()?),
        };
        if is_stale {
            caches.all.iter().for_each(|cache| cache.seed(self.workspace.project(), is_first));
            self.warden.lock().refresh_layers()?;
        }
        Ok(Furnished {
            variables: variables.clone(),
            caches: caches.all.iter().flat_map(Cache::writable).collect(),
            stand_ins: caches.all.iter().filter_map(Cache::stand_in).collect(),
        })
    }

    fn first_furnishing(&self) -> io::Result<Furnishing> {
        let mut variables = self.variables.clone();
        let mut caches = Caches::claim(&self.home, &self.workspace, &variables)?;
        let layout = self.workspace.bounds().layout;
        // What the user has made writable, they mean to be written.
        caches.all.retain(|cache| layout.access(&cache.users) != Access::Write);
        for cache in &mut caches.all {
            if self.means.namespaces {
                cache
                    .cover(&layout, |folder, private| self.warden.lock().layer(folder, private))?;
            }
            fs::create_dir_all(cache.plain())?;
            cache.redirect(&mut variables, self.workspace.project());
        }
        let temp = if self.replaces_tmp(&layout) { TMP.into() } else { self.scratch.temp() };
        environment::point_at_temp(&mut variables, &temp);
        if git::signs(&self.workspace) {
            git::stop_signing(&mut variables);
        }
        self.hand_over_files(&mut variables, &temp)?;
        Ok(Furnishing { caches, variables })
    }

    /// Puts npm's settings and the proxy's roots in the folder that commands know as `temp`.
    fn hand_over_files(&self, variables: &mut Variables, temp: &Path) -> io::Result<()> {
        let mut give = |name: &str, content: String, named_by: &[&str]| -> io::Result<()> {
            hand_over(&self.scratch.temp().join(name), content.as_bytes())?;
            for variable in named_by {
                environment::set(variables, variable, &temp.join(name));
            }
            Ok(())
        };
        if let Some(settings) = environment::npm_settings() {
            give(".reins-npmrc", settings, &["npm_config_userconfig"])?;
        }
        if let Some(roots) = self.network.roots()? {
            give(".reins-roots.pem", roots, &environment::ROOTS)?;
        }
        Ok(())
    }
}

/// A command may have left a link of this name, and a job may be reading the file.
pub fn hand_over(path: &Path, content: &[u8]) -> io::Result<()> {
    if nofollow::small_file(path, content.len() as u64).is_some_and(|held| held == content) {
        return Ok(());
    }
    let mut file = tempfile::NamedTempFile::new_in(path.with_file_name(""))?;
    file.write_all(content)?;
    Ok(file.persist(path).map(drop)?)
}
