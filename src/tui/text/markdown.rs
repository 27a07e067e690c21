//! Renders Markdown as it streams. Blocks that can no longer change are laid out once.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use ratatui::style::Style;
use ratatui::text::Span;

use super::{Row, Styled, table};
use crate::syntax::{Highlighter, Tokens};
use crate::tui::theme::Theme;

/// Further lines of one block of code are shown plain.
const MOST_HIGHLIGHTED: usize = 2_000;
const DEEPEST_INDENT: usize = 8;

/// A growing text and how much of its layout is final.
#[derive(Default)]
pub struct Markdown {
    pub source: String,
    /// The columns and the theme of the settled rows.
    look: (usize, u32),
    settled: Settled,
    code: CodeCache,
}

/// Where the next layout starts.
#[derive(Clone, Copy, Default)]
struct Settled {
    bytes: usize,
    rows: usize,
    /// One list or one block of code can be all of a long answer, so those settle bit by bit.
    within: Option<Within>,
}

#[derive(Clone, Copy)]
enum Within {
    /// At an item, which has this number if the list is numbered.
    List(Option<u64>),
    /// At the opening fence. The rows of so many lines are among the settled ones.
    Code { lines: usize },
}

/// The finished lines of the block of code that was highlighted last.
#[derive(Default)]
struct CodeCache {
    language: String,
    source: String,
    lines: Vec<Tokens>,
    highlighter: Option<Highlighter>,
}

impl Markdown {
    pub fn new(source: String) -> Self {
        Self { source, ..Self::default() }
    }

    /// Brings `rows`, which the last call left, up to date.
    pub fn lay_out(&mut self, rows: &mut Vec<Row>, columns: usize, theme: &Theme) {
        let look = (columns, theme.revision);
        if std::mem::replace(&mut self.look, look) != look {
            self.settled = Settled::default();
        }
        let Settled { bytes: base, rows: kept, within: mut resumed } = self.settled;
        rows.truncate(kept);
        let tail = &self.source[base..];
        let mut writer = Writer::new(rows, columns, theme, &mut self.code);
        let options =
            Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
        let (mut depth, mut is_fenced) = (0_usize, false);
        for (mut event, range) in Parser::new_ext(tail, options).into_offset_iter() {
            // Until its first line is whole, a block may yet turn out to continue the last one.
            let settled_here = |rows: usize, within: Option<Within>| {
                let line = tail[..range.start].rfind('\n').map_or(0, |at| at + 1);
                let settled = Settled { bytes: base + line, rows, within };
                tail[range.start..].contains('\n').then_some(settled)
            };
            if depth == 0 {
                is_fenced = matches!(event, Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))));
                match resumed.take() {
                    Some(Within::List(number)) => event = Event::Start(Tag::List(number)),
                    Some(Within::Code { lines }) => writer.lines_done = lines,
                    None => {
                        self.settled =
                            settled_here(writer.rows.len(), None).unwrap_or(self.settled);
                        writer.leave_gap();
                    }
                }
            } else if let (1, Event::Start(Tag::Item)) = (depth, &event) {
                let within = writer.lists.last().copied().map(Within::List);
                self.settled = settled_here(writer.rows.len(), within).unwrap_or(self.settled);
            }
            match event {
                Event::Start(_) => depth += 1,
                Event::End(_) => depth = depth.saturating_sub(1),
                _ => {}
            }
            writer.take(event);
            if let Some((lines, rows)) = writer.whole_code.take().filter(|_| is_fenced) {
                self.settled =
                    Settled { rows, within: Some(Within::Code { lines }), ..self.settled };
            }
        }
    }
}

impl CodeCache {
    /// Highlights the lines of `whole` that are new.
    fn take_in(&mut self, language: &str, whole: &str) {
        if self.language != language || !whole.starts_with(&self.source) {
            *self = Self { language: language.to_owned(), ..Self::default() };
        }
        let highlighter = self.highlighter.get_or_insert_with(|| Highlighter::new(language));
        let new = &whole[self.source.len()..];
        for line in new.lines() {
            let is_plain = self.lines.len() >= MOST_HIGHLIGHTED;
            self.lines.push(if is_plain { Tokens::new() } else { highlighter.line(line) });
        }
        self.source.push_str(new);
    }

    /// For the line after those, which may yet grow.
    fn try_out(&self, line: &str) -> Tokens {
        let highlighter = self.highlighter.as_ref().filter(|_| self.lines.len() < MOST_HIGHLIGHTED);
        highlighter.map_or_else(Tokens::new, |it| it.clone().line(line))
    }
}

