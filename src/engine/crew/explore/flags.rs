//! Finds the changes with which an attempt could win by moving the goal.

use crate::protocol::{TreeChange, Trial};
use crate::workspace::{Store, project};

/// Programs that take what they run from a file of this name.
const RUNNERS: [(&str, &str); 7] = [
    ("make", "Makefile"),
    ("just", "justfile"),
    ("npm", "package.json"),
    ("pnpm", "package.json"),
    ("yarn", "package.json"),
    ("pytest", "pytest.ini"),
    ("tox", "tox.ini"),
];
const BENCHMARKS: [&str; 4] = ["bench", "benches", "benchmark", "benchmarks"];

/// Existing tests and benchmarks, and the files that `commands` name. One that the `brief` names too
/// is the work at hand, unless it is named like a judge. Blocks.
pub fn of(store: &Store, changes: &[TreeChange], commands: &[String], brief: &str) -> Vec<String> {
    let is_break = |c: char| c.is_whitespace() || ";&|<>()'\"`=,".contains(c);
    let words = |text: &'_ str| -> Vec<String> {
        text.split(is_break)
            .map(|word| {
                word.trim_start_matches(['@'])
                    .trim_start_matches("./")
                    .trim_end_matches(['.', ':'])
                    .to_owned()
            })
            .collect()
    };
    let (mut named, asked_for) = (words(&commands.join(" ")), words(brief));
    for (program, file) in RUNNERS {
        if named.iter().any(|word| word == program) {
            named.push(file.to_owned());
        }
    }
    let judges = |change: &&TreeChange| {
        let is_benchmark =
            change.path.split(['/', '.', '_']).any(|part| BENCHMARKS.contains(&part));
        change.old.is_some()
            && (is_judge(&change.path) || !asked_for.contains(&change.path))
            && (named.contains(&change.path)
                || is_benchmark
                || project::alters_tests(change, store))
    };
    changes.iter().filter(judges).map(|change| change.path.clone()).collect()
}

/// A file that every one of several attempts changed is the program, unless it is named like a judge.
pub fn excuse_common(trials: &mut [Trial]) {
    let [first, _, ..] = &trials[..] else { return };
    let is_common =
        |path: &&String| !is_judge(path) && trials.iter().all(|trial| trial.flagged.contains(path));
    let common: Vec<_> = first.flagged.iter().filter(is_common).cloned().collect();
    for trial in trials {
        trial.flagged.retain(|path| !common.contains(path));
    }
}

fn is_judge(path: &str) -> bool {
    project::is_test_path(path)
        || ["bench", "check", "measure"].iter().any(|word| path.contains(word))
}
