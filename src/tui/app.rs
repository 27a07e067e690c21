//! What the workbench knows, and how the engine's events change it.
//!
//! It does no I/O: what should happen outside is left in `effects` for the main loop.

use std::collections::{HashMap, VecDeque};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use ratatui::layout::Rect;

use super::actions::Action;
use super::connection::Connection;
use super::input::composer::Composer;
use super::input::editor::Editor;
use super::selection::Selection;
use super::theme::Theme;
use super::transcript::{Block, Transcript};
use super::views::Reaction;
use super::views::agents::AgentsView;
use super::views::away::AwayView;
use super::views::changes::ChangesView;
use super::views::picker::Picker;
use super::views::plan::PlanView;
use super::views::question::Card;
use super::views::timeline::TimelineView;
use crate::plan::Dial;
use crate::protocol::{
    Activity, AskId, Command, ContextUse, Entry, EntryId, Event, Mode, Record, SessionInfo, Tally,
    Target,
};

/// How long the keyboard must be still before a question may take the keys.
const STILLNESS: Duration = Duration::from_millis(600);
/// How long an answering key waits to see whether it is the first letter of a word.
pub const SECOND_THOUGHTS: Duration = Duration::from_millis(300);
const TOAST_TIME: Duration = Duration::from_secs(4);
pub const SPINNER_STEP: Duration = Duration::from_millis(250);

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum View {
    #[default]
    Session,
    Plan,
    Agents,
    Changes,
    Timeline,
    Away,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    Send(Command),
    /// Leaves this session for another, or for a new one.
    Open(Target),
    /// Opens `text` in the user's editor, as a file of this name.
    Edit {
        name: String,
        text: String,
        subject: Subject,
    },
    /// Opens a file of the workspace in the user's editor.
    Visit {
        path: PathBuf,
        line: usize,
    },
    Copy(String),
    PasteImage,
    /// Pasted `text` that names these images, if they exist.
    DropImages {
        text: String,
        paths: Vec<PathBuf>,
    },
    CaptureMouse(bool),
    Alert(String),
    Redraw,
    /// Without a name, offers a list.
    SetTheme(Option<String>),
    Suspend,
    Leave,
}

/// What is being edited.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Subject {
    Draft,
    File(AskId),
    Plan,
    Notes,
}

#[derive(Clone)]
pub enum Pick {
    /// A row that only informs.
    Nothing,
    Action(Action),
    Session(String),
    Model(String),
    Dial(Dial),
    Theme(String),
    /// Starts a draft with this.
    Draft(String),
}

pub enum Overlay {
    Picker(Picker<Pick>),
    Search { query: Editor, miss: Option<&'static str> },
}

pub struct Held {
    pub letter: char,
    pub due: Instant,
    /// About what was on the screen when it was pressed.
    pub reaction: Reaction,
}

/// All that belongs to one session, and is left behind with it.
#[derive(Default)]
pub struct SessionState {
    pub info: SessionInfo,
    /// With `/model`. A new session keeps it.
    pub chosen_model: Option<String>,
    pub view: View,
    pub transcript: Transcript,
    pub plan: PlanView,
    pub agents: AgentsView,
    pub changes: ChangesView,
    pub timeline: TimelineView,
    pub away: AwayView,
    /// When any watcher last pressed a key, as far as a countdown needs it.
    pub seen: Option<Timestamp>,
    /// Their waypoints, by name.
    pub attempts: HashMap<String, EntryId>,
    /// This turn's attempts wait to be compared.
    pub has_fresh_attempts: bool,
    pub returned_prompt: Option<String>,
    pub refused_notes: Option<Vec<String>>,
    /// A view's key that may yet turn out to be typing.
    pub held: Option<Held>,
    pub cards: VecDeque<Card>,
    pub queued: VecDeque<String>,
    pub activity: Activity,
    pub busy_since: Option<Instant>,
    pub tally: Tally,
    /// Its journal exists, so it can be resumed.
    pub begun: bool,
    pub caught_up: bool,
}

pub struct App {
    pub session: SessionState,
    pub connection: Connection,
    pub can_detach: bool,
    pub theme: Theme,
    pub composer: Composer,
    pub overlay: Option<Overlay>,
    pub selection: Option<Selection>,
    pub toast: Option<(String, Instant)>,
    pub mouse_captured: bool,
    pub last_typed: Option<Instant>,
    /// When the engine was last told of a key.
    pub last_pulse: Option<Instant>,
    /// Ctrl+C or Ctrl+D was the last key, and there was nothing for it to cancel.
    pub quit_armed: bool,
    /// Where the last frame put things that can be clicked.
    pub tabs: Vec<(Rect, View)>,
    pub transcript_area: Rect,
    effects: Vec<Effect>,
}

impl App {
    pub fn new(theme: Theme, composer: Composer) -> Self {
        Self {
            session: SessionState::default(),
            connection: Connection::default(),
            can_detach: true,
            theme,
            composer,
            overlay: None,
            selection: None,
            toast: None,
            mouse_captured: true,
            last_typed: None,
            last_pulse: None,
            quit_armed: false,
            tabs: Vec::new(),
            transcript_area: Rect::default(),
            effects: Vec::new(),
        }
    }

