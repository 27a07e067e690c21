//! What a check's command line says about it: whether it runs tests, and which files it runs.

use std::sync::LazyLock;

use regex::Regex;

/// Programs that only look at the files that they are given.
#[rustfmt::skip]
const PROBES: [&str; 16] = [
    "test", "[", "grep", "rg", "cat", "ls", "wc", "head", "tail", "echo", "printf", "true", "false",
    "sleep", "exit", "stat",
];
/// Words after which the next one may be a script that is run.
#[rustfmt::skip]
const LAUNCHERS: [&str; 17] = [
    "sh", "bash", "zsh", "dash", ".", "source", "exec", "env", "node", "tsx", "ruby", "perl", "php",
    "then", "do", "run", "include",
];

static TEST_RUNNER: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let programs =
        "pytest|unittest|jest|vitest|mocha|ava|tape|rspec|phpunit|ctest|nextest|tox|bats";
    let tools = "cargo|go|npm|pnpm|yarn|bun|deno|make|just|mix|dotnet|mvn|gradlew?|swift|rake";
    Regex::new(&format!(r"\b({programs})\b|\bnode .*--test\b|\b({tools})( run| [-+]\S+)* test"))
        .ok()
});
static ANY_TARGET: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"\b(make|just|task|rake|mvn|gradlew?|run)\b.*\b(test|check|ci|verify|all)|^make$")
        .ok()
});

/// Whether this is the command of a known test runner.
pub fn is_test_runner(command: &str) -> bool {
    TEST_RUNNER.as_ref().is_some_and(|runner| runner.is_match(command))
}

/// Whether a build tool is given a target that often runs the tests, such as `make check`.
pub fn has_test_target(command: &str) -> bool {
    ANY_TARGET.as_ref().is_some_and(|target| target.is_match(command))
}

/// Whether the command only looks at files, so that no test or setting can change its outcome.
pub fn only_probes(command: &str) -> bool {
    simple_commands(command).all(|words| words.first().is_none_or(|it| PROBES.contains(it)))
}

pub fn words(command: &str) -> impl Iterator<Item = &str> {
    simple_commands(command).flatten().filter_map(|word| word.split("::").next()).map(relative)
}

/// Whether the command judges what a program prints, and not only its exit code.
pub fn examines_output(command: &str) -> bool {
    command.contains("$(") || words(command).any(|word| ["grep", "diff", "cmp"].contains(&word))
}

/// The files that `diff` or `cmp` compares with piped output.
pub fn compared_with_output(command: &str) -> Vec<&str> {
    let is_comparison = |words: &Vec<&str>| {
        matches!(words.first(), Some(&("diff" | "cmp"))) && words.contains(&"-")
    };
    simple_commands(command).filter(is_comparison).flatten().map(relative).collect()
}

/// The paths in a script that stand where a program or an interpreter's file would.
pub fn launched(script: &str) -> Vec<String> {
    let (mut files, mut folder) = (Vec::new(), String::new());
    for words in simple_commands(script) {
        if let ["cd", to] = words[..] {
            let is_below = !to.contains(['$', '~']) && !to.contains("..") && to != ".";
            folder = if is_below {
                format!("{}/", relative(to).trim_end_matches('/'))
            } else {
                String::new()
            };
            continue;
        }
        let mut is_due = true;
        for word in words.into_iter().filter(|it| !it.starts_with('-') && !it.contains('=')) {
            files.extend(is_due.then(|| format!("{folder}{}", relative(word))));
            is_due = LAUNCHERS.contains(&word) || word.contains("python");
        }
    }
    files
}

fn simple_commands(script: &str) -> impl Iterator<Item = Vec<&str>> {
    let unquoted = |word| str::trim_matches(word, ['"', '\'', '@']);
    let commands = script.split(['\n', ';', '&', '|', '(', '`']);
    commands.map(move |command| {
        command.split_whitespace().filter(|word| *word != "!").map(unquoted).collect()
    })
}

fn relative(word: &str) -> &str {
    word.trim_start_matches("./").trim_end_matches([')', ',', '"'])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn commands_are_told_apart() {
        for runner in
            ["uv run pytest -q", "cargo +nightly test", "npm run test:unit", "node --test"]
        {
            assert!(is_test_runner(runner) && !only_probes(runner), "{runner}");
        }
        for other in ["cargo build", "ruff check", "make lint", "diff a expected"] {
            assert!(!is_test_runner(other) && !has_test_target(other) && !only_probes(other));
        }
        assert!(only_probes("test -f a.txt && ! grep -q x tests/test_a.py"));
        let script = "test:\n\t@CI=1 bash -e ./tools/run.sh price.sh && ./gate a";
        assert_eq!(launched(script), ["test:", "bash", "tools/run.sh", "gate"]);
        assert_eq!(launched("cd ./web && ! sh check.sh | grep BAD")[1], "web/check.sh");
    }
}
