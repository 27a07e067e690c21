//! One table of actions feeds the keys, the `/commands`, the palette and the help.

use serde::Serialize;

use super::views::{View, sessions};

/// Users' settings hold the names of these variants, so none may be renamed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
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
    PullRequest,
    Prove,
    NextMode,
    Palette,
    Help,
    Search,
    SearchHistory,
    Clear,
    ShowStatus,
    ShowPermissions,
    ShowJobs,
    Export,
    ToggleFolds,
    PageUp,
    PageDown,
    ToStart,
    ToEnd,
    Copy,
    ToggleMouse,
    ExternalEditor,
    NewSession,
    NewWorktree,
    Resume,
    ShowSessions,
    Rename,
    Merge,
    Discard,
    ChooseModel,
    ChooseEffort,
    TurnDial,
    ToggleAway,
    ShowAway,
    PasteImage,
    Trust,
    Pin,
    Memory,
    Check,
    AcceptTests,
    Compact,
    ShowContext,
    Redraw,
    ShowServers,
    ChooseTheme,
    ToggleVim,
    Suspend,
    Detach,
    Quit,
}

impl Action {
    pub fn name(self) -> String {
        serde_json::json!(self).as_str().unwrap_or_default().to_owned()
    }
}

pub struct Binding {
    pub action: Action,
    /// The first key works in every terminal, and is the one that hints show.
    pub keys: &'static [&'static str],
    /// The `/command` without its slash, or empty if the action has none.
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

pub const BINDINGS: &[Binding] = &[
    bind(Action::Send, &["enter"], "", "Send, or steer the running turn"),
    bind(Action::Newline, &["ctrl+j", "shift+enter", "alt+enter"], "", "New line"),
    bind(
        Action::Interrupt,
        &["esc"],
        "",
        "Interrupt the agent; twice when idle, edit an earlier message",
    ),
    bind(Action::Next, &["tab"], "", "Go to what needs you, or the next view"),
    bind(Action::NextView, &["ctrl+t"], "", "Next view"),
    bind(Action::Help, &["f1"], "help", "List the keys"),
    bind(Action::NextMode, &["shift+tab"], "mode", "Switch between auto, plan and ask"),
    bind(Action::ShowPlan, &[], "plan", "Show the plan"),
    bind(Action::ShowAgents, &[], "agents", "Watch the sub-agents"),
    bind(Action::ShowChanges, &[], "changes", "Review what changed"),
    bind(Action::Commit, &[], "commit", "Commit the changes that you kept"),
    bind(Action::PullRequest, &[], "pr", "Open a pull request with this session's work"),
    bind(Action::Prove, &[], "prove", "Find the changed functions that no check holds"),
    bind(Action::ShowTimeline, &[], "timeline", "Rewind to any point, or compare attempts"),
    bind(Action::Undo, &[], "undo", "Take back the last prompt that changed files"),
    bind(Action::Redo, &[], "redo", "Redo the last undo"),
    bind(Action::NewSession, &[], "new", "Start a new session"),
    bind(Action::Clear, &[], "clear", "Start afresh, as /new does; /resume goes back"),
    bind(Action::Resume, &[], "resume", "Go to another session"),
    bind(Action::ShowSessions, &["ctrl+s"], "sessions", "See all sessions, and start or merge one"),
    bind(Action::NewWorktree, &[], "worktree", "Start a new session on a branch of its own"),
    bind(Action::Rename, &[], "rename", "Name this session"),
    bind(Action::Merge, &[], "merge", "Bring this worktree's work into your folder"),
    bind(Action::Discard, &[], "discard", "Remove this session's worktree"),
    bind(Action::ChooseModel, &[], "model", "Switch to another model"),
    bind(Action::ChooseEffort, &[], "effort", "Choose how hard the model thinks"),
    bind(Action::TurnDial, &[], "dial", "Choose models for cost, speed, balance or correctness"),
    bind(Action::ToggleAway, &[], "afk", "Leave, and let the work go on without you; or come back"),
    bind(Action::ShowAway, &[], "away", "Show what happened while you were away"),
    bind(Action::PasteImage, &["ctrl+v"], "image", "Attach the image on the clipboard"),
    bind(Action::Pin, &[], "pin", "Give an instruction that outlives every summary"),
    bind(Action::Memory, &[], "memory", "List or change what later sessions are told"),
    bind(Action::Check, &[], "check", "Run the checks now, or set another"),
    bind(Action::AcceptTests, &[], "accept", "Accept the changed tests of the last verdict"),
    bind(Action::Try, &[], "try", "Try a task several ways at once"),
    bind(Action::Minimize, &[], "minimize", "Rank attempts by a command's number, lowest first"),
    bind(Action::Maximize, &[], "maximize", "Rank attempts by a command's number, highest first"),
    bind(Action::EditNotes, &[], "notes", "Edit this branch's notes in $EDITOR"),
    bind(Action::CarryLesson, &[], "lesson", "Note why the branch that you left failed"),
    bind(Action::Compact, &[], "compact", "Summarise the conversation to free up context"),
    bind(Action::ShowContext, &[], "context", "Show what fills the model's window"),
    bind(Action::ShowStatus, &[], "status", "Show the session, model, sandbox and cost"),
    bind(Action::ShowPermissions, &[], "permissions", "Show what the agent may do unasked"),
    bind(Action::ShowJobs, &[], "jobs", "List the background jobs, or stop one"),
    bind(Action::Export, &[], "export", "Save the conversation as Markdown"),
    bind(Action::Trust, &[], "trust", "Read and trust this project's settings"),
    bind(Action::ShowServers, &[], "mcp", "Show the MCP servers, and start those that are down"),
    bind(Action::ChooseTheme, &[], "theme", "Choose the colours"),
    bind(Action::ToggleVim, &[], "vim", "Turn Vim's keys in the composer on or off"),
    bind(Action::Search, &["ctrl+f"], "search", "Search the session"),
    bind(Action::SearchHistory, &["ctrl+r"], "", "Search your earlier prompts"),
    bind(Action::ToggleFolds, &["ctrl+o"], "expand", "Unfold or fold output and reasoning"),
    bind(Action::Copy, &["ctrl+x"], "copy", "Copy the last answer"),
    bind(Action::ToggleMouse, &["f2"], "mouse", "Turn mouse capture on or off"),
    bind(Action::ExternalEditor, &["ctrl+g"], "editor", "Write the draft in $EDITOR"),
    bind(Action::PageUp, &["pageup"], "", "Scroll up"),
    bind(Action::PageDown, &["pagedown"], "", "Scroll down"),
    bind(Action::ToStart, &["ctrl+home"], "", "Scroll to the start"),
    bind(Action::ToEnd, &["ctrl+end"], "", "Scroll to the end"),
    bind(Action::Palette, &["ctrl+p"], "", "List the commands"),
    bind(Action::Redraw, &["ctrl+l"], "", "Draw the screen again"),
    bind(Action::Suspend, &["ctrl+z"], "", "Go to the shell; the agent works on"),
    bind(Action::Cancel, &["ctrl+c"], "", "Clear the draft, interrupt, or twice to quit"),
    bind(Action::Detach, &["ctrl+q"], "detach", "Leave, and let the session go on"),
    bind(Action::Quit, &[], "quit", "Quit"),
];

