//! A second model reads a hard task or a large diff, in a fresh context that can only read.

use super::Mandate;
use super::member::{self, Assignment};
use crate::diff::{self, CONTEXT_LINES};
use crate::engine::agent::{Agent, Halt};
use crate::engine::{blocking, review};
use crate::plan::{Task, TaskState};
use crate::protocol::{Activity, FileDiff, Member, Role, Topic, TreeChange};
use crate::text;

const MOST_REVIEWS: u32 = 3;
/// In lines that were added or removed, lock files and generated ones aside.
const LARGE_DIFF: usize = 200;
const LONGEST_DIFF: usize = 100_000;
const ALL_CLEAR: &str = "NO FINDINGS";

impl Agent {
    /// Returns whether findings have gone back to this agent.
    pub(super) async fn hears_second_opinion(
        &mut self,
        task: &Task,
        changes: &[TreeChange],
    ) -> Result<bool, Halt> {
        let session = self.session.clone();
        let Some(model) = session.setup.roster.config.routing.reviewer.as_deref() else {
            return Ok(false);
        };
        let (store, changes) = (session.store.clone(), changes.to_vec());
        let diffs: Vec<FileDiff> = blocking(move || {
            let diffs = changes
                .iter()
                .filter_map(|change| review::compare(&store, change, CONTEXT_LINES).ok());
            diffs.filter(|diff| diff.stat.fold.is_none()).collect()
        })
        .await;
        let lines: usize = diffs.iter().map(|diff| diff.stat.added + diff.stat.removed).sum();
        let is_due = task.is_hard() || lines >= LARGE_DIFF || self.rounds.reviews > 0;
        if !is_due || diffs.is_empty() || self.rounds.reviews == MOST_REVIEWS {
            return Ok(false);
        }
        self.rounds.reviews += 1;
        let findings = match self.consult(model, task, &diffs).await? {
            Ok(words) if is_all_clear(&words) => None,
            Ok(words) => Some(words),
            Err(why) => {
                let earlier = self.rounds.open_findings.take().map(|words| format!("\n{words}"));
                self.rounds.open_findings =
                    Some(format!("It was not reviewed: {why}.{}", earlier.unwrap_or_default()));
                return Ok(false);
            }
        };
        self.rounds.open_findings.clone_from(&findings);
        let Some(findings) = findings.filter(|_| self.rounds.reviews < MOST_REVIEWS) else {
            return Ok(false);
        };
        let text = format!(
            "A reviewer has read your work. Fix what is right in these findings, and say why you leave the rest:\n\n{findings}"
        );
        self.brief(Topic::Refusal { gist: "the reviewer has findings".into() }, text)?;
        Ok(true)
    }

    /// The reviewer's last words, or why there are none.
    async fn consult(
        &mut self,
        model: &str,
        task: &Task,
        diffs: &[FileDiff],
    ) -> Result<Result<String, String>, Halt> {
        let diff: String =
            diffs.iter().map(|it| format!("--- {}\n{}", it.stat.path, diff::unified(it))).collect();
        let answer = self
            .state(|state| Some(state.messages.last()?.reply()?.text.clone()))
            .unwrap_or_default();
        let brief = format!(
            "Review another agent's work, which is in your files. You can only read. Its checks pass.\n\n\
             # Its task\n{}\n{}\n\n# Its own account\n{answer}\n\n# Its changes\n{}\n\n\
             List what would make this work wrong or unsafe, each with its file and line. Leave out \
             matters of taste. If there is nothing, end with the line {ALL_CLEAR}.",
            task.title,
            task.brief,
            text::clip(&diff, LONGEST_DIFF)
        );
        let (id, title) = (format!("{}-review", self.id), format!("Review of {}", task.id));
        let review = Task { id, title, brief, ..Task::default() };
        let reviewer =
            Member { model: Some(model.to_owned()), ..Member::new(Role::Reviewer, review) };
        let Some(member) = self.enlist([reviewer])?.pop() else { return Ok(Err(String::new())) };
        self.set_activity(Activity::Waiting("being reviewed".into()));
        self.session.set_task(&member, TaskState::Running)?;
        let agent = member.agent.clone();
        let outcome =
            member::run(self, Assignment { member, origin: None, mandate: Mandate::default() })
                .await;
        if let Err(halt @ (Halt::Interrupted | Halt::Limit(_))) = outcome {
            return Err(halt);
        }
        let standing = self.session.state(|state| state.roll.members.get(&agent).cloned());
        Ok(
            match standing
                .and_then(|it| it.report.map(|report| (it.state, report)))
                .unwrap_or_default()
            {
                (TaskState::Accepted, report) if report.summary.is_empty() => {
                    Err("the reviewer said nothing".into())
                }
                (TaskState::Accepted, report) => Ok(report.summary),
                (_, report) => Err(report.reason),
            },
        )
    }
}

/// Anything else counts as findings, so a reviewer that strays from the form approves nothing.
fn is_all_clear(words: &str) -> bool {
    let last = words
        .rsplit(['\n', '.', ':'])
        .map(|part| part.trim_matches(|c: char| !c.is_alphabetic()))
        .find(|part| !part.is_empty());
    last.is_some_and(|last| [ALL_CLEAR, "LGTM"].iter().any(|sign| last.eq_ignore_ascii_case(sign)))
}
