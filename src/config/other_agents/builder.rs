//! Collects the rules of another agent's file into a `RuleFile`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use ignore::gitignore::Gitignore;
use regex::Regex;
use unicode_normalization::UnicodeNormalization;

use super::SearchPaths;
use crate::policy::{CommandRule, FileAction, RuleFile};
use crate::protocol::WEB_SEARCH;
use crate::text;

pub struct RuleBuilder<'a> {
    pub search: &'a SearchPaths<'a>,
    pub file: RuleFile,
    errors: Vec<String>,
}

impl<'a> RuleBuilder<'a> {
    pub fn new(path: &Path, search: &'a SearchPaths<'a>) -> Self {
        let file = RuleFile {
            path: path.to_owned(),
            reads: Gitignore::empty(),
            edits: Gitignore::empty(),
            reopens: false,
            read_patterns: Vec::new(),
            edit_patterns: Vec::new(),
            unreadable: Vec::new(),
            partly_unreadable: Vec::new(),
            hosts: Vec::new(),
            commands: Vec::new(),
            tools: Vec::new(),
        };
        Self { search, file, errors: Vec::new() }
    }

    /// Adds `pattern` as a line of a `.gitignore` in `folder`.
    pub fn ignore_line(&mut self, action: FileAction, folder: &Path, pattern: &str, denies: bool) {
        let is_unanchored = !pattern.trim_end_matches('/').contains('/');
        let pattern = if is_unanchored { format!("**/{pattern}") } else { pattern.to_owned() };
        self.below(action, folder, &pattern, denies);
    }

    /// Adds a pattern that starts at the root, at `~`, or else at the workspace.
    pub fn path(&mut self, action: FileAction, pattern: &str, denies: bool) {
        let SearchPaths { workspace, user, .. } = self.search;
        match ["~/", "$HOME/"].iter().find_map(|home| pattern.strip_prefix(home)) {
            Some(rest) => self.below(action, user, rest, denies),
            None if pattern.starts_with('/') => self.below(action, Path::new("/"), pattern, denies),
            None => self.below(action, workspace, pattern, denies),
        }
    }

    pub fn below(&mut self, action: FileAction, folder: &Path, pattern: &str, denies: bool) {
        let (mut start, mut parts) = (folder.to_owned(), pattern.split('/').peekable());
        while let Some(part) = parts.next_if(|part| !part.contains(['*', '?', '[', '{', '\\'])) {
            if part == ".." { _ = start.pop() } else { start.push(part) }
        }
        let start: PathBuf = start.canonicalize().unwrap_or(start).components().collect();
        let rest: String = parts.flat_map(|part| ["/", part]).collect();
        let is_whole = ["", "/**", "/*", "/**/*"].contains(&&*rest);
        let SearchPaths { workspace, user, .. } = self.search;
        let is_ancestor =
            start != *workspace && (workspace.starts_with(&start) || user.starts_with(&start));
        if is_ancestor && is_whole {
            // A rule on all of a parent folder would block the workspace and the toolchains, which
            // it is not meant to. The sandbox closes the rest of that folder anyway.
            return;
        } else if action == FileAction::Read
            && denies
            && !is_ancestor
            && !self.search.project().any(|it| start.starts_with(it))
        {
            let file = &mut self.file;
            if is_whole { &mut file.unreadable } else { &mut file.partly_unreadable }
                .push(start.clone());
        }
        let start = text::glob_literal(start.to_string_lossy().trim_end_matches('/'));
        let line = format!("{}{start}{rest}", if denies { "" } else { "!" });
        // macOS may decompose accented letters, in the rule or in the file's name.
        let forms = BTreeSet::from([line.nfc().collect(), line.nfd().collect(), line]);
        match action {
            FileAction::Read => self.file.read_patterns.extend(forms),
            FileAction::Edit => self.file.edit_patterns.extend(forms),
        }
    }

    /// Adds a command rule. `*` is any text and `?` one character; `git push *` covers `git push`.
    pub fn command(&mut self, wildcard: &str, denies: bool) {
        let start = wildcard.strip_suffix(" *");
        let body =
            regex::escape(start.unwrap_or(wildcard)).replace(r"\*", ".*").replace(r"\?", ".");
        let pattern = format!("{body}{}$", if start.is_some() { "( .*)?" } else { "" });
        self.command_matching(wildcard, &pattern, start, denies);
    }

    /// Adds a command rule whose regular expression must match from the command's start.
    pub fn command_matching(
        &mut self,
        text: &str,
        pattern: &str,
        start: Option<&str>,
        denies: bool,
    ) {
        let prefix = start.and_then(|words| words.to_owned().try_into().ok());
        match Regex::new(&format!("(?s)^(?:{pattern})")) {
            Ok(pattern) => self.file.commands.push(CommandRule {
                text: text.to_owned(),
                pattern,
                prefix,
                denies,
            }),
            Err(_) => self.errors.push(format!("{text:?} is not a pattern that Reins can read")),
        }
    }

    /// Forbids web searches, or lifts this file's earlier rule against them.
    pub fn web_search(&mut self, denies: bool) {
        self.file.tools.retain(|tool| tool != WEB_SEARCH);
        self.file.tools.extend(denies.then(|| WEB_SEARCH.to_owned()));
    }

    /// Returns the rules, unless none forbids anything, and the errors in unusable ones.
    pub fn finish(mut self) -> (Option<RuleFile>, Vec<String>) {
        self.errors.extend(self.file.compile());
        let forbids = self.file.reads.num_ignores() + self.file.edits.num_ignores() > 0
            || self.file.commands.iter().any(|rule| rule.denies)
            || !self.file.tools.is_empty()
            || !self.file.hosts.is_empty();
        (forbids.then_some(self.file), self.errors)
    }
}
