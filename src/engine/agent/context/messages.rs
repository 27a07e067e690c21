//! Adds messages to one agent's context: the system prompt, the user's words, and Reins' news.
//!
//! The system prompt never changes once it is sent. What changes later arrives as a message, so that
//! providers can go on caching the prefix.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::mcp::McpAttachments;
use super::mentions::{self, Delivery, Uploads};
use super::situation::Situation;
use super::{library, system_prompt};
use crate::engine::blocking::blocking;
use crate::engine::folder::FolderInfo;
use crate::engine::folder::files::Locate;
use crate::engine::services::{AgentLog, Approver, Tracker, notes};
use crate::engine::state::QueuedMessage;
use crate::extensions::instructions::{self, Found, Instructions, Scope};
use crate::extensions::mcp::Servers;
use crate::extensions::{Library, Memory, Place};
use crate::protocol::{Attachment, Message, Mode, Problem, Record, Role, ToolSpec, Topic};
use crate::workspace::Workspace;

const PLAN_MODE_ON: &str = "Plan mode is on: files cannot be changed. Explore, and if the request \
                            needs changes, call propose_plan.";
const PLAN_MODE_OFF: &str = "Plan mode is off: you may change files.";

pub struct Context {
    approver: Approver,
    tracker: Tracker,
    uploads: Uploads,
    servers: Arc<Servers>,
}

impl Context {
    pub fn new(
        approver: Approver,
        tracker: Tracker,
        uploads: Uploads,
        servers: Arc<Servers>,
    ) -> Self {
        Self { approver, tracker, uploads, servers }
    }

    fn log(&self) -> &AgentLog {
        self.tracker.log()
    }

    /// The workspace's root, as the model knows it.
    pub(super) fn root(&self) -> &std::path::Path {
        &self.tracker.dir().info().seen_root
    }

    /// The agent's workspace or, if that is on a node, the user's, which has the same skills.
    fn nearest_workspace(&self) -> &Workspace {
        self.tracker.dir().local().unwrap_or(self.tracker.user_dir().folder()).workspace()
    }

    /// `more_tools` are listed in every request from now on, and `about_mcp` tells of the others.
    pub async fn write_system_prompt(
        &self,
        tools: &[ToolSpec],
        more_tools: Vec<ToolSpec>,
        about_mcp: &str,
        checks: Vec<String>,
    ) -> Result<(), Problem> {
        let (workspace, setup) = (self.nearest_workspace(), self.approver.setup());
        let has_tool = |name: &str| tools.iter().any(|tool| tool.name == name);
        let FolderInfo { seen_root, system, has_sandbox, .. } = self.tracker.dir().info();
        let mut text = system_prompt::rules(tools, self.approver.is_read_only(), *has_sandbox);
        text += &format!("\nThe workspace is {}, on {system}.", seen_root.display());
        let resources = Vec::from_iter(setup.runners.resources());
        if has_tool("propose_plan") && !resources.is_empty() {
            let names = resources.join(", ");
            text += &format!(
                "\nA plan's task runs on another machine that has it, if its resources name one of: {names}."
            );
        }
        if has_tool("manual") {
            let index = setup.manual.index();
            text += &format!("\nAnswer questions about Reins itself from its manual: {index}.");
        }
        if !checks.is_empty() {
            text += &format!("\n{}", describe_checks(&checks));
        }
        text += about_mcp;
        text += &library::describe(&self.library().await, workspace, has_tool);
        let mut sources = BTreeMap::new();
        for found in self.find_instructions(true, Vec::new()).await?.new {
            text.extend(["\n\n", &found.text]);
            sources.insert(found.path, found.content);
        }
        // This comes last, so that sessions share as long a prefix as they can.
        let situation = Situation::now(&self.approver, &self.tracker).await;
        text += &format!("\n\nWhen this conversation began:{}", situation.describe());
        let situation = Some(situation.stamp());
        self.log().record(Record::System { text, sources, tools: more_tools, checks, situation })
    }

    /// Tells the model where it stands, if the day, git or its files have changed since its last turn.
    pub async fn refresh_situation(&self) -> Result<(), Problem> {
        let situation = Situation::now(&self.approver, &self.tracker).await;
        let stamp = situation.stamp();
        let is_known = self.log().state(|state| state.told_situation.as_ref() == Some(&stamp));
        if is_known && !situation.has_changed_files() {
            return Ok(());
        }
        self.log().brief(
            Topic::Situation { stamp },
            format!("As of this message:{}", situation.describe()),
        )
    }

