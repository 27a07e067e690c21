//! Goes from one session to another, and keeps nothing that was typed from being lost with a
//! connection.

use jiff::tz::TimeZone;

use super::app::{App, Effect, Overlay, Pick};
use super::views::menu::Choice;
use super::views::picker::Picker;
use crate::protocol::{
    Command, Entry, EntryId, Lifetime, Record, SessionState, SessionSummary, Target,
};
use crate::text;

/// What the workbench knows of its way to the engine.
#[derive(Default)]
pub struct Connection {
    /// The machine that the engine is on, if it is another.
    pub host: Option<String>,
    /// Why there is none just now.
    pub outage: Option<String>,
    /// A message that has not come back from the journal, and the last entry before it was sent.
    unconfirmed: Option<(String, Option<EntryId>)>,
    last_entry: Option<EntryId>,
}

impl Connection {
    pub fn note_sent(&mut self, command: &Command) {
        if let Command::Prompt { text, .. } = command {
            self.unconfirmed = Some((text.clone(), self.last_entry));
        }
    }

    pub fn note_recorded(&mut self, entry: &Entry) {
        self.last_entry = Some(entry.id);
        if let Record::Prompt { .. } | Record::Queued { .. } | Record::SideAnswer { .. } =
            entry.record
        {
            self.unconfirmed.take_if(|(_, before)| Some(entry.id) > *before);
        }
    }
}

impl App {
    /// For when a session has been told up to the present.
    pub fn recover_unsent(&mut self) {
        let was_lost = self.connection.outage.take().is_some();
        match self.connection.unconfirmed.take() {
            Some((text, _)) if was_lost => {
                self.compose(text);
                self.tell("Connected again. Your last message did not arrive, so here it is.");
            }
            _ if was_lost => self.tell("Connected again."),
            _ => {}
        }
    }

    pub fn detach(&mut self) {
        self.send(Command::Outlive(Lifetime::Kept));
        self.cause(Effect::Leave);
    }

    pub fn quit(&mut self) {
        self.send(Command::Dismiss);
        self.cause(Effect::Leave);
    }

    pub fn leave_for(&mut self, target: Target) {
        match self.session.busy_since.filter(|_| !self.session.info.is_detached) {
            Some(_) => self.tell("The agent is working. Interrupt it with esc first, or /detach."),
            None => self.cause(Effect::Open(target)),
        }
    }

    pub fn offer_sessions(&mut self, sessions: &[SessionSummary]) {
        let here = &self.session.info;
        let choice = |session: &SessionSummary| {
            let when =
                session.updated.to_zoned_datetime(TimeZone::system()).strftime("%b %e %H:%M");
            let (mark, state) = match session.state {
                SessionState::NeedsYou => ("! ", session.state.words().to_owned()),
                SessionState::Working | SessionState::Idle => {
                    ("● ", session.state.words().to_owned())
                }
                SessionState::Closed => ("", when.to_string()),
            };
            let folder =
                session.workspace.file_name().filter(|_| session.workspace != here.workspace);
            let folder = folder.map(|name| format!("in {}  ", name.display())).unwrap_or_default();
            let title = format!("{mark}{}", text::fit(&session.title, 44));
            Choice::new(
                &title,
                &format!("{state}  {folder}{}", session.id),
                Pick::Session(session.id.clone()),
            )
        };
        let others = sessions.iter().filter(|session| session.id != here.id).map(choice);
        self.overlay = Some(Overlay::Picker(Picker::new("Resume a session", others)));
    }
}
