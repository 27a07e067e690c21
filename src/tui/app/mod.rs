//! What the workbench knows. It does no I/O: what should happen outside is left in `effects` for
//! the main loop.

mod attention;
mod connection;
mod crew;
mod effect;
mod events;
mod exploring;
mod models;
mod overlay;
mod perform;
mod presence;
mod submit;

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use ratatui::layout::Rect;

pub use attention::SPINNER_STEP;
pub use effect::{Effect, Subject};
pub use overlay::{Overlay, Pick};

use self::connection::Connection;
use super::controls::{Held, Lead};
use super::input::composer::Composer;
use super::selection::Selection;
use super::theme::Theme;
use super::transcript::{Block, Transcript};
use super::views::View;
use super::views::agents::AgentsView;
use super::views::away::AwayView;
use super::views::changes::ChangesView;
use super::views::plan::PlanView;
use super::views::question::Card;
use super::views::timeline::TimelineView;
use crate::protocol::{Activity, Command, EntryId, Mode, SessionInfo, Tally};

const TOAST_TIME: Duration = Duration::from_secs(4);

/// All that belongs to one session, and is left behind with it.
#[derive(Default)]
pub struct SessionState {
    pub info: SessionInfo,
    /// With `/model`. A new session keeps it.
    pub chosen_model: Option<String>,
    /// Asked for here and not yet recorded, oldest first.
    pub pending_modes: VecDeque<Mode>,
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
    pub lead: Option<Lead>,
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
        let session = &mut self.session;
        let mut queries = Vec::from_iter(self.composer.take_query());
        // Until then, each further entry would make the answers stale.
        if session.caught_up {
            queries.extend(session.plan.take_request());
            queries.extend(session.plan.take_estimate_request());
            queries.extend(session.changes.take_requests(session.view == View::Changes));
            queries.extend(session.timeline.take_requests(session.view == View::Timeline));
        }
        self.effects.extend(queries.into_iter().map(Effect::Send));
        std::mem::take(&mut self.effects)
    }

    pub fn tell(&mut self, text: impl Into<String>) {
        self.toast = Some((text.into(), Instant::now() + TOAST_TIME));
    }

    pub fn warn(&mut self, text: String) {
        self.session.transcript.push(Block::Warning(text));
    }

    /// What the user has typed meanwhile is one ↑ away.
    pub fn compose(&mut self, draft: String) {
        self.return_to_composer();
        if !self.composer.is_empty() {
            self.composer.clear();
        }
        self.composer.set(draft);
    }
}
