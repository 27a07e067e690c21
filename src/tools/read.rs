//! The `read` tool. Its memory and its output are bounded, whatever the file.

use std::fmt::Write as _;
use std::fs;
use std::io::{self, BufRead, BufReader, Read as _};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use rustix::fs::{Dir, OFlags};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::FileContext;
use crate::picture::{self, PreparedImage};
use crate::protocol::{CallResult, Image, LineSet};
use crate::text::{self, Charset};
use crate::workspace::{Bounds, Document, MAX_FILE_BYTES, declared_charset, nofollow};

const MAX_LINES: usize = 2_000;
const MAX_OUTPUT_BYTES: usize = 50_000;
const MAX_LINE_BYTES: usize = 2_000;
const MAX_ENTRIES: usize = 500;

pub(super) const GUESSED: &str = "That encoding is a guess, as the file is not valid UTF-8. If it is \
    wrong, name the right one in .gitattributes, as in `*.txt encoding=utf-8`.";
pub(super) const IF_UTF16: &str =
    "If it is UTF-16 text, say so in .gitattributes, as in `*.rc encoding=utf-16le`.";

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Read {
    pub path: String,
    /// First line, from 1
    pub offset: Option<isize>,
    /// Number of lines
    pub limit: Option<usize>,
}

impl Read {
    pub fn run(&self, files: &FileContext) -> Result<CallResult, String> {
        let bounds = files.workspace.bounds();
        let path = files.workspace.resolve(&self.path, &bounds)?;
        self.read(&path, files, &bounds).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => {
                format!("There is no file {}.{}", self.path, similar_name(&path))
            }
            _ => format!("Cannot read {}: {error}.", self.path),
        })
    }

    fn read(&self, path: &Path, files: &FileContext, bounds: &Bounds) -> io::Result<CallResult> {
        let metadata = fs::metadata(path)?;
        let binary = || {
            io::Error::other(format!(
                "it is a binary file of {}. {}",
                text::size(metadata.len()),
                IF_UTF16.trim_end_matches('.')
            ))
        };
        if metadata.is_dir() {
            return self.list(path);
        }
        let mut file = BufReader::new(bounds.open(path)?);
        if picture::is_image(path, file.fill_buf()?) {
            let shown = picture::read(file).and_then(|bytes| files.show_image(&self.path, &bytes));
            return shown.map_err(io::Error::other);
        }
        if metadata.len() > MAX_FILE_BYTES {
            if self.offset.is_some_and(isize::is_negative) {
                return Err(io::Error::other(
                    "it is too large to count back from its end. Use tail",
                ));
            }
            let charset =
                Charset::of_start(file.fill_buf()?, declared_charset(path)).ok_or_else(binary)?;
            let decoded =
                DecodeReaderBytesBuilder::new().encoding(Some(charset.encoding)).build(file);
            return Ok(self.numbered(BufReader::new(decoded), 0, &text::size(metadata.len()))?.0);
        }
        let bytes = bounds.load(path)?.ok_or(io::ErrorKind::NotFound)?;
        let document = Document::of_file(path, &bytes).ok_or_else(binary)?;
        let lines = document.text().lines().count();
        let (mut result, shown) =
            self.numbered(document.text().as_bytes(), lines, &text::count(lines, "line"))?;
        if document.charset().is_guessed() {
            let _ = write!(result.output, "\n[Read as {}. {GUESSED}]", document.charset().name());
        }
        let mut unread: LineSet = (0..lines).filter(|line| !shown.contains(*line)).collect();
        // A partial read marks the file as seen, so report changes outside the part shown.
        if !unread.ranges().is_empty() {
            let (changes, is_complete) = files.read_state(path, &bytes).describe_changes();
            result.output += &changes;
            unread = unread.intersection(&files.unread_lines(path, &bytes, is_complete));
        }
        files.remember(&mut result, path, &bytes, unread);
        Ok(result)
    }

    /// The first line or name to show, counted from 1, and how many. A negative offset counts back
    /// from `total`.
    fn range(&self, most: usize, total: usize) -> (usize, usize) {
        let limit = self.limit.filter(|limit| *limit > 0).unwrap_or(most);
        let offset = self.offset.unwrap_or(1);
        let first = usize::try_from(offset).unwrap_or((total + 1).saturating_add_signed(offset));
        (first.max(1), limit.min(most))
    }

    fn list(&self, folder: &Path) -> io::Result<CallResult> {
        let mut names = names_in(folder)?;
        names.sort();
        let (summary, (first, limit)) =
            (text::count(names.len(), "name"), self.range(MAX_ENTRIES, names.len()));
        let shown: Vec<_> = names.iter().skip(first - 1).take(limit).map(String::as_str).collect();
        let mut output =
            format!("[A folder with {summary}; {} shown.]\n{}", shown.len(), shown.join("\n"));
        if first - 1 + shown.len() < names.len() {
            let _ = write!(output, "\n[Go on with offset {}.]", first + shown.len());
        }
        Ok(CallResult::done(summary, output))
    }

    /// Shows the requested lines with numbers. Also returns those that are shown in full.
    fn numbered(
        &self,
        mut source: impl BufRead,
        lines: usize,
        extent: &str,
    ) -> io::Result<(CallResult, LineSet)> {
        let (first, limit) = self.range(MAX_LINES, lines);
        let most_of_line = if limit == 1 { MAX_OUTPUT_BYTES } else { MAX_LINE_BYTES };
        for _ in 1..first {
            if source.skip_until(b'\n')? == 0 {
                break;
            }
        }
        let mut output = String::new();
        let mut shown = 0;
        let mut in_full = Vec::new();
        while shown < limit
            && output.len() < MAX_OUTPUT_BYTES
            && let Some((line, is_whole)) = next_line(&mut source, most_of_line)?
        {
            let _ = writeln!(output, "{}\t{line}", first + shown);
            in_full.extend(is_whole.then_some(first - 1 + shown));
            shown += 1;
        }
        if shown == 0 && first > 1 {
            return Err(io::Error::other(format!("line {first} is past its end ({extent})")));
        } else if shown == 0 {
            output.push_str("[The file is empty.]");
        } else if !source.fill_buf()?.is_empty() {
            let _ = write!(output, "[The file has {extent}. Go on with offset {}.]", first + shown);
        }
        Ok((CallResult::done(text::count(shown, "line"), output), in_full.into_iter().collect()))
    }
}