struct Writer<'a> {
    rows: &'a mut Vec<Row>,
    columns: usize,
    theme: &'a Theme,
    cache: &'a mut CodeCache,
    inline: Styled,
    styles: Vec<Style>,
    /// For each open quote or item: what stands before its next row, and before later ones.
    margins: Vec<(Span<'static>, Span<'static>)>,
    /// The next number of each open list, if it is numbered.
    lists: Vec<Option<u64>>,
    links: Vec<String>,
    code: Option<(String, String)>,
    /// Of the next block of code, the lines whose rows are there already.
    lines_done: usize,
    /// Of the one that has just ended: how many whole lines it has, and where their rows end.
    whole_code: Option<(usize, usize)>,
    table: Vec<Vec<Styled>>,
}

impl<'a> Writer<'a> {
    fn new(
        rows: &'a mut Vec<Row>,
        columns: usize,
        theme: &'a Theme,
        cache: &'a mut CodeCache,
    ) -> Self {
        Self {
            rows,
            columns,
            theme,
            cache,
            inline: Styled::default(),
            styles: Vec::new(),
            margins: Vec::new(),
            lists: Vec::new(),
            links: Vec::new(),
            code: None,
            lines_done: 0,
            whole_code: None,
            table: Vec::new(),
        }
    }

    fn take(&mut self, event: Event<'_>) {
        let style = self.style();
        match event {
            Event::Start(tag) => self.open(tag),
            Event::End(tag) => self.close(tag),
            Event::InlineHtml(tag) if matches!(&*tag, "<br>" | "<br/>" | "<br />") => {
                self.inline.push("\n", style)
            }
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => match &mut self.code
            {
                Some((_, code)) => code.push_str(&text),
                None => self.inline.push(&text, style),
            },
            Event::Code(text) => self.inline.push(&text, style.patch(self.theme.accent)),
            // Models mean the line breaks that they write.
            Event::SoftBreak | Event::HardBreak => self.inline.push("\n", style),
            Event::TaskListMarker(done) => {
                self.inline.push(if done { "[x] " } else { "[ ] " }, style)
            }
            Event::Rule => {
                self.flush();
                self.emit(vec![Span::styled("─".repeat(self.room()), self.theme.border).into()]);
            }
            Event::InlineMath(_) | Event::DisplayMath(_) | Event::FootnoteReference(_) => {}
        }
    }

