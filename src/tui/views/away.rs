//! The Away view: what was done, checked, spent and decided while nobody was there.

use std::ops::Range;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::Frame;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::Span;

use super::pager::Pager;
use super::{Hints, Reaction};
use crate::plan::TaskState;
use crate::protocol::{Absence, Entry, Happening, Matter, Record};
use crate::tui::actions::Action;
use crate::tui::keymap;
use crate::tui::text::{Row, Styled};
use crate::tui::theme::Theme;
use crate::{clock, text};

pub const KEYS: [(&str, &str); 3] = [
    ("↑ ↓", "Previous or next decision"),
    ("enter", "Preview a rewind to before that decision"),
    ("PgUp PgDn", "Scroll"),
];
/// The columns before a section's rows.
const GUTTER: usize = 10;
const MOST_FILES: usize = 12;
const LAST_WORDS: usize = 300;

#[derive(Default)]
pub struct AwayView {
    absence: Absence,
    /// `None` until the user has first been away, then whether they are.
    is_away: Option<bool>,
    /// They have had this one before them.
    pub is_seen: bool,
    /// Among the decisions.
    selected: usize,
    /// The next frame brings the selection into sight.
    follows: bool,
    pager: Pager,
    laid_out: Option<LaidOut>,
}

struct LaidOut {
    /// The columns, the theme and the selected decision.
    look: (usize, u32, usize),
    rows: Vec<Row>,
    selection: Range<usize>,
}

impl AwayView {
    pub fn is_away(&self) -> bool {
        self.is_away == Some(true)
    }

    pub fn has_news(&self) -> bool {
        self.is_away.is_some() && !self.absence.is_empty()
    }

    pub fn record(&mut self, entry: &Entry) {
        self.laid_out = None;
        match entry.record {
            Record::Away { on: true, .. } => {
                self.absence.begin(entry.at);
                *self = Self {
                    absence: std::mem::take(&mut self.absence),
                    is_away: Some(true),
                    ..Self::default()
                };
            }
            Record::Away { on: false, .. } => {
                (self.is_away, self.absence.span.1) = (Some(false), Some(entry.at))
            }
            _ if self.is_away() => self.absence.apply(entry),
            _ => self.absence.follow(entry),
        }
    }

    fn decisions(&self) -> impl Iterator<Item = &Happening> {
        self.absence.happenings.iter().filter(|it| it.kind == Matter::Decision)
    }

    pub fn key(&mut self, key: KeyEvent) -> Reaction {
        let last = self.decisions().count().saturating_sub(1);
        match (key.code, keymap::for_key(key)) {
            (KeyCode::Up, _) if self.selected > 0 => {
                (self.selected, self.follows) = (self.selected - 1, true)
            }
            (KeyCode::Down, _) if self.selected < last => {
                (self.selected, self.follows) = (self.selected + 1, true)
            }
            (_, Some(Action::Send)) => {
                return self
                    .decisions()
                    .nth(self.selected)
                    .map_or(Reaction::Back, |it| Reaction::RewindTo(it.id));
            }
            _ if self.pager.key(key) => {}
            _ => return Reaction::Ignored,
        }
        Reaction::Taken
    }

    pub fn scroll(&mut self, rows: isize) {
        self.pager.scroll(rows);
    }

    pub fn hints(&self) -> Hints {
        let own = self.decisions().next().map(|_| [("↑↓", "decision"), ("enter", "rewind to it")]);
        own.into_iter().flatten().chain([("esc", "back"), ("?", "keys")]).collect()
    }

    pub fn draw(&mut self, frame: &mut Frame<'_>, area: Rect, theme: &Theme) {
        let area = area.inner(Margin::new(1, 0));
        let look = (area.width.into(), theme.revision, self.selected);
        let laid_out = self.laid_out.take().filter(|it| it.look == look).unwrap_or_else(|| {
            let (rows, selection) = self.rows(area.width.into(), theme);
            LaidOut { look, rows, selection }
        });
        let LaidOut { rows, selection, .. } = self.laid_out.insert(laid_out);
        if std::mem::take(&mut self.follows) {
            let lowest = (selection.end + 1).saturating_sub(area.height.into());
            self.pager.top = self.pager.top.max(lowest).min(selection.start.saturating_sub(1));
        }
        self.pager.draw(frame, area, rows, theme);
    }

