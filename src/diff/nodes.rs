//! Small questions about the nodes of a syntax tree.

use tree_sitter::Node;

pub fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.children(&mut node.walk()).collect()
}

pub fn is_comment(node: Node<'_>) -> bool {
    node.kind().contains("comment") || node.kind() == "line_continuation"
}
