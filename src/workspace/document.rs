//! A text file as the model sees it (plain line feeds, a final newline), and the way back to
//! its exact bytes.

use std::ops::Range;
use std::path::Path;
use std::time::{Duration, Instant};

use similar::{Algorithm, DiffTag};

use crate::text::Charset;

/// After this, lines in a file with mixed endings get their neighbour's ending instead of their own.
const ALIGNMENT_TIMEOUT: Duration = Duration::from_secs(1);

pub struct Document {
    text: String,
    /// The file's own line ending for each line feed in `text`.
    endings: Vec<&'static str>,
    /// The last line feed is not in the file.
    unterminated: bool,
    charset: Charset,
}

impl Document {
    /// `None` for a binary file.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        Self::decode_as(bytes, None)
    }

    /// Decodes the file at `path` for reading, which needs no declaration if it is UTF-8. Blocks.
    pub fn of_file(path: &Path, bytes: &[u8]) -> Option<Self> {
        let is_utf8 = str::from_utf8(bytes).is_ok_and(|text| !text.contains('\0'));
        Self::decode_as(bytes, if is_utf8 { None } else { super::declared_charset(path) })
    }

    /// Decodes two versions of a file. One guess serves both, so that lines can move between them.
    pub fn decode_pair(sides: [&[u8]; 2], declared: Option<Charset>) -> Option<[Self; 2]> {
        let guess = |side: &[u8]| Charset::of_file(side, None).filter(|it| it.is_guessed());
        let declared = declared.or_else(|| sides.into_iter().find_map(guess));
        Some([Self::decode_as(sides[0], declared)?, Self::decode_as(sides[1], declared)?])
    }

    pub fn decode_as(bytes: &[u8], declared: Option<Charset>) -> Option<Self> {
        let (raw, charset) = Charset::of_file(bytes, declared)?.decode(bytes);
        // A lone CR ends a line only in a file that has no line feeds.
        let terminator = if raw.contains('\n') { '\n' } else { '\r' };
        let mut text = String::with_capacity(raw.len() + 1);
        let mut endings = Vec::new();
        let mut unterminated = false;
        for line in raw.split_inclusive(terminator) {
            let ending = ["\r\n", "\n", "\r"].into_iter().find(|ending| line.ends_with(ending));
            let ending = ending.filter(|_| line.ends_with(terminator));
            unterminated = ending.is_none();
            text.push_str(&line[..line.len() - ending.map_or(0, str::len)]);
            text.push('\n');
            endings.push(ending.or(endings.last().copied()).unwrap_or("\n"));
        }
        Some(Self { text, endings, unterminated, charset })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn charset(&self) -> Charset {
        self.charset
    }

    pub fn is_unterminated(&self) -> bool {
        self.unterminated
    }

    pub fn line_endings(&self) -> &'static str {
        match self.endings.first().copied() {
            Some(first) if self.endings.iter().any(|ending| *ending != first) => "mixed",
            Some("\r\n") => "CRLF",
            Some("\r") => "CR",
            _ => "LF",
        }
    }

    /// The file's bytes with these ranges of `text()` replaced. The ranges must be sorted and
    /// disjoint. The error is a character that the file's encoding cannot hold.
    pub fn splice(&self, edits: &[(Range<usize>, &str)]) -> Result<Vec<u8>, char> {
        let Raw { mut text, final_ending } = self.spliced(edits);
        if self.unterminated {
            text.truncate(text.len() - final_ending.len());
        } else if final_ending.is_empty() && !text.is_empty() && !self.text.is_empty() {
            text.push_str(self.ending_near(self.endings.len()));
        }
        self.charset.encode(&text)
    }

    /// Wholly new content, in this file's encoding and line endings.
    pub fn rewrite(&self, content: &str) -> Result<Vec<u8>, char> {
        let content = content.strip_prefix('\u{feff}').unwrap_or(content);
        self.charset.encode(&self.spliced(&[(0..self.text.len(), content)]).text)
    }

    fn spliced(&self, edits: &[(Range<usize>, &str)]) -> Raw {
        let mut raw = Raw::default();
        let (mut offset, mut line) = (0, 0);
        let mixed = self.line_endings() == "mixed";
        for (range, new) in edits {
            let kept = &self.text[offset..range.start];
            line += raw.push(kept, |index| self.ending_near(line + index));
            let old = &self.text[range.clone()];
            let new = new.replace("\r\n", "\n");
            let origins = if mixed { origins(old, &new) } else { Vec::new() };
            let origin = |index: usize| origins.get(index).copied().unwrap_or(0);
            raw.push(&new, |index| self.ending_near(line + origin(index)));
            line += old.matches('\n').count();
            offset = range.end;
        }
        raw.push(&self.text[offset..], |index| self.ending_near(line + index));
        raw
    }

    fn ending_near(&self, line: usize) -> &'static str {
        self.endings.get(line).or(self.endings.last()).copied().unwrap_or("\n")
    }
}

