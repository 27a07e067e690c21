//! Walks a syntax tree for tests, inline test items and documentation. It runs in the worker.

use std::hash::{DefaultHasher, Hash, Hasher};

use tree_sitter::Node;

use super::breakage::{self, tokens};
use super::{Doc, TestCase, TestCode};
use crate::diff::inline_tests;

/// Tests lie near the top of a tree, and the walk recurses.
const MAX_DEPTH: usize = 60;
const FUNCTIONS: [&str; 5] = [
    "function_item",
    "function_definition",
    "function_declaration",
    "method_declaration",
    "method",
];
const TEST_CALLS: [&str; 5] = ["it", "test", "specify", "t.test", "Deno.test"];
const TEST_ATTRIBUTES: [&str; 8] =
    ["test", "rstest", "test_case", "Test", "ParameterizedTest", "TestMethod", "Fact", "Theory"];
/// Marks of a test that is meant to fail, or not to run. Breaking such a test shows nothing.
const INVERTED: [&str; 8] =
    ["should_panic", "xfail", "expectedFailure", "failing", "fails", "ignore", "skip", "todo"];

struct Finder<'a> {
    text: &'a str,
    language: &'a str,
    code: TestCode,
}

pub fn find(root: Node<'_>, text: &str, language: &str) -> TestCode {
    let mut finder = Finder { text, language, code: TestCode::default() };
    finder.add_doc(root, &[], "");
    finder.visit(root, "", 0);
    // A shell script without test functions is one test.
    if language == "Bash" && finder.code.tests.is_empty() {
        finder.add_test(String::new(), root, root, &[]);
    }
    finder.code
}

impl<'a> Finder<'a> {
    fn source(&self, node: Node<'_>) -> &'a str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    fn visit(&mut self, parent: Node<'_>, owner: &str, depth: usize) {
        // Attributes, decorators and comments are siblings of the item that they belong to.
        let mut lead = Vec::new();
        for node in parent.named_children(&mut parent.walk()).filter(|_| depth < MAX_DEPTH) {
            if ["attribute_item", "decorator", "line_comment"].contains(&node.kind()) {
                lead.push(node);
                continue;
            }
            let lead = std::mem::take(&mut lead);
            let (name, marks) = (self.name(node), self.marks(node, &lead));
            let owner = name.map_or(owner.to_owned(), |name| format!("{owner}{name}/"));
            let is_in_tests = self.code.inline.last().is_some_and(|it| it.end > node.start_byte());
            if self.language == "Rust"
                && !is_in_tests
                && let Some(range) = inline_tests::range(node, &lead, self.text)
            {
                self.code.inline.push(range);
            } else if name.is_some() && !is_in_tests {
                self.add_doc(node, &lead, &owner);
            }
            match self.test_function(node, name, &marks).or_else(|| self.test_call(node)) {
                Some((name, body)) => self.add_test(name, node, body, &marks),
                None => self.visit(node, &owner, depth + 1),
            }
        }
    }

    fn name(&self, node: Node<'_>) -> Option<&'a str> {
        let field = |name| node.child_by_field_name(name);
        let kind = node.kind();
        let is_item = FUNCTIONS.contains(&kind)
            || kind.ends_with("_item")
            || ["class_definition", "macro_definition"].contains(&kind);
        let declared = || field("declarator")?.child_by_field_name("declarator");
        is_item
            .then(|| field("name").or_else(declared).or(field("type")))?
            .map(|it| self.source(it))
    }

    /// The tokens of each attribute, annotation or decorator of `node`, or of a call's callee.
    fn marks(&self, node: Node<'_>, lead: &[Node<'_>]) -> Vec<Vec<&'a str>> {
        let own: Vec<_> = node
            .named_children(&mut node.walk())
            .filter(|it| ["modifiers", "attribute_list"].contains(&it.kind()))
            .chain(node.child_by_field_name("function").filter(|it| it.byte_range().len() < 100))
            .collect();
        let words = |mark: &Node<'_>| tokens(*mark).into_iter().map(|it| self.source(it)).collect();
        lead.iter().chain(&own).map(words).collect()
    }

