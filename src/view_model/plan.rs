//! The latest plan and how far it has got, folded from events, with the user's amendments to it.

use std::mem::take;

use crate::diagram::{Ink, Line};
use crate::plan::layout::{PlanLayout, PlanProgress, PlanStatus};
use crate::plan::{Amendments, Estimate, Plan, Revision};
use crate::protocol::{AgentId, Command, Delta, PlanAnswer, PlanDraft, Record, Status};
use crate::text;

/// More would not fit above a plan. The Session view has the whole response.
const MAX_RESPONSE_BYTES: usize = 2_000;

#[derive(Default)]
pub struct PlanState {
    sheet: Option<PlanLayout>,
    /// A plan that is still streaming, shown in place of `sheet`.
    draft: Option<Draft>,
    /// Goes up with each change that needs a new layout.
    version: u64,
    /// What the model has said since its plan was rejected, which may answer the user's comment.
    response: String,
    /// True if the next plan will be the user's own edit of this one.
    expects_edit: bool,
    /// True once the work is over. Later checks and plans then have nothing to do with this plan.
    is_finished: bool,
    /// Cached, because every frame shows it and it matches each changed file against the plan.
    files_done: Option<(usize, usize)>,
    needs_progress: bool,
    needs_estimate: bool,
    /// The amendments to this plan that the session keeps.
    saved: Amendments,
}

struct Draft {
    /// The index of the call within the model's reply.
    index: usize,
    arguments: String,
    sheet: PlanLayout,
    is_parsed: bool,
}

impl PlanState {
    pub fn is_streaming(&self) -> bool {
        self.draft.is_some()
    }

    /// The latest complete plan.
    pub fn sheet(&self) -> Option<&PlanLayout> {
        self.sheet.as_ref()
    }

    /// The plan to draw. A streaming one is parsed here, once a frame instead of once a delta.
    pub fn sheet_to_draw(&mut self) -> Option<&PlanLayout> {
        let Some(draft) = &mut self.draft else { return self.sheet.as_ref() };
        if !std::mem::replace(&mut draft.is_parsed, true)
            && let Some(plan) = Plan::from_partial(&draft.arguments)
        {
            draft.sheet.plan = plan;
        }
        Some(&draft.sheet)
    }

    pub fn version(&self) -> u64 {
        self.version
    }

    pub fn response(&self) -> &str {
        &self.response
    }

    pub fn files_done(&self) -> Option<(usize, usize)> {
        self.files_done
    }

    /// The plan with the user's amendments applied.
    pub fn amended(&self) -> Option<Plan> {
        self.sheet().map(|sheet| sheet.amendments.apply(&sheet.plan))
    }

    pub fn amend(&mut self, change: impl FnOnce(&mut Amendments)) {
        if let Some(sheet) = &mut self.sheet {
            change(&mut sheet.amendments);
            self.version += 1;
        }
    }

    /// The plan, if it has no answer yet and the user has amended it.
    pub fn unsent(&self) -> Option<&PlanLayout> {
        let waiting = self.sheet().filter(|it| matches!(it.standing, PlanStatus::Proposed));
        waiting.filter(|it| it.amendments != Amendments::default())
    }

    pub fn is_saved(&self) -> bool {
        self.unsent().map_or(self.saved == Amendments::default(), |it| it.amendments == self.saved)
    }

    /// The command that has the session keep the unsent amendments, if those have changed.
    pub fn take_unsaved(&mut self) -> Option<Command> {
        if self.is_saved() {
            return None;
        }
        let amendments = self.unsent().map(|it| it.amendments.clone()).unwrap_or_default();
        let old = std::mem::replace(&mut self.saved, amendments.clone());
        let new = Box::new(PlanDraft { plan: self.sheet()?.plan.clone(), amendments });
        Some(Command::SavePlanDraft { old, new })
    }

    /// Takes the draft that the session has kept, if its plan still has no answer.
    pub fn restore(&mut self, PlanDraft { plan, amendments }: PlanDraft) {
        self.saved = amendments.clone();
        if self
            .sheet()
            .is_some_and(|it| matches!(it.standing, PlanStatus::Proposed) && it.plan == plan)
        {
            self.amend(|it| *it = amendments);
            self.needs_estimate = true;
        }
    }

    pub fn invalidate_estimate(&mut self) {
        self.needs_estimate = true;
    }

    pub fn expect_edit(&mut self) {
        self.expects_edit = true;
    }

    pub fn take_queries(&mut self) -> Vec<Command> {
        let progress = take(&mut self.needs_progress)
            .then(|| Command::ShowProgress { agent: AgentId::main() });
        let plan = take(&mut self.needs_estimate).then(|| self.amended()).flatten();
        progress.into_iter().chain(plan.map(|plan| Command::Estimate(plan.into()))).collect()
    }

    /// The estimate of a plan that the user has amended since is dropped.
    pub fn set_estimate(&mut self, of: &Plan, estimate: Estimate) {
        if let Some(sheet) = self.sheet.as_mut().filter(|it| it.amendments.apply(&it.plan) == *of) {
            sheet.estimate = Some(estimate);
            self.version += 1;
        }
    }

    pub fn set_changed_files(&mut self, changed: Option<Vec<String>>) {
        if let Some(PlanLayout { standing: PlanStatus::Approved(progress), .. }) = &mut self.sheet {
            progress.changed = changed;
            self.files_done = self.sheet().and_then(PlanLayout::files_done);
            self.version += 1;
        }
    }

