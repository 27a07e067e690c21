//! A plan: what will change, in layers from the abstract to the concrete.
//!
//! These types are the schema of `propose_plan`, so the model reads the comments on fields.

mod outline;

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use outline::Row;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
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
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DataModel {
    pub entities: Vec<Entity>,
    pub relations: Vec<Edge>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Entity {
    pub name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<Change>,
    pub fields: Vec<Field>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Field {
    pub name: String,
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<Change>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Sketch {
    pub title: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<Change>,
    /// A small text drawing
    pub sketch: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Flow {
    pub nodes: Vec<Node>,
    pub edges: Vec<Edge>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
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

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Edge {
    pub from: String,
    pub to: String,
    pub label: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Decision {
    pub question: String,
    pub options: Vec<String>,
    /// Index into options
    pub recommended: usize,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Task {
    pub id: String,
    pub title: String,
    #[serde(default)]
    pub brief: String,
    /// Ids of tasks that come first
    #[serde(default)]
    pub after: Vec<String>,
    #[serde(default, deserialize_with = "files_or_paths")]
    pub files: Vec<PlannedFile>,
    #[serde(default)]
    pub checks: Vec<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PlannedFile {
    pub path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub change: Option<Change>,
    #[serde(default)]
    pub why: String,
}

fn files_or_paths<'de, D: serde::Deserializer<'de>>(from: D) -> Result<Vec<PlannedFile>, D::Error> {
    let file = |value| match value {
        serde_json::Value::String(path) => Ok(PlannedFile { path, ..PlannedFile::default() }),
        other => serde_json::from_value(other).map_err(serde::de::Error::custom),
    };
    Vec::deserialize(from)?.into_iter().map(file).collect()
}

impl Plan {
    /// Every command that approving this plan lets Reins run, each once.
    pub fn all_checks(&self) -> Vec<String> {
        let mut seen = HashSet::new();
        let checks = self.tasks.iter().flat_map(|task| &task.checks).chain(&self.checks);
        checks.filter(|check| !check.trim().is_empty() && seen.insert(*check)).cloned().collect()
    }

    /// Why this plan cannot be shown to the user, in words for the model that wrote it.
    pub fn faults(&self) -> Vec<String> {
        let mut faults = Vec::new();
        if self.goal.trim().is_empty() {
            faults.push("the goal is empty".to_owned());
        }
        let mut tasks = HashSet::new();
        for task in self.tasks.iter().filter(|task| !tasks.insert(&task.id)) {
            faults.push(format!("two tasks have the id {:?}", task.id));
        }
        for task in &self.tasks {
            for unknown in task.after.iter().filter(|id| !tasks.contains(id)) {
                faults
                    .push(format!("task {:?} comes after {unknown:?}, which is no task", task.id));
            }
        }
        let nodes: HashSet<_> = self.flow.nodes.iter().map(|node| &node.id).collect();
        let ends = self.flow.edges.iter().flat_map(|edge| [&edge.from, &edge.to]);
        for unknown in ends.filter(|id| !nodes.contains(id)) {
            faults.push(format!("a flow edge names {unknown:?}, which is no node"));
        }
        for decision in self.decisions.iter().filter(|d| d.recommended >= d.options.len()) {
            faults
                .push(format!("decision {:?} recommends no option of its own", decision.question));
        }
        for check in self.all_checks().iter().filter(|check| cannot_fail(check)) {
            faults.push(format!("the end of the check {check:?} hides its exit code"));
        }
        faults
    }
}

/// Models trim output by habit, as in `pytest | tail`, and such a line always succeeds.
fn cannot_fail(check: &str) -> bool {
    let last = check.rsplit_once('|').and_then(|(_, last)| last.split_whitespace().next());
    matches!(last, Some("tail" | "head" | "tee" | "cat" | "true" | "echo"))
        && !check.contains("pipefail")
        && !check.contains("exit ")
}
