//! How the engine's events change what the workbench knows.

use std::time::{Duration, Instant};

use super::{App, Effect, SessionState};
use crate::protocol::{Activity, ContextUse, Entry, Event, Mode, Record, Tally, TurnEnd};
use crate::tui::actions::Action;
use crate::tui::transcript::Block;
use crate::tui::views::View;
use crate::tui::views::question::Card;

impl App {
    pub fn on_event(&mut self, event: Event) {
        let session = &mut self.session;
        match event {
            Event::Opened(mut info) => {
                self.composer.offer_commands(std::mem::take(&mut info.commands));
                *session = SessionState { info, ..SessionState::default() }
            }
            Event::GoesOn => {}
            Event::Closed => self.cause(Effect::Leave),
            Event::Commands(offers) => self.composer.offer_commands(offers),
            Event::Servers(report) => session.transcript.push(Block::Aside(report)),
            Event::CaughtUp => {
                session.caught_up = true;
                for text in session.info.warnings.drain(..) {
                    session.transcript.push(Block::Warning(text));
                }
                if session.away.is_away() && session.away.has_news() {
                    self.offer_account();
                }
                self.recover_unsent();
            }
            Event::Recorded(entry) => self.on_entry(entry),
            Event::Retold(entries) => self.retell(entries),
            Event::Timeline { waypoints, here } => session.timeline.set_waypoints(waypoints, here),
            Event::Preview { sight, preview } => session.timeline.set_preview(&sight, preview),
            Event::Notes { notes, refusal } => self.edit_notes(&notes, refusal),
            Event::Live { agent, delta } if agent.is_main() => {
                let was_writing = session.plan.is_being_written();
                session.plan.stream(&delta);
                session.transcript.stream(delta);
                self.follow_draft(was_writing);
            }
            Event::Activity { agent, activity } if agent.is_main() => {
                let busy = activity != Activity::Idle;
                session.busy_since = busy.then(|| session.busy_since.unwrap_or_else(Instant::now));
                session.activity = activity;
            }
            Event::Live { agent, delta } => {
                if let Some(pane) = session.agents.pane_mut(&agent) {
                    pane.transcript.stream(delta);
                }
            }
            Event::Activity { agent, activity } => {
                if let Some(pane) = session.agents.pane_mut(&agent) {
                    pane.activity = activity;
                }
            }
            Event::Asked(ask) => session.cards.push_back(Card::new(ask)),
            Event::Answered(id) => {
                // Words for a plan that no longer waits would have nowhere to go.
                if session.cards.iter().any(|card| card.ask.id == id && card.is_plan()) {
                    session.plan.field = None;
                }
                session.cards.retain(|card| card.ask.id != id);
            }
            Event::Seen(at) => session.seen = Some(at),
            Event::Alert(words) => self.cause(Effect::Alert(words)),
            Event::Outlook(end) => session.agents.outlook = end,
            Event::Estimate { plan, estimate } => session.plan.set_estimate(&plan, *estimate),
            Event::SettingsChanged if session.begun => {
                self.tell("Trusted. The settings take effect with /new, or at the next start.")
            }
            Event::SettingsChanged => self.perform(Action::NewSession),
            Event::Failed(problem) => {
                // A change of mode that failed is never recorded.
                session.pending_modes.clear();
                session.transcript.push(Block::Error(problem.clone()));
                if matches!(session.view, View::Agents | View::Timeline) {
                    self.tell(problem.message);
                }
            }
            Event::FilesChanged => session.changes.list_due = true,
            Event::Changes { scope, files } => session.changes.set_files(scope, files),
            Event::CommitDraft { message, remark } => {
                self.compose(format!("/commit {message}"));
                self.tell(remark);
            }
            Event::File { path, content } => session.plan.set_file(&path, content),
            Event::Progress(changed) => session.plan.set_changed(changed),
            Event::Told(text) => self.tell(text),
            Event::Diff { shown, diff } => session.changes.set_diff(shown, *diff),
            Event::Files { query, paths } => self.composer.offer_files(&query, paths),
            Event::Context(used) => {
                session.transcript.push(Block::Aside(context_report(&used, &session.tally)))
            }
            Event::Model { name, context } => {
                (session.info.model, session.info.context) = (name, context)
            }
            Event::Models { offers, problem } => self.offer_models(&offers, problem),
            Event::Sessions(sessions) => self.offer_sessions(&sessions),
        }
    }

