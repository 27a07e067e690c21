//! Converts the hooks of Claude Code, Codex and Gemini CLI, which share one layout.

use std::num::NonZeroU16;
use std::path::Path;

use fancy_regex::Regex;
use globset::{GlobBuilder, GlobMatcher};
use serde_json::Value;

use super::{OtherAgent, fields, strings, tool_and_argument};
use crate::config::{Hook, HookEvent};
use crate::policy::ShellLine;
use crate::protocol::{names_tool, our_names};
use crate::text;

type Names = &'static [&'static str];

/// Each of our tools, with its names in Claude Code, Codex and Gemini CLI. Codex tells a hook only its
/// first name, whichever has matched.
#[rustfmt::skip]
const TOOL_NAMES: [(&str, Names, Names, Names); 15] = [
    ("bash", &["Bash"], &["Bash"], &["run_shell_command"]),
    ("job", &["Bash"], &["Bash"], &["run_shell_command"]),
    ("read", &["Read"], &["Read"], &["read_file"]),
    ("write", &["Write"], CODEX_EDITS, &["write_file"]),
    ("edit", &["Edit", "MultiEdit"], CODEX_EDITS, &["replace"]),
    ("apply_patch", &["Edit", "Write", "MultiEdit"], CODEX_EDITS, &["replace", "write_file"]),
    ("grep", &["Grep"], &["Grep"], &["grep_search", "search_file_content"]),
    ("glob", &["Glob"], &["Glob"], &["glob"]),
    ("fetch", &["WebFetch"], &["WebFetch"], &["web_fetch"]),
    ("web_search", &["WebSearch"], &["WebSearch"], &["google_web_search"]),
    ("todo", &["TodoWrite"], &["update_plan"], &["write_todos"]),
    ("remember", &["remember"], &["remember"], &["save_memory"]),
    ("ask_user", &["AskUserQuestion"], &["request_user_input"], &["ask_user"]),
    ("spawn_agent", &["Agent", "Task"], &["spawn_agent", "Agent"], &["spawn_agent"]),
    ("propose_plan", &["ExitPlanMode"], &["ExitPlanMode"], &["exit_plan_mode"]),
];
const CODEX_EDITS: Names = &["apply_patch", "Edit", "Write"];

/// The events at which a hook can stop a call.
pub const GUARDS: [&str; 2] = ["PreToolUse", "BeforeTool"];

/// Which of its moment's occasions a hook is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    Any,
    Success,
    Failure,
    MainAgent,
    SubAgent,
}

/// What a hook keeps of the agent that it was written for.
#[derive(Debug, Clone)]
pub struct ImportedHook {
    pub agent: OtherAgent,
    pub file: String,
    /// The event's name in that agent.
    pub event: String,
    pub occasion: Occasion,
    /// What that agent's settings call the hook, to turn it off.
    pub id: String,
    /// The variables that the hook's own entry sets.
    pub env: Vec<(String, String)>,
    matcher: Option<Regex>,
    /// Claude Code's `if`: a tool, and a pattern for its command or its path.
    condition: Option<(String, Option<GlobMatcher>)>,
}

/// Each hook with its event's name, or why it cannot be used.
pub fn convert(
    agent: OtherAgent,
    all: &Value,
    path: &Path,
    file: &str,
) -> Vec<(String, Result<Hook, String>)> {
    let mut hooks = Vec::new();
    for (event, groups) in fields(all) {
        for (number, group) in groups.as_array().into_iter().flatten().enumerate() {
            let Some(handlers) = group["hooks"].as_array() else {
                hooks.push((event.clone(), Err("it has no list of `hooks`".to_owned())));
                continue;
            };
            let matcher = group["matcher"].as_str().unwrap_or_default().trim();
            for (index, handler) in handlers.iter().enumerate() {
                let name = handler["name"].as_str().or(handler["command"].as_str());
                let id = match agent {
                    OtherAgent::Codex => {
                        format!("{}:{}:{number}:{index}", path.display(), snake_case(event))
                    }
                    _ => name.unwrap_or_default().to_owned(),
                };
                hooks.push((event.clone(), convert_one(agent, event, matcher, handler, file, id)));
            }
        }
    }
    hooks
}

