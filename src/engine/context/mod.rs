//! Keeps the context inside the model's window: first by clearing old tool output, then by
//! summarising. Each round makes the request smaller, or the turn stops and says why.

pub mod budget;
mod essentials;
mod summary;

pub use essentials::Essentials;

use super::agent::{Agent, Halt};
use super::session::Session;
use crate::protocol::{AgentId, ContextUse, Message, Problem, Record, Role};
use crate::{text, tools};

pub const CLEARED: &str = "[Cleared to make room.]";
/// The least that a request needs beside what is fixed, to get any work done.
const LEAST_ROOM: usize = 400;
/// What the user's earlier messages may take of a fresh context.
const PAST_MESSAGES: usize = 2_000;
/// In bytes.
const LEAST_OUTPUT: usize = 330;

impl Session {
    pub fn context_use(&self, agent: &AgentId) -> ContextUse {
        let [mut system, mut users, mut replies, mut outputs, mut images] = [0; 5];
        for message in self.agent_state(agent, |state| state.messages.clone()).iter() {
            let part = match message {
                Message::System(_) => &mut system,
                Message::User(_) => &mut users,
                Message::Assistant(_) => &mut replies,
                Message::Tool { .. } => &mut outputs,
                Message::Image(_) => &mut images,
            };
            *part += budget::of_message(message);
        }
        let mut parts = vec![
            ("System prompt", system),
            ("Tools", budget::of_tools(&tools::specs(Role::Main))),
            ("Messages", users),
            ("Replies", replies),
            ("Tool output", outputs),
        ];
        if images > 0 {
            parts.push(("Images", images));
        }
        ContextUse {
            parts: parts.into_iter().map(|(name, tokens)| (name.to_owned(), tokens)).collect(),
            window: self.seat.lock().window(),
        }
    }
}

impl Agent {
    fn limit(&self) -> Option<usize> {
        let window = self.seat().window()?;
        Some(budget::limit(window, self.provider().max_output()))
    }

    /// The size of the next request.
    fn size(&self) -> usize {
        let tools = self.tool_tokens;
        self.state(|state| state.counted.max(state.estimated + tools))
    }

    /// What every request has, and no summary makes smaller.
    fn fixed(&self) -> usize {
        self.tool_tokens + self.state(|state| state.messages.first().map_or(0, budget::of_message))
    }

    /// What the conversation may take, by Reins' guess: less where the server counts more.
    fn room(&self, limit: usize) -> usize {
        let last = self.state(|state| state.last_count);
        let excess =
            (last.counted as f64 / (last.guessed + self.tool_tokens) as f64).clamp(1.0, 4.0);
        let scaled = ((limit as f64 / excess) as usize).saturating_sub(self.fixed());
        limit.saturating_sub(self.fixed()).min(scaled.max(3 * LEAST_ROOM))
    }

    /// The results of one reply share a third of the room, so that all of them reach the model.
    fn output_room(&self, limit: usize) -> usize {
        let (used, is_last) = self.state(|state| {
            let results = state.messages.iter().rev().map_while(|message| match message {
                Message::Tool { output, .. } => Some(output.len()),
                _ => None,
            });
            (results.sum(), state.open_calls.len() <= 1)
        });
        let left = budget::bytes(self.room(limit) / 3).saturating_sub(used);
        let share = if is_last { left } else { left / 2 };
        share.max(LEAST_OUTPUT)
    }

    pub fn fit_output(&self, output: String) -> String {
        let most = self.limit().map_or(usize::MAX, |limit| self.output_room(limit));
        if output.len() <= most {
            return output;
        }
        // A cut through a secret would hide it from the masks.
        let output = self.session.masks().current().text(&output);
        let (head, tail) = (text::head(&output, most * 2 / 3), text::tail(&output, most / 3));
        let missing = text::size(output.len().saturating_sub(head.len() + tail.len()) as u64);
        format!(
            "{head}\n[… {missing} left out to fit your window. Ask for less at a time. …]\n{tail}"
        )
    }

    /// The server called the last request too long. Returns whether there is now a shorter one.
    pub async fn shrink(&self) -> Result<bool, Halt> {
        if !self.state(|state| state.messages.iter().any(is_reply)) {
            return Ok(false);
        }
        self.learn_window(self.size());
        match self.limit() {
            Some(limit) if self.size() <= limit => self.summarise(limit, false).await?,
            Some(_) | None => self.make_room().await?,
        }
        Ok(true)
    }

    fn learn_window(&self, refused: usize) {
        // A server that says so by mistake must not leave a window that nothing fits in.
        let least = (self.fixed() + 5 * LEAST_ROOM) * 3 / 2;
        let refused = refused.min(self.seat().window().unwrap_or(usize::MAX));
        self.seat().served_window = Some((refused / 10 * 9).max(least));
    }

    pub async fn make_room(&self) -> Result<(), Halt> {
        let Some(limit) = self.limit().filter(|limit| self.size() > *limit) else {
            return Ok(());
        };
        let room = self.room(limit);
        let messages = self.state(|state| state.messages.clone());
        // The model has yet to see the results of its last reply.
        let seen = messages.iter().rposition(is_reply).unwrap_or(0);
        let before = seen.min(messages.len() - budget::tail(&messages, room / 3).len());
        let outputs = messages[..before]
            .iter()
            .filter(|message| matches!(message, Message::Tool { .. } | Message::Image(_)));
        let cleared = budget::of_message(&Message::User(CLEARED.to_owned()));
        let freed: usize =
            outputs.map(|output| budget::of_message(output).saturating_sub(cleared)).sum();
        // Either costs the cache, so clearing has to free enough to last a while.
        if self.size().saturating_sub(freed).saturating_add(room / 8 * 3) <= limit {
            return Ok(self.record(Record::Cleared { before })?);
        }
        self.summarise(limit, true).await
    }

    /// Keeps what outlives a summary, and writes none.
    pub fn start_afresh(&self) -> Result<(), Problem> {
        let room = self.limit().map_or(PAST_MESSAGES, |limit| self.room(limit) / 6);
        let text = self.state(|state| state.essentials.afresh(room.min(PAST_MESSAGES)));
        self.record(Record::Compacted { text, summary: String::new(), kept: 0 })
    }

    /// `/compact`. It starts no work.
    pub async fn compact(&self) -> Result<(), Problem> {
        if self.state(|state| state.messages.len()) < 3 {
            return self.notify("There is nothing to summarise yet.");
        }
        match self.summarise(self.limit().unwrap_or(self.size().saturating_mul(2)), false).await {
            Err(Halt::Error(problem)) => self.record(Record::Error(problem)),
            Err(Halt::Limit(reason)) => self.notify(reason),
            Ok(()) | Err(Halt::Interrupted | Halt::Planned | Halt::Held(_)) => Ok(()),
        }
    }
}

fn is_reply(message: &Message) -> bool {
    message.reply().is_some()
}
