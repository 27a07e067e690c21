//! The conversation as blocks: a fold over the journal's entries, with live deltas at its end.

mod block;
mod call;
mod excerpt;
mod scroll;

pub use block::Block;

use self::block::Look;
use self::call::{CHECK, Call, OWN};
use self::scroll::Place;
use super::text::Row;
use crate::protocol::{
    Chooser, Delta, Record, Reply, RewindKind, Status, Stop, ToolCall, Topic, TurnEnd,
};

/// Of the files that a rewind has changed.
const MOST_REWOUND_NAMED: usize = 8;

#[derive(Default)]
pub struct Transcript {
    items: Vec<Item>,
    /// The top row on the screen, or `None` to follow the end.
    anchor: Option<Place>,
    /// The last search's hit.
    hit: Option<Place>,
    all_expanded: bool,
    /// The model and the effort that were last shown.
    route: Option<(String, Option<String>)>,
    /// The size of the last frame, which scrolling is measured in.
    columns: usize,
    height: usize,
}

struct Item {
    block: Block,
    /// Not journaled yet: its entry will replace it.
    live: bool,
    /// Folded when the others are expanded, or the reverse.
    toggled: bool,
    rows: Vec<Row>,
    /// What `rows` were laid out for. `None` once the block has changed.
    look: Option<Look>,
}

impl Transcript {
    pub fn is_empty(&self) -> bool {
        self.items.iter().all(|item| matches!(item.block, Block::Warning(_) | Block::Aside(_)))
    }

    pub fn push(&mut self, block: Block) {
        self.items.push(Item { block, live: false, toggled: false, rows: Vec::new(), look: None });
    }

    pub fn last_answer(&self) -> Option<&str> {
        self.items.iter().rev().find_map(|item| match &item.block {
            Block::Answer(markdown) => Some(&*markdown.source),
            _ => None,
        })
    }

    pub fn record(&mut self, record: Record) {
        if matches!(
            record,
            Record::Check(_)
                | Record::Setup(_)
                | Record::Trial(_)
                | Record::Shell(_)
                | Record::TurnEnd(_)
        ) {
            self.take_live();
        }
        if matches!(
            record,
            Record::Model { .. }
                | Record::Dial { .. }
                | Record::TurnEnd(TurnEnd { status: Status::Failed, .. })
        ) {
            self.route = None;
        }
        let block = match record {
            Record::Reply(reply) => return self.settle(reply),
            Record::CallStarted { call } => {
                return self.update_call(&call, |call| call.started = true);
            }
            Record::CallResult(result) => {
                return self.update_call(&result.call.clone(), |call| call.result = Some(result));
            }
            Record::Prompt { text, files, .. } if files.is_empty() => Block::Prompt(text),
            Record::Prompt { text, files, .. } => {
                self.push(Block::Prompt(text));
                Block::Aside(format!("Attached {}", files.join(", ")))
            }
            Record::Shell(run) | Record::Committed(run) => {
                Block::Call(Box::new(Call::ran(run, OWN)))
            }
            Record::Check(run) => Block::Call(Box::new(Call::ran(run, CHECK))),
            Record::Setup(run) => Block::Call(Box::new(Call::ran(run, "setup"))),
            Record::Decision { question, answer, by } => {
                let away = if by == Chooser::Default { " (you were away)" } else { "" };
                Block::Aside(format!("{question} → {answer}{away}"))
            }
            Record::Briefing { topic: Topic::Opinion, text } => Block::answer(text),
            Record::SideAnswer { question, answer } => {
                self.push(Block::Aside(format!("On the side, unseen by the agent: {question}")));
                Block::answer(answer)
            }
            Record::Briefing { topic: Topic::FailedChecks, .. } => {
                Block::Aside("Not done: the failure goes back to the agent.".into())
            }
            Record::Briefing { topic: Topic::Instructions { path, .. }, .. } => {
                Block::Aside(format!("The agent was given {path}."))
            }
            Record::Briefing { topic: Topic::Correction, text } => {
                Block::Aside(format!("To the agent: {text}"))
            }
            Record::Verdict(_) | Record::Incident(_) if record.aside().is_none() => return,
            Record::Incident(incident) => Block::Warning(incident.words()),
            // Each prompt has its choice, which is mostly the last one's.
            Record::Route(ref route) => {
                let choice = Some((route.model.clone(), route.effort.clone()));
                if self.route == choice {
                    return;
                }
                self.route = choice;
                Block::Aside(record.aside().unwrap_or_default())
            }
            Record::Credential { .. }
            | Record::Afresh
            | Record::Measure { .. }
            | Record::Trial(_)
            | Record::Briefing { topic: Topic::Refusal { .. }, .. }
            | Record::Verdict(_)
            | Record::Serving { .. }
            | Record::Unsealed { .. }
            | Record::ImagesDropped { .. }
            | Record::Model { .. }
            | Record::Dial { .. }
            | Record::Away { .. }
            | Record::Pin { .. }
            | Record::Cleared { .. }
            | Record::Compacted { .. } => {
                let aside = record.aside().unwrap_or_default();
                // One command can make a thousand requests.
                if self
                    .items
                    .last()
                    .is_some_and(|last| matches!(&last.block, Block::Aside(said) if *said == aside))
                {
                    return;
                }
                Block::Aside(aside)
            }
            Record::Rewind(rewind) => {
                let way_back =
                    if rewind.kind == RewindKind::Undo { " /redo goes back." } else { "" };
                self.push(Block::Aside(rewind.words() + way_back));
                let names = rewind.names();
                if !names.is_empty() {
                    self.push(Block::Aside(crate::text::some_of(&names, MOST_REWOUND_NAMED)));
                }
                let can_force = rewind.can_be_finished();
                let force = "To take back those too, with your edits to them: /undo --force";
                let remarks = rewind.remarks.into_iter().chain(can_force.then(|| force.to_owned()));
                return remarks.for_each(|text| self.push(Block::Warning(text)));
            }
            Record::Notice { text } => Block::Warning(text),
            Record::Error(problem) => Block::Error(problem),
            Record::TurnEnd(end) => {
                end.warnings().into_iter().for_each(|text| self.push(Block::Warning(text)));
                Block::Verdict(end)
            }
            Record::System { .. }
            | Record::Queued { .. }
            | Record::Crew { .. }
            | Record::Task { .. }
            | Record::Worktree(_)
            | Record::FilesAllowed { .. }
            | Record::ByProducts { .. }
            | Record::Checkpoint { .. }
            | Record::Wrote(_)
            | Record::MergeTarget(_)
            | Record::Pruned { .. }
            | Record::Note { .. }
            | Record::Notes { .. }
            | Record::Offered { .. }
            | Record::Landed { .. }
            | Record::Summary(_)
            | Record::Waited { .. }
            | Record::Attended { .. }
            | Record::Evaluation { .. }
            | Record::Briefing {
                topic:
                    Topic::PlanMode { .. }
                    | Topic::Pin
                    | Topic::Plan
                    | Topic::Review { .. }
                    | Topic::Handover
                    | Topic::Reports
                    | Topic::Notes
                    | Topic::Rewind,
                ..
            }
            | Record::Plan { .. }
            | Record::PlanAnswered { .. }
            | Record::Mode { .. }
            | Record::VerdictUndone { .. }
            | Record::CheckOffered { .. }
            | Record::RequiredChecks { .. }
            | Record::Snapshot { .. } => return,
        };
        self.push(block);
    }

