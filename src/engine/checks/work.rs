//! The work that is judged: the files as they are, and the agents' changes that led there.

use std::collections::BTreeMap;
use std::io;

use super::trials::Variant;
use crate::engine::blocking::blocking;
use crate::engine::files::{NetChanges, OthersEdits};
use crate::engine::services::{Executor, UserDir};
use crate::plan::Pattern;
use crate::protocol::{EntryId, Node, ObjectId, Problem, TreeChange, WriteKind};
use crate::text;
use crate::workspace::{Store, check_command, check_files, project};

/// No more files are read to find a test, or the users of a file.
pub const MAX_FILES_SEARCHED: usize = 5_000;

pub struct Work {
    pub store: Store,
    /// The files as they are.
    pub now: Variant,
    /// The files without the work.
    pub before: Variant,
    /// The same, but with the changes to tests and settings that the user has allowed. The experiments
    /// compare with this.
    pub reference: Variant,
    pub files: BTreeMap<String, Node>,

    pub changes: Vec<TreeChange>,
    /// The changes to files that git ignores.
    pub ignored: Vec<TreeChange>,
    allowed: Vec<Pattern>,
}

/// The tests and check files that the user lets the work change.
pub fn may_change(exec: &Executor) -> Vec<String> {
    let accepted = exec.log().session().main().state(|state| state.accepted_tests.clone());
    [exec.setup().may_change.clone(), accepted].concat()
}

impl Work {
    /// `None` if no snapshot can be taken, or not all writes are known.
    pub async fn load(exec: &Executor) -> Result<Option<Self>, Problem> {
        let (tracker, session) = (exec.tracker().clone(), exec.log().session());
        tracker.record_changes().await?;
        let Some(tree) = tracker.snapshot().await? else { return Ok(None) };
        let base = session.state(|state| state.tasks.merge_base(exec.log().id()));
        // A repair or a round goes on from other agents' work, and answers for all of it.
        let (unproven, unsettled) =
            session.main().state(|state| (state.unproven_after, state.baseline));
        let allowed: Vec<_> = may_change(exec).iter().map(|glob| Pattern::new(glob)).collect();
        let work = blocking(move || {
            let (store, dir) = (tracker.store(), tracker.dir());
            let [mut changes, ignored] = match base {
                Some(base) => [store.compare(&base.base, &tree)?, Vec::new()],
                None => {
                    let [mut changes, ignored] =
                        written_after(tracker.user_dir(), unproven, &tree)?;
                    if unsettled != unproven {
                        let [latest, _] = written_after(tracker.user_dir(), unsettled, &tree)?;
                        keep_earlier_tests(&mut changes, latest);
                    }
                    [changes, ignored]
                }
            };
            changes.retain(|change| !dir.by_products().contains(change));
            let packages = project::packages_stamp(tracker.user_dir().workspace().root());
            Self::new(
                store.clone(),
                Variant { tree, ignored: Vec::new(), packages },
                [changes, ignored],
                allowed,
            )
        });
        Ok(work.await.inspect_err(|error| tracing::warn!(%error, "cannot tell the work")).ok())
    }

