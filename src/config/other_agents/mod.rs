//! Reads the settings of Claude Code, Codex, Gemini CLI and OpenCode. This file imports their deny
//! rules and ignore files, and `runnable` their hooks and MCP servers.

mod builder;
mod claude;
mod codex;
mod folders;
mod gemini;
mod hooks;
mod instruction_names;
mod opencode;
pub(super) mod runnable;
pub(super) mod servers;
pub(super) mod switches;

use std::path::{Path, PathBuf};

use serde_json::Value;

pub use folders::{OtherAgent, UserFolders};
pub use hooks::{ImportedHook, Occasion, their_names};
pub use instruction_names::InstructionNames;
pub use runnable::{PassedOver, short_name};

use self::builder::RuleBuilder;
use super::{Environment, file};
use crate::policy::ImportedRules;

/// Parses the rules in one file's text. The error says what is wrong with the text.
type RuleParser = fn(&str, &mut RuleBuilder<'_>) -> Result<(), String>;

pub struct SearchPaths<'a> {
    workspace: &'a Path,
    user: PathBuf,
    environment: &'a Environment,
}

impl SearchPaths<'_> {
    /// The workspace, and the folders above it up to the top of its repository.
    fn project(&self) -> impl Iterator<Item = &Path> {
        let top = self.workspace.ancestors().position(|folder| folder.join(".git").exists());
        self.workspace.ancestors().take(top.unwrap_or(0) + 1)
    }

    fn user_folder(&self, agent: OtherAgent) -> PathBuf {
        agent.user_folder(&self.user, self.environment)
    }
}

/// Returns all the rules, and a warning for each file or rule that cannot be used.
pub fn import(workspace: &Path, environment: &Environment) -> (ImportedRules, Vec<String>) {
    let user = std::env::home_dir()
        .and_then(|home| home.canonicalize().ok())
        .unwrap_or_else(|| "/".into());
    let search = SearchPaths { workspace, user, environment };
    let mut sources = [claude::sources, codex::sources, gemini::sources, opencode::sources]
        .map(|of| of(&search))
        .concat();
    let mut known = std::collections::HashSet::new();
    sources.retain(|(path, _)| known.insert(path.clone()));
    let (mut files, mut warnings) = (Vec::new(), Vec::new());
    for (path, parser) in sources {
        let mut builder = RuleBuilder::new(&path, &search);
        let text = file::read(&path).map_err(|problem| problem.message);
        let outcome = text.and_then(|text| text.map_or(Ok(()), |text| parser(&text, &mut builder)));
        let (rules, errors) = builder.finish();
        files.extend(rules);
        warnings.extend(outcome.err().into_iter().chain(errors).map(|why| {
            format!(
                "Some deny rules of {} are not applied: {why}. Correct that file.",
                path.display()
            )
        }));
    }
    (ImportedRules::new(files, workspace), warnings)
}

/// Parses JSON with comments and trailing commas.
pub fn json(text: &str) -> Result<Value, String> {
    jsonc_parser::parse_to_serde_value(text, &Default::default()).map_err(|error| error.to_string())
}

fn toml(text: &str) -> Result<Value, String> {
    toml::from_str(text).map_err(|error| error.message().to_owned())
}

/// The strings in a value that is one string or a list of them.
pub fn strings(value: &Value) -> impl Iterator<Item = &str> {
    let list = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    list.iter().filter_map(Value::as_str)
}

pub(super) fn fields(value: &Value) -> impl Iterator<Item = (&String, &Value)> {
    value.as_object().into_iter().flatten()
}

/// Splits `Bash(git push)` into `Bash` and `git push`.
fn tool_and_argument(rule: &str) -> (&str, Option<&str>) {
    let parts = rule.trim().strip_suffix(')').and_then(|rest| rest.split_once('('));
    parts.map_or((rule.trim(), None), |(tool, argument)| (tool, Some(argument)))
}

fn files_in(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let all = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files: Vec<_> =
        all.filter(|it| it.extension().is_some_and(|end| end == extension)).collect();
    files.sort();
    files
}

fn parsed_by(
    parser: RuleParser,
    paths: impl IntoIterator<Item = PathBuf>,
) -> Vec<(PathBuf, RuleParser)> {
    paths.into_iter().map(|path| (path, parser)).collect()
}
