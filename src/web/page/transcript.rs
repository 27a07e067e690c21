//! Draws each agent's transcript. A row is named for its journal entry, so it is the same row for a
//! page that watched it come, and for one that has joined later.

use std::collections::{HashMap, HashSet};

use super::items::{call_body, call_summary, render, text_block};
use crate::protocol::{AgentId, Delta, Entry, EntryId, ProveReport};
use crate::text;
use crate::transcript::{Call, Edit, Fold, Item, ItemId, UNDELIVERED, Update};
use crate::web::node::{el, slot};
use crate::web::slots::Slots;

/// Only the end of a long session is sent, to spare a phone.
const MAX_ENTRIES: usize = 1_500;
const MAX_ROWS: usize = 2 * MAX_ENTRIES;
const MAX_LIVE_OUTPUT_BYTES: usize = 600;
/// A streaming answer is cut into rows of this size, and only its last row is sent again.
const DRAFT_ROW_BYTES: usize = 400;

pub struct TranscriptPane {
    fold: Fold,
    is_running: bool,
    /// The slot and the key of each item that may still change.
    places: HashMap<ItemId, (String, String)>,
    /// How many full rows each agent's streaming answer has, and the text of its last.
    drafts: HashMap<AgentId, (ItemId, usize, String)>,
    /// The entry that is being drawn, and how many rows it has so far.
    entry: (EntryId, usize),
    /// All slots that have been drawn into.
    used: HashSet<String>,
}

