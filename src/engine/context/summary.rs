//! Has the model summarise its history, in pieces that fit its window.

use std::sync::Arc;

use super::{LEAST_ROOM, budget};
use crate::engine::agent::{Agent, Halt};
use crate::engine::outages::Spell;
use crate::engine::request::{MOST_SHRINKS, Purpose};
use crate::protocol::{Layer, Message, Problem, Record};
use crate::provider::{Blame, Fault};
use crate::text;

const SUMMARY_TRIES: usize = 3;

impl Agent {
    pub(super) async fn summarise(&self, mut limit: usize, keeps_latest: bool) -> Result<(), Halt> {
        let mut shrinks = 0;
        while let Err(fault) = self.summarise_within(limit, keeps_latest).await? {
            if fault.blame != Some(Blame::Length) || shrinks == MOST_SHRINKS {
                return Err(fault.problem.into());
            }
            // A piece takes about half of the limit, and even that was too much.
            self.learn_window(limit.min(self.size()) / 2);
            limit = self.limit().unwrap_or(limit);
            shrinks += 1;
        }
        Ok(())
    }

    async fn summarise_within(
        &self,
        limit: usize,
        keeps_latest: bool,
    ) -> Result<Result<(), Fault>, Halt> {
        let (messages, essentials) =
            self.state(|state| (state.messages.clone(), state.essentials.clone()));
        let room = self.room(limit);
        let around = |summary: &str| essentials.around(summary, room / 6);
        let free = room.saturating_sub(budget::tokens(&around("")));
        let Some((system, history)) = messages.split_first().filter(|_| free >= LEAST_ROOM) else {
            return Err(too_small(limit).into());
        };
        // Of the message that the last summary left, only the summary itself is read again.
        let earlier =
            essentials.summary.as_ref().map(|summary| format!("Summary so far: {summary}\n"));
        let history = history.get(usize::from(earlier.is_some())..).unwrap_or_default();
        let kept = if keeps_latest { budget::tail(history, free / 2).len() } else { 0 };
        let summary_bytes = budget::bytes(free / 4).min(12_000);
        let piece_bytes = budget::bytes(free / 2);
        let replaced = history[..history.len() - kept].iter();
        let transcript: String = earlier
            .into_iter()
            .chain(replaced.map(|message| retold(message, piece_bytes / 4)))
            .collect();
        let mut summary = String::new();
        let mut rest = transcript.as_str();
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
            let messages = Arc::new(vec![system.clone(), Message::User(request)]);
            match self.ask_for_summary(messages).await? {
                Ok(written) => text::head(written.trim(), summary_bytes).clone_into(&mut summary),
                Err(fault) => return Ok(Err(fault)),
            }
        }
        Ok(Ok(self.record(Record::Compacted { text: around(&summary), summary, kept })?))
    }

    async fn ask_for_summary(
        &self,
        request: Arc<Vec<Message>>,
    ) -> Result<Result<String, Fault>, Halt> {
        let size = request.iter().map(budget::of_message).sum::<usize>() + self.tool_tokens;
        let mut cheap = self.seat_for_summary(size);
        let mut spell = Spell::default();
        let mut tries = 0;
        while tries < SUMMARY_TRIES {
            // The cheap model gets one try, since the agent's own can always do it.
            let seat = cheap.take();
            let is_cheap = seat.is_some();
            match self.obtain(Purpose::Summary(request.clone(), seat), &mut spell).await? {
                Ok(reply) => {
                    self.record(Record::Summary(reply.clone()))?;
                    if !reply.text.trim().is_empty() {
                        return Ok(Ok(reply.text));
                    }
                    tries += 1;
                }
                Err(_) if is_cheap => {}
                Err(fault) if fault.blame == Some(Blame::Length) => return Ok(Err(fault)),
                Err(fault) => self.get_around(fault, &mut spell).await?,
            }
        }
        let hint = "Try again, or resume with another model. Nothing is lost.";
        Err(Problem::new(Layer::Protocol, "the model's summary came back empty each time", hint)
            .into())
    }
}

fn retold(message: &Message, most: usize) -> String {
    match message {
        Message::System(_) | Message::Image(_) => String::new(),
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
