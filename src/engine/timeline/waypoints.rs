//! Finds the points in the journal that a session can go back to.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::plan::TaskState;
use crate::protocol::{
    AgentId, Chooser, Entry, EntryId, Extent, FilesAt, ObjectId, Record, Rewind, RewindKind, Tally,
    ToolCall, Trial, TurnEnd, Waypoint, WaypointKind, preview,
};
use crate::text;

const LABEL_COLUMNS: usize = 200;

/// All that going somewhere restores.
#[derive(Clone)]
pub struct Target {
    /// In words.
    pub name: String,
    /// The last entry of the conversation there.
    pub head: Option<EntryId>,
    pub files: FilesAt,
    /// Where only a part of what was written since goes back: the last entry of that part.
    pub until: Option<EntryId>,
    pub notes: Arc<Vec<String>>,
    pub prompt: Option<String>,
}

/// What an undo has left for the sake of other people's edits.
#[derive(Clone)]
pub struct Spared {
    pub paths: Vec<String>,
    pub by: EntryId,
}

pub struct Point {
    pub shown: Waypoint,
    pub target: Target,
    /// A prompt that began a turn, and did not only steer one.
    begins_turn: bool,
    /// For a rewind that changed files: where it came from.
    departure: Option<Target>,
}

/// What holds at one entry of the main agent's.
#[derive(Clone, Default)]
struct Carry {
    point: Option<EntryId>,
    notes: Arc<Vec<String>>,
    /// The prompt that began the turn under way.
    turn: Option<EntryId>,
}

#[derive(Default)]
pub struct Waypoints {
    /// By their ids, so a parent comes before its children.
    pub points: Vec<Point>,
    /// Where each rewind came from, in order.
    departures: Vec<Target>,
    /// Those of them that a redo can go back to.
    redoable: Vec<Target>,
    /// The goal of the last undo, if that has spared files and nothing has followed it.
    pub unfinished: Option<(Target, Spared)>,
    pub here: Option<EntryId>,
    carries: HashMap<EntryId, Carry>,
    pruned: HashSet<EntryId>,
    /// The entry at hand.
    now: EntryId,
    /// The last entry before merges that no step stands for yet.
    merged_after: Option<EntryId>,
    /// For a journal of the first release.
    last_snapshot: Option<ObjectId>,
    /// What agents have done since the last step, and the calls of the last reply.
    deeds: Vec<String>,
    calls: Vec<ToolCall>,
    spent: Tally,
    /// Where to go back to for a decision of a sub-agent's, or of the plan that is being answered.
    outsets: HashMap<AgentId, Target>,
    /// The main agent's last entry.
    head: Option<EntryId>,
}

impl Waypoints {
    pub fn of(entries: &[Entry]) -> Self {
        let mut all = Self::default();
        entries.iter().for_each(|entry| all.apply(entry));
        let live: HashSet<_> = all.ancestry(all.here).map(|point| point.shown.id).collect();
        let mut pruned = std::mem::take(&mut all.pruned);
        all.points.retain_mut(|Point { shown, .. }| {
            shown.is_live = live.contains(&shown.id);
            let is_pruned = pruned.contains(&shown.id)
                || shown.parent.is_some_and(|parent| pruned.contains(&parent));
            if is_pruned {
                pruned.insert(shown.id);
            }
            shown.is_live || !is_pruned
        });
        all
    }

    pub fn get(&self, id: EntryId) -> Option<&Point> {
        self.points.get(self.position(id)?)
    }

    fn get_mut(&mut self, id: EntryId) -> Option<&mut Point> {
        let at = self.position(id)?;
        self.points.get_mut(at)
    }

    fn position(&self, id: EntryId) -> Option<usize> {
        self.points.binary_search_by_key(&id, |point| point.shown.id).ok()
    }

    /// From there back to the start.
    pub fn ancestry(&self, id: Option<EntryId>) -> impl Iterator<Item = &Point> {
        std::iter::successors(id.and_then(|id| self.get(id)), |point| self.get(point.shown.parent?))
    }

    /// Before the last prompt, or the last rewind, that changed files on the way here.
    pub fn undo(&self) -> Option<Target> {
        let mut has_changed = false;
        self.ancestry(self.here).find_map(|point| match point.shown.kind {
            WaypointKind::Prompt if has_changed && point.begins_turn => Some(point.target.clone()),
            WaypointKind::Rewind if !has_changed => point.departure.clone(),
            ref kind => {
                has_changed |= *kind == WaypointKind::Step;
                None
            }
        })
    }

    /// Where the last undo that still stands came from.
    pub fn redo(&self) -> Option<Target> {
        self.redoable.last().cloned()
    }

    /// Where the last rewind of any kind came from.
    pub fn back(&self) -> Option<Target> {
        self.departures.last().cloned()
    }

