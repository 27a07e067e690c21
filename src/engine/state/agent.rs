//! What one agent's live branch adds up to: its model's context, and the work that is not settled.

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};
use std::sync::Arc;

use jiff::Timestamp;

use super::active_plan::ActivePlan;
use super::named_checks::NamedChecks;
use super::pinned::PinnedContext;
use super::tokens;
use crate::protocol::{
    Attachment, CallResult, CommandRun, Entry, EntryId, Image, Message, ObjectId, PlanAnswer,
    Record, Reply, Rewind, RewindKind, RewindScope, SeenFiles, Status, ToolSpec, Topic, TurnEnd,
};
use crate::provider::EncodedPrefixCache;
use crate::text;

/// Takes the place of old tool output.
pub const CLEARED: &str = "[Cleared to make room.]";

#[derive(Default)]
pub struct AgentState {
    /// The model's context. It grows only at its end, except by an entry that says otherwise.
    pub messages: Arc<Vec<Message>>,
    pub prefix_cache: EncodedPrefixCache,
    /// The context's size in tokens: by our estimate, and going by the server's last count.
    pub estimated: usize,
    pub counted: usize,
    /// The size of the last request that the server counted.
    pub last_count: Count,
    /// The model that was last sent the whole context, and when.
    pub cached_by: Option<(String, Timestamp)>,
    /// The model that was last chosen, and those that have failed at the work that is not settled.
    routed_to: Option<String>,
    pub failed_models: Vec<String>,
    pub pinned: PinnedContext,
    pub plan: ActivePlan,
    pub in_turn: bool,
    pub last_prompt: String,
    pub queue: VecDeque<QueuedMessage>,
    pub open_calls: Vec<OpenCall>,
    /// No protocol takes an image between the results of one reply, so images wait for the last
    /// result.
    due_images: Vec<Image>,
    pub call_ids: HashSet<String>,
    /// The id of the latest job that the model knows of, or 0.
    pub last_job: usize,
    pub seen: Arc<SeenFiles>,
    /// The instruction files that the model has been given.
    pub instructions: BTreeMap<String, ObjectId>,
    pub listed_tools: Vec<ToolSpec>,
    pub told_plan_mode: bool,
    pub told_checks: Vec<String>,
    pub told_situation: Option<ObjectId>,
    /// When the last turn ended, or the files were last rewound.
    pub idle_since: Option<Timestamp>,
    /// True if this turn was a review, which settles no work.
    has_only_read: bool,
    /// What the model has yet to hear of rewinds.
    pub untold: Vec<String>,
    /// The approved plan's checks, until they have passed.
    pub plan_checks: Vec<String>,
    /// The plan's other checks, which nobody has allowed to run.
    pub withheld_checks: Vec<String>,
    pub named_checks: NamedChecks,
    /// The last entry before the work that is not settled yet. It outlasts an interrupt, a crash
    /// and a failure, so that such work is checked again.
    pub baseline: Option<EntryId>,
    /// How the last turn ended that changed or judged the files.
    pub verdict: Option<TurnEnd>,
    /// The last entry before the work that no check has established yet. Unlike the baseline, it also
    /// outlasts a turn without checks.
    pub unproven_after: Option<EntryId>,

    /// The paths and globs that the user lets the unproven work change, though they judge it.
    pub accepted_tests: Vec<String>,
}

/// A message that was typed while the agent was busy.
#[derive(Clone)]
pub struct QueuedMessage {
    pub text: String,
    /// For a `/review`: what the reviewer is to look at. A review waits for the end of the turn.
    pub review: Option<String>,
    pub is_from_agent: bool,
}

/// A call that has no result yet.
#[derive(Clone)]
pub struct OpenCall {
    pub id: String,
    pub has_started: bool,
}

/// The tokens of one request.
#[derive(Clone, Copy, Default)]
pub struct Count {
    /// The server's count.
    pub counted: usize,
    /// Our estimate, of the messages only.
    pub guessed: usize,
}

impl AgentState {
    /// Whether anything follows the system prompt.
    pub fn has_brief(&self) -> bool {
        self.messages.len() > 1
    }

