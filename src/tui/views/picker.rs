//! A menu that typing narrows down: the palette, the help, the models.

use std::collections::HashSet;

use crossterm::event::KeyEvent;
use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::Style;
use ratatui::text::{Span, Text};
use ratatui::widgets::Clear;

use super::menu::{Choice, Menu};
use super::panel;
use crate::tui::input::editor::Editor;
use crate::tui::text::Styled;
use crate::tui::theme::Theme;

const MAX_WIDTH: u16 = 90;

pub struct Picker<T> {
    title: &'static str,
    placeholder: &'static str,
    /// Makes an extra choice from the filter's text, if no other choice has that label.
    custom: fn(&str) -> Option<Choice<T>>,
    is_exact: bool,
    all: Vec<Choice<T>>,
    filter: Editor,
    menu: Menu<T>,
}

impl<T: Clone> Picker<T> {
    pub fn new(title: &'static str, choices: impl IntoIterator<Item = Choice<T>>) -> Self {
        let all: Vec<_> = choices.into_iter().collect();
        Self {
            title,
            placeholder: "Nothing here.",
            custom: |_| None,
            is_exact: false,
            menu: Menu::new(all.clone()),
            all,
            filter: Editor::default(),
        }
    }

    pub fn with_placeholder(self, placeholder: &'static str) -> Self {
        Self { placeholder, ..self }
    }

    pub fn with_custom(self, custom: fn(&str) -> Option<Choice<T>>) -> Self {
        Self { custom, ..self }
    }

    /// Keeps the order, and matches whole strings: in a long text, a fuzzy pattern matches anything.
    pub fn with_exact_search(self) -> Self {
        Self { is_exact: true, ..self }
    }

    pub fn title(&self) -> &str {
        self.title
    }

    pub fn filter(&self) -> &str {
        self.filter.text()
    }

    pub fn chosen(&self) -> Option<&T> {
        self.menu.chosen()
    }

    /// Selects the choice with this label, or else the first.
    pub fn select(&mut self, label: &str) {
        self.menu.select_label(label);
    }

    /// Adds the choices that are new. The selection stays on its choice.
    pub fn extend(
        &mut self,
        choices: impl IntoIterator<Item = Choice<T>>,
        placeholder: &'static str,
    ) {
        let selected = self.menu.chosen_label().map(str::to_owned);
        let mut labels: HashSet<_> = self.all.iter().map(|choice| choice.label.clone()).collect();
        self.all.extend(choices.into_iter().filter(|choice| labels.insert(choice.label.clone())));
        self.placeholder = placeholder;
        self.apply_filter();
        if let Some(label) = selected {
            self.menu.select_label(&label);
        }
    }

    /// Changes what is shown beside a choice. The selection stays on its choice.
    pub fn set_detail(&mut self, label: &str, detail: &str) {
        let choices = self.all.iter_mut().filter(|choice| choice.label == label);
        choices.for_each(|choice| choice.detail = detail.to_owned());
        self.extend([], self.placeholder);
    }

    pub fn key(&mut self, key: KeyEvent) {
        if !self.menu.key(key) && self.filter.key(key) {
            self.apply_filter();
        }
    }

    pub fn paste(&mut self, text: &str) {
        self.filter.insert(crate::text::head(text.trim(), 200));
        self.apply_filter();
    }

    fn apply_filter(&mut self) {
        if self.is_exact {
            let words = self.filter.text().to_lowercase();
            let matches =
                |it: &&Choice<T>| words.split_whitespace().all(|word| it.searched.contains(word));
            self.menu = Menu::new(self.all.iter().filter(matches).cloned());
            return;
        }
        let pattern = Pattern::new(
            self.filter.text(),
            CaseMatching::Ignore,
            Normalization::Smart,
            AtomKind::Fuzzy,
        );
        let (mut matcher, mut buffer) = (Matcher::new(Config::DEFAULT), Vec::new());
        let mut score = |text: &str| pattern.score(Utf32Str::new(text, &mut buffer), &mut matcher);
        let scored =
            self.all.iter().map(|choice| ((score(&choice.label), score(&choice.detail)), choice));
        let mut scored: Vec<_> = scored.filter(|(scores, _)| *scores != (None, None)).collect();
        scored.sort_by_key(|(scores, _)| std::cmp::Reverse(*scores));
        let typed = self.filter.text().trim();
        let custom =
            (self.custom)(typed).filter(|_| self.all.iter().all(|choice| choice.label != typed));
        self.menu = Menu::new(scored.into_iter().map(|(_, choice)| choice.clone()).chain(custom));
    }

    /// Draws over the top of `within`.
    pub fn draw(&mut self, frame: &mut Frame<'_>, within: Rect, theme: &Theme) {
        let height =
            (self.all.len().max(self.menu.len()).max(1) + 3).min(within.height.into()) as u16;
        let band = Rect { height, ..within };
        let area = band.centered_horizontally(Constraint::Max(MAX_WIDTH));
        let block = panel(&Styled::new(self.title, Style::new().bold()), theme.accent, area.width);
        let [top, list] =
            Layout::vertical([Constraint::Length(1), Constraint::Fill(1)]).areas(block.inner(area));
        let [prompt, field] =
            Layout::horizontal([Constraint::Length(2), Constraint::Fill(1)]).areas(top);
        frame.render_widget(Clear, band);
        frame.render_widget(block, area);
        frame.render_widget(Span::styled("›", theme.accent), prompt);
        self.filter.draw(frame, field, Style::new(), true);
        frame.render_widget(
            Text::from(self.menu.rows(list.width.into(), list.height.into(), theme)),
            list,
        );
        if self.menu.len() == 0 {
            frame.render_widget(Span::styled(format!("  {}", self.placeholder), theme.muted), list);
        }
    }
}
