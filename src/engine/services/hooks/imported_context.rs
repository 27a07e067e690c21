//! Tells another agent's hook about the session, in that agent's variables and fields.

use serde_json::{Value, json};

use crate::config::other_agents::{ImportedHook, OtherAgent};
use crate::engine::services::executor::Executor;
use crate::protocol::Mode;
use crate::{clock, text};

/// The hook's command, with the variables that it expects. Hooks start in the workspace.
pub fn script(hook: &ImportedHook, command: &str, session: &str) -> String {
    let own = hook.env.iter().map(|(name, value)| format!("{name}={value}"));
    let words = [format!("GEMINI_SESSION_ID={session}")].into_iter().chain(own);
    let words: Vec<_> = words.map(|word| text::shell_word(&word)).collect();
    let folders = r#"CLAUDE_PROJECT_DIR="$PWD" GEMINI_PROJECT_DIR="$PWD" GEMINI_CWD="$PWD""#;
    format!("export {folders} {}\n{command}", words.join(" "))
}

/// Adds what the hook's own agent tells it at every event.
pub fn add_fields(hook: &ImportedHook, event: &mut Value, exec: &Executor) {
    let is_planning = exec.approver().mode() == Mode::Plan;
    event["hook_event_name"] = json!(hook.event);
    event["permission_mode"] = json!(if is_planning { "plan" } else { "default" });
    event["transcript_path"] = json!("/dev/null");
    let log = exec.log();
    if !log.id().is_main() {
        event["agent_id"] = json!(log.id());
        event["agent_type"] = json!(log.session().state(|it| it.roles.get(log.id()).copied()));
        event["agent_transcript_path"] = json!("/dev/null");
    }
    match hook.agent {
        OtherAgent::Codex => {
            let model = log.state(|it| it.cached_by.as_ref().map(|(model, _)| model.clone()));
            event["model"] = json!(model.unwrap_or_else(|| exec.setup().provider.model_name()));
            let since = log.state(|it| it.idle_since).map_or(0, |it| it.as_millisecond());
            event["turn_id"] =
                json!(format!("{}-{}-{since}", log.session().session_id(), log.id()));
        }
        OtherAgent::Gemini => {
            event["timestamp"] = json!(clock::now());
            if let Some(answer) = event.get("last_assistant_message") {
                event["prompt_response"] = json!(answer.as_str().unwrap_or_default());
                event["prompt"] = json!(log.state(|it| it.last_prompt.clone()));
            }
        }
        OtherAgent::Claude | OtherAgent::OpenCode | OtherAgent::Pi => {}
    }
}
