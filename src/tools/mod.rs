//! What an agent can do. One table gives each tool's name, schema and parser.
//!
//! Tools never decide whether they may run, and a failure is a result for the model to read.

mod command;
mod edit;
mod fetch;
mod gateway;
mod html;
mod invocation;
mod jobs;
mod normalize;
mod read;
mod read_state;
mod schema;
mod search;
mod shell;
mod todo;
mod web_search;

use serde::de::DeserializeOwned;
use serde_json::Value;

pub use command::{CommandEnd, run_command};
#[cfg(any(test, fuzzing))]
pub use edit::fuzz;
pub use edit::{Edit, ProposedEdit};
pub use fetch::Fetch;
pub use gateway::{FindTools, MCP_GATEWAY_TOOLS, ServerCall};
pub use invocation::{AskUser, Invocation, Note, ReadOnlyCall, RequestFiles, Spawn};
pub use jobs::{ConfinedJob, JobCall, JobOrigin, Jobs};
pub use normalize::normalize;
pub use read::Read;
pub use read_state::FileContext;
pub use shell::Bash;
pub use web_search::{WebSearch, ask_service, present_search};

use self::invocation::{Blocked, ManualQuery, Remember, ReviewVerdict};
use crate::plan::Plan;
use crate::protocol::{Role, ToolCall, ToolSpec, WEB_SEARCH};
use crate::text;

struct ToolDefinition {
    name: &'static str,
    is_for: fn(Role) -> bool,
    description: &'static str,
    schema: fn() -> Value,
    parse: fn(Value) -> Result<Invocation, String>,
}

