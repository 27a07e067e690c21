//! Breaks text into rows of a given width.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

use super::{printable_line, width};

/// How many columns this grapheme takes once it is printable.
pub fn cell_width(grapheme: &str) -> usize {
    width(&printable_line(grapheme))
}

/// The byte ranges of the rows that `text` wraps into, at spaces where it can. Line feeds end a
/// row and belong to none; one space may hang over a row's end.
pub fn break_rows(text: &str, columns: usize) -> Vec<Range<usize>> {
    let mut rows = Vec::new();
    let mut offset = 0;
    for line in text.split('\n') {
        let (mut start, mut used) = (offset, 0);
        // The last place where a row could end, and the columns used up to there.
        let mut gap = None;
        for (at, grapheme) in line.grapheme_indices(true) {
            let (at, cells) = (offset + at, cell_width(grapheme));
            let room = columns + usize::from(grapheme == " ");
            while used + cells > room && at > start {
                let (end, taken) = gap.take().unwrap_or((at, used));
                rows.push(start..end);
                (start, used) = (end, used - taken);
            }
            used += cells;
            // Chinese and Japanese break between any two characters.
            if (grapheme == " " || cells == 2) && used > columns / 2 {
                gap = Some((at + grapheme.len(), used));
            }
        }
        rows.push(start..offset + line.len());
        offset += line.len() + 1;
    }
    rows
}