/// The class and the name of an agent's slots: its rows, its streaming answer, and what follows that.
pub fn slots_of(agent: &AgentId) -> [(&'static str, String); 3] {
    [
        ("", format!("log {agent}")),
        ("words", format!("draft {agent}")),
        ("", format!("live {agent}")),
    ]
}

/// The slot that a row unfolds to. A page fetches it only then.
fn body_slot(key: &str) -> String {
    format!("body {key}")
}

impl TranscriptPane {
    pub fn new(is_running: bool) -> Self {
        let (fold, places, drafts, entry, used) = Default::default();
        Self { fold, is_running, places, drafts, entry, used }
    }

    pub fn fold(&self) -> &Fold {
        &self.fold
    }

    /// Starts over with these entries.
    pub fn replay(&mut self, entries: Vec<Entry>, session: &str, slots: &mut Slots) {
        std::mem::replace(self, Self::new(self.is_running))
            .used
            .iter()
            .for_each(|name| slots.remove(name));
        let hidden = entries.len().saturating_sub(MAX_ENTRIES);
        let words = format!("The start is left out. `reins log {session}` has all of it.");
        slots.fill("earlier", (hidden > 0).then(|| el("p", "aside").with(words)));
        for (index, entry) in entries.into_iter().enumerate() {
            if index < hidden { _ = self.fold.entry(entry) } else { self.record(entry, slots) }
        }
    }

    pub fn record(&mut self, entry: Entry, slots: &mut Slots) {
        self.entry = (entry.id, 0);
        self.fold.entry(entry).into_iter().for_each(|update| self.apply(update, slots));
    }

    pub fn stream(&mut self, agent: &AgentId, delta: Delta, slots: &mut Slots) {
        self.fold.stream(agent, delta).into_iter().for_each(|update| self.apply(update, slots));
    }

    pub fn set_proved(&mut self, report: ProveReport, slots: &mut Slots) {
        self.fold.proved(report).into_iter().for_each(|update| self.apply(update, slots));
    }

    fn apply(&mut self, Update { agent, id, edit }: Update, slots: &mut Slots) {
        let names = slots_of(&agent).map(|(_, name)| name);
        self.used.extend(names.clone());
        let [_, _, live] = names;
        match edit {
            Edit::Add(item) => self.add(&agent, id, item, slots),
            Edit::Settle { draft, item } => {
                self.remove(&agent, draft, slots);
                self.add(&agent, id, item, slots)
            }
            Edit::Draft(Item::Answer(more)) | Edit::Extend(Item::Answer(more)) => {
                self.extend_draft(&agent, id, &more, slots)
            }
            Edit::Draft(Item::Call(call)) if call.started => {
                self.places.insert(id, (live, format!("command of {agent}")));
                self.redraw(id, Item::Call(call), slots)
            }
            // Reasoning and a call's arguments are shown once they are whole.
            Edit::Draft(_) | Edit::Extend(_) => {}
            Edit::Progress(call) => {
                let tail = text::tail(call.live_output.trim_end(), MAX_LIVE_OUTPUT_BYTES);
                match call.result.is_some() || tail.is_empty() {
                    true => slots.remove_row(&live, "output"),
                    false => slots.put(&live, "output", el("pre", "wrap muted").with(tail)),
                }
                if call.result.is_some() {
                    self.redraw(id, Item::Call(call), slots);
                    self.places.remove(&id);
                }
            }
            Edit::Revise(report) => self.redraw(id, Item::Report(report), slots),
            Edit::Remove | Edit::Discard => self.remove(&agent, id, slots),
        }
    }

    fn add(&mut self, agent: &AgentId, id: ItemId, item: Item, slots: &mut Slots) {
        let [log, _, live] = slots_of(agent).map(|(_, name)| name);
        self.entry.1 += 1;
        let key = format!("{}.{}", self.entry.0.0, self.entry.1);
        let may_change = matches!(
            item,
            Item::Queued(_) | Item::Report(_) | Item::Call(Call { result: None, .. })
        );
        self.places
            .insert(id, (if matches!(item, Item::Queued(_)) { live } else { log.clone() }, key));
        self.redraw(id, item, slots);
        if !may_change {
            self.places.remove(&id);
        }
        let trimmed = slots.trim(&log, MAX_ROWS);
        trimmed.iter().for_each(|key| slots.remove(&body_slot(key)));
        if !trimmed.is_empty() {
            self.places.retain(|_, (_, key)| !trimmed.contains(key));
            slots.fill("earlier", Some(el("p", "aside").with("The start is left out.")));
        }
    }

    fn redraw(&mut self, id: ItemId, item: Item, slots: &mut Slots) {
        let Some((name, key)) = self.places.get(&id) else { return };
        let is_users = matches!(&item, Item::Call(call) if call.request.name == Call::USER);
        let (summary, body) = match item {
            Item::Queued(text) if !self.is_running => {
                return render(Item::Undelivered(format!("{UNDELIVERED}{text}")))
                    .into_iter()
                    .for_each(|row| slots.put(name, key, row));
            }
            Item::Call(call) => (call_summary(&call, self.is_running), call_body(&call)),
            Item::Reasoning(text) => {
                (el("summary", "row muted").with("thought"), vec![text_block(&text)])
            }
            other => return render(other).into_iter().for_each(|row| slots.put(name, key, row)),
        };
        slots.put(
            name,
            key,
            el("details", "step")
                .flag("open", is_users)
                .with(summary)
                .with(slot("", &body_slot(key))),
        );
        slots.set(&body_slot(key), body.into_iter().enumerate());
        self.used.insert(body_slot(key));
    }

    fn extend_draft(&mut self, agent: &AgentId, id: ItemId, more: &str, slots: &mut Slots) {
        let [_, (_, name), _] = slots_of(agent);
        let (_, full_rows, last) =
            self.drafts.entry(agent.clone()).or_insert((id, 0, String::new()));
        last.push_str(more);
        slots.put(&name, *full_rows, &*last);
        if last.len() >= DRAFT_ROW_BYTES {
            (*full_rows, *last) = (*full_rows + 1, String::new());
        }
    }

    fn remove(&mut self, agent: &AgentId, id: ItemId, slots: &mut Slots) {
        let [_, draft, live] = slots_of(agent).map(|(_, name)| name);
        if self.drafts.get(agent).is_some_and(|(draft, ..)| *draft == id) {
            self.drafts.remove(agent);
            slots.remove(&draft);
        } else if let Some((name, key)) = self.places.remove(&id) {
            slots.remove_row(&name, &key);
            if slots.get(&body_slot(&key)).is_some() {
                slots.remove_row(&live, "output");
            }
        }
    }
}
