//! Pure functions on text: decoding it, measuring it and making it safe to show.

mod encoding;
mod printable;
mod replace;
mod wrap;

use std::time::Duration;

use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

pub use encoding::{Charset, decode, decode_lossy};
pub use printable::{is_unprintable, plain_output, printable, printable_line};
pub use replace::{Replacer, StreamReplacer};
pub use wrap::{break_rows, cell_width};

/// The width in terminal columns.
pub fn width(text: &str) -> usize {
    if text.is_ascii() {
        text.len()
    } else {
        text.graphemes(true).map(UnicodeWidthStr::width).sum()
    }
}

pub fn pad(text: &str, columns: usize) -> String {
    format!("{text}{}", " ".repeat(columns.saturating_sub(width(text))))
}

/// The first line of `text`, made printable, in at most `columns`. A cut is marked.
pub fn fit(text: &str, columns: usize) -> String {
    let first = text.lines().next().unwrap_or_default();
    let start = head(first, columns.saturating_mul(32));
    let line = printable_line(start);
    if start.len() >= text.trim_end().len() && width(&line) <= columns {
        return line.into_owned();
    }
    let mut used = 0;
    let kept = line.graphemes(true).take_while(|grapheme| {
        used += grapheme.width();
        used < columns
    });
    kept.chain((columns > 0).then_some("…")).collect()
}

/// Like [`fit`], but joins all the lines first.
pub fn fit_whole(text: &str, columns: usize) -> String {
    fit(&text.split_whitespace().take(columns).collect::<Vec<_>>().join(" "), columns)
}

/// A command in backticks, short enough to stand in a sentence.
pub fn quote(command: &str) -> String {
    format!("`{}`", fit(command, 60))
}

/// The last part of a path that has `/` between its parts.
pub fn file_name(path: &str) -> &str {
    path.rsplit_once('/').map_or(path, |(_, name)| name)
}

/// At most the first `bytes` of `text`, ending on a whole character.
pub fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// At most the last `bytes` of `text`, starting on a whole character.
pub fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// `text` cut to `bytes`, saying how much is missing.
pub fn clip(text: &str, bytes: usize) -> String {
    match head(text, bytes) {
        kept if kept.len() == text.len() => kept.to_owned(),
        kept => format!("{kept}… [{} more]", size((text.len() - kept.len()) as u64)),
    }
}

/// `1 file`, `2 files`.
pub fn count(number: usize, noun: &str) -> String {
    let plural = if noun.ends_with("ch") { "es" } else { "s" };
    format!("{number} {noun}{}", if number == 1 { "" } else { plural })
}

/// The first few `names`, and how many more there are.
pub fn some_of(names: &[String], shown: usize) -> String {
    match names.split_at_checked(shown) {
        Some((first, rest @ [_, ..])) => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

pub fn size(bytes: u64) -> String {
    match bytes {
        0..1_000 => count(bytes as usize, "byte"),
        1_000..1_000_000 => format!("{} KB", bytes / 1_000),
        1_000_000..1_000_000_000 => format!("{} MB", bytes / 1_000_000),
        _ => format!("{:.1} GB", bytes as f64 / 1e9),
    }
}

pub fn duration(elapsed: Duration) -> String {
    match elapsed.as_secs() {
        0..10 => format!("{:.1} s", elapsed.as_secs_f32()),
        seconds @ 10..120 => format!("{seconds} s"),
        seconds => format!("{} min {} s", seconds / 60, seconds % 60),
    }
}

/// Formats to cents, or finer if that would show zero.
pub fn dollars(amount: f64) -> String {
    if amount > 0.0 && amount < 0.005 { format!("${amount:.4}") } else { format!("${amount:.2}") }
}

/// Formats in a single unit, for a time that is approximate or long.
pub fn roughly(seconds: f64) -> String {
    match seconds {
        ..59.5 => format!("{:.0} s", seconds.max(1.0)),
        ..5_400.0 => format!("{:.0} min", seconds / 60.0),
        ..36_000.0 => format!("{:.1} h", seconds / 3_600.0),
        _ => format!("{:.0} h", seconds / 3_600.0),
    }
}

pub fn table(rows: &[Vec<String>]) -> Vec<String> {
    let column =
        |at: usize| rows.iter().filter_map(|row| row.get(at)).map(|cell| width(cell)).max();
    let widths: Vec<_> = (0..).map_while(column).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().zip(&widths).map(|(cell, width)| pad(cell, width + 2));
        cells.collect::<String>().trim_end().to_owned()
    };
    rows.iter().map(line).collect()
}

/// The candidate that `typo` was most likely meant to be.
pub fn nearest<'a>(typo: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typo = head(typo, 200).to_lowercase();
    let scored =
        candidates.into_iter().map(|name| (strsim::jaro(&typo, &name.to_lowercase()), name));
    let best = scored.max_by(|a, b| a.0.total_cmp(&b.0));
    best.filter(|(score, _)| *score > 0.7).map(|(_, name)| name)
}

pub fn shell_word(word: &str) -> String {
    format!("'{}'", word.replace('\'', r"'\''"))
}

pub fn shell_words(words: &[&str]) -> String {
    words.iter().map(|word| shell_word(word)).collect::<Vec<_>>().join(" ")
}

pub fn capitalized(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// Escapes `name` into a `.gitignore` pattern that matches only itself.
pub fn glob_literal(name: &str) -> String {
    let escaped = |c: char| r"\*?[]{} !#".contains(c).then_some('\\').into_iter().chain([c]);
    name.chars().flat_map(escaped).collect()
}

pub fn unix_newlines(text: &str) -> String {
    text.replace("\r\n", "\n").replace('\r', "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fit_counts_columns_and_marks_every_cut() {
        assert_eq!(fit("漢字漢字", 8), "漢字漢字");
        assert_eq!(fit("漢字漢字", 6), "漢字…");
        assert_eq!(fit("one\ntwo", 20), "one…");
        assert_eq!(fit("one\n", 20), "one");
        assert_eq!(fit("one", 0), "");
    }
}
