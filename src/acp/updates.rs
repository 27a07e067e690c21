//! Tells a session in the protocol's terms: words, calls, diffs and the plan's tasks.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;

use agent_client_protocol::v1::schema::{
    self, AvailableCommand, AvailableCommandInput, AvailableCommandsUpdate, ContentChunk, Cost,
    CurrentModeUpdate, Diff, PlanEntry, PlanEntryPriority, PlanEntryStatus, SessionMode,
    SessionModeState, SessionUpdate, ToolCallContent, ToolCallLocation, ToolCallStatus,
    ToolCallUpdate, ToolCallUpdateFields, ToolKind, UnstructuredCommandInput, UsageUpdate,
};
use clap::ValueEnum;

use crate::plan::sheet::Sheet;
use crate::plan::{Change, TaskState};
use crate::protocol::{
    AgentId, CallResult, CommandOffer, CommandRun, Delta, Entry, FileDiff, Hunk, LineKind, Mode,
    PlanAnswer, Record, Reply, SessionInfo, Tally, ToolCall, Topic, TurnEnd, preview,
};
use crate::text;

#[derive(Default)]
pub struct Teller {
    workspace: PathBuf,
    pub window: Option<u64>,
    tally: Tally,
    /// The editor has shown these itself.
    own_prompts: VecDeque<String>,
    /// Some of the reply that is under way has been told.
    has_streamed: bool,
    /// Each agent's calls without a result, in order, by id and title.
    open_calls: HashMap<AgentId, VecDeque<(String, String)>>,
    sheet: Sheet,
    tasks: HashMap<String, TaskState>,
}

impl Teller {
    pub fn new(info: &SessionInfo) -> Self {
        Self { workspace: info.workspace.clone(), window: info.context, ..Self::default() }
    }

    pub fn expect(&mut self, prompt: &str) {
        self.own_prompts.push_back(prompt.to_owned());
    }

    pub fn open_call(&self, agent: &AgentId) -> Option<(String, String)> {
        self.open_calls.get(agent)?.front().cloned()
    }

    pub fn plan_text(&self) -> String {
        self.sheet.to_text()
    }

    pub fn delta(&mut self, agent: &AgentId, delta: Delta) -> Option<SessionUpdate> {
        match delta {
            Delta::Output(output) => Some(change(
                self.open_call(agent)?.0,
                ToolCallUpdateFields::new().content(vec![fenced(&output)]),
            )),
            _ if !agent.is_main() => None,
            Delta::Text(more) => {
                self.has_streamed = true;
                Some(words(more))
            }
            Delta::Reasoning(more) => {
                Some(SessionUpdate::AgentThoughtChunk(ContentChunk::new(more.into())))
            }
            Delta::Discard => std::mem::take(&mut self.has_streamed)
                .then(|| remark("That reply broke off, and is asked for again.")),
            Delta::Call { .. } | Delta::Started { .. } => None,
        }
    }

    pub fn entry(&mut self, Entry { id, agent, record, .. }: &Entry) -> Vec<SessionUpdate> {
        let update = match record {
            Record::Reply(reply) => return self.reply(agent, reply),
            Record::CallStarted { call } => change(
                call_id(agent, call),
                ToolCallUpdateFields::new().status(ToolCallStatus::InProgress),
            ),
            Record::CallResult(result) => self.result(agent, result),
            Record::Check(run) => {
                ran(format!("entry-{}", id.0), label(agent, "check", &run.command), run)
            }
            Record::Shell(run) => {
                ran(format!("entry-{}", id.0), label(agent, "you", &run.command), run)
            }
            Record::Task { task, state, .. }
                if self.sheet.plan.tasks.iter().any(|it| it.id == *task) =>
            {
                self.tasks.insert(task.clone(), *state);
                self.progress()
            }
            Record::Notice { text } => remark(text),
            _ if !agent.is_main() => return Vec::new(),
            Record::Prompt { text, .. } => {
                let at = self.own_prompts.iter().position(|own| own == text);
                if at.and_then(|at| self.own_prompts.remove(at)).is_some() {
                    return Vec::new();
                }
                SessionUpdate::UserMessageChunk(ContentChunk::new(text.clone().into()))
            }
            Record::Plan { plan, warnings, own_checks, estimate } => {
                self.sheet = Sheet::of(plan, warnings, own_checks, estimate.as_deref());
                self.tasks.clear();
                self.progress()
            }
            Record::PlanAnswered(PlanAnswer { approved, plan, .. }) => {
                match plan {
                    Some(amended) => self.sheet.plan.clone_from(amended),
                    None if *approved => {}
                    None => self.sheet.plan = Default::default(),
                }
                self.set_lone_task(TaskState::Running);
                self.progress()
            }
            Record::Mode { mode } => {
                SessionUpdate::CurrentModeUpdate(CurrentModeUpdate::new(mode.to_string()))
            }
            Record::Briefing { topic: Topic::Opinion, text }
            | Record::SideAnswer { answer: text, .. } => words(text.clone()),
            Record::TurnEnd(end) => return self.verdict(end),
            other => return other.aside().iter().map(|text| remark(text)).collect(),
        };
        vec![update]
    }

