//! The latest plan in its layers. The user's choices are fields, and travel with their answer.

use indexmap::IndexSet;
use serde_json::json;

use super::controls::{
    button, checkbox, holding, labelled, named_text_field, radio, spans, submit, text_field,
};
use super::diff::change_sign;
use super::scene::Scene;
use crate::diagram::Line;
use crate::plan::layout::{Layer, PlanLayout, PlanStatus};
use crate::plan::{Amendments, Change, Decision, Entity, Item, Sketch, Task};
use crate::protocol::{AgentId, Command, Entry, EntryId, QuestionId, Record};
use crate::view_model::PlanState;
use crate::web::act::{Action, Fields};
use crate::web::node::{Element, el, scroller, span};
use crate::web::slots::Slots;

/// Roughly the width of a phone.
const COLUMNS: usize = 44;
const MAX_FLOW_ROWS: usize = 1_000;

#[derive(Default)]
pub struct PlanPane {
    pub state: PlanState,
    /// The entry that proposed the plan. It names the form, so that no draft fits another plan.
    entry: EntryId,
    /// The plan's version and its question, as they were last drawn.
    drawn: Option<(u64, Option<QuestionId>)>,
}

fn choice_field(decision: &Decision) -> String {
    format!("choice {}", decision.question)
}

fn drop_field(task: &str) -> String {
    format!("drop {task}")
}

fn comment_field(task: &Task) -> String {
    format!("comment {}", task.id)
}

impl PlanPane {
    pub fn record(&mut self, entry: &Entry) {
        // The user's choices still fit a plan that is only asked about again.
        if let Record::Plan { plan, .. } = &entry.record
            && !(self.is_unanswered() && self.state.sheet().is_some_and(|it| it.plan == *plan))
        {
            self.entry = entry.id;
        }
        self.state.record(&entry.record);
        // The model's remark changes without a new version.
        self.drawn.take_if(|_| matches!(entry.record, Record::Reply(_) | Record::Prompt { .. }));
    }

    pub fn form(&self) -> String {
        format!("plan {}", self.entry.0)
    }

    pub fn is_unanswered(&self) -> bool {
        self.state.sheet().is_some_and(|sheet| matches!(sheet.standing, PlanStatus::Proposed))
    }

    /// The amendments that the plan was shown with, changed as `fields` say.
    pub fn amendments(&self, fields: &Fields) -> Amendments {
        let Some(PlanLayout { plan, amendments, .. }) = self.state.sheet() else {
            return Amendments::default();
        };
        let (mut amendments, form) = (amendments.clone(), self.form());
        for (decision, shown) in plan.decisions.iter().zip(amendments.apply(plan).decisions) {
            if let Some(option) =
                fields.get(&form, &choice_field(decision)).filter(|it| *it != shown.chosen())
            {
                amendments.choices.insert(decision.question.clone(), option.to_owned());
            }
        }
        for task in &plan.tasks {
            match fields.get(&form, &drop_field(&task.id)) {
                Some("") => _ = amendments.dropped.remove(&task.id),
                Some(_) => _ = amendments.dropped.insert(task.id.clone()),
                None => {}
            }
            let comment = fields.filled(&form, &comment_field(task));
            amendments
                .comments
                .extend(comment.map(|text| (Item::Task(task.id.clone()), text.to_owned())));
        }
        amendments
    }

    pub fn draw(&mut self, scene: &Scene<'_>, slots: &mut Slots) {
        let (sheet, asked) = (self.state.sheet(), scene.plan_question());
        let form = self.form();
        slots.set(
            "ruling",
            sheet.and_then(|sheet| ruling(sheet, &form, scene)).map(|it| (&form, it)),
        );
        if self.drawn.replace((self.state.version(), asked)) != self.drawn {
            let rows = sheet.map(|sheet| {
                Sheet { sheet, form: &form, asked }.rows(self.state.response(), scene)
            });
            slots.set("plan", rows.unwrap_or_default());
        }
    }
}

