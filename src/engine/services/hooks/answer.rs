//! Reads a hook's answer from its exit code and from what it printed.

use serde_json::Value;

use crate::config::other_agents::OtherAgent;
use crate::config::{Hook, HookEvent};
use crate::sandbox::Exit;
use crate::text;

pub enum HookAnswer {
    /// With what the model is to be told, which may be nothing.
    Passes(String),
    Objects(String),
    /// Another agent's hook has failed in a way that stops nothing there.
    Failed(String),
}

impl HookAnswer {
    pub fn of(hook: &Hook, exit: Exit, said: &Value, printed: &[u8], errors: &str) -> Self {
        let output = text::plain_output(printed);
        let words = format!("{output}{errors}");
        if let Some(reason) = objection(hook, said) {
            return Self::Objects(reason);
        }
        match exit {
            Exit::Code(0) => {
                Self::Passes(match said["hookSpecificOutput"]["additionalContext"].as_str() {
                    Some(context) => context.to_owned(),
                    None if !said.is_object()
                        && !is_geminis(hook)
                        && matches!(hook.on, HookEvent::SessionStart | HookEvent::BeforePrompt) =>
                    {
                        output
                    }
                    None => String::new(),
                })
            }
            Exit::Code(code) if objects_by(hook, code, &words) => {
                let reason = [errors, &output].into_iter().find(|it| !it.trim().is_empty());
                Self::Objects(reason.unwrap_or("it gave no reason").to_owned())
            }
            exit if words.trim().is_empty() => Self::broken(hook, &format!("failed ({exit})")),
            exit if hook.import.is_some() => {
                Self::broken(hook, &format!("failed ({exit}): {}", text::fit_whole(&words, 300)))
            }
            _ => Self::Objects(words),
        }
    }

    /// Reins' own hook objects if it crashes or hangs, since a broken guard guards nothing.
    pub fn broken(hook: &Hook, how: &str) -> Self {
        let words = format!("{} {how}", text::quote(&hook.command));
        match &hook.import {
            None => Self::Objects(words),
            Some(it) => {
                Self::Failed(format!("A {} hook in {} stopped nothing: {words}", it.event, it.file))
            }
        }
    }
}

/// The JSON that a hook has printed, or null. Gemini CLI also takes it from a hook's errors.
pub fn json_of(hook: &Hook, printed: &[u8], errors: &str) -> Value {
    let is_in_errors = is_geminis(hook) && printed.trim_ascii().is_empty();
    serde_json::from_slice(if is_in_errors { errors.as_bytes() } else { printed })
        .unwrap_or_default()
}

/// Whether another agent's hook objects by exiting with `code`. Any other failure only gets a notice.
fn objects_by(hook: &Hook, code: i32, words: &str) -> bool {
    // From 126 on, the code is the shell's: the hook could not run, or was killed.
    code == 2 && hook.import.is_some()
        || is_geminis(hook) && !words.trim().is_empty() && (3..126).contains(&code)
}

/// Whether the hook's objection takes the place of a call's result. Such hooks redact.
pub fn hides_result(hook: &Hook) -> bool {
    let agent = hook.import.as_ref().map(|it| it.agent);
    hook.on == HookEvent::AfterTool && matches!(agent, Some(OtherAgent::Codex | OtherAgent::Gemini))
}

/// What a hook after a call wants the model to get in place of the result.
pub fn replacement(said: &Value) -> Option<String> {
    let fields = ["updatedToolOutput", "updatedMCPToolOutput"];
    let new = fields.iter().map(|it| &said["hookSpecificOutput"][it]).find(|it| !it.is_null())?;
    Some(new.as_str().map_or_else(|| new.to_string(), str::to_owned))
}

fn is_geminis(hook: &Hook) -> bool {
    hook.import.as_ref().is_some_and(|it| it.agent == OtherAgent::Gemini)
}

/// The objection in a hook's JSON, with which it exits with 0.
fn objection(hook: &Hook, said: &Value) -> Option<String> {
    let specific = &said["hookSpecificOutput"];
    let objects = ["block", "deny", "ask"].iter().any(|it| said["decision"] == *it)
        || ["deny", "ask"].iter().any(|it| specific["permissionDecision"] == *it);
    let reasons = [&said["reason"], &specific["permissionDecisionReason"], &said["stopReason"]];
    let reason = reasons.into_iter().find_map(Value::as_str).unwrap_or("it gave no reason");
    // `"continue": false` asks that the agent stop, which at a turn's end it is about to do.
    let objects = if said["continue"] == false { hook.on != HookEvent::TurnEnd } else { objects };
    objects.then(|| reason.to_owned())
}
