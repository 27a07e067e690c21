//! The `glob` tool.

use std::ops::ControlFlow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::Page;
use super::selection::{Scope, Selection, listed};
use crate::protocol::CallResult;
use crate::tools::schema::unlisted;
use crate::workspace::Workspace;

const MAX_FILES: usize = 400;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Glob {
    pattern: String,
    /// Where to look; the whole workspace by default
    pub path: Option<String>,
    #[schemars(transform = unlisted)]
    ignore_case: Option<bool>,
    #[schemars(transform = unlisted)]
    no_ignore: Option<bool>,
    #[schemars(transform = unlisted)]
    offset: Option<usize>,
    #[schemars(transform = unlisted)]
    limit: Option<usize>,
}

impl Glob {
    pub fn run(
        &self,
        workspace: &Workspace,
        cancel: &CancellationToken,
    ) -> Result<CallResult, String> {
        let scope = Scope {
            path: self.path.as_deref(),
            patterns: vec![self.pattern.clone()],
            language: None,
            ignores_case: self.ignore_case == Some(true),
            includes_ignored: self.no_ignore == Some(true),
        };
        let bounds = workspace.bounds();
        let mut selection = Selection::new(scope, workspace, &bounds)?;
        let mut page = Page::new("file", self.offset, self.limit, MAX_FILES);
        selection.for_each(cancel, |_, name, _| {
            if page.admits() {
                page.push(&name);
            }
            if page.is_cut { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        // A pattern such as `src/*` reaches no file inside the folders that it matches. `src/**` does.
        let folders = &selection.omitted.matching_folders;
        let reaches_inside =
            self.pattern == "*" || self.pattern.trim_end_matches("/*").ends_with("**");
        let folders = listed("Only files are listed. These folders match", folders)
            .filter(|_| !page.has_matched() || !reaches_inside);
        let remarks = folders.into_iter().chain(selection.omitted.into_remarks(page.has_matched()));
        Ok(page.into_result(remarks.collect()))
    }
}