    fn new(
        store: Store,
        now: Variant,
        [changes, ignored]: [Vec<TreeChange>; 2],
        allowed: Vec<Pattern>,
    ) -> io::Result<Self> {
        let without = |stays: &dyn Fn(&TreeChange) -> bool| -> io::Result<Variant> {
            let [steps, ignored] = [&changes, &ignored].map(|all| {
                Vec::from_iter(all.iter().filter(|it| !stays(it)).map(TreeChange::inverse))
            });
            Ok(Variant { tree: store.amend(&now.tree, &steps)?, ignored, ..now })
        };
        let is_accepted_judge = |TreeChange { path, old, .. }: &TreeChange| {
            let is_old_test = old.is_some() && project::is_test_path(path);
            (is_old_test || check_files::is_setting(path))
                && allowed.iter().any(|it| it.covers(path))
        };
        let (before, reference) = (without(&|_| false)?, without(&is_accepted_judge)?);
        Ok(Self {
            files: store.list(&now.tree)?,
            store,
            now,
            before,
            reference,
            changes,
            ignored,
            allowed,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.ignored.is_empty()
    }

    /// Whether the user lets the work change this file, even if it judges the work.
    pub fn may_change(&self, path: &str) -> bool {
        self.allowed.iter().any(|pattern| pattern.covers(path))
    }

    /// `None` for a file that is missing, binary or too large to store.
    pub fn text(&self, node: Option<&Node>) -> Option<String> {
        text::decode(&self.store.content(node?).ok()??).map(|(text, _)| text)
    }

    /// The step that gives the file `node` this text, in the encoding that it has.
    pub fn rewrite(&self, path: &str, node: &Node, text: &str) -> io::Result<TreeChange> {
        let charset = self.store.content(node)?.and_then(|bytes| text::decode(&bytes));
        let bytes = charset.and_then(|(_, charset)| charset.encode(text).ok());
        let id = self.store.put_file(bytes.as_deref().unwrap_or(text.as_bytes()))?;
        let new = Some(Node { id, mode: node.mode });
        Ok(TreeChange { path: path.to_owned(), old: Some(node.clone()), new })
    }

    pub fn amend(&self, variant: &Variant, steps: &[TreeChange]) -> io::Result<Variant> {
        Ok(Variant { tree: self.store.amend(&variant.tree, steps)?, ..variant.clone() })
    }

    /// The project's files that `command` runs itself.
    fn scripts_of(&self, command: &str) -> Vec<String> {
        let mut scripts = check_command::launched(command);
        scripts.retain(|path| self.files.contains_key(path));
        scripts
    }

    /// Whether the project has, or had, a file that may hold tests.
    pub fn has_tests(&self) -> bool {
        self.files.keys().chain(self.changes.iter().map(|it| &it.path)).any(|it| may_hold_tests(it))
    }

    /// Whether `command` may run tests, as far as can be told without running it.
    pub fn may_run_tests(&self, command: &str) -> bool {
        check_command::is_test_runner(command)
            || check_command::has_test_target(command)
            || !self.scripts_of(command).is_empty()
    }

    /// Whether the check, or a script that it runs, has one of these words. Blocks.
    pub fn check_mentions(&self, command: &str, words: &[&str]) -> bool {
        let scripts = self.scripts_of(command).into_iter();
        let mut texts =
            scripts.filter_map(|path| self.text(self.files.get(&path))).chain([command.into()]);
        texts.any(|text| words.iter().any(|word| text.contains(word)))
    }
}

/// What agents have written in the user's folder after `baseline`: the files that belong in `tree`, and
/// the ignored ones.
fn written_after(
    user_dir: &UserDir,
    baseline: Option<EntryId>,
    tree: &ObjectId,
) -> io::Result<[Vec<TreeChange>; 2]> {
    let steps = user_dir.log().state(|state| baseline.map(|entry| state.history.after(entry)));
    let mut net =
        NetChanges::of(user_dir.versions(), OthersEdits::Shown, &steps.unwrap_or_default())?;
    if net.is_incomplete {
        return Err(io::Error::other("not every write was recorded"));
    }
    net.files.retain(|_, file| file.kind != WriteKind::Unlisted);
    let mut written = [Vec::new(), Vec::new()];
    for (change, file) in net.until_now().changes().filter(|(change, _)| change.is_users_file()) {
        // The work may have changed what git ignores, so the snapshot decides.
        let is_ignored = match change.new {
            Some(_) => user_dir.store().find(tree, &change.path)?.is_none(),
            None => file.kind == WriteKind::Ignored,
        };
        written[usize::from(is_ignored)].push(change);
    }
    Ok(written)
}

/// Tests that an earlier turn has added count as the originals for the `latest` changes.
fn keep_earlier_tests(changes: &mut Vec<TreeChange>, latest: Vec<TreeChange>) {
    let is_test = |path: &str| project::is_test_path(path) && !path.ends_with("conftest.py");
    for change in latest.into_iter().filter(|it| it.old.is_some() && is_test(&it.path)) {
        match changes.iter_mut().find(|it| it.path == change.path) {
            Some(earlier) if earlier.old.is_none() => *earlier = change,
            None if change.new.is_none() => changes.push(change),
            Some(_) | None => {}
        }
    }
}

/// Rust keeps tests in any source file.
pub fn may_hold_tests(path: &str) -> bool {
    project::is_test_path(path) || path.ends_with(".rs")
}
