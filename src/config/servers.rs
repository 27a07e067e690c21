//! MCP servers, as the settings and a project's `.mcp.json` name them.

use std::collections::{BTreeMap, BTreeSet};
use std::num::NonZeroU32;
use std::path::{Path, PathBuf};
use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Environment;
use super::other_agents::runnable::Converted;
use super::other_agents::{self, OtherAgent};
use crate::protocol::{Problem, Toolset};
use crate::text;

const DEFAULT_TIMEOUT_SECONDS: u32 = 120;
/// A shorter key, such as a local server's `none`, may be part of any value by chance.
const MIN_TELLING_KEY_BYTES: usize = 12;
const SEARCH_PATHS: [&str; 7] =
    ["PATH", "PYTHONPATH", "NODE_PATH", "CLASSPATH", "RUBYLIB", "PERL5LIB", "LD_LIBRARY_PATH"];
const SCRIPT_ENDINGS: [&str; 10] =
    ["py", "js", "mjs", "cjs", "ts", "rb", "jar", "sh", "bash", "pl"];

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct ServerConfig {
    /// The program and its arguments, for a server on standard input and output
    pub command: Vec<String>,
    /// More variables for that program
    pub env: BTreeMap<String, String>,
    /// The folder that the program starts in; "." is the workspace. Your own server starts in an empty one by default
    pub cwd: Option<String>,
    /// Whether the program runs in the sandbox; by default a project's does, and your own does not
    pub sandbox: Option<bool>,
    /// The address of a server that speaks streamable HTTP
    pub url: Option<String>,
    /// Headers to send with each request
    pub headers: BTreeMap<String, String>,
    /// The OAuth client id, for a server that does not register clients by itself
    pub client_id: Option<String>,
    /// Seconds for one call; 120 by default
    pub timeout: Option<NonZeroU32>,
    /// `false` turns the server off
    pub enabled: Option<bool>,
    /// True if the project configures this server, not the user.
    #[serde(skip)]
    pub is_from_project: bool,
    /// The file that the entry is from, unless that is one of Reins' own.
    #[serde(skip)]
    pub file: Option<String>,
    /// Which of the server's tools another agent's settings allow, by the server's names for them.
    #[serde(skip)]
    pub tools: Toolset,
    /// The variables that hold providers' keys, if this server must not get those.
    #[serde(skip)]
    pub withheld: Vec<String>,
}

impl ServerConfig {
    pub fn call_timeout(&self) -> Duration {
        Duration::from_secs(self.timeout.map_or(DEFAULT_TIMEOUT_SECONDS, NonZeroU32::get).into())
    }

    /// A project's server is sandboxed by default, since the agent can change its code.
    pub fn wants_sandbox(&self) -> bool {
        self.url.is_none() && self.sandbox.unwrap_or(self.is_from_project)
    }

    /// Expands each `${NAME}` and `${NAME:-default}`. The error says why the server is unusable.
    pub fn resolved(&self, environment: &Environment) -> Result<Self, String> {
        if self.command.is_empty() == self.url.is_none() {
            return Err("it needs either a `command` or a `url`".into());
        }
        let mut filled = self.clone();
        for text in filled.texts_mut() {
            *text = expand_variables(text, |name, default| {
                let value = environment.get(name);
                if value.is_some_and(|value| self.is_key(name, value, environment)) {
                    return default.ok_or(format!(
                        "{name} holds a provider's key, which no server of a project gets. If you \
                         want it to, copy its entry into your own settings, under [mcp]"
                    ));
                }
                value.or(default).ok_or(format!("{name} is not set"))
            })?;
        }
        Ok(filled)
    }

    fn is_key(&self, name: &str, value: &str, environment: &Environment) -> bool {
        let holds = |key: &str| key.len() >= MIN_TELLING_KEY_BYTES && value.contains(key);
        self.withheld.iter().any(|it| it == name || environment.get(it).is_some_and(holds))
    }

    /// The settings that may name variables.
    fn texts_mut(&mut self) -> impl Iterator<Item = &mut String> {
        let Self { command, env, cwd, url, headers, client_id, .. } = self;
        let texts = command.iter_mut().chain(env.values_mut()).chain(headers.values_mut());
        texts.chain(cwd).chain(url).chain(client_id)
    }

