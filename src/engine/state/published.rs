//! What the session has published. No rewind takes that back.

use std::collections::{HashMap, HashSet};

use crate::protocol::{Entry, EntryId, Node, PullRequestState, Record, Wording, WriteKind};

#[derive(Default)]
pub struct Published {
    /// The branch that the pull request is for.
    pub base: Option<String>,
    /// The entry up to which a description has told of the work.
    pub described_until: EntryId,
    /// The version in which each file was last committed, and when.
    pub committed: HashMap<String, (EntryId, Option<Node>)>,
    /// The ids of the comments and failures that have had their turn.
    pub handled: HashSet<String>,
    /// The wording that is not published yet, with the evidence that it was written for.
    pub unpublished: Option<(Wording, String)>,
}

impl Published {
    pub fn apply(&mut self, Entry { id, record, .. }: &Entry) {
        match record {
            Record::PullRequest(now) => {
                if now.state != PullRequestState::Pushed && self.unpublished.take().is_some() {
                    self.described_until = *id;
                }
                self.base = Some(now.base.clone())
            }
            Record::PullRequestWording { wording, evidence } => {
                self.unpublished = Some((wording.clone(), evidence.clone()))
            }
            Record::PullRequestCommit { changes } => {
                let versions = changes.iter().map(|it| (it.path.clone(), (*id, it.new.clone())));
                self.committed.extend(versions)
            }
            Record::FeedbackHandled { ids } => self.handled.extend(ids.iter().cloned()),
            Record::Wrote(writes)
                if writes.files.iter().all(|it| it.kind == WriteKind::Unlisted) => {}
            Record::Wrote(_) | Record::Merged { .. } | Record::Rewind(_) => self.unpublished = None,
            _ => {}
        }
    }
}