    pub fn has_system_prompt(&self) -> bool {
        matches!(self.messages.first(), Some(Message::System(_)))
    }

    /// The text of the latest reply that has any.
    pub fn last_words(&self) -> Option<&str> {
        let replies = self.messages.iter().rev().filter_map(Message::reply);
        replies.map(|reply| reply.text.trim()).find(|text| !text.is_empty())
    }

    /// The tests and check files that the last verdict has asked the user to accept.
    pub fn unaccepted_tests(&self) -> Vec<String> {
        let tests = self.verdict.iter().flat_map(|end| &end.proof.changed_tests);
        BTreeSet::from_iter(tests.map(|test| test.path.clone())).into_iter().collect()
    }

    pub fn queued_texts(&self) -> Vec<String> {
        self.queue.iter().map(|message| message.text.clone()).collect()
    }

    /// The context as it would be once its images are dropped.
    pub fn without_images(&self) -> Vec<Message> {
        let mut messages = self.messages.to_vec();
        messages.iter_mut().for_each(drop_image);
        messages.iter_mut().for_each(unseal);
        messages
    }

    pub(super) fn apply(&mut self, Entry { id, agent, record, at, .. }: &Entry) {
        self.pinned.apply(record, agent.is_main());
        self.plan.apply(*id, record);
        self.named_checks.apply(record);
        let is_adoption = matches!(record, Record::Rewind(it) if it.kind == RewindKind::Adoption);
        if is_adoption
            || matches!(record, Record::Prompt { .. } | Record::Wrote(_) | Record::Subagents { .. })
        {
            self.baseline.get_or_insert(id.previous());
            self.unproven_after.get_or_insert(id.previous());
        }
        if matches!(record, Record::TurnEnd(_) | Record::Rewind(_)) {
            self.idle_since = Some(*at);
        }
        match record {
            Record::System { text, sources, tools, checks, situation } => {
                self.told_situation.clone_from(situation);
                self.told_checks.clone_from(checks);
                self.listed_tools.clone_from(tools);
                self.instructions.clone_from(sources);
                self.say(Message::System(text.clone()));
                // A `!command` can come before the first prompt, and so before this entry.
                if self.messages.len() > 1 {
                    self.rewrite(|messages| messages.rotate_right(1));
                }
            }
            Record::Queued { text, review, is_from_agent } => self.queue.push_back(QueuedMessage {
                text: text.clone(),
                review: review.clone(),
                is_from_agent: *is_from_agent,
            }),
            Record::Undelivered { text } => _ = self.queue.pop_front_if(|it| it.text == *text),
            Record::Prompt { text, attached, seen, images, .. } => {
                self.in_turn = true;
                self.last_prompt.clone_from(text);
                self.queue.pop_front_if(|queued| queued.text == *text);
                self.learn(seen);
                self.say(Message::User(format!("{text}{attached}")));
                self.show(images.clone());
            }
            Record::Briefing { topic, text } => {
                self.note(topic);
                self.say(Message::User(format!("<reins>\n{text}\n</reins>")));
            }
            Record::Reply(reply) => {
                self.cached_by = Some((reply.model.clone(), *at));
                self.open(reply)
            }
            Record::Route(route) => {
                if route.is_escalation
                    && let Some(from) = &route.from
                {
                    self.failed_models.push(from.clone());
                }
                self.routed_to = Some(route.model.clone());
            }
            Record::Dial { .. } => self.failed_models.clear(),
            Record::ReasoningDropped { .. } => self.rewrite(|_| {}),
            Record::ImagesDropped { .. } => {
                self.rewrite(|messages| messages.iter_mut().for_each(drop_image))
            }
            Record::Cleared { before } => self.clear_outputs(*before),
            Record::Compacted { text, kept, .. } => self.compact(text, *kept),
            Record::CallStarted { call } => {
                for open in &mut self.open_calls {
                    open.has_started |= open.id == *call;
                }
            }
            Record::CallResult(result) => self.close(result),
            Record::PlanAnswered(PlanAnswer {
                approved: true,
                checks,
                withheld,
                may_change,
                ..
            }) => {
                self.accepted_tests.extend_from_slice(may_change);
                // The call's result tells the model that it may now work.
                self.told_plan_mode = false;
                self.plan_checks.clone_from(checks);
                self.withheld_checks.clone_from(withheld);
            }
            Record::Shell(CommandRun { command, output, .. }) => {
                let text = format!("<reins>\nThe user ran:\n$ {command}\n{output}\n</reins>");
                self.say(Message::User(text));
            }
            Record::TurnEnd(end) => self.end_turn(end),
            Record::TestsAccepted { paths } => self.accepted_tests.extend_from_slice(paths),
            Record::Rewind(rewind) => self.rewind(rewind),
            // Most sub-agents are never asked again, so their cached prefix is freed.
            Record::Task { .. } => self.prefix_cache = EncodedPrefixCache::default(),
            Record::Restarted => {
                let Self { queue, failed_models, .. } = std::mem::take(self);
                *self = Self { queue, failed_models, ..Self::default() };
            }
            Record::PlanAnswered(_)
            | Record::Subagents { .. }
            | Record::Worktree(_)
            | Record::Setup(_)
            | Record::FilesAllowed { .. }
            | Record::ByProducts { .. }
            | Record::Measure { .. }
            | Record::Attempt(_)
            | Record::Wrote(_)
            | Record::MergeTarget(_)
            | Record::Snapshot { .. }
            | Record::IgnoredFiles { .. }
            | Record::Checkpoint { .. }
            | Record::Pruned { .. }
            | Record::Note { .. }
            | Record::Notes { .. }
            | Record::Todo(_)
            | Record::AttemptChanges { .. }
            | Record::Merged { .. }
            | Record::Plan { .. }
            | Record::Decision { .. }
            | Record::Mode { .. }
            | Record::Model { .. }
            | Record::Effort { .. }
            | Record::Incident(_)
            | Record::Away { .. }
            | Record::Waited { .. }
            | Record::Attended { .. }
            | Record::Proved(_)
            | Record::Evaluation { .. }
            | Record::Check(_)
            | Record::CheckOffered { .. }
            | Record::RequiredChecks { .. }
            | Record::CheckSet { .. }
            | Record::Pin { .. }
            | Record::Named { .. }
            | Record::Branch { .. }
            | Record::SessionWorktree { .. }
            | Record::Summary(_)
            | Record::SideAnswer { .. }
            | Record::ChangeDecided(_)
            | Record::ChangeDecisionUndone { .. }
            | Record::Committed(_)
            | Record::PullRequest(_)
            | Record::PullRequestWording { .. }
            | Record::PullRequestCommit { .. }
            | Record::FeedbackHandled { .. }
            | Record::Credential { .. }
            | Record::Serving { .. }
            | Record::Notice { .. }
            | Record::Error(_) => {}
        }
    }