    pub fn stream(&mut self, delta: Delta) {
        match delta {
            Delta::Text(more) => {
                let blank = || Block::Answer(Box::default());
                if let Block::Answer(markdown) = self.live_block(0, blank) {
                    markdown.source.push_str(&more);
                }
            }
            Delta::Reasoning(more) => {
                if let Block::Reasoning(text) =
                    self.live_block(0, || Block::Reasoning(String::new()))
                {
                    text.push_str(&more);
                }
            }
            Delta::Call { index, name, arguments } => {
                if let Block::Call(call) = self.live_block(index, || Block::Call(Box::default())) {
                    call.request.name = name;
                    call.request.arguments.push_str(&arguments);
                }
            }
            Delta::Started { command, check } => {
                // One that no entry has replaced was only a step towards the next.
                self.take_live();
                self.live_block(usize::MAX, || {
                    Block::Call(Box::new(Call::command(
                        command.clone(),
                        if check { CHECK } else { OWN },
                    )))
                });
            }
            Delta::Output(output) => {
                self.change_call(
                    |call| call.started && call.result.is_none(),
                    |call| call.preview = output,
                );
            }
            Delta::Discard => drop(self.take_live()),
        }
    }

    /// The `index`th live block of `blank`'s kind, made if need be, and due for a new layout.
    fn live_block(&mut self, index: usize, blank: impl Fn() -> Block) -> &mut Block {
        let kind = std::mem::discriminant(&blank());
        let same_kind = |at: &usize| {
            self.items[*at].live && std::mem::discriminant(&self.items[*at].block) == kind
        };
        let found = (self.reply_start()..self.items.len()).filter(same_kind).nth(index);
        let at = found.unwrap_or_else(|| {
            self.push(blank());
            self.items.len() - 1
        });
        let item = &mut self.items[at];
        (item.live, item.look) = (true, None);
        &mut item.block
    }

    /// Live blocks come last, but for remarks that arrived while they streamed.
    fn reply_start(&self) -> usize {
        let settled = |item: &Item| {
            !item.live
                && !matches!(item.block, Block::Warning(_) | Block::Error(_) | Block::Aside(_))
        };
        self.items.iter().rposition(settled).map_or(0, |last| last + 1)
    }

    fn take_live(&mut self) -> Vec<Item> {
        let start = self.reply_start();
        self.items.extract_if(start.., |item| item.live).collect()
    }

    /// Replaces the live blocks, keeping the layout of an answer that was streamed whole.
    fn settle(&mut self, reply: Reply) {
        let is_whole =
            |item: &Item| matches!(&item.block, Block::Answer(m) if m.source == reply.text);
        let streamed = self.take_live().into_iter().find(is_whole);
        if !reply.reasoning.trim().is_empty() {
            self.push(Block::Reasoning(reply.reasoning));
        }
        match streamed {
            _ if reply.text.trim().is_empty() && reply.stop == Stop::End => {
                self.push(Block::Aside("The model's reply was empty.".into()));
            }
            _ if reply.text.trim().is_empty() => {}
            Some(item) => self.items.push(Item { live: false, ..item }),
            None => self.push(Block::answer(reply.text)),
        }
        let call = |request: ToolCall| Block::Call(Box::new(Call::requested(request)));
        reply.calls.into_iter().for_each(|request| self.push(call(request)));
    }

    fn update_call(&mut self, id: &str, change: impl FnOnce(&mut Call)) {
        self.change_call(|call| call.request.id == id, change);
    }

    fn change_call(&mut self, wanted: impl Fn(&Call) -> bool, change: impl FnOnce(&mut Call)) {
        for item in self.items.iter_mut().rev() {
            if let Block::Call(call) = &mut item.block
                && wanted(call)
            {
                item.look = None;
                return change(call);
            }
        }
    }
}