/// Text with the file's own line endings.
#[derive(Default)]
struct Raw {
    text: String,
    /// Empty unless the text ends with a whole line.
    final_ending: &'static str,
}

impl Raw {
    /// Appends `text` with the given ending for each line feed, and returns how many there were.
    fn push(&mut self, text: &str, ending: impl Fn(usize) -> &'static str) -> usize {
        for (index, piece) in text.split_inclusive('\n').enumerate() {
            let line = piece.strip_suffix('\n');
            self.final_ending = if line.is_some() { ending(index) } else { "" };
            self.text.extend([line.unwrap_or(piece), self.final_ending]);
        }
        text.matches('\n').count()
    }
}

/// For each line of `new`, the line of `old` that it is, replaces or follows.
fn origins(old: &str, new: &str) -> Vec<usize> {
    let (old, new): (Vec<_>, Vec<_>) = (old.split('\n').collect(), new.split('\n').collect());
    let deadline = Some(Instant::now() + ALIGNMENT_TIMEOUT);
    let mut origins = Vec::with_capacity(new.len());
    for op in similar::capture_diff_slices_deadline(Algorithm::Myers, &old, &new, deadline) {
        let (tag, from, to) = op.as_tag_tuple();
        if tag != DiffTag::Delete {
            let last = from.end.saturating_sub(1);
            origins.extend((0..to.len()).map(|index| (from.start + index).min(last)));
        }
    }
    origins
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn check(before: &str, old: &str, new: &str, after: &str) {
        let document = Document::decode(before.as_bytes()).unwrap();
        let start = document.text().find(old).unwrap();
        let bytes = document.splice(&[(start..start + old.len(), new)]).unwrap();
        assert_eq!(String::from_utf8(bytes).unwrap(), after);
    }

    #[test]
    fn new_lines_take_the_ending_of_their_place() {
        check("a\r\nb\r\n", "a\n", "a\nx\n", "a\r\nx\r\nb\r\n");
        check("a\rb\r", "a\nb", "a\nx\nb", "a\rx\rb\r");
        check("a\nb\r\nc\n", "b", "b\nx", "a\nb\r\nx\r\nc\n");
    }

    #[test]
    fn unchanged_lines_inside_a_match_keep_their_own_endings() {
        check("a\r\nb\nc\r\nd\n", "a\nb\nc\nd\n", "x\na\nb\nC\nd\n", "x\r\na\r\nb\nC\r\nd\n");
    }

    #[test]
    fn the_final_newline_stays_as_it_was() {
        check("a\nb", "b\n", "c\n", "a\nc");
        check("a\r\nb\r\n", "b\n", "c", "a\r\nc\r\n");
        check("a\n", "a\n", "", "");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn every_byte_outside_the_match_survives(
            before in prop::collection::vec(prop::sample::select(&b"ab \t\r\n\n\xe9\xc3\xa9\x81\xff"[..]), 0..40),
            after in prop::collection::vec(prop::sample::select(&b"ab \t\r\n\n\xe9\xc3\xa9\x81\xff"[..]), 0..40),
        ) {
            let file = |word: &str| [b"# ", &before[..], b"  ", word.as_bytes(), b"  ", &after].concat();
            let document = Document::decode(&file("old")).unwrap();
            let start = document.text().find("old").unwrap();
            prop_assert_eq!(document.splice(&[(start..start + 3, "newer")]).unwrap(), file("newer"));
        }
    }
}
