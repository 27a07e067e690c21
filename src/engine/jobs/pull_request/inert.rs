//! Keeps a model's Markdown from acting on a forge: it loads no image, hides nothing, calls nobody,
//! and gives no command.

use std::sync::LazyLock;

use pulldown_cmark::{Event, Parser, Tag};
use regex::Regex;

use crate::plan::markdown::fenced;
use crate::text;

static SKIPS_CI: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"(?i-u) ?\[(skip[ -](ci|actions)|(ci|actions)[ -]skip|no ci)\]|skip-checks: ?true")
        .ok()
});

pub fn markdown(source: &str) -> String {
    let source = text::printable(source.trim());
    let is_code =
        |event: &Event<'_>| matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_)));
    let mut code = Parser::new(&source)
        .into_offset_iter()
        .filter(|it| is_code(&it.0))
        .map(|it| it.1)
        .peekable();
    let (mut escaped, mut is_escaped, mut is_line_start) = (String::new(), false, true);
    for (at, letter) in source.char_indices() {
        while code.next_if(|range| range.end <= at).is_some() {}
        match letter {
            _ if code.peek().is_some_and(|range| range.contains(&at)) => escaped.push(letter),
            // A word joiner, since a forge finds mentions after it has read the escapes.
            '@' => escaped += "@&#8288;",
            '<' if !is_escaped => escaped += "\\<",
            '[' if escaped.ends_with('!') => escaped += "\\[",
            // GitLab carries out a line such as `/merge`.
            '/' if is_line_start => escaped += "\\/",
            _ => escaped.push(letter),
        }
        is_escaped = letter == '\\' && !is_escaped;
        is_line_start = letter == '\n' || is_line_start && letter == ' ';
    }
    // An escape can change what counts as code, and an open fence would swallow all that follows.
    let followed = format!("{escaped}\n\n***");
    let acts = |event: &Event<'_>| {
        matches!(event, Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. }))
    };
    let events = Vec::from_iter(Parser::new(&followed));
    if events.iter().any(acts) || events.last() != Some(&Event::Rule) {
        fenced("text", &source)
    } else {
        escaped
    }
}

pub fn skips_ci(message: &str) -> bool {
    SKIPS_CI.as_ref().is_some_and(|words| words.is_match(message))
}

/// A commit's message or a title, without the words that would keep CI from running.
pub fn message(source: &str) -> String {
    let source = text::printable(source);
    let mut message = source.trim().to_owned();
    while let Some(found) = SKIPS_CI.as_ref().and_then(|words| words.find(&message)) {
        message.replace_range(found.range(), "");
    }
    message
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_stays_as_it_is_and_all_else_that_would_act_is_escaped() {
        for (source, expected) in [
            ("Use `a<b>` and\n\n```\n@x <y>\n/z\n```", "Use `a<b>` and\n\n```\n@x <y>\n/z\n```"),
            (
                "![x](http://a.example) <img src=x> \\<b>",
                "!\\[x](http://a.example) \\<img src=x> \\<b>",
            ),
            ("cc @team\n /merge a/b", "cc @&#8288;team\n \\/merge a/b"),
            ("<!-- hidden", "\\<!-- hidden"),
            ("Done.\n```\nopen", "````text\nDone.\n```\nopen\n````\n"),
        ] {
            assert_eq!(markdown(source), expected);
        }
        assert_eq!(message("Fix it [Skip [no ci]CI] [ci skip]"), "Fix it [SkipCI]");
    }
}
