//! Reads which tests ran from what test runners print anyway, so that no check needs special flags.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct TestReport {
    /// `None` if the output has no totals that we know.
    pub counts: Option<Counts>,
    /// The failed tests, each as its runner names it.
    pub failures: BTreeSet<String>,
    /// How many tests the output says were skipped.
    pub skipped: u32,
    /// True if the runner could not load a test file.
    pub has_load_errors: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Counts {
    pub passed: u32,
    pub failed: u32,
}

impl Counts {
    /// Skipped tests have not run.
    pub fn ran(self) -> u32 {
        self.passed.saturating_add(self.failed)
    }
}

/// Lines with totals, in which a number comes before its word.
const NUMBER_FIRST: [&str; 7] = [
    r"^=* ?\d+ [a-z ]+(, \d+ [a-z ]+)* in [\d.]+ ?s", // pytest
    r"^test result: ",                                // libtest
    r"^Summary \[.*\] .*tests? run:",                 // nextest
    r"^Tests:? +\d+ \w+",                             // Jest, Vitest
    r"^\d+ (passing|failing)( \(.*\))?$",             // Mocha
    r"^\d+ tests? (passed|failed)$",                  // AVA
    r"^\d+ (pass|fail)$",                             // Bun
];
/// Lines with totals, in which a word comes before its number: Node, tape and .NET.
const WORD_FIRST: [&str; 2] = [r"^[#ℹ] (pass|fail|cancelled) +\d+$", r"^(Passed|Failed)! +- "];
/// Lines that count all tests, and then those that did not pass.
const TOTAL_FIRST: [&str; 5] = [
    r"^Ran (\d+) tests? in ",                              // unittest
    r"^(\d+) (?:examples?|runs?|tests?), .*\d+ failures?", // RSpec, Minitest
    r"^(?:\[\w+\] )?Tests run: (\d+), Failures: \d+, Errors: \d+, \w+: \d+$", // Maven
    r"^OK \((\d+) tests?, ",                               // PHPUnit
    r"^(?:OK|FAILED) \(()[a-z ]+=\d",                      // unittest's last line
];
const NO_TESTS: [&str; 4] = [
    r"^=* ?no tests ran in ",
    r"^No test(s| files) found",
    r"^(ok|\?) .*\[no test(s to run| files)\]$",
    r"^1\.\.0\b",
];
/// Lines that name a failed test.
const FAILURES: [&str; 10] = [
    r"^(?:FAILED|ERROR) (\S+::[^\s\[]+)", // pytest
    r"^(?:FAIL|ERROR): (test\w*) \(",     // unittest
    r"^test (.+) \.\.\. FAILED$",         // libtest
    r"^---- (.+) stdout ----$",           // libtest with `--quiet`
    r"^FAIL \[.*\] .* (\S+)$",            // nextest
    r"^--- FAIL: ([^\s/]+)",              // Go
    r"^not ok \d+ (?:- )?([^#]+)$",       // TAP
    r"^[✖✘] (.+?)(?: \([\d.]+ms\))$",     // Node
    r"^● (.+ › .+|[^:]+)$",               // Jest
    r"^FAIL +\S+ > (.+)$",                // Vitest
];
const SKIPPED: [&str; 2] =
    [r"(\d+) (?:skipped|pending|ignored)\b", r"(?i)skip(?:ped)?[:= ] *(\d+)"];
const LOAD_ERRORS: [&str; 2] = [" ERROR collecting ", "● Test suite failed to run"];
/// Jest's headings, which look like its failed tests.
const NOT_TESTS: [&str; 2] = ["Console", "Test suite failed to run"];

struct Patterns {
    number_first: Regex,
    word_first: Regex,
    total_first: Regex,
    no_tests: Regex,
    failure: Regex,
    skipped: Regex,
    number_and_word: Regex,
    word_and_number: Regex,
    /// One test's result, from TAP, `go test -v` or a script.
    result: Regex,
    /// Go gives no totals, but a line for each package whose tests ran.
    package: Regex,
}