    pub fn stream(&mut self, delta: &Delta) {
        match delta {
            Delta::Call { index, name, arguments } if name == "propose_plan" => {
                let draft = self.draft.get_or_insert_with(|| Draft {
                    index: *index,
                    arguments: String::new(),
                    sheet: PlanLayout { standing: PlanStatus::Draft, ..PlanLayout::default() },
                    is_parsed: false,
                });
                if draft.index == *index {
                    draft.arguments.push_str(arguments);
                    draft.is_parsed = false;
                    self.version += 1;
                }
            }
            Delta::Discard => self.drop_draft(),
            _ => {}
        }
    }

    pub fn record(&mut self, record: &Record) {
        match record {
            Record::Plan { plan, warnings, warned_paths, own_checks, estimate } => {
                self.propose(PlanLayout::of(plan, warnings, warned_paths, own_checks, None));
                if let Some(estimate) = estimate.as_deref() {
                    self.set_estimate(plan, estimate.clone());
                }
            }
            Record::PlanAnswered(answer) => self.answer(answer),
            Record::Reply(reply) if self.is_rejected() && !reply.text.trim().is_empty() => {
                self.response = text::head(reply.text.trim(), MAX_RESPONSE_BYTES).to_owned();
            }
            Record::CallResult(result) => {
                self.needs_progress |= !result.diffs.is_empty() && self.progress_mut().is_some();
                self.drop_draft();
            }
            Record::Wrote(_) | Record::Snapshot { .. } => {
                self.needs_progress |= self.progress_mut().is_some()
            }
            Record::Prompt { .. } => {
                self.response.clear();
                if let Some(progress) = self.progress_mut() {
                    (progress.ending, progress.is_over) = (None, false);
                }
            }
            Record::Check(run) => {
                if let Some(progress) = self.progress_mut() {
                    progress.checks.insert(run.command.clone(), run.ok);
                }
            }
            Record::TurnEnd(end) => {
                self.drop_draft();
                if let Some(progress) = self.progress_mut() {
                    progress.ending = Some(ending(end.status));
                    progress.is_over = end.status.is_verdict();
                    self.is_finished = end.status.settles_work();
                }
            }
            _ => {}
        }
    }

    fn is_rejected(&self) -> bool {
        self.sheet().is_some_and(|sheet| {
            matches!(sheet.standing, PlanStatus::Rejected | PlanStatus::SentBack)
        })
    }

    /// The progress of an approved plan whose work is not over.
    fn progress_mut(&mut self) -> Option<&mut PlanProgress> {
        match &mut self.sheet.as_mut().filter(|_| !self.is_finished)?.standing {
            PlanStatus::Approved(progress) => {
                self.version += 1;
                Some(progress)
            }
            PlanStatus::Draft
            | PlanStatus::Proposed
            | PlanStatus::Rejected
            | PlanStatus::SentBack => None,
        }
    }

    fn drop_draft(&mut self) {
        if self.draft.take().is_some() {
            self.version += 1;
        }
    }

    /// A revised plan keeps the user's choices and dropped tasks, and their unsent comments.
    fn propose(&mut self, proposed: PlanLayout) {
        let earlier = self.sheet.take().filter(|_| !self.is_finished);
        let before = earlier.as_ref().map(|earlier| earlier.amendments.apply(&earlier.plan));
        let is_unanswered = earlier
            .as_ref()
            .is_some_and(|earlier| matches!(earlier.standing, PlanStatus::Proposed));
        let mut kept = earlier.map(|earlier| earlier.amendments).unwrap_or_default();
        kept.comments.retain(|_| is_unanswered || self.expects_edit);
        if self.expects_edit {
            kept = Amendments { comments: kept.comments, ..Amendments::default() };
        }
        let revision =
            before.and_then(|before| Revision::between(&before, &kept.apply(&proposed.plan)));
        let amendments =
            if revision.is_some() || self.expects_edit { kept } else { Amendments::default() };
        let sheet = PlanLayout { revision, amendments, ..proposed };
        *self = Self {
            needs_estimate: sheet.amendments != Amendments::default(),
            sheet: Some(sheet),
            version: self.version + 1,
            response: take(&mut self.response),
            ..Self::default()
        };
    }

    fn answer(&mut self, answer: &PlanAnswer) {
        let Some(sheet) = &mut self.sheet else { return };
        let standing =
            if answer.is_sent_back { PlanStatus::SentBack } else { PlanStatus::Rejected };
        (sheet.standing, self.files_done) = (standing, None);
        if let Some(kept) = answer.kept.clone() {
            sheet.amendments =
                Amendments { comments: take(&mut sheet.amendments.comments), ..kept };
        }
        if answer.approved {
            if let Some(plan) = &answer.plan {
                sheet.plan.clone_from(plan);
            }
            sheet.estimate = answer.estimate.as_deref().cloned();
            (sheet.standing, sheet.revision) =
                (PlanStatus::Approved(PlanProgress::default()), None);
            (sheet.amendments, self.needs_progress) = (Amendments::default(), true);
        }
        self.response.clear();
        self.version += 1;
    }
}

fn ending(status: Status) -> Line {
    let ink = match status {
        Status::Verified => Ink::Good,
        Status::Failed | Status::Error => Ink::Bad,
        Status::Unchanged
        | Status::Unverified
        | Status::Blocked
        | Status::Planned
        | Status::Limit
        | Status::Interrupted => Ink::Warning,
    };
    Line::new(&format!("{} {status}", status.glyph()), ink)
}