/// Each `/command`, with its slash.
pub fn commands() -> impl Iterator<Item = (String, &'static Binding)> {
    let named = BINDINGS.iter().filter(|binding| !binding.command.is_empty());
    named.map(|binding| (format!("/{}", binding.command), binding))
}

pub fn for_command(typed: &str) -> Option<Action> {
    // Aliases for users who come from other coding agents.
    let name = match typed {
        "/exit" => "/quit",
        "/diff" => "/changes",
        "/rewind" | "/tree" | "/fork" => "/timeline",
        other => other,
    };
    commands().find(|(known, _)| known == name).map(|(_, binding)| binding.action)
}

/// Whether the workbench has a `/command` of this name, which then wins over the user's.
pub fn is_built_in(name: &str) -> bool {
    for_command(&format!("/{name}")).is_some()
}

/// The manual's page on keys.
pub fn key_reference() -> String {
    let quoted =
        |words: &[&str]| words.iter().map(|it| format!("`{it}`")).collect::<Vec<_>>().join(", ");
    let row = |Binding { action, keys, command, help }: &Binding| {
        let command = if command.is_empty() { String::new() } else { format!("`/{command}`") };
        format!("| `{}` | {} | {command} | {help} |\n", action.name(), quoted(keys))
    };
    let table = |name: &str, keys: &[(&str, &str)]| {
        let rows: String = keys.iter().map(|(key, help)| format!("| {key} | {help} |\n")).collect();
        format!("\n## In {name}\n\n| Key | Does |\n|---|---|\n{rows}")
    };
    let views =
        [View::Session, View::Plan, View::Agents, View::Changes, View::Timeline, View::Away];
    format!(
        "# Keys and slash commands\n\nThese are the usual keys. `[keys]` in the settings gives an action others, as in \
         `search = \"ctrl+s\"`.\n\n| Action | Keys | Command | Does |\n|---|---|---|---|\n{}{}",
        BINDINGS.iter().map(row).collect::<String>(),
        views.map(|view| table(&format!("the {view:?} view"), view.keys())).concat()
            + &table("the view of all sessions", &sessions::KEYS)
    )
}
