//! Keeps the context inside the model's window: first by clearing old tool output, then by
//! summarising. Each round makes the request smaller, or the turn stops and says why.

pub mod budget;
mod essentials;

use std::sync::Arc;

pub use essentials::Essentials;

use super::agent::{Agent, Halt};
use super::request::Purpose;
use super::session::Session;
use crate::protocol::{AgentId, ContextUse, Layer, Message, Problem, Record};
use crate::text;

pub const CLEARED: &str = "[Cleared to make room.]";
const SUMMARY_TRIES: usize = 3;
/// The least that a request needs beside what is fixed, to get any work done.
const LEAST_ROOM: usize = 400;

impl Session {
    /// The configured one, unless the server has shown that it serves less.
    pub fn window(&self) -> Option<usize> {
        let configured = self.setup.provider.context_window().map(|tokens| tokens as usize);
        configured.into_iter().chain(*self.served_window.lock()).min()
    }

    fn limit(&self) -> Option<usize> {
        Some(budget::limit(self.window()?, self.setup.provider.max_output()))
    }

    pub fn context_use(&self, agent: &AgentId) -> ContextUse {
        let mut parts = [
            ("System prompt", 0),
            ("Tools", self.tool_tokens),
            ("Messages", 0),
            ("Replies", 0),
            ("Tool output", 0),
        ];
        for message in self.agent_state(agent, |state| state.messages.clone()).iter() {
            let part = match message {
                Message::System(_) => 0,
                Message::User(_) => 2,
                Message::Assistant(_) => 3,
                Message::Tool { .. } => 4,
            };
            parts[part].1 += budget::of_message(message);
        }
        ContextUse {
            parts: parts.map(|(name, tokens)| (name.to_owned(), tokens)).into(),
            window: self.window(),
        }
    }
}

impl Agent {
    /// The size of the next request.
    fn size(&self) -> usize {
        let tools = self.session.tool_tokens;
        self.state(|state| state.counted.max(state.estimated + tools))
    }

    /// What every request has, and no summary makes smaller.
    fn fixed(&self) -> usize {
        self.session.tool_tokens
            + self.state(|state| state.messages.first().map_or(0, budget::of_message))
    }

    fn room(&self, limit: usize) -> usize {
        limit.saturating_sub(self.fixed())
    }

    /// One result must leave room for others, however small the window.
    pub fn fit_output(&self, output: String) -> String {
        let most = self
            .session
            .limit()
            .map_or(usize::MAX, |limit| budget::bytes(self.room(limit).max(LEAST_ROOM) / 3));
        if output.len() <= most {
            return output;
        }
        // A cut through a secret would hide it from the masks.
        let output = self.session.setup.boundary.secrecy.masks.current().text(&output);
        let (head, tail) = (text::head(&output, most * 2 / 3), text::tail(&output, most / 3));
        let missing = text::size(output.len().saturating_sub(head.len() + tail.len()) as u64);
        format!(
            "{head}\n[… {missing} left out to fit your window. Ask for less at a time. …]\n{tail}"
        )
    }

    /// The server called the last request too long. Returns whether there is now a shorter one.
    pub async fn shrink(&self) -> Result<bool, Halt> {
        let is_reply = |message: &Message| matches!(message, Message::Assistant(_));
        if !self.state(|state| state.messages.iter().any(is_reply)) {
            return Ok(false);
        }
        // A server that says so by mistake must not leave a window that nothing fits in.
        let least = (self.fixed() + 5 * LEAST_ROOM) * 3 / 2;
        let refused = self.size().min(self.session.window().unwrap_or(usize::MAX));
        *self.session.served_window.lock() = Some((refused / 10 * 9).max(least));
        match self.session.limit() {
            Some(limit) if self.size() <= limit => self.summarise(limit, false).await?,
            Some(_) | None => self.make_room().await?,
        }
        Ok(true)
    }

    pub async fn make_room(&self) -> Result<(), Halt> {
        let Some(limit) = self.session.limit().filter(|limit| self.size() > *limit) else {
            return Ok(());
        };
        let (room, messages) = (self.room(limit), self.state(|state| state.messages.clone()));
        let before = messages.len() - budget::tail(&messages, room / 3).len();
        let outputs =
            messages[..before].iter().filter(|message| matches!(message, Message::Tool { .. }));
        let cleared = budget::of_message(&Message::User(CLEARED.to_owned()));
        let freed: usize =
            outputs.map(|output| budget::of_message(output).saturating_sub(cleared)).sum();
        // Either costs the cache, so clearing has to free enough to last a while.
        if before < messages.len() && self.size().saturating_sub(freed) + room / 3 <= limit {
            return Ok(self.record(Record::Cleared { before })?);
        }
        self.summarise(limit, true).await
    }

