//! What a comparison of two texts comes to, whichever way it was made.

use std::ops::Range;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mark {
    pub bytes: Range<usize>,
    pub is_moved: bool,
}

/// Each pair has the old side first.
#[derive(Default)]
pub struct Findings {
    /// In order, and apart.
    pub marks: [Vec<Mark>; 2],
    /// Lines, from 0, that share something. Neither side ever goes back.
    pub twins: Vec<[usize; 2]>,
}

impl Findings {
    /// The parts of marks that lie in these bytes, from their start.
    pub fn within(&self, side: usize, bytes: Range<usize>) -> impl Iterator<Item = Mark> {
        let first = self.marks[side].partition_point(|mark| mark.bytes.end <= bytes.start);
        let inside =
            self.marks[side][first..].iter().take_while(move |mark| mark.bytes.start < bytes.end);
        inside.map(move |mark| Mark {
            bytes: mark.bytes.start.saturating_sub(bytes.start)
                ..mark.bytes.end.min(bytes.end) - bytes.start,
            ..*mark
        })
    }
}
