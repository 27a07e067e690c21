//! Reins beside real programs of others: `.ci/run` installs those, and runs these with `--ignored`.

mod editor;
pub mod phone;
mod servers;
mod slurm;
mod ssh;
#[cfg(target_os = "linux")]
mod vendors;

use std::path::PathBuf;

/// A file in the folder that has those programs.
fn outside(path: &str) -> PathBuf {
    let folder = PathBuf::from(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/outside"));
    assert!(folder.join("node_modules").is_dir(), "run `npm install` in {}", folder.display());
    folder.join(path)
}
