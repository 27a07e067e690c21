//! Runs the user's hooks, in the same way as checks. A hook can stop things, but can allow nothing.
//!
//! A hook that crashes or hangs counts as objecting, since a broken guard guards nothing.

use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::executor::Executor;
use crate::config::{Hook, HookEvent};
use crate::engine::halt::Halt;
use crate::policy::Location;
use crate::protocol::{Activity, CallResult, Role, ToolCall, names_tool, preview};
use crate::sandbox::Exit;
use crate::{text, tools};

const MAX_REASON_BYTES: usize = 8_000;
const MAX_OUTPUT_BYTES: u64 = 4_000_000;

/// One agent's hooks, at one moment of its work.
pub struct Hooks<'a> {
    pub exec: &'a Executor,
    /// False while the agent has only read. Its hooks are then not worth two snapshots each.
    pub has_acted: bool,
}

impl Hooks<'_> {
    /// The result that the call gets in place of running, if a hook objects to it.
    pub async fn before_tool(&self, call: &ToolCall) -> Result<Option<CallResult>, Halt> {
        let objection = self.around_tool(HookEvent::BeforeTool, call, None).await?;
        Ok(objection.map(|why| CallResult::refused(format!("Refused by the user's hook: {why}"))))
    }

    /// Adds a hook's objection to `result`. The call has run, so its result stands even after an interrupt.
    pub async fn after_tool(&self, call: &ToolCall, result: &mut CallResult) {
        if result.has_run()
            && let Ok(Some(why)) = self.around_tool(HookEvent::AfterTool, call, Some(result)).await
        {
            result.output +=
                &format!("\n[The call has run, but a hook of the user's objects: {why}]");
            result.summary += " · a hook objects";
        }
    }

    /// Why a hook objects to the agent's stopping, if one does.
    pub async fn before_stop(
        &self,
        last_words: Option<&str>,
        has_objected: bool,
    ) -> Result<Option<String>, Halt> {
        let event = json!({"last_assistant_message": last_words, "stop_hook_active": has_objected});
        self.first_objection(self.at(HookEvent::TurnEnd).collect(), event).await
    }

    async fn around_tool(
        &self,
        moment: HookEvent,
        call: &ToolCall,
        result: Option<&CallResult>,
    ) -> Result<Option<String>, Halt> {
        if self.at(moment).next().is_none() {
            return Ok(None);
        }
        let (name, arguments) = preview::inner_call(&call.name, &call.arguments);
        let mut input: Value = serde_json::from_str(&arguments).unwrap_or_default();
        // Hooks that were written for Claude Code look for the path under this name.
        if let Some(path) = input["path"].as_str().filter(|_| !name.contains("__")) {
            input["file_path"] = json!(self.exec.dir().workspace().sandbox_root().join(path));
        }
        if name == "edit" {
            join_edits(&mut input);
        } else if let ("job", Some(typed)) = (&*name, input["input"].as_str()) {
            input["command"] = self.typed_line(input["id"].as_u64(), typed, moment).await.into();
        }
        let mut event = json!({"tool_name": name, "tool_input": input});
        if let Some(result) = result {
            let files = Vec::from_iter(result.edited());
            event["tool_response"] =
                json!({"ok": result.ok(), "output": result.output, "files": files});
        }
        self.first_objection(self.at(moment).filter(|hook| hook.is_for(&name)).collect(), event)
            .await
    }

    /// What a hook for commands judges of a job's input: that, with the unfinished line before it.
    async fn typed_line(&self, job: Option<u64>, typed: &str, moment: HookEvent) -> String {
        let checked = self.exec.jobs().check_input(job.unwrap_or(0) as usize, typed).await.ok();
        let before = checked.filter(|_| moment == HookEvent::BeforeTool);
        let line = before.and_then(|(_, typing)| typing.commands().into_iter().next());
        line.unwrap_or_else(|| typed.to_owned())
    }

    fn at(&self, moment: HookEvent) -> impl Iterator<Item = &Hook> {
        self.exec.setup().config().hooks.iter().filter(move |hook| hook.on == moment)
    }

    async fn first_objection(
        &self,
        hooks: Vec<&Hook>,
        mut event: Value,
    ) -> Result<Option<String>, Halt> {
        let (exec, log, unreported) = (self.exec, self.exec.log(), self.exec.unreported());
        for hook in hooks {
            event["hook_event_name"] = json!(hook.on);
            event["session_id"] = json!(log.session().session_id());
            event["agent"] = json!(log.id());
            event["cwd"] = json!(exec.dir().workspace().sandbox_root());
            let input = log.session().masks().current().text(&event.to_string());
            log.set_waiting(format!("running a {} hook", hook.on));
            let place = exec.place_of_check(&hook.command).await?;
            let is_tracked = self.has_acted || !exec.dir().is_users();
            let baseline = if is_tracked { unreported.before_command(place).await? } else { None };
            let objection = exec.interrupt().race(self.run_hook(hook, place, input)).await;
            let edited = serde_json::from_value(event["tool_response"]["files"].clone());
            unreported.after_command(baseline, &hook.command, edited.unwrap_or_default()).await?;
            let objection = objection?;
            log.set_activity(Activity::Working);
            if let Some(why) = objection {
                return Ok(Some(text::clip(why.trim(), MAX_REASON_BYTES)));
            }
        }
        Ok(None)
    }

    /// Why the hook objects, if it does.
    async fn run_hook(&self, hook: &Hook, place: Location, event: String) -> Option<String> {
        let failed = |how: String| Some(format!("{} {how}", text::quote(&hook.command)));
        let shell = self.exec.shell(&hook.command, place).await;
        let (mut process, mut input, mut output) = match shell.spawn_piped(&hook.command).await {
            Ok(started) => started,
            Err(error) => return failed(format!("cannot start: {error}")),
        };
        let mut printed = Vec::new();
        let exchange = async {
            let ending = async {
                let exit = process.exited().await;
                process.stop().await;
                exit
            };
            let listening = async {
                let _ = (&mut output).take(MAX_OUTPUT_BYTES).read_to_end(&mut printed).await;
                tokio::io::copy(&mut output, &mut tokio::io::sink()).await
            };
            let telling = async move { input.write_all(event.as_bytes()).await };
            // A hook need not read its input, so only its exit counts.
            let (exit, _, _) = tokio::join!(ending, listening, telling);
            exit
        };
        let Ok(exit) = tokio::time::timeout(hook.timeout(), exchange).await else {
            return failed(format!("took over {}", text::duration(hook.timeout())));
        };
        let words = text::plain_output(&printed) + &process.output.lock().take();
        match (exit, json_objection(&printed)) {
            (_, Some(reason)) => Some(reason),
            (Exit::Code(0), None) => None,
            (exit, None) if words.trim().is_empty() => failed(format!("failed ({exit})")),
            (_, None) => Some(words),
        }
    }
}

