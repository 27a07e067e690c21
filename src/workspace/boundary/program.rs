//! The layout for a vendor's own program. It sees its installation and its login, and no project.
//! Nothing is scanned for secrets, since a scan would read the login.

use std::path::{Path, PathBuf};

use super::allowlist::AllowList;
use super::home_paths::HomePaths;
use super::{Bounds, CLOSED, toolchains};
use crate::config::{Environment, Home};
use crate::policy::{Access, Layout, Masks};
use crate::workspace::temp::TempFolder;
use crate::workspace::{in_real_folder, private_paths, real, walk};

#[derive(Default)]
pub struct ProgramPaths {
    /// The program, and the files that its command names. Each is shown with its installation.
    pub programs: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    /// The paths inside `writable` that stay read-only.
    pub protected: Vec<PathBuf>,
    /// The workspace, and other folders that are secret even where they lie in a system folder.
    pub hidden: Vec<PathBuf>,
}

impl ProgramPaths {
    /// `users` is the user's environment, which tells where their stores are. `own` is the
    /// program's, which tells where its tools are.
    pub fn bounds(
        &self,
        home: &Home,
        users: &Environment,
        own: &Environment,
        temp: &TempFolder,
    ) -> Bounds {
        let HomePaths { user, secret, protected } = HomePaths::find(home, users, &Masks::default());
        let mut allowed = AllowList::new(&user);
        let installed = self.programs.iter().flat_map(|program| installation(program, &user));
        // A dotfile manager may have linked a settings file to a folder that is closed.
        let installed = installed.chain(self.protected.clone());
        for path in toolchains::paths(&user, &temp.folder, own).into_iter().chain(installed) {
            allowed.allow(&path);
        }
        self.programs.iter().chain(&self.writable).for_each(|path| allowed.keep_links_to(path));

        let mut layout = Layout::default();
        allowed.close(&mut layout, &[]);
        CLOSED.into_iter().for_each(|path| layout.set(path, Access::Closed));
        let writable: Vec<_> = self.writable.iter().map(|path| real(path)).collect();
        let is_own_login = |path: &&PathBuf| writable.iter().any(|own| path.starts_with(own));
        // A project that is the home folder is closed already, and holds the toolchains.
        let projects = self.hidden.iter().flat_map(|folder| [folder, walk::project(folder)]);
        let projects = projects.filter(|folder| !user.starts_with(folder)).map(PathBuf::from);
        temp.lay_out(&mut layout);
        writable.iter().for_each(|path| layout.set(path, Access::Write));
        let stores = secret.iter().filter(|path| !is_own_login(path)).cloned();
        for path in stores.chain(projects).chain(private_paths(home)) {
            layout.set(path, Access::Secret);
        }
        allowed.open(&mut layout);
        for program in self.programs.iter().map(|program| real(program)) {
            if layout.access(&program).is_hidden() && !secret.contains(&program) {
                layout.set(program, Access::Read);
            }
        }
        for path in
            self.protected.iter().flat_map(|it| [in_real_folder(it), real(it)]).chain(protected)
        {
            if layout.access(&path) == Access::Write {
                layout.protect(&path);
            }
        }
        temp.close_ancestors(&mut layout);
        Bounds { links: allowed.links(&layout), layout, ..Bounds::default() }
    }
}

/// What a program needs beside its own file. A Node package's dependencies may lie beside it.
fn installation(program: &Path, user: &Path) -> Vec<PathBuf> {
    let target = real(program);
    let packages = target.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
    let folders = [program, &target].into_iter().filter_map(Path::parent);
    let around = folders.flat_map(|folder| toolchains::installation(folder, user));
    around.chain(packages.map(PathBuf::from)).collect()
}
