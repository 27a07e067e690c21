//! All that agents and rewinds have written in the user's folder. Whatever else differs there is
//! somebody else's work.
//!
//! The fold is over the whole journal, since all branches of a session share one folder.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::SystemTime;

use crate::protocol::{
    AgentId, Entry, EntryId, FileWrite, Node, ObjectId, Record, TreeChange, WorktreeState,
    WriteKind,
};

#[derive(Default)]
pub struct History {
    steps: Vec<Step>,
    /// How much of the write log the journal accounts for.
    pub logged: u64,
    /// How often agents have written a file that git ignores. What checks write does not count.
    pub ignored_writes: usize,
    /// True if work has been merged that no entry of the main agent's follows yet.
    pub has_unmarked_merge: bool,
    /// True once the journal says that the session's worktree was removed.
    pub has_left_worktree: bool,
    /// For a journal of the first release: the last snapshot, and whose calls have started since.
    last_snapshot: Option<(ObjectId, SystemTime)>,
    acting: Option<AgentId>,
    /// How many steps there were when the session's worktree was last merged whole.
    merged_steps: Option<usize>,
}

#[derive(Clone)]
pub struct Step {
    entry: EntryId,
    /// The agent that wrote, or `None` for a rewind.
    pub by: Option<AgentId>,
    pub content: Content,
    pub is_incomplete: bool,
}

#[derive(Clone)]
pub enum Content {
    Writes(Arc<[FileWrite]>),
    /// The first release kept only a snapshot on either side of a step. The time is the first
    /// snapshot's.
    Snapshots(ObjectId, ObjectId, SystemTime),
}

impl History {
    pub fn apply(&mut self, Entry { id, agent, record, at, .. }: &Entry, is_in_place: bool) {
        let mut add = |by: Option<AgentId>, content, is_incomplete| {
            self.steps.push(Step { entry: *id, by, content, is_incomplete })
        };
        let time = || SystemTime::UNIX_EPOCH + at.as_duration().unsigned_abs();
        match record {
            Record::Wrote(writes) => {
                let by = writes.by.clone().unwrap_or_else(AgentId::main);
                add(Some(by), Content::Writes(writes.files[..].into()), writes.is_incomplete);
                self.ignored_writes +=
                    writes.files.iter().filter(|it| it.kind == WriteKind::Ignored).count();
                self.logged = writes.logged.unwrap_or(self.logged);
                self.has_unmarked_merge = false;
            }
            Record::Merged { changes } => {
                add(Some(agent.clone()), as_work(changes), false);
                self.acting = None;
                self.has_unmarked_merge |= !changes.is_empty();
            }
            Record::Rewind(rewind) => {
                add(None, as_work(&rewind.written), false);
                self.acting = None;
                self.last_snapshot = rewind.span.clone().map(|(_, tree)| (tree, time()));
            }
            Record::Snapshot { tree } | Record::Checkpoint { tree } if agent.is_main() => {
                let before = self.last_snapshot.replace((tree.clone(), time()));
                if let Some(((before, began), by)) = before.zip(self.acting.take()) {
                    add(Some(by), Content::Snapshots(before, tree.clone(), began), false);
                }
                self.has_unmarked_merge = false;
            }
            Record::CallStarted { .. } | Record::Check(_) if is_in_place => {
                self.acting = Some(agent.clone())
            }
            // The session goes on in the user's folder, where unmerged steps never happened.
            Record::SessionWorktree { state: WorktreeState::Removed, .. } => {
                if self.merged_steps != Some(self.steps.len()) {
                    self.steps.clear();
                }
                (self.last_snapshot, self.has_left_worktree) = (None, true);
            }
            Record::SessionWorktree { state, .. } => {
                self.merged_steps = (*state == WorktreeState::Merged).then_some(self.steps.len())
            }
            // The agent's calls changed nothing, so no snapshot followed them.
            Record::Reply(_) | Record::TurnEnd(_) if self.acting.as_ref() == Some(agent) => {
                self.acting = None
            }
            _ => {}
        }
    }

    pub fn after(&self, entry: EntryId) -> Vec<Step> {
        self.steps[self.steps.partition_point(|step| step.entry <= entry)..].to_vec()
    }

    pub fn paths_after(&self, entry: EntryId) -> HashSet<String> {
        self.after(entry).iter().flat_map(Step::changes).map(|it| it.path.clone()).collect()
    }

    /// The steps after `first`, up to and including `last`.
    pub fn between(&self, first: EntryId, last: EntryId) -> Vec<Step> {
        let mut steps = self.after(first);
        steps.retain(|step| step.entry <= last);
        steps
    }

    /// The agent's steps. The main agent's include those of its sub-agents, and rewinds.
    pub fn of(&self, agent: &AgentId) -> Vec<Step> {
        let is_its = |step: &&Step| agent.is_main() || step.by.as_ref() == Some(agent);
        self.steps.iter().filter(is_its).cloned().collect()
    }

    pub fn all_changes(&self) -> Vec<TreeChange> {
        self.steps.iter().flat_map(Step::changes).cloned().collect()
    }

    /// Whether an agent gave the file this version, which it did not have at first.
    pub fn is_agents_version(&self, path: &str, version: &Node) -> bool {
        let by_agents = self.steps.iter().filter(|step| step.by.is_some());
        let mut changes = by_agents.flat_map(Step::changes).filter(|it| it.path == path).peekable();
        let is_it = |node: &Option<Node>| node.as_ref().is_some_and(|node| node.id == version.id);
        changes.peek().is_some_and(|first| !is_it(&first.old)) && changes.any(|it| is_it(&it.new))
    }
}

impl Step {
    /// A step for writes that are not in the journal yet.
    pub fn under_way(writes: Vec<FileWrite>) -> Self {
        let (entry, by) = (EntryId(u64::MAX), Some(AgentId::main()));
        Self { entry, by, content: Content::Writes(writes.into()), is_incomplete: false }
    }

    pub fn entry(&self) -> EntryId {
        self.entry
    }

    /// The step without its writes to other paths.
    pub fn only(&self, is_wanted: impl Fn(&str) -> bool) -> Self {
        let Content::Writes(writes) = &self.content else { return self.clone() };
        let wanted = writes.iter().filter(|write| is_wanted(&write.change.path));
        Self { content: Content::Writes(wanted.cloned().collect()), ..self.clone() }
    }

    pub fn changes(&self) -> impl Iterator<Item = &TreeChange> {
        let writes = if let Content::Writes(writes) = &self.content { &writes[..] } else { &[] };
        writes.iter().map(|write| &write.change)
    }
}

fn as_work(changes: &[TreeChange]) -> Content {
    let write = |change: &TreeChange| {
        let kind = if change.is_users_file() { WriteKind::Work } else { WriteKind::Unlisted };
        FileWrite { change: change.clone(), kind }
    };
    Content::Writes(changes.iter().map(write).collect())
}
