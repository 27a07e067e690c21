//! `/btw`: a question about the conversation, of which the agent never hears.

use super::context::budget;
use super::session::Session;
use super::state::AgentState;
use crate::protocol::{AgentId, Layer, Message, Problem, Record, Role, Toolset};
use crate::provider::{Memo, Request};

const FRAMING: &str = "<reins>\nThe user has a side question. Answer it briefly from what you know, and call no tool. \
                       Your work goes on afterwards, without this exchange.\n</reins>";

impl Session {
    /// It runs beside the agent's work. With the same prefix, it is read from the provider's cache.
    pub async fn answer_aside(&self, question: String) -> Result<(), Problem> {
        let main = AgentId::main();
        let mut messages = self.agent_state(&main, sendable);
        let question = self.masks().current().text(&question);
        messages.push(Message::User(format!("{FRAMING}\n{question}")));
        let seat = self.seat.lock().clone();
        let tools = self.tools_of(&main, Role::Main, &Toolset::default());
        let reservation = self.reserve(&seat.provider, &messages, budget::of_tools(&tools)).await;
        let reservation = reservation
            .map_err(|why| Problem::new(Layer::Quota, "the side question was not asked", why))?;
        let request = Request {
            messages: &messages,
            tools: &tools,
            memo: &Memo::default(),
            may_call: false,
            effort: seat.effort.as_deref(),
            ceiling: reservation.as_ref().and_then(|reservation| reservation.ceiling),
        };
        let mut received = 0;
        let reply =
            seat.provider.reply(request, &mut |delta| received += delta.reply_bytes()).await;
        reservation.iter().filter(|_| reply.is_err()).for_each(|it| it.forfeit(received));
        let reply = reply.map_err(|fault| fault.problem)?;
        let answer = match reply.text.trim() {
            "" => "The model gave no answer.".to_owned(),
            words => words.to_owned(),
        };
        self.record(&main, Record::Summary(reply))?;
        self.record(&main, Record::SideAnswer { question, answer })
    }
}

/// The context without a reply whose calls are still open, and without images unless all are loaded.
fn sendable(state: &AgentState) -> Vec<Message> {
    let mut images = state.messages.iter().filter_map(Message::attachment);
    let is_loaded = images.all(|image| !image.data().is_empty());
    let mut messages = if is_loaded { state.messages.to_vec() } else { state.without_images() };
    if !state.open_calls.is_empty() {
        let last_reply = messages.iter().rposition(|message| message.reply().is_some());
        messages.truncate(last_reply.unwrap_or_default());
    }
    messages
}