    /// Tells the model of the user's checks, if they are not the ones that it knows.
    pub fn refresh_checks(&self, commands: Vec<String>) -> Result<(), Problem> {
        // The journal's copy is masked.
        let commands = self.log().session().masks().apply(commands).unwrap_or_default();
        if self.log().state(|state| state.told_checks == commands) {
            return Ok(());
        }
        let text = format!("The checks have changed. {}", describe_checks(&commands));
        self.log().brief(Topic::Checks { commands }, text)
    }

    /// Tells the model of the instruction files and the memory, if they have changed or are gone.
    pub async fn refresh_instructions(&self) -> Result<(), Problem> {
        self.brief_on_instructions(true, Vec::new()).await
    }

    /// Gives the model the instructions of the folders that lead to `paths`, and the rules for them.
    pub async fn add_instructions_for(&self, paths: Vec<String>) -> Result<(), Problem> {
        if paths.is_empty() { Ok(()) } else { self.brief_on_instructions(false, paths).await }
    }

    async fn brief_on_instructions(
        &self,
        has_top: bool,
        paths: Vec<String>,
    ) -> Result<(), Problem> {
        let found = self.find_instructions(has_top, paths).await?;
        for path in found.gone {
            let text = format!("{path} is gone. Its instructions no longer apply.");
            self.log().brief(Topic::InstructionsRemoved { path }, text)?;
        }
        for Instructions { path, content, text, .. } in found.new {
            let is_known = self.log().state(|state| state.instructions.contains_key(&path));
            let lead = if is_known { "This replaces the earlier version. " } else { "" };
            self.log().brief(Topic::Instructions { path, content }, format!("{lead}{text}"))?;
        }
        Ok(())
    }

    /// Reads in the user's folder, since a worktree lacks what git ignores and what lies above it.
    async fn find_instructions(&self, has_top: bool, paths: Vec<String>) -> Result<Found, Problem> {
        let (tracker, setup) = (self.tracker.clone(), self.approver.setup().clone());
        let mut known = self.log().state(|state| state.instructions.clone());
        // What a worker has remembered must not sway its reviewer.
        let is_reviewer =
            self.log().session().state(|it| it.roles.get(self.log().id()) == Some(&Role::Reviewer));
        // Most words of a command name no file, and then only the folders above them count.
        let places =
            tracker.dir().perform(Locate(paths)).await?.into_iter().filter_map(|it| it.nearest);
        let found = blocking(move || {
            let users = tracker.user_dir().workspace();
            let inside = places.map(|place| users.root().join(place));
            let masks = tracker.log().session().masks();
            let memory = (has_top && !is_reviewer).then(|| Memory::of(users, &setup.home, masks));
            let told = memory.as_ref().and_then(|memory| known.remove(&memory.name()));
            let scope = Scope { has_top, touched: inside.collect(), known };
            let mut found = instructions::find(users, &setup.home, setup.config(), &scope);
            if let Some(memory) = memory {
                match memory.for_model() {
                    Some(now) => {
                        found.new.extend((told.as_ref() != Some(&now.content)).then_some(now))
                    }
                    None => found.gone.extend(told.map(|_| memory.name())),
                }
            }
            found
        })
        .await;
        for Instructions { path, warning, .. } in &found.new {
            warning
                .iter()
                .try_for_each(|warning| self.log().notify(format!("{path}: {warning}.")))?;
        }
        Ok(found)
    }

    async fn library(&self) -> Library {
        library::load(self.nearest_workspace(), &self.approver.setup().home).await
    }

    /// The text of the user's own command that `message` names. Empty if it names none.
    pub async fn expand_command(&self, message: &str) -> String {
        if message.starts_with('/') {
            let place =
                Place { workspace: self.root(), session: self.log().session().session_id() };
            library::expand(&self.library().await, message, &place)
        } else {
            String::new()
        }
    }

