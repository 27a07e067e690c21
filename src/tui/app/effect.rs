//! What the workbench wants done outside itself. The main loop does it.

use std::path::PathBuf;

use crate::protocol::{AskId, Command, Target};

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