    fn reply(&mut self, agent: &AgentId, reply: &Reply) -> Vec<SessionUpdate> {
        self.tally.add(reply);
        let is_untold =
            agent.is_main() && !std::mem::take(&mut self.has_streamed) && !reply.text.is_empty();
        let usage = self.window.filter(|_| agent.is_main()).map(|size| {
            let cost = self.tally.cost().map(|amount| Cost::new(amount, "USD"));
            SessionUpdate::UsageUpdate(UsageUpdate::new(self.tally.context, size).cost(cost))
        });
        let calls: Vec<_> = reply.calls.iter().map(|call| self.call(agent, call)).collect();
        is_untold.then(|| words(reply.text.clone())).into_iter().chain(calls).chain(usage).collect()
    }

    fn call(&mut self, agent: &AgentId, call: &ToolCall) -> SessionUpdate {
        let id = call_id(agent, &call.id);
        let input = call.parsed_arguments().unwrap_or_default();
        let title = label(
            agent,
            preview::short_tool_name(&call.name),
            &preview::subject(&call.name, &call.arguments),
        );
        let kind = match &*call.name {
            "read" | "manual" => ToolKind::Read,
            "write" | "edit" | "apply_patch" => ToolKind::Edit,
            "grep" | "glob" | "find_tools" => ToolKind::Search,
            "bash" | "job" => ToolKind::Execute,
            "fetch" => ToolKind::Fetch,
            "propose_plan" | "note" => ToolKind::Think,
            _ => ToolKind::Other,
        };
        // A sub-agent's files are in its worktree, and not where the editor would look.
        let path = input["path"].as_str().filter(|_| agent.is_main());
        let places =
            Vec::from_iter(path.map(|path| ToolCallLocation::new(self.workspace.join(path))));
        self.open_calls.entry(agent.clone()).or_default().push_back((id.clone(), title.clone()));
        SessionUpdate::ToolCall(
            schema::ToolCall::new(id, title).kind(kind).locations(places).raw_input(input),
        )
    }

    fn result(&mut self, agent: &AgentId, result: &CallResult) -> SessionUpdate {
        let id = call_id(agent, &result.call);
        self.open_calls.entry(agent.clone()).or_default().retain(|(open, _)| *open != id);
        let content = if result.diffs.is_empty() {
            vec![fenced(&result.output)]
        } else {
            self.diffs(&result.diffs)
        };
        change(id, ToolCallUpdateFields::new().status(status(result.ok())).content(content))
    }

    /// One for each hunk, since a front end has no whole files.
    pub fn diffs(&self, diffs: &[FileDiff]) -> Vec<ToolCallContent> {
        let of_file = |diff: &FileDiff| {
            let hunks = diff.hunks.iter().map(|hunk| {
                let old = (diff.stat.change != Change::Added).then(|| old_text(hunk));
                Diff::new(self.workspace.join(&diff.stat.path), new_text(hunk)).old_text(old).into()
            });
            let bare = (diff.hunks.is_empty() && diff.notes.is_empty())
                .then(|| Change::sign(Some(diff.stat.change)).to_string());
            let notes = diff
                .notes
                .iter()
                .chain(&bare)
                .map(|note| format!("{}: {note}", diff.stat.path).into());
            hunks.chain(notes).collect::<Vec<_>>()
        };
        diffs.iter().flat_map(of_file).collect()
    }

