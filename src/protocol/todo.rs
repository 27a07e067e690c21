//! An agent's to-do list. It is the agent's own claim, so no verdict depends on it. Its JSON is a
//! stored format.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Record;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TodoList {
    pub items: Vec<TodoItem>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TodoItem {
    pub text: String,
    #[serde(default)]
    pub status: TodoStatus,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TodoStatus {
    #[default]
    Pending,
    InProgress,
    Completed,
    Cancelled,
}

impl TodoStatus {
    pub fn is_open(self) -> bool {
        matches!(self, Self::Pending | Self::InProgress)
    }

    /// A box, since a tick is for what Reins has checked.
    pub fn mark(self) -> &'static str {
        match self {
            Self::Pending => "[ ]",
            Self::InProgress => "[>]",
            Self::Completed => "[x]",
            Self::Cancelled => "[-]",
        }
    }
}

impl TodoList {
    /// Folds in one of the agent's records. A list outlasts a turn only if it has open items.
    pub fn apply(&mut self, record: &Record) {
        match record {
            Record::Todo(list) => self.clone_from(list),
            Record::Restarted => self.items.clear(),
            Record::TurnEnd(_) if self.current().is_none() => self.items.clear(),
            _ => {}
        }
    }

    /// The item in progress, or else the next one.
    pub fn current(&self) -> Option<&TodoItem> {
        self.current_index().map(|index| &self.items[index])
    }

    fn current_index(&self) -> Option<usize> {
        let first = |status| self.items.iter().position(|item| item.status == status);
        first(TodoStatus::InProgress).or_else(|| first(TodoStatus::Pending))
    }

    pub fn open_texts(&self) -> Vec<String> {
        self.items.iter().filter(|it| it.status.is_open()).map(|it| it.text.clone()).collect()
    }

    /// At most `count` items around the current one.
    pub fn window(&self, count: usize) -> &[TodoItem] {
        let (length, count) = (self.items.len(), count.min(self.items.len()));
        let before = usize::from(count > 2);
        let start = self.current_index().unwrap_or(length).saturating_sub(before);
        &self.items[start.min(length - count)..][..count]
    }

    /// Such as `1 of 3 done`. Cancelled items do not count.
    pub fn progress(&self) -> String {
        let count = |status| self.items.iter().filter(|item| item.status == status).count();
        let wanted = self.items.len() - count(TodoStatus::Cancelled);
        format!("{} of {wanted} done", count(TodoStatus::Completed))
    }

    /// A line for each item.
    pub fn to_text(&self) -> String {
        let lines = self.items.iter().map(|item| format!("{} {}", item.status.mark(), item.text));
        lines.collect::<Vec<_>>().join("\n")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_window_of_any_size_holds_the_current_item() {
        for (current, count) in (0..6).flat_map(|at| (0..8).map(move |count| (at, count))) {
            let item = |at: usize| TodoItem {
                text: at.to_string(),
                status: if at == current { TodoStatus::InProgress } else { TodoStatus::Pending },
            };
            let list = TodoList { items: (0..6).map(item).collect() };
            assert_eq!(list.window(count).len(), count.min(6));
            assert_eq!(list.window(count).contains(&item(current)), count > 0);
        }
        assert!(TodoList::default().window(3).is_empty());
    }
}
