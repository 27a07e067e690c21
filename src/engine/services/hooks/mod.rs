//! Runs the user's hooks, in the same way as checks. A hook can stop things, but can allow nothing.

mod answer;
mod at_home;
mod imported_call;
mod imported_context;
mod rewrites;

use serde_json::{Value, json};

pub use rewrites::Offers;

use self::answer::HookAnswer;
use self::rewrites::Rewrite;
use super::executor::Executor;
use crate::config::other_agents::Occasion;
use crate::config::{Hook, HookEvent};
use crate::engine::folder::Rights;
use crate::engine::folder::commands::{Printed, RunWithInput};
use crate::engine::folder::jobs::CheckInput;
use crate::engine::halt::Halt;
use crate::protocol::{Activity, CallOutcome, CallResult, Role, ToolCall, preview};
use crate::{text, tools};

const MAX_REASON_BYTES: usize = 8_000;
const UNSEEN: &str =
    "[Interrupted. Any result is withheld, since a hook of the user's has to see it first.]";

/// One agent's hooks, at one moment of its work.
pub struct Hooks<'a> {
    pub exec: &'a Executor,
    /// False while the agent has only read. Its hooks are then not worth two snapshots each.
    pub has_acted: bool,
}

/// What the hooks of one moment have said.
#[derive(Default)]
pub struct HookWords {
    pub objection: Option<String>,
    /// True if the objection takes the place of the call's result.
    hides_result: bool,
    /// What a hook gives in place of the call's result.
    replacement: Option<String>,
    rewrites: Vec<Rewrite>,
    /// What those that passed want the model to know.
    pub context: String,
}