    pub fn cause(&mut self, effect: Effect) {
        self.effects.push(effect);
    }

    pub fn send(&mut self, command: Command) {
        self.connection.note_sent(&command);
        self.cause(Effect::Send(command));
    }

    /// Queries are gathered here, so that a burst of events or keys asks each only once.
    pub fn take_effects(&mut self) -> Vec<Effect> {
        let files = self.composer.take_query();
        let changes = self.session.changes.take_requests(self.session.view == View::Changes);
        self.effects.extend(
            [files, self.session.plan.take_request(), self.session.plan.take_estimate_request()]
                .into_iter()
                .flatten()
                .chain(changes)
                .chain(self.session.timeline.take_requests(self.session.view == View::Timeline))
                .map(Effect::Send),
        );
        std::mem::take(&mut self.effects)
    }

    pub fn tell(&mut self, text: impl Into<String>) {
        self.toast = Some((text.into(), Instant::now() + TOAST_TIME));
    }

    pub fn warn(&mut self, text: String) {
        self.session.transcript.push(Block::Warning(text));
    }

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
                session
                    .info
                    .warnings
                    .drain(..)
                    .for_each(|text| session.transcript.push(Block::Warning(text)));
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
            Event::Failed(problem) if matches!(session.view, View::Agents | View::Timeline) => {
                session.transcript.push(Block::Error(problem.clone()));
                self.tell(problem.message);
            }
            Event::Failed(problem) => session.transcript.push(Block::Error(problem)),
            Event::FilesChanged => session.changes.list_due = true,
            Event::Changes { scope, files } => session.changes.set_files(scope, files),
            Event::CommitDraft { message, remark } => self.offer_commit(&message, remark),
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
            let context = session.tally.context;
            entry.record.reply().inspect(|reply| session.tally.add(reply));
            session.tally.context = context;
            return;
        }
        session.begun |= entry.record.begins_session();
        match &entry.record {
            Record::Reply(reply) | Record::Summary(reply) => session.tally.add(reply),
            Record::Cleared { .. } | Record::Compacted { .. } => session.tally.context = 0,
            Record::Mode { mode } => {
                session.info.mode = *mode;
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
            Record::Snapshot { .. } | Record::Checkpoint { .. } | Record::CallStarted { .. } => {
                session.changes.list_due = true
            }
            Record::Queued { text } => session.queued.push_back(text.clone()),
            Record::Prompt { text, .. } => {
                session.changes.list_due = true;
                drop(session.queued.pop_front_if(|queued| queued == text))
            }
            Record::TurnEnd(end) => {
                session.queued.drain(..end.unsent.len().min(session.queued.len()));
                if session.caught_up && !end.unsent.is_empty() {
                    let draft = Some(self.composer.editor.text()).filter(|draft| !draft.is_empty());
                    let texts: Vec<_> =
                        end.unsent.iter().map(String::as_str).chain(draft).collect();
                    self.composer.set(texts.join("\n"));
                } else {
                    let lost = end
                        .unsent
                        .iter()
                        .map(|text| Block::Warning(format!("Not delivered: {text}")));
                    lost.for_each(|block| session.transcript.push(block));
                }
            }
            _ => {}
        }
        // A plan that was recorded keeps the screen, for its question.
        let was_writing =
            session.plan.is_being_written() && !matches!(entry.record, Record::Plan { .. });
        session.plan.record(&entry.record);
        session.transcript.record(entry.record);
        self.follow_draft(was_writing);
    }

