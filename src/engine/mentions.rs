//! Attaches the files that a message mentions as `@path` or `@"path with spaces"`.

use std::collections::BTreeMap;

use crate::protocol::Record;
use crate::tools::{Files, Read};

const MOST_FILES: usize = 20;

/// The prompt's record, and the paths that it attaches. Blocks.
pub fn prompt(text: String, files: &Files) -> (Record, Vec<String>) {
    let (mut attached, mut seen, mut paths) = (String::new(), BTreeMap::new(), Vec::new());
    for mention in mentions(&text).take(10 * MOST_FILES) {
        // Punctuation after a path usually belongs to the sentence.
        let readings = [mention, mention.trim_end_matches(['.', ',', ';', ':', '!', '?', ')'])];
        let exists = |raw: &&str| files.workspace.locate(raw).is_ok_and(|path| path.exists());
        let Some(path) = readings.into_iter().filter(|raw| !raw.is_empty()).find(exists) else {
            continue;
        };
        if paths.len() == MOST_FILES || paths.iter().any(|known| known == path) {
            continue;
        }
        let content = match (Read { path: path.to_owned(), offset: None, limit: None }).run(files) {
            Ok(result) => {
                seen.extend(result.seen);
                result.output
            }
            Err(reason) => reason,
        };
        attached += &format!("\n\n<file path={path:?}>\n{}\n</file>", content.trim_end());
        paths.push(path.to_owned());
    }
    (Record::Prompt { text, attached, files: paths.clone(), seen }, paths)
}

fn mentions(text: &str) -> impl Iterator<Item = &str> {
    let starts_word =
        |at: usize| text[..at].chars().next_back().is_none_or(|c| !c.is_ascii_alphanumeric());
    text.match_indices('@').filter(move |(at, _)| starts_word(*at)).filter_map(|(at, _)| {
        let rest = crate::text::head(&text[at + 1..], 4096);
        match rest.strip_prefix('"') {
            Some(quoted) => quoted.split('"').next(),
            None => rest.split(char::is_whitespace).next(),
        }
    })
}
