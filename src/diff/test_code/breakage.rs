//! The edits that make a test fail. An edit that might leave the test passing is not offered.

use tree_sitter::Node;

use crate::diff::Edit;

/// Assertions that two of their first arguments are equal, or that the first equals their subject.
#[rustfmt::skip]
const EQUALITIES: [&str; 24] = [
    "assertEqual", "assertEquals", "assertSame", "assertListEqual", "assertDictEqual", "assert_eq",
    "assert_equal", "assert_equals", "equal", "equals", "strictEqual", "deepEqual", "deepStrictEqual",
    "toBe", "toEqual", "toStrictEqual", "eq", "is", "isEqualTo", "Equal", "AreEqual", "EXPECT_EQ",
    "ASSERT_EQ", "TEST_ASSERT_EQUAL",
];
/// Assertions that their condition holds.
#[rustfmt::skip]
const TRUTHS: [&str; 9] =
    ["assert", "ASSERT", "assertTrue", "ok", "check", "CHECK", "REQUIRE", "EXPECT", "EXPECT_TRUE"];
/// With one of these, a changed value may not change the outcome.
const HEDGES: [&str; 10] =
    ["not", "not_to", "or", "||", "?", "if", "for", "lambda", "=>", "function"];
/// The statements after one of these may not run.
const EXITS: [&str; 6] = ["return", "skip", "skipTest", "Skip", "Skipf", "exit"];
/// What an expected value may hold beside literals.
const WRAPPERS: [&str; 14] =
    ["[", "]", "(", ")", "{", "}", ",", ":", "-", "&", "!", "vec", "Some", "Ok"];

