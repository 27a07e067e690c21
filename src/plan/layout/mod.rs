//! Draws a plan for review: an overview that fits one screen, and each layer in full.
//!
//! Each layer offers several variants, from its whole diagram down to one line. The overview picks
//! the combination that fits and loses the least.

mod arrange;
mod data;
mod files;
mod flow;
mod frame;
mod marks;
mod prose;
mod sketches;
mod variant;

#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use self::data::DataLayer;
use self::files::FilesLayer;
use self::flow::FlowLayer;
use self::marks::Marks;
use self::sketches::UiLayer;
use self::variant::Variant;
use super::{Amendments, Drift, Estimate, Item, Plan, Revision, Task};
use crate::diagram::{Canvas, Ink, Line};

pub type Picture = Canvas<Item>;

/// About what can be read in half a minute.
const MAX_WORDS: usize = 150;
/// The layers get at least this many words, however many the decisions and warnings take.
const MIN_LAYER_WORDS: usize = 80;
const PRINTED_COLUMNS: usize = 100;
/// A wider diagram would wrap in any terminal, so it is printed as a list.
const MAX_PRINTED_COLUMNS: usize = 200;

#[derive(Default)]
pub struct PlanLayout {
    pub plan: Plan,
    pub warnings: Vec<String>,
    /// The planned paths that the warnings are about. A short list shows them first.
    pub warned_paths: Vec<String>,
    /// The user's own checks, which run beside the plan's.
    pub own_checks: Vec<String>,
    pub estimate: Option<Estimate>,
    pub revision: Option<Revision>,
    pub amendments: Amendments,
    pub standing: PlanStatus,
}

#[derive(Default)]
pub enum PlanStatus {
    Draft,
    #[default]
    Proposed,
    Rejected,
    /// The user has asked for a revision.
    SentBack,
    Approved(PlanProgress),
}

#[derive(Default)]
pub struct PlanProgress {
    /// The files that have changed since the approval, where that is known.
    pub changed: Option<Vec<String>>,
    /// Whether each check passed when it last ran.
    pub checks: BTreeMap<String, bool>,
    /// How the last turn of the work ended, unless another is under way.
    pub ending: Option<Line>,
    /// True once the agent has stopped by itself, so that untouched files count as drift.
    pub is_over: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Layer {
    Data,
    Ui,
    Flow,
    Files,
}

impl Layer {
    pub const ALL: [Self; 4] = [Self::Data, Self::Ui, Self::Flow, Self::Files];

    /// The name, after the key that opens the layer.
    pub fn title(self) -> &'static str {
        ["1 Data", "2 UI", "3 Flow", "4 Files"][self as usize]
    }

    pub fn name(self) -> &'static str {
        self.title().trim_start_matches(|it: char| !it.is_alphabetic())
    }
}

pub struct Overview {
    /// Taller than requested only if even one line for each part does not fit.
    pub picture: Picture,
    /// True if the picture shows every warning, decision and command in full.
    pub is_complete: bool,
}

impl PlanLayout {
    pub fn of(
        plan: &Plan,
        warnings: &[String],
        warned_paths: &[String],
        own_checks: &[String],
        estimate: Option<&Estimate>,
    ) -> Self {
        let (warnings, own_checks) = (warnings.to_vec(), own_checks.to_vec());
        Self {
            plan: plan.clone(),
            warnings,
            warned_paths: warned_paths.to_vec(),
            own_checks,
            estimate: estimate.cloned(),
            ..Self::default()
        }
    }

    pub fn overview(&self, width: usize, height: usize) -> Overview {
        let (mut picture, has_all_warnings) = frame::heading(self, width, Some(height));
        let (commands, has_all_commands) = frame::commands(self, width, (height / 7).clamp(2, 6));
        // The parts' shares exceed the height, so the decisions leave a row for each layer.
        let left = height.saturating_sub(picture.height + commands.height + Layer::ALL.len());
        let (decisions, has_all_decisions) = frame::decisions(self, width, left.min(height / 3));
        let fixed = [&picture, &decisions, &commands];
        let limits = arrange::SizeLimits {
            width,
            height: height.saturating_sub(fixed.iter().map(|part| part.height).sum()),
            words: MAX_WORDS
                .saturating_sub(fixed.iter().map(|part| part.words()).sum())
                .max(MIN_LAYER_WORDS),
        };
        let untouched = if let PlanStatus::Draft = self.standing { "…" } else { "no change" };
        let layers =
            arrange::arrange(&Layer::ALL.map(|layer| self.variants(layer)), limits, untouched);
        [layers, decisions, commands].iter().for_each(|part| picture.append(0, part));
        Overview { picture, is_complete: has_all_warnings && has_all_decisions && has_all_commands }
    }

    /// Draws one layer in full, so a diagram may be wider than `width`.
    pub fn layer(&self, layer: Layer, width: usize) -> Picture {
        match layer {
            Layer::Data => self.data().whole(width),
            Layer::Ui => self.ui().whole(width),
            Layer::Flow => self.flow().whole(width),
            Layer::Files => FilesLayer::new(self).whole(width),
        }
    }

    /// Like [`Self::layer`], but a diagram that is far too wide becomes a list.
    pub fn bounded_layer(&self, layer: Layer, width: usize) -> Picture {
        let body = self.layer(layer, width);
        match layer {
            Layer::Data if body.width > MAX_PRINTED_COLUMNS => self.data().list().whole(),
            Layer::Flow if body.width > MAX_PRINTED_COLUMNS => self.flow().list().whole(),
            Layer::Data | Layer::Ui | Layer::Flow | Layer::Files => body,
        }
    }

