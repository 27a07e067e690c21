//! The workbench's state, and how events and time change it. `input` has the user's side.
//!
//! The app does no I/O. It leaves effects in its outbox for the main loop.

mod effect;
mod input;
mod notes;
mod outbox;
mod perform;
mod pickers;
mod sessions;
mod submit;
#[cfg(test)]
mod tests;
mod toast;

use std::time::Instant;

use ratatui::Frame;

pub use self::effect::{EditTarget, Effect, Opening};
use self::outbox::Outbox;
use self::toast::Toast;
use super::draw::{self, SPINNER_INTERVAL, Scene};
use super::focus::Focus;
use super::input::composer::Composer;
use super::input::mouse::Mouse;
use super::input::typing::TypingGuard;
use super::overlay::Overlay;
use super::theme::Theme;
use super::transcript::Block;
use super::views::{View, Views};
use crate::protocol::{
    DecidedBy, Entry, Event, MemoryAnswer, Mode, Question, QuestionId, Record, Role, WorktreeState,
};
use crate::view_model::{Session, status};

pub struct App {
    session: Session,
    views: Views,
    focus: Focus,
    composer: Composer,
    typing: TypingGuard,
    mouse: Mouse,
    toast: Toast,
    outbox: Outbox,
    theme: Theme,
    can_detach: bool,
    /// True if the last key was Ctrl+C or Ctrl+D, and there was nothing to cancel.
    is_quit_armed: bool,
    /// True if the last key was Esc, and there was nothing to interrupt.
    is_edit_armed: bool,
}

impl App {
    /// `host` is the engine's machine, if the engine is remote.
    pub fn new(theme: Theme, composer: Composer, host: Option<String>, can_detach: bool) -> Self {
        Self {
            session: Session::default(),
            views: Views::default(),
            focus: Focus::default(),
            composer,
            typing: TypingGuard::default(),
            mouse: Mouse::default(),
            toast: Toast::default(),
            outbox: Outbox::new(host),
            theme,
            can_detach,
            is_quit_armed: false,
            is_edit_armed: false,
        }
    }

    pub fn session(&self) -> &Session {
        &self.session
    }

    pub fn is_remote(&self) -> bool {
        self.outbox.host().is_some()
    }

    pub fn set_disconnected(&mut self, reason: String) {
        self.outbox.begin_outage(reason);
    }

    pub fn set_theme(&mut self, theme: Theme) {
        self.theme = theme;
    }

    pub fn list_themes(&mut self, names: &[String]) {
        self.focus.open(pickers::themes(names));
    }

    pub fn toast(&mut self, text: impl Into<String>) {
        self.toast.show(text);
    }

    pub fn warn(&mut self, text: String) {
        self.views.transcript.push(Block::Warning(text));
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>) {
        let targets = draw::draw(frame, &mut self.scene());
        if let Some(text) = self.mouse.end_frame(frame.buffer_mut(), targets, &self.theme) {
            self.outbox.push(Effect::Copy(text));
        }
    }

    /// Draws only the composer, while there is no session yet.
    pub fn draw_startup(&mut self, frame: &mut Frame<'_>) {
        draw::draw_startup(frame, &mut self.scene());
    }

