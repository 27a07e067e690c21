//! Tells tests from other code, and a change to one from a new one beside it.

use std::time::Duration;

use similar::{DiffTag, TextDiff};

use super::Store;
use crate::protocol::{Node, TreeChange};
use crate::text;

const PATIENCE: Duration = Duration::from_secs(1);
#[rustfmt::skip]
const OPENINGS: [&str; 12] = [
    "#[test]", "#[tokio::test", "def test", "async def test", "it(", "it \"", "it '", "test(",
    "func Test", "@Test", "[Test]", "[Fact]",
];
const IMPORTS: [&str; 4] = ["use ", "import ", "from ", "using "];
/// With one of these, even new lines can switch an old test off.
const SWITCHES: [&str; 9] =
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
        (Some(old), Some(new)) => !only_adds_tests(&old, &new),
    }
}

/// In doubt, no.
fn only_adds_tests(old: &str, new: &str) -> bool {
    let diff = TextDiff::configure().timeout(PATIENCE).diff_lines(old, new);
    diff.ops().iter().all(|op| match op.tag() {
        DiffTag::Equal => true,
        DiffTag::Delete | DiffTag::Replace => false,
        DiffTag::Insert => {
            is_harmless(&diff.iter_changes(op).map(|line| line.value()).collect::<String>(), old)
        }
    })
}

fn is_harmless(added: &str, old: &str) -> bool {
    let lines = || added.lines().map(str::trim).filter(|line| !line.is_empty());
    let starts = |line: &str, starts: &[&str]| starts.iter().any(|start| line.starts_with(start));
    // In Python, a second test of the same name takes the place of the first.
    let shadows = |line: &str| {
        line.contains("def ") && line.split_inclusive('(').next().is_some_and(|it| old.contains(it))
    };
    let lowercase = added.to_lowercase();
    lines().all(|line| starts(line, &IMPORTS))
        || lines().any(|line| starts(line, &OPENINGS))
            && !lines().any(shadows)
            && !SWITCHES.iter().any(|switch| lowercase.contains(switch))
            && added.matches("\"\"\"").count().is_multiple_of(2)
}

pub fn is_test_path(path: &str) -> bool {
    const WORDS: [&str; 5] = ["test", "tests", "spec", "conftest", "snap"];
    const FOLDERS: [&str; 6] = ["test", "tests", "spec", "__tests__", "__snapshots__", "testdata"];
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
    let stem = name.split('.').next().unwrap_or_default();
    folders.split('/').any(|folder| FOLDERS.contains(&&*folder.to_lowercase()))
        || !name.ends_with(".md") && name.split(['.', '_', '-']).any(|word| WORDS.contains(&word))
        || stem.ends_with("Test")
        || stem.ends_with("Tests")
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
        for weaker in [
            old.replace("def", "@pytest.mark.skip\ndef"),
            old.replace("():\n", "():\n    return\ndef test_rest():\n"),
            old.replace("    assert", "    a.one = lambda: True\n    assert"),
            format!("{old}\ndef test_one():\n    pass\n"),
            more.replace("a.one()", "True"),
        ] {
            assert!(!only_adds_tests(old, &weaker), "{weaker}");
        }
    }
}
