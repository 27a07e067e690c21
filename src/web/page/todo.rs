//! Each agent's to-do list: the main agent's above the composer, and a sub-agent's in its card.

use std::collections::HashMap;

use crate::protocol::{AgentId, Entry, TodoItem, TodoList, TodoStatus};
use crate::web::node::{Element, Patches, el, span};

/// A phone has little room. The call's line in the transcript unfolds to the whole list.
const MAX_ITEMS_SHOWN: usize = 4;

#[derive(Default)]
pub struct TodoPane {
    lists: HashMap<AgentId, TodoList>,
}

pub fn slot(agent: &AgentId) -> String {
    format!("todo {agent}")
}

impl TodoPane {
    pub fn record(&mut self, Entry { agent, record, .. }: &Entry, patches: &mut Patches) {
        let list = self.lists.entry(agent.clone()).or_default();
        let before = list.clone();
        list.apply(record);
        if *list != before {
            patches.fill(&slot(agent), render(list));
        }
    }

    pub fn clear(&mut self, patches: &mut Patches) {
        self.lists.drain().for_each(|(agent, _)| patches.clear(&slot(&agent)));
    }
}

fn render(list: &TodoList) -> Element {
    if list.items.is_empty() {
        return el("div", "");
    }
    let title =
        el("div", "row").with(el("b", "").with("To do")).with(span("muted", &list.progress()));
    let line = |TodoItem { text, status }: &TodoItem| {
        let class = match status {
            TodoStatus::Pending => "row",
            TodoStatus::InProgress => "row accent",
            TodoStatus::Completed | TodoStatus::Cancelled => "row muted",
        };
        el("div", class).with(span("path", status.mark())).with(span("grow one-line", text))
    };
    el("div", "todo").with(title).with_all(list.window(MAX_ITEMS_SHOWN).iter().map(line))
}
