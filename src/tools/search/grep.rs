//! The `grep` tool.

use std::borrow::Cow;
use std::ops::ControlFlow;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use grep_matcher::Matcher;
use grep_regex::RegexMatcherBuilder;
use grep_searcher::{
    BinaryDetection, Searcher, SearcherBuilder, Sink, SinkContext, SinkContextKind, SinkMatch,
};
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::engine::{Engine, SearchError};
use super::selection::{Scope, Selection, listed};
use super::{Page, invalid, patterns};
use crate::protocol::CallResult;
use crate::text::{self, Replacer};
use crate::tools::FileContext;
use crate::tools::schema::unlisted;
use crate::workspace::{Bounds, Document, MAX_FILE_BYTES};

const MAX_MATCHES: usize = 150;
const MAX_FILES: usize = 400;
const MAX_CONTEXT: usize = 100;
const MAX_LINES_OF_MATCH: usize = 100;
const AROUND_MATCH: usize = 150;

/// The parts of a pattern in which `\n` matches no line break: `\\n` and `[^\n]`.
static NO_LINE_BREAKS: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\\\\|\[\^(\\.|[^\]])*\]").ok());

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Grep {
    pattern: String,
    /// Where to look; the whole workspace by default
    pub path: Option<String>,
    /// Only these files, such as *.{ts,tsx}
    glob: Option<String>,
    /// Lines around each match
    context: Option<usize>,
    ignore_case: Option<bool>,
    /// Only the names of the files
    files_only: Option<bool>,
    #[schemars(transform = unlisted)]
    before: Option<usize>,
    #[schemars(transform = unlisted)]
    after: Option<usize>,
    #[schemars(transform = unlisted)]
    count: Option<bool>,
    #[schemars(transform = unlisted)]
    literal: Option<bool>,
    #[schemars(transform = unlisted)]
    multiline: Option<bool>,
    #[schemars(transform = unlisted)]
    r#type: Option<String>,
    #[schemars(transform = unlisted)]
    no_ignore: Option<bool>,
    #[schemars(transform = unlisted)]
    offset: Option<usize>,
    #[schemars(transform = unlisted)]
    limit: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
enum Output {
    Lines,
    Names,
    Counts,
}

/// Another way to read a pattern, which is tried for as long as nothing has matched.
struct Reading {
    matcher: Engine,
    advice: &'static str,
    found_in: Option<String>,
}

/// One search, from file to file.
struct Search<'a> {
    matcher: &'a Engine,
    masks: Arc<Replacer>,
    output: Output,
    has_context: bool,
    page: Page,
    other_readings: Vec<Reading>,
    binaries: Vec<String>,
    huge_binaries: Vec<String>,
    given_up: Vec<String>,
    /// The file in hand, how many matches it has had, and its last line that is shown.
    name: String,
    matches: usize,
    last_shown: Option<u64>,
    /// The lines before a match that may not be on the page.
    lead: Vec<(u64, String)>,
}

