//! Gets the model's next reply into the journal. If the server objects to the context, this changes
//! what it objects to, and asks again.

use std::collections::HashSet;

use super::compaction::{self, MAX_SHRINKS};
use super::messages::Context;
use crate::engine::agent::model::{ModelClient, Purpose, Query};
use crate::engine::halt::Halt;
use crate::engine::state::AgentState;
use crate::protocol::{Message, Record, Reply, Topic};
use crate::provider::FaultCause;
use crate::tools;

const MAX_CORRECTIONS: usize = 3;
const MALFORMED: &str = "Your last call was malformed, and nothing ran. Make it again with valid \
                         JSON arguments; if it was long, in smaller steps.";

pub async fn next_reply(context: &Context, model: &ModelClient) -> Result<Reply, Halt> {
    let (log, mut failover) = (model.log(), model.failover());
    let is_sealed = |message: &Message| message.reply().is_some_and(Reply::is_sealed);
    let (mut shrinks, mut corrections) = (0, 0);
    // The server's words against the images. They are dropped for good only if that is what helps.
    let mut against_images = None;
    let mut reply = loop {
        compaction::make_room(model).await?;
        context.load_images().await?;
        let query = log.state(|state| match against_images {
            None => Query {
                prefix: state.prefix_cache.clone(),
                ..Query::new(Purpose::Step, state.messages.clone())
            },
            Some(_) => Query::new(Purpose::Step, state.without_images()),
        });
        let outcome = model.complete(query, &mut failover).await?;
        model.selector().pool().announce_changes(log)?;
        let fault = match outcome {
            Ok(reply) => break reply,
            Err(fault) => fault,
        };
        match fault.cause {
            Some(FaultCause::SignedReasoning)
                if log.state(|state| state.messages.iter().any(is_sealed)) =>
            {
                log.record(Record::ReasoningDropped { reason: fault.problem.message })?;
            }
            Some(FaultCause::TooLong)
                if shrinks < MAX_SHRINKS && compaction::shrink(model).await? =>
            {
                shrinks += 1
            }
            Some(FaultCause::Images) if against_images.is_none() => {
                against_images = Some(fault.problem.message)
            }
            Some(FaultCause::MalformedCall) if corrections < MAX_CORRECTIONS => {
                corrections += 1;
                log.brief(Topic::Correction, MALFORMED)?;
            }
            Some(_) | None => failover.recover(fault).await?,
        }
    };
    if let Some(reason) = against_images {
        log.record(Record::ImagesDropped { reason })?;
    }
    log.state(|state| make_ids_unique(&mut reply, state));
    for call in &mut reply.calls {
        call.normal = tools::normalize(call, context.root()).map(Box::new);
    }
    // A mask would break the signature, so signed reasoning that holds a secret is left out whole.
    let sealed = serde_json::json!([reply.layout, reply.reasoning_blocks]);
    if log.session().masks().current().finds(sealed.to_string()) {
        reply.unseal();
    }
    log.record(Record::Reply(reply.clone()))?;
    Ok(reply)
}

/// Some servers give calls no id, and some give the same ids in every reply.
fn make_ids_unique(reply: &mut Reply, state: &AgentState) {
    let mut fresh = HashSet::new();
    for call in &mut reply.calls {
        while call.id.is_empty()
            || state.call_ids.contains(&call.id)
            || !fresh.insert(call.id.clone())
        {
            call.id = std::iter::repeat_with(fastrand::alphanumeric).take(9).collect();
        }
    }
}
