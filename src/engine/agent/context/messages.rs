//! Adds messages to one agent's context: the system prompt, the user's words, and Reins' news.
//!
//! The system prompt never changes once it is sent. What changes later arrives as a message, so that
//! providers can go on caching the prefix.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine as _};

use super::instructions::{self, Instructions};
use super::mcp::McpAttachments;
use super::mentions::{self, Delivery, Uploads};
use super::situation::Situation;
use super::{library, system_prompt};
use crate::engine::blocking::blocking;
use crate::engine::services::{AgentLog, Approver, Tracker, notes};
use crate::extensions::Library;
use crate::extensions::mcp::Servers;
use crate::protocol::{Attachment, Message, Mode, Problem, Record, ToolSpec, Topic};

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
        self.tracker.dir().workspace().sandbox_root()
    }

    /// `more_tools` are listed in every request from now on, and `about_mcp` tells of the others.
    pub async fn write_system_prompt(
        &self,
        tools: &[ToolSpec],
        more_tools: Vec<ToolSpec>,
        about_mcp: &str,
        checks: Vec<String>,
    ) -> Result<(), Problem> {
        let (workspace, setup) = (self.tracker.dir().workspace(), self.approver.setup());
        let has_tool = |name: &str| tools.iter().any(|tool| tool.name == name);
        let is_sandboxed = self.tracker.dir().sandbox().is_some();
        let mut text = system_prompt::rules(tools, self.approver.is_read_only(), is_sandboxed);
        let (root, system) = (workspace.sandbox_root().display(), std::env::consts::OS);
        text += &format!("\nThe workspace is {root}, on {system}.");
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
        for found in
            self.read_new_instructions(instructions::top_folders(workspace, &setup.home)).await?
        {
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

    /// Tells the model of the instruction files that have changed, or are gone.
    pub async fn refresh_instructions(&self) -> Result<(), Problem> {
        let (workspace, home) = (self.tracker.dir().workspace(), &self.approver.setup().home);
        let known = self.log().state(|state| Vec::from_iter(state.instructions.keys().cloned()));
        let (present, gone): (Vec<_>, _) = known
            .into_iter()
            .partition(|path| workspace.locate(path).is_ok_and(|file| file.exists()));
        for path in gone {
            let text = format!("{path} is gone. Its instructions no longer apply.");
            self.log().brief(Topic::InstructionsRemoved { path }, text)?;
        }
        self.brief_on_instructions(instructions::top_folders(workspace, home)).await?;
        let folders = present.iter().filter_map(|path| Some(path.rsplit_once('/')?.0.to_owned()));
        self.add_instructions_for(folders.collect()).await
    }

    /// Gives the model the instruction files of the folders that lead to `paths`.
    pub async fn add_instructions_for(&self, paths: Vec<String>) -> Result<(), Problem> {
        let folders = instructions::folders_above(self.tracker.dir().workspace(), &paths);
        if folders.is_empty() { Ok(()) } else { self.brief_on_instructions(folders).await }
    }

    async fn brief_on_instructions(&self, folders: Vec<PathBuf>) -> Result<(), Problem> {
        for Instructions { path, content, text, .. } in self.read_new_instructions(folders).await? {
            let is_known = self.log().state(|state| state.instructions.contains_key(&path));
            let lead = if is_known { "This replaces the earlier version. " } else { "" };
            self.log().brief(Topic::Instructions { path, content }, format!("{lead}{text}"))?;
        }
        Ok(())
    }

    async fn read_new_instructions(
        &self,
        folders: Vec<PathBuf>,
    ) -> Result<Vec<Instructions>, Problem> {
        let (dir, setup) = (self.tracker.dir().clone(), self.approver.setup().clone());
        let read = move |folder: PathBuf| {
            instructions::read(&folder, dir.workspace(), setup.home.instructions())
        };
        let mut found: Vec<_> =
            blocking(move || folders.into_iter().filter_map(read).collect()).await;
        self.log().state(|state| {
            found.retain(|it: &Instructions| state.instructions.get(&it.path) != Some(&it.content))
        });
        for Instructions { path, warning, .. } in &found {
            warning
                .iter()
                .try_for_each(|warning| self.log().notify(format!("{path}: {warning}.")))?;
        }
        Ok(found)
    }

    async fn library(&self) -> Library {
        library::load(self.tracker.dir().workspace(), &self.approver.setup().home).await
    }

    /// The text of the user's own command that `message` names. Empty if it names none.
    pub async fn expand_command(&self, message: &str) -> String {
        if message.starts_with('/') {
            library::expand(&self.library().await, message)
        } else {
            String::new()
        }
    }

    /// Adds a message of the user's, with the files that it mentions.
    pub async fn deliver(&self, text: String) -> Result<(), Problem> {
        let expansion = self.expand_command(&text).await;
        let (files, uploads, is_main) =
            (self.tracker.files(), self.uploads.clone(), self.log().id().is_main());
        // A sub-agent's messages may be a model's, which must not get around the rules for tools.
        let mut from_servers = match is_main {
            true => McpAttachments::fetch(&self.servers, &self.approver, &text, &expansion).await,
            false => McpAttachments::default(),
        };
        // A message that was queued has to be delivered, and must not end the turn that it steers.
        if let Some(problem) = from_servers.failure.take_if(|_| !self.has_steering()) {
            return Err(problem);
        }
        let Delivery { prompt, paths, warnings } = blocking(move || {
            if is_main {
                mentions::open_named(&text, &files.workspace);
            }
            let mut delivery =
                mentions::prompt(text, expansion, &files, &uploads, &from_servers.mentions);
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
    fn next_steering(&self) -> Option<String> {
        self.log()
            .state(|state| Some(state.queue.front().filter(|it| it.review.is_none())?.text.clone()))
    }

    /// Tells the model what has happened since its last reply.
    pub async fn catch_up(&self) -> Result<(), Problem> {
        while let Some(text) = self.next_steering() {
            self.deliver(text).await?;
        }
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
