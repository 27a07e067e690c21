//! The screens that the random walks must reach. A walk proves nothing about one it misses.

use crate::tui::app::App;
use crate::tui::views::View::{self, Agents, Away, Changes, Plan, Session, Timeline};

/// The name of each screen to reach, and whether `screen` is one.
pub fn coverage(app: &App, screen: &str) -> Vec<(&'static str, bool)> {
    let has = |sign: &str| screen.contains(sign);
    let shows = |view: View, sign: &str| app.focus.view() == view && has(sign);
    let layer = |title: &str| shows(Plan, title) && has("esc back");
    vec![
        ("a transcript", shows(Session, "✓ ")),
        ("a report", shows(Session, "Read first")),
        ("a scrolled transcript", shows(Session, "↓ more below")),
        ("live reasoning", has("▸ thinking")),
        ("a queued message", shows(Session, "↳ ")),
        ("completions", shows(Session, "tab complete")),
        ("the search", shows(Session, "find ›")),
        ("Vim's normal mode", shows(Session, " NORMAL ")),
        ("a selection", app.mouse.has_selection()),
        ("the commands", has("╭ Commands ")),
        ("the keys", has("╭ Keys ")),
        ("the models", has("╭ Model ") && has("price unknown")),
        ("the dial", has("╭ Dial ")),
        ("the themes", has("╭ Themes ")),
        ("the sessions", has("n new task") && has("earlier")),
        ("a question on an edit", has("y apply")),
        ("a question on a conflict", has("y take this")),
        ("a question on a command", has("y run")),
        ("a question on a host", has("y once")),
        ("a question on a path", has("y allow")),
        ("a question on a tool", has("y call")),
        ("a question on trust", has("y trust")),
        ("a choice", has("1-9 choose")),
        ("a question on a check", has("y yes")),
        ("a long question", app.focus.question().is_some() && shows(Session, "│ ↑ ")),
        ("a reason being typed", shows(Session, "Why not? (optional) ›")),
        ("a plan being written", shows(Plan, "[Plan") && app.views.plan.is_streaming()),
        ("a plan that waits", shows(Plan, "y approve")),
        ("a plan at work", shows(Plan, "[Plan 0/")),
        ("the data layer", layer("╭ 1 Data ")),
        ("the UI layer", layer("╭ 2 UI ")),
        ("the flow layer", layer("╭ 3 Flow ")),
        ("the files layer", layer("╭ 4 Files ")),
        ("a plan's details", layer("╭ 5 Details ")),
        ("a planned file's code", shows(Plan, " · as it is now")),
        ("a comment on a plan", shows(Plan, "tab add more")),
        ("a plan's file name", shows(Plan, "enter save")),
        ("a broken edit of a plan", shows(Plan, "Your edit is not a valid")),
        ("a graph of tasks", shows(Agents, "▶ ")),
        ("more panes than fit", shows(Agents, "panes 1-")),
        ("a zoomed pane", shows(Agents, "z all panes")),
        ("a pane's question", shows(Agents, " waiting for you ─")),
        ("a message to an agent", shows(Agents, "enter send   esc close")),
        ("a diff", shows(Changes, "(): return")),
        ("a diff side by side", app.focus.view() == Changes && screen.lines().any(has_both_sides)),
        ("a comment being typed", shows(Changes, "On line ")),
        ("a comment on a line", shows(Changes, "   you: ")),
        ("a search of the diffs", shows(Changes, "enter next")),
        ("the tree, with a diff", shows(Timeline, "╭ Timeline · ") && has("(): return")),
        ("a table of attempts", shows(Timeline, "╭ Attempts")),
        ("a rewind's preview", shows(Timeline, "o over my edits")),
        ("a marked point", shows(Timeline, " marked")),
        ("an absence", shows(Away, "While you were away") && has("Decided")),
    ]
}

fn has_both_sides(row: &str) -> bool {
    row.matches("(): return").count() == 2
}
