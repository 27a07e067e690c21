//! How much of the model's window the context takes, and how much is left. Sizes are in tokens.

use crate::engine::agent::model::{ModelClient, ModelSelector};
use crate::engine::state::tokens;
use crate::protocol::{Message, Problem, Record, ToolSpec};
use crate::text;

/// The least that a request needs beside the system prompt and the tools, to get any work done.
pub const MIN_ROOM: usize = 400;
/// The most that the user's earlier messages may take of a fresh context.
const MAX_PAST_MESSAGES: usize = 2_000;
const MIN_OUTPUT_BYTES: usize = 330;

pub struct ContextWindow<'a> {
    model: &'a ModelClient,
}

impl<'a> ContextWindow<'a> {
    pub fn new(model: &'a ModelClient) -> Self {
        Self { model }
    }

    pub fn tools(&self) -> &[ToolSpec] {
        self.model.tools()
    }

    pub fn selector(&self) -> &ModelSelector {
        self.model.selector()
    }

    /// The most that a request may take. `None` if the model's window is unknown.
    pub fn limit(&self) -> Option<usize> {
        let choice = self.model.selector().current();
        Some(tokens::limit(choice.window()?, choice.provider.max_output()))
    }

    /// The size of the next request.
    pub fn size(&self) -> usize {
        self.model
            .log()
            .state(|state| state.counted.max(state.estimated + self.model.tool_tokens()))
    }

    /// The system prompt and the tools, which no summary makes smaller.
    fn fixed(&self) -> usize {
        let system = self.model.log().state(|it| it.messages.first().map_or(0, tokens::of_message));
        system + self.model.tool_tokens()
    }

    /// What the conversation may take by our estimate. That is less where the server counts more.
    pub fn room(&self, limit: usize) -> usize {
        let last = self.model.log().state(|state| state.last_count);
        let excess = (last.counted as f64 / (last.guessed + self.model.tool_tokens()) as f64)
            .clamp(1.0, 4.0);
        let scaled = ((limit as f64 / excess) as usize).saturating_sub(self.fixed());
        limit.saturating_sub(self.fixed()).min(scaled.max(3 * MIN_ROOM))
    }

    /// Lowers the window, after the server has called a request of `refused` tokens too long.
    pub fn learn_from_refusal(&self, refused: usize) {
        // A server that says so by mistake must not leave a window that nothing fits in.
        let least = (self.fixed() + 5 * MIN_ROOM) * 3 / 2;
        let refused = refused.min(self.model.selector().current().window().unwrap_or(usize::MAX));
        self.model.selector().set_served_window((refused / 10 * 9).max(least));
    }

    /// Cuts the middle out of a call's output that is too long for the window.
    pub fn fit_output(&self, output: String) -> String {
        let most = self.limit().map_or(usize::MAX, |limit| self.output_bytes(limit));
        if output.len() <= most {
            return output;
        }
        // A cut through a secret would hide it from the masks.
        let output = self.model.log().session().masks().current().text(&output);
        let (head, tail) = (text::head(&output, most * 2 / 3), text::tail(&output, most / 3));
        let missing = text::size(output.len().saturating_sub(head.len() + tail.len()) as u64);
        format!(
            "{head}\n[… {missing} left out to fit your window. Ask for less at a time. …]\n{tail}"
        )
    }

    /// The results of one reply share a third of the room, so that all of them reach the model.
    fn output_bytes(&self, limit: usize) -> usize {
        let (used, is_last) = self.model.log().state(|state| {
            let results = state.messages.iter().rev().map_while(|message| match message {
                Message::Tool { output, .. } => Some(output.len()),
                _ => None,
            });
            (results.sum(), state.open_calls.len() <= 1)
        });
        let left = tokens::to_bytes(self.room(limit) / 3).saturating_sub(used);
        (if is_last { left } else { left / 2 }).max(MIN_OUTPUT_BYTES)
    }

    /// Replaces the conversation by its pinned part, without a summary.
    pub fn start_fresh(&self) -> Result<(), Problem> {
        let room = self.limit().map_or(MAX_PAST_MESSAGES, |limit| self.room(limit) / 6);
        let text =
            self.model.log().state(|it| it.pinned.for_fresh_start(room.min(MAX_PAST_MESSAGES)));
        self.model.log().record(Record::Compacted { text, summary: String::new(), kept: 0 })
    }
}
