//! Draws the view of all sessions. Only the visible rows are laid out.

use jiff::Timestamp;
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin, Rect};
use ratatui::style::Style;
use ratatui::text::Text;

use super::{STARTING, SessionsView, Step, folder_name, is_active};
use crate::protocol::{SessionState, SessionSummary, Status, WorktreeState};
use crate::tui::text::{Row, Styled, spread};
use crate::tui::theme::Theme;
use crate::tui::views::{FooterField, Hints, first_visible, hint_text, panel};
use crate::{clock, text};

const HEADINGS: [&str; 4] = ["Folder", "Session", "Branch", "State"];
/// The selection's mark and the state's glyph, before the first column.
const LEAD_COLUMNS: usize = 4;
const AGE_COLUMNS: usize = 6;
const GAP: &str = "  ";
/// The panel keeps this height for most sessions, so that the list does not jump.
const PANEL_ROWS: usize = 3;

impl SessionsView {
    /// `status` is shown in the footer.
    pub fn draw(&mut self, frame: &mut Frame<'_>, status: Option<&str>, theme: &Theme) {
        let area = frame.area();
        let (details, border) = self.details(usize::from(area.width).saturating_sub(4), theme);
        let panel_rows = match details.len() {
            0 => 0,
            rows => (rows.max(PANEL_ROWS) + 2).min(usize::from(area.height).saturating_sub(5)),
        };
        let gap = Length((area.height > 12).into());
        let rows = [Length(1), gap, Length(1), Fill(1), Length(panel_rows as u16), Length(1)];
        let [header, _, headings, list, below, footer] = Layout::vertical(rows).areas(area);
        let [header, headings, list, footer] =
            [header, headings, list, footer].map(|it| it.inner(Margin::new(1, 0)));
        frame.render_widget(self.header(header.width.into(), theme), header);
        self.draw_list(frame, headings, list, theme);

        let title = match &self.step {
            Step::NewTask { .. } | Step::Waiting(STARTING) => "New task",
            _ => self.subject().map_or("Sessions", SessionSummary::label),
        };
        let block = panel(&Styled::new(title, Style::new().bold()), border, below.width);
        frame.render_widget(Text::from(details), block.inner(below));
        frame.render_widget(block, below);
        self.draw_footer(frame, footer, status, theme);
    }

    fn header(&self, columns: usize, theme: &Theme) -> Row {
        let all = self.all.as_deref().unwrap_or_default();
        let count = text::count(all.len(), "session");
        let count = match self.search.text().trim() {
            _ if self.all.is_none() => String::new(),
            "" => count,
            words => format!("{} of {count} with “{words}”", self.shown.len()),
        };
        let cost: f64 = all.iter().map(|it| it.cost_today).sum();
        let cost =
            if cost > 0.0 { format!("today {}", text::dollars(cost)) } else { String::new() };
        let left = Styled::new("reins  ", theme.accent.bold()).with(&count, Style::new());
        spread(&left, &Styled::new(&cost, theme.muted), columns)
    }

