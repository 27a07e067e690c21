//! The Plan view: a plan as it is written, while it waits for its answer, and as it is carried out.

mod code;
mod draw;
mod keys;
mod reach;

pub use keys::KEYS;

use self::code::Code;
use crate::diagram::{Area, Ink, Line, Point};
use crate::plan::sheet::{Layer, Picture, Progress, Sheet, Standing};
use crate::plan::{Amendments, Estimate, Item, Plan, Revision};
use crate::protocol::{AgentId, Command, Delta, PlanAnswer, Record, Status};
use crate::text;
use crate::tui::input::editor::Editor;

/// More than fits above a plan. The Session view has the rest.
const LONGEST_RESPONSE: usize = 2_000;

#[derive(Default)]
pub struct PlanView {
    sheet: Option<Sheet>,
    /// Shown in the sheet's place.
    draft: Option<Draft>,
    page: Page,
    code: Option<Code>,
    selected: Option<Item>,
    /// The picture's cell that is at the top left of the screen.
    origin: Point,
    /// The next frame brings the selection into sight.
    follows: bool,
    drawn: Option<Drawn>,
    pub field: Option<(Purpose, Editor)>,
    /// The user's edit that is no plan yet, and why.
    mistake: Option<(String, String)>,
    /// What the model has said since a plan went back to it, which may answer the user's comment.
    response: String,
    /// The next plan is the user's own edit of this one.
    expects_edit: bool,
    /// All that approval allows or binds has been on the screen.
    terms_seen: bool,
    /// The rows of the details that have been, without a gap.
    rows_seen: usize,
    /// The work on the plan is over, so later checks and plans have nothing to do with it.
    is_settled: bool,
    /// Each frame shows it, and it takes matching every changed file with the plan.
    files_done: Option<(usize, usize)>,
    progress_due: bool,
    /// The user has changed what the estimate was of.
    estimate_due: bool,
}

struct Draft {
    /// Which of the reply's calls it is.
    index: usize,
    arguments: String,
    sheet: Sheet,
    is_stale: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum Page {
    #[default]
    Overview,
    Layer(Layer),
    Details,
}

struct Drawn {
    /// Where it is on the screen.
    window: Area,
    picture: Picture,
    has_all_terms: bool,
}

/// What the user is typing.
pub enum Purpose {
    Reason,
    Comment(Item),
    FileName,
}

impl PlanView {
    pub fn is_being_written(&self) -> bool {
        self.draft.is_some()
    }

    /// Of the planned files, how many the work has touched.
    pub fn files_done(&self) -> Option<(usize, usize)> {
        self.files_done
    }

    pub fn take_request(&mut self) -> Option<Command> {
        std::mem::take(&mut self.progress_due)
            .then(|| Command::ShowProgress { agent: AgentId::main() })
    }

    pub fn take_estimate_request(&mut self) -> Option<Command> {
        let sheet = std::mem::take(&mut self.estimate_due).then_some(self.sheet.as_ref()?)?;
        Some(Command::Estimate(sheet.amendments.apply(&sheet.plan).into()))
    }

    /// One that the user's later changes have overtaken is dropped.
    pub fn set_estimate(&mut self, of: &Plan, estimate: Estimate) {
        if let Some(sheet) = self.sheet.as_mut().filter(|it| it.amendments.apply(&it.plan) == *of) {
            (sheet.estimate, self.drawn) = (Some(estimate), None);
        }
    }

    pub fn is_half_answered(&self) -> bool {
        self.field.is_some()
            || self.sheet.as_ref().is_some_and(|sheet| sheet.amendments != Amendments::default())
    }

    pub fn stream(&mut self, delta: &Delta) {
        match delta {
            Delta::Call { index, name, arguments } if name == "propose_plan" => {
                if self.draft.is_none() {
                    self.turn_to(Page::Overview);
                }
                let blank = || Draft {
                    index: *index,
                    arguments: String::new(),
                    sheet: Sheet { standing: Standing::Draft, ..Sheet::default() },
                    is_stale: true,
                };
                let draft = self.draft.get_or_insert_with(blank);
                if draft.index == *index {
                    draft.arguments.push_str(arguments);
                    (draft.is_stale, self.drawn) = (true, None);
                }
            }
            Delta::Discard => self.drop_draft(),
            _ => {}
        }
    }