    fn apply(&mut self, entry: &Entry) {
        self.now = entry.id;
        if matches!(&entry.record, Record::Landed { changes } if !changes.is_empty()) {
            self.merged_after.get_or_insert(entry.id.previous());
        }
        if let Some(reply) = entry.record.reply() {
            self.spent.add(reply);
        }
        match &entry.record {
            Record::Reply(reply) => self.calls.clone_from(&reply.calls),
            Record::CallStarted { call } if entry.agent.is_main() => {
                let call = self.calls.iter().find(|known| known.id == *call);
                self.deeds.extend(call.map(preview::name_and_subject));
            }
            Record::CallStarted { .. } | Record::Landed { .. } if !entry.agent.is_main() => {
                let name = entry.agent.to_string();
                self.deeds.retain(|deed| *deed != name);
                self.deeds.push(name);
            }
            Record::Task { state: TaskState::Running, .. } => {
                self.outsets.insert(entry.agent.clone(), self.present());
            }
            Record::Decision { question, answer, by: Chooser::Default }
                if !entry.agent.is_main() =>
            {
                let mut carry = self.carry(self.head);
                self.decide(entry, &mut carry, &format!("{}: {question} → {answer}", entry.agent));
                self.here = carry.point;
                self.carries.extend(self.head.map(|head| (head, carry)));
            }
            Record::Check(run) if entry.agent.is_main() => {
                self.deeds = vec![format!("check {}", run.command)]
            }
            _ => {}
        }
        if entry.agent.is_main() {
            let mut carry = self.carry(entry.parent);
            self.apply_main(entry, &mut carry);
            self.here = carry.point;
            self.carries.insert(entry.id, carry);
            self.head = Some(entry.id);
            match entry.record {
                Record::Plan { .. } => {
                    self.outsets.insert(AgentId::main(), self.present());
                }
                Record::Prompt { .. } | Record::CallResult(_) => {
                    self.outsets.remove(&entry.agent);
                }
                _ => {}
            }
        }
    }

    /// The session as it stands before the entry at hand.
    fn present(&self) -> Target {
        Target {
            name: String::new(),
            head: self.head,
            files: self.now.into(),
            until: None,
            notes: self.carry(self.head).notes,
            prompt: None,
        }
    }

    /// A sub-agent's work cannot be taken back in part, so its decision stands for its whole task.
    fn decide(&mut self, entry: &Entry, carry: &mut Carry, label: &str) {
        let outset = self.outsets.get(&entry.agent).cloned().unwrap_or_else(|| self.present());
        let name = format!("before “{}”", text::fit(label, 40));
        self.add(entry, carry, WaypointKind::Decision, label, None).target =
            Target { name, ..outset };
    }

    fn carry(&self, at: Option<EntryId>) -> Carry {
        at.and_then(|id| self.carries.get(&id)).cloned().unwrap_or_default()
    }

    fn apply_main(&mut self, entry: &Entry, carry: &mut Carry) {
        match &entry.record {
            Record::Note { text } => Arc::make_mut(&mut carry.notes).push(text.clone()),
            Record::Notes { notes } => carry.notes = notes.clone().into(),
            Record::Pruned { waypoint } => {
                self.pruned.insert(*waypoint);
            }
            Record::Reply(_) => self.deeds.clear(),
            Record::Decision { question, answer, by: Chooser::Default } => {
                let is_of_plan = self.outsets.contains_key(&entry.agent);
                self.decide(entry, carry, &format!("{question} → {answer}"));
                if !is_of_plan && let Some(point) = self.points.last_mut() {
                    point.target.prompt = Some(format!("{question} "));
                }
            }
            Record::Prompt { text, .. } => self.prompt(entry, text, carry),
            Record::Wrote(_) => self.step(entry, carry),
            Record::Snapshot { tree } | Record::Checkpoint { tree } => {
                let before = self.last_snapshot.replace(tree.clone());
                if before.is_some_and(|before| before != *tree) && !self.deeds.is_empty() {
                    self.step(entry, carry);
                }
                self.deeds.clear();
            }
            Record::TurnEnd(end) => self.verdict(entry, end, carry),
            Record::Trial(trial) => self.attempt(entry, trial, carry),
            Record::Rewind(rewind) => self.rewind(entry, rewind, carry),
            _ => {}
        }
    }

    fn prompt(&mut self, entry: &Entry, text: &str, carry: &mut Carry) {
        self.unfinished = None;
        let begins_turn = *carry.turn.get_or_insert(entry.id) == entry.id;
        if begins_turn {
            self.spent = Tally::default();
            // From here on a redo brings back only what its undo took, and leaves later work.
            self.redoable
                .iter_mut()
                .for_each(|it| it.until = Some(EntryId(it.files.after.0.saturating_add(1))));
            self.deeds.clear();
        }
        let point = self.add(entry, carry, WaypointKind::Prompt, text, None);
        point.target.name = format!("before “{}”", text::fit(text, 40));
        point.target.head = entry.parent;
        point.target.prompt = Some(text.to_owned());
        point.begins_turn = begins_turn;
    }