    fn draw_list(&mut self, frame: &mut Frame<'_>, headings: Rect, list: Rect, theme: &Theme) {
        let (columns, height) = (usize::from(list.width), usize::from(list.height));
        (self.list, self.first) = (list, first_visible(self.selected, self.shown.len(), height));
        let visible: Vec<_> = self.shown_sessions().skip(self.first).take(height).collect();
        let cells: Vec<_> = visible.iter().map(|it| cells(it)).collect();
        let (widths, now) = (widths(&cells, columns), clock::now());
        let cell = |words: &str, column: usize| match widths[column] {
            0 => String::new(),
            width => text::pad(&text::fit(words, width), width) + GAP,
        };
        let names: String = HEADINGS.iter().enumerate().map(|(at, name)| cell(name, at)).collect();
        let names = Styled::new(&(" ".repeat(LEAD_COLUMNS) + &names), theme.muted);
        frame.render_widget(names.row(columns), headings);

        let row = |(offset, (session, cells)): (usize, (&&SessionSummary, &[String; 4]))| {
            let (at, (glyph, colour)) = (self.first + offset, glyph(session, theme));
            let style = |own: Style| if at == self.selected { theme.selected } else { own };
            let mark = match offset {
                _ if at == self.selected => '▸',
                0 if at > 0 => '↑',
                _ if offset + 1 == height && at + 1 < self.shown.len() => '↓',
                _ if session.id == self.current => '·',
                _ => ' ',
            };
            let name = if session.id == self.current { Style::new().bold() } else { Style::new() };
            let styles = [theme.muted, name, theme.muted, colour];
            let lead = Styled::new(&format!("{mark} "), style(theme.muted))
                .with(&format!("{glyph} "), style(colour));
            let row = cells
                .iter()
                .zip(styles)
                .enumerate()
                .fold(lead, |row, (at, (words, own))| row.with(&cell(words, at), style(own)));
            let age = format!("{:>AGE_COLUMNS$}", age(session.updated, now));
            row.with(&age, style(theme.muted)).row(columns)
        };
        let mut rows: Vec<_> = visible.iter().zip(&cells).enumerate().map(row).collect();
        if rows.is_empty() {
            let words = match &self.all {
                None => "    Looking…",
                Some(all) if all.is_empty() => "    There are no sessions yet. n starts one.",
                Some(_) => "    No session matches.",
            };
            rows.push(Styled::new(words, theme.muted).row(columns));
        }
        frame.render_widget(Text::from(rows), list);
    }

    /// The session that the panel is about.
    fn subject(&self) -> Option<&SessionSummary> {
        match &self.step {
            Step::Confirm(it) => self.all.iter().flatten().find(|session| session.id == it.session),
            _ => self.chosen(),
        }
    }

    /// The panel's rows, and the style of its border.
    fn details(&self, columns: usize, theme: &Theme) -> (Vec<Row>, Style) {
        let plain = |words: &str| Styled::new(words, Style::new()).wrap(columns);
        let folder = self.folder.display();
        match (&self.step, &self.notice) {
            (Step::Confirm(confirmation), _) => (confirmation.rows(columns), theme.warning),
            (_, Some((words, true))) => (plain(words), theme.good),
            (_, Some((words, false))) => (plain(words), theme.warning),
            (Step::Waiting(words), _) => (plain(words), theme.accent),
            (Step::NewTask { in_worktree: true, .. }, _) => {
                let words = format!(
                    "In a new worktree, on a branch of its own, from the last commit of {folder}."
                );
                (plain(&words), theme.accent)
            }
            (Step::NewTask { .. }, _) => (plain(&format!("In {folder} itself.")), theme.accent),
            (Step::List | Step::Search | Step::Rename { .. }, None) => {
                let rows = self.chosen().map(|it| self.describe(it, columns, theme));
                (rows.unwrap_or_default(), theme.border)
            }
        }
    }

    fn describe(&self, session: &SessionSummary, columns: usize, theme: &Theme) -> Vec<Row> {
        let place = if session.has_worktree() { &session.workspace } else { session.folder() };
        let facts = [
            Some(session.id.clone()),
            (session.id == self.current).then(|| "open here".to_owned()),
            (session.cost_today > 0.0)
                .then(|| format!("{} today", text::dollars(session.cost_today))),
            Some(place.display().to_string()),
        ];
        let facts = Vec::from_iter(facts.into_iter().flatten()).join(" · ");
        // Without a name, the first prompt is the panel's title.
        let has_more = session.name.is_some() || text::width(&session.title) > columns;
        let mut rows = if has_more {
            Styled::new(&session.title, Style::new()).wrap(columns)
        } else {
            Vec::new()
        };
        rows.extend(Styled::new(&session.standing(), glyph(session, theme).1).wrap(columns));
        rows.push(Styled::new(&facts, theme.muted).row(columns));
        rows
    }