    /// Notes what the model must hear of a rewind. If both files and conversation went back, that
    /// is nothing.
    fn rewind(&mut self, rewind: &Rewind) {
        if rewind.moves_conversation() {
            self.in_turn = false;
            self.queue.clear();
        }
        let paths: Vec<_> = rewind.files().map(|change| change.path.clone()).collect();
        let news = match rewind.extent {
            RewindScope::Both => return,
            RewindScope::Files => format!("{} Read these again before you rely on them: {}", rewind.words(), text::some_of(&paths, 30)),
            RewindScope::Conversation => "The user took the conversation back to here, but not the files. Read a file again before you rely on it.".to_owned(),
        };
        self.untold.push(news);
    }

    fn say(&mut self, message: Message) {
        let size = tokens::of_message(&message);
        self.estimated += size;
        self.counted = self.counted.saturating_add(size);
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
        self.cached_by = None;
        self.prefix_cache = EncodedPrefixCache::default();
        self.estimated = messages.iter().map(tokens::of_message).sum();
        self.counted = 0;
    }

    /// Clears the tool output before this index. The model then no longer knows the files that it
    /// read.
    fn clear_outputs(&mut self, before: usize) {
        self.seen = Arc::default();
        self.rewrite(|messages| {
            for message in messages.iter_mut().take(before) {
                drop_image(message);
                if let Message::Tool { output, .. } = message
                    && output.len() > CLEARED.len()
                {
                    *output = CLEARED.to_owned();
                }
            }
        });
    }

