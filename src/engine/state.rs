//! What the journal adds up to. Resuming runs this same fold, so it cannot differ from never
//! having stopped.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::sync::Arc;

use jiff::Timestamp;

use super::context::{CLEARED, Essentials, budget};
use super::crew::roll::Roll;
use super::plan::progress::Undertaking;
use super::review::authorship::Authorship;
use super::review::ledger::Ledger;
use crate::plan::{Dial, TaskState};
use crate::protocol::{
    AgentId, Attachment, CommandRun, Entry, Extent, Image, Measure, Message, Mode, ObjectId,
    PlanAnswer, Record, Reply, Rewind, Role, Status, Tally, ToolSpec, Topic, TurnEnd,
    on_live_branch,
};
use crate::provider::Memo;
use crate::stats::Logbook;
use crate::text;

#[derive(Default)]
pub struct State {
    pub agents: HashMap<AgentId, AgentState>,
    pub mode: Option<Mode>,
    /// The one that the user last chose in this session.
    pub model: Option<String>,
    pub dial: Option<Dial>,
    pub is_away: bool,
    pub logbook: Logbook,
    /// The session's first and latest snapshots.
    pub span: Option<(ObjectId, ObjectId)>,
    pub required_checks: Vec<String>,
    pub check_offered: bool,
    pub accepted_check: Option<String>,
    pub pins: Vec<String>,
    pub measure: Option<Measure>,
    /// Of every sub-agent that there has been, on any branch.
    pub roles: HashMap<AgentId, Role>,
    pub roll: Roll,
    pub review: Ledger,
    pub authorship: Authorship,
    /// Of all agents.
    pub tally: Tally,
}

#[derive(Default)]
pub struct AgentState {
    /// The model's context. It grows only at its end, except by an entry that says otherwise.
    pub messages: Arc<Vec<Message>>,
    pub memo: Memo,
    /// Its size in tokens as Reins guesses it, and going by the server's last count.
    pub estimated: usize,
    pub counted: usize,
    /// The last request as the server counted it, and its messages as Reins had guessed them.
    pub last_count: (usize, usize),
    /// The model that was last sent all of it, and when.
    pub cached_by: Option<(String, Timestamp)>,
    /// The model that was last chosen, and those that have failed at the work that is not settled.
    routed_to: Option<String>,
    pub failed_models: Vec<String>,
    pub essentials: Essentials,
    pub undertaking: Undertaking,
    pub in_turn: bool,
    pub queue: VecDeque<String>,
    /// Calls without a result, and whether each has started.
    pub open_calls: Vec<(String, bool)>,
    /// No wire takes an image between the results of one reply, so these wait for the last.
    due_images: Vec<Image>,
    pub call_ids: HashSet<String>,
    pub seen: Arc<BTreeMap<String, ObjectId>>,
    /// The instruction files that the model has been given.
    pub instructions: BTreeMap<String, ObjectId>,
    pub listed_tools: Vec<ToolSpec>,
    pub told_plan_mode: bool,
    /// This turn was a review, which settles nothing.
    has_only_read: bool,
    /// What the model has yet to hear of rewinds.
    pub untold: Vec<String>,
    /// The approved plan's checks, until they have passed.
    pub plan_checks: Vec<String>,
    /// Its other checks, which nobody has allowed to run.
    pub withheld_checks: Vec<String>,
    /// The files before the work that is not settled yet. It outlasts an interrupt, a crash and a
    /// failure, so that such work is checked again.
    pub baseline: Option<ObjectId>,
}

impl State {
    pub fn first_snapshot(&self) -> Option<ObjectId> {
        self.span.as_ref().map(|(first, _)| first.clone())
    }

    pub fn latest_snapshot(&self) -> Option<ObjectId> {
        self.span.as_ref().map(|(_, latest)| latest.clone())
    }

    pub fn of(entries: &[Entry]) -> Self {
        let mut state = Self::default();
        for (entry, is_live) in entries.iter().zip(on_live_branch(entries)) {
            state.apply_to_session(entry);
            if is_live {
                state.apply_to_branch(entry);
            }
        }
        state
    }