/// The buttons that answer the plan, or take it up. `None` if neither can be done.
fn ruling(sheet: &PlanLayout, form: &str, scene: &Scene<'_>) -> Option<Element> {
    let Some(id) = scene.plan_question() else {
        let (agent, plan) = (AgentId::main(), sheet.plan.clone().into());
        let review = Command::ReviewPlan { agent, plan, remarks: Vec::new(), prompt: None };
        let is_open =
            !scene.session.is_busy() && !matches!(sheet.standing, PlanStatus::Approved(_));
        return is_open
            .then(|| el("div", "buttons").with(button("primary", "Take up this plan", review)));
    };
    let decide = |class, label, approves| {
        submit(class, label, Action::Decide { id, approves, note: form.into() }, &[form])
    };
    let refusal = match sheet.amendments.comments.is_empty() {
        true => decide("danger", "", false)
            .with(span("without-note", "Reject"))
            .with(span("with-note", "Send back")),
        false => decide("danger", "Send back", false),
    };
    let answers = el("div", "buttons")
        .with(
            decide("primary", "", true)
                .with(span("when-read", "Approve"))
                .with(span("until-read", "See what it runs ↓"))
                .set("data-after-reading", form),
        )
        .with(refusal);
    Some(
        el("div", "ruling")
            .with(holding(id, text_field(form, "Reason or note (optional)")))
            .with(answers),
    )
}

/// A plan as it is drawn. It has fields only while it is `asked`.
struct Sheet<'a> {
    sheet: &'a PlanLayout,
    form: &'a str,
    asked: Option<QuestionId>,
}