fn snake_case(event: &str) -> String {
    let words = event.chars().flat_map(|c| c.is_uppercase().then_some('_').into_iter().chain([c]));
    words.skip(1).collect::<String>().to_lowercase()
}

fn convert_one(
    agent: OtherAgent,
    event: &str,
    matcher: &str,
    handler: &Value,
    file: &str,
    id: String,
) -> Result<Hook, String> {
    let (on, occasion) = match event {
        _ if GUARDS.contains(&event) => (HookEvent::BeforeTool, Occasion::Any),
        "PostToolUse" if agent == OtherAgent::Claude => (HookEvent::AfterTool, Occasion::Success),
        "PostToolUse" | "AfterTool" => (HookEvent::AfterTool, Occasion::Any),
        "PostToolUseFailure" => (HookEvent::AfterTool, Occasion::Failure),
        "Stop" | "AfterAgent" => (HookEvent::TurnEnd, Occasion::MainAgent),
        "SubagentStop" => (HookEvent::TurnEnd, Occasion::SubAgent),
        "SessionStart" => (HookEvent::SessionStart, Occasion::MainAgent),
        "UserPromptSubmit" | "BeforeAgent" => (HookEvent::BeforePrompt, Occasion::Any),
        _ => return Err("Reins has no such event".into()),
    };
    let is_command = handler["type"].as_str().is_none_or(|kind| kind == "command");
    let Some(command) = handler["command"].as_str().filter(|_| is_command) else {
        return Err("Reins runs only hooks of the type \"command\"".into());
    };
    if handler["async"] == true {
        return Err("Reins runs no hook in the background".into());
    }
    let command = match handler["args"].as_array() {
        Some(_) => script([command].into_iter().chain(strings(&handler["args"]))),
        None => command.to_owned(),
    };
    let seconds = match (agent, handler["timeout"].as_f64()) {
        (OtherAgent::Gemini, milliseconds) => milliseconds.unwrap_or(60_000.0) / 1_000.0,
        (_, seconds) => seconds.unwrap_or(600.0),
    };
    let imported = ImportedHook {
        agent,
        file: file.to_owned(),
        event: event.to_owned(),
        occasion,
        id,
        env: fields(&handler["env"])
            .filter_map(|(name, value)| Some((name.clone(), value.as_str()?.to_owned())))
            .collect(),
        matcher: pattern(agent, matcher)?,
        condition: handler["if"].as_str().map(condition).transpose()?,
    };
    if on == HookEvent::SessionStart && !imported.matches("startup") {
        return Err("Reins runs such a hook only when a session is new".into());
    }
    Ok(Hook::imported(on, command, NonZeroU16::new(seconds.ceil() as u16), imported))
}

/// A command line for a program and its arguments, in which only the project's folder is filled in.
fn script<'a>(words: impl Iterator<Item = &'a str>) -> String {
    let quoted = |word: &str| {
        let pieces = word.split("${CLAUDE_PROJECT_DIR}").map(text::shell_word);
        pieces.collect::<Vec<_>>().join("\"$CLAUDE_PROJECT_DIR\"")
    };
    words.map(quoted).collect::<Vec<_>>().join(" ")
}

/// In Claude Code and Codex, a list of plain names matches exactly. All else is a regular expression.
fn pattern(agent: OtherAgent, matcher: &str) -> Result<Option<Regex>, String> {
    let is_list = matcher.chars().all(|c| c.is_ascii_alphanumeric() || "_-|, ".contains(c));
    let source = match matcher {
        "" | "*" => return Ok(None),
        _ if is_list && agent != OtherAgent::Gemini => {
            format!("^({})$", matcher.replace(' ', "").replace(',', "|"))
        }
        _ => matcher.to_owned(),
    };
    Regex::new(&source).map(Some).map_err(|error| format!("its matcher is invalid: {error}"))
}

