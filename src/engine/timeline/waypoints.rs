//! Finds the points in the journal that a session can go back to.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::plan::TaskState;
use crate::protocol::{
    AgentId, Chooser, Entry, EntryId, Extent, ObjectId, Record, Rewind, RewindKind, Tally,
    ToolCall, Waypoint, WaypointKind, preview,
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
    /// With the entry from which on the user's edits are not in those files.
    pub files: Option<(ObjectId, EntryId)>,
    pub notes: Arc<Vec<String>>,
    pub prompt: Option<String>,
}

pub struct Point {
    pub shown: Waypoint,
    pub target: Target,
    /// A prompt that began a turn, and did not only steer one.
    begins_turn: bool,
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
    pub departures: Vec<Target>,
    /// Those of them that a redo can go back to.
    pub redoable: Vec<usize>,
    pub here: Option<EntryId>,
    carries: HashMap<EntryId, Carry>,
    pruned: HashSet<EntryId>,
    files: Option<(ObjectId, EntryId)>,
    /// What agents have done since the last snapshot, and the calls of the last reply.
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
            pruned.extend(is_pruned.then_some(shown.id));
            shown.is_live || !is_pruned
        });
        all
    }

    pub fn get(&self, id: EntryId) -> Option<&Point> {
        self.points
            .binary_search_by_key(&id, |point| point.shown.id)
            .ok()
            .map(|at| &self.points[at])
    }

    fn get_mut(&mut self, id: EntryId) -> Option<&mut Point> {
        self.points
            .binary_search_by_key(&id, |point| point.shown.id)
            .ok()
            .map(|at| &mut self.points[at])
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
            WaypointKind::Rewind
                if !has_changed
                    && point.shown.span.as_ref().is_some_and(|(old, new)| old != new) =>
            {
                let is_it = |left: &&Target| {
                    left.files.as_ref().is_some_and(|(_, at)| *at == point.shown.id)
                };
                self.departures.iter().find(is_it).cloned()
            }
            ref kind => {
                has_changed |= *kind == WaypointKind::Step;
                None
            }
        })
    }

    fn apply(&mut self, entry: &Entry) {
        entry.record.reply().inspect(|reply| self.spent.add(reply));
        match &entry.record {
            Record::Reply(reply) => self.calls.clone_from(&reply.calls),
            Record::CallStarted { call } if entry.agent.is_main() => {
                let call = self.calls.iter().find(|known| known.id == *call);
                self.deeds.extend(call.map(|it| {
                    format!("{} {}", it.name, preview::subject(&it.name, &it.arguments))
                }));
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
                Record::Plan { .. } => drop(self.outsets.insert(AgentId::main(), self.present())),
                Record::Prompt { .. } | Record::CallResult(_) => {
                    drop(self.outsets.remove(&entry.agent))
                }
                _ => {}
            }
        }
    }

    /// The session as it stands before the entry at hand.
    fn present(&self) -> Target {
        let (head, files, notes) = (self.head, self.files.clone(), self.carry(self.head).notes);
        Target { name: String::new(), head, files, notes, prompt: None }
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
        let before = self.files.clone().map(|(tree, _)| tree);
        match &entry.record {
            Record::Note { text } => Arc::make_mut(&mut carry.notes).push(text.clone()),
            Record::Notes { notes } => carry.notes = notes.clone().into(),
            Record::Pruned { waypoint } => _ = self.pruned.insert(*waypoint),
            Record::Reply(_) => self.deeds.clear(),
            Record::Decision { question, answer, by: Chooser::Default } => {
                let is_of_plan = self.outsets.contains_key(&entry.agent);
                self.decide(entry, carry, &format!("{question} → {answer}"));
                let asked = self.points.last_mut().filter(|_| !is_of_plan);
                asked.into_iter().for_each(|it| it.target.prompt = Some(format!("{question} ")));
            }
            Record::Prompt { text, .. } => {
                let begins_turn = *carry.turn.get_or_insert(entry.id) == entry.id;
                if begins_turn {
                    (self.spent, self.redoable, self.deeds) = Default::default();
                }
                let name = format!("before “{}”", text::fit(text, 40));
                let point = self.add(entry, carry, WaypointKind::Prompt, text, None);
                (point.target.name, point.target.head, point.target.prompt) =
                    (name, entry.parent, Some(text.clone()));
                point.begins_turn = begins_turn;
            }
            Record::Snapshot { tree } | Record::Checkpoint { tree } => {
                self.files = Some((tree.clone(), entry.id));
                let deeds = std::mem::take(&mut self.deeds).join(", ");
                match before {
                    Some(before) if before != *tree && !deeds.is_empty() => {
                        self.add(entry, carry, WaypointKind::Step, &deeds, Some(before));
                    }
                    // Nothing has acted since, so these are the files that the prompt was sent on.
                    Some(_) => {
                        let files = self.files.clone();
                        let prompt = carry
                            .point
                            .and_then(|id| self.get_mut(id))
                            .filter(|it| it.shown.kind == WaypointKind::Prompt);
                        prompt
                            .filter(|_| matches!(entry.record, Record::Checkpoint { .. }))
                            .into_iter()
                            .for_each(|it| it.target.files.clone_from(&files));
                    }
                    None => {
                        let targets = self.points.iter_mut().map(|point| &mut point.target);
                        targets
                            .chain(self.outsets.values_mut())
                            .for_each(|it| it.files.clone_from(&self.files))
                    }
                }
            }
            Record::TurnEnd(end) => {
                let turn = carry.turn.take();
                let began =
                    turn.and_then(|id| self.get(id)?.target.files.clone()).map(|(tree, _)| tree);
                let kind =
                    WaypointKind::Verdict(end.status, self.spent.cost().filter(|_| turn.is_some()));
                let point = self.add(
                    entry,
                    carry,
                    kind,
                    &format!("{}{}", end.status, end.details()),
                    began,
                );
                point.target.name = format!("the end of a turn that was {}", end.status);
                let span = point.shown.span.clone();
                turn.and_then(|id| self.get_mut(id))
                    .into_iter()
                    .for_each(|prompt| prompt.shown.span.clone_from(&span));
            }
            Record::Trial(trial) => {
                let mut aside = Carry {
                    point: trial.from.or(carry.point),
                    notes: trial.notes.clone().into(),
                    turn: None,
                };
                let point = self.add(
                    entry,
                    &mut aside,
                    WaypointKind::Attempt(trial.clone()),
                    &trial.attempt.to_string(),
                    None,
                );
                (point.shown.span, point.target.files) =
                    (Some(trial.span.clone()), Some((trial.span.1.clone(), trial.since)));
                point.target.name = trial.attempt.to_string();
            }
            Record::Rewind(rewind) => self.rewind(entry, rewind, carry),
            _ => {}
        }
    }

    fn rewind(&mut self, entry: &Entry, rewind: &Rewind, carry: &mut Carry) {
        match rewind.kind {
            RewindKind::Undo => self.redoable.push(self.departures.len()),
            RewindKind::Redo => _ = self.redoable.pop(),
            RewindKind::Adoption => self.redoable.clear(),
        }
        self.departures.push(Target {
            name: format!(
                "before {}",
                if rewind.kind == RewindKind::Adoption { "the adoption" } else { "the rewind" }
            ),
            head: rewind.left,
            files: Some((rewind.span.0.clone(), entry.id)),
            notes: self.carry(rewind.left).notes,
            prompt: None,
        });
        (self.files, self.deeds) = (Some((rewind.span.1.clone(), entry.id)), Vec::new());
        rewind.notes.iter().for_each(|notes| carry.notes = notes.clone().into());
        carry.turn.take_if(|_| rewind.moves_conversation());
        // With both, the session is simply at a point that it has been at.
        if rewind.extent != Extent::Both {
            self.add(
                entry,
                carry,
                WaypointKind::Rewind,
                rewind.words().trim_end_matches('.'),
                Some(rewind.span.0.clone()),
            );
        }
    }

    fn add(
        &mut self,
        entry: &Entry,
        carry: &mut Carry,
        kind: WaypointKind,
        label: &str,
        before: Option<ObjectId>,
    ) -> &mut Point {
        let (label, span) =
            (text::fit(label, LABEL_COLUMNS), before.zip(self.files.clone().map(|(tree, _)| tree)));
        let name = format!("after “{}”", text::fit(&label, 40));
        let target = Target {
            name,
            head: Some(entry.id),
            files: self.files.clone(),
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
        self.points.push_mut(Point { shown, target, begins_turn: false })
    }
}
