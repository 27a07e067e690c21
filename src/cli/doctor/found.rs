//! The doctor's list of what comes along from the user's and the project's files, and of what does not.

use std::path::Path;

use super::StepReporter;
use crate::cli::launch::Launch;
use crate::config::other_agents::{PassedOver, short_name};
use crate::config::{Config, Environment};
use crate::extensions::instructions::{self, Scope};
use crate::extensions::{DefinitionKind, Library, Memory};
use crate::protocol::Command;
use crate::workspace::Workspace;
use crate::{text, tui};

/// The files of agents whose formats Reins does not read.
const UNREAD: [&str; 6] = [
    ".cursorrules",
    ".cursor/rules",
    ".windsurfrules",
    ".clinerules",
    ".github/copilot-instructions.md",
    ".github/instructions",
];
/// Files that count only in the workspace itself.
const ONLY_HERE: [&str; 4] =
    [".reins/config.toml", ".mcp.json", ".claude/settings.json", ".codex/config.toml"];

pub fn report(steps: &StepReporter, launch: &Launch, config: &Config, environment: &Environment) {
    let (root, home) = (&launch.workspace, &launch.home);
    let (workspace, all_masks) = launch.open_workspace(config, environment);
    let masks = all_masks.current();
    let list = |name: &str, detail: String| steps.list('✓', name, &masks.text(&detail));
    let short = |path: &str| short_name(Path::new(path), root);

    let scope = Scope { has_top: true, ..Scope::default() };
    let found = instructions::find(&workspace, home, config, &scope);
    let mut ignored = config.warnings.clone();
    for file in &found.new {
        match &file.warning {
            Some(warning) => ignored.push(format!("{}: {warning}.", short(&file.path))),
            None => list("instructions", short(&file.path)),
        }
    }
    for (path, globs) in &found.waiting {
        list("instructions", format!("{}, for {globs}", short(path)));
    }

    if let Some(memory) = Memory::of(&workspace, home, &all_masks).for_model() {
        list("memory", short(&memory.path));
        ignored
            .extend(memory.warning.map(|warning| format!("{}: {warning}.", short(&memory.path))));
    }

    let library = Library::find(&workspace, home);
    let kinds = [
        (DefinitionKind::Command, "slash command"),
        (DefinitionKind::Skill, "skill"),
        (DefinitionKind::Agent, "agent"),
    ];
    for (kind, name) in kinds {
        for it in library.all(kind) {
            let (called, path) = (&it.name, short_name(&it.path, root));
            match tui::is_built_in(called) || called == Command::SIDE_QUESTION {
                false => list(name, format!("{called} · {path}")),
                true if kind == DefinitionKind::Command => ignored.push(format!(
                    "{path}, because /{called} is built into the workbench. Rename the file."
                )),
                true => list(
                    name,
                    format!("{called} · {path} · for the model only: /{called} is built in"),
                ),
            }
        }
    }
    for hook in &config.hooks {
        let command = text::fit_whole(&hook.command, 60);
        list(
            "hook",
            match &hook.import {
                Some(it) => format!("{} · {command} · {}", it.event, it.file),
                None => format!("{} · {command}", hook.on),
            },
        );
    }
    for (name, server) in &config.mcp {
        let name = [name].into_iter().chain(&server.file).cloned().collect::<Vec<_>>().join(" · ");
        match server.resolved(environment) {
            _ if server.enabled == Some(false) => {
                ignored.push(format!("The server {name} is turned off."))
            }
            Err(why) => ignored.push(format!("The server {name} cannot start, because {why}.")),
            Ok(_) => list("MCP server", name),
        }
    }

    ignored.extend(library.warnings);
    let passed_over = found.passed_over.into_iter().chain(library.passed_over);
    let passed_over =
        passed_over.chain(config.imported.passed_over.clone()).chain(unread(&workspace));
    ignored.extend(passed_over.map(|it| format!("{}, because {}.", short(&it.subject), it.why)));
    if !config.imports() {
        ignored.push(
            "Other agents' hooks, servers and global instructions, because `import` is false."
                .into(),
        );
    }
    ignored.iter().for_each(|words| steps.list('-', "passed over", &masks.text(words)));
}

fn unread(workspace: &Workspace) -> Vec<PassedOver> {
    let top = workspace.project();
    let here_only = ONLY_HERE.iter().filter(|_| top != workspace.root());
    let all = UNREAD
        .iter()
        .map(|name| (name, "Reins does not read it; import it in AGENTS.md with @PATH"));
    let all = all.chain(
        here_only.map(|name| (name, "its settings apply only when Reins starts in its folder")),
    );
    let present = all.map(|(name, why)| (top.join(name), why)).filter(|(path, _)| path.exists());
    present
        .map(|(path, why)| PassedOver { subject: workspace.name(&path), why: why.into() })
        .collect()
}