    /// For one that goes on from the entry before it.
    pub fn apply(&mut self, entry: &Entry) {
        self.apply_to_session(entry);
        self.apply_to_branch(entry);
    }

    fn role(&self, agent: &AgentId) -> Role {
        self.roles.get(agent).copied().unwrap_or_default()
    }

    fn apply_to_branch(&mut self, entry: &Entry) {
        self.roll.apply(entry);
        if let (Record::Task { state: TaskState::Running, .. }, Role::Task) =
            (&entry.record, self.role(&entry.agent))
        {
            let (main, roll) = (self.agents.entry(AgentId::main()).or_default(), &mut self.roll);
            (main.plan_checks, main.withheld_checks) =
                (roll.checks.clone(), roll.withheld_checks.clone());
            roll.decisions.get_or_insert_with(|| main.essentials.decisions.clone());
        }
        self.agents.entry(entry.agent.clone()).or_default().apply(&entry.record, entry.at);
    }

    /// What no rewind takes back: money that is spent, the user's settings, the folder's history.
    fn apply_to_session(&mut self, entry: &Entry) {
        if entry.agent.is_main() || matches!(entry.record, Record::Task { .. }) {
            self.review.apply(&entry.record, self.span.as_ref().map(|(_, latest)| latest));
        }
        self.logbook.apply(entry);
        self.authorship.apply(entry, self.role(&entry.agent).works_in_place());
        match &entry.record {
            Record::Crew { members } => {
                self.roles.extend(members.iter().map(|it| (it.agent.clone(), it.role)))
            }
            Record::Measure { measure } => self.measure.clone_from(measure),
            Record::Checkpoint { tree } => {
                self.span.iter_mut().for_each(|span| span.1.clone_from(tree))
            }
            Record::Rewind(rewind) => {
                self.span.get_or_insert_with(|| rewind.span.clone()).1.clone_from(&rewind.span.1)
            }
            Record::Pin { text } => self.pins.push(text.clone()),
            Record::Reply(reply) | Record::Summary(reply) => self.tally.add(reply),
            Record::Mode { mode } => self.mode = Some(*mode),
            Record::Model { name } => self.model = Some(name.clone()),
            Record::Dial { dial } => (self.dial, self.model) = (Some(*dial), None),
            Record::Away { on, .. } => self.is_away = *on,
            Record::RequiredChecks { commands } => self.required_checks.clone_from(commands),
            Record::Snapshot { tree } if entry.agent.is_main() => {
                let first = self.span.take().map_or_else(|| tree.clone(), |(first, _)| first);
                self.span = Some((first, tree.clone()));
            }
            Record::CheckOffered { command, accepted } => {
                self.check_offered = true;
                self.accepted_check = accepted.then(|| command.clone());
            }
            _ => {}
        }
    }
}

impl AgentState {
    /// The context as it would be once its images are dropped.
    pub fn without_images(&self) -> Vec<Message> {
        let mut messages = self.messages.to_vec();
        messages.iter_mut().for_each(drop_image);
        messages.iter_mut().for_each(unseal);
        messages
    }

