//! A project's own settings count only once the user has trusted that very content, since they
//! can name commands to run and a server to send the key to.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use super::{Config, Home, file, project_file, write_atomically};
use crate::protocol::{IoContext, Problem};

pub const IGNORED: &str =
    ".reins/config.toml is not trusted, so it is ignored. Read it, then run `reins trust`.";

/// The trusted text of each workspace. A damaged list trusts nothing.
fn trusted(home: &Home) -> BTreeMap<String, String> {
    let bytes = fs::read(home.trust_file()).unwrap_or_default();
    serde_json::from_slice(&bytes).unwrap_or_default()
}

pub(super) fn covers(home: &Home, workspace: &Path, text: &str) -> bool {
    trusted(home).get(&*workspace.to_string_lossy()).is_some_and(|known| known == text)
}

pub(super) fn remember(home: &Home, workspace: &Path, text: &str) -> Result<(), Problem> {
    let mut all = trusted(home);
    all.insert(workspace.to_string_lossy().into_owned(), text.to_owned());
    let path = home.trust_file();
    write_atomically(&path, serde_json::json!(all).to_string().as_bytes()).doing("write", &path)
}

/// Trusts the project's file as it is now, and returns its text.
pub fn grant(home: &Home, workspace: &Path) -> Result<String, Problem> {
    let path = project_file(workspace);
    let missing = format!("there is no {} to trust", path.display());
    let text = file::read(&path)?
        .ok_or_else(|| Problem::config(missing, "Run this in the project's folder."))?;
    file::parse::<Config>(&path, &text)?;
    remember(home, workspace, &text)?;
    Ok(text)
}
