//! Turns journal entries and live deltas into updates. Only unfinished items are remembered, so
//! neither the time for an entry nor the memory grows with the session.

use std::collections::HashMap;
use std::mem::take;

use super::report::Tally;
use super::{Call, Edit, Item, ItemId, Note, Report, UNDELIVERED, Update, note_text};
use crate::plan::layout::PlanLayout;
use crate::protocol::{
    AgentId, CallResult, CommandRun, Delta, Entry, ProveReport, Record, Reply, Rewind, RewindKind,
    Status, StopReason, ToolCall, Topic, TurnEnd,
};
use crate::text;

const MAX_REWOUND_FILES_NAMED: usize = 8;

#[derive(Default)]
pub struct Fold {
    agents: HashMap<AgentId, AgentState>,
    last_id: ItemId,
}

#[derive(Default)]
struct AgentState {
    drafts: Vec<(DraftKind, ItemId)>,
    /// The calls without a result, oldest first.
    open_calls: Vec<(ItemId, Call)>,
    queued: Vec<(ItemId, String)>,
    /// The model and effort that were last shown.
    route: Option<(String, Option<String>)>,
    /// The latest item's text, if that item is a plain note.
    last_note: Option<String>,
    has_brief: bool,
    /// Only the main agent's is fed.
    tally: Tally,
    /// The latest report, until other work begins.
    report: Option<(ItemId, Box<Report>)>,
}

#[derive(PartialEq)]
enum DraftKind {
    Reasoning,
    Answer,
    Call(usize),
    Command,
}

/// Collects the updates for one entry or delta.
struct Step<'a> {
    agent: &'a AgentId,
    state: &'a mut AgentState,
    last_id: &'a mut ItemId,
    updates: Vec<Update>,
}

impl Fold {
    pub fn entry(&mut self, entry: Entry) -> Vec<Update> {
        self.count(&entry);
        self.record(&entry.agent, entry.record)
    }

    /// Counts an entry toward the next report, and shows nothing of it.
    pub fn count(&mut self, entry: &Entry) {
        self.agents.entry(AgentId::main()).or_default().tally.apply(entry);
    }

    /// The main agent's latest report, until other work begins.
    pub fn report(&self) -> Option<(ItemId, &Report)> {
        self.agents.get(&AgentId::main())?.report.as_ref().map(|(id, report)| (*id, &**report))
    }

    /// Adds what `prove` has found to the latest report, unless its turn only answered a question.
    pub fn proved(&mut self, proved: ProveReport) -> Vec<Update> {
        self.step(&AgentId::main(), |step| step.add_proved(proved))
    }

    /// Shows a record without counting it.
    pub fn record(&mut self, agent: &AgentId, record: Record) -> Vec<Update> {
        if let Record::Task { state, report, placement, .. } = record {
            // The user may never open a sub-agent's transcript, so its outcome goes to the main one.
            let warnings: Vec<_> = report.iter().flat_map(|report| report.warnings()).collect();
            return self.step(&AgentId::main(), |step| {
                if state.is_active() {
                    step.close_report();
                }
                step.add(Item::Task { agent: agent.clone(), state, report, placement });
                step.warn(warnings.iter().map(|text| format!("{agent}: {text}")));
            });
        }
        self.step(agent, |step| step.record(record))
    }

    pub fn stream(&mut self, agent: &AgentId, delta: Delta) -> Vec<Update> {
        self.step(agent, |step| step.stream(delta))
    }

    /// The agent's oldest tool call without a result, which is the one that a question is about.
    pub fn open_call(&self, agent: &AgentId) -> Option<&Call> {
        let calls = &self.agents.get(agent)?.open_calls;
        calls.iter().map(|(_, call)| call).find(|call| call.command.is_none())
    }

