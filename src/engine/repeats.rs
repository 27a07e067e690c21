//! Notices an agent that makes the same failing call again and again.

use std::collections::{HashMap, HashSet};

use crate::protocol::ToolCall;

pub const WARN_AT: u32 = 3;
pub const STOP_AT: u32 = 5;

#[derive(Default)]
pub struct Repeats {
    failures: HashMap<(String, String), u32>,
    commands: HashSet<String>,
}

impl Repeats {
    /// How often this very call has now failed with nothing changed in between.
    pub fn failed(&mut self, call: &ToolCall) -> u32 {
        let arguments = call
            .parsed_arguments()
            .map_or_else(|_| call.arguments.clone(), |json| json.to_string());
        let count = self.failures.entry((call.name.clone(), arguments)).or_default();
        *count += 1;
        *count
    }

    /// A command that succeeds may have mended something, such as by installing it; but not one
    /// that is itself part of the loop.
    pub fn ran(&mut self, command: &str) {
        if self.commands.insert(command.to_owned()) {
            self.something_changed();
        }
    }

    /// After a change, the same call can well have another result.
    pub fn something_changed(&mut self) {
        self.failures.clear();
    }
}