/// Repeats the texts of several edits where a hook for a single edit looks.
fn join_edits(input: &mut Value) {
    if let Some(edits) = input.get("edits").and_then(Value::as_array).cloned() {
        for name in ["old_string", "new_string"] {
            let texts = edits.iter().chain([&*input]).filter_map(|edit| edit[name].as_str());
            input[name] = texts.collect::<Vec<_>>().join("\n").into();
        }
    }
}

/// Warns of hooks for tools that do not exist, since a misspelt name would silently drop a guard.
pub fn warnings(hooks: &[Hook]) -> Vec<String> {
    let patterns: Vec<_> =
        hooks.iter().flat_map(Hook::patterns).filter(|it| !it.contains("__")).collect();
    if patterns.is_empty() {
        return Vec::new();
    }
    let specs = [Role::Main, Role::Task].map(tools::specs).concat();
    let idle =
        patterns.iter().filter(|pattern| !specs.iter().any(|tool| names_tool(pattern, &tool.name)));
    idle.map(|pattern| format!("A hook is for the tool {pattern:?}, and there is none. `reins manual tools` lists them.")).collect()
}

/// The objection in a hook's JSON. Hooks that were written for Claude Code object this way, and
/// exit with 0.
fn json_objection(printed: &[u8]) -> Option<String> {
    let said: Value = serde_json::from_slice(printed).ok()?;
    let specific = &said["hookSpecificOutput"];
    let objects = said["decision"] == "block"
        || ["deny", "ask"].iter().any(|it| specific["permissionDecision"] == *it);
    let reason = said["reason"].as_str().or(specific["permissionDecisionReason"].as_str());
    objects.then(|| reason.unwrap_or("it gave no reason").to_owned())
}
