//! Renders every agent's transcript as updates to the editor's one conversation.

use std::path::PathBuf;

use agent_client_protocol::v1::schema::{
    ContentChunk, Cost, CurrentModeUpdate, SessionUpdate, ToolCall, ToolCallContent,
    ToolCallLocation, ToolCallStatus, ToolCallUpdate, ToolCallUpdateFields, ToolKind, UsageUpdate,
};

use super::plan::PlanProgress;
use super::updates::{self, agent_text, code_block, notice};
use crate::plan::layout::PlanLayout;
use crate::protocol::{AgentId, Delta, Entry, FileDiff, Record, SessionInfo, UsageTotal, preview};
use crate::text;
use crate::transcript::{Call, Edit, Fold, Item, ItemId, Update};

#[derive(Default)]
pub struct Renderer {
    workspace: PathBuf,
    context_window: Option<u64>,
    fold: Fold,
    usage_total: UsageTotal,
    /// The prompts that the editor sent, and so has shown itself.
    own_prompts: Vec<String>,
    /// The main agent's latest streamed answer, and what of it the editor has.
    answer_draft: Option<(ItemId, String)>,
    plan: Box<PlanLayout>,
    progress: PlanProgress,
}

impl Renderer {
    pub fn new(info: &SessionInfo) -> Self {
        Self { workspace: info.workspace.clone(), context_window: info.context, ..Self::default() }
    }

    pub fn set_context_window(&mut self, tokens: Option<u64>) {
        self.context_window = tokens;
    }

    pub fn skip_own_prompt(&mut self, prompt: &str) {
        self.own_prompts.push(prompt.to_owned());
    }

    /// The id and title of the call that the agent is waiting on.
    pub fn open_call(&self, agent: &AgentId) -> Option<(String, String)> {
        self.fold.open_call(agent).map(|call| (call_id(agent, call), call_title(agent, call)))
    }

    pub fn plan_text(&self) -> String {
        self.plan.to_text()
    }

    pub fn diffs(&self, diffs: &[FileDiff]) -> Vec<ToolCallContent> {
        updates::diffs(&self.workspace, diffs)
    }

    pub fn stream(&mut self, agent: &AgentId, delta: Delta) -> Vec<SessionUpdate> {
        self.fold.stream(agent, delta).into_iter().filter_map(|it| self.render(it)).collect()
    }

    pub fn record(&mut self, entry: &Entry) -> Vec<SessionUpdate> {
        let mut sent = Vec::from_iter(self.progress.record(entry));
        let updates = self.fold.entry(entry.clone());
        if matches!(entry.record, Record::Proved(_)) && !updates.is_empty() {
            sent.extend(self.untested());
        }
        sent.extend(updates.into_iter().filter_map(|update| self.render(update)));
        sent.extend(self.usage_or_mode(entry).filter(|_| entry.agent.is_main()));
        sent
    }

    /// An editor can only append, so what `prove` has found is a message of its own.
    fn untested(&self) -> Option<SessionUpdate> {
        let (_, report) = self.fold.report()?;
        let files = report.untested().into_iter();
        let files = files.map(|(path, names)| format!("\n○ {path}: {}", names.join(", ")));
        Some(notice(&(report.proved.summary()? + &files.collect::<String>())))
    }

    fn usage_or_mode(&mut self, entry: &Entry) -> Option<SessionUpdate> {
        match &entry.record {
            Record::Reply(reply) | Record::Summary(reply) => {
                self.usage_total.add(reply);
                let usage = UsageUpdate::new(self.usage_total.context, self.context_window?);
                let cost = self.usage_total.cost().map(|amount| Cost::new(amount, "USD"));
                Some(SessionUpdate::UsageUpdate(usage.cost(cost)))
            }
            Record::Mode { mode } => {
                Some(SessionUpdate::CurrentModeUpdate(CurrentModeUpdate::new(mode.to_string())))
            }
            _ => None,
        }
    }

    /// An editor can change a call, but can only append to text. So only the main agent's text is
    /// streamed, and it is not sent again when it settles.
    fn render(&mut self, Update { agent, id, edit }: Update) -> Option<SessionUpdate> {
        match edit {
            Edit::Add(item) => self.item(&agent, id, item),
            Edit::Settle { item, .. } if !agent.is_main() => self.item(&agent, id, item),
            Edit::Draft(Item::Call(_)) | Edit::Extend(Item::Call(_)) => None,
            Edit::Draft(piece) | Edit::Extend(piece) if agent.is_main() => {
                if let Item::Answer(more) = &piece {
                    self.answer_draft.take_if(|(draft, _)| *draft != id);
                    self.answer_draft.get_or_insert((id, String::new())).1.push_str(more);
                }
                self.item(&agent, id, piece)
            }
            Edit::Progress(call) if call.command.is_none() => {
                let (status, content) = self.call_state(&call);
                let fields = ToolCallUpdateFields::new().status(status).content(content);
                let update = ToolCallUpdate::new(call_id(&agent, &call), fields);
                Some(SessionUpdate::ToolCallUpdate(update))
            }
            // The engine stops streaming to a client that has fallen far behind.
            Edit::Settle { item: Item::Answer(whole), .. } => {
                let (_, sent) = self.answer_draft.take_if(|(draft, _)| *draft == id)?;
                let rest = whole.strip_prefix(&sent).filter(|rest| !rest.is_empty())?;
                Some(agent_text(rest.to_owned()))
            }
            Edit::Discard => self
                .answer_draft
                .as_ref()
                .is_some_and(|(draft, _)| *draft == id)
                .then(|| notice("That reply was cut off. Retrying.")),
            Edit::Draft(_) | Edit::Extend(_) | Edit::Settle { .. } => None,
            Edit::Progress(_) | Edit::Revise(_) | Edit::Remove => None,
        }
    }

