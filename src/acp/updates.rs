//! Builds single messages of the protocol from our data.

use std::path::Path;

use agent_client_protocol::v1::schema::{
    AvailableCommand, AvailableCommandInput, AvailableCommandsUpdate, ContentChunk, Diff,
    SessionMode, SessionModeState, SessionUpdate, ToolCallContent, UnstructuredCommandInput,
};
use clap::ValueEnum;

use crate::plan::Change;
use crate::protocol::{FileDiff, Hunk, LineKind, Mode, SlashCommand};
use crate::text;

pub fn modes(current: Mode) -> SessionModeState {
    let mode = |mode: &Mode| {
        let about =
            mode.to_possible_value().and_then(|value| value.get_help().map(ToString::to_string));
        SessionMode::new(mode.to_string(), mode.to_string()).description(about)
    };
    SessionModeState::new(current.to_string(), Mode::value_variants().iter().map(mode).collect())
}

pub fn commands(offers: &[SlashCommand]) -> SessionUpdate {
    let input = |usage: &str| {
        let hint = if usage.is_empty() { "optional arguments" } else { usage };
        AvailableCommandInput::Unstructured(UnstructuredCommandInput::new(hint))
    };
    let commands = offers.iter().map(|it| {
        AvailableCommand::new(it.name.clone(), it.description.clone()).input(input(&it.usage))
    });
    SessionUpdate::AvailableCommandsUpdate(AvailableCommandsUpdate::new(commands.collect()))
}

pub fn agent_text(text: String) -> SessionUpdate {
    SessionUpdate::AgentMessageChunk(ContentChunk::new(text.into()))
}

/// Reins' own words, quoted to set them apart from the agent's.
pub fn notice(text: &str) -> SessionUpdate {
    agent_text(format!("\n\n> {}\n\n", text::printable(text).replace('\n', "\n> ")))
}

pub fn code_block(text: &str) -> ToolCallContent {
    fenced(text).into()
}

/// Editors read text as Markdown, so the fence is longer than any in the text.
pub fn fenced(text: &str) -> String {
    let longest = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest.max(2) + 1);
    format!("{fence}\n{}\n{fence}", text::printable(text.trim_end()))
}

fn old_text(hunk: &Hunk) -> String {
    let lines = hunk.lines.iter().filter(|line| line.kind != LineKind::Added);
    lines.flat_map(|line| [line.was.as_deref().unwrap_or(&line.text), "\n"]).collect()
}

fn new_text(hunk: &Hunk) -> String {
    let lines = hunk.lines.iter().filter(|line| line.kind != LineKind::Removed);
    lines.flat_map(|line| [line.text.as_str(), "\n"]).collect()
}

/// Makes one diff for each hunk, since a front end has no whole files.
pub fn diffs(workspace: &Path, diffs: &[FileDiff]) -> Vec<ToolCallContent> {
    let of_file = |diff: &FileDiff| {
        let hunks = diff.hunks.iter().map(|hunk| {
            let old = (diff.stat.change != Change::Added).then(|| old_text(hunk));
            Diff::new(workspace.join(&diff.stat.path), new_text(hunk)).old_text(old).into()
        });
        let bare = (diff.hunks.is_empty() && diff.notes.is_empty())
            .then(|| Change::sign(Some(diff.stat.change)).to_string());
        let notes =
            diff.notes.iter().chain(&bare).map(|note| format!("{}: {note}", diff.stat.path).into());
        hunks.chain(notes).collect::<Vec<_>>()
    };
    diffs.iter().flat_map(of_file).collect()
}