    fn verdict(&mut self, end: &TurnEnd) -> Vec<SessionUpdate> {
        self.has_streamed = false;
        let is_done =
            end.status.settles_work() && self.tasks.values().any(|it| *it == TaskState::Running);
        let progress =
            (is_done && self.set_lone_task(TaskState::Accepted)).then(|| self.progress());
        let line = format!("{} {}{}", end.status.glyph(), end.status, end.details());
        progress
            .into_iter()
            .chain(end.warnings().iter().chain([&line]).map(|text| remark(text)))
            .collect()
    }

    /// No sub-agent tells how a plan's only task stands. Returns whether there is such a one.
    fn set_lone_task(&mut self, state: TaskState) -> bool {
        let [task] = &self.sheet.plan.tasks[..] else { return false };
        self.tasks.insert(task.id.clone(), state);
        true
    }

    fn progress(&self) -> SessionUpdate {
        let entry = |task: &crate::plan::Task| {
            let (status, remark) = match self.tasks.get(&task.id).copied().unwrap_or_default() {
                TaskState::Running => (PlanEntryStatus::InProgress, String::new()),
                TaskState::Accepted => (PlanEntryStatus::Completed, String::new()),
                TaskState::Waiting => (PlanEntryStatus::Pending, String::new()),
                state @ (TaskState::Failed | TaskState::Skipped | TaskState::Paused) => {
                    (PlanEntryStatus::Pending, format!(" ({state})"))
                }
            };
            PlanEntry::new(format!("{}{remark}", task.title), PlanEntryPriority::Medium, status)
        };
        SessionUpdate::Plan(schema::Plan::new(self.sheet.plan.tasks.iter().map(entry).collect()))
    }
}

pub fn modes(current: Mode) -> SessionModeState {
    let mode = |mode: &Mode| {
        let about =
            mode.to_possible_value().and_then(|value| value.get_help().map(ToString::to_string));
        SessionMode::new(mode.to_string(), mode.to_string()).description(about)
    };
    SessionModeState::new(current.to_string(), Mode::value_variants().iter().map(mode).collect())
}

pub fn commands(offers: &[CommandOffer]) -> SessionUpdate {
    let input =
        || AvailableCommandInput::Unstructured(UnstructuredCommandInput::new("more words, if any"));
    let commands = offers
        .iter()
        .map(|it| AvailableCommand::new(it.name.clone(), it.description.clone()).input(input()));
    SessionUpdate::AvailableCommandsUpdate(AvailableCommandsUpdate::new(commands.collect()))
}

fn words(text: String) -> SessionUpdate {
    SessionUpdate::AgentMessageChunk(ContentChunk::new(text.into()))
}

/// Reins' own words, set apart from the agent's.
pub fn remark(text: &str) -> SessionUpdate {
    words(format!("\n\n> {}\n\n", text::printable(text).replace('\n', "\n> ")))
}

/// Editors read a call's content as Markdown, and no output is to end its own block.
pub fn fenced(text: &str) -> ToolCallContent {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text::printable(text.trim_end())).into()
}

fn old_text(hunk: &Hunk) -> String {
    let lines = hunk.lines.iter().filter(|line| line.kind != LineKind::Added);
    lines.flat_map(|line| [line.was.as_deref().unwrap_or(&line.text), "\n"]).collect()
}

fn new_text(hunk: &Hunk) -> String {
    let lines = hunk.lines.iter().filter(|line| line.kind != LineKind::Removed);
    lines.flat_map(|line| [line.text.as_str(), "\n"]).collect()
}

fn ran(id: String, title: String, run: &CommandRun) -> SessionUpdate {
    let call = schema::ToolCall::new(id, title).kind(ToolKind::Execute);
    SessionUpdate::ToolCall(call.status(status(run.ok)).content(vec![fenced(&run.output)]))
}

fn change(id: String, fields: ToolCallUpdateFields) -> SessionUpdate {
    SessionUpdate::ToolCallUpdate(ToolCallUpdate::new(id, fields))
}

fn status(ok: bool) -> ToolCallStatus {
    if ok { ToolCallStatus::Completed } else { ToolCallStatus::Failed }
}

/// A call's own is unique only within its agent.
fn call_id(agent: &AgentId, call: &str) -> String {
    format!("{agent}/{call}")
}

fn label(agent: &AgentId, name: &str, subject: &str) -> String {
    let owner = if agent.is_main() { String::new() } else { format!("{agent}: ") };
    format!("{owner}{name} {}", text::fit(subject, 120)).trim_end().to_owned()
}
