//! The operations on a folder's files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::local::Folder;
use super::operation::{Caller, Operation};
use crate::engine::blocking::blocking;
use crate::engine::files::checkout::{self, CheckoutError};
use crate::protocol::{CallResult, FileDiff, Node, ObjectId, SeenFiles, TreeChange};
use crate::tools::{Edit, ReadOnlyCall};
use crate::workspace::{Store, project};

/// `read`, `grep` or `glob`.
#[derive(Serialize, Deserialize)]
pub struct Look {
    pub call: ReadOnlyCall,
    pub seen: SeenFiles,
}

impl Operation for Look {
    type Output = CallResult;
    const NAME: &'static str = "look";

    async fn run(self, folder: Arc<Folder>, caller: Caller) -> Self::Output {
        blocking(move || {
            folder.for_journal(self.call.run(&folder.files(self.seen), &caller.cancel))
        })
        .await
    }

    fn outputs(result: &Self::Output) -> Vec<Node> {
        result.images.iter().map(|image| Node::plain(image.content.clone())).collect()
    }
}

#[derive(Serialize, Deserialize)]
pub enum Proposal {
    Refused(Box<CallResult>),
    /// The files already are as the edit would leave them. Holds the model's explanation.
    AlreadySo(String),
    Ready {
        diffs: Vec<FileDiff>,
        draft: Option<String>,
        has_no_outside_changes: bool,
    },
}

/// Works an edit out without writing, and keeps it for [`Save`].
#[derive(Serialize, Deserialize)]
pub struct Propose {
    pub edit: Edit,
    pub seen: SeenFiles,
}

impl Operation for Propose {
    type Output = Proposal;
    const NAME: &'static str = "propose";

    async fn run(self, folder: Arc<Folder>, caller: Caller) -> Self::Output {
        blocking(move || match self.edit.propose(&folder.files(self.seen)) {
            Err(refusal) => Proposal::Refused(folder.for_journal(*refusal.0).into()),
            Ok(edit) if edit.changes_nothing() => Proposal::AlreadySo(edit.why_unchanged()),
            Ok(edit) => {
                let (diffs, draft) = (edit.diffs.clone(), edit.draft());
                let ready = Proposal::Ready {
                    diffs,
                    draft,
                    has_no_outside_changes: edit.has_no_outside_changes(),
                };
                // An interrupted agent may have proposed another edit since.
                if !caller.cancel.is_cancelled() {
                    folder.proposals.lock().insert(caller.agent, edit);
                }
                ready
            }
        })
        .await
    }
}

/// Writes the agent's last proposal, or the user's `amended` version of its draft.
#[derive(Serialize, Deserialize)]
pub struct Save {
    pub amended: Option<String>,
    pub seen: SeenFiles,
}

impl Operation for Save {
    type Output = CallResult;
    const NAME: &'static str = "save";

    async fn run(self, folder: Arc<Folder>, caller: Caller) -> Self::Output {
        let Some(edit) = folder.proposals.lock().remove(&caller.agent) else {
            return CallResult::failed("Nothing was written. Make the edit again.");
        };
        blocking(move || {
            let files = folder.files(self.seen);
            let edit =
                self.amended.iter().try_fold(edit, |edit, draft| edit.amended(draft, &files));
            folder.for_journal(edit.map_or_else(|refusal| *refusal.0, |edit| edit.save(&files)))
        })
        .await
    }
}

#[derive(Serialize, Deserialize)]
pub struct TakeSnapshot;

impl Operation for TakeSnapshot {
    type Output = Result<ObjectId, String>;
    const NAME: &'static str = "snapshot";

    async fn run(self, folder: Arc<Folder>, _: Caller) -> Self::Output {
        folder.try_snapshot().await.map_err(|error| error.to_string())
    }

    fn outputs(tree: &Self::Output) -> Vec<Node> {
        tree.iter().cloned().map(Store::folder).collect()
    }
}

/// Copies the files that a worktree shares with others, before writes that nothing reports.
#[derive(Serialize, Deserialize)]
pub struct StopSharing;

impl Operation for StopSharing {
    type Output = Result<(), String>;
    const NAME: &'static str = "stop sharing";

    async fn run(self, folder: Arc<Folder>, _: Caller) -> Self::Output {
        let copy = move || folder.workspace.worktree().map_or(Ok(()), |tree| tree.stop_sharing());
        blocking(copy).await.map_err(|error| error.to_string())
    }
}

/// Where a path leads.
#[derive(Default, Serialize, Deserialize)]
pub struct Located {
    /// The path from the folder's root, if it lies inside.
    pub inside: Option<String>,
    /// The same for the nearest file or folder on that path that exists.
    pub nearest: Option<String>,
    pub exists: bool,
}

/// Follows paths as a model or the user wrote them.
#[derive(Serialize, Deserialize)]
pub struct Locate(pub Vec<String>);

impl Operation for Locate {
    type Output = Vec<Located>;
    const NAME: &'static str = "locate";

