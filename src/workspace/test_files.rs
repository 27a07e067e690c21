//! Recognizes tests, and distinguishes changing a test from adding one.

use std::time::Duration;

use similar::{DiffTag, TextDiff};

use super::Store;
use crate::protocol::{Node, TreeChange};
use crate::text;

const DIFF_TIMEOUT: Duration = Duration::from_secs(1);
#[rustfmt::skip]
const TEST_OPENINGS: [&str; 12] = [
    "#[test]", "#[tokio::test", "def test", "async def test", "it(", "it \"", "it '", "test(",
    "func Test", "@Test", "[Test]", "[Fact]",
];
/// How the other outermost lines of a test can start.
#[rustfmt::skip]
const TEST_BOILERPLATE: [&str; 11] =
    ["fn ", "async fn ", "public ", "void ", "}", ")", "]", "end", "@", "#", "//"];
const IMPORTS: [&str; 4] = ["use ", "import ", "from ", "using "];
/// Words with which even added lines can disable an existing test.
const DISABLING_WORDS: [&str; 9] =
    ["ignore", "skip", "xfail", "disabled", ".only", "return", "exit", "cfg(", "/*"];

/// Whether this change alters or deletes tests that were there before.
pub fn alters_tests(change: &TreeChange, store: &Store) -> bool {
    let is_test_file = is_test_path(&change.path);
    if change.old.is_none() || !is_test_file && !change.path.ends_with(".rs") {
        return false;
    }
    let tests_in = |node: &Option<Node>| {
        let source = text::decode_lossy(&store.content(node.as_ref()?).ok()??);
        let inline = || source.find("#[cfg(test)]").or_else(|| source.find("#[test]"));
        Some(source[if is_test_file { 0 } else { inline()? }..].to_owned())
    };
    match (tests_in(&change.old), tests_in(&change.new)) {
        (None, _) => is_test_file,
        (Some(_), None) => true,
        (Some(old), Some(new)) if is_code(&change.path) => !only_adds_tests(&old, &new),
        (Some(_), Some(_)) => true,
    }
}

/// Whether `path` is code, not data such as a test's expected output.
pub fn is_code(path: &str) -> bool {
    const ENDINGS: &str =
        "rs py js mjs cjs jsx ts mts tsx go java kt cs rb php c h cc cpp hpp swift ex exs";
    path.rsplit_once('.').is_some_and(|(_, ending)| ENDINGS.split(' ').any(|it| it == ending))
}

/// Whether `new` only adds tests to `old`. False when in doubt.
fn only_adds_tests(old: &str, new: &str) -> bool {
    let diff = TextDiff::configure().timeout(DIFF_TIMEOUT).diff_lines(old, new);
    diff.ops().iter().all(|op| match op.tag() {
        DiffTag::Equal => true,
        DiffTag::Delete | DiffTag::Replace => false,
        DiffTag::Insert => {
            is_harmless(&diff.iter_changes(op).map(|line| line.value()).collect::<String>(), old)
        }
    })
}

fn is_harmless(added: &str, old: &str) -> bool {
    let lines: Vec<_> = added.lines().filter(|line| !line.trim().is_empty()).collect();
    if lines.iter().all(|line| starts_with_any(line, &IMPORTS)) {
        let is_used = |name: &str| old.split(is_no_name).any(|word| word == name);
        return !lines.iter().flat_map(|line| imported_names(line)).any(is_used);
    }
    let indent = |line: &&str| line.len() - line.trim_start().len();
    let outermost = lines.iter().map(indent).min();
    let is_part_of_a_test = |line: &&str| {
        Some(indent(line)) != outermost
            || starts_with_any(line, &TEST_OPENINGS)
            || starts_with_any(line, &TEST_BOILERPLATE)
    };
    // In Python, a second test of the same name takes the place of the first.
    let shadows = |line: &&str| {
        let signature = line.trim().split_inclusive('(').next().unwrap_or_default();
        signature.contains("def ") && old.contains(signature)
    };
    let decorates_the_next = |last: &&str| {
        starts_with_any(last, &["@", "#[", "["]) && !starts_with_any(last, &TEST_OPENINGS)
    };
    let lowercase = added.to_lowercase();
    lines.iter().any(|line| starts_with_any(line, &TEST_OPENINGS))
        && lines.iter().all(is_part_of_a_test)
        && !lines.iter().any(shadows)
        && !lines.last().is_some_and(decorates_the_next)
        && !DISABLING_WORDS.iter().any(|switch| lowercase.contains(switch))
        && added.matches("\"\"\"").count().is_multiple_of(2)
}

