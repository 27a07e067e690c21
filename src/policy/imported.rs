//! Deny rules imported from other coding agents' settings. They only tighten, so they need no trust.
//!
//! Each file is judged alone: an exception in one file lifts nothing that another forbids.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::Match;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use regex::Regex;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::line::{ShellLine, Word, program};
use super::rules::Prefix;
use crate::protocol::names_tool;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FileAction {
    Read,
    Edit,
}

/// One file's rules. The last matching rule wins.
#[derive(Debug, Serialize, Deserialize)]
pub struct RuleFile {
    pub path: PathBuf,
    /// `reads` and `edits` match absolute paths without the leading slash.
    #[serde(skip, default = "Gitignore::empty")]
    pub reads: Gitignore,
    #[serde(skip, default = "Gitignore::empty")]
    pub edits: Gitignore,
    /// Whether an exception holds inside a forbidden folder. In a `.gitignore` it does not.
    pub reopens: bool,
    /// The patterns of `reads`, and of `edits`.
    pub read_patterns: Vec<String>,
    pub edit_patterns: Vec<String>,
    /// The absolute paths that may not be read.
    pub unreadable: Vec<PathBuf>,
    /// The folders outside the workspace in which some files may not be read.
    pub partly_unreadable: Vec<PathBuf>,
    /// Commands are judged on the user's machine, so a node is not sent these.
    #[serde(skip)]
    pub commands: Vec<CommandRule>,
    /// Hosts that may not be fetched from. A leading star matches anything.
    pub hosts: Vec<String>,
    /// Denied tools, as patterns for [`names_tool`].
    pub tools: Vec<String>,
}

#[derive(Debug)]
pub struct CommandRule {
    pub text: String,
    /// Matches a command's words, joined by spaces.
    pub pattern: Regex,
    /// The forbidden first words, which also match with options between them.
    pub prefix: Option<Prefix>,
    pub denies: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ImportedRules {
    #[serde(serialize_with = "serialize_files", deserialize_with = "deserialize_files")]
    files: Arc<Vec<RuleFile>>,
    workspace: PathBuf,
    /// The folders of worktrees, each with the one that its files count as being in.
    copies: Vec<(PathBuf, PathBuf)>,
}

fn serialize_files<S: Serializer>(files: &[RuleFile], serializer: S) -> Result<S::Ok, S::Error> {
    files.serialize(serializer)
}

fn deserialize_files<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Arc<Vec<RuleFile>>, D::Error> {
    let mut files = Vec::<RuleFile>::deserialize(deserializer)?;
    files.iter_mut().for_each(|file| drop(file.compile()));
    Ok(files.into())
}

impl ImportedRules {
    pub fn new(files: Vec<RuleFile>, workspace: &Path) -> Self {
        Self { files: files.into(), workspace: workspace.to_owned(), copies: Vec::new() }
    }

    pub fn for_copy(&self, root: &Path) -> Self {
        self.for_copy_of(&self.workspace, root)
    }

    /// The rules where `copy` mirrors `original`, which is the workspace or a folder above it.
    pub fn for_copy_of(&self, original: &Path, copy: &Path) -> Self {
        let mut rules = self.clone();
        rules.copies.insert(0, (copy.to_owned(), original.to_owned()));
        rules
    }

    fn original(&self, path: &Path) -> Option<PathBuf> {
        let mut copies = self.copies.iter();
        copies.find_map(|(copy, original)| Some(original.join(path.strip_prefix(copy).ok()?)))
    }

    pub fn files(&self) -> &[RuleFile] {
        &self.files
    }

    /// The rule file that forbids `action` on `path`, or on a folder above it.
    pub fn forbids(&self, action: FileAction, path: &Path, is_folder: bool) -> Option<&Path> {
        self.files.first()?;
        let moved = self.original(path);
        let path = moved.as_deref().unwrap_or(path);
        let forbids = |file: &&RuleFile| {
            let patterns = file.patterns(action);
            let way = path
                .ancestors()
                .take_while(|it| !patterns.is_empty() && !self.workspace.starts_with(it));
            let mut decisions = way.filter_map(|it| {
                match patterns.matched(it.strip_prefix("/").ok()?, is_folder || it != path) {
                    Match::None => None,
                    found => Some(found.is_ignore()),
                }
            });
            if file.reopens {
                decisions.next() == Some(true)
            } else {
                decisions.any(|denies| denies)
            }
        };
        self.files.iter().find(forbids).map(|file| file.path.as_path())
    }

    /// Whether `folder` is the workspace's root.
    pub fn is_top(&self, folder: Option<&Path>) -> bool {
        folder.is_some_and(|it| self.original(it).as_deref().unwrap_or(it) == self.workspace)
    }

    /// The file that forbids fetching from this host.
    pub fn forbids_host(&self, host: &str) -> Option<&Path> {
        let covers =
            |rule: &String| rule.strip_prefix('*').map_or(rule == host, |end| host.ends_with(end));
        self.files.iter().find(|file| file.hosts.iter().any(covers)).map(|file| file.path.as_path())
    }

    pub fn has_exceptions(&self, action: FileAction) -> bool {
        self.files.iter().any(|file| file.reopens && file.patterns(action).num_whitelists() > 0)
    }

    /// The rule that forbids a part of `line`, and its file.
    pub(super) fn denying(&self, line: &ShellLine) -> Option<(&str, &Path)> {
        self.files.iter().find_map(|file| {
            let last = |part| file.commands.iter().rev().find(|rule| rule.matches(part));
            let written = line.parts.iter().filter_map(|part| last(part));
            // Commands behind a wrapper are guesses, which the rule `*` would always match.
            let guessed =
                line.indirect.iter().filter_map(|part| last(part)).filter(|rule| rule.text != "*");
            Some((&*written.chain(guessed).find(|rule| rule.denies)?.text, &*file.path))
        })
    }

    pub fn denying_tool(&self, tool: &str) -> Option<(&str, &Path)> {
        self.files.iter().find_map(|file| {
            Some((&**file.tools.iter().find(|rule| names_tool(rule, tool))?, &*file.path))
        })
    }
}

impl RuleFile {
    /// Builds `reads` and `edits` from their patterns. Returns the errors in unusable ones.
    pub fn compile(&mut self) -> Vec<String> {
        let mut errors = Vec::new();
        [self.reads, self.edits] = [&self.read_patterns, &self.edit_patterns].map(|lines| {
            let mut globs = GitignoreBuilder::new("");
            errors.extend(
                lines.iter().filter_map(|line| Some(globs.add_line(None, line).err()?.to_string())),
            );
            globs.build().unwrap_or_else(|_| Gitignore::empty())
        });
        errors
    }

    fn patterns(&self, action: FileAction) -> &Gitignore {
        if action == FileAction::Read { &self.reads } else { &self.edits }
    }
}

impl CommandRule {
    fn matches(&self, part: &[Word]) -> bool {
        let arguments: String =
            part.iter().skip(1).flat_map(|word| [" ", word.as_deref().unwrap_or("*")]).collect();
        let with = |name: Option<&str>| {
            self.pattern.is_match(&format!("{}{arguments}", name.unwrap_or("*")))
        };
        let widely = || {
            with(program(part)) || self.prefix.as_ref().is_some_and(|it| it.may_start(part, false))
        };
        with(part.first().and_then(Option::as_deref)) || self.denies && widely()
    }
}
