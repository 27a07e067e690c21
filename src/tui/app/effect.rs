//! The I/O that the app asks for, and that the main loop does.

use std::path::{Path, PathBuf};

use crate::protocol::{Command, QuestionId, SessionCommand, SessionTarget};
use crate::view_model::Session;

#[derive(Debug, Clone, PartialEq)]
pub enum Effect {
    Send(Command),
    OpenSession(Opening),
    /// Runs a command on the session of this id, which is not the open one.
    Manage(String, SessionCommand),
    /// Opens `text` in the user's editor, as a file called `name`.
    Edit {
        name: String,
        text: String,
        target: EditTarget,
    },
    /// Opens a file of the workspace in the user's editor.
    OpenFile {
        path: PathBuf,
        line: usize,
    },
    Copy(String),
    PasteImage,
    /// Attaches the images at `paths`. If one cannot be read, inserts the pasted `text` instead.
    DropImages {
        text: String,
        paths: Vec<PathBuf>,
    },
    CaptureMouse(bool),
    Alert(String),
    Redraw,
    ListThemes,
    SetTheme(String),
    Suspend,
    /// Exits, and lets the background jobs of the sessions that the user has left go on.
    Detach,
    Exit,
}

/// Another session to open, or a new one.
#[derive(Debug, Clone, PartialEq)]
pub struct Opening {
    pub target: SessionTarget,
    /// What the session is sent first, before the `prompt`.
    pub commands: Vec<Command>,
    pub prompt: Option<String>,
    /// True if the user stays where they are.
    pub is_in_background: bool,
}

impl Opening {
    pub fn of(target: SessionTarget) -> Self {
        Self { target, commands: Vec::new(), prompt: None, is_in_background: false }
    }

    /// A new session, with the mode, model and effort that the user has chosen in `session`.
    pub fn after(
        session: &Session,
        workspace: &Path,
        in_worktree: bool,
        name: Option<String>,
        prompt: Option<String>,
    ) -> Self {
        let (workspace, mode) = (workspace.to_owned(), session.info().mode);
        let model = session.chosen_model().map(|name| Command::SetModel { name: name.into() });
        let effort = session.chosen_effort().map(|effort| Command::SetEffort(Some(effort)));
        let target =
            SessionTarget::New { workspace, mode, in_worktree, name, prompt: prompt.clone() };
        Self { commands: model.into_iter().chain(effort).collect(), prompt, ..Self::of(target) }
    }
}

/// Where the text goes when the user's editor returns.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum EditTarget {
    Draft,
    Answer(QuestionId),
    Plan,
    Notes,
    Memory,
}