const TOOLS: [ToolDefinition; 22] = [
    ToolDefinition {
        name: "read",
        is_for: |_| true,
        description: "Read a text file with line numbers, look at an image, or list a folder.",
        schema: schema::of::<Read>,
        parse: |json| Ok(Invocation::ReadOnly(ReadOnlyCall::Read(typed(json)?))),
    },
    ToolDefinition {
        name: "write",
        is_for: |role| !role.only_reads(),
        description: "Create a file and its folders, or replace one that you have read in full.",
        schema: schema::of::<edit::Write>,
        parse: |json| Ok(Invocation::Edit(Edit::Write(typed(json)?))),
    },
    ToolDefinition {
        name: "edit",
        is_for: |role| !role.only_reads(),
        description: "Replace exact text in a file. old_string must occur once, unless replace_all. \
                      Leave out read's line numbers. Encoding and line endings are kept for you.",
        schema: schema::of::<edit::Replace>,
        parse: |json| Ok(Invocation::Edit(Edit::Replace(typed::<edit::Replace>(json)?.checked()?))),
    },
    ToolDefinition {
        name: "apply_patch",
        is_for: |role| !role.only_reads(),
        description: "Change several places or files at once; all of it applies or none.\n\
                      *** Begin Patch\n*** Update File: a.py\n@@ def total():\n context\n-old\n+new\n\
                      *** Update File: old.py\n*** Move to: new.py\n*** Add File: c.py\n+line\n\
                      *** Delete File: d.py\n*** End Patch",
        schema: schema::of::<edit::Patch>,
        parse: |json| Ok(Invocation::Edit(Edit::Patch(typed(json)?))),
    },
    ToolDefinition {
        name: "bash",
        is_for: |_| true,
        description: "Run a command in a fresh shell at the workspace's root: cd and variables do \
                      not last. Only a job has stdin.",
        schema: schema::of::<Bash>,
        parse: |json| Ok(Invocation::Bash(typed(json)?)),
    },
    ToolDefinition {
        name: "job",
        is_for: |_| true,
        description: "Get a job's new output, wait for it, type into it or stop it. You are told \
                      when one has ended.",
        schema: schema::of::<JobCall>,
        parse: |json| Ok(Invocation::Job(typed(json)?)),
    },
    ToolDefinition {
        name: "grep",
        is_for: |_| true,
        description: "Search file contents for a regular expression, as ripgrep does. Skips .git, \
                      and what git ignores unless you name it.",
        schema: schema::of::<search::Grep>,
        parse: |json| Ok(Invocation::ReadOnly(ReadOnlyCall::Grep(typed(json)?))),
    },
    ToolDefinition {
        name: "glob",
        is_for: |_| true,
        description: "List files matching a pattern such as src/**/*.ts, or *.rs at any depth.",
        schema: schema::of::<search::Glob>,
        parse: |json| Ok(Invocation::ReadOnly(ReadOnlyCall::Glob(typed(json)?))),
    },
    ToolDefinition {
        name: "ask_user",
        is_for: |role| !role.only_reads(),
        description: "Ask what only the user can tell you. They may answer in their own words.",
        schema: schema::of::<AskUser>,
        parse: |json| Ok(Invocation::AskUser(typed(json)?)),
    },
    ToolDefinition {
        name: "blocked",
        is_for: |role| !role.only_reads(),
        description: "Stop as not done, with your reason or question.",
        schema: schema::of::<Blocked>,
        parse: |json| typed::<Blocked>(json)?.into_invocation(),
    },
    ToolDefinition {
        name: "verdict",
        is_for: |role| role == Role::Reviewer,
        description: "End your review, with all of its findings.",
        schema: schema::of::<ReviewVerdict>,
        parse: |json| Ok(typed::<ReviewVerdict>(json)?.into_invocation()),
    },
    ToolDefinition {
        name: "propose_plan",
        is_for: |role| role == Role::Main,
        description: "Show a plan and wait for approval. The user has 30 seconds and reads in this \
                      order: data_model, ui, flow, tasks. Reins draws the diagrams. Give only what \
                      changes and its nearest context, mark each change, and leave out a layer \
                      that has none. Labels and reasons are 2 to 5 words; detail goes in a task's \
                      brief. Use real paths, and give each task a check. Several tasks run side by \
                      side as far as `after` allows, each by an agent that sees only its own brief \
                      and may change only its own files. Keep small or tangled work in one task.",
        schema: schema::of::<Plan>,
        parse: |json| Ok(Invocation::ProposePlan(Plan::from_json(json)?.0.into())),
    },
    ToolDefinition {
        name: "spawn_agent",
        is_for: |role| role == Role::Main,
        description: "Hand a large search or a separate piece of work to an agent with a fresh \
                      context, and get only its report. Calls in one reply run side by side. Unless \
                      read_only, it works in a copy of the project that is then merged.",
        schema: schema::of::<Spawn>,
        parse: |json| Ok(Invocation::Spawn(typed(json)?)),
    },
    ToolDefinition {
        name: "note",
        is_for: |role| !role.only_reads(),
        description: "Record a finding that must outlive this context: a cause, a dead end, what is left to do.",
        schema: schema::of::<Note>,
        parse: |json| Ok(Invocation::Note(typed(json)?)),
    },
    ToolDefinition {
        name: "remember",
        is_for: |role| !role.only_reads(),
        description: "Save a line for later sessions: what the user asks you to, or a hard-won fact.",
        schema: schema::of::<Remember>,
        parse: |json| Ok(Invocation::Remember(typed::<Remember>(json)?.text)),
    },
    ToolDefinition {
        name: "todo",
        is_for: |role| !role.only_reads(),
        description: "Replace your to-do list, which the user sees. Use it only for work of three \
                      or more steps, and update it as you go, in the same reply as other calls.",
        schema: schema::of::<todo::Todo>,
        parse: |json| Ok(Invocation::Todo(typed::<todo::Todo>(json)?.into_list()?)),
    },
    ToolDefinition {
        name: "request_files",
        is_for: |role| role == Role::Task,
        description: "Ask to change files that your task did not list.",
        schema: schema::of::<RequestFiles>,
        parse: |json| Ok(Invocation::RequestFiles(typed(json)?)),
    },
    ToolDefinition {
        name: "fetch",
        is_for: |_| true,
        description: "Get a web page as text, or an image.",
        schema: schema::of::<Fetch>,
        parse: |json| Ok(Invocation::Fetch(typed(json)?)),
    },
    ToolDefinition {
        name: WEB_SEARCH,
        is_for: |_| true,
        description: "Search the web, for titles, addresses and excerpts. The query leaves this \
                      machine: put no private code or data in it.",
        schema: schema::of::<WebSearch>,
        parse: |json| Ok(Invocation::WebSearch(typed::<WebSearch>(json)?.checked()?)),
    },
    ToolDefinition {
        name: "manual",
        is_for: |role| role == Role::Main,
        description: "Read Reins' own manual.",
        schema: schema::of::<ManualQuery>,
        parse: |json| Ok(Invocation::Manual(typed(json)?)),
    },
    ToolDefinition {
        name: MCP_GATEWAY_TOOLS[0],
        is_for: |_| true,
        description: "Search the tools of the user's MCP servers, and get their arguments.",
        schema: schema::of::<FindTools>,
        parse: |json| Ok(Invocation::FindTools(typed(json)?)),
    },
    ToolDefinition {
        name: MCP_GATEWAY_TOOLS[1],
        is_for: |_| true,
        description: "Call a tool that find_tools has described.",
        schema: schema::of::<ServerCall>,
        parse: |json| Ok(Invocation::Server(typed(json)?)),
    },
];

