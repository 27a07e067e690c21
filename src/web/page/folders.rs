//! Short names for the user's folders, which tell two of one name apart.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::protocol::SessionSummary;

#[derive(Default)]
pub struct FolderNames(BTreeSet<PathBuf>);

impl FolderNames {
    pub fn of(sessions: &[SessionSummary]) -> Self {
        Self(sessions.iter().map(|session| session.folder().to_owned()).collect())
    }

    /// The shortest end of `folder`'s path that no other folder's path ends in.
    pub fn name(&self, folder: &Path) -> String {
        let ends = folder.ancestors().skip(1).filter_map(|start| folder.strip_prefix(start).ok());
        let is_own =
            |end: &&Path| self.0.iter().all(|other| other == folder || !other.ends_with(end));
        ends.into_iter().find(is_own).unwrap_or(folder).display().to_string()
    }
}
