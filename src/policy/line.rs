//! Splits a shell line into the programs that it runs, so that rules can judge each.

use tree_sitter::{Node, Parser};

/// Programs that run the rest of their arguments.
const WRAPPERS: [&str; 17] = [
    "builtin", "command", "doas", "env", "exec", "find", "flock", "ionice", "nice", "nohup",
    "setsid", "stdbuf", "sudo", "time", "timeout", "watch", "xargs",
];
const SHELLS: [&str; 5] = ["bash", "sh", "dash", "zsh", "eval"];
/// All that a line may be made of for a rule to vouch for it.
#[rustfmt::skip]
const PLAIN: [&str; 17] = [
    "program", "list", "pipeline", "command", "command_name", "word", "number", "raw_string",
    "string", "string_content", "concatenation", "simple_expansion", "variable_name", "comment",
    "redirected_statement", "file_redirect", "file_descriptor",
];
const DEEPEST_SHELL: usize = 4;
/// How far into a wrapper's arguments the program that it runs is looked for.
const LONGEST_WRAPPING: usize = 16;
/// Parsing is not linear on every input, and no line that a rule should allow is this long.
const LONGEST_PARSED: usize = 64_000;

/// `None` where only running the line would tell.
pub type Word = Option<String>;

#[derive(Debug, Default)]
pub struct Line {
    /// Each command as it is written, those in substitutions too.
    pub parts: Vec<Vec<Word>>,
    /// What those go on to run, as far as that shows: behind `sudo`, or in `bash -c`.
    pub indirect: Vec<Vec<Word>>,
    /// The files that output is redirected to, where their names are literal.
    pub outputs: Vec<String>,
    /// It only chains its parts: no assignment, substitution, loop or redirection to a file.
    pub plain: bool,
}

impl Line {
    pub fn parse(text: &str) -> Self {
        Self::nested(text, DEEPEST_SHELL)
    }

    pub fn all_parts(&self) -> impl Iterator<Item = &[Word]> {
        self.parts.iter().chain(&self.indirect).map(Vec::as_slice)
    }

    /// Where its parts may be at work, as far as `cd` and `-C` show it.
    pub fn folders(&self) -> Vec<&str> {
        let pairs = self.all_parts().flat_map(|part| part.windows(2));
        let moves = pairs.filter(|pair| matches!(pair[0].as_deref(), Some("cd" | "pushd" | "-C")));
        moves.filter_map(|pair| pair[1].as_deref()).take(LONGEST_WRAPPING).chain(["."]).collect()
    }

    fn nested(text: &str, depth: usize) -> Self {
        let mut parser = Parser::new();
        let ready = parser.set_language(&tree_sitter_bash::LANGUAGE.into()).is_ok();
        let tree =
            if ready && text.len() <= LONGEST_PARSED { parser.parse(text, None) } else { None };
        let sound = tree.as_ref().is_some_and(|tree| !tree.root_node().has_error());
        let mut line = Self { plain: sound, ..Self::default() };
        let mut pending: Vec<Node<'_>> = tree.iter().map(|tree| tree.root_node()).collect();
        while let Some(node) = pending.pop() {
            line.plain &= PLAIN.contains(&node.kind()) && !opens_a_file(node, text);
            if node.kind() == "command" {
                line.parts.push(words(node, text));
            }
            line.outputs.extend(output_of(node, text));
            pending.extend(node.named_children(&mut node.walk()));
        }
        line.parts.reverse();
        if !sound {
            line.indirect.extend(text.split(|c| ";&|()`\n".contains(c)).map(rough_words));
        }
        let inner: Vec<_> = line.all_parts().flat_map(|part| run_by(part, depth)).collect();
        line.indirect.extend(inner);
        line
    }
}

/// A program's name without its folder.
pub fn program(part: &[Word]) -> Option<&str> {
    part.first()?.as_deref()?.rsplit('/').next()
}