    /// With those of the selected decision.
    fn rows(&self, columns: usize, theme: &Theme) -> (Vec<Row>, Range<usize>) {
        let (mut rows, mut selection) = (self.heading(theme).wrap(columns), 0..0);
        let happening = |it: &Happening| {
            Styled::new(&format!("{} ", clock::time_of_day(it.at)), theme.muted)
                .with(&it.words(), Style::new())
        };
        let met = self.absence.happenings.iter().filter(|it| it.kind != Matter::Decision);
        let sections = [
            ("Done", self.done(theme)),
            ("Checks", self.checks(theme)),
            ("Decided", self.decisions().map(happening).collect()),
            ("Met", met.map(happening).collect()),
        ];
        for (title, items) in sections.into_iter().filter(|(_, items)| !items.is_empty()) {
            rows.push(Row::default());
            for (at, item) in items.iter().enumerate() {
                let is_selected = title == "Decided" && at == self.selected;
                let label = text::pad(if at == 0 { title } else { "" }, GUTTER - 2);
                let first = Span::styled(
                    format!("{label}{}", if is_selected { "▸ " } else { "  " }),
                    theme.accent,
                );
                let item = item.hang(&first, &Span::raw(" ".repeat(GUTTER + 2)), columns);
                if is_selected {
                    selection = rows.len()..rows.len() + item.len();
                }
                let style = if is_selected { Style::new().bold() } else { Style::new() };
                rows.extend(item.into_iter().map(|row| row.patch_style(style)));
            }
        }
        (rows, selection)
    }

    fn heading(&self, theme: &Theme) -> Styled {
        let Absence { span: (began, ended), tally, .. } = &self.absence;
        let until = ended.map(|end| format!(" to {}", clock::time_of_day(end))).unwrap_or_default();
        let cost = match tally.cost() {
            Some(cost) => format!("it cost {}", text::dollars(cost)),
            None if tally.has_unknown_price() => "its cost is unknown".to_owned(),
            None => "it cost nothing".to_owned(),
        };
        let facts = format!("  from {}{until} · {cost}", clock::time_of_day(*began));
        Styled::new("While you were away", Style::new().bold()).with(&facts, theme.muted)
    }

    fn done(&self, theme: &Theme) -> Vec<Styled> {
        let Absence { turns, tasks, changed, errors, last_words, is_at_work, .. } = &self.absence;
        let turns = turns.iter().flat_map(|end| {
            let verdict = Styled::new(
                &format!("{} {}", end.status.glyph(), end.status),
                theme.status(end.status).bold(),
            );
            let warnings = end
                .warnings()
                .into_iter()
                .map(|text| Styled::new(&format!("! {text}"), theme.warning));
            [verdict.with(&end.details(), theme.muted)].into_iter().chain(warnings)
        });
        let open = is_at_work.then(|| Styled::new("● under way", theme.accent.bold()));
        let errors = errors
            .iter()
            .map(|it| Styled::new(&format!("✗ {}. {}", it.message, it.hint), theme.bad));
        let (accepted, others): (Vec<_>, Vec<_>) =
            tasks.iter().partition(|it| it.1 == TaskState::Accepted);
        let accepted: Vec<_> = accepted.into_iter().map(|(name, ..)| name.clone()).collect();
        let accepted = (!accepted.is_empty()).then(|| {
            Styled::new("✓ ", theme.good).with(&text::some_of(&accepted, MOST_FILES), Style::new())
        });
        let others = others.into_iter().map(|(name, state, reason)| {
            Styled::new(&format!("{} {name}", state.glyph()), theme.bad)
                .with(&format!(" · {reason}"), theme.muted)
        });
        let files = (!changed.is_empty()).then(|| {
            Styled::new("~ ", theme.warning)
                .with(&text::some_of(&Vec::from_iter(changed.clone()), MOST_FILES), Style::new())
        });
        let words = (!last_words.is_empty()).then(|| {
            Styled::new(&format!("“{}”", text::fit_whole(last_words, LAST_WORDS)), theme.muted)
        });
        turns
            .chain(open)
            .chain(errors)
            .chain(accepted)
            .chain(others)
            .chain(files)
            .chain(words)
            .collect()
    }

    fn checks(&self, theme: &Theme) -> Vec<Styled> {
        let line = |(command, passed): (&String, &bool)| {
            let (glyph, style) = if *passed { ("✓ ", theme.good) } else { ("✗ ", theme.bad) };
            Styled::new(glyph, style).with(command, Style::new())
        };
        let none = self
            .absence
            .checks
            .is_empty()
            .then(|| Styled::new("none has run, so nothing is verified", theme.muted));
        self.absence.checks.iter().map(line).chain(none).collect()
    }
}
