//! Masks what differs between two runs that fail for the same reason. Anything that is not known
//! to be noise stays, so that a doubtful pair counts as different.

use std::sync::LazyLock;

use regex::Regex;

/// What also turns up inside a failure's message.
const PLACES: [&str; 7] = [
    r"0x[0-9a-fA-F]{6,}",                                         // an address
    r"\.[A-Za-z]{1,5}(?::\d+)+\b", // a line and column, which the work may shift
    r#"", line \d+"#,              // the same in Python
    r"(?:/tmp|/var/folders)/\S+",  // a temporary file
    r"' \(\d+\) panicked",         // a thread's id
    r"-[0-9a-f]{16}\b",            // Cargo's hash of a build
    r"(?:\d{4}[-/]\d\d[-/]\d\d[T ])?\d\d?:\d\d:\d\d(?:[.,]\d+)?", // a time of day
];
const DURATIONS: [&str; 2] =
    [r"\b\d+(?:[.,]\d+)? ?(?:[nµum]?s|secs?|seconds?|m|min)\b", r"duration_ms:? [\d.]+"];

static IN_MESSAGES: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(&PLACES.join("|")).ok());
static IN_OUTPUT: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(&[&PLACES[..], &DURATIONS].concat().join("|")).ok());

/// For a check's whole output.
pub fn without_noise(output: &str) -> String {
    masked(output, &IN_OUTPUT)
}

/// For a failure's message, in which a duration may be the value that is compared.
pub(super) fn without_places(message: &str) -> String {
    masked(message, &IN_MESSAGES)
}

/// Also evens out spaces and rules, which runners pad to the width of the numbers beside them.
fn masked(text: &str, noise: &Option<Regex>) -> String {
    let text = noise.as_ref().map_or(text.into(), |noise| noise.replace_all(text, "#"));
    let is_rule = |word: &&str| word.len() > 3 && word.chars().all(|c| "=-_".contains(c));
    Vec::from_iter(text.split_whitespace().filter(|word| !is_rule(word))).join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_and_places_are_noise_and_values_are_not() {
        for (one, other) in [
            ("===== 1 failed in 0.12s =====", "==== 1 failed in 10.31s ===="),
            ("✖ adds (1.25ms)\n# duration_ms 40.1", "✖ adds (0.9ms)\n# duration_ms 39"),
            ("'t' (71) panicked at src/a.rs:3:5", "'t' (9) panicked at src/a.rs:14:5"),
            (
                "<A at 0x7f01ab22cd30> 2026-01-02 10:00:01,5",
                "<A at 0x7f99ab22cd00> 2026-01-02 10:00:02,1",
            ),
            ("Time: 1.2 s /tmp/pytest-3/a", "Time: 0.981 s /tmp/pytest-14/a"),
        ] {
            assert_eq!(without_noise(one), without_noise(other));
        }
        for (one, other) in [
            ("got 2.5", "got 2.75"),
            ("v1.2.3", "v1.2.4"),
            ("0x1f", "0x20"),
            ("2 failed", "3 failed"),
        ] {
            assert_ne!(without_noise(one), without_noise(other));
        }
        assert_ne!(without_places("left: 1.5s"), without_places("left: 2s"));
    }
}