    fn step(&mut self, agent: &AgentId, fill: impl FnOnce(&mut Step<'_>)) -> Vec<Update> {
        let state = self.agents.entry(agent.clone()).or_default();
        let mut step = Step { agent, state, last_id: &mut self.last_id, updates: Vec::new() };
        fill(&mut step);
        step.updates
    }
}

impl Step<'_> {
    fn record(&mut self, record: Record) {
        match record {
            Record::Model { .. } | Record::Dial { .. } => self.state.route = None,
            Record::Restarted => self.state.has_brief = false,
            Record::Attempt(_) => self.remove_drafts(),
            Record::Prompt { .. } | Record::Rewind(_) | Record::TurnEnd(_) => self.close_report(),
            _ => {}
        }
        if let (Record::PullRequest(_), Some((id, report))) = (&record, &mut self.state.report)
            && !std::mem::replace(&mut report.is_published, true)
        {
            let (id, report) = (*id, report.clone());
            self.edit(id, Edit::Revise(report));
        }
        if let Some(text) = note_text(&record) {
            // One command can send a credential a thousand times.
            if self.state.last_note.as_ref() != Some(&text) {
                self.note(text.clone());
                self.state.last_note = Some(text);
            }
            return;
        }
        match record {
            Record::Queued { text, .. } => {
                let id = self.append(Edit::Add(Item::Queued(text.clone())));
                self.state.queued.push((id, text));
            }
            Record::Undelivered { text } => self.undelivered(&text),
            Record::Prompt { text, files, .. } => self.prompt(text, &files),
            Record::Reply(reply) => self.reply(reply),
            Record::CallStarted { call: id } => {
                self.update_call(|call| call.request.id == id, |call| call.started = true)
            }
            Record::CallResult(result) => self.finish_call(result),
            Record::Shell(run) => self.finish_command(Call::USER, run),
            Record::Check(run) => self.finish_command(Call::CHECK, run),
            Record::Setup(run) => self.finish_command(Call::SETUP, run),
            Record::Committed(run) => self.add(Item::Call(Call::finished(Call::REINS, run))),
            Record::Plan { plan, warnings, warned_paths, own_checks, estimate } => {
                let sheet = PlanLayout::of(
                    &plan,
                    &warnings,
                    &warned_paths,
                    &own_checks,
                    estimate.as_deref(),
                );
                self.add(Item::Plan(sheet.into()));
            }
            Record::Decision { question, answer, by } => {
                self.add(Item::Note(Note::Decision { question, answer, by }))
            }
            Record::SideAnswer { question, answer } => {
                self.add(Item::Note(Note::SideQuestion(question)));
                self.add(Item::Answer(answer));
            }
            Record::Briefing { topic, text } => match topic {
                Topic::SecondOpinion => self.add(Item::Answer(text)),
                Topic::Reports => self.add(Item::TaskReports(text)),
                Topic::FailedChecks => self.add(Item::Note(Note::ChecksFailed)),
                // `note_text` words some of these topics. The others are only for the model.
                Topic::Instructions { .. }
                | Topic::Correction
                | Topic::Jobs
                | Topic::Rejection { .. }
                | Topic::ShortCut { .. } => {}
                Topic::PlanMode { .. } | Topic::Pin | Topic::Plan | Topic::Reverts { .. } => {}
                Topic::InstructionsRemoved { .. } | Topic::Situation { .. } | Topic::Hook => {}
                Topic::Handover | Topic::Checks { .. } | Topic::Notes | Topic::Rewind => {}
                Topic::Feedback | Topic::FeedbackRules | Topic::Moved => {}
            },
            Record::Route(route) => {
                // Every prompt records its route, which is usually the same as the last one.
                let choice = (route.model.clone(), route.effort.clone());
                if self.state.route.replace(choice.clone()) != Some(choice) {
                    self.note(format!("Model: {}", route.words()));
                }
            }
            Record::Incident(incident) => self.warn(incident.is_news().then(|| incident.words())),
            Record::Rewind(rewind) => self.rewind(*rewind),
            Record::Notice { text } => self.warn([text]),
            Record::SessionWorktree { text, .. } => self.note(text),
            Record::Error(problem) => self.add(Item::Error(problem)),
            Record::TurnEnd(end) => self.end_turn(end),
            Record::Proved(proved) => self.add_proved(proved),
            // Handled by `note_text` or by `Fold::record`.
            Record::Restarted | Record::Away { .. } | Record::Cleared { .. } => {}
            Record::Compacted { .. } | Record::Credential { .. } | Record::Dial { .. } => {}
            Record::ImagesDropped { .. } | Record::Measure { .. } | Record::Model { .. } => {}
            Record::CheckSet { .. } | Record::TestsAccepted { .. } | Record::Effort { .. } => {}
            Record::Pin { .. } | Record::Serving { .. } | Record::Task { .. } => {}
            Record::Attempt(_) | Record::ReasoningDropped { .. } | Record::ChangeDecided(_) => {}
            Record::PullRequest(_) => {}
            // Bookkeeping is in no transcript.
            Record::Attended { .. } | Record::ByProducts { .. } | Record::CheckOffered { .. } => {}
            Record::Checkpoint { .. } | Record::Subagents { .. } | Record::Evaluation { .. } => {}
            Record::FilesAllowed { .. } | Record::Merged { .. } | Record::MergeTarget(_) => {}
            Record::Mode { .. } | Record::Note { .. } | Record::Notes { .. } => {}
            Record::AttemptChanges { .. } | Record::PlanAnswered(_) | Record::Pruned { .. } => {}
            Record::RequiredChecks { .. } | Record::Snapshot { .. } | Record::Summary(_) => {}
            Record::System { .. } | Record::ChangeDecisionUndone { .. } | Record::Waited { .. } => {
            }
            Record::IgnoredFiles { .. } => {}
            Record::Worktree(_) | Record::Wrote(_) | Record::FeedbackHandled { .. } => {}
            Record::PullRequestWording { .. } | Record::PullRequestCommit { .. } => {}
            Record::Named { .. } | Record::Branch { .. } => {}
            // The call's result shows the list, and front ends keep the latest one in view.
            Record::Todo(_) => {}
        }
    }

