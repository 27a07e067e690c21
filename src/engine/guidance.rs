//! What the user's skills, commands and agents add to a prompt. Only their names and descriptions
//! are in the context until one is used.

use super::agent::Agent;
use super::blocking;
use super::session::Session;
use crate::extensions::{Kind, Library, Text};
use crate::policy::Access;
use crate::protocol::CommandOffer;
use crate::workspace::{Workspace, real};

/// What a message can ask of the engine itself, from any front end.
pub const REVIEW: &str = "review";
pub const SIDE_QUESTION: &str = "btw";
const OWN_COMMANDS: [(&str, &str); 2] = [
    (REVIEW, "Get a second opinion on the uncommitted changes"),
    (SIDE_QUESTION, "Ask a side question, which stays out of the context"),
];

/// What follows `/name`, if the message starts with that.
pub fn argument_of<'a>(name: &str, message: &'a str) -> Option<&'a str> {
    let rest = message.strip_prefix('/')?.strip_prefix(name)?;
    (rest.is_empty() || rest.starts_with(char::is_whitespace)).then(|| rest.trim())
}

impl Session {
    /// Blocks.
    pub fn library(&self) -> Library {
        Library::find(&self.site.workspace, &self.setup.home)
    }
}

/// One of the user's takes the place of ours of the same name, if it is `/review`.
pub fn commands(library: &Library) -> Vec<CommandOffer> {
    let mut offers = library.offers();
    offers.retain(|offer| offer.name != SIDE_QUESTION);
    for (name, description) in OWN_COMMANDS.into_iter().rev() {
        if offers.iter().all(|offer| offer.name != name) {
            offers.insert(0, CommandOffer { name: name.into(), description: description.into() });
        }
    }
    offers
}

impl Agent {
    pub async fn library(&self) -> Library {
        let (workspace, home) = (self.site.workspace.clone(), self.session.setup.home.clone());
        blocking(move || {
            let library = Library::find(&workspace, &home);
            open_skills(&library, &workspace);
            library
        })
        .await
    }

    /// For the system prompt.
    pub async fn describe_library(&self) -> String {
        let library = self.library().await;
        let mut words = String::new();
        let skills = library.for_model(Kind::Skill);
        if !skills.is_empty() && self.has_tool("read") {
            let index = Text::index(&skills, |skill| self.site.workspace.name(&skill.path));
            words += &format!(
                "\n\nSkills. Before work that one is for, read its file and follow it:{index}"
            );
        }
        let agents = library.for_model(Kind::Agent);
        if !agents.is_empty() && self.has_tool("spawn_agent") {
            let index = Text::index(&agents, |agent| agent.name.clone());
            words += &format!("\n\nThe user's agents, for spawn_agent:{index}");
        }
        words
    }

    /// What goes with a message that names one of the user's commands.
    pub async fn expansion(&self, message: &str) -> String {
        if !message.starts_with('/') {
            return String::new();
        }
        let library = self.library().await;
        let Some((text, words)) = library.expand(message) else { return String::new() };
        format!("\n\n<command name={:?}>\n{words}\n</command>", text.name)
    }
}

/// The user's own may lie where the sandbox shows nothing.
fn open_skills(library: &Library, workspace: &Workspace) {
    let users = library.all(Kind::Skill).filter(|skill| !skill.is_projects);
    let folders: Vec<_> = users.filter_map(|skill| skill.path.parent()).map(real).collect();
    if folders.is_empty() {
        return;
    }
    let layout = workspace.bounds().layout;
    for path in folders.into_iter().filter(|folder| layout.access(folder) == Access::Closed) {
        workspace.boundary().show(path);
    }
}
