//! One version of a file as tokens, subtrees and symbols. Every byte that is not white space
//! belongs to a token, whether or not the grammar's leaves cover it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;

use tree_sitter::{Node, Tree};

use super::kinds::{self, NodeClass, NodeKind};
use super::{Language, symbols::Symbol};
use crate::diff::words;
use crate::syntax::TokenKind as Colour;

/// A smaller subtree says too little to be an anchor.
const MIN_SUBTREE_TOKENS: usize = 4;
const PRIME: u64 = 0x100_0000_01b3;

#[derive(Clone, Copy)]
pub struct SourceToken {
    pub start: u32,
    pub end: u32,
    pub hash: u64,
    pub class: NodeClass,
    pub colour: Option<Colour>,
    pub parent: u16,
    /// The token's relation in the tree to the previous token, ignoring comments.
    pub ancestry: Ancestry,
    /// How many indented blocks the token is in.
    pub blocks: u16,
    /// The matching bracket, if the token is one.
    pub other_bracket: Option<u32>,
    pub is_in_error: bool,
}

/// The lowest common ancestor of two tokens, and how far below it each one is.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Ancestry {
    pub kind: u16,
    pub up: u16,
    pub down: u16,
}

pub struct Subtree {
    pub tokens: Range<usize>,
    pub hash: u64,
    pub kind: u16,
    pub parent: Option<usize>,
    /// The first subtree that is not inside this one.
    pub next: usize,
}

#[derive(Default)]
pub struct Side<'a> {
    pub text: &'a str,
    pub tokens: Vec<SourceToken>,
    /// Parents before their children.
    pub subtrees: Vec<Subtree>,
    pub symbols: Vec<Symbol>,
    pub errors: Vec<Range<usize>>,
}

/// A node on the path from the root to the current node.
#[derive(Clone, Copy, Default)]
struct OpenNode {
    kind: u16,
    class: NodeClass,
    colour: Option<Colour>,
    blocks: u16,
    is_in_error: bool,
    /// True inside HTML's `<pre>`, where every space counts, however deeply nested.
    is_preformatted: bool,
    subtree: Option<usize>,
    symbol: Option<usize>,
    /// An unclosed bracket among the node's children.
    open: Option<usize>,
}

#[derive(Default)]
struct TreeWalk<'a> {
    side: Side<'a>,
    kinds: Vec<NodeKind>,
    path: Vec<OpenNode>,
    /// The first byte that is in no token yet.
    offset: usize,
    /// The depth of the last non-comment token. `lowest` is the least depth since, with its kind.
    last_depth: usize,
    lowest: (usize, u16),
    /// Each token prefix's rolling hash, and the factor that shifts a hash by its length.
    sums: Vec<(u64, u64)>,
}

impl<'a> Side<'a> {
    /// `None` if the parser gave up.
    pub fn parse(text: &'a str, language: &Language) -> Option<Self> {
        let (tree, grammar) = (language.parse(text)?, language.grammar.into());
        let (side, kinds) = (Self { text, ..Self::default() }, kinds::of(language, &grammar));
        let (path, sums) = (vec![OpenNode::default()], vec![(0, 1)]);
        let walk = TreeWalk { side, kinds, path, sums, ..TreeWalk::default() };
        Some(walk.over(&tree, language.name == "HTML"))
    }

    pub fn bytes(&self, token: usize) -> Range<usize> {
        self.tokens[token].start as usize..self.tokens[token].end as usize
    }

    pub fn word(&self, token: usize) -> &'a str {
        &self.text[self.bytes(token)]
    }

    /// The white space before a token, or at the end of the text.
    pub fn gap(&self, token: usize) -> Range<usize> {
        let start = token.checked_sub(1).map_or(0, |last| self.tokens[last].end as usize);
        start..self.tokens.get(token).map_or(self.text.len(), |next| next.start as usize)
    }

    pub fn starts_line(&self, token: usize) -> bool {
        self.follows_line_breaks(token, 1)
    }

    pub fn starts_paragraph(&self, token: usize) -> bool {
        self.follows_line_breaks(token, 2)
    }

    /// Either end of the text counts as any number of line breaks.
    fn follows_line_breaks(&self, token: usize, count: usize) -> bool {
        token == 0
            || token == self.tokens.len()
            || self.text[self.gap(token)].matches('\n').take(count).count() == count
    }

    /// The total length of these tokens, in bytes.
    pub fn weight(&self, tokens: Range<usize>) -> usize {
        self.tokens[tokens].iter().map(|token| (token.end - token.start) as usize).sum()
    }
}