    pub fn record(&mut self, record: &Record) {
        match record {
            Record::Plan { plan, warnings, own_checks, estimate } => {
                self.propose(plan, warnings, own_checks);
                if let Some(estimate) = estimate.as_deref() {
                    self.set_estimate(plan, estimate.clone());
                }
            }
            Record::PlanAnswered(answer) => self.answer(answer),
            Record::Reply(reply) if self.is_sent_back() && !reply.text.trim().is_empty() => {
                self.response = text::head(reply.text.trim(), LONGEST_RESPONSE).to_owned();
            }
            Record::CallResult(result) => {
                self.progress_due |= !result.diffs.is_empty() && self.progress().is_some();
                self.drop_draft();
            }
            Record::Wrote(_) | Record::Snapshot { .. } => {
                self.progress_due |= self.progress().is_some()
            }
            Record::Prompt { .. } => {
                self.response.clear();
                if let Some(progress) = self.progress() {
                    (progress.ending, progress.is_over) = (None, false);
                }
            }
            Record::Check(run) => {
                if let Some(progress) = self.progress() {
                    progress.checks.insert(run.command.clone(), run.ok);
                }
            }
            Record::TurnEnd(end) => {
                self.drop_draft();
                if let Some(progress) = self.progress() {
                    progress.ending = Some(ending(end.status));
                    progress.is_over = end.status.is_verdict();
                    self.is_settled = end.status.settles_work();
                }
            }
            _ => {}
        }
    }

    pub fn set_changed(&mut self, changed: Option<Vec<String>>) {
        if let Some(Sheet { standing: Standing::Approved(progress), .. }) = &mut self.sheet {
            (progress.changed, self.drawn) = (changed, None);
            self.files_done = self.sheet.as_ref().and_then(Sheet::files_done);
        }
    }

    pub fn set_file(&mut self, path: &str, content: Result<String, String>) {
        if let Some(code) = self.code.as_mut().filter(|code| code.path == path) {
            code.fill(content);
        }
    }

    fn is_sent_back(&self) -> bool {
        self.sheet.as_ref().is_some_and(|sheet| matches!(sheet.standing, Standing::Rejected))
    }

    /// Of work that is not over. Whoever asks for it is about to change it.
    fn progress(&mut self) -> Option<&mut Progress> {
        match &mut self.sheet.as_mut().filter(|_| !self.is_settled)?.standing {
            Standing::Approved(progress) => {
                self.drawn = None;
                Some(progress)
            }
            Standing::Draft | Standing::Proposed | Standing::Rejected => None,
        }
    }

    fn drop_draft(&mut self) {
        if self.draft.take().is_some() {
            self.drawn = None;
        }
    }

    /// The user's choices and drops outlast a revision, and so do comments that were never sent.
    fn propose(&mut self, plan: &Plan, warnings: &[String], own_checks: &[String]) {
        let earlier = self.sheet.take().filter(|_| !self.is_settled);
        let before = earlier.as_ref().map(|earlier| earlier.amendments.apply(&earlier.plan));
        let is_unheard =
            earlier.as_ref().is_some_and(|earlier| matches!(earlier.standing, Standing::Proposed));
        let mut kept = earlier.map(|earlier| earlier.amendments).unwrap_or_default();
        kept.comments.retain(|_| is_unheard || self.expects_edit);
        if self.expects_edit {
            kept = Amendments { comments: kept.comments, ..Amendments::default() };
        }
        let revision = before.and_then(|before| Revision::between(&before, &kept.apply(plan)));
        let amendments =
            if revision.is_some() || self.expects_edit { kept } else { Amendments::default() };
        let selected =
            plan.decisions.first().map(|decision| Item::Decision(decision.question.clone()));
        let (plan, warnings, own_checks) = (plan.clone(), warnings.to_vec(), own_checks.to_vec());
        let sheet = Sheet {
            plan,
            warnings,
            own_checks,
            estimate: None,
            revision,
            amendments,
            standing: Standing::Proposed,
        };
        let estimate_due = sheet.amendments != Amendments::default();
        let response = std::mem::take(&mut self.response);
        *self = Self { sheet: Some(sheet), selected, estimate_due, response, ..Self::default() };
    }

    fn answer(&mut self, answer: &PlanAnswer) {
        let Some(sheet) = &mut self.sheet else { return };
        (sheet.standing, self.files_done) = (Standing::Rejected, None);
        if answer.approved {
            if let Some(plan) = &answer.plan {
                sheet.plan.clone_from(plan);
            }
            sheet.estimate = answer.estimate.as_deref().cloned();
            (sheet.standing, sheet.revision) = (Standing::Approved(Progress::default()), None);
            (sheet.amendments, self.progress_due) = (Amendments::default(), true);
        }
        (self.selected, self.field, self.mistake) = (None, None, None);
        self.response.clear();
        self.turn_to(Page::Overview);
    }

    fn turn_to(&mut self, page: Page) {
        (self.page, self.origin, self.follows) = (page, Point::default(), true);
        (self.code, self.drawn) = (None, None);
    }
}

fn ending(status: Status) -> Line {
    let ink = match status {
        Status::Verified => Ink::Good,
        Status::Failed | Status::Error => Ink::Bad,
        Status::Unverified | Status::Planned | Status::Limit | Status::Interrupted => Ink::Warning,
    };
    Line::new(&format!("{} {status}", status.glyph()), ink)
}