    fn apply(&mut self, record: &Record, at: Timestamp) {
        self.essentials.apply(record);
        self.undertaking.apply(record);
        match record {
            Record::System { text, sources, tools } => {
                self.listed_tools.clone_from(tools);
                self.instructions.clone_from(sources);
                self.say(Message::System(text.clone()));
            }
            Record::Queued { text } => self.queue.push_back(text.clone()),
            Record::Prompt { text, attached, seen, images, .. } => {
                self.in_turn = true;
                self.queue.pop_front_if(|queued| queued == text);
                self.learn(seen);
                self.say(Message::User(format!("{text}{attached}")));
                self.show(images.clone());
            }
            Record::Briefing { topic, text } => {
                self.note(topic);
                self.say(Message::User(format!("<reins>\n{text}\n</reins>")));
            }
            Record::Reply(reply) => {
                self.cached_by = Some((reply.model.clone(), at));
                self.open(reply)
            }
            Record::Route(route) => {
                self.failed_models.extend(route.from.clone().filter(|_| route.is_escalation));
                self.routed_to = Some(route.model.clone());
            }
            Record::Dial { .. } => self.failed_models.clear(),
            Record::Unsealed { .. } => self.rewrite(|_| {}),
            Record::ImagesDropped { .. } => {
                self.rewrite(|messages| messages.iter_mut().for_each(drop_image))
            }
            Record::Cleared { before } => {
                self.seen = Arc::default();
                self.rewrite(|messages| {
                    for message in messages.iter_mut().take(*before) {
                        drop_image(message);
                        if let Message::Tool { output, .. } = message
                            && output.len() > CLEARED.len()
                        {
                            *output = CLEARED.to_owned();
                        }
                    }
                });
            }
            Record::Compacted { text, kept, .. } => {
                self.seen = Arc::default();
                self.rewrite(|messages| {
                    let end = messages.len().saturating_sub(*kept);
                    messages.splice(end.min(1)..end, [Message::User(text.clone())]);
                });
            }
            Record::CallStarted { call } => {
                self.open_calls
                    .iter_mut()
                    .filter(|open| open.0 == *call)
                    .for_each(|open| open.1 = true);
            }
            Record::CallResult(result) => {
                self.open_calls.retain(|open| open.0 != result.call);
                self.learn(&result.seen);
                self.say(Message::Tool {
                    call: result.call.clone(),
                    output: result.output.clone(),
                });
                self.due_images.extend_from_slice(&result.images);
                if self.open_calls.is_empty() {
                    let images = std::mem::take(&mut self.due_images);
                    self.show(images);
                }
            }
            Record::PlanAnswered(PlanAnswer { approved: true, checks, withheld, .. }) => {
                // The call's result tells the model that it may now work.
                self.told_plan_mode = false;
                (self.plan_checks, self.withheld_checks) = (checks.clone(), withheld.clone());
            }
            Record::Shell(CommandRun { command, output, .. }) => {
                let text = format!("<reins>\nThe user ran:\n$ {command}\n{output}\n</reins>");
                self.say(Message::User(text));
            }
            Record::Snapshot { tree } => drop(self.baseline.get_or_insert_with(|| tree.clone())),
            Record::TurnEnd(end) => self.end_turn(end),
            Record::Rewind(rewind) => self.rewind(rewind),
            // Most sub-agents are never asked again.
            Record::Task { .. } => self.memo = Memo::default(),
            Record::Afresh => {
                let Self { queue, failed_models, .. } = std::mem::take(self);
                (self.queue, self.failed_models) = (queue, failed_models);
            }
            Record::PlanAnswered(_)
            | Record::Crew { .. }
            | Record::Worktree(_)
            | Record::Setup(_)
            | Record::FilesAllowed { .. }
            | Record::ByProducts { .. }
            | Record::Measure { .. }
            | Record::Trial(_)
            | Record::Checkpoint { .. }
            | Record::Pruned { .. }
            | Record::Note { .. }
            | Record::Notes { .. }
            | Record::Offered { .. }
            | Record::Landed { .. }
            | Record::Plan { .. }
            | Record::Decision { .. }
            | Record::Mode { .. }
            | Record::Model { .. }
            | Record::Incident(_)
            | Record::Away { .. }
            | Record::Waited { .. }
            | Record::Attended { .. }
            | Record::Evaluation { .. }
            | Record::Check(_)
            | Record::CheckOffered { .. }
            | Record::RequiredChecks { .. }
            | Record::Pin { .. }
            | Record::Summary(_)
            | Record::SideAnswer { .. }
            | Record::Verdict(_)
            | Record::VerdictUndone { .. }
            | Record::Committed(_)
            | Record::Credential { .. }
            | Record::Serving { .. }
            | Record::Notice { .. }
            | Record::Error(_) => {}
        }
    }