    /// `text` takes the place of all between the system prompt and the last `kept` messages.
    fn compact(&mut self, text: &str, kept: usize) {
        self.seen = Arc::default();
        self.rewrite(|messages| {
            let end = messages.len().saturating_sub(kept);
            messages.splice(end.min(1)..end, [Message::User(text.to_owned())]);
        });
    }

    fn learn(&mut self, seen: &SeenFiles) {
        if !seen.is_empty() {
            Arc::make_mut(&mut self.seen).extend(seen);
        }
    }

    fn note(&mut self, topic: &Topic) {
        match topic {
            Topic::Instructions { path, content } => {
                self.instructions.insert(path.clone(), content.clone());
            }
            Topic::InstructionsRemoved { path } => drop(self.instructions.remove(path)),
            Topic::Situation { stamp } => self.told_situation = Some(stamp.clone()),
            Topic::SecondOpinion => self.has_only_read = true,
            Topic::Checks { commands } => self.told_checks.clone_from(commands),
            Topic::Rewind => self.untold.clear(),
            Topic::PlanMode { on } => self.told_plan_mode = *on,
            Topic::FailedChecks
            | Topic::Correction
            | Topic::Pin
            | Topic::Plan
            | Topic::Rejection { .. }
            | Topic::ShortCut { .. }
            | Topic::Handover
            | Topic::Reports
            | Topic::Notes
            | Topic::Jobs
            | Topic::Moved
            | Topic::Hook
            | Topic::Feedback
            | Topic::FeedbackRules
            | Topic::Reverts { .. } => {}
        }
    }

    fn open(&mut self, reply: &Reply) {
        self.open_calls = reply
            .calls
            .iter()
            .map(|call| OpenCall { id: call.id.clone(), has_started: false })
            .collect();
        self.call_ids.extend(reply.calls.iter().map(|call| call.id.clone()));
        if let Some(usage) = reply.usage {
            self.counted = usage.input as usize;
            self.last_count = Count { counted: self.counted, guessed: self.estimated };
        }
        self.say(Message::Assistant(reply.clone()));
    }

    fn close(&mut self, result: &CallResult) {
        self.last_job = result.job.unwrap_or(self.last_job);
        self.open_calls.retain(|open| open.id != result.call);
        self.learn(&result.seen);
        self.say(Message::Tool { call: result.call.clone(), output: result.output.clone() });
        self.due_images.extend_from_slice(&result.images);
        if self.open_calls.is_empty() {
            let images = std::mem::take(&mut self.due_images);
            self.show(images);
        }
    }

    fn end_turn(&mut self, end: &TurnEnd) {
        self.in_turn = false;
        self.queue.drain(..end.unsent.len().min(self.queue.len()));
        if std::mem::take(&mut self.has_only_read) {
            return;
        }
        let is_about_files = !end.changed.is_empty()
            || end.is_unproven()
            || matches!(end.status, Status::Verified | Status::Unchanged | Status::Failed);
        if is_about_files && !self.told_plan_mode && end.status != Status::Planned {
            self.verdict = Some(end.clone());
        }
        let routed_to = self.routed_to.take();
        if end.status.settles_work() {
            self.failed_models.clear();
        } else if end.status == Status::Failed
            && let Some(model) = routed_to
            && !self.failed_models.contains(&model)
        {
            self.failed_models.push(model);
        }
        match end.status {
            Status::Verified | Status::Unchanged => {
                (self.baseline, self.unproven_after) = (None, None);
                self.accepted_tests.clear();
                self.named_checks.add(std::mem::take(&mut self.plan_checks));
                self.withheld_checks.clear();
            }
            // Work that the checks have not established is checked again after the next turn.
            Status::Unverified if !self.told_plan_mode && !end.is_unproven() => {
                self.baseline = None
            }
            Status::Unverified
            | Status::Blocked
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
