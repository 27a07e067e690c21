//! What the user does on the page, and what the page is told of it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::protocol::{
    AgentId, Answer, Command, Comment, EntryId, Problem, QuestionId, TreeChange,
};

/// One tap, with all that it stands for. The page repeats it until it has an [`Outcome`].
#[derive(Deserialize)]
pub struct Act {
    pub id: uuid::Uuid,
    /// `None` on the list of sessions.
    pub session: Option<String>,
    /// The session's last entry when the user tapped.
    pub seen: Option<EntryId>,
    pub age_ms: u64,
    pub action: Action,
    #[serde(default)]
    pub fields: Fields,
}

/// What a button does. The server draws it into the page, which sends it back unread.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "do", rename_all = "snake_case")]
pub enum Action {
    /// A command that takes nothing from a field.
    Run {
        command: Box<Command>,
    },
    /// Sends the text of `form` as a message, or runs it as a command.
    Send {
        agent: AgentId,
        form: String,
    },
    /// Answers a question with the text of the main field.
    Reply {
        id: QuestionId,
    },
    /// Answers a question with a button, and with the text of the question's own field.
    Answer {
        id: QuestionId,
        answer: Answer,
    },
    /// Answers a plan with the choices of its form, and with the text of the form `note`.
    Decide {
        id: QuestionId,
        approves: bool,
        note: String,
    },
    Comment {
        shown: TreeChange,
    },
    RemoveComment {
        comment: Comment,
    },
    /// `message` is the comments as they were shown.
    SendComments {
        message: String,
    },
    Commit {
        form: String,
    },
    /// Starts an engine for a session that has none.
    Open,
    /// Closes the engine's last reply.
    Dismiss,
    /// Starts a session, as the form on the list says.
    Start,
}

impl From<Command> for Action {
    fn from(command: Command) -> Self {
        Self::Run { command: command.into() }
    }
}

impl Action {
    /// The form whose text may be a command, since it is meant for the session as a whole.
    pub fn main_form(&self) -> Option<&str> {
        match self {
            Self::Send { agent, form } if agent.is_main() => Some(form),
            Self::Reply { .. } => Some(Fields::MESSAGE),
            Self::Decide { note, .. } if note == Fields::MESSAGE => Some(note),
            _ => None,
        }
    }

    /// Whether this is a reason to resume a session that has ended. Its questions ended with it.
    pub fn resumes(&self) -> bool {
        match self {
            Self::Run { command } => match &**command {
                Command::Interrupt { agent } => !agent.is_main(),
                other => !matches!(other, Command::StopTimeout(_)),
            },
            Self::Reply { .. } | Self::Answer { .. } | Self::Decide { .. } | Self::Dismiss => false,
            _ => true,
        }
    }
}

/// The values of a button's fields, each under the name `FORM/FIELD`.
#[derive(Default, Deserialize)]
pub struct Fields(BTreeMap<String, String>);

impl Fields {
    /// The form of the main field.
    pub const MESSAGE: &str = "message";
    /// The field for text, of a form that has only one.
    pub const TEXT: &str = "text";

    pub fn name(form: &str, field: &str) -> String {
        format!("{form}/{field}")
    }

    pub fn get(&self, form: &str, field: &str) -> Option<&str> {
        self.0.get(&Self::name(form, field)).map(String::as_str)
    }

    /// `None` if the field is blank.
    pub fn filled(&self, form: &str, field: &str) -> Option<&str> {
        self.get(form, field).map(str::trim_end).filter(|text| !text.is_empty())
    }

    pub fn text(&self, form: &str) -> Option<&str> {
        self.filled(form, Self::TEXT)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Outcome {
    /// The act has arrived and is under way. The page asks again.
    Pending,
    Done(Sequel),
    /// The page puts the act's text back into its fields.
    Refused {
        reason: String,
    },
}

impl Outcome {
    pub const DONE: Self = Self::Done(Sequel { goes_to: None, only_form: None });

    /// For an act whose engine or server stopped before it said what became of it.
    pub fn unknown() -> Self {
        let reason =
            "Reins stopped as this arrived. Look whether it was done, before you try again.";
        Self::Refused { reason: reason.into() }
    }
}

impl From<Problem> for Outcome {
    fn from(problem: Problem) -> Self {
        Self::Refused { reason: problem.sentence() }
    }
}

/// What the page does once an act is done.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Sequel {
    pub goes_to: Option<Place>,
    /// Set if the act has used only this form. The text of the others goes back into their fields.
    pub only_form: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Place {
    /// The session of this id. An empty one stands for the list.
    Session(String),
    Tab(Tab),
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Tab {
    Session,
    Plan,
    Agents,
    Changes,
}

impl std::fmt::Display for Tab {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}
