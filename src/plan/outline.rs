//! A plan as titled lists of rows, which every front end shows in the same order.

use std::collections::HashMap;

use super::{Change, Edge, Plan};
use crate::text::{pad, width};

/// Wider than this, one long name would push every other row's detail off the screen.
const WIDEST_COLUMN: usize = 36;

pub struct Section {
    pub title: &'static str,
    /// Empty for a layer that the plan does not touch.
    pub rows: Vec<Row>,
}

pub struct Row {
    pub change: Option<Change>,
    pub text: String,
    /// Follows `text`, less prominently.
    pub detail: String,
}

fn row(change: Option<Change>, text: impl Into<String>, detail: impl Into<String>) -> Row {
    Row { change, text: text.into(), detail: detail.into() }
}

fn column<'a>(texts: impl Iterator<Item = &'a String>) -> usize {
    texts.map(|text| width(text)).max().unwrap_or(0).min(WIDEST_COLUMN)
}

impl Plan {
    /// The four layers, always; then the decisions and the checks, if there are any.
    pub fn outline(&self) -> Vec<Section> {
        let layers = [
            ("1 Data", self.data_rows()),
            ("2 UI", self.ui_rows()),
            ("3 Flow", self.flow_rows()),
            ("4 Files", self.file_rows()),
        ];
        let checks = self.all_checks().into_iter().map(|check| row(None, format!("$ {check}"), ""));
        let extras = [("Decisions", self.decision_rows()), ("Done when", checks.collect())];
        let extras = extras.into_iter().filter(|(_, rows)| !rows.is_empty());
        layers.into_iter().chain(extras).map(|(title, rows)| Section { title, rows }).collect()
    }

    fn data_rows(&self) -> Vec<Row> {
        let mut rows = Vec::new();
        for entity in &self.data_model.entities {
            rows.push(row(entity.change, &entity.name, ""));
            let names = column(entity.fields.iter().map(|field| &field.name));
            for field in &entity.fields {
                rows.push(row(field.change, format!("  {}", pad(&field.name, names)), &field.kind));
            }
        }
        let relations = self.data_model.relations.iter();
        rows.extend(relations.map(|r| row(None, format!("{} ── {}", r.from, r.to), &r.label)));
        rows
    }

    fn ui_rows(&self) -> Vec<Row> {
        let mut rows = Vec::new();
        for screen in &self.ui {
            rows.push(row(screen.change, &screen.title, ""));
            rows.extend(screen.sketch.lines().map(|line| row(None, format!("  {line}"), "")));
        }
        rows
    }

    fn flow_rows(&self) -> Vec<Row> {
        let nodes = &self.flow.nodes;
        let names: HashMap<&str, &str> = (nodes.iter())
            .map(|node| (&*node.id, if node.label.is_empty() { &*node.id } else { &*node.label }))
            .collect();
        let name = |id: &str| names.get(id).copied().unwrap_or_default();
        let mut exits: HashMap<&str, Vec<&Edge>> = HashMap::new();
        for edge in &self.flow.edges {
            exits.entry(&edge.from).or_default().push(edge);
        }
        let mut rows = Vec::new();
        for (index, node) in nodes.iter().enumerate() {
            let glyph = if node.kind.as_deref() == Some("branch") { '◇' } else { '•' };
            let exits = exits.remove(&*node.id).unwrap_or_default();
            let next = nodes.get(index + 1).map(|next| &next.id);
            let falls_through =
                matches!(exits[..], [e] if e.label.is_empty() && Some(&e.to) == next);
            let arrow = if falls_through { "↓" } else { "" };
            rows.push(row(node.change, format!("{glyph} {}", name(&node.id)), arrow));
            for edge in exits.into_iter().filter(|_| !falls_through) {
                let exit = format!("{} → {}", edge.label, name(&edge.to));
                rows.push(row(None, format!("    {}", exit.trim_start()), ""));
            }
        }
        rows
    }

    fn file_rows(&self) -> Vec<Row> {
        let paths = column(self.tasks.iter().flat_map(|task| &task.files).map(|file| &file.path));
        let mut rows = Vec::new();
        for task in &self.tasks {
            let after = match task.after.join(", ") {
                ids if ids.is_empty() => ids,
                ids => format!("after {ids}"),
            };
            rows.push(row(None, format!("{}: {}", task.id, task.title), after));
            for file in &task.files {
                rows.push(row(file.change, format!("  {}", pad(&file.path, paths)), &file.why));
            }
        }
        rows
    }

    fn decision_rows(&self) -> Vec<Row> {
        let rows = self.decisions.iter().map(|decision| {
            let mut others = decision.options.clone();
            let index = decision.recommended;
            let chosen = if index < others.len() { others.remove(index) } else { String::new() };
            let others = if others.is_empty() {
                String::new()
            } else {
                format!("rather than {}", others.join(", "))
            };
            row(None, format!("{} → {chosen}", decision.question), others)
        });
        rows.collect()
    }
}