impl Hooks<'_> {
    /// The result that the call gets in place of running, if a hook objects to it or rewrites it.
    pub async fn before_tool(
        &self,
        call: &ToolCall,
        offers: &mut Offers,
    ) -> Result<Option<CallResult>, Halt> {
        let words = self.around_tool(HookEvent::BeforeTool, call, None).await?;
        let objection = words.objection.or_else(|| {
            let (tool, _) = preview::inner_call(&call.name, &call.arguments);
            offers.refusal(&tool, words.rewrites)
        });
        Ok(objection.map(|why| CallResult::refused(format!("Refused by the user's hook: {why}"))))
    }

    /// Adds what hooks say to `result`. The call has run, so its result stands even after an interrupt,
    /// unless a hook that redacts has missed it.
    pub async fn after_tool(&self, call: &ToolCall, result: &mut CallResult) {
        let words = match result.outcome {
            _ if result.has_run() => {
                self.around_tool(HookEvent::AfterTool, call, Some(result)).await
            }
            CallOutcome::Cancelled => self.exec.interrupt().check().map(|()| HookWords::default()),
            _ => return,
        };
        let is_cut_short = words.is_err();
        let mut words = words.unwrap_or_default();
        if is_cut_short && self.may_redact(call) {
            words.replacement = Some(UNSEEN.into());
        }
        if let Some(output) = words.hides_result.then(String::new).or(words.replacement) {
            result.output = output;
            result.images.clear();
            result.seen.forget_lines();
        }
        if !words.context.is_empty() {
            result.output +=
                &format!("\n[A hook of the user's adds: {}]", words.context.trim_end());
        }
        if let Some(why) = words.objection {
            result.output +=
                &format!("\n[The call has run, but a hook of the user's objects: {why}]");
            result.summary += " · a hook objects";
        }
    }

    /// Any other agent's hook can replace a result.
    fn may_redact(&self, call: &ToolCall) -> bool {
        let (name, _) = preview::inner_call(&call.name, &call.arguments);
        let hooks = self.at(HookEvent::AfterTool, None);
        hooks.filter_map(|hook| hook.import.as_ref()).any(|it| it.name_for(&name).is_some())
    }

    /// Why a hook objects to the agent's stopping, if one does.
    pub async fn before_stop(
        &self,
        last_words: Option<&str>,
        has_objected: bool,
    ) -> Result<Option<String>, Halt> {
        let event = json!({"last_assistant_message": last_words, "stop_hook_active": has_objected});
        let runs = self.at(HookEvent::TurnEnd, None).map(|hook| (hook, event.clone()));
        Ok(self.run_all(runs.collect(), &[]).await?.objection)
    }

    /// What the hooks for a session's start add. They cannot object.
    pub async fn at_start(&self) -> Result<String, Halt> {
        let hooks = self.at(HookEvent::SessionStart, None);
        Ok(self
            .run_all(hooks.map(|hook| (hook, json!({"source": "startup"}))).collect(), &[])
            .await?
            .context)
    }

    pub async fn before_prompt(&self, prompt: &str) -> Result<HookWords, Halt> {
        let hooks = self.at(HookEvent::BeforePrompt, None);
        self.run_all(hooks.map(|hook| (hook, json!({"prompt": prompt}))).collect(), &[]).await
    }

    async fn around_tool(
        &self,
        moment: HookEvent,
        call: &ToolCall,
        result: Option<&CallResult>,
    ) -> Result<HookWords, Halt> {
        let hooks: Vec<_> = self.at(moment, result.map(CallResult::ok)).collect();
        if hooks.is_empty() {
            return Ok(HookWords::default());
        }
        let root = &self.exec.dir().info().seen_root;
        let (name, arguments) = preview::inner_call(&call.name, &call.arguments);
        let input = serde_json::from_str(&arguments).ok().filter(Value::is_object);
        let mut input = input.unwrap_or_else(|| json!({}));
        // Hooks that were written for Claude Code look for the path under this name.
        if let Some(path) = input["path"].as_str().filter(|_| !name.contains("__")) {
            input["file_path"] = json!(root.join(path).to_string_lossy());
        }
        if name == "edit" {
            join_edits(&mut input);
        } else if let ("job", Some(typed)) = (&*name, input["input"].as_str()) {
            input["command"] = self.typed_line(input["id"].as_u64(), typed, moment).await.into();
        }
        let mut event = json!({"tool_name": name, "tool_input": input});
        let files = Vec::from_iter(result.into_iter().flat_map(CallResult::edited));
        if let Some(result) = result {
            event["tool_response"] =
                json!({"ok": result.ok(), "output": result.output, "files": files});
        }
        let mut runs = Vec::new();
        for hook in hooks {
            let events = match &hook.import {
                Some(import) => imported_call::tool_events(import, call, &event, root),
                None => Vec::from_iter(hook.is_for(&name).then(|| event.clone())),
            };
            runs.extend(events.into_iter().map(|event| (hook, event)));
        }
        self.run_all(runs, &files).await
    }

    /// What a hook for commands judges of a job's input: that, with the unfinished line before it.
    async fn typed_line(&self, job: Option<u64>, typed: &str, moment: HookEvent) -> String {
        let check = CheckInput { id: job.unwrap_or(0) as usize, input: typed.to_owned() };
        let checked = self.exec.perform(check).await.ok().and_then(Result::ok);
        let before = checked.filter(|_| moment == HookEvent::BeforeTool);
        let line = before.and_then(|(_, typing)| typing.commands().into_iter().next());
        line.unwrap_or_else(|| typed.to_owned())
    }

    /// `is_ok` is whether the call has succeeded, if one has run.
    fn at(&self, moment: HookEvent, is_ok: Option<bool>) -> impl Iterator<Item = &Hook> {
        let is_main = self.exec.log().id().is_main();
        let is_due = move |hook: &Hook| match hook.import.as_ref().map(|it| it.occasion) {
            None | Some(Occasion::Any) => true,
            Some(Occasion::Success) => is_ok == Some(true),
            Some(Occasion::Failure) => is_ok == Some(false),
            Some(Occasion::MainAgent) => is_main,
            Some(Occasion::SubAgent) => !is_main,
        };
        self.exec
            .setup()
            .config()
            .hooks
            .iter()
            .filter(move |hook| hook.on == moment && is_due(hook))
    }

    /// Runs each hook with its event. After an objection, only those that may redact still run.
    /// `edited` are the files that the call has changed.
    async fn run_all(
        &self,
        runs: Vec<(&Hook, Value)>,
        edited: &[String],
    ) -> Result<HookWords, Halt> {
        let (exec, log, unreported) = (self.exec, self.exec.log(), self.exec.unreported());
        let (mut words, mut done) = (HookWords::default(), Vec::new());
        for (hook, mut event) in runs {
            // People give the same hook to several agents, or to one in several files.
            let run = (&hook.command, event["tool_input"]["file_path"].clone());
            let may_replace = hook.on == HookEvent::AfterTool && hook.import.is_some();
            let may_redact = answer::hides_result(hook) || may_replace && !words.hides_result;
            let is_settled = words.objection.is_some() && !may_redact;
            if is_settled || hook.import.is_some() && done.contains(&run) {
                continue;
            }
            done.push(run);
            event["hook_event_name"] = json!(hook.on);
            if let Some(import) = &hook.import {
                imported_context::add_fields(import, &mut event, exec);
            }
            event["session_id"] = json!(log.session().session_id());
            event["agent"] = json!(log.id());
            event["cwd"] = json!(exec.dir().info().seen_root.to_string_lossy());
            let input = log.session().masks().current().text(&event.to_string());
            log.set_waiting(format!("running a {} hook", hook.on));
            let place = exec.place_of_check(&hook.command).await?;
            let is_tracked = self.has_acted || !exec.dir().is_users();
            let baseline = if is_tracked { unreported.before_command(place).await? } else { None };
            let answer =
                exec.interrupt().race(self.run_hook(hook, exec.rights(place), input)).await;
            unreported.after_command(baseline, &hook.command, edited.to_vec()).await?;
            let (answer, said) = answer??;
            if let Some(message) = said["systemMessage"].as_str() {
                log.notify(text::clip(&format!("A hook says: {message}"), MAX_REASON_BYTES))?;
            }
            words.rewrites.extend(Rewrite::of(&hook.command, &event, &said));
            words.replacement = answer::replacement(&said).or(words.replacement);
            log.set_activity(Activity::Working);
            match answer {
                HookAnswer::Passes(context) if context.trim().is_empty() => {}
                HookAnswer::Passes(context) => {
                    words.context += &(text::clip(context.trim(), MAX_REASON_BYTES) + "\n")
                }
                HookAnswer::Failed(notice) => log.notify(notice)?,
                HookAnswer::Objects(why) if hook.on == HookEvent::SessionStart => {
                    log.notify(text::clip(why.trim(), MAX_REASON_BYTES))?
                }
                HookAnswer::Objects(_)
                    if words.objection.is_some() && !answer::hides_result(hook) => {}
                HookAnswer::Objects(why) => {
                    words.hides_result |= answer::hides_result(hook);
                    // An earlier objection may quote what this hook hides.
                    words.objection = Some(text::clip(why.trim(), MAX_REASON_BYTES));
                }
            }
        }
        Ok(words)
    }

    /// Returns the hook's answer, and the JSON that it has printed.
    async fn run_hook(
        &self,
        hook: &Hook,
        rights: Rights,
        input: String,
    ) -> Result<(HookAnswer, Value), Halt> {
        let exec = self.exec;
        let script = match &hook.import {
            Some(it) => {
                imported_context::script(it, &hook.command, exec.log().session().session_id())
            }
            None => hook.command.clone(),
        };
        let run = RunWithInput {
            command: hook.command.clone(),
            script,
            input,
            rights,
            timeout: hook.timeout(),
        };
        let printed = match at_home::is_needed(exec, &hook.command) {
            true => Box::pin(at_home::run(exec, run)).await?,
            false => exec.perform(run).await?,
        };
        exec.interrupt().check()?;
        Ok(match printed {
            Ok(Printed { exit, output, errors }) => {
                let said = answer::json_of(hook, &output, &errors);
                (HookAnswer::of(hook, exit, &said, &output, &errors), said)
            }
            Err(how) => (HookAnswer::broken(hook, &how), Value::Null),
        })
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
    if hooks.is_empty() {
        return Vec::new();
    }
    let specs = [Role::Main, Role::Task].map(tools::specs).concat();
    let names: Vec<_> = specs.iter().map(|tool| &*tool.name).collect();
    let idle = hooks.iter().flat_map(|hook| hook.idle_patterns(&names));
    idle.map(|pattern| format!("A hook is for the tool {pattern:?}, and there is none. `reins manual tools` lists them.")).collect()
}