impl<'a> TreeWalk<'a> {
    fn over(mut self, tree: &Tree, is_html: bool) -> Side<'a> {
        let mut cursor = tree.walk();
        'nodes: loop {
            let mut node = cursor.node();
            self.enter(node, is_html);
            if self.top().class != NodeClass::Comment && cursor.goto_first_child() {
                continue;
            }
            self.take_leaf(node.end_byte());
            loop {
                self.leave(node.end_byte());
                if cursor.goto_next_sibling() {
                    break;
                } else if !cursor.goto_parent() {
                    break 'nodes;
                }
                node = cursor.node();
            }
        }
        self.take_words(self.side.text.len(), false);
        self.side
    }

    fn top(&self) -> OpenNode {
        self.path.last().copied().unwrap_or_default()
    }

    fn enter(&mut self, node: Node<'_>, is_html: bool) {
        let (above, id) = (self.top(), node.kind_id());
        let kind = self.kinds.get(usize::from(id)).copied().unwrap_or_default();
        // Bash's grammar leaves the first spaces of a heredoc out of its body.
        let is_heredoc = kind.class == NodeClass::Literal && node.kind() == "heredoc_body";
        let with_spaces = above.class == NodeClass::Literal || above.is_preformatted || is_heredoc;
        self.take_words(node.start_byte(), with_spaces);
        let (is_leaf, first) = (node.child_count() == 0, self.side.tokens.len());
        let rest = || self.side.text.get(node.start_byte()..).unwrap_or_default();
        let mut frame =
            OpenNode { kind: id, class: kind.class, colour: kind.colour, open: None, ..above };
        match (kind.class, above.class) {
            (NodeClass::Code, NodeClass::Literal) if is_leaf => {
                (frame.class, frame.colour) = (
                    NodeClass::Literal,
                    kind.colour.filter(|colour| *colour == Colour::Constant).or(above.colour),
                )
            }
            // `//go:` and `#!` start directives, which an added space turns off.
            (NodeClass::Comment, _) if rest().starts_with("//go:") || rest().starts_with("#!") => {
                frame.class = NodeClass::Literal
            }
            _ => {}
        }
        frame.blocks = above.blocks.saturating_add(kind.is_block.into());
        frame.is_preformatted |= is_html
            && ["<pre", "<textarea"]
                .iter()
                .any(|tag| node.kind() == "element" && rest().starts_with(tag));
        if node.is_error() || is_leaf && node.is_missing() {
            // Record only the outermost error. Parsed subtrees inside it count as ordinary code.
            self.side.errors.extend((!above.is_in_error).then(|| node.byte_range()));
        }
        frame.is_in_error = node.is_error() || is_leaf && above.is_in_error;
        if !is_leaf || frame.class != NodeClass::Code {
            frame.subtree = Some(self.side.subtrees.len());
            self.side.subtrees.push(Subtree {
                tokens: first..first,
                hash: 0,
                kind: id,
                parent: above.subtree,
                next: 0,
            });
        }
        if let Some(symbol) = kind.symbol.and_then(|word| {
            Symbol::at(node, word, self.side.text, first, above.symbol, &self.side.symbols)
        }) {
            frame.symbol = Some(self.side.symbols.len());
            self.side.symbols.push(symbol);
        }
        self.path.push(frame);
    }

    fn leave(&mut self, end: usize) {
        let frame = self.top();
        self.take_words(end, frame.class == NodeClass::Literal || frame.is_preformatted);
        self.path.pop();
        let (above, count) = (self.top(), self.side.tokens.len());
        if let Some(symbol) = frame.symbol.filter(|_| frame.symbol != above.symbol) {
            self.side.symbols[symbol].tokens.end = count;
        }
        if let Some(index) = frame.subtree.filter(|_| frame.subtree != above.subtree) {
            let (first, next) = (self.side.subtrees[index].tokens.start, self.side.subtrees.len());
            let hash = self.sums[count]
                .0
                .wrapping_sub(self.sums[first].0.wrapping_mul(self.sums[count - first].1));
            let subtree = &mut self.side.subtrees[index];
            (subtree.tokens.end, subtree.hash, subtree.next) = (count, hash, next);
            if count - first < MIN_SUBTREE_TOKENS {
                self.side.subtrees.truncate(index);
            }
        }
        if self.path.len() < self.lowest.0 {
            self.lowest = (self.path.len(), above.kind);
        }
    }

    /// The spaces inside a leaf are significant, unless it is known to be free text.
    fn take_leaf(&mut self, end: usize) {
        let (frame, text) = (self.top(), self.side.text.get(self.offset..end).unwrap_or_default());
        let is_blank = text.trim_ascii().is_empty();
        match frame.class {
            NodeClass::Code if !is_blank && !text.contains(|c: char| c.is_ascii_whitespace()) => {
                self.push(end);
                self.pair_up(text);
            }
            NodeClass::Code => self.take_words(end, !is_blank && text.trim_ascii() != "\\"),
            NodeClass::Literal => self.take_words(end, true),
            NodeClass::Comment | NodeClass::Prose => self.take_words(end, frame.is_preformatted),
        }
    }

    fn take_words(&mut self, end: usize, with_spaces: bool) {
        // A scanner can stop inside a character.
        let end = self.side.text.ceil_char_boundary(end);
        let Some(text) = self.side.text.get(self.offset..end) else { return };
        for word in words::split(text) {
            if with_spaces || !word.as_bytes()[0].is_ascii_whitespace() {
                self.push(self.offset + word.len());
            } else {
                self.offset += word.len();
            }
        }
    }

    fn push(&mut self, end: usize) {
        let (frame, depth) = (self.top(), self.path.len());
        let family = match frame.class {
            NodeClass::Code | NodeClass::Prose => 0,
            NodeClass::Literal => 1,
            NodeClass::Comment => 2,
        };
        let mut hasher = DefaultHasher::new();
        (family as u8, &self.side.text[self.offset..end]).hash(&mut hasher);
        let (hash, (low, kind)) = (hasher.finish(), self.lowest);
        let ancestry = Ancestry {
            kind,
            up: self.last_depth.saturating_sub(low) as u16,
            down: depth.saturating_sub(low) as u16,
        };
        if frame.class != NodeClass::Comment {
            (self.last_depth, self.lowest) = (depth, (depth, frame.kind));
        }
        let OpenNode { class, colour, blocks, is_in_error, .. } = frame;
        let parent = self.path.iter().nth_back(1).map_or(0, |above| above.kind);
        let (start, other_bracket) = (self.offset as u32, None);
        self.side.tokens.push(SourceToken {
            start,
            end: end as u32,
            hash,
            class,
            colour,
            parent,
            ancestry,
            blocks,
            other_bracket,
            is_in_error,
        });
        let (sum, shift) = self.sums.last().copied().unwrap_or_default();
        self.sums.push((sum.wrapping_mul(PRIME).wrapping_add(hash), shift.wrapping_mul(PRIME)));
        self.offset = end;
    }

    /// Matches brackets that are children of the same node.
    fn pair_up(&mut self, bracket: &str) {
        let (Some(above), this) = (self.path.iter_mut().nth_back(1), self.side.tokens.len() - 1)
        else {
            return;
        };
        match bracket {
            "(" | "[" | "{" => above.open = Some(this),
            ")" | "]" | "}" => {
                if let Some(open) = above.open.take() {
                    (self.side.tokens[open].other_bracket, self.side.tokens[this].other_bracket) =
                        (Some(this as u32), Some(open as u32));
                }
            }
            _ => {}
        }
    }
}