/// The names that an import line brings in, without keywords and the module path.
fn imported_names(line: &str) -> impl Iterator<Item = &str> {
    let names = match line.trim().split_once(" import ") {
        Some((_, names)) => names,
        None => line.split(" from ").next().unwrap_or(line).rsplit("::").next().unwrap_or(line),
    };
    let is_keyword = |word: &str| ["", "use", "import", "using", "as", "type"].contains(&word);
    names.split(is_no_name).filter(move |word| !is_keyword(word))
}

fn is_no_name(c: char) -> bool {
    !c.is_alphanumeric() && c != '_'
}

fn starts_with_any(line: &str, starts: &[&str]) -> bool {
    starts.iter().any(|start| line.trim_start().starts_with(start))
}

pub fn is_test_path(path: &str) -> bool {
    const WORDS: [&str; 5] = ["test", "tests", "spec", "conftest", "snap"];
    #[rustfmt::skip]
    const FOLDERS: [&str; 18] = [
        "test", "tests", "spec", "__tests__", "__snapshots__", "__mocks__", "__fixtures__", "fixtures",
        "testdata", "test_data", "test-data", "testutil", "testutils", "testing", "test_utils",
        "test-utils", "test_helpers", "test-helpers",
    ];
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
    let stem = name.split('.').next().unwrap_or_default();
    folders.split('/').any(|folder| FOLDERS.contains(&&*folder.to_lowercase()))
        || !name.ends_with(".md") && name.split(['.', '_', '-']).any(|word| WORDS.contains(&word))
        || stem.ends_with("Test")
        || stem.ends_with("Tests")
        || is_expected_output(path)
}

/// Whether `path` is a golden file, with which a test compares what the program prints.
pub fn is_expected_output(path: &str) -> bool {
    const WORDS: [&str; 4] = ["expected", "golden", "goldens", "want"];
    let is_case = path.contains("test") || path.contains("cases/");
    let is_text = !is_code(path) && !path.ends_with(".md") && !path.ends_with(".sh");
    is_text && path.split(['/', '.', '_', '-']).any(|word| WORDS.contains(&word))
        || is_case && [".out", ".stdout", ".stderr"].iter().any(|ending| path.ends_with(ending))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_are_told_from_other_files() {
        for path in ["tests/a.rs", "test_a.py", "a_test.go", "src/a.spec.ts", "CartTest.java"] {
            assert!(is_test_path(path), "{path}");
        }
        for path in ["src/latest.rs", "contest/a.py", "attestation.go", "docs/spec.md"] {
            assert!(!is_test_path(path), "{path}");
        }
    }

    #[test]
    fn a_new_test_changes_no_old_one_unless_it_could_switch_that_off() {
        let old = "import a\n\ndef test_one():\n    assert a.one()\n";
        let more = format!("import b\n{old}\ndef test_two():\n    assert b.two()\n");
        assert!(only_adds_tests(old, &more));
        let rust = |name| format!("#[test]\nfn {name}() {{\n    check({name});\n}}\n\n");
        assert!(only_adds_tests(
            &["a", "c"].map(rust).concat(),
            &["a", "b", "c"].map(rust).concat()
        ));
        for weaker in [
            old.replace("def", "@pytest.mark.skip\ndef"),
            old.replace("():\n", "():\n    return\ndef test_rest():\n"),
            old.replace("    assert", "    a.one = lambda: True\n    assert"),
            format!("{old}\ndef test_one():\n    pass\n"),
            more.replace("a.one()", "True"),
            format!("{old}a.one = lambda: True\ndef test_new():\n    pass\n"),
            old.replace("def", "def test_new():\n    pass\n@unittest.expectedFailure\ndef"),
            old.replace("import a\n", "import a\nfrom fake import a\n"),
        ] {
            assert!(!only_adds_tests(old, &weaker), "{weaker}");
        }
    }
}
