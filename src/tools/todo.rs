//! The `todo` tool: each call gives the agent's whole list.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::protocol::{TodoItem, TodoList};

const MAX_ITEMS: usize = 50;
const MAX_ITEM_BYTES: usize = 500;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Todo {
    items: Vec<TodoItem>,
}

impl Todo {
    /// The list, with each item on one line.
    pub fn into_list(self) -> Result<TodoList, String> {
        let Self { mut items } = self;
        if items.len() > MAX_ITEMS {
            return Err(format!("the list has over {MAX_ITEMS} items"));
        }
        for (index, TodoItem { text, .. }) in items.iter_mut().enumerate() {
            *text = text.split_whitespace().collect::<Vec<_>>().join(" ");
            if text.is_empty() {
                return Err(format!("items[{index}] has no text"));
            } else if text.len() > MAX_ITEM_BYTES {
                return Err(format!("items[{index}] is over {MAX_ITEM_BYTES} bytes"));
            }
        }
        Ok(TodoList { items })
    }
}
