//! Patterns of file names. Brackets are a class of characters, and also part of a name such as `[id]`.

use std::ffi::OsStr;
use std::path::Path;

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

use super::invalid;

/// Each such part of a pattern doubles the ways to read it.
const MAX_BRACKETED_PARTS: usize = 6;
const MAX_BYTES: usize = 2_000;
const MAX_DEPTH: usize = 32;

/// Patterns over paths that are relative to the folder in which a search starts.
pub struct Patterns {
    whole: GlobSet,
    /// The folders that a match can lie in.
    leading: GlobSet,
    /// The parts of the patterns, as they were written.
    names: Vec<String>,
}

impl Patterns {
    pub fn new(patterns: &[String], ignores_case: bool) -> Result<Self, String> {
        let (mut whole, mut leading) = (GlobSetBuilder::new(), GlobSetBuilder::new());
        let glob = |text: &str| {
            GlobBuilder::new(text).literal_separator(true).case_insensitive(ignores_case).build()
        };
        check_size(patterns)?;
        for pattern in patterns {
            let readings = readings(pattern);
            let valid: Vec<_> = readings.iter().filter_map(|it| glob(it).ok()).collect();
            if let (true, Err(error)) = (valid.is_empty(), glob(pattern)) {
                return Err(invalid("pattern", &error));
            }
            for reading in valid {
                let text = reading.glob();
                let ends = text.match_indices('/').map(|(at, _)| &text[..at]);
                for folder in ends.chain(text.ends_with("**").then_some(text)) {
                    // A slash inside braces gives no pattern for a folder, so any may do.
                    leading.add(glob(folder).or_else(|_| glob("**")).map_err(|it| it.to_string())?);
                }
                whole.add(reading);
            }
        }
        let build = |set: GlobSetBuilder| set.build().map_err(|error| invalid("pattern", &error));
        let names = patterns.iter().flat_map(|it| it.split(['/', '{', ',', '}']));
        let names = names.map(str::to_owned).collect();
        Ok(Self { whole: build(whole)?, leading: build(leading)?, names })
    }

    pub fn matches(&self, path: &Path) -> bool {
        self.whole.is_match(path)
    }

    pub fn may_match_inside(&self, folder: &Path) -> bool {
        self.leading.is_match(folder)
    }

    /// Whether a pattern spells this name out.
    pub fn names(&self, name: &OsStr) -> bool {
        self.names.iter().any(|known| name == known.as_str())
    }
}

/// Each reading of a pattern is compiled once for each of its levels, which takes time.
fn check_size(patterns: &[String]) -> Result<(), String> {
    let depth = |pattern: &String| pattern.split('/').count();
    let work = |pattern: &String| readings(pattern).len() * depth(pattern) * pattern.len();
    let fits = patterns.iter().map(String::len).sum::<usize>() <= MAX_BYTES
        && patterns.iter().all(|it| depth(it) <= MAX_DEPTH)
        && patterns.iter().map(work).sum::<usize>() <= 2 * MAX_BYTES * MAX_DEPTH;
    fits.then_some(()).ok_or_else(|| {
        format!(
            "The glob is too large: the limit is {MAX_BYTES} bytes and {MAX_DEPTH} levels, and less \
             with many brackets. Use ** or several calls."
        )
    })
}

pub fn has_wildcard(part: &str) -> bool {
    part.contains(['*', '?', '[', '{', '\\'])
}

/// As in a `.gitignore`, a pattern with no slash, or only a last one, matches at any depth.
pub fn anchored(pattern: &str) -> String {
    let name = pattern.strip_suffix('/').unwrap_or(pattern);
    let is_path = name.contains('/') || ["/", "./", "../", "~/"].contains(&pattern);
    let above = if is_path { "" } else { "**/" };
    let below = if pattern.ends_with('/') { "**" } else { "" };
    format!("{above}{}{below}", pattern.trim_start_matches("./"))
}

/// Splits at the commas outside braces, and at spaces between patterns.
pub fn split(list: &str) -> Vec<String> {
    let mut depth = 0_usize;
    let parts = list.split(|c| {
        depth = (depth + usize::from(c == '{')).saturating_sub(usize::from(c == '}'));
        c == ',' && depth == 0
    });
    let parts = parts.map(str::trim).filter(|it| !it.is_empty());
    let words = |part: &str| -> Vec<String> {
        // A space can also be part of a name.
        let is_list = part.split(' ').all(|it| it.contains('*') && !it.contains('{'));
        part.split(|c| c == ' ' && is_list).map(str::to_owned).collect()
    };
    parts.flat_map(words).collect()
}

/// The pattern with each part's brackets read either way.
fn readings(pattern: &str) -> Vec<String> {
    let mut all = vec![String::new()];
    for part in pattern.split_inclusive('/') {
        let mut forms = vec![part.to_owned()];
        if part.contains('[') && all.len() < 1 << MAX_BRACKETED_PARTS {
            forms.push(part.replace('[', r"\[").replace(']', r"\]"));
        }
        all = all.iter().flat_map(|it| forms.iter().map(move |form| it.clone() + form)).collect();
    }
    all
}