    fn draw_footer(
        &mut self,
        frame: &mut Frame<'_>,
        area: Rect,
        status: Option<&str>,
        theme: &Theme,
    ) {
        let (mut hints, columns) = (self.hints(), usize::from(area.width));
        let field = match &mut self.step {
            Step::Search => Some(("search", &mut self.search)),
            Step::Rename { name, .. } => Some(("name", name)),
            Step::NewTask { task, .. } => Some(("task", task)),
            Step::List | Step::Confirm(_) | Step::Waiting(_) => None,
        };
        if let Some((label, editor)) = field {
            return FooterField { label: label.into(), editor, hints }.draw(frame, area, theme);
        }
        let row = |hints: &Hints| hint_text(hints, theme.accent, theme.muted);
        while hints.len() > 1 && row(&hints).width() > columns {
            hints.pop();
        }
        let row = status.map_or_else(|| row(&hints), |words| Styled::new(words, theme.warning));
        frame.render_widget(row.row(columns), area);
    }

    fn hints(&self) -> Hints {
        let cancel = ("esc", "cancel");
        match &self.step {
            Step::Search => vec![("↑↓", "move"), ("enter", "done"), cancel],
            Step::Rename { .. } => vec![("enter", "rename"), cancel],
            Step::NewTask { in_worktree, .. } => {
                let other = if *in_worktree { "in the folder" } else { "in a worktree" };
                vec![("enter", "start"), ("tab", other), cancel]
            }
            Step::Confirm(confirmation) => confirmation.hints(),
            Step::Waiting(_) => vec![("esc", "back")],
            Step::List => {
                let is = |holds: fn(&SessionSummary) -> bool| self.chosen().is_some_and(holds);
                let has_tree = is(|it| it.has_worktree() && it.state >= SessionState::Idle);
                let is_merged = is(|it| it.worktree.is_some_and(WorktreeState::follows_merge));
                let hints = [
                    (is(|_| true), ("enter", "open")),
                    (true, ("n", "new task")),
                    (has_tree && !is_merged, ("m", "merge")),
                    (has_tree && is_merged, ("u", "unmerge")),
                    (
                        is(|it| it.status.is_some_and(Status::is_verdict) && !it.only_answered),
                        ("p", "pull request"),
                    ),
                    (is(is_active), ("x", "stop")),
                    (has_tree, ("d", "discard")),
                    (is(|_| true), ("r", "rename")),
                    (true, ("/", "search")),
                    (
                        true,
                        ("esc", if self.search.text().is_empty() { "back" } else { "show all" }),
                    ),
                ];
                hints.into_iter().filter_map(|(works, hint)| works.then_some(hint)).collect()
            }
        }
    }
}

fn cells(session: &SessionSummary) -> [String; 4] {
    let branch = session.branch.clone().unwrap_or_default();
    [folder_name(session), session.label().to_owned(), branch, session.standing()]
}

/// The columns' widths, which fill the row. The state says most, so the others give way to it.
fn widths(cells: &[[String; 4]], columns: usize) -> [usize; 4] {
    let room = columns.saturating_sub(LEAD_COLUMNS + AGE_COLUMNS + HEADINGS.len() * GAP.len());
    let [folder, name, branch, state] = std::array::from_fn(|at| {
        cells.iter().map(|it| text::width(&it[at])).fold(HEADINGS[at].len(), usize::max)
    });
    let is_one_folder = cells.windows(2).all(|pair| pair[0][0] == pair[1][0]);
    let (folder, spare) = match is_one_folder && folder + name + branch + state > room {
        true => (0, GAP.len()),
        false => (folder.min(room / 7), 0),
    };
    let branch = branch.min(room / 4);
    let rest = room + spare - folder - branch;
    let name = name.min(rest.saturating_sub(state).max(rest * 2 / 5));
    [folder, name, branch, rest - name]
}

fn glyph(session: &SessionSummary, theme: &Theme) -> (char, Style) {
    match (session.state, session.status) {
        (SessionState::NeedsYou, _) => ('!', theme.warning.bold()),
        (SessionState::Working, _) => ('●', theme.accent),
        (_, Some(status)) if !session.only_answered => (status.glyph(), theme.status(status)),
        _ => ('○', theme.muted),
    }
}

fn age(then: Timestamp, now: Timestamp) -> String {
    match clock::between(then, now).as_secs() / 60 {
        0 => "now".to_owned(),
        minutes @ 1..60 => format!("{minutes} min"),
        minutes @ 60..1_440 => format!("{} h", minutes / 60),
        minutes => format!("{} d", minutes / 1_440),
    }
}