    /// Draws everything around the layers, uncut. The commands come last.
    pub fn details(&self, width: usize, height: usize) -> Picture {
        let mut picture = frame::heading(self, width, None).0;
        for part in [frame::decisions(self, width, usize::MAX).0, frame::comments(self, width)] {
            picture.append_apart(0, &part);
        }
        let rows = height.saturating_sub(picture.height + 1);
        picture.append_apart(0, &frame::all_commands(self, width, rows));
        picture
    }

    /// The plan's size and estimate, or else how it stands.
    pub fn summary(&self) -> Line {
        frame::summary_line(self, true)
    }

    /// What differs from the last plan.
    pub fn revision_summary(&self) -> Option<Line> {
        frame::revision_line(self, false)
    }

    /// The plan's warnings before approval, and its drift afterwards.
    pub fn current_warnings(&self) -> Vec<String> {
        let PlanStatus::Approved(progress) = &self.standing else { return self.warnings.clone() };
        let mut drift = self.drift().unwrap_or_default();
        drift.untouched.retain(|_| progress.is_over);
        drift.warnings()
    }

    /// Every command that approving the plan allows, each with its sign.
    pub fn commands(&self) -> Vec<(Line, Option<Item>)> {
        frame::command_lines(self)
    }

    /// How many of the planned paths the work has touched, and how many there are.
    pub fn files_done(&self) -> Option<(usize, usize)> {
        let (all, drift) = (self.plan.paths().len(), self.drift()?);
        (all > 0).then(|| (all - drift.untouched.len(), all))
    }

    /// The lines of a task's brief. In a revision, the words that changed are marked.
    pub fn brief(&self, task: &Task) -> Vec<Line> {
        let reworded = self.revision.as_ref().and_then(|it| it.briefs.get(&task.id)).cloned();
        reworded.unwrap_or_else(|| task.brief.lines().map(|it| Line::new(it, Ink::Muted)).collect())
    }

    /// Whether the router has several models to choose from.
    pub fn is_routed(&self) -> bool {
        self.estimate.iter().flat_map(|it| &it.tasks).any(|task| task.route.is_some())
    }

    pub fn to_text(&self) -> String {
        let mut picture = Picture::default();
        let goal = Line::new("Plan: ", Ink::Plain).with(&self.plan.goal, Ink::Plain);
        let warnings =
            self.warnings.iter().map(|text| Line::new("! ", Ink::Plain).with(text, Ink::Plain));
        let estimate = self
            .estimate
            .iter()
            .map(|it| Line::new(&format!("Estimate: {}", it.words()), Ink::Plain));
        [goal]
            .into_iter()
            .chain(estimate)
            .chain(warnings)
            .for_each(|line| picture.add_row(0, line, None));
        for layer in Layer::ALL {
            let body = self.bounded_layer(layer, PRINTED_COLUMNS);
            let remark = if body.height == 0 { "  no change" } else { "" };
            picture.add_row(0, Line::new(layer.title(), Ink::Plain).with(remark, Ink::Plain), None);
            picture.append(1, &body);
        }
        picture.append(0, &frame::decisions(self, PRINTED_COLUMNS, usize::MAX).0);
        picture.append(0, &frame::all_commands(self, usize::MAX, usize::MAX));
        picture.to_text()
    }

    /// A layer's variants. Empty if the plan does not touch the layer.
    fn variants(&self, layer: Layer) -> Vec<Variant> {
        match layer {
            Layer::Data => self.data().variants(),
            Layer::Ui => self.ui().variants(),
            Layer::Flow => self.flow().variants(),
            Layer::Files => FilesLayer::new(self).variants(),
        }
    }

    fn drift(&self) -> Option<Drift> {
        let PlanStatus::Approved(progress) = &self.standing else { return None };
        Some(Drift::of(&self.plan, progress.changed.as_ref()?))
    }

    fn marks(&self) -> Marks<'_> {
        Marks::new(self.revision.as_ref(), &self.amendments.comments)
    }

    fn data(&self) -> DataLayer<'_> {
        DataLayer { model: &self.plan.data_model, marks: self.marks() }
    }

    fn ui(&self) -> UiLayer<'_> {
        UiLayer { sketches: &self.plan.ui, marks: self.marks() }
    }

    fn flow(&self) -> FlowLayer<'_> {
        FlowLayer { flow: &self.plan.flow, marks: self.marks() }
    }
}

fn arrow(label: &str) -> String {
    if label.is_empty() { "─▶".to_owned() } else { format!("─{label}─▶") }
}

/// Formats outgoing edges for a list. Commas keep several from reading as a chain.
fn exits<'a>(all: impl Iterator<Item = (&'a str, String)>) -> Line {
    let all: Vec<_> = all.map(|(label, target)| format!(" {} {target}", arrow(label))).collect();
    Line::new(&all.join(","), Ink::Muted)
}

/// The first picture that fits `width`, or else the narrowest.
fn first_to_fit<const N: usize>(pictures: [Picture; N], width: usize) -> Picture {
    pictures.into_iter().min_by_key(|picture| picture.width.max(width)).unwrap_or_default()
}
