//! The form that starts a task, in a project that the user has worked in.

use std::path::Path;

use clap::ValueEnum;
use indexmap::IndexSet;

use super::controls::{checkbox, field, labelled, radio, send, text_field};
use super::folders::FolderNames;
use crate::protocol::{Mode, Problem, SessionState, SessionSummary, SessionTarget};
use crate::web::act::{Action, Fields};
use crate::web::node::el;
use crate::web::slots::Slots;

pub const FORM: &str = "start";
pub const MODES: [Mode; 3] = [Mode::Auto, Mode::Plan, Mode::Ask];

/// The folders that still exist, the most recently used first.
fn projects(sessions: &[SessionSummary]) -> impl Iterator<Item = &Path> {
    let all: IndexSet<_> = sessions.iter().map(SessionSummary::folder).collect();
    all.into_iter().filter(|folder| folder.is_dir())
}

pub fn draw(sessions: &[SessionSummary], usual_mode: Mode, slots: &mut Slots) {
    let names = FolderNames::of(sessions);
    let option = |folder: &Path| {
        let is_busy =
            sessions.iter().any(|it| it.state < SessionState::Idle && it.workspace == folder);
        let remark = if is_busy { " · a session is at work there" } else { "" };
        el("option", "").set("value", folder.to_string_lossy()).with(names.name(folder) + remark)
    };
    let options = Vec::from_iter(projects(sessions).map(option));
    let mode = |mode: Mode| {
        let name = mode.to_string();
        labelled(radio(FORM, "mode", &name, mode == usual_mode), &name)
    };
    let has_projects = !options.is_empty();
    let form = el("details", "card start")
        .with(el("summary", "accent").with(el("b", "").with("New task")))
        .with(text_field(FORM, "What is to be done?"))
        .with(
            el("label", "select")
                .with("Project")
                .with(field("select", FORM, "project").with_all(options)),
        )
        .with(el("fieldset", "").with(el("legend", "").with("Mode")).with_all(MODES.map(mode)))
        .with(
            el("p", "aside").with(
                "auto acts inside the sandbox, plan proposes first, and ask confirms each step.",
            ),
        )
        .with(labelled(checkbox(FORM, "worktree", false), "In a worktree, on a branch of its own"))
        .with(el("div", "buttons").with(send("primary", "Start", Action::Start, &[FORM])));
    slots.fill("start", has_projects.then_some(form));
}

pub fn target(fields: &Fields, sessions: &[SessionSummary]) -> Result<SessionTarget, Problem> {
    let missing = |what: &str, hint: &str| Problem::config(format!("the task has no {what}"), hint);
    let prompt = fields.text(FORM).ok_or_else(|| missing("text", "Say what is to be done."))?;
    let chosen = fields.get(FORM, "project").map(Path::new);
    let workspace = projects(sessions).find(|folder| Some(*folder) == chosen);
    let mode = fields.get(FORM, "mode").and_then(|name| Mode::from_str(name, true).ok());
    Ok(SessionTarget::New {
        workspace: workspace
            .ok_or_else(|| missing("project", "Choose one from the list."))?
            .to_owned(),
        mode: mode.ok_or_else(|| missing("mode", "Choose one."))?,
        in_worktree: fields.filled(FORM, "worktree").is_some(),
        name: None,
        prompt: Some(prompt.to_owned()),
    })
}
