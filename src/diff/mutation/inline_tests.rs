//! Recognises the tests that stand in the same file as the code that they test.

use std::sync::LazyLock;

use regex::Regex;
use tree_sitter::Node;

use super::fingerprint::is_comment;
use super::functions::children;

/// How a test, or something that holds only tests, is marked. The marks have no white space.
#[rustfmt::skip]
const MARKS: [&str; 6] = [
    r"^#!?\[(cfg\((all\((.*,)?)?test[,)]|(\w+::)*(\w*_)?(test|rstest|test_case|bench|quickcheck)[\](])", // Rust
    r"(@|^#?\[)(\w+\.)*(Test|ParameterizedTest|TestMethod|TestCase|Fact|Theory)\b", // Java, C#, PHP
    r"^[(<].*(TestCase|::Test)\b|^extends.*TestCase$", // a base class
    r"^(describe|it|test|suite)(\.\w+)*$",             // a call in JavaScript
    r"^(TYPED_)?TEST(_[FP]|_CASE)?\(",                 // a macro in C++
    r"^@pytest\.",
];

static MARK: LazyLock<Option<Regex>> = LazyLock::new(|| Regex::new(&MARKS.join("|")).ok());

pub fn is_test(node: Node<'_>, text: &str) -> bool {
    let source = |node: Node<'_>| text.get(node.byte_range()).unwrap_or_default();
    let field = |name| Vec::from_iter(node.child_by_field_name(name));
    let of_kinds = |kinds: &[&str]| {
        children(node).into_iter().filter(|it| kinds.contains(&it.kind())).collect::<Vec<_>>()
    };
    let marks = match node.kind() {
        "attribute_item" | "inner_attribute_item" => return false,
        kind if kind.ends_with("_item") || kind == "use_declaration" => attributes(node).collect(),
        "source_file" | "declaration_list" => of_kinds(&["inner_attribute_item"]),
        "method_declaration" => {
            let annotations = of_kinds(&["modifiers"]).into_iter().flat_map(children);
            annotations.chain(of_kinds(&["attribute_list"])).collect()
        }
        "class_definition" => field("superclasses"),
        "class" | "class_declaration" => of_kinds(&["superclass", "base_clause"]),
        "decorated_definition" => of_kinds(&["decorator"]),
        "call_expression" => field("function"),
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

/// The attributes and the comments above an item in Rust, from the nearest up.
pub fn attributes(item: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    std::iter::successors(item.prev_sibling(), Node::prev_sibling)
        .take_while(|it| it.kind() == "attribute_item" || is_comment(*it))
}
