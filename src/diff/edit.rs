//! A replacement in a source file.

use std::ops::Range;

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Edit {
    /// In bytes.
    pub range: Range<usize>,
    pub text: String,
}

impl Edit {
    /// An edit that overlaps an earlier one is left out.
    pub fn apply_all(text: &str, mut edits: Vec<Self>) -> String {
        edits.sort_by_key(|edit| (edit.range.start, edit.range.end));
        let (mut result, mut at) = (String::new(), 0);
        for edit in edits {
            if let Some(kept) = text.get(at..edit.range.start) {
                result.extend([kept, &edit.text]);
                at = edit.range.end;
            }
        }
        result + text.get(at..).unwrap_or_default()
    }
}