    pub fn on_entry(&mut self, entry: Entry) {
        self.connection.note_recorded(&entry);
        self.follow_crew(&entry);
        if entry.agent.is_main() {
            self.follow_timeline(&entry);
        }
        self.follow_absence(&entry);
        let session = &mut self.session;
        if !entry.agent.is_main() {
            // A sub-agent's replies cost money, but do not fill the main agent's window.
            if let Some(reply) = entry.record.reply() {
                let context = session.tally.context;
                session.tally.add(reply);
                session.tally.context = context;
            }
            return;
        }
        session.begun |= entry.record.begins_session();
        match &entry.record {
            Record::Reply(reply) | Record::Summary(reply) => session.tally.add(reply),
            Record::Cleared { .. } | Record::Compacted { .. } => session.tally.context = 0,
            Record::Mode { mode } => {
                // The echo of an earlier press must not take a later one back.
                session.pending_modes.pop_front_if(|pending| pending == mode);
                session.info.mode = *session.pending_modes.back().unwrap_or(mode);
                let plans =
                    session.cards.iter_mut().filter(|card| card.is_plan() && *mode != Mode::Auto);
                plans.for_each(|card| card.ask.lapses_from = None);
            }
            Record::Model { name }
                if session.caught_up
                    || *name == session.info.model && session.info.dial.is_none() =>
            {
                (session.chosen_model, session.info.dial) = (Some(name.clone()), None)
            }
            Record::Dial { dial } if session.caught_up => {
                (session.chosen_model, session.info.dial) = (None, Some(*dial))
            }
            Record::Wrote(_) | Record::Snapshot { .. } | Record::CallStarted { .. } => {
                session.changes.list_due = true
            }
            Record::Waited { milliseconds, .. } => session.stop_clock_for(*milliseconds),
            Record::Queued { text } => session.queued.push_back(text.clone()),
            Record::Prompt { text, .. } => {
                session.changes.list_due = true;
                drop(session.queued.pop_front_if(|queued| queued == text))
            }
            Record::TurnEnd(end) => self.take_back_unsent(end),
            _ => {}
        }
        let session = &mut self.session;
        // A plan that was recorded keeps the screen, for its question.
        let was_writing =
            session.plan.is_being_written() && !matches!(entry.record, Record::Plan { .. });
        session.plan.record(&entry.record);
        session.transcript.record(entry.record);
        self.follow_draft(was_writing);
    }

    /// Messages that the turn never got to go back into the draft, unless it ended long ago.
    fn take_back_unsent(&mut self, TurnEnd { unsent, .. }: &TurnEnd) {
        let session = &mut self.session;
        session.queued.drain(..unsent.len().min(session.queued.len()));
        if session.caught_up && !unsent.is_empty() {
            let draft = Some(self.composer.editor.text()).filter(|draft| !draft.is_empty());
            let texts: Vec<_> = unsent.iter().map(String::as_str).chain(draft).collect();
            self.composer.set(texts.join("\n"));
        } else {
            unsent.iter().for_each(|text| self.warn(format!("Not delivered: {text}")));
        }
    }
}

impl SessionState {
    /// The footer counts the agent's time, and not the user's.
    fn stop_clock_for(&mut self, milliseconds: u64) {
        if let Some(since) = &mut self.busy_since {
            *since += Duration::from_millis(milliseconds).min(since.elapsed());
        }
    }
}

fn context_report(ContextUse { parts, window }: &ContextUse, tally: &Tally) -> String {
    let total: usize = parts.iter().map(|(_, tokens)| tokens).sum();
    let window = window.map_or("; set `context` to make room in time".to_owned(), |window| {
        format!(" of {window}")
    });
    let rows = parts.iter().map(|(name, tokens)| format!("\n{name:<14}{tokens:>8}"));
    let hits = tally.usage.cached.saturating_mul(100).checked_div(tally.usage.input);
    let hits = hits.map(|percent| format!("\n{percent}% of all input came from the cache."));
    format!("About {total} tokens{window}{}", rows.chain(hits).collect::<String>())
}
