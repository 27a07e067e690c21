//! What all of a sandbox's commands find ready: package caches, a temporary folder, and the
//! variables that lead to them.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use super::Sandbox;
use super::caches::{Cache, Caches};
use super::environment::{self, Variables};
use crate::policy::{Access, Layout};
use crate::workspace::TMP;

pub struct Furnishing {
    caches: Caches,
    variables: Variables,
}

impl Sandbox {
    /// A command's variables, and the cache folders that it may write to.
    pub(super) fn furnish(&self) -> io::Result<(Variables, Vec<PathBuf>)> {
        let mut slot = self.furnishing.lock();
        if self.warden.lock().revive()? {
            *slot = None;
            self.forwarded.lock().clear();
            self.forwards.lock().abort_all();
        }
        let is_stale = self.caches_stale.swap(false, Ordering::Relaxed) || slot.is_none();
        let Furnishing { caches, variables } = match &mut *slot {
            Some(furnishing) => furnishing,
            empty => empty.insert(self.first_furnishing()?),
        };
        if is_stale {
            caches.all.iter().for_each(|cache| cache.seed(self.workspace.project()));
            self.warden.lock().refresh_layers()?;
        }
        Ok((variables.clone(), caches.all.iter().map(Cache::writable).collect()))
    }

    fn first_furnishing(&self) -> io::Result<Furnishing> {
        let mut variables = self.variables.clone();
        if let Some(temp) = self.workspace.temp() {
            variables.values().for_each(|value| temp.notice_mentions(value));
        }
        let mut caches = Caches::claim(&self.home, &self.workspace, &variables)?;
        let layout = self.workspace.bounds().layout;
        // What the user has made writable, they mean to be written.
        caches.all.retain(|cache| layout.access(&cache.users) != Access::Write);
        for cache in &mut caches.all {
            cache.layered = suits_layer(&cache.users, &layout)
                && self.warden.lock().layer(&cache.users, &cache.private)?;
            fs::create_dir_all(cache.writable())?;
            cache.redirect(&mut variables, self.workspace.project());
        }
        let temp = if self.replaces_tmp(&layout) { TMP.into() } else { self.scratch.temp() };
        environment::point_at_temp(&mut variables, &temp);
        self.hand_over_files(&mut variables, &temp)?;
        Ok(Furnishing { caches, variables })
    }

    /// Puts npm's settings and the proxy's roots in the folder that commands know as `temp`.
    fn hand_over_files(&self, variables: &mut Variables, temp: &Path) -> io::Result<()> {
        let mut hand_over = |name: &str, content: String, named_by: &[&str]| -> io::Result<()> {
            write_new(&self.scratch.temp().join(name), &content)?;
            for variable in named_by {
                environment::set(variables, variable, &temp.join(name));
            }
            Ok(())
        };
        if let Some(settings) = environment::npm_settings() {
            hand_over(".reins-npmrc", settings, &["npm_config_userconfig"])?;
        }
        if let Some(roots) = self.network.roots()? {
            hand_over(".reins-roots.pem", roots, &environment::ROOTS)?;
        }
        Ok(())
    }
}

fn suits_layer(folder: &Path, layout: &Layout) -> bool {
    let holds_work =
        layout.entries().any(|(path, access)| access == Access::Write && path.starts_with(folder));
    folder.is_dir() && layout.access(folder) == Access::Read && !holds_work
}

/// A command may have left a link of this name.
fn write_new(path: &Path, content: &str) -> io::Result<()> {
    let _ = fs::remove_file(path);
    File::create_new(path)?.write_all(content.as_bytes())
}
