//! Finds the tests in a source file by its syntax, and works out how to make each one fail.

mod breakage;
mod finder;

use std::borrow::Cow;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::Edit;
use super::structure::{Language, MAX_TEXT_BYTES};
use super::worker::{self, Request};

/// All ranges are in bytes, and each list is in the file's order.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct TestCode {
    pub tests: Vec<TestCase>,
    /// Rust's `#[cfg(test)]` and `#[test]` items, with their attributes. None holds another.
    pub inline: Vec<Range<usize>>,
    pub docs: Vec<Doc>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct TestCase {
    pub name: String,
    pub range: Range<usize>,
    /// A hash of the body's tokens, which renaming and reformatting leave as it is.
    pub fingerprint: u64,
    /// Changes a value that the test expects. If the test still passes, its assertion is dead.
    pub wrong_value: Option<Edit>,
    /// Makes the test fail as it starts.
    pub failure: Option<Edit>,
}

/// The documentation of one item, in a language that runs the examples in it.
#[derive(Debug, Serialize, Deserialize)]
pub struct Doc {
    /// The item's name after those of its parents. Empty for the file's own documentation.
    pub owner: String,
    /// Empty, at the place for it, if the item has none.
    pub range: Range<usize>,
    pub has_example: bool,
}

#[derive(Serialize, Deserialize)]
pub struct TestCodeRequest<'a> {
    path: Cow<'a, str>,
    pub text: Cow<'a, str>,
}

impl TestCode {
    /// `None` if the file has no grammar, or cannot be parsed. Blocks.
    pub fn of(path: &str, text: &str) -> Option<Self> {
        Language::of(path, text).filter(|_| text.len() <= MAX_TEXT_BYTES)?;
        worker::run(&Request::TestCode(TestCodeRequest { path: path.into(), text: text.into() }))
    }
}

impl TestCodeRequest<'_> {
    pub(super) fn answer(&self) -> Option<TestCode> {
        let language = Language::of(&self.path, &self.text)?;
        Some(finder::find(language.parse(&self.text)?.root_node(), &self.text, language.name))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each test's name, and the file with all of its tests broken.
    fn broken(path: &str, text: &str) -> (Vec<String>, String) {
        let tests = TestCode::of(path, text).unwrap().tests;
        let edits = tests.iter().filter_map(|it| it.wrong_value.clone().or(it.failure.clone()));
        (tests.iter().map(|it| it.name.clone()).collect(), Edit::apply_all(text, edits.collect()))
    }

    #[test]
    fn an_expected_value_is_changed_in_each_language() {
        for (path, name, text) in [
            ("a.py", "test_a", "def test_a():\n    assert f(1) == 3, 'why'\n"),
            ("a.py", "test_a", "class A:\n  def test_a(self):\n    self.assertEqual(f(1), [3])\n"),
            ("a.rs", "a", "#[tokio::test]\nasync fn a() { assert_eq!(f(1), Some(3), \"{}\", 5); }"),
            ("a.js", "adds up", "test('adds up', () => { expect(f(1)).toBe(3); });"),
            ("a.ts", "a", "it.only(`a`, async function (t) { t.equal(f(1), 3, 'why') })"),
            (
                "a.go",
                "TestA",
                "package a\nfunc TestA(t *testing.T) { if n := f(1); n != 3 { t.Fatal(n) } }",
            ),
            ("A.java", "a", "class A { @Test void a() { assertEquals(3, f(1)); } }"),
            ("A.cs", "B", "class A { [Fact] void B() { Assert.Equal(3, F(1)); } }"),
            ("a.rb", "a", "it 'a' do\n  expect(f(1)).to eq(3)\nend\n"),
            (
                "a.php",
                "testA",
                "<?php class A { function testA() { $this->assertSame(3, f(1)); } }",
            ),
            ("a.c", "main", "int main(void) { assert(f(1) == 3); return 0; }"),
            ("a.sh", "", ". ./lib.sh\nassert_eq \"$(f 1)\" 3\n"),
        ] {
            assert_eq!(broken(path, text), (vec![name.to_owned()], text.replace('3', "2")));
        }
    }

    #[test]
    fn a_test_without_a_sure_expectation_fails_as_it_starts() {
        for assertion in ["assert f(1) >= 3", "assert not f(1) == 3", "assert f() == 3 or g()"] {
            let (_, text) = broken("a.py", &format!("def test_a():\r\n\t{assertion}\r\n"));
            assert_eq!(text, format!("def test_a():\r\n\tassert False\n\t{assertion}\r\n"));
        }
        let (_, text) = broken("a.js", "it('a', () => { expect(f()).not.toBe(3) })");
        assert!(text.contains("{ throw new Error(") && text.contains("toBe(3)"), "{text}");
        let inverted = "#[test]\n#[should_panic]\nfn a() { assert_eq!(f(), 3); }";
        assert_eq!(broken("a.rs", inverted).1, inverted);
    }

    #[test]
    fn a_fingerprint_survives_a_new_name_and_layout_but_not_a_new_value() {
        let print = |text| TestCode::of("a.py", text).unwrap().tests[0].fingerprint;
        let original = print("def test_a():\n    assert f('a') == [1]\n");
        assert_eq!(
            original,
            print("def test_b():\n  # why\n  assert f(\"a\") == [\n    1,\n  ]\n")
        );
        assert_ne!(original, print("def test_a():\n    assert f('a') == [2]\n"));
    }

    #[test]
    fn inline_tests_and_examples_are_found_with_their_attributes() {
        let text = "impl A {\n/// ```\n/// f();\n/// ```\n#[inline]\nfn f() {}\n}\n#[cfg(not(test))]\nfn g() {}\n\
                    #[cfg(test)]\nmod tests { #[test] fn a() {} }";
        let code = TestCode::of("a.rs", text).unwrap();
        let inline: Vec<_> = code.inline.iter().map(|range| &text[range.clone()]).collect();
        assert_eq!(inline, ["#[cfg(test)]\nmod tests { #[test] fn a() {} }"]);
        let doc = code.docs.iter().find(|doc| doc.has_example).unwrap();
        assert_eq!(
            (&*doc.owner, &text[doc.range.clone()]),
            ("A/f/", "/// ```\n/// f();\n/// ```\n")
        );
    }
}