pub fn specs(role: Role) -> Vec<ToolSpec> {
    let spec = |tool: &ToolDefinition| ToolSpec {
        name: tool.name.into(),
        description: tool.description.into(),
        parameters: schema::listed((tool.schema)()),
    };
    TOOLS.iter().filter(|tool| (tool.is_for)(role)).map(spec).collect()
}

/// Parses a call to one of the `offered` tools. The error tells the model how to correct it.
pub fn parse(call: &ToolCall, offered: &[ToolSpec]) -> Result<Invocation, String> {
    let is_offered = |name: &str| offered.iter().any(|spec| spec.name == name);
    let arguments = match call.parsed_arguments() {
        Ok(Value::Object(fields)) => Ok(fields),
        Ok(_) => Err("they must be a JSON object".to_owned()),
        Err(error) => Err(format!("they are not valid JSON: {error}")),
    };
    let Some(tool) = TOOLS.iter().find(|tool| tool.name == call.name && is_offered(tool.name))
    else {
        // Models call an MCP tool that they found directly by name, even if it is not listed.
        if call.name.contains("__") && is_offered(MCP_GATEWAY_TOOLS[1]) {
            let arguments =
                arguments.map_err(|why| format!("Invalid arguments: {why}. Nothing ran."))?;
            return Ok(Invocation::Server(ServerCall { name: call.name.clone(), arguments }));
        }
        let names = offered.iter().map(|spec| &*spec.name).collect::<Vec<_>>().join(", ");
        let name = text::clip(&call.name, 80);
        return Err(format!("There is no tool {name:?}. The tools are: {names}."));
    };
    // An MCP tool's nulls may be meaningful, so they are kept.
    let tidied = |json| if tool.name == MCP_GATEWAY_TOOLS[1] { json } else { without_nulls(json) };
    let parsed = arguments.and_then(|fields| (tool.parse)(tidied(fields.into())));
    parsed.map_err(|why| {
        let name = tool.name;
        let why = text::clip(&why, 400);
        let expected = schema::signature(&schema::listed((tool.schema)()));
        format!("Invalid arguments for {name}: {why}. Nothing ran. Call it again with {expected}.")
    })
}

/// Models write `null` for what they mean to leave out.
fn without_nulls(json: Value) -> Value {
    match json {
        Value::Object(fields) => {
            let given = fields.into_iter().filter(|(_, value)| !value.is_null());
            given.map(|(name, value)| (name, without_nulls(value))).collect()
        }
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        other => other,
    }
}

fn typed<T: DeserializeOwned>(json: Value) -> Result<T, String> {
    serde_path_to_error::deserialize(json).map_err(|error| {
        // The list of fields would name the unlisted ones, and the error ends with the signature.
        let error = error.to_string();
        let error = error.split(", expected one of `").next().unwrap_or_default();
        error.replace("expected usize", "expected a whole number, not negative")
    })
}

pub fn masked(mask: &str) -> String {
    format!(
        "Refused: {mask} stands for a secret, and is not the text itself. Writing it would \
         destroy the real value. Edit around it, or leave that part to the user."
    )
}
