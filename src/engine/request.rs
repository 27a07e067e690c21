//! Gets one whole reply into the journal. A retry repeats a request, never a side effect.

use std::collections::HashSet;
use std::time::Duration;

use jiff::Timestamp;

use super::agent::{Agent, Halt};
use crate::protocol::{Activity, Delta, Message, Record, Reply, Stop};
use crate::provider::{Fault, Retry};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A server that asks for more than this is better reported than waited for.
const LONGEST_REQUESTED_PAUSE: Duration = Duration::from_secs(600);

impl Agent {
    pub async fn request(&self) -> Result<Reply, Halt> {
        let mut retries = 0;
        let mut reply = loop {
            let Fault { problem, retry, blames_seals } = match self.attempt().await? {
                Ok(reply) => break reply,
                Err(fault) => fault,
            };
            self.show(Delta::Discard);
            let is_sealed = |message: &Message| matches!(message, Message::Assistant(reply) if reply.is_sealed());
            if blames_seals && self.state(|state| state.messages.iter().any(is_sealed)) {
                self.record(Record::Unsealed { reason: problem.message })?;
                continue;
            }
            let Some(pause) = retry.and_then(|retry| pause(retry, retries)) else {
                return Err(problem.into());
            };
            let at = Timestamp::now().saturating_add(pause).unwrap_or_default();
            self.set_activity(Activity::Retrying { reason: problem.message, at });
            self.unless_interrupted(tokio::time::sleep(pause)).await?;
            retries += 1;
        };
        self.make_ids_unique(&mut reply);
        // A mask would break the signature, so such reasoning is left out whole.
        let sealed = serde_json::json!([reply.layout, reply.reasoning_blocks]);
        if self.session.setup.boundary.secrecy.masks.current().finds(sealed.to_string()) {
            reply.unseal();
        }
        self.record(Record::Reply(reply.clone()))?;
        Ok(reply)
    }

    /// An interrupt keeps the words that had arrived, and none of the calls.
    async fn attempt(&self) -> Result<Result<Reply, Fault>, Halt> {
        self.set_activity(Activity::Thinking);
        let (provider, tools) = (&self.session.setup.provider, &self.session.tools);
        let messages = self.state(|state| state.messages.clone());
        let mut text = String::new();
        let mut progress = |delta: Delta| {
            if let Delta::Text(more) = &delta {
                text.push_str(more);
            }
            self.show(delta);
        };
        let outcome =
            self.unless_interrupted(provider.reply(&messages, tools, &mut progress)).await;
        if outcome.is_err() && !text.is_empty() {
            let model = provider.model_name().to_owned();
            self.record(Record::Reply(Reply {
                model,
                text,
                stop: Stop::Interrupted,
                ..Reply::default()
            }))?;
        }
        outcome
    }

    /// Some servers give calls no id, and some give the same ones in every reply.
    fn make_ids_unique(&self, reply: &mut Reply) {
        self.state(|state| {
            let mut fresh = HashSet::new();
            for call in &mut reply.calls {
                while call.id.is_empty()
                    || state.call_ids.contains(&call.id)
                    || !fresh.insert(call.id.clone())
                {
                    call.id = std::iter::repeat_with(fastrand::alphanumeric).take(9).collect();
                }
            }
        });
    }
}

/// How long to wait before the next try, or `None` to give up.
fn pause(retry: Retry, retries: u32) -> Option<Duration> {
    let backoff = FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(retries)).min(LONGEST_PAUSE);
    let pause = retry.after.unwrap_or_else(|| backoff.mul_f64(0.75 + fastrand::f64() / 2.0));
    (retries < retry.limit && pause <= LONGEST_REQUESTED_PAUSE).then_some(pause)
}
