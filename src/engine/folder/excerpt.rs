//! Picks from a check's output the part that matters. A failure is often in the middle of a long
//! log, where a head and a tail would miss it.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read};
use std::sync::LazyLock;

use grep_matcher::Matcher;
use grep_regex::RegexMatcher;

use crate::sandbox::Capture;
use crate::text;

const BEFORE: usize = 2;
const AFTER: usize = 10;
const FINDINGS_BUDGET: usize = 8_000;
const TAIL_BUDGET: usize = 2_000;
const MAX_LINE_BYTES: u64 = 400;

static ERROR_LINE: LazyLock<Option<RegexMatcher>> = LazyLock::new(|| {
    let signs = [
        r"(?i:\b(error|fatal|exception)(\[\w+\]|\s+TS\d+)?:)",
        r"\w(Error|Exception)\b:|\b(FAIL|FAILED|FAILURES?|ERROR)\b",
        r"panicked at|Traceback|(?i:assertion.*failed)|^E  |^\s*(not ok|[✗✕×●])",
    ];
    RegexMatcher::new(&signs.join("|")).ok()
});

pub fn what_matters(capture: &mut Capture) -> String {
    let ends = capture.take();
    let Some((log, whereabouts)) = capture.long_output() else { return ends.trim_end().to_owned() };
    match findings(BufReader::new(log)) {
        none if none.is_empty() => ends,
        findings => format!("{findings}[… {whereabouts}; it ends with: …]\n{}", last_lines(&ends)),
    }
}

/// The same for a log from another machine.
pub fn of_log(log: &str) -> String {
    match log.len() <= FINDINGS_BUDGET {
        true => log.to_owned(),
        false => format!("{}[… it ends with: …]\n{}", findings(log.as_bytes()), last_lines(log)),
    }
}

fn last_lines(output: &str) -> &str {
    let tail = text::tail(output.trim_end(), TAIL_BUDGET);
    tail.split_once('\n').map_or(tail, |(_, whole_lines)| whole_lines)
}

/// The first lines that look like trouble, with their surroundings.
fn findings(mut log: impl BufRead) -> String {
    let mut found = String::new();
    let mut recent = VecDeque::new();
    let mut still_wanted = 0;
    let mut skipped = false;
    while found.len() < FINDINGS_BUDGET {
        let mut bytes = Vec::new();
        if log.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes).unwrap_or(0) == 0 {
            break;
        }
        if bytes.pop_if(|last| *last == b'\n').is_none() {
            let _ = log.skip_until(b'\n');
        }
        let line = text::plain_output(&bytes);
        if ERROR_LINE.as_ref().is_some_and(|trouble| trouble.is_match(line.as_bytes()) == Ok(true))
        {
            still_wanted = AFTER + 1;
        }
        recent.push_back(line);
        if still_wanted > 0 {
            still_wanted -= 1;
            if std::mem::take(&mut skipped) {
                found.push_str("[…]\n");
            }
            recent.drain(..).for_each(|line| found.extend([&line, "\n"]));
        } else if recent.len() > BEFORE {
            recent.pop_front();
            skipped = true;
        }
    }
    found
}