    fn test_function<'t>(
        &self,
        node: Node<'t>,
        name: Option<&str>,
        marks: &[Vec<&str>],
    ) -> Option<(String, Node<'t>)> {
        let name = name.filter(|_| FUNCTIONS.contains(&node.kind()))?;
        let is_named = match self.language {
            "Rust" => false,
            "Go" => name.starts_with("Test") && name != "TestMain",
            "C" | "C++" => name == "main" || name.to_lowercase().starts_with("test"),
            _ => name.starts_with("test"),
        };
        let is_test = is_named || marks.iter().any(|mark| is_test_attribute(mark));
        Some((name.to_owned(), node.child_by_field_name("body").filter(|_| is_test)?))
    }

    /// A call such as `it("adds", () => …)`.
    fn test_call<'t>(&self, node: Node<'t>) -> Option<(String, Node<'t>)> {
        let field = |name| node.child_by_field_name(name);
        let (callee, arguments) =
            (self.source(field("function").or(field("method"))?), field("arguments")?);
        let is_test = |call: &&str| {
            callee.strip_prefix(call).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        TEST_CALLS.iter().find(|call| is_test(call) && !callee.contains("describe"))?;
        let title = arguments.named_child(0).filter(|it| it.kind().contains("string"))?;
        let last = arguments.named_children(&mut arguments.walk()).filter_map(body_of).last();
        let body = field("block").and_then(body_of).or(last)?;
        Some((self.source(title).trim_matches(['"', '\'', '`']).to_owned(), body))
    }

    fn add_test(&mut self, name: String, node: Node<'_>, body: Node<'_>, marks: &[Vec<&str>]) {
        let mut hasher = DefaultHasher::new();
        let words =
            tokens(body).into_iter().map(|token| self.source(token).trim_matches(['"', '\'']));
        // Formatters add and remove these.
        words
            .filter(|word| !["(", ")", ",", ";"].contains(word))
            .for_each(|it| it.hash(&mut hasher));
        let can_break = !marks.iter().flatten().any(|word| INVERTED.contains(word));
        let (text, language) = (self.text, self.language);
        self.code.tests.push(TestCase {
            name,
            range: node.byte_range(),
            fingerprint: hasher.finish(),
            wrong_value: breakage::wrong_value(body, text, language).filter(|_| can_break),
            failure: breakage::failure(node, body, text, language).filter(|_| can_break),
        });
    }

    fn add_doc(&mut self, node: Node<'_>, lead: &[Node<'_>], owner: &str) {
        let (range, sign) = match self.language {
            "Rust" => {
                let (siblings, opening) = match node.parent() {
                    Some(_) => (lead.to_vec(), "///"),
                    None => (node.named_children(&mut node.walk()).collect(), "//!"),
                };
                let mut lines = siblings.iter().filter(|it| self.source(**it).starts_with(opening));
                let start = siblings.first().unwrap_or(&node).start_byte();
                let first = lines.next().map_or(start..start, Node::byte_range);
                (first.start..lines.next_back().map_or(first.end, Node::end_byte), "```")
            }
            "Python" => {
                let body = node.child_by_field_name("body").unwrap_or(node);
                let first = body.named_children(&mut body.walk()).find(|it| it.kind() != "comment");
                let string =
                    first.and_then(|it| it.named_child(0)).filter(|it| it.kind() == "string");
                let Some(string) = string else { return };
                (string.byte_range(), ">>>")
            }
            _ => return,
        };
        let has_example = self.text.get(range.clone()).is_some_and(|doc| doc.contains(sign));
        self.code.docs.push(Doc { owner: owner.to_owned(), range, has_example });
    }
}

fn body_of(function: Node<'_>) -> Option<Node<'_>> {
    function.child_by_field_name("body")
}

fn is_test_attribute(mark: &[&str]) -> bool {
    let path = mark.split(|word| *word == "(").next().unwrap_or_default();
    path.iter().any(|word| TEST_ATTRIBUTES.contains(word))
}
