//! The `grep` and `glob` tools.

use std::io;
use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet};
use grep_matcher::Matcher;
use grep_regex::{RegexMatcher, RegexMatcherBuilder};
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder, sinks};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use crate::policy::FileAction;
use crate::protocol::CallResult;
use crate::text;
use crate::workspace::{Bounds, Document, MAX_FILE_BYTES, Workspace};

const MAX_MATCHES: usize = 150;
const MAX_FILES: usize = 400;
const AROUND_MATCH: usize = 150;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Search {
    pattern: String,
    /// Where to look; the whole workspace by default
    pub path: Option<String>,
}

impl Search {
    pub fn grep(
        &self,
        workspace: &Workspace,
        cancel: &CancellationToken,
    ) -> Result<CallResult, String> {
        let mut builder = RegexMatcherBuilder::new();
        let matcher =
            builder.multi_line(true).crlf(true).line_terminator(Some(b'\n')).build(&self.pattern);
        let matcher = matcher.map_err(|error| invalid("regular expression", &error))?;
        let mut searcher = SearcherBuilder::new()
            .binary_detection(BinaryDetection::quit(0))
            .heap_limit(Some(MAX_FILE_BYTES as usize))
            .build();
        let (mut found, mut skipped) = (Vec::new(), Vec::new());
        let bounds = workspace.bounds();
        let entries = workspace.walk(&self.start(workspace, &bounds)?, &bounds);
        let is_allowed =
            |file: &Path| bounds.imported.forbids(FileAction::Read, file, false).is_none();
        for entry in entries.filter(|entry| !entry.path_is_symlink() && is_allowed(entry.path())) {
            if found.len() > MAX_MATCHES || cancel.is_cancelled() {
                break;
            }
            let name = workspace.name(entry.path());
            let report = |number: u64, line: &str| {
                found.push(format!("{name}:{number}:{}", excerpt(&matcher, line.trim_end())));
                Ok(found.len() <= MAX_MATCHES)
            };
            if search_file(&mut searcher, &matcher, entry.path(), &bounds, report).is_err() {
                skipped.push(name);
            }
        }
        let mut result = listing(found, MAX_MATCHES, "match");
        if !skipped.is_empty() {
            let names = text::some_of(&skipped, 5);
            result.output +=
                &format!("\n[Not searched, being unreadable or one huge line: {names}]");
        }
        Ok(result)
    }

    pub fn glob(
        &self,
        workspace: &Workspace,
        cancel: &CancellationToken,
    ) -> Result<CallResult, String> {
        let bounds = workspace.bounds();
        let start = self.start(workspace, &bounds)?;
        let pattern = self.pattern.strip_prefix(&format!("{}/", start.display()));
        // As in a `.gitignore`, a pattern without a slash matches at any depth.
        let pattern = match pattern {
            Some(relative) => relative.to_owned(),
            None if self.pattern.contains('/') => self.pattern.trim_start_matches("./").to_owned(),
            None => format!("**/{}", self.pattern),
        };
        let glob = GlobBuilder::new(&pattern).literal_separator(true).build();
        let set = glob.and_then(|glob| GlobSet::new([glob]));
        let set = set.map_err(|error| invalid("pattern", &error))?;
        let found = workspace
            .walk(&start, &bounds)
            .take_while(|_| !cancel.is_cancelled())
            .filter(|entry| entry.path().strip_prefix(&start).is_ok_and(|path| set.is_match(path)))
            .map(|entry| workspace.name(entry.path()));
        Ok(listing(found.take(MAX_FILES + 1).collect(), MAX_FILES, "file"))
    }

    fn start(&self, workspace: &Workspace, bounds: &Bounds) -> Result<PathBuf, String> {
        let raw = self.path.as_deref().unwrap_or(".");
        let start = workspace.resolve(raw, bounds)?;
        if start.exists() { Ok(start) } else { Err(format!("There is no file or folder {raw}.")) }
    }
}

fn search_file(
    searcher: &mut Searcher,
    matcher: &RegexMatcher,
    path: &Path,
    bounds: &Bounds,
    report: impl FnMut(u64, &str) -> io::Result<bool>,
) -> io::Result<()> {
    let sink = sinks::Lossy(report);
    let Ok(Some(bytes)) = bounds.load(path) else {
        return searcher.search_file(matcher, &bounds.open(path)?, sink);
    };
    if str::from_utf8(&bytes).is_ok_and(|text| !text.contains(['\0', '\r'])) {
        return searcher.search_slice(matcher, &bytes, sink);
    }
    let document = Document::of_file(path, &bytes);
    searcher.search_slice(matcher, document.as_ref().map_or("", Document::text).as_bytes(), sink)
}

fn excerpt(matcher: &RegexMatcher, line: &str) -> String {
    let at = matcher.find(line.as_bytes()).ok().flatten().map_or(0, |found| found.start());
    let start = line.floor_char_boundary(at.saturating_sub(AROUND_MATCH));
    let lead = if start > 0 { "…" } else { "" };
    format!("{lead}{}", text::clip(&line[start..], 2 * AROUND_MATCH))
}

fn listing(mut found: Vec<String>, limit: usize, noun: &str) -> CallResult {
    let summary = text::count(found.len().min(limit), noun);
    if found.len() <= limit {
        let output =
            if found.is_empty() { "Nothing matches.".to_owned() } else { found.join("\n") };
        return CallResult::done(summary, output);
    }
    found.truncate(limit);
    let output = format!("{}\n[There are more. Narrow the pattern or the path.]", found.join("\n"));
    CallResult::done(format!("over {summary}"), output)
}

/// Clips the error, which quotes the whole pattern.
fn invalid(what: &str, error: &impl ToString) -> String {
    format!("Invalid {what}: {}", text::clip(&error.to_string(), 1_000))
}
