//! Reads from a check's output why it has failed on a mutant.
//!
//! Only the forms that compilers and test runners print are read. Any other failure is
//! `Unexplained`, and is settled by experiment.

use std::sync::LazyLock;

use regex::Regex;

use crate::diff::mutation::words;
use crate::engine::services::Trial;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Passed,
    TestsFailed,
    NotCompiled,
    /// No test has failed, and a linter has a new finding.
    Linted,
    Unexplained,
}

const BUILD_ERRORS: [&str; 7] = [
    r"^error: could not compile",                            // Cargo
    r"^error\[E\d+\]",                                       // rustc
    r"\[(build|setup) failed\]$",                            // Go
    r"^\S+:\d+(:\d+)?: (fatal )?error:|undefined reference", // GCC, Clang, javac
    r"\berror (TS|CS)\d+:|COMPILATION ERROR",                // TypeScript, C#, Maven
    r"\^\n[\s#E]*(Syntax|Indentation)Error",                 // Python, Node
    r"(Parse error:|: syntax error)",                        // PHP, Ruby, Bash
];
const FINDINGS: [&str; 3] =
    [r"^\S+\.\w+:\d+:\d+:? .*", r"^.*\n *--> \S+:\d+", r"^ +\d+:\d+ +error "];
/// The errors with which an interpreter finds what a compiler would have found.
const LINK_ERRORS: [&str; 3] = [
    r"NameError|ImportError|ReferenceError|is not (defined|a function)|has no attribute",
    r"[Uu]ndefined (local variable|method|function|variable)|uninitialized constant|not found",
    r"positional argument|keyword argument|wrong number of arguments|Too few arguments",
];
/// What a runner prints before the message of the error that has ended a test. A message that
/// stands elsewhere may have been caught and logged.
const CAUSES: [&str; 7] = [
    r"panicked at .*\n *",                                         // Rust
    r"^panic: ",                                                   // Go
    r"^E +RuntimeError: ",                                         // pytest
    r"^ERROR: .*\n(.*\n)?-+\nTraceback.*\n( .*\n)+RuntimeError: ", // unittest
    r"^ +error: '",                                                // Node's TAP
    r"^ *(✖|●|FAIL) .*\n\s*(Error: )?",                            // Node, Jest, Vitest
    r"<<< ERROR!\n\S+Exception: ",                                 // Maven
];

struct Patterns {
    build_error: Regex,
    finding: Regex,
    link_error: Regex,
    cause: Regex,
}

static PATTERNS: LazyLock<Option<Patterns>> = LazyLock::new(|| {
    let any = |all: &[&str], end: &str| Regex::new(&format!("(?m)(?:{}){end}", all.join("|"))).ok();
    Some(Patterns {
        build_error: any(&BUILD_ERRORS, "")?,
        finding: any(&FINDINGS, "")?,
        link_error: any(&LINK_ERRORS, "")?,
        cause: any(&CAUSES, "(?<marker>reins-prove-[0-9a-f]+)")?,
    })
});

/// How often an output has each form. A project's own tests may print them when they pass, too.
#[derive(Default)]
pub struct Signs {
    build_errors: usize,
    findings: usize,
}

impl Signs {
    pub fn of(output: &str) -> Self {
        let Some(patterns) = &*PATTERNS else { return Self::default() };
        Self {
            build_errors: patterns.build_error.find_iter(output).count(),
            findings: findings(output).count(),
        }
    }
}

impl Outcome {
    pub fn of(trial: &Trial, baseline: &Signs) -> Self {
        if trial.ok {
            return Self::Passed;
        }
        let signs = Signs::of(&trial.output);
        if signs.build_errors > baseline.build_errors {
            Self::NotCompiled
        } else if trial.report.has_failed_tests() {
            Self::TestsFailed
        } else if signs.findings > baseline.findings {
            Self::Linted
        } else {
            Self::Unexplained
        }
    }
}

/// The errors of a compiler or a linter that name a place.
fn findings(output: &str) -> impl Iterator<Item = &str> {
    let is_error = |it: &&str| !["warning", "note:"].iter().any(|word| it.contains(word));
    let all = PATTERNS.iter().flat_map(|patterns| patterns.finding.find_iter(output));
    all.map(|it| it.as_str()).filter(is_error)
}

/// The markers of the failing bodies that have each ended a test.
pub fn causes(output: &str) -> Vec<&str> {
    let found = PATTERNS.iter().flat_map(|patterns| patterns.cause.captures_iter(output));
    found.filter_map(|it| Some(it.name("marker")?.as_str())).collect()
}

/// Whether the code has failed for lack of a name that `is_lost`.
pub fn misses_name(output: &str, is_lost: impl Fn(&str) -> bool) -> bool {
    let is_error = |line: &&str| PATTERNS.as_ref().is_some_and(|it| it.link_error.is_match(line));
    output.lines().filter(is_error).flat_map(words).any(is_lost)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_report::TestReport;

    fn outcome(output: &str) -> Outcome {
        let (report, output) = (TestReport::parse(output), output.to_owned());
        Outcome::of(&Trial { ok: false, has_timed_out: false, output, report }, &Signs::default())
    }

    #[test]
    fn a_compilers_or_a_linters_refusal_is_no_failed_test() {
        for output in [
            "--- FAIL: TestA (0.00s)\nFAIL\tshop/b [build failed]",
            "a.c:3:5: error: 'x' undeclared",
            "src/a.ts(3,5): error TS2304: Cannot find name 'x'.",
            "    await x\n    ^^^^^^^\nSyntaxError: 'await' outside async function\nRan 1 test in 0s\nFAILED (errors=1)",
        ] {
            assert_eq!(outcome(output), Outcome::NotCompiled, "{output}");
        }
        assert_eq!(outcome("a.py:1:8: F401 `re` imported but unused"), Outcome::Linted);
        assert_eq!(outcome("F401 [*] `re` imported but unused\n --> a.py:1:8"), Outcome::Linted);
        assert_eq!(outcome("a.c:3:5: warning: unused\nIllegal instruction"), Outcome::Unexplained);
    }

    #[test]
    fn a_marker_that_was_only_logged_or_quoted_is_no_cause() {
        let output = ">       raise RuntimeError(\"reins-prove-a1\")\nE       RuntimeError: reins-prove-b2\n\
                      --- Captured log call ---\nRuntimeError: reins-prove-c3\nreins-prove-d4\n";
        assert_eq!(causes(output), ["reins-prove-b2"]);
    }
}
