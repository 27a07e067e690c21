//! Has a second model read a hard task's work or a large diff, in a fresh context that can only read.

use async_trait::async_trait;

use super::subject::{is_cut_short, task_and_origin};
use crate::diff;
use crate::engine::agent::Submission;
use crate::engine::blocking::blocking;
use crate::engine::files::compare;
use crate::engine::halt::Halt;
use crate::engine::services::Tracker;
use crate::engine::task::{Evidence, Gate, Rejection, RejectionKind, Ruling};
use crate::plan::Task;
use crate::protocol::{FileDiff, TreeChange};
use crate::text;
use crate::workspace::Store;

/// After the last review, its findings go into the report and the work is accepted.
const MAX_REVIEWS: u32 = 3;
/// This many added or removed lines call for a review. Lock files and generated ones do not count.
const LARGE_DIFF_LINES: usize = 200;
const MAX_DIFF_BYTES: usize = 100_000;

#[async_trait]
pub trait Reviewer: Send + Sync {
    /// Runs `task` on the user's reviewing model. The inner error is why it gave no opinion.
    async fn review(&self, task: Task) -> Result<Result<Opinion, String>, Halt>;
}

pub struct Opinion {
    /// What the reviewer gave to its `verdict` tool. `None` if it only wrote prose.
    pub findings: Option<Vec<String>>,
    /// The reviewer's last prose.
    pub words: String,
}

impl Opinion {
    /// Only the tool approves. No wording does, since "no findings" may follow a finding.
    fn approves(&self) -> bool {
        self.findings.as_ref().is_some_and(Vec::is_empty)
    }

    pub fn text(&self) -> String {
        let findings = self.findings.iter().flatten().map(|finding| format!("- {finding}"));
        let approval = self.approves().then(|| "No findings.".to_owned());
        let words = (!self.words.is_empty()).then(|| self.words.clone());
        words.into_iter().chain(findings).chain(approval).collect::<Vec<_>>().join("\n")
    }
}

pub struct Review {
    tracker: Tracker,
    /// `None` if the user has set no reviewer.
    reviewer: Option<Box<dyn Reviewer>>,
    reviews: u32,
}

impl Review {
    pub fn new(tracker: &Tracker, reviewer: Option<Box<dyn Reviewer>>) -> Self {
        Self { tracker: tracker.clone(), reviewer, reviews: 0 }
    }
}

#[async_trait]
impl Gate for Review {
    async fn judge(&mut self, work: &Submission, evidence: &mut Evidence) -> Result<Ruling, Halt> {
        let Some(reviewer) = &self.reviewer else { return Ok(Ruling::Pass) };
        let Some((task, origin)) = task_and_origin(&self.tracker, work).await? else {
            return Ok(Ruling::Pass);
        };
        let changes = match evidence.changes.clone() {
            Some(changes) => changes,
            None => self.tracker.changes_since(Some(origin)).await?.unwrap_or_default(),
        };
        let diffs = readable_diffs(self.tracker.store(), changes).await;
        let lines: usize = diffs.iter().map(|diff| diff.stat.added + diff.stat.removed).sum();
        let is_due = task.is_hard() || lines >= LARGE_DIFF_LINES || self.reviews > 0;
        if !is_due
            || diffs.is_empty()
            || self.reviews == MAX_REVIEWS
            || is_cut_short(work, evidence)
        {
            return Ok(Ruling::Pass);
        }
        self.reviews += 1;
        let lead = format!(
            "Review another agent's work, which is in your files. You can only read. Its checks pass.\n\n\
             # Its task\n{}\n{}\n\n# Its own account\n{}",
            task.title,
            task.brief,
            work.last_words.as_deref().unwrap_or_default()
        );
        let (id, title) =
            (format!("{}-review", self.tracker.log().id()), format!("Review of {}", task.id));
        match reviewer
            .review(Task { id, title, brief: review_brief(&lead, &diffs), ..Task::default() })
            .await?
        {
            Ok(opinion) => evidence.open_findings = (!opinion.approves()).then(|| opinion.text()),
            Err(why) => {
                let earlier = evidence.open_findings.take().map(|words| format!("\n{words}"));
                evidence.open_findings =
                    Some(format!("It was not reviewed: {why}.{}", earlier.unwrap_or_default()));
                return Ok(Ruling::Pass);
            }
        }
        let findings = evidence
            .open_findings
            .as_ref()
            .filter(|_| self.reviews < MAX_REVIEWS && !work.is_looping);
        Ok(Ruling::pass_unless(findings.map(|findings| {
            let advice = format!(
                "A reviewer has read your work. Fix what is right in these findings, and say why you leave the rest:\n\n{findings}"
            );
            Rejection::new(RejectionKind::Objection, "the reviewer has findings", advice)
        })))
    }
}

/// The diffs of `changes`, without lock files and generated or binary ones.
pub async fn readable_diffs(store: &Store, changes: Vec<TreeChange>) -> Vec<FileDiff> {
    let store = store.clone();
    blocking(move || compare::diffs(&store, &changes).filter(|it| it.stat.fold.is_none()).collect())
        .await
}

pub fn review_brief(lead: &str, diffs: &[FileDiff]) -> String {
    let diff = diff::unified_all(diffs);
    format!(
        "{lead}\n\n# The changes\n{}\n\nFind what would make this work wrong or unsafe. Leave out matters of \
         taste. End by calling the verdict tool, with an empty list if there is nothing. Only that approves.",
        text::clip(&diff, MAX_DIFF_BYTES)
    )
}