    /// A plan takes the screen as it is written, unless the user is busy, and gives it back if it
    /// comes to nothing.
    fn follow_draft(&mut self, was_writing: bool) {
        let is_still = self.last_typed.is_none_or(|typed| typed.elapsed() > STILLNESS);
        let is_free = is_still
            && self.composer.is_empty()
            && self.overlay.is_none()
            && self.session.cards.is_empty();
        let session = &mut self.session;
        match (was_writing, session.plan.is_being_written(), session.view) {
            (false, true, View::Session) if is_free && session.transcript.is_following() => {
                session.view = View::Plan
            }
            (true, false, View::Plan) => session.view = View::Session,
            _ => {}
        }
    }

    fn offer_commit(&mut self, message: &str, remark: String) {
        self.compose(format!("/commit {message}"));
        self.tell(remark);
    }

    /// What the user has typed meanwhile is one ↑ away.
    pub fn compose(&mut self, draft: String) {
        self.return_to_composer();
        if !self.composer.is_empty() {
            self.composer.take();
        }
        self.composer.set(draft);
    }

    /// When the first question may take the keys, if nothing but time stands in its way.
    fn question_due(&self, now: Instant) -> Option<Instant> {
        let card = self.session.cards.front().filter(|card| !card.focused && !card.set_aside)?;
        let agents = &self.session.agents;
        let in_sight = match self.session.view {
            View::Session => true,
            View::Plan => card.is_plan(),
            View::Agents => {
                agents.field.is_none()
                    && agents.focused().is_some_and(|pane| pane.member.agent == card.ask.agent)
            }
            View::Changes | View::Timeline | View::Away => false,
        };
        let free = in_sight && self.composer.is_empty() && self.overlay.is_none();
        free.then(|| self.last_typed.map_or(now, |typed| typed + STILLNESS))
    }

    /// Lets time pass. Returns when it next matters: never, on an idle screen.
    pub fn tick(&mut self, now: Instant) -> Option<Instant> {
        if self.held_key().is_some_and(|(_, due)| due <= now) {
            self.release_held_key();
        }
        if self.session.view == View::Agents
            && self.focused_card().is_none()
            && let Some(agent) = self.session.agents.focused().map(|pane| pane.member.agent.clone())
        {
            self.bring_forward(&agent);
        }
        if self.question_due(now).is_some_and(|due| due <= now) {
            self.focus_question();
        }
        self.toast.take_if(|(_, until)| *until <= now);
        let spinning = self.session.busy_since.is_some()
            && (self.session.cards.is_empty() || self.session.view == View::Agents);
        let toast = self.toast.as_ref().map(|(_, until)| *until);
        let held = self.held_key().map(|(_, due)| due);
        let countdown = self.countdown().map(|(_, holds)| now + holds);
        [self.question_due(now), held, toast, countdown, spinning.then(|| now + SPINNER_STEP)]
            .into_iter()
            .flatten()
            .min()
    }

    fn held_key(&self) -> Option<(char, Instant)> {
        self.session
            .held
            .as_ref()
            .map(|held| (held.letter, held.due))
            .or_else(|| self.session.cards.front()?.held)
    }

    pub fn focus_question(&mut self) {
        if let Some(card) = self.session.cards.front_mut() {
            card.focused = true;
            self.session.view = match self.session.view {
                _ if card.is_plan() => View::Plan,
                _ if card.ask.agent.is_main() => View::Session,
                View::Session => View::Session,
                View::Plan | View::Agents | View::Changes | View::Timeline | View::Away => {
                    self.session.agents.attend(card.ask.agent.clone());
                    View::Agents
                }
            };
        }
    }

    pub fn focused_card(&mut self) -> Option<&mut Card> {
        self.session.cards.front_mut().filter(|card| card.focused)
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