/// A wrapper's own options are not known, so any of its first arguments may start the command.
fn run_by(part: &[Word], depth: usize) -> Vec<Vec<Word>> {
    let is_among =
        |part: &[Word], names: &[&str]| program(part).is_some_and(|p| names.contains(&p));
    let only_looks = is_among(part, &["command"])
        && matches!(part.get(1), Some(Some(it)) if it.eq_ignore_ascii_case("-v"));
    let starts =
        if is_among(part, &WRAPPERS) && !only_looks { part.len().min(LONGEST_WRAPPING) } else { 1 };
    let mut found = Vec::new();
    for start in 0..starts.min(part.len()) {
        let rest = &part[start..];
        if start > 0 && rest[0].is_some() {
            found.push(rest.to_vec());
        }
        if depth > 0 && is_among(rest, &SHELLS) {
            let words = rest[1..].iter().map(|word| word.as_deref().unwrap_or("$_"));
            let is_flag = |word: &&str| {
                word.starts_with('-') && !word.starts_with("--") && word.contains('c')
            };
            let script: Vec<_> = match program(rest) {
                Some("eval") => words.collect(),
                _ => words
                    .skip_while(|word| !is_flag(word))
                    .filter(|word| !word.starts_with('-'))
                    .take(1)
                    .collect(),
            };
            let inner = Line::nested(&script.join(" "), depth - 1);
            found.extend(inner.parts.into_iter().chain(inner.indirect));
            break;
        }
    }
    found
}

fn words(command: Node<'_>, text: &str) -> Vec<Word> {
    let mut nodes: Vec<_> = command.child_by_field_name("name").into_iter().collect();
    nodes.extend(command.children_by_field_name("argument", &mut command.walk()));
    nodes.into_iter().map(|node| literal(node, text)).collect()
}

fn literal(node: Node<'_>, text: &str) -> Word {
    let source = text.get(node.byte_range())?;
    let inside_quotes = || source.get(1..source.len().checked_sub(1)?);
    match node.kind() {
        "word" | "number" if !source.contains(['*', '?', '[']) => Some(source.replace('\\', "")),
        "raw_string" => inside_quotes().map(str::to_owned),
        "string" if !source.contains(['$', '`']) => {
            inside_quotes().map(|s| s.replace("\\\"", "\""))
        }
        "command_name" | "concatenation" => {
            node.named_children(&mut node.walk()).map(|piece| literal(piece, text)).collect()
        }
        _ => None,
    }
}

fn output_of(node: Node<'_>, text: &str) -> Word {
    let source = text.get(node.byte_range()).filter(|_| node.kind() == "file_redirect")?;
    let operator = source.trim_start_matches(|c: char| c.is_ascii_digit() || c == '&');
    let writes = operator.starts_with('>') && !operator.starts_with(">&");
    literal(node.child_by_field_name("destination").filter(|_| writes)?, text)
}

fn opens_a_file(node: Node<'_>, text: &str) -> bool {
    let redirection = || {
        let source = text.get(node.byte_range()).unwrap_or_default();
        source.trim_start_matches(['1', '2', '&']).replace(' ', "")
    };
    node.kind() == "file_redirect"
        && ![">&1", ">&2", ">/dev/null", "</dev/null"].contains(&redirection().as_str())
}

/// For a line that the grammar cannot read, and bash perhaps can.
fn rough_words(part: &str) -> Vec<Word> {
    let is_lead =
        |word: &&str| word.contains('=') || ["do", "then", "else", "{", "!"].contains(word);
    let words = part.split_whitespace().skip_while(is_lead);
    words.map(|word| Some(word.replace(['"', '\'', '\\'], ""))).collect()
}

/// Whether bash reads `text` as nothing but words and operators. It does not rest on the grammar,
/// which now and then reads a line otherwise than bash does.
pub fn is_literal(text: &str) -> bool {
    let mut quote = None;
    text.trim().chars().all(|c| match (quote, c) {
        (Some(open), _) if c == open => {
            quote = None;
            true
        }
        (None, '\'' | '"') => {
            quote = Some(c);
            true
        }
        (Some('\''), _) => true,
        (Some(_), _) => !"$`\\".contains(c),
        (None, _) => c.is_alphanumeric() || " -_./:=@,+%~^&|;>".contains(c),
    })
}
