//! Runs the user's hooks, as checks are run. A hook can stop things, and can allow nothing.
//!
//! One that crashes or hangs counts as objecting, since a guard that is broken guards nothing.

use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::agent::{Agent, Halt};
use super::verify::{REPAIR_ROUNDS, Setback};
use crate::config::{Hook, Moment};
use crate::policy::Place;
use crate::protocol::{Activity, CallResult, Mode, Role, ToolCall, Topic, names_tool, preview};
use crate::sandbox::Exit;
use crate::{text, tools};

const LONGEST_REASON: usize = 8_000;
const LONGEST_OUTPUT: u64 = 4_000_000;

impl Agent {
    /// What the call gets in place of running, if a hook objects to it.
    pub async fn before_tool(&self, call: &ToolCall) -> Result<Option<CallResult>, Halt> {
        let objection = self.around_tool(Moment::BeforeTool, call, None).await?;
        Ok(objection
            .map(|why| CallResult::refused(format!("Refused by a hook of the user's: {why}"))))
    }

    /// The call has run, so its result stands, even through an interrupt.
    pub async fn after_tool(&self, call: &ToolCall, result: &mut CallResult) {
        if result.has_run()
            && let Ok(Some(why)) = self.around_tool(Moment::AfterTool, call, Some(result)).await
        {
            result.output +=
                &format!("\n[The call has run, but a hook of the user's objects: {why}]");
            result.summary += " · a hook objects";
        }
    }

    async fn around_tool(
        &self,
        moment: Moment,
        call: &ToolCall,
        result: Option<&CallResult>,
    ) -> Result<Option<String>, Halt> {
        if self.hooks(moment).next().is_none() {
            return Ok(None);
        }
        let (name, arguments) = preview::unwrapped(&call.name, &call.arguments);
        let mut input: Value = serde_json::from_str(&arguments).unwrap_or_default();
        // Under the name that hooks for Claude Code look for.
        if let Some(path) = input["path"].as_str().filter(|_| !name.contains("__")) {
            input["file_path"] = json!(self.site.workspace.seen_root().join(path));
        }
        let mut event = json!({"tool_name": name, "tool_input": input});
        if let Some(result) = result {
            event["tool_response"] = json!({"ok": result.ok(), "output": result.output, "files": Vec::from_iter(result.edited())});
        }
        self.first_objection(self.hooks(moment).filter(|hook| hook.is_for(&name)).collect(), event)
            .await
    }

    /// `None` if no hook objects to the agent's stopping.
    pub async fn before_stopping(&mut self) -> Result<Option<Setback>, Halt> {
        let hooks: Vec<_> =
            self.hooks(Moment::TurnEnd).filter(|_| self.mode() != Mode::Plan).collect();
        if hooks.is_empty() {
            return Ok(None);
        }
        let answer = self.state(|state| Some(state.messages.last()?.reply()?.text.clone()));
        let event = json!({"last_assistant_message": answer, "stop_hook_active": self.verifier.objections > 0});
        let Some(why) = self.first_objection(hooks, event).await? else { return Ok(None) };
        let gist = format!("a hook objects: {}", text::fit_whole(&why, 120));
        if self.verifier.objections == REPAIR_ROUNDS {
            return Ok(Some(Setback::Final(gist)));
        }
        self.verifier.objections += 1;
        self.brief(
            Topic::Refusal { gist },
            format!("You are not done. A hook of the user's objects:\n{why}"),
        )?;
        Ok(Some(Setback::SentBack))
    }

    fn hooks(&self, moment: Moment) -> impl Iterator<Item = &Hook> {
        self.session.setup.roster.config.hooks.iter().filter(move |hook| hook.on == moment)
    }

    async fn first_objection(
        &self,
        hooks: Vec<&Hook>,
        mut event: Value,
    ) -> Result<Option<String>, Halt> {
        for hook in hooks {
            event["hook_event_name"] = json!(hook.on);
            event["session_id"] = json!(self.session.id());
            event["agent"] = json!(self.id);
            event["cwd"] = json!(self.site.workspace.seen_root());
            let input = self.session.masks().current().text(&event.to_string());
            self.set_activity(Activity::Waiting(format!("running a {} hook", hook.on)));
            let place = self.place_of_check(&hook.command).await?;
            // A hook that only sees calls which read is not worth two snapshots for each.
            let needs_window = self.verifier.acted || !self.site.is_users();
            let window = if needs_window { self.open_window(place).await? } else { None };
            let objection = self.unless_interrupted(self.run_hook(hook, place, input)).await;
            let edited = serde_json::from_value(event["tool_response"]["files"].clone());
            self.close_window(window, &hook.command, edited.unwrap_or_default()).await?;
            let objection = objection??;
            self.set_activity(Activity::Working);
            if let Some(why) = objection {
                return Ok(Some(text::clip(why.trim(), LONGEST_REASON)));
            }
        }
        Ok(None)
    }

    /// Why it objects, if it does.
    async fn run_hook(
        &self,
        hook: &Hook,
        place: Place,
        event: String,
    ) -> Result<Option<String>, Halt> {
        let failed = |how: String| Ok(Some(format!("`{}` {how}", text::fit(&hook.command, 80))));
        let shell = self.shell(&hook.command, place).await;
        let (mut process, mut input, mut output) = match shell.feed(&hook.command).await {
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
                let _ = (&mut output).take(LONGEST_OUTPUT).read_to_end(&mut printed).await;
                tokio::io::copy(&mut output, &mut tokio::io::sink()).await
            };
            let telling = async move { input.write_all(event.as_bytes()).await };
            // It need not read its input, so only its exit counts.
            let (exit, _, _) = tokio::join!(ending, listening, telling);
            exit
        };
        let Ok(exit) = tokio::time::timeout(hook.timeout(), exchange).await else {
            return failed(format!("took over {}", text::duration(hook.timeout())));
        };
        let words = text::plain_output(&printed) + &process.output.lock().take();
        match (exit, ruling(&printed)) {
            (_, Some(reason)) => Ok(Some(reason)),
            (Exit::Code(0), None) => Ok(None),
            (exit, None) if words.trim().is_empty() => failed(format!("failed ({exit})")),
            (_, None) => Ok(Some(words)),
        }
    }
}

/// A misspelt name would leave a guard out without a word.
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

/// Hooks that were written for Claude Code object in JSON, and succeed.
fn ruling(printed: &[u8]) -> Option<String> {
    let said: Value = serde_json::from_slice(printed).ok()?;
    let specific = &said["hookSpecificOutput"];
    let objects = said["decision"] == "block"
        || ["deny", "ask"].iter().any(|it| specific["permissionDecision"] == *it);
    let reason = said["reason"].as_str().or(specific["permissionDecisionReason"].as_str());
    objects.then(|| reason.unwrap_or("it gave no reason").to_owned())
}
