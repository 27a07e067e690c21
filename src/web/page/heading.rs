//! The session's name and folder, and a menu for its mode and for what can be done with it.

use super::controls::{button, buttons};
use super::next_steps::{merge, pull_request, rewind};
use super::scene::Scene;
use super::start::MODES;
use crate::protocol::{Command, RewindTarget, short_name};
use crate::text;
use crate::web::node::{Element, el, span};
use crate::web::slots::Slots;

const MAX_TITLE_COLUMNS: usize = 100;

pub fn draw(scene: &Scene<'_>, slots: &mut Slots) {
    let (session, info) = (scene.session, scene.session.info());
    let first_prompt =
        session.prompts().first().map(|(_, text)| text::fit(text.trim(), MAX_TITLE_COLUMNS));
    let name = session
        .name()
        .map(str::to_owned)
        .or(first_prompt)
        .unwrap_or_else(|| "A new session".into());
    let branch = info.branch.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
    let level = info.sandbox.level();
    let facts = [
        Some(format!("{}{branch}", scene.folder_name)),
        (scene.is_running && level != "full").then(|| format!("sandbox: {level}")),
        session.usage_total().cost().map(text::dollars),
    ];
    let title = el("div", "grow").with(el("h1", "one-line").with(name)).with(
        el("div", "aside one-line").with(Vec::from_iter(facts.into_iter().flatten()).join(" · ")),
    );
    slots.set("heading", [("title", title), ("menu", menu(scene))]);
}

/// The flags of `reins serve` may change the mode of a session that it resumes, so that one shows none.
fn menu(&Scene { session, is_running, .. }: &Scene<'_>) -> Element {
    let (info, is_away) = (session.info(), session.is_away());
    let current = is_running.then_some(info.mode);
    let modes = MODES.map(|mode| {
        let button = button("", &mode.to_string(), Command::SetMode(mode));
        button.set("aria-pressed", (current == Some(mode)).to_string())
    });
    let commands = [
        Some(rewind("Undo", RewindTarget::Undo)),
        Some(rewind("Redo", RewindTarget::Redo)),
        Some(button("", "Run the checks", Command::Check { command: None })),
        pull_request(info),
        merge(info),
        Some(button(
            "",
            if is_away { "I am back" } else { "Go on without me" },
            Command::SetAway(!is_away),
        )),
    ];
    let model = (!info.model.is_empty()).then(|| format!("Model: {}", short_name(&info.model)));
    let facts = [Some(info.folder().display().to_string()), model, session.subscription()];
    let panel = el("div", "card")
        .with(el("h2", "").with("Mode"))
        .with_all(buttons(modes))
        .with(el("h2", "").with("This session"))
        .with_all(buttons(commands.into_iter().flatten()))
        .with_all(facts.into_iter().flatten().map(|fact| el("p", "aside").with(fact)))
        .with(el("p", "aside").with("The message /help lists all commands."));
    let label = current.map_or("more".to_owned(), |mode| mode.to_string());
    el("details", "menu")
        .with(el("summary", "").with(span("unseen", "Menu: ")).with(label))
        .with(panel)
}