impl FileContext {
    /// Stores an image, and returns the result that shows it to the model. Blocks.
    pub fn show_image(&self, name: &str, bytes: &[u8]) -> Result<CallResult, String> {
        let PreparedImage { bytes, media_type, width, height } = picture::prepare(bytes)?;
        let content = self.store.put_file(&bytes).map_err(|error| error.to_string())?;
        let image = Image {
            name: name.to_owned(),
            content,
            media_type: media_type.to_owned(),
            width,
            height,
        };
        let result =
            CallResult::done(format!("image, {width}×{height}"), "[An image, which follows.]");
        Ok(CallResult { images: vec![image], ..result })
    }
}

/// Reads one line, never holding more of it than is shown. Says whether that is all of it.
fn next_line(source: &mut impl BufRead, most: usize) -> io::Result<Option<(String, bool)>> {
    let mut bytes = Vec::new();
    if source.take(most as u64).read_until(b'\n', &mut bytes)? == 0 {
        return Ok(None);
    }
    let rest = if bytes.ends_with(b"\n") { 0 } else { source.skip_until(b'\n')? };
    let line = String::from_utf8_lossy(&bytes);
    let line = line.trim_end_matches(['\n', '\r']);
    Ok(Some(match rest {
        0 | 1 => (line.to_owned(), true),
        _ => (format!("{line}… [{} more on this line]", text::size(rest as u64)), false),
    }))
}

fn names_in(folder: &Path) -> io::Result<Vec<String>> {
    let entries = Dir::new(nofollow::open(folder, OFlags::RDONLY | OFlags::DIRECTORY)?)?;
    let names =
        entries.map_while(Result::ok).map(|entry| entry.file_name().to_string_lossy().into_owned());
    let marked = |name: String| if folder.join(&name).is_dir() { name + "/" } else { name };
    Ok(names.filter(|name| name != "." && name != "..").map(marked).collect())
}

pub(super) fn similar_name(missing: &Path) -> String {
    let names = missing.parent().and_then(|folder| names_in(folder).ok()).unwrap_or_default();
    let wanted = missing.file_name().unwrap_or_default().to_string_lossy();
    match text::nearest(&wanted, names.iter().map(String::as_str)) {
        Some(name) => format!(" Its folder has {name}."),
        None => " Find it with glob.".to_owned(),
    }
}
