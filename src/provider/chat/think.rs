//! Separates reasoning that a server left in the text, between `<think>` tags at its start.

use crate::protocol::Delta;

pub const OPEN: &str = "<think>";
pub const CLOSE: &str = "</think>";

#[derive(Default)]
pub struct ThinkTags {
    state: TagState,
    /// Text that may turn out to be the start of a tag.
    held: String,
}

#[derive(Default, PartialEq)]
enum TagState {
    #[default]
    Start,
    Inside,
    JustClosed,
    Answer,
}

impl ThinkTags {
    pub fn push(&mut self, text: &str) -> Vec<Delta> {
        self.held.push_str(text);
        let mut deltas = Vec::new();
        if self.state == TagState::Start {
            if let Some(rest) = self.held.trim_start().strip_prefix(OPEN) {
                self.held = rest.to_owned();
                self.state = TagState::Inside;
            } else if !OPEN.starts_with(self.held.trim_start()) {
                self.state = TagState::Answer;
            }
        }
        if self.state == TagState::Inside {
            if let Some((thought, rest)) = self.held.split_once(CLOSE) {
                deltas.push(Delta::Reasoning(thought.to_owned()));
                self.held = rest.to_owned();
                self.state = TagState::JustClosed;
            } else {
                let partial_tag =
                    self.held.rfind('<').filter(|at| CLOSE.starts_with(&self.held[*at..]));
                let sure = partial_tag.unwrap_or(self.held.len());
                deltas.push(Delta::Reasoning(self.held.drain(..sure).collect()));
            }
        }
        if self.state == TagState::JustClosed && !self.held.trim_start().is_empty() {
            self.held = self.held.trim_start().to_owned();
            self.state = TagState::Answer;
        }
        if self.state == TagState::Answer {
            deltas.push(self.finish());
        }
        deltas
    }

    pub fn finish(&mut self) -> Delta {
        let held = std::mem::take(&mut self.held);
        match self.state {
            TagState::Inside => Delta::Reasoning(held),
            TagState::JustClosed => Delta::Text(String::new()),
            TagState::Start | TagState::Answer => Delta::Text(held),
        }
    }
}
