//! Goes from one session to another, and keeps nothing that was typed from being lost with a
//! connection.

use jiff::tz::TimeZone;

use super::{App, Effect, Pick};
use crate::protocol::{
    Command, Entry, EntryId, Lifetime, Record, SessionState, SessionSummary, Target,
};
use crate::text;
use crate::tui::views::menu::Choice;
use crate::tui::views::picker::Picker;

/// What the workbench knows of its way to the engine.
#[derive(Default)]
pub struct Connection {
    /// The machine that the engine is on, if it is another.
    pub host: Option<String>,
    /// Why there is none just now.
    pub outage: Option<String>,
    /// What was sent and has not come back from the journal, each with the last entry before it.
    unconfirmed: Vec<(String, Option<EntryId>)>,
    last_entry: Option<EntryId>,
}

impl Connection {
    pub fn note_sent(&mut self, command: &Command) {
        let text = match command {
            Command::Prompt { text, .. } => text.clone(),
            Command::Shell { command, .. } => format!("!{command}"),
            _ => return,
        };
        self.unconfirmed.extend(self.host.is_some().then_some((text, self.last_entry)));
    }

    pub fn note_recorded(&mut self, entry: &Entry) {
        self.last_entry = Some(entry.id);
        let (lead, text) = match &entry.record {
            Record::Prompt { text, .. } | Record::Queued { text } => ("", text),
            Record::SideAnswer { question, .. } => ("/btw", question),
            Record::Shell(run) => ("!", &run.command),
            _ => return,
        };
        let is_it = |(sent, before): &(String, _)| {
            Some(entry.id) > *before
                && sent.strip_prefix(lead).is_some_and(|it| it.trim() == text.trim())
        };
        if let Some(at) = self.unconfirmed.iter().position(is_it) {
            self.unconfirmed.remove(at);
        }
    }
}

impl App {
    /// For when a session has been told up to the present.
    pub fn recover_unsent(&mut self) {
        let lost = std::mem::take(&mut self.connection.unconfirmed);
        if self.connection.outage.take().is_none() {
            return;
        } else if lost.is_empty() {
            return self.tell("Connected again.");
        }
        let texts = lost.iter().map(|(text, _)| &**text).chain([self.composer.editor.text()]);
        self.composer.set(texts.collect::<Vec<_>>().join("\n").trim_end().to_owned());
        self.tell("Connected again. What may not have arrived is back in your draft.");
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
        self.offer(Picker::new("Resume a session", others));
    }
}
