//! Runs the hooks for a session's start and for the user's messages, and passes on what they add.

use super::Context;
use crate::engine::halt::Halt;
use crate::engine::services::Executor;
use crate::engine::services::hooks::Hooks;
use crate::engine::state::QueuedMessage;
use crate::protocol::{Problem, Record, Topic};

const KEPT_BACK: &str =
    "The user sent a message, and a hook of theirs kept it from you. Go on without it.";

pub async fn start_session(exec: &Executor) -> Result<(), Problem> {
    match (Hooks { exec, has_acted: false }).at_start().await {
        Ok(context) => brief(exec, &context),
        Err(Halt::Error(problem) | Halt::Held(problem)) => Err(problem),
        Err(Halt::Interrupted | Halt::Limit(_)) => Ok(()),
    }
}

/// Gives the model the message that starts a turn. Fails if a hook objects to it.
pub async fn deliver(exec: &Executor, context: &Context, prompt: String) -> Result<(), Problem> {
    let why = match try_to_deliver(exec, context, &prompt).await {
        Ok(None) => return Ok(()),
        Ok(Some(why)) => why,
        Err(Halt::Error(problem) | Halt::Held(problem)) => return Err(problem),
        Err(Halt::Interrupted | Halt::Limit(_)) => "it was interrupted".into(),
    };
    if context.next_steering().is_some_and(|queued| queued.text == prompt) {
        exec.log().record(Record::Undelivered { text: prompt })?;
    }
    Err(Problem::config(
        format!("a hook kept your message from the model: {why}"),
        "`reins doctor` lists the hooks.",
    ))
}

/// Gives the model the messages that the user has typed meanwhile, except those that a hook objects to.
pub async fn steer(exec: &Executor, context: &Context) -> Result<(), Halt> {
    while let Some(QueuedMessage { text, is_from_agent, .. }) = context.next_steering() {
        if is_from_agent {
            context.deliver(text).await?;
        } else if let Some(why) = try_to_deliver(exec, context, &text).await? {
            exec.log().record(Record::Undelivered { text })?;
            exec.log().notify(format!("A hook kept your message from the model: {why}"))?;
            // The next request may be only for this message, and must not end in the model's own reply.
            exec.log().brief(Topic::Hook, KEPT_BACK.to_owned())?;
        }
    }
    Ok(())
}

/// Returns a hook's objection, if the message was not delivered.
async fn try_to_deliver(
    exec: &Executor,
    context: &Context,
    text: &str,
) -> Result<Option<String>, Halt> {
    let words = Hooks { exec, has_acted: false }.before_prompt(text).await?;
    if words.objection.is_none() {
        context.deliver(text.to_owned()).await?;
        brief(exec, &words.context)?;
    }
    Ok(words.objection)
}

fn brief(exec: &Executor, words: &str) -> Result<(), Problem> {
    match words.trim() {
        "" => Ok(()),
        words => exec.log().brief(Topic::Hook, format!("A hook of the user's adds:\n{words}")),
    }
}
