//! Splits a shell line into the programs that it runs, so that rules can judge each.

use tree_sitter::{Node, Parser};

use crate::text;

/// Programs that run the rest of their arguments.
const WRAPPERS: [&str; 17] = [
    "builtin", "command", "doas", "env", "exec", "find", "flock", "ionice", "nice", "nohup",
    "setsid", "stdbuf", "sudo", "time", "timeout", "watch", "xargs",
];
/// The shells whose `-c` script the rules look into.
const SHELLS: [&str; 12] =
    ["bash", "sh", "rbash", "dash", "ash", "zsh", "ksh", "mksh", "fish", "csh", "tcsh", "nu"];
/// The syntax nodes that a line may contain and still match an allow rule.
#[rustfmt::skip]
const PLAIN: [&str; 17] = [
    "program", "list", "pipeline", "command", "command_name", "word", "number", "raw_string",
    "string", "string_content", "concatenation", "simple_expansion", "variable_name", "comment",
    "redirected_statement", "file_redirect", "file_descriptor",
];
const MAX_SHELL_DEPTH: usize = 4;
/// How many of a wrapper's arguments are tried as the start of the wrapped command.
const MAX_WRAPPER_ARGUMENTS: usize = 16;
/// Parsing is not linear on every input, and no line that a rule should allow is this long.
const MAX_PARSED_BYTES: usize = 64_000;

/// A shell word. `None` if its value is known only at run time.
pub type Word = Option<String>;

#[derive(Debug, Default)]
pub struct ShellLine {
    /// Each command as it is written, those in substitutions too.
    pub parts: Vec<Vec<Word>>,
    /// The commands that `parts` run in turn, as far as is visible: behind `sudo`, or in `bash -c`.
    pub indirect: Vec<Vec<Word>>,
    /// The files that output is redirected to, where their names are literal.
    pub outputs: Vec<String>,
    /// True if the line only chains commands: no assignment, substitution, loop or redirection to a file.
    pub plain: bool,
}

impl ShellLine {
    pub fn parse(text: &str) -> Self {
        Self::nested(text, MAX_SHELL_DEPTH)
    }

    pub fn all_parts(&self) -> impl Iterator<Item = &[Word]> {
        self.parts.iter().chain(&self.indirect).map(Vec::as_slice)
    }

    /// The working folders that the line may use, judging by `cd` and `-C`.
    pub fn folders(&self) -> Vec<&str> {
        let pairs = self.all_parts().flat_map(|part| part.windows(2));
        let moves = pairs.filter(|pair| matches!(pair[0].as_deref(), Some("cd" | "pushd" | "-C")));
        moves
            .filter_map(|pair| pair[1].as_deref())
            .take(MAX_WRAPPER_ARGUMENTS)
            .chain(["."])
            .collect()
    }

    fn nested(text: &str, depth: usize) -> Self {
        let mut line = Self::as_written(text, depth);
        // The grammar ends a word where a line is continued, and bash does not.
        if text.contains("\\\n") && text.len() <= MAX_PARSED_BYTES {
            let joined = Self::as_written(&join_continued_lines(text), depth);
            let is_new = |part: &&[Word]| line.all_parts().all(|known| known != *part);
            let new: Vec<_> = joined.all_parts().filter(is_new).map(<[Word]>::to_vec).collect();
            line.indirect.extend(new);
        }
        line
    }

    fn as_written(text: &str, depth: usize) -> Self {
        let mut parser = Parser::new();
        let ready = parser.set_language(&tree_sitter_bash::LANGUAGE.into()).is_ok();
        let tree =
            if ready && text.len() <= MAX_PARSED_BYTES { parser.parse(text, None) } else { None };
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

/// Whether a program's name or path is that of a shell.
pub fn is_shell(program: &str) -> bool {
    SHELLS.contains(&text::file_name(program))
}

/// Whether a script for this program can go straight to the bash that runs every command.
pub fn is_default_shell(program: &str) -> bool {
    let name = ["/bin/", "/usr/bin/"].iter().find_map(|folder| program.strip_prefix(folder));
    matches!(name.unwrap_or(program), "bash" | "sh")
}

/// Removes each backslash and newline that bash removes: not those in a comment or in single quotes.
fn join_continued_lines(text: &str) -> String {
    let (mut joined, mut chars) = (String::new(), text.chars());
    // The character that ends the quote or the comment that is open.
    let mut closer = None;
    while let Some(c) = chars.next() {
        match (closer, c) {
            (Some(end), _) if c == end => closer = None,
            (None | Some('"'), '\\') => {
                match chars.next() {
                    Some('\n') => {}
                    escaped => joined.extend([c].into_iter().chain(escaped)),
                }
                continue;
            }
            (None, '\'' | '"') => closer = Some(c),
            (None, '#') if joined.chars().next_back().is_none_or(|it| " \t\n;&|(".contains(it)) => {
                closer = Some('\n');
            }
            _ => {}
        }
        joined.push(c);
    }
    joined
}

/// A program's name without its folder.
pub fn program(part: &[Word]) -> Option<&str> {
    part.first()?.as_deref()?.rsplit('/').next()
}

/// The commands that `part` runs. A wrapper's options are unknown, so any early argument may start one.
fn run_by(part: &[Word], depth: usize) -> Vec<Vec<Word>> {
    let is_among =
        |part: &[Word], names: &[&str]| program(part).is_some_and(|p| names.contains(&p));
    let only_looks = is_among(part, &["command"])
        && matches!(part.get(1), Some(Some(it)) if it.eq_ignore_ascii_case("-v"));
    let starts = if is_among(part, &WRAPPERS) && !only_looks {
        part.len().min(MAX_WRAPPER_ARGUMENTS)
    } else {
        1
    };
    let mut found = Vec::new();
    for start in 0..starts.min(part.len()) {
        let rest = &part[start..];
        if start > 0 && rest[0].is_some() {
            found.push(rest.to_vec());
        }
        if depth > 0 && program(rest).is_some_and(|it| it == "eval" || is_shell(it)) {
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
            let inner = ShellLine::nested(&script.join(" "), depth - 1);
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

/// Splits a command that the grammar cannot parse, but bash perhaps can.
fn rough_words(part: &str) -> Vec<Word> {
    let is_lead =
        |word: &&str| word.contains('=') || ["do", "then", "else", "{", "!"].contains(word);
    let words = part.split_whitespace().skip_while(is_lead);
    words.map(|word| Some(word.replace(['"', '\'', '\\'], ""))).collect()
}

/// Whether bash reads `text` as only words and operators. Avoids the grammar, which sometimes
/// disagrees with bash.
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