    fn step(&mut self, entry: &Entry, carry: &mut Carry) {
        let before = self.merged_after.take().unwrap_or(entry.id.previous());
        let deeds = std::mem::take(&mut self.deeds).join(", ");
        let label = if deeds.is_empty() { "a check or a job" } else { &deeds };
        self.add(entry, carry, WaypointKind::Step, label, Some(before));
    }

    fn verdict(&mut self, entry: &Entry, end: &TurnEnd, carry: &mut Carry) {
        let turn = carry.turn.take();
        let kind = WaypointKind::Verdict(end.status, turn.and(self.spent.cost()));
        let point = self.add(entry, carry, kind, &format!("{}{}", end.status, end.details()), turn);
        point.target.name = format!("the end of a turn that was {}", end.status);
        let span = point.shown.span.clone();
        if let Some(prompt) = turn.and_then(|id| self.get_mut(id)) {
            prompt.shown.span = span;
        }
    }

    /// It branches off, so the session does not come by it.
    fn attempt(&mut self, entry: &Entry, trial: &Trial, carry: &Carry) {
        let mut aside = Carry {
            point: trial.from.or(carry.point),
            notes: trial.notes.clone().into(),
            turn: None,
        };
        let name = trial.attempt.to_string();
        // One that starts from another holds that one's changes too.
        let earlier = trial.from.and_then(|id| self.get(id)?.target.files.patch.clone());
        let base = earlier.as_ref().map_or(&trial.span.0, |(base, _)| base).clone();
        let files = FilesAt { after: trial.since, patch: Some((base, trial.span.1.clone())) };
        let point =
            self.add(entry, &mut aside, WaypointKind::Attempt(trial.clone().into()), &name, None);
        point.shown.span = Some((FilesAt { after: trial.since, patch: earlier }, files.clone()));
        point.target.files = files;
        point.target.name = name;
    }

    fn rewind(&mut self, entry: &Entry, rewind: &Rewind, carry: &mut Carry) {
        let is_goal = |it: &Target| it.name == rewind.to && it.head == entry.parent;
        let goal = || {
            let known =
                self.unfinished.clone().map(|(goal, _)| goal).into_iter().chain(self.undo());
            known.chain(self.points.iter().rev().map(|point| point.target.clone())).find(is_goal)
        };
        let goal = rewind.can_be_finished().then(goal).flatten();
        // What the user has done since the first try stays theirs at every later one.
        let first = self.unfinished.as_ref().filter(|(goal, _)| is_goal(goal));
        let by = first.map_or(entry.id, |(_, spared)| spared.by);
        self.unfinished = goal.zip(Some(Spared { paths: rewind.spared.clone(), by }));
        let departure = Target {
            name: format!(
                "before {}",
                if rewind.kind == RewindKind::Adoption { "the adoption" } else { "the rewind" }
            ),
            head: rewind.left,
            files: entry.id.previous().into(),
            until: None,
            notes: self.carry(rewind.left).notes,
            prompt: None,
        };
        match rewind.kind {
            RewindKind::Undo => self.redoable.push(departure.clone()),
            RewindKind::Redo => _ = self.redoable.pop(),
            RewindKind::Adoption => self.redoable.clear(),
        }
        self.departures.push(departure.clone());
        self.last_snapshot = rewind.span.clone().map(|(_, tree)| tree);
        self.deeds.clear();
        if let Some(notes) = &rewind.notes {
            carry.notes = notes.clone().into();
        }
        if rewind.moves_conversation() {
            carry.turn = None;
        }
        // With both, the session is simply at a point that it has been at.
        if rewind.extent != Extent::Both {
            let (words, before) = (rewind.words(), Some(entry.id.previous()));
            self.add(entry, carry, WaypointKind::Rewind, words.trim_end_matches('.'), before)
                .departure = Some(departure).filter(|_| !rewind.written.is_empty());
        }
    }

    fn add(
        &mut self,
        entry: &Entry,
        carry: &mut Carry,
        kind: WaypointKind,
        label: &str,
        before: Option<EntryId>,
    ) -> &mut Point {
        let label = text::fit(label, LABEL_COLUMNS);
        let span = before.map(|before| (before.into(), entry.id.into()));
        let name = format!("after “{}”", text::fit(&label, 40));
        let target = Target {
            name,
            head: Some(entry.id),
            files: entry.id.into(),
            until: None,
            notes: carry.notes.clone(),
            prompt: None,
        };
        let shown = Waypoint {
            id: entry.id,
            parent: carry.point.replace(entry.id).filter(|id| *id < entry.id),
            kind,
            label,
            span,
            is_live: false,
        };
        self.points.push_mut(Point { shown, target, begins_turn: false, departure: None })
    }
}
