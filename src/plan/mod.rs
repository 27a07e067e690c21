//! A plan: what will change, in layers from the abstract to the concrete.
//!
//! These types are the schema of `propose_plan`, so the model reads the comments on fields.

mod amend;
mod estimate;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod item;
pub mod layout;
mod length;
pub mod markdown;
mod rating;
mod read;
mod reworded;
mod schedule;
mod scope;
mod validate;

use std::collections::{BTreeSet, HashSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use amend::Amendments;
pub use estimate::{Estimate, EstimateRange, TaskEstimate};
pub use item::{Item, Revision};
pub use rating::{Dial, Difficulty, Level};
pub use read::MAX_FILE_BYTES;
pub use schedule::{Schedule, TaskState};
pub use scope::{Drift, Pattern, is_lock_file};
pub use validate::cannot_fail;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Plan {
    /// One sentence
    pub goal: String,
    #[serde(default)]
    pub data_model: DataModel,
    #[serde(default)]
    pub ui: Vec<Sketch>,
    #[serde(default)]
    pub flow: Flow,
    /// Choices you made for the user
    #[serde(default)]
    pub decisions: Vec<Decision>,
    #[serde(default)]
    pub tasks: Vec<Task>,
    /// Commands that pass once the work is done
    #[serde(default)]
    pub checks: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    Added,
    Modified,
    Removed,
}

impl Change {
    pub fn between(existed: bool, exists: bool) -> Self {
        match (existed, exists) {
            (false, _) => Self::Added,
            (true, true) => Self::Modified,
            (true, false) => Self::Removed,
        }
    }

    /// The glyph that repeats what the colour says.
    pub fn sign(change: Option<Self>) -> char {
        match change {
            Some(Self::Added) => '+',
            Some(Self::Modified) => '~',
            Some(Self::Removed) => '-',
            None => ' ',
        }
    }

    fn signed(change: Option<Self>, text: &str) -> String {
        format!("{} {text}", Self::sign(change)).trim_start().to_owned()
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DataModel {
    pub entities: Vec<Entity>,
    pub relations: Vec<Edge>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Entity {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<Change>,
    pub fields: Vec<Field>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Field {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<Change>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Sketch {
    pub title: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<Change>,
    /// A text drawing, up to 40 by 6
    pub sketch: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Flow {
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Node {
    pub id: String,
    pub label: String,
    /// "branch" for a condition
    #[serde(skip_serializing_if = "Option::is_none")]
    pub kind: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<Change>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Edge {
    pub from: String,
    pub to: String,
    pub label: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Decision {
    pub question: String,
    pub options: Vec<String>,
    /// Index into options
    pub recommended: usize,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Task {
    pub id: String,
    pub title: String,
    #[serde(default)]
    pub brief: String,
    /// Ids of tasks that come first
    #[serde(default)]
    pub after: Vec<String>,
    #[serde(default)]
    pub files: Vec<PlannedFile>,
    #[serde(default)]
    pub checks: Vec<String>,
    /// The chance of each
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<rating::Chances>")]
    pub difficulty: Option<serde_json::Value>,
    /// Things that one task at a time can use, such as a GPU
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resources: Vec<String>,
    /// Overrides the session's dial. Only the user sets it, so it is not in the model's schema.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub dial: Option<Dial>,
    /// The model that does the task. As with the dial, only the user sets it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub model: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PlannedFile {
    pub path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<Change>,
    #[serde(default)]
    pub why: String,
}

impl Plan {
    /// The errors that make the plan unusable.
    pub fn validation_errors(&self) -> Vec<String> {
        validate::errors(self)
    }

    /// The errors that make a model's plan too long to read.
    pub fn length_errors(&self) -> Vec<String> {
        length::errors(self)
    }

    /// The plan as a file: Markdown if `name` ends in `.md`, else JSON.
    pub fn for_file(&self, name: &str) -> String {
        let is_markdown = name.to_lowercase().ends_with(".md");
        if is_markdown { markdown::render(self) } else { self.to_json_text() }
    }

    /// Names an item for the user, who never sees a node's id.
    pub fn describe(&self, item: &Item) -> String {
        let node =
            self.flow.nodes.iter().find(|node| matches!(item, Item::Step(id) if *id == node.id));
        node.map_or_else(|| item.to_string(), |node| format!("step “{}”", node.name()))
    }

    /// Every command that approving this plan lets Reins run, without duplicates.
    pub fn all_checks(&self) -> Vec<String> {
        let mut seen = HashSet::new();
        let checks = self.tasks.iter().flat_map(|task| &task.checks).chain(&self.checks);
        checks.filter(|check| !check.trim().is_empty() && seen.insert(*check)).cloned().collect()
    }

    /// Some models give every file an absolute path.
    pub fn make_paths_relative(&mut self, root: &str) {
        for file in self.tasks.iter_mut().flat_map(|task| &mut task.files) {
            let inside = file.path.strip_prefix(root).and_then(|rest| rest.strip_prefix('/'));
            file.path = inside.filter(|rest| !rest.is_empty()).unwrap_or(&file.path).to_owned();
        }
    }

    pub fn paths(&self) -> BTreeSet<&str> {
        self.files().map(|(_, file)| &*file.path).collect()
    }

    pub fn files(&self) -> impl Iterator<Item = (&Task, &PlannedFile)> {
        self.tasks.iter().flat_map(|task| task.files.iter().map(move |file| (task, file)))
    }
}

impl Entity {
    /// The entity's own change, or `Modified` if any of its fields changes.
    pub fn overall_change(&self) -> Option<Change> {
        let has_changed_field = self.fields.iter().any(|field| field.change.is_some());
        self.change.or(has_changed_field.then_some(Change::Modified))
    }
}

impl DataModel {
    /// The entities, plus an empty one for each existing entity that only a relation names.
    pub fn all_entities(&self) -> Vec<Entity> {
        let mut entities = self.entities.clone();
        for name in self.relations.iter().flat_map(|relation| [&relation.from, &relation.to]) {
            if entities.iter().all(|entity| entity.name != *name) {
                entities.push(Entity { name: name.clone(), ..Entity::default() });
            }
        }
        entities
    }

    fn relations_from(&self, entity: &Entity) -> impl Iterator<Item = &Edge> {
        self.relations.iter().filter(|relation| relation.from == entity.name)
    }
}

impl Node {
    pub fn name(&self) -> &str {
        if self.label.trim().is_empty() { &self.id } else { &self.label }
    }

    pub fn is_branch(&self) -> bool {
        let kind = self.kind.as_deref().unwrap_or_default();
        ["branch", "decision", "condition"].iter().any(|word| kind.eq_ignore_ascii_case(word))
    }
}

impl Task {
    /// Such as `after a, b`.
    fn after_clause(&self) -> Option<String> {
        (!self.after.is_empty()).then(|| format!("after {}", self.after.join(", ")))
    }

    /// The task's resources, normalised so that different spellings match.
    pub fn resource_names(&self) -> BTreeSet<String> {
        let names = self.resources.iter().map(|name| name.trim().to_lowercase());
        names.filter(|name| !name.is_empty()).collect()
    }

    pub fn rating(&self) -> Option<Difficulty> {
        Difficulty::read(self.difficulty.as_ref()?)
    }

    pub fn is_hard(&self) -> bool {
        self.rating().is_some_and(|it| it.likeliest() == Level::Hard)
    }

    /// The task's relative duration, from its most likely difficulty.
    pub fn effort(&self) -> u32 {
        match self.rating().map(Difficulty::likeliest) {
            Some(Level::Easy) => 1,
            Some(Level::Medium) | None => 2,
            Some(Level::Hard) => 4,
        }
    }

    /// Describes the task for a reader who does not have its plan.
    pub fn describe(&self) -> String {
        let paths: Vec<_> = self.files.iter().map(|file| file.path.clone()).collect();
        let paths = if paths.is_empty() {
            String::new()
        } else {
            format!("; {}", crate::text::some_of(&paths, 5))
        };
        format!("{} ({}{paths})", self.id, self.title)
    }
}

impl Decision {
    pub fn chosen(&self) -> &str {
        self.options.get(self.recommended).map_or("", String::as_str)
    }
}
