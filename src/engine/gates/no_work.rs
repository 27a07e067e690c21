//! Keeps a task that has changed nothing from being accepted on checks that passed without it.

use async_trait::async_trait;

use super::subject::is_asked_to_work;
use super::verdict::is_lone_task_untouched;
use crate::engine::agent::Submission;
use crate::engine::halt::Halt;
use crate::engine::services::Executor;
use crate::engine::state::TaskStatus;
use crate::engine::task::{Evidence, Gate, Rejection, RejectionKind, Ruling, Verdict};
use crate::plan::{Pattern, Task};
use crate::protocol::{EntryId, Status};
use crate::text;
use crate::tools::AskUser;

const NO_WORK: &str = "it changed none of its files";
const ADVICE: &str = "You have changed none of your files, so no check shows that your task is done. \
    Do the work. If you cannot, call blocked with the reason. If it needs no change, say why.";
const LEAVE: &str = "Leave it blocked";
const ACCEPT: &str = "Accept it as done";
const MAX_QUOTED_COLUMNS: usize = 300;

/// Judges after `Scope`, whose list of changes it needs.
pub struct NoWork {
    exec: Executor,
    has_objected: bool,
}

#[async_trait]
impl Gate for NoWork {
    async fn judge(&mut self, work: &Submission, evidence: &mut Evidence) -> Result<Ruling, Halt> {
        let log = self.exec.log();
        let TaskStatus { spec, merge_base, .. } = log.task_status();
        // Resolving a conflict in the user's favour can leave nothing of real work.
        let has_worked = evidence.changes.as_ref().is_none_or(|changes| !changes.is_empty())
            || !evidence.left_out.is_empty()
            || merge_base.is_some_and(|base| !base.contested.is_empty());
        let task = spec.task;
        if has_worked || task.files.is_empty() && task.checks.is_empty() {
            return Ok(Ruling::Pass);
        } else if !std::mem::replace(&mut self.has_objected, true) {
            return Ok(Ruling::Reject(Rejection::new(RejectionKind::Flaw, NO_WORK, ADVICE)));
        }
        // A task that lists no files has promised no change: it may only look, or run a command.
        if task.files.is_empty() {
            Ok(accept("it lists no files, and changed none", evidence))
        } else if self.follows_work_on_its_files(&task) {
            self.ask_user(&task, work, evidence).await
        } else {
            Ok(Ruling::Final(Verdict::failed(NO_WORK)))
        }
    }
}

fn accept(reason: &str, evidence: &mut Evidence) -> Ruling {
    evidence.verdict = Some(Verdict::new(Status::Unchanged, reason));
    Ruling::Pass
}

impl NoWork {
    pub fn new(exec: &Executor) -> Self {
        Self { exec: exec.clone(), has_objected: false }
    }

    fn follows_work_on_its_files(&self, task: &Task) -> bool {
        let patterns: Vec<_> = task.files.iter().map(|file| Pattern::new(&file.path)).collect();
        self.exec.log().session().state(|state| {
            state.tasks.merged.keys().any(|path| patterns.iter().any(|it| it.covers(path)))
        })
    }

    /// No check can tell work that an earlier task has done from work that nobody has, so a person must.
    async fn ask_user(
        &self,
        task: &Task,
        work: &Submission,
        evidence: &mut Evidence,
    ) -> Result<Ruling, Halt> {
        let words =
            text::fit_whole(work.last_words.as_deref().unwrap_or_default(), MAX_QUOTED_COLUMNS);
        let finding = "changed none of its files, though an earlier task did";
        let question = format!("Task {} {finding}. It says: {words}", task.id);
        let options = [LEAVE, ACCEPT].map(str::to_owned).into();
        let answer = self.exec.approver().choose(AskUser::choice(question, options, 0)).await?;
        Ok(match answer.as_ref().map(|(answer, _)| &**answer) {
            Ok(ACCEPT) => accept("you accepted that an earlier task did its work", evidence),
            Ok(LEAVE) | Err(_) => {
                let reason = format!("it {finding}. What is left for it to do?");
                Ruling::Final(Verdict::new(Status::Blocked, reason))
            }
            Ok(own_words) => {
                let advice = format!("The user says: {own_words}");
                Ruling::Reject(Rejection::new(RejectionKind::Objection, NO_WORK, advice))
            }
        })
    }
}

/// The same for a plan of one task, which the main agent does itself.
pub struct NoWorkInTurn {
    exec: Executor,
    /// The last entry before this turn, and how many ignored files agents had written by then.
    start: (EntryId, usize),
    has_objected: bool,
}

impl NoWorkInTurn {
    pub fn new(exec: &Executor) -> Self {
        let start = exec.log().session().state(|state| (state.last, state.history.ignored_writes));
        Self { exec: exec.clone(), start, has_objected: false }
    }
}

#[async_trait]
impl Gate for NoWorkInTurn {
    async fn judge(&mut self, work: &Submission, _: &mut Evidence) -> Result<Ruling, Halt> {
        let (exec, (began_after, ignored_writes)) = (&self.exec, self.start);
        if !is_asked_to_work(exec, work, began_after) || !is_lone_task_untouched(exec).await? {
            return Ok(Ruling::Pass);
        } else if !std::mem::replace(&mut self.has_objected, true) {
            return Ok(Ruling::Reject(Rejection::new(RejectionKind::Flaw, NO_WORK, ADVICE)));
        }
        // The task's files may be ignored ones, which no snapshot shows.
        let may_have_worked =
            exec.log().session().state(|it| it.history.ignored_writes > ignored_writes);
        let failed = Verdict::failed("the task changed none of its files");
        Ok(if may_have_worked { Ruling::Pass } else { Ruling::Final(failed) })
    }
}
