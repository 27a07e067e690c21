//! Shows the model the lines that it probably meant.

use std::fmt::Write;
use std::ops::Range;

use crate::text;

const CONTEXT: usize = 2;
const MAX_MATCHES_SHOWN: usize = 5;
const MAX_LINES: usize = 40;
const MAX_LINE_BYTES: usize = 300;

/// The part of `text` that is most like `wanted`, for when `wanted` does not occur in it.
pub fn most_similar(text: &str, wanted: &str) -> String {
    let lines: Vec<&str> = text.lines().collect();
    match most_similar_lines(&lines, wanted) {
        Some((range, _)) => format!("The nearest lines:\n{}", numbered(&lines, range)),
        None => "The file is empty.".to_owned(),
    }
}

/// The bytes of the lines that [`most_similar`] shows as the match, unless others are as similar.
pub fn most_similar_range(text: &str, wanted: &str) -> Option<Range<usize>> {
    let lines: Vec<&str> = text.split_inclusive('\n').collect();
    let offset = |line: usize| lines.iter().take(line).map(|it| it.len()).sum();
    let (range, is_tied) = most_similar_lines(&lines, wanted)?;
    (!is_tied).then(|| offset(range.start)..offset(range.end))
}

/// The best match, and whether another is as good.
fn most_similar_lines(lines: &[&str], wanted: &str) -> Option<(Range<usize>, bool)> {
    let wanted: Vec<&str> = wanted.lines().take(MAX_LINES).collect();
    let similarity = |a: &str, b: &str| {
        let [a, b] = [a, b].map(|line| text::head(line.trim(), MAX_LINE_BYTES));
        strsim::sorensen_dice(a, b)
    };
    // The longest line is the most distinctive. Its best matches are then compared in full.
    let (offset, anchor) = wanted.iter().enumerate().max_by_key(|(_, line)| line.trim().len())?;
    let mut scored: Vec<_> = lines.iter().map(|line| similarity(line, anchor)).zip(0..).collect();
    scored.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut starts = scored.iter().take(20).map(|(_, line)| usize::saturating_sub(*line, offset));
    let whole = |start: usize| {
        lines[start..].iter().zip(&wanted).map(|(a, b)| similarity(a, b)).sum::<f64>()
    };
    let start = starts.clone().min_by(|a, b| whole(*b).total_cmp(&whole(*a)))?;
    let is_tied = starts.any(|other| other != start && whole(other) >= whole(start));
    Some((start..start + wanted.len(), is_tied))
}

/// The numbered lines around the first few byte `offsets`.
pub fn around(text: &str, offsets: &[usize]) -> String {
    let lines: Vec<&str> = text.lines().collect();
    let places = offsets.iter().take(MAX_MATCHES_SHOWN).map(|offset| {
        let line = text[..*offset].matches('\n').count();
        numbered(&lines, line..line + 1)
    });
    places.collect::<Vec<_>>().join("--\n")
}

fn numbered(lines: &[&str], range: Range<usize>) -> String {
    let shown =
        lines.iter().zip(1..).take(range.end + CONTEXT).skip(range.start.saturating_sub(CONTEXT));
    shown.fold(String::new(), |mut output, (line, number): (_, usize)| {
        let _ = writeln!(output, "{number}\t{}", text::clip(line, MAX_LINE_BYTES));
        output
    })
}