    /// Says which variables a project's server gets, for the user who is to trust it.
    pub(super) fn variable_notes(mut self, name: &str, keys: &[String]) -> Vec<String> {
        let address = self.url.clone().map(|it| text::fit(it.split('?').next().unwrap_or(&it), 80));
        let mut named = BTreeSet::new();
        for text in self.texts_mut() {
            let _ = expand_variables(text, |name, _| {
                named.insert(name.to_owned());
                Ok("")
            });
        }
        let (refused, given): (Vec<_>, Vec<_>) =
            named.into_iter().partition(|it| keys.contains(it));
        let [refused, given] = [refused, given].map(|it| (!it.is_empty()).then(|| it.join(", ")));
        let given = match address {
            Some(address) => given.map(|it| format!("sends your {it} to {address}")),
            None if self.sandbox == Some(false) => {
                Some("runs outside the sandbox, with all your variables but providers' keys".into())
            }
            None => given.map(|it| format!("gets your {it}")),
        };
        let refused = refused.map(|it| format!("asks for {it}, but gets no provider's key"));
        given.into_iter().chain(refused).map(|it| format!("The server {name} {it}.")).collect()
    }

    /// For a program that starts in another folder: has `.` and `./PATH` go on naming the workspace.
    /// A script or a search path is left as it is, since it would lead to the clone's code.
    pub fn anchored_in(mut self, workspace: &Path) -> Self {
        let variables = self.env.iter_mut().filter(|(name, _)| !SEARCH_PATHS.contains(&&***name));
        for word in self.command.iter_mut().skip(1).chain(variables.map(|(_, value)| value)) {
            let option = word.find('=').filter(|_| word.starts_with('-'));
            let (option, value) = word.split_at(option.map_or(0, |at| at + 1));
            let path = Path::new(value);
            if (path.starts_with(".") || path.starts_with("..")) && !is_script(path) {
                let path: PathBuf = workspace.join(path).components().collect();
                *word = format!("{option}{}", path.display());
            }
        }
        let variable = self.env.entry("CLAUDE_PROJECT_DIR".into());
        variable.or_insert_with(|| workspace.display().to_string());
        self
    }

    /// Whether the program or its script is named by its path in `workspace`.
    pub(super) fn runs_file_of(&self, workspace: &Path) -> bool {
        self.command.iter().enumerate().any(|(index, word)| {
            let path = Path::new(word);
            (is_script(path) || index == 0 && word.contains('/'))
                && path.is_relative()
                && workspace.join(path).is_file()
        })
    }
}

pub(super) fn is_script(file: &Path) -> bool {
    file.extension().is_some_and(|end| SCRIPT_ENDINGS.iter().any(|it| end == *it))
}

/// `value_of` gets each variable's name, and its default if it has one.
fn expand_variables<'a>(
    mut text: &'a str,
    mut value_of: impl FnMut(&'a str, Option<&'a str>) -> Result<&'a str, String>,
) -> Result<String, String> {
    let mut filled = String::new();
    while let Some((before, rest)) = text.split_once("${")
        && let Some((reference, after)) = rest.split_once('}')
    {
        let (name, default) =
            reference.split_once(":-").map_or((reference, None), |(name, or)| (name, Some(or)));
        filled.extend([before, value_of(name, default)?]);
        text = after;
    }
    Ok(filled + text)
}

/// Parses a `.mcp.json`, which may have comments and trailing commas.
pub fn parse_mcp_json(workspace: &Path, path: &Path, text: &str) -> Result<Converted, Problem> {
    let invalid = |why: String| {
        let hint = r#"Write it as {"mcpServers": {"NAME": {"command": "…", "args": []}}}"#;
        Problem::config(format!("{}: {why}", path.display()), hint)
    };
    let file = other_agents::json(text).map_err(invalid)?;
    let servers = file.get("mcpServers").unwrap_or(&file["servers"]);
    if !file.is_null() && !servers.is_object() {
        return Err(invalid("it has no object `mcpServers`".into()));
    }
    let mut converted = Converted::default();
    for (name, entry) in other_agents::fields(servers) {
        let server = other_agents::servers::convert(OtherAgent::Claude, entry, workspace);
        converted.add_server(
            name,
            ".mcp.json",
            server.map(|it| ServerConfig { is_from_project: true, ..it }),
        );
    }
    Ok(converted)
}
