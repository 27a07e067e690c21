//! Notices an agent that makes the same failing call again and again.

use std::collections::{HashMap, HashSet};

use crate::protocol::ToolCall;

pub const WARN_AT: u32 = 3;
pub const STOP_AT: u32 = 5;

#[derive(Default)]
pub struct Repeats {
    failures: HashMap<(String, String), u32>,
    /// Within one reply the model has seen no result, so a second time does not count.
    in_this_reply: HashSet<(String, String)>,
    commands: HashSet<String>,
    idle_replies: u32,
}

impl Repeats {
    /// How often this very call has now failed with nothing changed in between.
    pub fn failed(&mut self, call: &ToolCall) -> u32 {
        let arguments = call
            .parsed_arguments()
            .map_or_else(|_| call.arguments.clone(), |json| json.to_string());
        let key = (call.name.clone(), arguments);
        let count = self.failures.entry(key.clone()).or_default();
        *count += u32::from(self.in_this_reply.insert(key));
        *count
    }

    /// Whether this reply and the one before it were both idle.
    pub fn keeps_idling(&mut self, idle: bool) -> bool {
        self.idle_replies = if idle { self.idle_replies + 1 } else { 0 };
        self.idle_replies > 1
    }

    pub fn next_reply(&mut self) {
        self.in_this_reply.clear();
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
