//! Whose files a folder holds, which decides what the scan looks for in it.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::workspace::walk::{SKIPPED, is_marked};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Zone {
    Project,
    /// Build output or a virtual environment. People keep secrets there too, and builds copy them.
    Generated,
    /// A folder of installed packages, such as `node_modules`.
    Packages,
    /// The top of an installed package.
    Package,
    /// The rest of a package, or what a compiler or a version control system keeps for itself.
    Opaque,
}

impl Zone {
    /// The zone of `folder`, which lies directly in a folder of this zone.
    pub fn enter(self, folder: &Path) -> Self {
        let name = folder.file_name().unwrap_or_default();
        let is_cargos = || folder.with_file_name(".fingerprint").exists();
        match (self, name.as_bytes()) {
            (Self::Opaque, _) => Self::Opaque,
            (_, b"node_modules") | (Self::Generated, b"site-packages") => Self::Packages,
            (Self::Package, _) | (Self::Project, b".mypy_cache") => Self::Opaque,
            (Self::Generated, b".fingerprint" | b"incremental" | b"deps") if is_cargos() => {
                Self::Opaque
            }
            _ if SKIPPED.iter().any(|skipped| name == *skipped) => Self::Opaque,
            (Self::Packages, [b'@', ..]) => Self::Packages,
            (Self::Packages, [b'.', ..]) | (Self::Generated, _) => Self::Generated,
            (Self::Packages, _) => Self::Package,
            (Self::Project, _) if is_marked(folder) => Self::Generated,
            (Self::Project, _) => Self::Project,
        }
    }

    /// Whether the files are a publisher's. Their keys are public, and their code may need them.
    pub fn is_published(self) -> bool {
        matches!(self, Self::Package | Self::Opaque)
    }
}