impl Sheet<'_> {
    fn rows(&self, response: &str, scene: &Scene<'_>) -> Vec<(&'static str, Element)> {
        let PlanLayout { plan, amendments, .. } = self.sheet;
        let relations =
            plan.data_model.relations.iter().map(|it| {
                el("div", "muted").with(format!("{} → {}  {}", it.from, it.to, it.label))
            });
        let comments = amendments.comments.iter().map(|(item, words)| {
            el("p", "words").with(span("muted", &format!("{}: ", plan.describe(item)))).with(words)
        });
        // A dropped task can be brought back with a tap, so its commands are shown too.
        let undropped = PlanLayout::of(plan, &[], &[], &self.sheet.own_checks, None);
        let commands = if self.asked.is_some() { &undropped } else { self.sheet }.commands();
        let sections: [(_, Vec<_>); 7] = [
            (
                Layer::Data.name(),
                plan.data_model
                    .entities
                    .iter()
                    .map(|it| self.entity(it))
                    .chain(relations)
                    .collect(),
            ),
            (Layer::Ui.name(), plan.ui.iter().map(|it| self.sketch(it)).collect()),
            (
                Layer::Flow.name(),
                Vec::from_iter((!plan.flow.nodes.is_empty()).then(|| self.flow())),
            ),
            (Layer::Files.name(), plan.tasks.iter().map(|it| self.task(it)).collect()),
            ("You say", comments.collect()),
            (
                "Runs",
                commands.iter().map(|(line, item)| self.command(line, item.as_ref())).collect(),
            ),
            (
                "Decide",
                amendments.apply(plan).decisions.iter().map(|it| self.decision(it)).collect(),
            ),
        ];
        let sections =
            sections.into_iter().filter(|(_, parts)| !parts.is_empty()).map(|(title, parts)| {
                let section = el("section", "card layer").flag("data-to-read", title == "Runs");
                (title, section.with(el("h3", "").with(title)).with_all(parts))
            });
        [("head", self.head(response, scene))].into_iter().chain(sections).collect()
    }

    fn head(&self, response: &str, scene: &Scene<'_>) -> Element {
        let sheet = self.sheet;
        let is_cut_off = !scene.is_running
            && matches!(&sheet.standing, PlanStatus::Approved(it) if it.ending.is_none());
        let summary = match is_cut_off {
            true => el("p", "warning").with("■ approved, and not finished"),
            false => paragraph(&sheet.summary()),
        };
        let remark = (!response.is_empty())
            .then(|| el("p", "prompt").with(el("b", "").with("The model: ")).with(response));
        // A plan that is only taken up again is no revision.
        let is_revised = remark.is_some()
            || sheet
                .revision
                .as_ref()
                .is_some_and(|it| !it.differs.is_empty() || !it.gone.is_empty());
        let warnings = sheet
            .current_warnings()
            .into_iter()
            .map(|words| el("p", "warning").with(format!("! {words}")));
        el("div", "")
            .with(el("h2", "").with(&sheet.plan.goal).with_all(self.mark(Item::Goal)))
            .with(summary)
            .with_all(remark)
            .with_all(sheet.revision_summary().filter(|_| is_revised).as_ref().map(paragraph))
            .with_all(warnings)
    }

    /// `None` unless the last revision has changed `item`.
    fn mark(&self, item: Item) -> Option<Element> {
        self.sheet.revision.as_ref()?.differs.contains(&item).then(|| span("revised", "» revised"))
    }

    fn row(&self, item: Item, change: Option<Change>, name: Element) -> Element {
        el("div", "row").with(change_sign(change)).with(name).with_all(self.mark(item))
    }

    fn entity(&self, Entity { name, change, fields }: &Entity) -> Element {
        let fields = fields.iter().map(|it| {
            let item = Item::Field { entity: name.clone(), name: it.name.clone() };
            self.row(item, it.change, span("grow path", &it.name)).with(span("muted", &it.kind))
        });
        let title = self.row(Item::Entity(name.clone()), *change, el("b", "grow").with(name));
        el("div", "").with(title).with(el("div", "parts").with_all(fields))
    }

    fn sketch(&self, Sketch { title, change, sketch }: &Sketch) -> Element {
        let title = self.row(Item::Screen(title.clone()), *change, el("b", "grow").with(title));
        el("div", "").with(title).with(scroller("pre", "").with(sketch))
    }

    /// The flow diagram, as the workbench draws it.
    fn flow(&self) -> Element {
        let rows = self.sheet.bounded_layer(Layer::Flow, COLUMNS).lines();
        scroller("pre", "diagram").with_all(
            rows.iter()
                .take(MAX_FLOW_ROWS)
                .map(|row| el("div", "").with_all(spans(row)).with("\n")),
        )
    }

    fn task(&self, task: &Task) -> Element {
        let after = (!task.after.is_empty())
            .then(|| span("aside", &format!("after {}", task.after.join(", "))));
        let title = el("summary", "row")
            .with(el("b", "grow").with(format!("{}: {}", task.id, task.title)))
            .with_all(self.mark(Item::Task(task.id.clone())))
            .with_all(after);
        let brief = self
            .sheet
            .brief(task)
            .iter()
            .fold(el("p", "words"), |all, line| all.with_all(spans(line)).with("\n"));
        let fields = self.asked.into_iter().flat_map(|id| {
            let is_dropped = self.sheet.amendments.dropped.contains(&task.id);
            let drop = holding(id, checkbox(self.form, &drop_field(&task.id), is_dropped));
            let comment = named_text_field(
                self.form,
                &comment_field(task),
                &format!("Comment on {}", task.id),
            );
            [labelled(drop, "Drop this task, and those that need it"), holding(id, comment)]
        });
        let files = task.files.iter().map(|it| {
            let item = Item::File { task: task.id.clone(), path: it.path.clone() };
            self.row(item, it.change, span("grow path", &it.path)).with(span("muted", &it.why))
        });
        self.struck_with([task].into_iter(), el("div", "task"))
            .with(el("details", "").with(title).with(brief).with_all(fields))
            .with(el("div", "parts").with_all(files))
    }

    fn command(&self, line: &Line, item: Option<&Item>) -> Element {
        let PlanLayout { plan, own_checks, .. } = self.sheet;
        let owners = plan.tasks.iter().filter(|task| match item {
            Some(Item::Check(check)) => {
                task.checks.contains(check)
                    && !plan.checks.contains(check)
                    && !own_checks.contains(check)
            }
            _ => false,
        });
        self.struck_with(owners, el("pre", "wrap").with_all(spans(line)))
    }

    /// Has the script strike `element` out once all of `tasks` are dropped, or need a task that is.
    fn struck_with<'t>(&self, tasks: impl Iterator<Item = &'t Task>, element: Element) -> Element {
        let fields = |task: &Task| {
            let mut needed = IndexSet::from([&task.id]);
            for at in 0.. {
                let Some(id) = needed.get_index(at).copied() else { break };
                needed.extend(
                    self.sheet.plan.tasks.iter().filter(|it| it.id == *id).flat_map(|it| &it.after),
                );
            }
            Vec::from_iter(needed.into_iter().map(|id| Fields::name(self.form, &drop_field(id))))
        };
        let groups = Vec::from_iter(tasks.filter(|_| self.asked.is_some()).map(fields));
        if groups.is_empty() {
            element
        } else {
            element.set("data-struck-by", json!(groups).to_string())
        }
    }

    fn decision(&self, decision: &Decision) -> Element {
        let Decision { question, options, recommended } = decision;
        let legend =
            el("legend", "").with(question).with_all(self.mark(Item::Decision(question.clone())));
        let all = el("fieldset", "").with(legend);
        let Some(id) = self.asked else { return all.with(el("b", "").with(decision.chosen())) };
        all.with_all(options.iter().enumerate().map(|(index, option)| {
            labelled(
                holding(
                    id,
                    radio(self.form, &choice_field(decision), option, index == *recommended),
                ),
                option,
            )
        }))
    }
}

fn paragraph(line: &Line) -> Element {
    el("p", "").with_all(spans(line))
}
