//! What the user's skills, commands and agents add to a context. Only their names and descriptions
//! are there until one is used.

use std::collections::BTreeSet;
use std::path::PathBuf;

use crate::config::Home;
use crate::engine::blocking::blocking;
use crate::extensions::{Definition, DefinitionKind, Library, Place};
use crate::policy::Access;
use crate::workspace::{Workspace, real};

/// Finds the library, and lets the agent read its skills.
pub async fn load(workspace: &Workspace, home: &Home) -> Library {
    let (workspace, home) = (workspace.clone(), home.clone());
    blocking(move || {
        let library = Library::find(&workspace, &home);
        open_skills(&library, &workspace);
        library
    })
    .await
}

/// The system prompt's lines on the skills and agents that the model has the tools to use.
pub fn describe(
    library: &Library,
    workspace: &Workspace,
    has_tool: impl Fn(&str) -> bool,
) -> String {
    let mut lines = String::new();
    let skills = library.for_model(DefinitionKind::Skill);
    if !skills.is_empty() && has_tool("read") {
        let index = Definition::index(&skills, |skill| workspace.name(&skill.path));
        lines += &format!(
            "\n\nSkills. Before work that one is for, read its file and follow it:{index}"
        );
        for name in BTreeSet::from_iter(skills.iter().filter_map(|it| it.folder_placeholder())) {
            lines += &format!("\nIn a skill, {name} stands for the folder of its file.");
        }
    }
    let agents = library.for_model(DefinitionKind::Agent);
    if !agents.is_empty() && has_tool("spawn_agent") {
        let index = Definition::index(&agents, |agent| agent.name.clone());
        lines += &format!("\n\nThe user's agents, for spawn_agent:{index}");
    }
    lines
}

/// The text that goes with a message which names one of the user's commands.
pub fn expand(library: &Library, message: &str, place: &Place<'_>) -> String {
    let Some((command, text)) = library.expand(message, place) else { return String::new() };
    format!("\n\n<command name={:?}>\n{text}\n</command>", command.name)
}

/// The folders of the skills that are not the project's.
pub fn users_skills(library: &Library) -> Vec<PathBuf> {
    let users = library.all(DefinitionKind::Skill).filter(|skill| !skill.is_from_project);
    users.filter_map(|skill| skill.path.parent()).map(real).collect()
}

/// The user's own skills may lie in folders that the sandbox closes.
fn open_skills(library: &Library, workspace: &Workspace) {
    let folders = users_skills(library);
    if folders.is_empty() {
        return;
    }
    let layout = workspace.bounds().layout;
    for path in folders.into_iter().filter(|folder| layout.access(folder) == Access::Closed) {
        workspace.boundary().show(path);
    }
}
