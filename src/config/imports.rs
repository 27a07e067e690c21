//! Adds the trusted hooks and MCP servers of other agents' files to the settings.

use std::path::{Path, PathBuf};

use super::other_agents::runnable::{self, Converted, Owner};
use super::other_agents::switches::Switches;
use super::other_agents::{InstructionNames, PassedOver};
use super::servers::is_script;
use super::trust::SettingsFile;
use super::{Config, Home, HookEvent, servers};
use crate::protocol::Problem;

const PROJECT_VARIABLES: [&str; 2] = ["CLAUDE_PROJECT_DIR", "GEMINI_PROJECT_DIR"];

/// What came of other agents' settings, besides their hooks and servers.
#[derive(Debug, Clone, Default)]
pub struct Imports {
    pub passed_over: Vec<PassedOver>,
    /// The files that name something to run, and their hooks' scripts. No agent may change them.
    pub protected: Vec<PathBuf>,
    /// What trusted hooks and servers run, and the sandbox would otherwise close.
    pub scripts: Vec<PathBuf>,
    pub instruction_names: InstructionNames,
    /// Globs for the instruction files that the user's settings leave out.
    pub excluded_instructions: Vec<String>,
    /// True if some settings were ignored for want of trust.
    pub needs_trust: bool,
}

/// Call before Reins' own settings are merged, so that those can override a server by name.
pub fn add(config: &mut Config, home: &Home, workspace: &Path) -> Result<(), Problem> {
    let found = if config.imports() { runnable::find(home, workspace) } else { Default::default() };
    config.imported.instruction_names = found.instruction_names;
    for file in found.unreadable {
        // The other files have deny rules too, whose import warns of the same fault.
        match file.subject.ends_with("hooks.json") {
            true => {
                config.warnings.push(format!("{} is ignored, because {}.", file.subject, file.why))
            }
            false => config.imported.passed_over.push(file),
        }
    }
    let (mut switches, mut for_here) = (Vec::new(), Vec::new());
    for file in found.files {
        config.imported.protected.extend([file.path.clone()].into_iter().chain(file.scripts()));
        if SettingsFile::Imported(file.clone().into())
            .trusted_text(config, home, workspace)
            .is_none()
        {
            continue;
        }
        config.imported.scripts.extend(file.scripts().filter(|_| file.owner == Owner::User));
        let mut converted = file.convert(workspace);
        for hook in &converted.hooks {
            for script in scripts_of(&hook.command, workspace) {
                let is_users = file.owner == Owner::User && is_outside(&script, workspace);
                config.imported.scripts.extend(is_users.then(|| script.clone()));
                config
                    .imported
                    .protected
                    .extend((hook.on == HookEvent::BeforeTool).then_some(script));
            }
        }
        match file.owner {
            Owner::User | Owner::Project => add_converted(config, converted),
            Owner::UserHere => {
                start_in_project(&mut converted, workspace);
                for_here.push(converted)
            }
        }
        config.imported.excluded_instructions.extend_from_slice(&file.switches.instructions);
        switches.push((file.name, file.switches));
    }
    let path = SettingsFile::Servers.path(workspace);
    config.imported.protected.extend(path.is_file().then(|| path.clone()));
    if let Some(text) = SettingsFile::Servers.trusted_text(config, home, workspace) {
        let mut shared = servers::parse_mcp_json(workspace, &path, &text)?;
        for (name, server) in &mut shared.servers {
            if switches.iter().any(|(_, it)| it.servers.contains(name)) {
                server.enabled = Some(false);
            }
        }
        add_converted(config, shared);
    }
    for_here.into_iter().for_each(|converted| add_converted(config, converted));
    let confined = config.mcp.values().filter(|it| it.wants_sandbox() && it.enabled != Some(false));
    config
        .imported
        .scripts
        .extend(confined.filter_map(|it| script_outside(&it.command, workspace)));
    drop_disabled_hooks(config, &switches);
    Ok(())
}

/// Whoever names a file of this very project means to run the project's code.
fn start_in_project(converted: &mut Converted, workspace: &Path) {
    for server in converted.servers.values_mut().filter(|it| it.runs_file_of(workspace)) {
        server.cwd.get_or_insert_with(|| ".".into());
    }
}

/// `switches` are those of each trusted file, with its name.
fn drop_disabled_hooks(config: &mut Config, switches: &[(String, Switches)]) {
    config.hooks.retain(|hook| {
        let Some(hook) = &hook.import else { return true };
        let Some((file, _)) = switches.iter().find(|(_, it)| it.turns_off(hook)) else {
            return true;
        };
        let subject = format!("a {} hook in {}", hook.event, hook.file);
        let why = format!("{file} turns it off");
        config.imported.passed_over.push(PassedOver { subject, why });
        false
    });
}

/// The scripts that a hook's command line names.
fn scripts_of(command: &str, workspace: &Path) -> Vec<PathBuf> {
    let (project, user) = (workspace.to_string_lossy(), std::env::home_dir().unwrap_or_default());
    let locate = |mut word: String| {
        let values = PROJECT_VARIABLES.map(|name| (name, project.clone()));
        for (name, value) in values.into_iter().chain([("HOME", user.to_string_lossy())]) {
            word =
                word.replace(&format!("${{{name}}}"), &value).replace(&format!("${name}"), &value);
        }
        let word = word.trim_end_matches(';');
        word.strip_prefix("~/").map_or_else(|| workspace.join(word), |rest| user.join(rest))
    };
    let words = shlex::split(command).into_iter().flatten().map(locate);
    // The program itself needs no ending.
    let scripts = words.enumerate().filter(|(index, it)| *index == 0 || is_script(it));
    scripts.map(|(_, it)| it).filter(|it| it.is_file()).collect()
}

/// The script that `command` has an interpreter run, if it names one outside the workspace.
fn script_outside(command: &[String], workspace: &Path) -> Option<PathBuf> {
    let named = Path::new(command.iter().skip(1).find(|word| !word.starts_with('-'))?);
    let script = named.canonicalize().ok().filter(|it| named.is_absolute() && it.is_file())?;
    (is_script(&script) && is_outside(named, workspace)).then_some(script)
}

/// False also by way of a link in the workspace, which is the agent's to point anywhere.
fn is_outside(path: &Path, workspace: &Path) -> bool {
    path.ancestors().all(|it| !it.canonicalize().is_ok_and(|it| it.starts_with(workspace)))
}

fn add_converted(
    config: &mut Config,
    Converted { hooks, servers, passed_over, warnings }: Converted,
) {
    config.hooks.extend(hooks);
    config.warnings.extend(warnings);
    config.mcp.extend(servers);
    config.imported.passed_over.extend(passed_over);
}
