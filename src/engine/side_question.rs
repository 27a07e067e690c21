//! `/btw`: a question about the conversation, of which the agent never hears.

use super::session::Session;
use crate::protocol::{AgentId, Layer, Message, Problem, Record, Role, Toolset};
use crate::provider::{Memo, Request};

const FRAMING: &str = "<reins>\nThe user has a side question. Answer it briefly from what you know, and call no tool. \
                       Your work goes on afterwards, without this exchange.\n</reins>";

impl Session {
    /// It runs beside the agent's work. With the same prefix, it is read from the provider's cache.
    pub async fn answer_aside(&self, question: String) -> Result<(), Problem> {
        let main = AgentId::main();
        if let Some(reason) = self.cost_limit() {
            return Err(Problem::new(Layer::Quota, "the side question was not asked", reason));
        }
        let mut messages = self.agent_state(&main, |state| {
            let is_loaded = state
                .messages
                .iter()
                .filter_map(Message::attachment)
                .all(|it| !it.data().is_empty());
            let mut messages =
                if is_loaded { state.messages.to_vec() } else { state.without_images() };
            if !state.open_calls.is_empty() {
                messages.truncate(
                    messages.iter().rposition(|it| it.reply().is_some()).unwrap_or_default(),
                );
            }
            messages
        });
        let question = self.masks().current().text(&question);
        messages.push(Message::User(format!("{FRAMING}\n{question}")));
        let (seat, tools) =
            (self.seat.lock().clone(), self.tools_of(&main, Role::Main, &Toolset::default()));
        let request = Request {
            messages: &messages,
            tools: &tools,
            memo: &Memo::default(),
            may_call: false,
            effort: seat.effort.as_deref(),
        };
        let reply = seat.provider.reply(request, &mut drop).await.map_err(|fault| fault.problem)?;
        let answer = Some(reply.text.trim())
            .filter(|it| !it.is_empty())
            .unwrap_or("The model gave no answer.")
            .to_owned();
        self.record(&main, Record::Summary(reply))?;
        self.record(&main, Record::SideAnswer { question, answer })
    }
}
