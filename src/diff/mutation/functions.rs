//! One version of a file as its functions, each with the places at which it can be changed.

use std::ops::Range;

use tree_sitter::Node;

use super::dialects::{Dialect, Syntax};
use super::fingerprint;
use crate::diff::inline_tests;
use crate::diff::nodes::{children, is_comment};
use crate::diff::structure::Language;
use crate::text;

const MAX_NAME_COLUMNS: usize = 100;
/// The outline's words for a function.
const WORDS: [&str; 6] = ["fn", "def", "func", "function", "method", "constructor"];
/// JavaScript's functions that get their name from where they stand.
const VALUES: [&str; 3] = ["arrow_function", "function_expression", "generator_function"];

pub struct Source<'a> {
    pub text: &'a str,
    /// Each function comes before those inside it.
    pub functions: Vec<Function>,
    /// The inline tests, with their attributes.
    pub tests: Vec<Range<usize>>,
}

pub struct Function {
    pub name: String,
    /// The types and functions that enclose it.
    pub scope: String,
    pub lines: Range<usize>,
    pub parent: Option<usize>,
    pub depth: usize,
    pub range: Range<usize>,
    pub body: Body,
    /// The hash of the function without the functions inside it.
    pub fingerprint: u64,
    /// The hash of the function without its body.
    pub signature: u64,
    pub parameters: usize,
}

pub struct Body {
    /// What follows the signature: Python's docstring, which can hold tests. Otherwise empty.
    pub doc: Range<usize>,
    pub end: usize,
    pub entry: Entry,
}

/// Where a failure can be put into a body.
pub enum Entry {
    /// A statement can go `after` one byte offset, and `before` the other.
    Statement {
        after: usize,
        before: usize,
    },
    Expression(Range<usize>),
    Nowhere,
}

struct Walk<'a> {
    source: Source<'a>,
    language: &'a Language,
    syntax: Syntax,
}

impl<'a> Source<'a> {
    /// `None` if the parser gave up.
    pub fn parse(text: &'a str, language: &'a Language, dialect: &Dialect) -> Option<Self> {
        let (tree, source) =
            (language.parse(text)?, Self { text, functions: Vec::new(), tests: Vec::new() });
        let mut walk = Walk { source, language, syntax: dialect.syntax };
        walk.visit(tree.root_node(), &[], "", None);
        Some(walk.source)
    }

    pub fn at(&self, range: Range<usize>) -> &'a str {
        self.text.get(range).unwrap_or_default()
    }

    /// The white space that starts the line of this byte.
    pub fn indent_at(&self, byte: usize) -> &'a str {
        let start = self.at(0..byte).rfind('\n').map_or(0, |end| end + 1);
        let line = self.at(start..byte);
        &line[..line.len() - line.trim_start().len()]
    }
}

impl<'a> Walk<'a> {
    /// `earlier` are the siblings before `node`.
    fn visit(
        &mut self,
        node: Node<'_>,
        earlier: &[Node<'_>],
        scope: &str,
        mut parent: Option<usize>,
    ) {
        if let Some(test) = inline_tests::range(node, earlier, self.source.text) {
            return self.source.tests.push(test);
        }
        let mut inner = None;
        if let Some(function) = self.function(node, scope, parent) {
            inner = Some(format!("{scope}/{}", function.name));
            parent = Some(self.source.functions.len());
            self.source.functions.push(function);
        } else if self.language.symbol(node.kind()).is_some() {
            inner = Some(format!("{scope}/{}", self.fields(node, &["trait", "type", "name"])));
        }
        let named: Vec<_> = node.named_children(&mut node.walk()).collect();
        for (at, child) in named.iter().enumerate() {
            self.visit(*child, &named[..at], inner.as_deref().unwrap_or(scope), parent);
        }
    }

    fn function(&self, node: Node<'_>, scope: &str, parent: Option<usize>) -> Option<Function> {
        let (name, name_node) = match self.name_of(node) {
            Some(name) => (self.text(name).trim_matches(['"', '\'']).to_owned(), name),
            None if parent.is_none() => (self.name_of_callback(node)?, node),
            None => return None,
        };
        let (body, body_node) = (self.body(node)?, node.child_by_field_name("body"));
        let whole = node.parent().filter(|it| it.kind() == "decorated_definition").unwrap_or(node);
        let is_apart = |it: Node<'_>| {
            it != node && self.name_of(it).is_some()
                || self.syntax == Syntax::Python && self.is_docstring(it)
        };
        let list =
            declarators(node).chain([node]).find_map(|it| it.child_by_field_name("parameters"));
        let parameters = list
            .map_or(usize::from(node.child_by_field_name("parameter").is_some()), |it| {
                code(it).len()
            });
        let receiver = node.child_by_field_name("receiver").and_then(|it| it.named_child(0));
        Some(Function {
            name: text::fit(&name, MAX_NAME_COLUMNS),
            scope: receiver.map_or(scope.to_owned(), |it| self.fields(it, &["type"])),
            lines: name_node.start_position().row + 1..node.end_position().row + 2,
            parent,
            depth: parent.map_or(0, |parent| self.source.functions[parent].depth + 1),
            range: whole.byte_range(),
            body,
            fingerprint: fingerprint::of(whole, self.source.text, &is_apart),
            signature: fingerprint::of(whole, self.source.text, &|it| Some(it) == body_node),
            parameters,
        })
    }

