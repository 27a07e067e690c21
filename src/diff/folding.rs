//! Recognises lock files and generated files, which nobody reads line by line.

use crate::protocol::FoldReason;
use crate::text;

#[rustfmt::skip]
const LOCKS: [&str; 6] = ["package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "packages.lock.json", "go.sum", "Package.resolved"];
const GENERATED_ENDS: [&str; 8] =
    [".min.js", ".min.css", ".js.map", ".css.map", ".pb.go", "_pb2.py", ".g.dart", ".Designer.cs"];
const HEADER_LINES: usize = 5;

/// A "generated" header counts only if both sides have it, or adding one would hide any change.
pub fn of(path: &str, texts: [&str; 2]) -> Option<FoldReason> {
    let name = text::file_name(path);
    let says_so = |text: &str| {
        let mut header = text::head(text, 1_000).lines().take(HEADER_LINES);
        header.any(|line| {
            line.contains("@generated")
                || line.to_lowercase().contains("generated") && line.contains("DO NOT EDIT")
        })
    };
    if name.ends_with(".lock") || LOCKS.contains(&name) {
        return Some(FoldReason::Lock);
    }
    let is_generated = GENERATED_ENDS.iter().any(|end| name.ends_with(end))
        || texts.iter().all(|text| text.is_empty() || says_so(text)) && texts != ["", ""];
    is_generated.then_some(FoldReason::Generated)
}
