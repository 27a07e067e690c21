//! The items of other agents' to-do lists, in our form.

use serde_json::{Value, json};

use super::string;
use crate::protocol::is_among;

/// Claude Code and OpenCode write `content`, Codex `step`, and Gemini CLI `description`.
const TEXTS: [&str; 6] = ["text", "content", "step", "title", "task", "description"];
const STATUSES: [(&[&str], &str); 4] = [
    (&["pending", "todo", "open", "not_started", "blocked"], "pending"),
    (&["in_progress", "active", "doing"], "in_progress"),
    (&["completed", "complete", "done"], "completed"),
    (&["cancelled", "canceled", "skipped"], "cancelled"),
];

/// Keeps only each item's text and status. Ids and priorities change nothing that is shown.
pub fn rewrite_items(items: Option<&mut Value>) {
    for item in items.and_then(Value::as_array_mut).into_iter().flatten() {
        let text = string(item).or_else(|| TEXTS.iter().find_map(|name| string(&item[*name])));
        let Some(text) = text else { continue };
        let given = item["status"].as_str().unwrap_or("pending").replace([' ', '-'], "_");
        let known = STATUSES.iter().find(|(names, _)| is_among(&given, names));
        let status = known.map_or(&*given, |(_, ours)| *ours);
        *item = json!({"text": text, "status": status});
    }
}
