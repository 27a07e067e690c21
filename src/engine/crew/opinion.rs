//! A second model reads a hard task, a large diff or what `/review` is about, in a fresh context that
//! can only read.

use super::member::{self, Assignment};
use super::roll::Standing;
use crate::diff;
use crate::engine::agent::{Agent, Halt};
use crate::engine::review::{self, Desk};
use crate::engine::{blocking, guidance};
use crate::plan::{Task, TaskState};
use crate::protocol::{
    Activity, FileDiff, Layer, Member, Problem, Role, Status, Topic, TreeChange,
};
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
        let diffs = self.worth_reading(changes.to_vec()).await;
        let lines: usize = diffs.iter().map(|diff| diff.stat.added + diff.stat.removed).sum();
        let is_due = task.is_hard() || lines >= LARGE_DIFF || self.rounds.reviews > 0;
        if !is_due || diffs.is_empty() || self.rounds.reviews == MOST_REVIEWS {
            return Ok(false);
        }
        self.rounds.reviews += 1;
        let account = self.state(|state| Some(state.messages.last()?.reply()?.text.clone()));
        let context = format!(
            "Review another agent's work, which is in your files. You can only read. Its checks pass.\n\n\
             # Its task\n{}\n{}\n\n# Its own account\n{}",
            task.title,
            task.brief,
            account.unwrap_or_default()
        );
        let (id, title) = (format!("{}-review", self.id), format!("Review of {}", task.id));
        let review = Task { id, title, brief: context, ..Task::default() };
        let findings = match self.consult(Some(model), review, &diffs).await? {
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

    /// What it is to look at, if `message` asks for a review and the user has no such command.
    pub async fn review_wanted_by(&self, message: &str) -> Option<String> {
        let focus = guidance::argument_of(guidance::REVIEW, message)?;
        self.expansion(message).await.is_empty().then(|| focus.to_owned())
    }

    /// The agent is given the findings, and does nothing about them until it is told to.
    pub async fn review_on_request(&mut self, focus: &str) -> Result<(Status, String), Halt> {
        let changes = self.unless_interrupted(Desk::present_changes(self.session.clone())).await?;
        let diffs = self.worth_reading(changes).await;
        if diffs.is_empty() {
            self.brief(Topic::Opinion, "There are no changes to review.")?;
            return Ok((Status::Unverified, "nothing was reviewed".into()));
        }
        let focus = (!focus.is_empty()).then(|| format!("\n\n# The user asks\n{focus}"));
        let brief = format!(
            "Review the uncommitted changes in this project. You can only read.{}",
            focus.unwrap_or_default()
        );
        let review = Task {
            id: "review".into(),
            title: "Review of the present changes".into(),
            brief,
            ..Task::default()
        };
        let model = self.session.setup.roster.config.routing.reviewer.clone();
        let unreviewed = |why| {
            Problem::new(
                Layer::Tool,
                format!("there is no review: {why}"),
                "Try again, or set `reviewer` under [routing].",
            )
        };
        let findings = self.consult(model.as_deref(), review, &diffs).await?.map_err(unreviewed)?;
        let files = text::count(diffs.len(), "changed file");
        self.brief(Topic::Opinion, format!("A second opinion on {files}:\n\n{findings}"))?;
        Ok((Status::Unverified, "a review changes nothing".into()))
    }

    async fn worth_reading(&self, changes: Vec<TreeChange>) -> Vec<FileDiff> {
        let store = self.session.store.clone();
        let is_readable = |diff: &FileDiff| diff.stat.fold.is_none();
        blocking(move || review::diffs(&store, &changes).filter(is_readable).collect()).await
    }

    /// The reviewer's last words, or why there are none.
    async fn consult(
        &mut self,
        model: Option<&str>,
        mut review: Task,
        diffs: &[FileDiff],
    ) -> Result<Result<String, String>, Halt> {
        let diff: String =
            diffs.iter().map(|it| format!("--- {}\n{}", it.stat.path, diff::unified(it))).collect();
        review.brief += &format!(
            "\n\n# The changes\n{}\n\nList what would make this work wrong or unsafe, each with its file \
             and line. Leave out matters of taste. If there is nothing, end with the line {ALL_CLEAR}.",
            text::clip(&diff, LONGEST_DIFF)
        );
        let reviewer =
            Member { model: model.map(str::to_owned), ..Member::new(Role::Reviewer, review) };
        let Some(member) = self.enlist([reviewer])?.pop() else { return Ok(Err(String::new())) };
        self.set_activity(Activity::Waiting("being reviewed".into()));
        self.session.set_task(&member, TaskState::Running)?;
        let agent = member.agent.clone();
        let outcome = member::run(self, Assignment { member, ..Assignment::default() }).await;
        if let Err(halt @ (Halt::Interrupted | Halt::Limit(_))) = outcome {
            return Err(halt);
        }
        let Standing { state, report, .. } = self.session.standing_of(&agent).unwrap_or_default();
        let report = report.unwrap_or_default();
        Ok(match state {
            TaskState::Accepted if report.summary.is_empty() => {
                Err("the reviewer said nothing".into())
            }
            TaskState::Accepted => Ok(report.summary),
            _ => Err(report.reason),
        })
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