static PATTERNS: LazyLock<Option<Patterns>> = LazyLock::new(|| {
    let any = |patterns: &[&str]| Regex::new(&patterns.join("|")).ok();
    Some(Patterns {
        number_first: any(&NUMBER_FIRST)?,
        word_first: any(&WORD_FIRST)?,
        total_first: any(&TOTAL_FIRST)?,
        no_tests: any(&NO_TESTS)?,
        failure: any(&FAILURES)?,
        skipped: any(&SKIPPED)?,
        number_and_word: any(&[r"(?<number>\d+) (?:tests? )?(?<word>[a-z]+)"])?,
        word_and_number: any(&[r"(?<word>(?:expected )?[A-Za-z]+)[:= ] *(?<number>\d+)"])?,
        result: any(&[r"^(?:--- )?(?:(ok|PASS|pass)|not ok|FAIL|fail)(?::? +\S|:)"])?,
        package: any(&[r"^(ok|FAIL) *\t"])?,
    })
});

impl TestReport {
    /// `output` is plain text. The totals of several runners in it are added up.
    pub fn parse(output: &str) -> Self {
        let Some(patterns) = &*PATTERNS else { return Self::default() };
        let (mut totals, mut results) = (None::<Counts>, Counts::default());
        let (mut failures, mut says_none, mut has_package) = (BTreeSet::new(), false, false);
        for line in output.lines().map(str::trim) {
            if patterns.add_totals(line, &mut totals) {
                continue;
            } else if patterns.no_tests.is_match(line) {
                says_none = true;
            } else if patterns.package.is_match(line) {
                has_package = true;
            } else if let Some(found) = patterns.result.captures(line)
                && !line.contains("# SKIP")
                && !line.contains("# TODO")
            {
                *if found.get(1).is_some() { &mut results.passed } else { &mut results.failed } +=
                    1;
            }
            let name = first_group(&patterns.failure, line).filter(|it| !NOT_TESTS.contains(it));
            failures.extend(name.map(|name| name.trim().to_owned()));
        }
        // Without `-v`, Go lists only the tests that fail.
        let are_all_listed = results.passed > 0 || results.failed > 0 && !has_package;
        let none = (says_none && !has_package).then(Counts::default);
        let skipped =
            output.lines().filter_map(|it| first_group(&patterns.skipped, it)?.parse().ok());
        let has_load_errors = LOAD_ERRORS.iter().any(|sign| output.contains(sign));
        Self {
            counts: totals.or(are_all_listed.then_some(results)).or(none),
            failures,
            skipped: skipped.fold(0, u32::saturating_add),
            has_load_errors,
        }
    }

    /// Totals are trusted over names, since a log line can look like a failed test.
    pub fn has_failed_tests(&self) -> bool {
        self.counts.map_or(!self.failures.is_empty(), |counts| counts.failed > 0)
    }

    pub fn ran(&self) -> Option<u32> {
        self.counts.map(Counts::ran)
    }

    /// Whether the runner has looked for tests, and found none.
    pub fn has_found_none(&self) -> bool {
        self.ran() == Some(0) && !self.has_load_errors
    }

    /// The failed tests, without their files and suites.
    pub fn failed_names(&self) -> impl Iterator<Item = &str> {
        self.failures
            .iter()
            .filter_map(|failure| failure.rsplit([':', '>', '›']).next())
            .map(str::trim)
    }

    /// Whether a failed test has this name. A runner puts the test's file or suite before it.
    pub fn has_failed(&self, name: &str) -> bool {
        self.failures.iter().filter_map(|failure| failure.strip_suffix(name)).any(|before| {
            before.is_empty() || ["::", ".", "> ", "› "].iter().any(|end| before.ends_with(end))
        })
    }
}