    /// Adds a message of the user's, with the files that it mentions.
    pub async fn deliver(&self, text: String) -> Result<(), Problem> {
        let expansion = self.expand_command(&text).await;
        let (files, is_main) = (self.tracker.user_dir().files(), self.log().id().is_main());
        // A sub-agent's messages may be a model's, which must not get around the rules for tools.
        let mut from_servers = match is_main {
            true => McpAttachments::fetch(&self.servers, &self.approver, &text, &expansion).await,
            false => McpAttachments::default(),
        };
        // A message that was queued has to be delivered, and must not end the turn that it steers.
        if let Some(problem) = from_servers.failure.take_if(|_| !self.has_steering()) {
            return Err(problem);
        }
        if is_main {
            let (text, workspace) = (text.clone(), files.workspace.clone());
            blocking(move || mentions::open_named(&text, &workspace)).await;
        }
        let mut delivery =
            mentions::prompt(text, expansion, &self.tracker, &self.uploads, &from_servers.mentions)
                .await?;
        let Delivery { prompt, paths, warnings } = blocking(move || {
            from_servers.add_to(&mut delivery, &files);
            delivery
        })
        .await;
        self.log().record(prompt)?;
        warnings.into_iter().try_for_each(|warning| self.log().notify(warning))?;
        self.add_instructions_for(paths).await
    }

    pub fn has_steering(&self) -> bool {
        self.next_steering().is_some()
    }

    /// A queued review waits for the turn's end, and so does all that was typed after it.
    pub fn next_steering(&self) -> Option<QueuedMessage> {
        self.log().state(|state| state.queue.front().filter(|it| it.review.is_none()).cloned())
    }

    /// Tells the model what has happened since its last reply.
    pub fn catch_up(&self) -> Result<(), Problem> {
        let is_main = self.log().id().is_main();
        if is_main {
            self.brief_on_mode()?;
        }
        self.brief_on_pins()?;
        if is_main {
            self.brief_on_reverts()?;
        }
        self.brief_on_rewinds()?;
        self.brief_on_notes()
    }

    fn brief_on_mode(&self) -> Result<(), Problem> {
        let on = self.approver.mode() == Mode::Plan;
        if on == self.log().state(|state| state.told_plan_mode) {
            return Ok(());
        }
        self.log().brief(Topic::PlanMode { on }, if on { PLAN_MODE_ON } else { PLAN_MODE_OFF })
    }

    fn brief_on_pins(&self) -> Result<(), Problem> {
        let told = self.log().state(|state| state.pinned.pins.len());
        let new: Vec<_> =
            self.log().session().state(|it| it.pins.iter().skip(told).cloned().collect());
        let brief =
            |pin| self.log().brief(Topic::Pin, format!("The user's standing instruction: {pin}"));
        new.into_iter().try_for_each(brief)
    }

    fn brief_on_reverts(&self) -> Result<(), Problem> {
        let (news, told) = self.log().session().state(|state| {
            let (all, told) = (&state.decisions.news, state.decisions.told);
            (all.get(told..).unwrap_or_default().join("\n"), all.len())
        });
        if news.is_empty() {
            Ok(())
        } else {
            self.log().brief(Topic::Reverts { told }, news.trim_end())
        }
    }

    fn brief_on_rewinds(&self) -> Result<(), Problem> {
        let news = self.log().state(|state| state.untold.join("\n"));
        if news.is_empty() { Ok(()) } else { self.log().brief(Topic::Rewind, news) }
    }

    fn brief_on_notes(&self) -> Result<(), Problem> {
        if !self.log().state(|state| state.pinned.are_notes_news) {
            return Ok(());
        }
        let text = match &notes::of(self.log())[..] {
            [] => "Your notes are all gone. Don't rely on earlier ones.".to_owned(),
            notes => format!(
                "These are your notes now, in place of any others:\n- {}",
                notes.join("\n- ")
            ),
        };
        self.log().brief(Topic::Notes, text)
    }

    /// Reads the context's images from the store, which a request needs them from.
    pub(super) async fn load_images(&self) -> Result<(), Problem> {
        let unloaded: Vec<Attachment> = self.log().state(|state| {
            let all = state.messages.iter().filter_map(Message::attachment);
            all.filter(|image| image.data().is_empty()).cloned().collect()
        });
        if unloaded.is_empty() {
            return Ok(());
        }
        let store = self.tracker.store().clone();
        let load = move |Attachment { image, base64 }: Attachment| {
            let bytes = store.get(&image.content).map_err(|_| image.name)?;
            let _ = base64.set(BASE64_STANDARD.encode(bytes));
            Ok::<(), String>(())
        };
        blocking(move || unloaded.into_iter().try_for_each(load)).await.or_else(|name| {
            self.log()
                .record(Record::ImagesDropped { reason: format!("the copy of {name} is gone.") })
        })
    }
}

fn describe_checks(commands: &[String]) -> String {
    if commands.is_empty() {
        return "The user now has none.".to_owned();
    }
    let list: String = commands.iter().map(|command| format!("\n- `{command}`")).collect();
    format!("When you stop, Reins judges your work by these checks:{list}")
}
