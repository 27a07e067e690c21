//! A hash of code that stays the same whatever a formatter does to it, and whatever its comments say.

use std::hash::{DefaultHasher, Hash, Hasher};

use tree_sitter::Node;

use crate::diff::nodes::{children, is_comment};

const LITERALS: [&str; 5] = ["string", "heredoc", "nowdoc", "regex", "char"];

/// The hash of `node`, without the nodes inside it that are `left_out`.
pub fn of(node: Node<'_>, text: &str, left_out: &dyn Fn(Node<'_>) -> bool) -> u64 {
    let mut hasher = DefaultHasher::new();
    add(node, text, left_out, &mut hasher);
    hasher.finish()
}

fn add(node: Node<'_>, text: &str, left_out: &dyn Fn(Node<'_>) -> bool, to: &mut DefaultHasher) {
    let (kind, all) = (node.kind(), children(node));
    let code: Vec<_> = all.iter().copied().filter(|it| !is_comment(*it)).collect();
    if let Some(inner) = wrapped(node, &code) {
        return add(inner, text, left_out, to);
    }
    // A grammar's leaves need not cover all of a node's text.
    let is_literal = LITERALS.iter().any(|part| kind.contains(part)) && !kind.contains("concat");
    let add_text = |start, end, to: &mut DefaultHasher| {
        let text = text.get(start..end).unwrap_or_default();
        match kind {
            "'" | "\"" | "string_start" | "string_end" => text.replace('\'', "\"").hash(to),
            _ if is_literal => text.hash(to),
            _ => text.split_whitespace().filter(|it| *it != "\\").for_each(|word| word.hash(to)),
        }
    };
    node.is_named().then_some(kind).hash(to);
    let mut offset = node.start_byte();
    for child in all {
        add_text(offset, child.start_byte(), to);
        offset = child.end_byte();
        let is_blank = text.get(child.byte_range()).is_some_and(|it| it.trim().is_empty());
        let is_layout = !is_literal && (is_blank || is_optional(child, node, &code));
        if !is_layout && !is_comment(child) && !left_out(child) {
            add(child, text, left_out, to);
        }
    }
    add_text(offset, node.end_byte(), to);
    to.write_u8(0xff);
}

/// The expression in parentheses or braces that a formatter may add. The tree keeps the precedence.
fn wrapped<'a>(node: Node<'a>, code: &[Node<'a>]) -> Option<Node<'a>> {
    let [_, inner, _] = code else { return None };
    let is_in = |kinds: &[&str]| node.parent().is_some_and(|it| kinds.contains(&it.kind()));
    let is_wrapper = match node.kind() {
        "parenthesized_expression" => true,
        "block" => is_in(&["closure_expression", "match_arm"]),
        "formal_parameters" => is_in(&["arrow_function"]),
        _ => false,
    };
    is_wrapper.then_some(*inner)
}

/// Whether `token` is a separator whose absence the tree would show if it mattered.
fn is_optional(token: Node<'_>, parent: Node<'_>, siblings: &[Node<'_>]) -> bool {
    let is_last = siblings.last() == Some(&token);
    match token.kind() {
        ";" => is_last || !parent.kind().starts_with("for") && parent.kind() != "token_tree",
        // In Python, `a[1,]` is not `a[1]`.
        "," if parent.kind() != "subscript" => match siblings {
            [.., comma, end] if *comma == token => [")", "]", "}", ">"].contains(&end.kind()),
            _ => is_last,
        },
        _ => false,
    }
}
