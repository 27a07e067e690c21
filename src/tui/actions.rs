//! One table of actions feeds the keys, the `/commands`, the palette and the help.

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Action {
    Send,
    Newline,
    Interrupt,
    Cancel,
    Next,
    NextView,
    ShowPlan,
    ShowAgents,
    ShowChanges,
    ShowTimeline,
    Undo,
    Redo,
    Try,
    Minimize,
    Maximize,
    EditNotes,
    CarryLesson,
    Commit,
    NextMode,
    Palette,
    Help,
    Search,
    ToggleFolds,
    PageUp,
    PageDown,
    ToStart,
    ToEnd,
    Copy,
    ToggleMouse,
    ExternalEditor,
    NewSession,
    Resume,
    ChooseModel,
    TurnDial,
    ToggleAway,
    ShowAway,
    PasteImage,
    Trust,
    Pin,
    Compact,
    ShowContext,
    Redraw,
    Suspend,
    Quit,
}

pub struct Binding {
    pub action: Action,
    /// The first works in every terminal, and is the one that is shown.
    pub keys: &'static [&'static str],
    /// Empty if it has none.
    command: &'static str,
    pub help: &'static str,
}

const fn bind(
    action: Action,
    keys: &'static [&'static str],
    command: &'static str,
    help: &'static str,
) -> Binding {
    Binding { action, keys, command, help }
}

pub const BINDINGS: [Binding; 44] = [
    bind(Action::Send, &["enter"], "", "Send, or steer the running turn"),
    bind(Action::Newline, &["ctrl+j", "shift+enter", "alt+enter"], "", "New line"),
    bind(Action::Interrupt, &["esc"], "", "Interrupt the agent"),
    bind(Action::Next, &["tab"], "", "Go to what needs you, or the next view"),
    bind(Action::NextView, &["ctrl+t"], "", "Next view"),
    bind(Action::Help, &["f1"], "help", "List the keys"),
    bind(Action::NextMode, &["shift+tab"], "mode", "Switch between auto, plan and ask"),
    bind(Action::ShowPlan, &[], "plan", "Show the plan"),
    bind(Action::ShowAgents, &[], "agents", "Watch the sub-agents"),
    bind(Action::ShowChanges, &[], "changes", "Review what changed"),
    bind(Action::Commit, &[], "commit", "Commit the changes that you kept"),
    bind(Action::ShowTimeline, &[], "timeline", "Rewind to any point, or compare attempts"),
    bind(Action::Undo, &[], "undo", "Take back the last prompt that changed files"),
    bind(Action::Redo, &[], "redo", "Bring back what the last undo took"),
    bind(Action::NewSession, &[], "new", "Start a new session"),
    bind(Action::Resume, &[], "resume", "Go to an earlier session"),
    bind(Action::ChooseModel, &[], "model", "Go on with another model"),
    bind(Action::TurnDial, &[], "dial", "Choose models for cost, speed, balance or correctness"),
    bind(Action::ToggleAway, &[], "afk", "Leave, and let the work go on without you; or come back"),
    bind(Action::ShowAway, &[], "away", "Show what happened while you were away"),
    bind(Action::PasteImage, &["ctrl+v"], "image", "Attach the image on the clipboard"),
    bind(Action::Pin, &[], "pin", "Give an instruction that outlives every summary"),
    bind(Action::Try, &[], "try", "Try a task several ways at once"),
    bind(Action::Minimize, &[], "minimize", "Rank attempts by a command's number, lowest first"),
    bind(Action::Maximize, &[], "maximize", "Rank attempts by a command's number, highest first"),
    bind(Action::EditNotes, &[], "notes", "Edit this branch's notes in $EDITOR"),
    bind(Action::CarryLesson, &[], "lesson", "Note why the branch that you left failed"),
    bind(Action::Compact, &[], "compact", "Summarise the conversation to make room"),
    bind(Action::ShowContext, &[], "context", "Show what fills the model's window"),
    bind(Action::Trust, &[], "trust", "Read and trust this project's settings"),
    bind(Action::Search, &["ctrl+f"], "search", "Search the session"),
    bind(Action::ToggleFolds, &["ctrl+o"], "expand", "Unfold or fold output and reasoning"),
    bind(Action::Copy, &["ctrl+x"], "copy", "Copy the last answer"),
    bind(Action::ToggleMouse, &["f2"], "mouse", "Leave the mouse to the terminal, or take it"),
    bind(Action::ExternalEditor, &["ctrl+g"], "editor", "Write the draft in $EDITOR"),
    bind(Action::PageUp, &["pageup"], "", "Scroll up"),
    bind(Action::PageDown, &["pagedown"], "", "Scroll down"),
    bind(Action::ToStart, &["ctrl+home"], "", "Scroll to the start"),
    bind(Action::ToEnd, &["ctrl+end"], "", "Scroll to the end"),
    bind(Action::Palette, &["ctrl+p"], "", "List the commands"),
    bind(Action::Redraw, &["ctrl+l"], "", "Draw the screen again"),
    bind(Action::Suspend, &["ctrl+z"], "", "Go to the shell; the agent works on"),
    bind(Action::Cancel, &["ctrl+c"], "", "Clear the draft, interrupt, or twice to quit"),
    bind(Action::Quit, &[], "quit", "Quit"),
];

/// Each `/command`, with its slash.
pub fn commands() -> impl Iterator<Item = (String, &'static Binding)> {
    let named = BINDINGS.iter().filter(|binding| !binding.command.is_empty());
    named.map(|binding| (format!("/{}", binding.command), binding))
}

pub fn for_command(typed: &str) -> Option<Action> {
    // What other agents call them.
    let name = match typed {
        "/exit" => "/quit",
        "/clear" => "/new",
        "/diff" => "/changes",
        "/rewind" | "/tree" | "/fork" => "/timeline",
        other => other,
    };
    commands().find(|(known, _)| known == name).map(|(_, binding)| binding.action)
}

pub fn for_key(key: KeyEvent) -> Option<Action> {
    let name = key_name(key)?;
    BINDINGS.iter().find(|binding| binding.keys.contains(&&*name)).map(|binding| binding.action)
}

fn key_name(key: KeyEvent) -> Option<String> {
    let code = match key.code {
        KeyCode::BackTab => return Some("shift+tab".to_owned()),
        KeyCode::Char(character) => character.to_string(),
        KeyCode::F(number) => format!("f{number}"),
        KeyCode::Enter => "enter".into(),
        KeyCode::Esc => "esc".into(),
        KeyCode::Tab => "tab".into(),
        KeyCode::PageUp => "pageup".into(),
        KeyCode::PageDown => "pagedown".into(),
        KeyCode::Home => "home".into(),
        KeyCode::End => "end".into(),
        _ => return None,
    };
    let names = [
        (KeyModifiers::CONTROL, "ctrl+"),
        (KeyModifiers::ALT, "alt+"),
        (KeyModifiers::SHIFT, "shift+"),
    ];
    let held = names.into_iter().filter(|(modifier, _)| key.modifiers.contains(*modifier));
    Some(held.map(|(_, name)| name).chain([&*code]).collect())
}