impl Patterns {
    /// Returns whether `line` has totals.
    fn add_totals(&self, line: &str, totals: &mut Option<Counts>) -> bool {
        let total = first_group(&self.total_first, line);
        let pairs =
            if self.word_first.is_match(line) || total.is_some() && line.contains([':', '=']) {
                &self.word_and_number
            } else if total.is_some() || self.number_first.is_match(line) {
                &self.number_and_word
            } else {
                return false;
            };
        let Counts { passed, failed } = totals.get_or_insert_default();
        *passed = passed.saturating_add(total.and_then(|it| it.parse().ok()).unwrap_or(0));
        for pair in pairs.captures_iter(line) {
            let (word, number) = (pair["word"].to_lowercase(), pair["number"].parse().unwrap_or(0));
            let starts = |starts: &[&str]| starts.iter().any(|start| word.starts_with(start));
            // pytest's errors are files that it could not load, not tests that ran.
            let is_failure =
                starts(&["fail", "cancelled"]) || total.is_some() && starts(&["error"]);
            if is_failure {
                *failed = failed.saturating_add(number);
            } else if starts(&["pass", "xpass"]) {
                *passed = passed.saturating_add(number);
            }
            if total.is_some() && (is_failure || starts(&["skip", "pending", "expected"])) {
                *passed = passed.saturating_sub(number);
            }
        }
        true
    }
}

fn first_group<'a>(pattern: &Regex, line: &'a str) -> Option<&'a str> {
    pattern.captures(line)?.iter().skip(1).flatten().next().map(|group| group.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn check(output: &str, counts: Option<(u32, u32)>, failed: &[&str]) {
        let report = TestReport::parse(output);
        assert_eq!(report.counts.map(|it| (it.passed, it.failed)), counts, "{output}");
        assert_eq!(report.failures.len(), failed.len(), "{report:?}");
        assert!(failed.iter().all(|name| report.has_failed(name)), "{report:?}");
    }

    #[test]
    fn totals_leave_out_the_tests_that_did_not_run() {
        let pytest =
            "FAILED t/test_a.py::test_x[1-2] - assert\n== 1 failed, 7 passed, 2 xfailed in 0.1s ==";
        check(pytest, Some((7, 1)), &["test_x"]);
        check("1 passed, 1 deselected in 0.01s", Some((1, 0)), &[]);
        let unittest = "FAIL: test_x (a.B.test_x)\nRan 9 tests in 0.0s\n\nFAILED (failures=1, skipped=2, expected failures=1)";
        check(unittest, Some((5, 1)), &["test_x"]);
        let cargo = "test result: ok. 3 passed; 0 failed; 1 ignored\ntest a::b ... FAILED\n---- a::b stdout ----\n\
                     test result: FAILED. 2 passed; 1 failed; 0 ignored; 0 measured; 4 filtered out";
        check(cargo, Some((5, 1)), &["b"]);
        let node = "ok 1 - one\nnot ok 2 - two words\nnot ok 3 - later # TODO\n# pass 1\n# fail 1\n# todo 1";
        check(node, Some((1, 1)), &["two words"]);
        check(
            "  ● cart › adds\n  ● Console\nTests:   1 failed, 1 skipped, 2 passed, 4 total",
            Some((2, 1)),
            &["adds"],
        );
        check(
            " FAIL  a.test.js > cart > adds\n Test Files  1 failed (1)\n  Tests  1 failed | 2 passed (3)",
            Some((2, 1)),
            &["adds"],
        );
        check("  12 passing (8ms)\n  1 pending\n  2 failing", Some((12, 2)), &[]);
        check("5 examples, 1 failure, 1 pending", Some((3, 1)), &[]);
        check("[INFO] Tests run: 5, Failures: 1, Errors: 1, Skipped: 1", Some((2, 2)), &[]);
        check("PASS add\nFAIL: sub\nok   mul", Some((2, 1)), &[]);
    }

    #[test]
    fn no_tests_differs_from_no_totals() {
        for none in ["no tests ran in 0.01s", "# tests 0\n# pass 0", "?   \tshop\t[no test files]"]
        {
            check(none, Some((0, 0)), &[]);
        }
        check("All checks passed!", None, &[]);
        check("?   \tshop/cmd\t[no test files]\nok  \tshop\t0.002s", None, &[]);
        check("--- FAIL: TestTotal (0.00s)\nFAIL\nFAIL\tshop\t0.002s", None, &["TestTotal"]);
    }

    #[test]
    fn a_name_matches_only_as_a_whole() {
        let report = TestReport::parse("FAILED a.py::test_not_three");
        assert!(report.has_failed("test_not_three") && !report.has_failed("three"));
    }
}