fn condition(rule: &str) -> Result<(String, Option<GlobMatcher>), String> {
    let (tool, argument) = tool_and_argument(rule);
    let glob = |pattern: &str| {
        // `git *` and `git:*` stand for `git` alone too.
        let start = pattern.strip_suffix(":*").or(pattern.strip_suffix(" *"));
        let pattern = pattern.trim_start_matches("./").trim_start_matches('/');
        let pattern = start.map_or(pattern.to_owned(), |start| format!("{start}{{, *}}"));
        let glob = GlobBuilder::new(&pattern).empty_alternates(true).build();
        glob.map(|it| it.compile_matcher()).map_err(|error| format!("its `if` is invalid: {error}"))
    };
    Ok((tool.to_owned(), argument.map(glob).transpose()?))
}

/// The names that `agent` has for one of our tools.
pub fn their_names(agent: OtherAgent, tool: &str) -> Vec<String> {
    let known = TOOL_NAMES.iter().find(|(ours, ..)| *ours == tool);
    let owned = |names: &[&str]| names.iter().map(|&name| name.to_owned()).collect();
    match (agent, known) {
        (OtherAgent::Gemini, Some((.., names)))
        | (OtherAgent::Codex, Some((_, _, names, _)))
        | (_, Some((_, names, ..))) => owned(names),
        _ if !tool.contains("__") => vec![tool.to_owned()],
        (OtherAgent::Gemini, None) => {
            vec![
                format!("mcp_{}", tool.replacen("__", "_", 1)),
                format!("mcp__{tool}"),
                tool.into(),
            ]
        }
        (_, None) => vec![format!("mcp__{tool}")],
    }
}

impl ImportedHook {
    fn matches(&self, name: &str) -> bool {
        // A pattern that gives up counts as matching, or a guard would be skipped.
        self.matcher.as_ref().is_none_or(|matcher| matcher.is_match(name).unwrap_or(true))
    }

    /// The name under which this hook gets a call of our `tool`, if it is for that tool.
    pub fn name_for(&self, tool: &str) -> Option<String> {
        let names = their_names(self.agent, tool);
        let matched = names.iter().find(|name| self.matches(name))?;
        names.first().filter(|_| self.agent == OtherAgent::Codex).or(Some(matched)).cloned()
    }

    /// Whether the hook's `if` holds for a call with this command `line`, or with a path or an address among `names`.
    pub fn holds_for(&self, tool: &str, line: Option<&str>, names: &[&str]) -> bool {
        let Some((name, pattern)) = &self.condition else { return true };
        // A rule for `Edit` covers every tool that changes a file.
        let is_for_tool = our_names(name).iter().any(|it| names_tool(it, tool))
            || ["Edit", "Write"].contains(&&**name) && ["write", "apply_patch"].contains(&tool);
        let fits = |it: &GlobMatcher| {
            names.iter().any(|name| it.is_match(name)) || line.is_some_and(|line| runs(line, it))
        };
        is_for_tool && pattern.as_ref().is_none_or(fits)
    }
}

/// Whether `pattern` fits a command of `line`, or may fit it once the shell has expanded its words.
fn runs(line: &str, pattern: &GlobMatcher) -> bool {
    pattern.is_match(line.trim())
        || ShellLine::parse(line).all_parts().any(|part| {
            let known: String =
                part.iter().map_while(|it| Some(format!("{} ", it.as_ref()?))).collect();
            let is_open = !known.is_empty() && part.contains(&None);
            let words: Vec<_> = part.iter().map(|word| word.as_deref().unwrap_or("$_")).collect();
            pattern.is_match(words.join(" "))
                || is_open && pattern.glob().glob().starts_with(&known)
        })
}