    fn stream(&mut self, delta: Delta) {
        match delta {
            Delta::Text(more) => self.draft(DraftKind::Answer, Item::Answer(more)),
            Delta::Reasoning(more) => self.draft(DraftKind::Reasoning, Item::Reasoning(more)),
            Delta::Call { index, name, arguments } => {
                let call = Call::requested(ToolCall { name, arguments, ..ToolCall::default() });
                self.draft(DraftKind::Call(index), Item::Call(call));
            }
            Delta::Started { command, check } => {
                // A command that no entry has replaced was only a step towards this one.
                self.remove_drafts();
                let call = Call::running(if check { Call::CHECK } else { Call::USER }, command);
                self.draft(DraftKind::Command, Item::Call(call.clone()));
                self.state.open_calls.push((*self.last_id, call));
            }
            Delta::Output(output) => {
                self.update_call(|call| call.started, |call| call.live_output = output)
            }
            Delta::Discard => {
                self.take_drafts().into_iter().for_each(|(_, id)| self.edit(id, Edit::Discard))
            }
        }
    }

    fn undelivered(&mut self, text: &str) {
        self.dequeue(text);
        self.add(Item::Undelivered(format!("{UNDELIVERED}{text}")));
    }

    fn prompt(&mut self, text: String, files: &[String]) {
        self.dequeue(&text);
        let is_brief = !self.agent.is_main() && !std::mem::replace(&mut self.state.has_brief, true);
        self.add(if is_brief { Item::Brief(text) } else { Item::Prompt(text) });
        if !files.is_empty() {
            self.note(format!("Attached {}", files.join(", ")));
        }
    }

    fn reply(&mut self, reply: Reply) {
        let Reply { reasoning, text, calls, stop, .. } = reply;
        if !reasoning.trim().is_empty() {
            self.settle(DraftKind::Reasoning, Item::Reasoning(reasoning));
        }
        if !text.trim().is_empty() {
            self.settle(DraftKind::Answer, Item::Answer(text));
        } else if stop == StopReason::End {
            self.note("The model's reply was empty.".into());
        }
        self.remove_drafts();
        for call in calls.into_iter().map(Call::requested) {
            let id = self.append(Edit::Add(Item::Call(call.clone())));
            self.state.open_calls.push((id, call));
        }
    }

    fn update_call(&mut self, is_wanted: impl Fn(&Call) -> bool, change: impl FnOnce(&mut Call)) {
        if let Some((id, call)) = self.state.open_calls.iter_mut().rfind(|it| is_wanted(&it.1)) {
            change(call);
            let (id, call) = (*id, call.clone());
            self.edit(id, Edit::Progress(call));
        }
    }