impl Grep {
    pub fn run(
        &self,
        files: &FileContext,
        cancel: &CancellationToken,
    ) -> Result<CallResult, String> {
        let (is_literal, ignores_case) =
            (self.literal == Some(true), self.ignore_case == Some(true));
        // Models forget to escape `(` and `{`.
        let (matcher, mistake) = match self.matcher(&self.pattern, is_literal, ignores_case, cancel)
        {
            Ok(matcher) => (matcher, None),
            Err(mistake) => {
                (self.matcher(&self.pattern, true, ignores_case, cancel)?, Some(mistake))
            }
        };
        let scope = Scope {
            path: self.path.as_deref(),
            patterns: self.glob.as_deref().map(patterns::split).unwrap_or_default(),
            language: self.r#type.as_deref(),
            ignores_case: false,
            includes_ignored: self.no_ignore == Some(true),
        };
        let bounds = files.workspace.bounds();
        let mut selection = Selection::new(scope, &files.workspace, &bounds)?;
        let (mut search, mut searcher) = self.prepare(&matcher, files, cancel);
        let mut searched = 0;
        selection.for_each(cancel, |path, name, omitted| {
            searched += 1;
            if path.is_symlink() {
                omitted.links.push(name);
            } else if !path.is_file() {
                omitted.unreadable.push(name);
            } else {
                match search.file(&mut searcher, path, name.clone(), &bounds) {
                    Ok(()) => {}
                    Err(SearchError::Unreadable) => omitted.unreadable.push(name),
                    Err(SearchError::GaveUp) => search.given_up.push(name),
                }
            }
            if search.page.is_cut { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;

        let mut remarks = match mistake {
            Some(mistake) if !search.page.has_matched() => {
                return Err(format!("{mistake}\nAs plain text it matches nothing either."));
            }
            Some(_) => vec!["That is no valid regular expression, so it was taken as text.".into()],
            None if searched == 0 => vec!["No file was there to search.".into()],
            None => Vec::new(),
        };
        if let (0, Some(filter)) = (searched, self.glob.as_ref().or(self.r#type.as_ref())) {
            remarks = vec![format!("No file passes the filter {}.", text::clip(filter, 200))];
        }
        if [self.context, self.before, self.after].iter().flatten().any(|it| *it > MAX_CONTEXT) {
            remarks.push(format!("context is at most {MAX_CONTEXT} lines. Use read for more."));
        }
        remarks.extend(search.remarks());
        remarks.extend(selection.omitted.into_remarks(search.page.has_matched()));
        Ok(search.page.into_result(remarks))
    }

    fn spans_lines(&self) -> bool {
        let has_escape = |rest: Cow<'_, str>| rest.contains(r"\n");
        let matches_break = NO_LINE_BREAKS.as_ref().map(|it| it.replace_all(&self.pattern, ""));
        self.multiline == Some(true)
            || self.pattern.contains('\n')
            || self.literal != Some(true) && matches_break.is_some_and(has_escape)
    }

    fn matcher(
        &self,
        pattern: &str,
        is_literal: bool,
        ignores_case: bool,
        cancel: &CancellationToken,
    ) -> Result<Engine, String> {
        let mut builder = self.builder(is_literal, ignores_case);
        builder.line_terminator((!self.spans_lines()).then_some(b'\n'));
        builder.build(pattern).map(Engine::Linear).or_else(|error| {
            let dot_spans_lines = self.multiline == Some(true);
            match Engine::backtracking(pattern, ignores_case, dot_spans_lines, cancel)
                .filter(|_| !is_literal)
            {
                Some(built) => built.map_err(|error| invalid("regular expression", &error)),
                None => Err(invalid("regular expression", &error)),
            }
        })
    }

    fn builder(&self, is_literal: bool, ignores_case: bool) -> RegexMatcherBuilder {
        let mut builder = RegexMatcherBuilder::new();
        builder.multi_line(true).crlf(true).dot_matches_new_line(self.multiline == Some(true));
        builder.fixed_strings(is_literal).case_insensitive(ignores_case);
        builder
    }

    fn other_readings(&self, cancel: &CancellationToken) -> Vec<Reading> {
        let (pattern, ignores_case) = (&*self.pattern, self.ignore_case == Some(true));
        let is_literal = self.literal == Some(true);
        let is_special = !is_literal && pattern.contains(|c| r"\()[]{}$^*+?|".contains(c));
        let extended = pattern.replace(r"\|", "|");
        let readings = [
            (extended != pattern, &*extended, false, ignores_case, r"With | for \|"),
            (is_special, pattern, true, ignores_case, "With its special characters escaped"),
            (!ignores_case, pattern, is_literal, true, "With ignore_case"),
        ];
        let reading = |(applies, pattern, is_literal, ignores_case, advice): (bool, _, _, _, _)| {
            let matcher =
                applies.then(|| self.matcher(pattern, is_literal, ignores_case, cancel))?.ok()?;
            Some(Reading { matcher, advice, found_in: None })
        };
        let may_span = !self.spans_lines() && [r"\s", "(?s"].iter().any(|it| pattern.contains(it));
        let spanning = may_span.then(|| {
            self.builder(is_literal, ignores_case).line_terminator(None).build(pattern).ok()
        });
        let spanning = spanning.flatten().map(|matcher| Reading {
            matcher: Engine::Linear(matcher),
            advice: "With multiline",
            found_in: None,
        });
        readings.into_iter().filter_map(reading).chain(spanning).collect()
    }

    fn prepare<'a>(
        &self,
        matcher: &'a Engine,
        files: &FileContext,
        cancel: &CancellationToken,
    ) -> (Search<'a>, Searcher) {
        let (output, noun, most) = match (self.count, self.files_only) {
            (Some(true), _) => (Output::Counts, "file", MAX_FILES),
            (_, Some(true)) => (Output::Names, "file", MAX_FILES),
            _ => (Output::Lines, "match", MAX_MATCHES),
        };
        let [before, after] = [self.before, self.after].map(|lines| {
            let lines = lines.filter(|it| *it > 0).or(self.context);
            lines.filter(|_| output == Output::Lines).unwrap_or(0).min(MAX_CONTEXT)
        });
        let searcher = SearcherBuilder::new()
            .binary_detection(BinaryDetection::quit(0))
            .heap_limit(Some(MAX_FILE_BYTES as usize))
            .multi_line(self.spans_lines())
            .before_context(before)
            .after_context(after)
            .build();
        let search = Search {
            matcher,
            masks: files.masks.current(),
            output,
            has_context: before + after > 0,
            page: Page::new(noun, self.offset, self.limit, most),
            other_readings: self.other_readings(cancel),
            binaries: Vec::new(),
            huge_binaries: Vec::new(),
            given_up: Vec::new(),
            name: String::new(),
            matches: 0,
            last_shown: None,
            lead: Vec::new(),
        };
        (search, searcher)
    }
}

impl Search<'_> {
    fn file(
        &mut self,
        searcher: &mut Searcher,
        path: &Path,
        name: String,
        bounds: &Bounds,
    ) -> Result<(), SearchError> {
        (self.name, self.matches, self.last_shown) = (name, 0, None);
        self.lead.clear();
        match bounds.load(path) {
            Ok(Some(bytes)) => self.bytes(searcher, path, &bytes)?,
            _ => {
                let file = bounds.open(path).map_err(|_| SearchError::Unreadable)?;
                searcher.search_file(self.matcher, &file, &mut *self)?
            }
        }
        if self.output != Output::Lines && self.matches > 0 && self.page.admits() {
            let count = (self.output == Output::Counts).then(|| format!(":{}", self.matches));
            self.page.push(&(self.name.clone() + &count.unwrap_or_default()));
        }
        Ok(())
    }

    fn bytes(
        &mut self,
        searcher: &mut Searcher,
        path: &Path,
        bytes: &[u8],
    ) -> Result<(), SearchError> {
        let is_plain = str::from_utf8(bytes).is_ok_and(|text| !text.contains(['\0', '\r']));
        let document = if is_plain { None } else { Document::of_file(path, bytes) };
        let text = match &document {
            Some(document) => document.text().as_bytes(),
            None if is_plain => bytes,
            None => {
                let is_match = self.matcher.is_match(bytes).unwrap_or_default();
                self.binaries.extend(is_match.then(|| self.name.clone()));
                return Ok(());
            }
        };
        searcher.search_slice(self.matcher, text, &mut *self)?;
        let untried = self.other_readings.iter_mut().filter(|it| it.found_in.is_none());
        for reading in untried.filter(|_| self.matches == 0 && !self.page.has_matched()) {
            if reading.matcher.is_match(text).unwrap_or_default() {
                reading.found_in = Some(self.name.clone());
            }
        }
        Ok(())
    }

    fn remarks(&self) -> impl Iterator<Item = String> {
        let mut readings = self.other_readings.iter().filter(|_| !self.page.has_matched());
        let advice = readings.find_map(|it| {
            Some(format!("{} it matches, first in {}.", it.advice, it.found_in.as_ref()?))
        });
        let binaries = listed("Binary files that match, and are not shown", &self.binaries);
        let huge = listed("Not searched, being binary and huge", &self.huge_binaries);
        let slow = "Not searched to the end, as the pattern backtracks too much. Simplify it";
        [advice, binaries, huge, listed(slow, &self.given_up)].into_iter().flatten()
    }

    /// A line as it is shown: cut to the part around its match, if it is long.
    fn excerpt(&self, line: &[u8]) -> String {
        // A cut through a secret would hide it from the masks.
        let line = self.masks.text(String::from_utf8_lossy(line).trim_end());
        let at = self.matcher.find(line.as_bytes()).ok().flatten().map_or(0, |it| it.start());
        let is_long = line.len() > 2 * AROUND_MATCH;
        let start =
            line.floor_char_boundary(if is_long { at.saturating_sub(AROUND_MATCH) } else { 0 });
        let lead = if start > 0 { "…" } else { "" };
        format!("{lead}{}", text::clip(&line[start..], 2 * AROUND_MATCH))
    }

    /// `mark` is `:` for a match and `-` for context, as in grep.
    fn show(&mut self, number: u64, mark: char, line: &str) {
        let is_adjacent = self.last_shown.replace(number).is_some_and(|last| last + 1 == number);
        if self.has_context && !is_adjacent && !self.page.output.is_empty() {
            self.page.push("--");
        }
        self.page.push(&format!("{}{mark}{number}{mark}{line}", self.name));
    }
}

impl Sink for Search<'_> {
    type Error = SearchError;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch<'_>) -> Result<bool, SearchError> {
        self.matches += 1;
        if self.output != Output::Lines {
            return Ok(self.output == Output::Counts);
        }
        let lead = std::mem::take(&mut self.lead);
        if self.page.admits() {
            lead.iter().for_each(|(number, line)| self.show(*number, '-', line));
            let mut lines = (found.line_number().unwrap_or(1)..).zip(found.lines());
            for (number, line) in lines.by_ref().take(MAX_LINES_OF_MATCH) {
                self.show(number, ':', &self.excerpt(line));
            }
            if let rest @ 1.. = lines.count() {
                self.page.push(&format!("[The match has {} more.]", text::count(rest, "line")));
            }
        }
        Ok(!self.page.is_cut)
    }

    fn context(&mut self, _: &Searcher, context: &SinkContext<'_>) -> Result<bool, SearchError> {
        let (number, line) = (context.line_number().unwrap_or(1), self.excerpt(context.bytes()));
        if *context.kind() == SinkContextKind::After && self.last_shown.is_some() {
            self.show(number, '-', &line);
        } else if *context.kind() == SinkContextKind::Before {
            self.lead.push((number, line));
        }
        Ok(true)
    }

    fn binary_data(&mut self, _: &Searcher, _: u64) -> Result<bool, SearchError> {
        self.huge_binaries.push(self.name.clone());
        Ok(false)
    }
}