    /// `/compact`. It starts no work.
    pub async fn compact(&self) -> Result<(), Problem> {
        if self.state(|state| state.messages.len()) < 3 {
            return self.notify("There is nothing to summarise yet.");
        }
        match self.summarise(self.session.limit().unwrap_or(self.size() * 2), false).await {
            Err(Halt::Error(problem)) => self.record(Record::Error(problem)),
            Err(Halt::Limit(reason)) => self.notify(reason),
            Ok(()) | Err(Halt::Interrupted | Halt::Planned) => Ok(()),
        }
    }

    async fn summarise(&self, limit: usize, keeps_latest: bool) -> Result<(), Halt> {
        let (messages, essentials) =
            self.state(|state| (state.messages.clone(), state.essentials.clone()));
        let room = self.room(limit);
        let around = |summary: &str| essentials.around(summary, room / 6);
        let free = room.saturating_sub(budget::tokens(&around("")));
        let Some((system, history)) = messages.split_first().filter(|_| free >= LEAST_ROOM) else {
            return Err(too_small(limit).into());
        };
        let kept = if keeps_latest { budget::tail(history, free / 2).len() } else { 0 };
        let (summary_bytes, piece_bytes) =
            (budget::bytes(free / 4).min(12_000), budget::bytes(free / 2));
        let transcript: String = history[..history.len() - kept]
            .iter()
            .map(|message| retold(message, piece_bytes / 4))
            .collect();
        // The history may be over the window already, so it is read a piece at a time.
        let (mut summary, mut rest) = (String::new(), transcript.as_str());
        while !rest.is_empty() {
            let piece = text::head(rest, piece_bytes);
            rest = &rest[piece.len()..];
            let request = format!(
                "{}\n\nMore of the conversation:\n{piece}\n\n<reins>\nDo no work now. Write the summary anew, \
                 with the above in it, in at most {} words: what was done and learned, which files changed, \
                 what failed, and what is left.\n</reins>",
                around(&summary),
                summary_bytes / 8
            );
            let written = self
                .ask_for_summary(Arc::new(vec![system.clone(), Message::User(request)]))
                .await?;
            text::head(written.trim(), summary_bytes).clone_into(&mut summary);
        }
        Ok(self.record(Record::Compacted { text: around(&summary), kept })?)
    }

    async fn ask_for_summary(&self, request: Arc<Vec<Message>>) -> Result<String, Halt> {
        for _ in 0..SUMMARY_TRIES {
            let reply = self
                .obtain(Purpose::Summary(request.clone()))
                .await?
                .map_err(|fault| fault.problem)?;
            self.record(Record::Summary(reply.clone()))?;
            if !reply.text.trim().is_empty() {
                return Ok(reply.text);
            }
        }
        let hint = "Try again, or resume with another model. Nothing is lost.";
        Err(Problem::new(Layer::Protocol, "the model's summary came back empty each time", hint)
            .into())
    }
}

fn retold(message: &Message, most: usize) -> String {
    match message {
        Message::System(_) => String::new(),
        Message::User(words) => format!("User: {}\n", text::clip(words, 2 * most)),
        Message::Tool { output, .. } => {
            format!("Result: {}\n", text::clip(output, most.min(2_000)))
        }
        Message::Assistant(reply) => {
            let calls = reply
                .calls
                .iter()
                .map(|call| format!("Call: {} {}\n", call.name, text::clip(&call.arguments, 300)));
            let words = (!reply.text.is_empty())
                .then(|| format!("You: {}\n", text::clip(&reply.text, most)));
            words.into_iter().chain(calls).collect()
        }
    }
}

fn too_small(limit: usize) -> Problem {
    let message = format!(
        "the instructions, the plan and your request alone nearly fill the {limit} tokens that a request may have"
    );
    Problem::config(
        message,
        "Shorten the request, start again with /new, or use a model with a larger `context`.",
    )
}
