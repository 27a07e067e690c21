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

/// The project's file, if there is one that the user has not trusted as it is.
pub fn pending(home: &Home, workspace: &Path) -> Result<Option<String>, Problem> {
    let path = project_file(workspace);
    Ok(file::read(&path)?
        .filter(|text| path != home.config_file() && !covers(home, workspace, text)))
}

/// Before Reins adds to the project's file, which would trust all the rest of it.
pub fn require(home: &Home, workspace: &Path) -> Result<(), Problem> {
    let untrusted = Problem::config(
        ".reins/config.toml is not trusted, so nothing was added to it",
        "Read it, then run `reins trust`.",
    );
    pending(home, workspace)?.map_or(Ok(()), |_| Err(untrusted))
}

/// Trusts the project's file for as long as it holds `text`.
pub fn accept(home: &Home, workspace: &Path, text: &str) -> Result<(), Problem> {
    file::parse::<Config>(&project_file(workspace), text)?;
    let mut all = trusted(home);
    all.insert(workspace.to_string_lossy().into_owned(), text.to_owned());
    let path = home.trust_file();
    write_atomically(&path, serde_json::json!(all).to_string().as_bytes()).doing("write", &path)
}

/// Trusts the project's file as it is now, and returns its text.
pub fn grant(home: &Home, workspace: &Path) -> Result<Option<String>, Problem> {
    let text = file::read(&project_file(workspace))?;
    text.iter().try_for_each(|text| accept(home, workspace, text))?;
    Ok(text)
}