/// The leaves of `node` without comments. A string is one token.
pub fn tokens(node: Node<'_>) -> Vec<Node<'_>> {
    let (mut pending, mut leaves) = (vec![node], Vec::new());
    while let Some(next) = pending.pop() {
        if next.kind().contains("comment") {
        } else if next.child_count() == 0 || next.kind().contains("string") {
            leaves.push(next);
        } else {
            let from = pending.len();
            pending.extend(next.children(&mut next.walk()));
            pending[from..].reverse();
        }
    }
    leaves
}

/// Changes the expected literal of the last plain assertion that is sure to run.
pub fn wrong_value(body: Node<'_>, text: &str, language: &str) -> Option<Edit> {
    let list = body.named_child(0).filter(|it| it.kind() == "statement_list").unwrap_or(body);
    let statements = match body.kind() {
        "call_expression" => vec![body],
        _ => list.named_children(&mut list.walk()).collect(),
    };
    let mut edit = None;
    for statement in statements {
        let nodes = tokens(statement);
        let words: Vec<_> =
            nodes.iter().map(|it| text.get(it.byte_range()).unwrap_or("")).collect();
        let expected = match (language, statement.kind()) {
            ("Go", "if_statement") => go_expectation(&words),
            ("Bash", "command" | "test_command") => shell_expectation(&words),
            (
                _,
                "expression_statement"
                | "assert_statement"
                | "call"
                | "call_expression"
                | "macro_invocation",
            ) => expectation(&words),
            _ => None,
        };
        if let Some((at, text)) = expected.and_then(|at| Some((at, other_literal(words[at])?))) {
            edit = Some(Edit { range: nodes[at].byte_range(), text });
        }
        if words.iter().any(|word| EXITS.contains(word)) {
            break;
        }
    }
    edit
}

/// The index of the literal that an assertion expects.
fn expectation(words: &[&str]) -> Option<usize> {
    if words.iter().any(|word| HEDGES.contains(word)) {
        return None;
    }
    let outer = outermost(words, 0);
    let call = |names: &[&str]| {
        outer.iter().copied().find(|at| names.contains(&words[*at]) && words[*at..].contains(&"("))
    };
    let arguments = |name: usize| {
        let opening = (name + 1..words.len().min(name + 3)).find(|at| words[*at] == "(")?;
        Some(outermost(words, opening + 1))
    };
    if let Some(inner) = call(&EQUALITIES).and_then(arguments) {
        // Go's helpers take the test first.
        let skipped =
            usize::from(inner.len() > 2 && words[inner[0]] == "t" && words[inner[1]] == ",");
        let operands = inner.split(|at| words[*at] == ",").skip(skipped).take(2);
        return operands.filter_map(|argument| literal_in(words, argument)).last();
    }
    let is_statement =
        words.first() == Some(&"assert") && outer.iter().any(|at| words[*at] == "==");
    let inner =
        if is_statement { outer[1..].to_vec() } else { call(&TRUTHS).and_then(arguments)? };
    let condition = inner.split(|at| [",", ";"].contains(&words[*at])).next()?;
    let mut sides = condition.split(|at| ["==", "==="].contains(&words[*at]));
    let (left, right) = (sides.next()?, sides.next()?);
    literal_in(words, right).or_else(|| literal_in(words, left))
}

/// `if got != 3 { t.Error(…) }`
fn go_expectation(words: &[&str]) -> Option<usize> {
    let at = words.windows(3).position(|it| it[0] == "!=" && it[2] == "{")? + 1;
    let is_failure = |word: &&str| word.starts_with("Error") || word.starts_with("Fatal");
    (!words[..at].contains(&"&&") && words.get(at + 4).is_some_and(is_failure)).then_some(at)
}

/// The last literal of a command such as `assert_eq "$got" 3` or `[ "$got" = 3 ]`.
fn shell_expectation(words: &[&str]) -> Option<usize> {
    let starts = ["[", "test", "assert", "expect", "check"];
    words.first().filter(|first| starts.iter().any(|start| first.starts_with(start)))?;
    words.iter().rposition(|word| other_literal(word).is_some())
}

/// The indices from `start` to the bracket that closes there, without what nested brackets hold.
fn outermost(words: &[&str], start: usize) -> Vec<usize> {
    let (mut depth, mut outer) = (0, Vec::new());
    for (at, word) in words.iter().enumerate().skip(start) {
        depth -= i32::from([")", "]", "}"].contains(word));
        match depth {
            ..0 => break,
            0 => outer.push(at),
            _ => {}
        }
        depth += i32::from(["(", "[", "{"].contains(word));
    }
    outer
}

/// The last literal of an operand that holds nothing but literals.
fn literal_in(words: &[&str], operand: &[usize]) -> Option<usize> {
    let all = *operand.first()?..=*operand.last()?;
    let is_literal = |at: &usize| other_literal(words[*at]).is_some();
    let is_plain = all.clone().all(|at| is_literal(&at) || WRAPPERS.contains(&words[at]));
    all.rev().find(is_literal).filter(|_| is_plain)
}

/// Another value of the same type. A number never grows past its digits, so it cannot overflow.
fn other_literal(word: &str) -> Option<String> {
    let last = word.chars().next_back()?;
    if word.bytes().all(|byte| byte.is_ascii_digit()) {
        let digit = last.to_digit(10)?.checked_sub(1).unwrap_or(1);
        return Some(format!("{}{digit}", &word[..word.len() - 1]));
    }
    let opening = ["\"\"\"", "'''", "\"", "'"].into_iter().find(|it| word.starts_with(it));
    match (word, opening) {
        (_, Some(quote)) if word.len() >= 2 * quote.len() && !word.contains('$') => {
            Some(format!("{quote}x{}", &word[quote.len()..]))
        }
        ("true", _) => Some("false".into()),
        ("false", _) => Some("true".into()),
        ("True", _) => Some("False".into()),
        ("False", _) => Some("True".into()),
        _ => None,
    }
}

/// Inserts a failing statement at the start of the test's body.
pub fn failure(test: Node<'_>, body: Node<'_>, text: &str, language: &str) -> Option<Edit> {
    let statement = match language {
        "Python" | "Ruby" => {
            let at = body.start_byte();
            let before = text.get(..at)?.rsplit('\n').next()?;
            let end = if before.trim().is_empty() { format!("\n{before}") } else { "; ".into() };
            let statement = if language == "Ruby" { "raise" } else { "assert False" };
            return Some(Edit { range: at..at, text: format!("{statement}{end}") });
        }
        "Rust" => "assert!(false);".into(),
        "Go" => {
            let first = test.child_by_field_name("parameters")?.named_child(0)?;
            format!("{}.FailNow();", text.get(first.child_by_field_name("name")?.byte_range())?)
        }
        "Java" => "if (true) throw new AssertionError();".into(),
        "C#" => "System.Int32.Parse(\"canary\");".into(),
        "PHP" => "throw new \\Exception();".into(),
        "C" | "C++" => "__builtin_trap();".into(),
        "Bash" => "exit 1;".into(),
        _ => "throw new Error(\"canary\");".to_owned(),
    };
    let at = body.child(0).filter(|opening| opening.kind() == "{")?.end_byte();
    Some(Edit { range: at..at, text: format!(" {statement}") })
}
