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
    settled_bytes: usize,
    settled_rows: usize,
    code: CodeCache,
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
            (self.settled_bytes, self.settled_rows) = (0, 0);
        }
        rows.truncate(self.settled_rows);
        let (base, tail) = (self.settled_bytes, &self.source[self.settled_bytes..]);
        let mut writer = Writer::new(rows, columns, theme, &mut self.code);
        let options =
            Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
        let mut depth = 0_usize;
        for (event, range) in Parser::new_ext(tail, options).into_offset_iter() {
            // Until its first line is whole, a block may yet turn out to continue the last one.
            if depth == 0 && tail[range.start..].contains('\n') {
                self.settled_bytes = base + tail[..range.start].rfind('\n').map_or(0, |at| at + 1);
                self.settled_rows = writer.rows.len();
            }
            if depth == 0 && !writer.rows.is_empty() {
                writer.rows.push(Row::default());
            }
            match event {
                Event::Start(_) => depth += 1,
                Event::End(_) => depth = depth.saturating_sub(1),
                _ => {}
            }
            writer.take(event);
        }
    }
}

impl CodeCache {
    fn rows(&mut self, language: &str, code: &str, columns: usize, theme: &Theme) -> Vec<Row> {
        if self.language != language || !code.starts_with(&self.source) {
            *self = Self { language: language.to_owned(), ..Self::default() };
        }
        let highlighter = self.highlighter.get_or_insert_with(|| Highlighter::new(language));
        let mut rows = Vec::new();
        for (index, piece) in code.split_inclusive('\n').enumerate() {
            let line = piece.trim_end_matches(['\n', '\r']);
            let tokens = match self.lines.get(index) {
                Some(known) => known.clone(),
                None if index >= MOST_HIGHLIGHTED => Tokens::new(),
                None if piece.ends_with('\n') => {
                    self.source.push_str(piece);
                    self.lines.push(highlighter.line(line));
                    self.lines[index].clone()
                }
                None => highlighter.clone().line(line),
            };
            let margin = Span::raw("  ");
            rows.extend(Styled::highlighted(line, &tokens, theme).hang(&margin, &margin, columns));
        }
        rows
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
                let rows = self.cache.rows(&language, &code, room, self.theme);
                self.emit(rows);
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

    #[test]
    fn streaming_gives_the_same_rows_as_the_whole_text() {
        let (mut markdown, mut rows) = (Markdown::default(), Vec::new());
        for character in SAMPLE.chars() {
            markdown.source.push(character);
            markdown.lay_out(&mut rows, 30, &Theme::default());
            assert_eq!(rows, render(&markdown.source), "after {:?}", markdown.source);
        }
    }
}
