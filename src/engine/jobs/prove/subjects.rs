//! The changed functions of all files outside the tests.

use std::collections::{BTreeMap, HashSet};

use std::path::Path;
use std::sync::Arc;

use crate::diff::Edit;
use crate::diff::mutation::{self, Novelty, Target};
use crate::engine::blocking::blocking;
use crate::engine::checks::Sources;
use crate::engine::jobs::services::Services;
use crate::engine::services::{ChangeList, UserDir, no_worktree};
use crate::protocol::{Node, ObjectId, Problem, ProveBase, TreeChange};
use crate::workspace::{Document, LINK, check_files, project};

#[derive(Default)]
pub struct Subjects {
    /// The snapshot of the changed files. `None` if nothing has changed.
    pub tree: Option<ObjectId>,
    /// In the order of their paths and lines.
    pub all: Vec<Subject>,
    /// Each changed source file, with its version.
    pub files: BTreeMap<String, (ObjectId, Arc<Document>)>,
    /// The edits that each take a file's whole change away.
    reverts: Vec<(String, Edit)>,
    /// The functions that are gone or have a new signature, so that an old body cannot call them.
    pub uncallable: HashSet<String>,
}

pub struct Subject {
    pub path: String,
    /// `None` stands for all functions of a file that cannot be parsed.
    pub target: Option<Target>,
}

impl Subjects {
    pub async fn find(services: &Services, base: &ProveBase) -> Result<Self, Problem> {
        let user_dir = services.user_dir.clone();
        let mut list = ChangeList::new(&user_dir, &services.permissions);
        let reserving = user_dir.clone();
        blocking(move || reserving.reserve_store()).await;
        let changes = list.since(base).await.map_err(|why| {
            let message = format!("cannot list the changes: {}", why.trim_end_matches('.'));
            Problem::config(
                message,
                "Run it in a git repository, with a commit or a branch as its base.",
            )
        })?;
        if changes.is_empty() {
            return Ok(Self::default());
        }
        let tree = user_dir.folder().try_snapshot().await;
        let tree = tree.map_err(|error| no_worktree(error.to_string()))?;
        Ok(blocking(move || Self::of(&user_dir, &changes, tree)).await)
    }

    /// The edits that take away the whole change to all files of the same type as `path`.
    pub fn reverts_like(&self, path: &str) -> Vec<(&str, &Edit)> {
        let is_alike =
            |file: &&(String, _)| Path::new(&file.0).extension() == Path::new(path).extension();
        let alike = self.reverts.iter().filter(is_alike);
        alike.map(|(path, edit)| (&**path, edit)).collect()
    }

    fn of(user_dir: &UserDir, changes: &[TreeChange], tree: ObjectId) -> Self {
        let (store, workspace) = (user_dir.store(), user_dir.workspace());
        let bounds = workspace.bounds();
        let read = |node: &Option<Node>| match node {
            Some(node) if node.mode != LINK => Document::decode(&store.content(node).ok()??),
            _ => Document::decode(b""),
        };
        let (mut subjects, mut removed) = (Self::default(), HashSet::new());
        let sources = Sources::of(store, &tree);
        for TreeChange { path, old, new: node } in changes {
            if is_test(path, &sources) {
                continue;
            }
            let (Some(old), Some(new)) = (read(old), read(node)) else { continue };
            let (mut targets, revert) = match mutation::find(path, [old.text(), new.text()]) {
                Some(found) => {
                    removed.extend(found.removed);

                    (found.changed.into_iter().map(Some).collect(), found.revert)
                }
                None => (vec![None], None),
            };
            let Some(node) = node.as_ref().filter(|_| !targets.is_empty() || revert.is_some())
            else {
                continue;
            };
            if workspace.resolve_writable(&format!("./{path}"), &bounds).is_err() {
                targets
                    .iter_mut()
                    .flatten()
                    .for_each(|it| (it.old_body, it.failing_body) = (None, None));
            } else if !old.text().is_empty() {
                subjects.reverts.extend(revert.map(|edit| (path.clone(), edit)));
            }
            subjects.files.insert(path.clone(), (node.id.clone(), new.into()));
            subjects
                .all
                .extend(targets.into_iter().map(|target| Subject { path: path.clone(), target }));
        }
        let has_only_moved = |it: &Target| {
            it.novelty == Novelty::Function && removed.contains(&(it.name.clone(), it.fingerprint))
        };
        subjects.all.retain(|subject| !subject.target.as_ref().is_some_and(has_only_moved));
        let targets = subjects.all.iter().flat_map(|subject| &subject.target);
        let resigned =
            targets.filter(|it| it.novelty == Novelty::Signature).map(|it| it.name.clone());
        subjects.uncallable = resigned.chain(removed.into_iter().map(|(name, _)| name)).collect();
        Self { tree: Some(tree), ..subjects }
    }
}

/// A file that the product imports is no test, as `shop/spec.py` or `src/test_report.rs` may be.
fn is_test(path: &str, sources: &Sources<'_>) -> bool {
    // Any tests that a file with this prefix does hold are left out as inline tests.
    let may_be_misnamed = check_files::may_be_misnamed(&format!("/{path}").replace("/test_", "/"));
    project::is_test_path(path) && !(may_be_misnamed && sources.is_imported_by_product(path))
}