    /// `None` if `node` is no function, or has no name.
    fn name_of<'t>(&self, node: Node<'t>) -> Option<Node<'t>> {
        if VALUES.contains(&node.kind()) && node.is_named() {
            let owner = node.parent()?;
            let mut names = ["name", "key", "property", "left"].into_iter();
            let name = names.find_map(|field| owner.child_by_field_name(field));
            let name = name.filter(|_| !owner.kind().ends_with("_pattern"));
            return name.or(node.child_by_field_name("name"));
        }
        node.child_by_field_name("name")
            .or(declarators(node).last())
            .filter(|_| self.language.symbol(node.kind()).is_some_and(|it| WORDS.contains(&it)))
    }

    /// A name for a function at the top of a script, such as `app.get('/cart')` for its handler.
    fn name_of_callback(&self, node: Node<'_>) -> Option<String> {
        let owner = node.parent().filter(|_| VALUES.contains(&node.kind()))?;
        if owner.kind() == "export_statement" {
            return Some("default".into());
        }
        let call = owner.parent().filter(|_| owner.kind() == "arguments");
        let Some(callee) = call.and_then(|call| call.child_by_field_name("function")) else {
            return Some("(anonymous)".into());
        };
        let label = owner.named_child(0).filter(|it| it.kind() == "string");
        let label = label.map_or("", |it| self.text(it)).replace('"', "'");
        Some(format!("{}({label})", self.text(callee).split_whitespace().collect::<String>()))
    }

    /// `None` for a function that is only declared.
    fn body(&self, function: Node<'_>) -> Option<Body> {
        let token = |kind| children(function).into_iter().rfind(|it| it.kind() == kind);
        let statement = |at| Entry::Statement { after: at, before: at };
        let Some(body) = function.child_by_field_name("body") else {
            let end = token("end")?.start_byte();
            return Some(Body { doc: end..end, end, entry: statement(end) });
        };
        let (start, parts) = (body.start_byte(), children(body));
        let mut doc = start..start;
        let entry = match (self.syntax, parts.first().map(Node::kind)) {
            (Syntax::Python, _) => {
                let (colon, code) = (token(":")?.end_byte(), code(body));
                let docstring = code.first().filter(|it| self.is_docstring(**it));
                // A stub has no code that a check could run.
                let first = code.get(usize::from(docstring.is_some()))?;
                doc = colon..docstring.map_or(colon, Node::end_byte);
                let before = Some(first.start_byte()).filter(|_| self.text(*first) != "...")?;
                Entry::Statement { after: doc.end, before }
            }
            (Syntax::Ruby, _) if body.kind() == "body_statement" => statement(start),
            (Syntax::Braces, Some("{" | "(")) if is_block(body) => {
                let opening = parts.iter().skip(1).filter(|it| !is_comment(**it));
                let last = opening.take_while(|it| is_prologue(**it)).last().or(parts.first())?;
                let before = last.next_sibling().map_or(last.end_byte(), |it| it.start_byte());
                Entry::Statement { after: last.end_byte(), before }
            }
            (_, Some("=>")) => Entry::Expression(code(body).last()?.byte_range()),
            _ if self.syntax == Syntax::Ruby || function.kind() == "arrow_function" => {
                Entry::Expression(body.byte_range())
            }
            _ => Entry::Nowhere,
        };
        Some(Body { doc, end: body.end_byte(), entry })
    }

    fn is_docstring(&self, node: Node<'_>) -> bool {
        let is_string = |it: &Node<'_>| it.kind() == "string" && !self.text(*it).starts_with('f');
        node.kind() == "expression_statement" && matches!(&code(node)[..], [it] if is_string(it))
    }

    fn text(&self, node: Node<'_>) -> &'a str {
        self.source.at(node.byte_range())
    }

    fn fields(&self, node: Node<'_>, names: &[&str]) -> String {
        let fields = names.iter().filter_map(|name| node.child_by_field_name(name));
        fields.flat_map(|it| self.text(it).split_whitespace()).collect()
    }
}

/// The children of `node` that are neither punctuation nor comments.
fn code(node: Node<'_>) -> Vec<Node<'_>> {
    children(node).into_iter().filter(|it| it.is_named() && !is_comment(*it)).collect()
}

/// The nested declarators of a function in C. The last is its name.
fn declarators(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    std::iter::successors(node.child_by_field_name("declarator"), |outer| match outer.kind() {
        "reference_declarator" | "parenthesized_declarator" => outer.named_child(0),
        _ => outer.child_by_field_name("declarator"),
    })
}

fn is_block(node: Node<'_>) -> bool {
    ["block", "statement_block", "compound_statement", "constructor_body", "subshell"]
        .contains(&node.kind())
}

/// Whether a statement has to come first in its body.
fn is_prologue(node: Node<'_>) -> bool {
    let first = node.named_child(0).filter(|_| node.kind() == "expression_statement");
    let callee = first.and_then(|it| it.child_by_field_name("function"));
    ["inner_attribute_item", "explicit_constructor_invocation"].contains(&node.kind())
        || first.is_some_and(|it| it.kind() == "string")
        || callee.is_some_and(|it| it.kind() == "super")
}