    async fn run(self, folder: Arc<Folder>, _: Caller) -> Self::Output {
        blocking(move || {
            let workspace = &folder.workspace;
            let inside =
                |path: &Path| Some(path.strip_prefix(workspace.root()).ok()?.to_str()?.to_owned());
            let locate = |path: PathBuf| {
                let nearest = path.ancestors().find(|it| it.exists());
                Located {
                    inside: inside(&path),
                    nearest: nearest.and_then(inside),
                    exists: nearest == Some(&path),
                }
            };
            self.0.iter().map(|raw| workspace.locate(raw).map(locate).unwrap_or_default()).collect()
        })
        .await
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Found {
    Nothing,
    Folder,
    /// Also a link, wherever it leads.
    File,
}

/// What is at each of these paths from the folder's root.
#[derive(Serialize, Deserialize)]
pub struct Stat(pub Vec<String>);

impl Operation for Stat {
    type Output = Vec<Found>;
    const NAME: &'static str = "stat";

    async fn run(self, folder: Arc<Folder>, _: Caller) -> Self::Output {
        let stat = move |path: &String| match folder.workspace.root().join(path).symlink_metadata()
        {
            Ok(found) if found.is_dir() => Found::Folder,
            Ok(_) => Found::File,
            Err(_) => Found::Nothing,
        };
        blocking(move || self.0.iter().map(stat).collect()).await
    }
}

/// Stores those of these paths that are files which no snapshot covers, as ignored or secret.
#[derive(Serialize, Deserialize)]
pub struct StoreUncovered(pub Vec<String>);

impl Operation for StoreUncovered {
    type Output = Vec<(String, Option<Node>)>;
    const NAME: &'static str = "store uncovered";

    async fn run(self, folder: Arc<Folder>, _: Caller) -> Self::Output {
        blocking(move || {
            let (workspace, bounds) = (&folder.workspace, folder.workspace.bounds());
            let is_uncovered = |path: &String| {
                workspace.locate(path).is_ok_and(|file| {
                    file.starts_with(workspace.root())
                        && file.is_file()
                        && (!workspace.covers(&file) || bounds.layout.access(&file).is_hidden())
                })
            };
            let store = |path: String| {
                let node =
                    folder.store.put_path(&workspace.root().join(&path), &bounds).ok().flatten();
                (path, node)
            };
            self.0.into_iter().filter(is_uncovered).map(store).collect()
        })
        .await
    }

    fn outputs(files: &Self::Output) -> Vec<Node> {
        files.iter().filter_map(|(_, node)| node.clone()).collect()
    }
}

/// Stores what is now at each of these paths. Those that Reins may not write are left out.
#[derive(Serialize, Deserialize)]
pub struct StoreWritable(pub Vec<String>);

impl Operation for StoreWritable {
    type Output = Result<Vec<(String, Option<Node>)>, String>;
    const NAME: &'static str = "store writable";

    async fn run(self, folder: Arc<Folder>, _: Caller) -> Self::Output {
        blocking(move || {
            let (workspace, bounds) = (&folder.workspace, folder.workspace.bounds());
            let is_writable =
                |path: &String| workspace.resolve_removable(&format!("./{path}"), &bounds).is_ok();
            let store = |path: String| {
                let node = folder.store.put_path(&workspace.root().join(&path), &bounds);
                Ok((path, node.map_err(|error| error.to_string())?))
            };
            self.0.into_iter().filter(is_writable).map(store).collect()
        })
        .await
    }

    fn outputs(files: &Self::Output) -> Vec<Node> {
        files.iter().flatten().filter_map(|(_, node)| node.clone()).collect()
    }
}

/// Writes all of these steps or none.
#[derive(Serialize, Deserialize)]
pub struct WriteFiles(pub Vec<TreeChange>);

impl Operation for WriteFiles {
    type Output = Result<(), String>;
    const NAME: &'static str = "write";

    async fn run(self, folder: Arc<Folder>, _: Caller) -> Self::Output {
        let written =
            blocking(move || checkout::write(&folder.workspace, &folder.store, &self.0)).await;
        written.map(drop).map_err(|(CheckoutError::Stale(why) | CheckoutError::Unfit(why))| why)
    }

    fn inputs(&self) -> Vec<Node> {
        self.0.iter().flat_map(|step| [&step.old, &step.new]).flatten().cloned().collect()
    }
}

/// What a check's outcome may depend on beside the files: the stamp of the installed packages, and
/// the number of grants.
#[derive(Serialize, Deserialize)]
pub struct Surroundings;

impl Operation for Surroundings {
    type Output = (u64, usize);
    const NAME: &'static str = "surroundings";

    async fn run(self, folder: Arc<Folder>, _: Caller) -> Self::Output {
        blocking(move || {
            let grants = folder.workspace.boundary().grants().len();
            (project::packages_stamp(folder.workspace.root()), grants)
        })
        .await
    }
}