    /// With both, there is nothing to tell: the files are as the conversation knows them.
    fn rewind(&mut self, rewind: &Rewind) {
        if rewind.moves_conversation() {
            (self.in_turn, self.queue) = Default::default();
        }
        let paths: Vec<_> = rewind.written.iter().map(|change| change.path.clone()).collect();
        let news = match rewind.extent {
            Extent::Both => return,
            Extent::Files => format!("{} Read these again before you rely on them: {}", rewind.words(), text::some_of(&paths, 30)),
            Extent::Conversation => "The user took the conversation back to here, but not the files. Read a file again before you rely on it.".to_owned(),
        };
        self.untold.push(news);
    }

    fn say(&mut self, message: Message) {
        let size = budget::of_message(&message);
        (self.estimated, self.counted) = (self.estimated + size, self.counted.saturating_add(size));
        Arc::make_mut(&mut self.messages).push(message);
    }

    fn show(&mut self, images: Vec<Image>) {
        for image in images {
            self.say(Message::User(format!("[Image: {}]", image.name)));
            self.say(Message::Image(Attachment { image, base64: Arc::default() }));
        }
    }

    /// Signed reasoning is tied to all that came before it, so none survives a change there.
    fn rewrite(&mut self, change: impl FnOnce(&mut Vec<Message>)) {
        let messages = Arc::make_mut(&mut self.messages);
        change(messages);
        messages.iter_mut().for_each(unseal);
        (self.cached_by, self.memo) = (None, Memo::default());
        (self.estimated, self.counted) = (messages.iter().map(budget::of_message).sum(), 0);
    }

    fn learn(&mut self, seen: &BTreeMap<String, ObjectId>) {
        if !seen.is_empty() {
            Arc::make_mut(&mut self.seen).extend(seen.clone());
        }
    }

    fn note(&mut self, topic: &Topic) {
        match topic {
            Topic::Instructions { path, content } => {
                self.instructions.insert(path.clone(), content.clone());
            }
            Topic::Opinion => self.has_only_read = true,
            Topic::Rewind => self.untold.clear(),
            Topic::PlanMode { on } => self.told_plan_mode = *on,
            Topic::FailedChecks
            | Topic::Correction
            | Topic::Pin
            | Topic::Plan
            | Topic::Refusal { .. }
            | Topic::Handover
            | Topic::Reports
            | Topic::Notes
            | Topic::Review { .. } => {}
        }
    }

    fn open(&mut self, reply: &Reply) {
        self.open_calls = reply.calls.iter().map(|call| (call.id.clone(), false)).collect();
        self.call_ids.extend(reply.calls.iter().map(|call| call.id.clone()));
        if let Some(usage) = reply.usage {
            self.counted = usage.input as usize;
            self.last_count = (self.counted, self.estimated);
        }
        self.say(Message::Assistant(reply.clone()));
    }

    fn end_turn(&mut self, end: &TurnEnd) {
        self.in_turn = false;
        self.queue.drain(..end.unsent.len().min(self.queue.len()));
        if std::mem::take(&mut self.has_only_read) {
            return;
        }
        match self.routed_to.take().filter(|model| !self.failed_models.contains(model)) {
            _ if end.status.settles_work() => self.failed_models.clear(),
            model => self.failed_models.extend(model.filter(|_| end.status == Status::Failed)),
        }
        match end.status {
            Status::Verified => {
                self.baseline = None;
                self.plan_checks.clear();
                self.withheld_checks.clear();
            }
            Status::Unverified if !self.told_plan_mode => self.baseline = None,
            Status::Unverified
            | Status::Planned
            | Status::Failed
            | Status::Limit
            | Status::Interrupted
            | Status::Error => {}
        }
    }
}

fn drop_image(message: &mut Message) {
    if let Message::Image(_) = message {
        *message = Message::User("[That image is left out, so you cannot see it.]".to_owned());
    }
}

fn unseal(message: &mut Message) {
    if let Message::Assistant(reply) = message {
        reply.unseal();
    }
}