    fn item(&mut self, agent: &AgentId, id: ItemId, item: Item) -> Option<SessionUpdate> {
        let text = match item {
            Item::Prompt(text) if agent.is_main() => {
                let own = self.own_prompts.iter().position(|own| *own == text);
                let is_new = own.map(|at| self.own_prompts.remove(at)).is_none();
                return is_new
                    .then(|| SessionUpdate::UserMessageChunk(ContentChunk::new(text.into())));
            }
            Item::Reasoning(text) => {
                let thought = SessionUpdate::AgentThoughtChunk(ContentChunk::new(text.into()));
                return agent.is_main().then_some(thought);
            }
            Item::Answer(text) if agent.is_main() => return Some(agent_text(text)),
            Item::Call(call) => return Some(self.new_call(agent, id, &call)),
            Item::Plan(sheet) => {
                self.plan = sheet;
                return None;
            }
            Item::Prompt(text) => format!("› {text}"),
            Item::Answer(text) | Item::Warning(text) | Item::Undelivered(text) => text,
            Item::Task { agent, state, report, .. } => {
                format!("{} {agent} {state} · {}", state.glyph(), report?.reason)
            }
            Item::Note(note) => note.to_string(),
            Item::Error(problem) => problem.to_string(),
            Item::Report(report) if agent.is_main() && report.is_brief() => report.to_text(),
            Item::Report(report) if agent.is_main() => {
                let block = updates::fenced(report.to_text().trim_start_matches('\n'));
                return Some(agent_text(format!("\n\n{block}\n\n")));
            }
            // The plan has a sub-agent's brief, and its `Task` item has its verdict.
            Item::Brief(_) | Item::Report(_) | Item::TaskReports(_) => return None,
            // A queued message is shown when it is delivered, and an editor has no undo.
            Item::Queued(_) | Item::PartialUndo => return None,
        };
        Some(notice(&labelled(agent, text)))
    }

    fn new_call(&self, agent: &AgentId, id: ItemId, call: &Call) -> SessionUpdate {
        let kind = match &*call.request.name {
            _ if call.command.is_some() => ToolKind::Execute,
            "read" | "manual" => ToolKind::Read,
            "write" | "edit" | "apply_patch" => ToolKind::Edit,
            "grep" | "glob" | "find_tools" | "web_search" => ToolKind::Search,
            "bash" | "job" => ToolKind::Execute,
            "fetch" => ToolKind::Fetch,
            "propose_plan" | "note" | "remember" | "todo" => ToolKind::Think,
            _ => ToolKind::Other,
        };
        let id =
            if call.command.is_some() { format!("command-{id}") } else { call_id(agent, call) };
        let input = call.request.parsed_arguments().unwrap_or_default();
        // A sub-agent's files are in its worktree, and not where the editor would look.
        let path = input["path"].as_str().filter(|_| agent.is_main());
        let location = path.map(|path| ToolCallLocation::new(self.workspace.join(path)));
        let (status, content) = self.call_state(call);
        let new = ToolCall::new(id, call_title(agent, call)).kind(kind).status(status);
        let new = new.content(content.unwrap_or_default()).locations(Vec::from_iter(location));
        SessionUpdate::ToolCall(new.raw_input(call.command.is_none().then_some(input)))
    }

    fn call_state(&self, call: &Call) -> (ToolCallStatus, Option<Vec<ToolCallContent>>) {
        let Some(result) = &call.result else {
            let status =
                if call.started { ToolCallStatus::InProgress } else { ToolCallStatus::Pending };
            let output = &call.live_output;
            return (status, (!output.is_empty()).then(|| vec![code_block(output)]));
        };
        let content = match &result.diffs[..] {
            [] => vec![code_block(&result.output)],
            diffs => self.diffs(diffs),
        };
        (
            if result.ok() { ToolCallStatus::Completed } else { ToolCallStatus::Failed },
            Some(content),
        )
    }
}

/// A model's id for a call is unique only within its agent.
fn call_id(agent: &AgentId, call: &Call) -> String {
    format!("{agent}/{}", call.request.id)
}

fn call_title(agent: &AgentId, call: &Call) -> String {
    let name = preview::short_tool_name(&call.request.name);
    labelled(agent, format!("{name} {}", text::fit(&call.subject(), 120)).trim_end().to_owned())
}

fn labelled(agent: &AgentId, text: String) -> String {
    if agent.is_main() { text } else { format!("{agent}: {text}") }
}