    fn open(&mut self, tag: Tag<'_>) {
        let style = self.style();
        self.styles.push(match tag {
            Tag::Heading { .. } => style.patch(self.theme.accent).bold(),
            Tag::Strong | Tag::TableHead => style.bold(),
            Tag::Emphasis => style.italic(),
            Tag::Strikethrough => style.crossed_out(),
            Tag::Link { .. } => style.underlined(),
            _ => style,
        });
        match tag {
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push(dest_url.into_string())
            }
            Tag::Strong | Tag::Emphasis | Tag::Strikethrough | Tag::TableCell => {}
            Tag::TableHead | Tag::TableRow => self.table.push(Vec::new()),
            block => {
                self.flush();
                self.open_block(block);
            }
        }
    }

    fn open_block(&mut self, tag: Tag<'_>) {
        match tag {
            Tag::BlockQuote(_) => {
                let bar = Span::styled("│ ", self.theme.border);
                self.margins.push((bar.clone(), bar));
            }
            Tag::List(first) => self.lists.push(first),
            Tag::Item => {
                let marker = match self.lists.last_mut() {
                    Some(Some(number)) => format!("{}. ", std::mem::replace(number, *number + 1)),
                    _ => "• ".to_owned(),
                };
                let blank = Span::raw(" ".repeat(marker.chars().count()));
                self.margins.push((Span::styled(marker, self.theme.muted), blank));
            }
            Tag::CodeBlock(CodeBlockKind::Fenced(info)) => {
                let language = info.split([' ', ',']).next().unwrap_or_default();
                self.code = Some((language.to_owned(), String::new()));
            }
            Tag::CodeBlock(CodeBlockKind::Indented) | Tag::HtmlBlock => {
                self.code = Some(Default::default())
            }
            _ => {}
        }
    }

    fn close(&mut self, tag: TagEnd) {
        self.styles.pop();
        let room = self.room();
        match tag {
            TagEnd::Link | TagEnd::Image => {
                if let Some(target) = self.links.pop().filter(|it| !self.inline.text.ends_with(it))
                {
                    self.inline.push(&format!(" ({target})"), self.theme.muted);
                }
            }
            TagEnd::TableCell => {
                let cell = std::mem::take(&mut self.inline);
                if let Some(row) = self.table.last_mut() {
                    row.push(cell);
                }
            }
            TagEnd::Table => {
                let rows = table::lay_out(&std::mem::take(&mut self.table), room, self.theme);
                self.emit(rows);
            }
            TagEnd::CodeBlock | TagEnd::HtmlBlock => {
                let (language, code) = self.code.take().unwrap_or_default();
                self.write_code(&language, &code);
            }
            TagEnd::Item | TagEnd::BlockQuote(_) => {
                self.flush();
                self.margins.pop();
            }
            TagEnd::List(_) => drop(self.lists.pop()),
            TagEnd::Paragraph | TagEnd::Heading(_) => self.flush(),
            _ => {}
        }
    }

    fn write_code(&mut self, language: &str, code: &str) {
        let (room, theme, margin) = (self.room(), self.theme, Span::raw("  "));
        let rows = |line: &str, tokens: &Tokens| {
            Styled::highlighted(line, tokens, theme).hang(&margin, &margin, room)
        };
        let (whole, rest) = code.split_at(code.rfind('\n').map_or(0, |at| at + 1));
        self.cache.take_in(language, whole);
        let lines = whole.lines().zip(&self.cache.lines).skip(std::mem::take(&mut self.lines_done));
        let new = lines.flat_map(|(line, tokens)| rows(line, tokens)).collect();
        self.emit(new);
        self.whole_code = (!whole.is_empty()).then_some((self.cache.lines.len(), self.rows.len()));
        if !rest.is_empty() {
            let line = rest.trim_end_matches('\r');
            self.emit(rows(line, &self.cache.try_out(line)));
        }
    }

    fn leave_gap(&mut self) {
        if !self.rows.is_empty() {
            self.rows.push(Row::default());
        }
    }

    fn style(&self) -> Style {
        self.styles.last().copied().unwrap_or_default()
    }

    fn room(&self) -> usize {
        let taken: usize =
            self.margins.iter().take(DEEPEST_INDENT).map(|margin| margin.1.width()).sum();
        self.columns.saturating_sub(taken).max(self.columns / 4)
    }

    fn flush(&mut self) {
        if !self.inline.is_empty() {
            let rows = std::mem::take(&mut self.inline).wrap(self.room());
            self.emit(rows);
        }
    }

    fn emit(&mut self, rows: Vec<Row>) {
        for mut row in rows {
            let margins = self.margins.iter_mut().take(DEEPEST_INDENT);
            row.spans
                .splice(..0, margins.map(|(next, later)| std::mem::replace(next, later.clone())));
            self.rows.push(row);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::plain;
    use super::*;

    const SAMPLE: &str = "# Title\n\nSome **bold** text and a [link](http://a.b) that wraps.\n\n\
        1. one\n   - nested\n\n2. two\n\n> quoted\n\n```rust\nfn main() {\n\tlet s = \"x\";\n}\n```\n\n\
        | name | value |\n|---|---|\n| 漢字 | a rather long cell that wraps |\n\n---\n<b>end</b>\n";

    fn render(source: &str) -> Vec<Row> {
        let mut rows = Vec::new();
        Markdown::new(source.to_owned()).lay_out(&mut rows, 30, &Theme::default());
        rows
    }

    #[test]
    fn every_kind_of_block_is_laid_out() {
        let rows: Vec<_> =
            render(SAMPLE).iter().map(|row| plain(row).trim_end().to_owned()).collect();
        insta::assert_snapshot!(rows.join("\n"), @r#"
    Title

    Some bold text and a link
    (http://a.b) that wraps.

    1. one
       • nested
    2. two

    │ quoted

      fn main() {
          let s = "x";
      }

    name  value
    ────  ────────────────────────
    漢字  a rather long cell that
          wraps

    ──────────────────────────────

    <b>end</b>
    "#);
    }

    fn assert_streams_as_it_stands(source: &str) {
        let (mut markdown, mut rows) = (Markdown::default(), Vec::new());
        for character in source.chars() {
            markdown.source.push(character);
            markdown.lay_out(&mut rows, 30, &Theme::default());
            assert_eq!(rows, render(&markdown.source), "after {:?}", markdown.source);
        }
    }

    #[test]
    fn streaming_gives_the_same_rows_as_the_whole_text() {
        #[rustfmt::skip]
        const LINES: [&str; 20] = [
            "", "", "text", "- a", "* b", " - c", "   - d", "-", "1. e", "1. f", "7) g", "  more",
            "    deep", "\t- h", "```", " ```", "~~~", "> i", "---", "漢\r",
        ];
        assert_streams_as_it_stands(SAMPLE);
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..400 {
            let lines: Vec<_> = (0..8).filter_map(|_| rng.choice(LINES)).collect();
            assert_streams_as_it_stands(&lines.join("\n"));
        }
    }

    #[test]
    fn of_a_long_answer_only_the_end_is_laid_out_again() {
        let stale = Row::from("stale");
        for (start, piece) in [("", "Words.\n\n"), ("", "1. item\n"), ("```\n", "code\n")] {
            let mut markdown = Markdown::new(format!("{start}{}", piece.repeat(500)));
            let mut rows = Vec::new();
            markdown.lay_out(&mut rows, 30, &Theme::default());
            rows.fill(stale.clone());
            markdown.source.push_str(piece);
            markdown.lay_out(&mut rows, 30, &Theme::default());
            let fresh = rows.iter().filter(|row| **row != stale).count();
            assert!((1..=4).contains(&fresh), "{fresh} rows for one more {piece:?}");
        }
    }
}
