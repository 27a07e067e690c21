//! Recognises the tests that stand in the same file as the code that they test.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::Node;

use super::nodes::{children, is_comment};

/// How a test, or something that holds only tests, is marked. The marks have no white space.
#[rustfmt::skip]
const MARKS: [&str; 6] = [
    r"^#!?\[(cfg\((all\(([^()]*(\([^()]*\))?,)*)?test[,)]|(\w+::)*(\w*_)?(test|rstest|test_case|bench|quickcheck)[\](])", // Rust
    r"(@|^#?\[)(\w+\.)*(Test|ParameterizedTest|TestMethod|TestCase|Fact|Theory)\b", // Java, C#, PHP
    r"^[(<].*(TestCase|::Test)\b|^extends.*TestCase$", // a base class
    r"^(describe|it|test|suite)(\.\w+)*$",             // a call in JavaScript
    r"^(TYPED_)?TEST(_[FP]|_CASE)?\(",                 // a macro in C++
    r"^@pytest\.",
];

static MARK: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(&MARKS.join("|")).ok());

/// The bytes of `node` with its attributes, if it is a test or exists only for tests. `earlier` are the
/// siblings before it.
pub fn range(node: Node<'_>, earlier: &[Node<'_>], text: &str) -> Option<Range<usize>> {
    let is_attribute = |it: &&Node<'_>| it.kind() == "attribute_item";
    let is_doc = |it: &&Node<'_>| text.get(it.byte_range()).is_some_and(|it| it.starts_with("///"));
    if is_comment(node) || is_attribute(&&node) {
        return None;
    }
    let lead = earlier.iter().rev().take_while(|it| is_attribute(it) || is_comment(**it));
    let attributes = lead.clone().filter(is_attribute).copied().collect();
    is_test(node, attributes, text).then(|| {
        let first = lead.filter(|it| is_attribute(it) || is_doc(it)).last().unwrap_or(&node);
        first.start_byte()..node.end_byte()
    })
}

fn is_test<'t>(node: Node<'t>, attributes: Vec<Node<'t>>, text: &str) -> bool {
    let source = |node: Node<'_>| text.get(node.byte_range()).unwrap_or_default();
    let field = |name| Vec::from_iter(node.child_by_field_name(name));
    let of_kinds = |kinds: &[&str]| {
        children(node).into_iter().filter(|it| kinds.contains(&it.kind())).collect::<Vec<_>>()
    };
    let marks = match node.kind() {
        _ if !attributes.is_empty() => attributes,
        "source_file" | "declaration_list" => of_kinds(&["inner_attribute_item"]),
        "method_declaration" => {
            let annotations = of_kinds(&["modifiers"]).into_iter().flat_map(children);
            annotations.chain(of_kinds(&["attribute_list"])).collect()
        }
        "class_definition" => field("superclasses"),
        "class" | "class_declaration" => of_kinds(&["superclass", "base_clause"]),
        "decorated_definition" => of_kinds(&["decorator"]),
        // Without a title, `it.next()` is more likely a part of the product.
        "call_expression" => {
            let first = node.child_by_field_name("arguments").and_then(|it| it.named_child(0));
            first
                .filter(|it| it.kind().contains("string"))
                .map_or(Vec::new(), |_| field("function"))
        }
        // Without an assertion, `test_connection` is more likely a part of the product.
        "function_definition"
            if field("name").iter().any(|it| source(*it).starts_with("test_")) =>
        {
            return source(node).contains("assert ");
        }
        "function_definition" => field("declarator"),
        _ => return false,
    };
    let is_mark = |mark: &str| MARK.as_ref().is_some_and(|pattern| pattern.is_match(mark));
    let marks = marks.into_iter().filter(|it| !is_comment(*it));
    marks.map(|it| source(it).split_whitespace().collect::<String>()).any(|it| is_mark(&it))
}