    fn scene(&mut self) -> Scene<'_> {
        Scene {
            session: &self.session,
            views: &mut self.views,
            focus: &mut self.focus,
            composer: &mut self.composer,
            toast: self.toast.text(),
            host: self.outbox.host(),
            outage: self.outbox.outage(),
            theme: &self.theme,
        }
    }

    /// Adds the views' queries last, so that a burst of events or keys sends each only once.
    pub fn take_effects(&mut self) -> Vec<Effect> {
        let (views, view) = (&mut self.views, self.focus.view());
        let mut queries = Vec::from_iter(self.composer.take_query());
        if self.outbox.outage().is_none() {
            queries.extend(self.focus.sessions_mut().and_then(|all| all.take_query()));
        }
        // While past entries arrive, each would make the answers stale.
        if self.session.is_caught_up() {
            queries.extend(views.plan.take_queries());
            queries.extend(views.changes.take_queries(view == View::Changes));
            // A session without a journal cannot be resumed, so it keeps no comments.
            if self.session.has_begun() && self.outbox.outage().is_none() {
                queries.extend(views.changes.take_unsaved_comments());
                queries.extend(views.plan.take_unsaved());
            }
            queries.extend(views.timeline.take_queries(view == View::Timeline));
        }
        queries.into_iter().for_each(|query| self.outbox.send(query));
        self.outbox.take_effects()
    }

    /// Does what is due at `now`. Returns when to call again, or `None` for an idle screen.
    pub fn tick(&mut self, now: Instant) -> Option<Instant> {
        if let Some(key) = self.typing.expire(now) {
            self.run_held_key(key);
        }
        let is_in_agents = self.focus.view() == View::Agents;
        if is_in_agents
            && self.focus.question().is_none()
            && let Some(agent) = self.views.agents.selected(self.session.subagents())
        {
            self.views.questions.bring_forward(&agent.spec.agent);
        }
        if self.question_focus_time(now).is_some_and(|time| time <= now) {
            self.focus.go_to_question(&mut self.views);
        }
        let is_spinning =
            self.session.is_busy() && (self.views.questions.is_empty() || is_in_agents);
        let times = [
            self.question_focus_time(now),
            self.typing.release_time(),
            self.toast.expire(now),
            self.views.questions.countdown(&self.session).map(|(_, valid_for)| now + valid_for),
            is_spinning.then(|| now + SPINNER_INTERVAL),
        ];
        times.into_iter().flatten().min()
    }

    /// When the first question takes the keys by itself, if only time is in its way.
    fn question_focus_time(&self, now: Instant) -> Option<Instant> {
        let Views { questions, agents, .. } = &self.views;
        let card = questions.first().filter(|card| !card.is_deferred())?;
        let is_visible = match self.focus {
            Focus::View(View::Session) => true,
            Focus::View(View::Plan) => card.is_plan(),
            Focus::View(View::Agents) => {
                let selected = agents.selected(self.session.subagents());
                !agents.has_field() && selected.is_some_and(|it| it.spec.agent == card.ask().agent)
            }
            Focus::View(View::Changes | View::Timeline | View::Away)
            | Focus::Question(..)
            | Focus::Overlay(..) => false,
        };
        (is_visible && self.is_user_idle()).then(|| self.typing.quiet_from(now))
    }

    /// True if the user has begun nothing that a change of view would interrupt.
    fn is_user_idle(&self) -> bool {
        self.composer.is_empty() && self.focus.overlay().is_none()
    }

    /// Before the views close, moves the unsent comments that the session does not keep to the
    /// history. Returns where the user finds theirs again, if they have any.
    pub fn keep_comments(&mut self) -> Option<&'static str> {
        let has_saved = self.views.changes.has_comments();
        let unsaved = [self.views.plan.unsaved_message(), self.views.changes.unsaved_message()];
        unsaved.iter().flatten().for_each(|message| self.composer.remember(message));
        if unsaved.iter().any(Option::is_some) {
            return Some("Your unsent comments are kept: ↑ in the composer brings them back.");
        } else if self.views.plan.has_unsent_comments() {
            return Some("Your unsent comments are kept with their session, on its plan.");
        }
        has_saved
            .then_some("Your unsent comments are kept with their session, in its Changes view.")
    }

    pub fn on_event(&mut self, event: Event) {
        if matches!(event, Event::Opened(_))
            && let Some(place) = self.keep_comments()
        {
            self.toast(place);
        }
        self.session.apply(&event);
        let views = &mut self.views;
        // A turn ends the search that `/prove` has started.
        views.is_prove_asked &= !self.session.is_busy();
        match event {
            Event::Opened(mut info) => {
                self.composer.set_engine_commands(std::mem::take(&mut info.commands));
                let comments = std::mem::take(&mut info.comments);
                self.focus.sessions_mut().into_iter().for_each(|all| all.follow(&info));
                if self.toast.text() == Some(sessions::MAKING_WORKTREE) {
                    self.toast = Toast::default();
                }
                *views = Views { plan_draft: info.plan_draft.take(), ..Views::default() };
                self.session = Session::new(info);
                views.changes.restore_comments(comments);
                self.focus.go_to_composer();
                self.typing.reset();
            }
            Event::CaughtUp => self.on_caught_up(),
            Event::Closed => self.outbox.push(Effect::Exit),
            Event::Recorded(entry) => self.on_entry(entry),
            Event::Rewound(entries) => self.replay(entries),
            Event::Live { agent, delta } if agent.is_main() => {
                let was_streaming = views.plan.is_streaming();
                views.plan.stream(&delta);
                views.transcript.stream(delta);
                self.follow_plan(was_streaming);
            }
            Event::Live { agent, delta } => views.agents.stream(&agent, delta),
            Event::Asked(ask) => {
                // "Committing…" is no longer true.
                if matches!(ask.question, Question::Commit { .. }) {
                    self.toast = Toast::default();
                }
                views.questions.push(ask);
                if self.typing.is_filling_form()
                    && views.questions.first().is_some_and(|card| card.is_servers())
                    && self.is_user_idle()
                {
                    self.focus.go_to_question(&mut self.views);
                }
            }
            Event::Answered(id) => {
                // Text for a plan that no longer waits would have nowhere to go.
                if views.questions.is_plan(id) {
                    views.plan.close_field();
                }
                self.remove_question(id);
            }
            Event::Failed(problem) => {
                if matches!(self.focus.view(), View::Agents | View::Timeline) {
                    self.toast.show(&problem.message);
                }
                views.is_prove_asked = false;
                views.transcript.push(Block::Error(problem));
            }
            Event::Alert(text) => self.outbox.push(Effect::Alert(text)),
            Event::Info(text) => self.toast(text),
            Event::SettingsChanged if self.session.has_begun() => {
                self.toast("Trusted. The settings take effect with /new, or at the next start.")
            }
            Event::SettingsChanged => {
                let name = self.session.name().map(str::to_owned);
                self.sessions().new_session(false, name)
            }
            Event::Commands(offers) => self.composer.set_engine_commands(offers),
            Event::Files { query, paths } => self.composer.set_file_matches(&query, paths),
            Event::CommitDraft { message, remark } => {
                self.actions().compose(format!("/commit {message}"));
                self.toast(remark);
            }
            Event::Memory(MemoryAnswer::ToEdit(text)) => {
                let (name, target) = ("memory.md".into(), EditTarget::Memory);
                self.outbox.push(Effect::Edit { name, text, target });
            }
            Event::Servers(report)
            | Event::Note(report)
            | Event::Memory(MemoryAnswer::Report(report)) => {
                views.transcript.push(Block::Note(report))
            }
            Event::Jobs(jobs) if jobs.is_empty() => self.toast("There are no background jobs."),
            Event::Jobs(jobs) => self.focus.open(pickers::jobs(&jobs)),
            Event::Context(used) => views
                .transcript
                .push(Block::Note(status::context(&used, self.session.usage_total()))),
            Event::Estimate { plan, estimate } => views.plan.set_estimate(&plan, *estimate),
            Event::File { path, content } => views.plan.set_file(&path, content),
            Event::Progress(changed) => views.plan.set_changed_files(changed),
            Event::Proved(report) => {
                if report.pending() == 0 && std::mem::take(&mut views.is_prove_asked) {
                    views.transcript.push(Block::Note(report.to_string()));
                }
                views.transcript.set_proved(report.clone());
                views.changes.set_proved(report)
            }
            Event::PullRequestEnded { .. } | Event::Receipt { .. } => {}
            Event::Reverted(subject) => self.toast(format!("Reverted {subject}. u undoes it.")),
            Event::FilesChanged => views.changes.invalidate(),
            Event::Changes { scope, files } => views.changes.set_files(&scope, files),
            Event::Diff { shown, diff } => views.changes.set_diff(shown, *diff),
            Event::Timeline { restore_points, here } => {
                views.timeline.set_points(restore_points, here)
            }
            Event::Preview { request, preview } => {
                let rewind = views.timeline.set_preview(&request, preview);
                rewind.into_iter().for_each(|command| self.outbox.send(command))
            }
            Event::Notes { notes, refusal: Some(reason) } => {
                views.rejected_notes = Some(notes);
                self.warn(format!("{reason} /notes opens your text again."));
            }
            Event::Notes { notes, refusal: None } => {
                let text = notes::to_text(&views.rejected_notes.take().unwrap_or(notes));
                let (name, target) = ("notes.md".into(), EditTarget::Notes);
                self.outbox.push(Effect::Edit { name, text, target });
            }
            Event::Models { offers, problem } => {
                if let Some(Overlay::Picker(picker)) = self.focus.overlay_mut()
                    && picker.title() == pickers::MODELS_TITLE
                {
                    pickers::add_models(picker, &offers, &self.session.info().model);
                    problem.into_iter().for_each(|problem| self.toast.show(problem.message));
                }
            }
            Event::Sessions(all) => {
                if let Some(view) = self.focus.sessions_mut() {
                    view.set_sessions(all)
                }
            }
            Event::OtherSessions(_) => {
                self.focus.sessions_mut().into_iter().for_each(|all| all.invalidate())
            }
            Event::Managed(outcome) => {
                let id = self.session.info().id.clone();
                self.sessions().on_managed(&id, outcome)
            }
            Event::StillRunning
            | Event::Activity { .. }
            | Event::LastInput(_)
            | Event::Eta(_)
            | Event::Branch(_)
            | Event::Model { .. } => {}
        }
    }

    fn on_caught_up(&mut self) {
        if let Some(draft) = self.views.plan_draft.take() {
            self.views.plan.restore(*draft);
        }
        self.session.take_warnings().into_iter().for_each(|text| self.warn(text));
        if self.session.is_away() && self.session.has_away_report() {
            self.offer_away_report();
        }
        match self.outbox.end_outage() {
            None => {}
            Some(lost) if lost.is_empty() => self.toast("Connected again."),
            Some(lost) => {
                self.composer.prepend(&lost);
                self.toast("Connected again. What may not have arrived is back in your draft.");
            }
        }
    }

    fn on_entry(&mut self, entry: Entry) {
        self.outbox.confirm(&entry);
        self.session.record(&entry);
        self.views.transcript.count(&entry);
        self.views.agents.record(&entry, self.session.subagents());
        self.views.changes.record(&entry);
        self.views.away.record(&entry.record);
        if let Record::Task { .. } = entry.record
            && let Some(subagent) = self.session.subagents().get(&entry.agent)
        {
            self.views.transcript.record_task(&subagent.spec, entry.record.clone());
        }
        if self.session.is_caught_up() {
            self.follow_entry(&entry);
        }
        if entry.agent.is_main() {
            self.on_main_record(entry.record);
        }
    }

    fn on_main_record(&mut self, record: Record) {
        let is_live = self.session.is_caught_up();
        match &record {
            Record::Mode { mode } if *mode != Mode::Auto => {
                self.views.questions.cancel_plan_timeouts()
            }
            Record::Undelivered { text } if is_live => {
                self.composer.prepend(std::slice::from_ref(text))
            }
            Record::Undelivered { text } => self.warn(format!("Not delivered: {text}")),
            Record::TurnEnd(end) if is_live => self.composer.prepend(&end.unsent),
            Record::TurnEnd(end) => {
                end.unsent.iter().for_each(|text| self.warn(format!("Not delivered: {text}")))
            }
            Record::SessionWorktree { state: WorktreeState::Removed, .. } if is_live => {
                let opening =
                    Opening::after(&self.session, self.session.info().folder(), false, None, None);
                self.outbox.push(Effect::OpenSession(opening));
            }
            Record::Rewind(rewind) if is_live => {
                let is_editing = self.views.timeline.is_editing();
                self.views.timeline.reset_selection();
                self.views.changes.invalidate();
                self.views.rejected_notes = None;
                if is_editing && let Some(prompt) = &rewind.prompt {
                    self.actions().compose(prompt.clone());
                    self.toast("Edit it and press enter. /timeline keeps what you left.");
                } else if self.focus.view() == View::Timeline {
                    self.views.rewound_prompt.clone_from(&rewind.prompt);
                    self.toast(rewind.remarks.first().cloned().unwrap_or_else(|| rewind.words()));
                }
            }
            _ => {}
        }
        // A recorded plan keeps the screen, because its question comes next.
        let was_streaming =
            self.views.plan.is_streaming() && !matches!(record, Record::Plan { .. });
        self.views.timeline.record(&record);
        self.views.plan.record(&record);
        self.views.transcript.record(record);
        self.follow_plan(was_streaming);
    }

    /// Opens the view that a live entry is about, unless the user is busy.
    fn follow_entry(&mut self, Entry { agent, record, .. }: &Entry) {
        match record {
            Record::Subagents { members }
                if members.iter().any(|it| matches!(it.role, Role::Task | Role::Attempt))
                    && self.is_user_idle()
                    && self.focus.view() != View::Away =>
            {
                self.focus.set_view(View::Agents)
            }
            Record::TurnEnd(_) if agent.is_main() => {
                if self.views.timeline.has_new_attempts() && self.is_user_idle() {
                    self.focus.set_view(View::Timeline);
                }
                if self.session.is_away() {
                    self.offer_away_report();
                }
            }
            Record::Away { on: true, by: DecidedBy::Default } => self.offer_away_report(),
            Record::Away { on: false, .. }
                if self.session.has_away_report() && !self.views.away.is_seen() =>
            {
                self.offer_away_report()
            }
            _ => {}
        }
    }

    /// Shows a plan while it streams, unless the user is busy. Goes back if no plan comes of it.
    fn follow_plan(&mut self, was_streaming: bool) {
        let now = Instant::now();
        let may_switch = self.typing.quiet_from(now) <= now
            && self.is_user_idle()
            && self.views.questions.is_empty()
            && self.views.transcript.is_following();
        match (was_streaming, self.views.plan.is_streaming(), self.focus.view()) {
            (false, true, View::Session) if may_switch => self.focus.set_view(View::Plan),
            (true, false, View::Plan) => self.focus.set_view(View::Session),
            _ => {}
        }
    }

    fn offer_away_report(&mut self) {
        if self.is_user_idle() {
            self.focus.show(View::Away, &mut self.views);
        } else {
            self.toast("/away shows what happened while you were away.");
        }
    }

    /// Shows the entries of another branch in place of the current one's.
    fn replay(&mut self, entries: Vec<Entry>) {
        (self.views.transcript, self.views.plan, self.views.agents) = Default::default();
        let (session, away) = (self.session.begin_replay(), std::mem::take(&mut self.views.away));
        entries.into_iter().for_each(|entry| self.on_entry(entry));
        self.session.end_replay(session);
        self.views.away = away;
    }

    fn remove_question(&mut self, id: QuestionId) {
        self.views.questions.remove(id);
        if self.focus.question() == Some(id) {
            self.focus.leave_question();
        }
    }
}