    fn finish_call(&mut self, result: CallResult) {
        let calls = &mut self.state.open_calls;
        let open = calls.iter().rposition(|(_, call)| call.request.id == result.call);
        let result = Some(result.into());
        match open.map(|at| calls.remove(at)) {
            Some((id, call)) => self.edit(id, Edit::Progress(Call { result, ..call })),
            // A resumed run does not fold the entries from before it, and so lacks the request.
            None => self.add(Item::Call(Call { result, ..Call::default() })),
        }
    }

    fn finish_command(&mut self, label: &str, run: CommandRun) {
        self.remove_drafts();
        self.add(Item::Call(Call::finished(label, run)));
    }

    fn rewind(&mut self, rewind: Rewind) {
        let note = if rewind.kind == RewindKind::Undo { Note::Undo } else { Note::Text };
        self.add(Item::Note(note(rewind.words())));
        let names = rewind.names();
        if !names.is_empty() {
            self.note(text::some_of(&names, MAX_REWOUND_FILES_NAMED));
        }
        let is_partial = rewind.can_be_finished();
        self.warn(rewind.remarks);
        if is_partial {
            self.add(Item::PartialUndo);
        }
    }

    fn end_turn(&mut self, end: TurnEnd) {
        self.remove_drafts();
        if end.status == Status::Failed {
            self.state.route = None;
        }
        self.warn(end.warnings());
        end.unsent.iter().for_each(|text| self.undelivered(text));
        let report = Box::new(self.state.tally.finish(end));
        let id = self.append(Edit::Add(Item::Report(report.clone())));
        self.state.report = self.agent.is_main().then_some((id, report));
    }

    fn add_proved(&mut self, proved: ProveReport) {
        if let Some((id, report)) = &mut self.state.report
            && report.is_about_work()
            && report.proved != proved
        {
            report.proved = proved;
            let (id, report) = (*id, report.clone());
            self.edit(id, Edit::Revise(report));
        }
    }

    /// Withdraws the latest report's next steps, and what `prove` had yet to try.
    fn close_report(&mut self) {
        if let Some((id, mut report)) = self.state.report.take()
            && (!report.next_steps().is_empty() || report.proved.pending() > 0)
        {
            if report.proved.pending() > 0 {
                report.proved = ProveReport::default();
            }
            report.is_open = false;
            self.edit(id, Edit::Revise(report));
        }
    }

    fn dequeue(&mut self, text: &str) {
        if let Some(at) = self.state.queued.iter().position(|(_, queued)| queued == text) {
            let (id, _) = self.state.queued.remove(at);
            self.edit(id, Edit::Remove);
        }
    }

    fn draft(&mut self, kind: DraftKind, piece: Item) {
        if let Some(&(_, id)) = self.state.drafts.iter().find(|(known, _)| *known == kind) {
            return self.edit(id, Edit::Extend(piece));
        }
        let id = self.append(Edit::Draft(piece));
        self.state.drafts.push((kind, id));
    }

    fn settle(&mut self, kind: DraftKind, item: Item) {
        let draft = self.state.drafts.extract_if(.., |(known, _)| *known == kind).next();
        self.append(match draft {
            Some((_, draft)) => Edit::Settle { draft, item },
            None => Edit::Add(item),
        });
    }

    fn take_drafts(&mut self) -> Vec<(DraftKind, ItemId)> {
        self.state.open_calls.retain(|(_, call)| call.command.is_none());
        take(&mut self.state.drafts)
    }

    fn remove_drafts(&mut self) {
        self.take_drafts().into_iter().for_each(|(_, id)| self.edit(id, Edit::Remove));
    }

    fn note(&mut self, text: String) {
        self.add(Item::Note(Note::Text(text)));
    }

    fn warn(&mut self, texts: impl IntoIterator<Item = String>) {
        texts.into_iter().for_each(|text| self.add(Item::Warning(text)));
    }

    fn add(&mut self, item: Item) {
        self.append(Edit::Add(item));
    }

    fn append(&mut self, edit: Edit) -> ItemId {
        *self.last_id += 1;
        self.state.last_note = None;
        self.edit(*self.last_id, edit);
        *self.last_id
    }

    fn edit(&mut self, id: ItemId, edit: Edit) {
        self.updates.push(Update { agent: self.agent.clone(), id, edit });
    }
}
