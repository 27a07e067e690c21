//! An agent's to-do list, as the rows below its transcript.

use ratatui::style::Style;

use crate::protocol::{TodoItem, TodoList, TodoStatus};
use crate::tui::text::{Row, Styled};
use crate::tui::theme::Theme;

/// At most `height` rows. A single row has the progress and the current item.
pub fn rows(list: &TodoList, columns: usize, height: usize, theme: &Theme) -> Vec<Row> {
    if list.items.is_empty() || height == 0 {
        return Vec::new();
    }
    let mut title = Styled::new("To do", Style::new().bold());
    title.push(&format!(" · {}", list.progress()), theme.muted);
    let shown = list.window(height - 1);
    match (list.current(), list.items.len() - shown.len()) {
        (Some(current), _) if shown.is_empty() => {
            title.push(&format!(" · {}", current.text), theme.muted)
        }
        (Some(_), hidden @ 1..) => title.push(&format!(" · {hidden} not shown"), theme.muted),
        _ => {}
    }
    let items = shown.iter().map(|item| line(item, theme));
    [title].into_iter().chain(items).map(|it| it.row(columns)).collect()
}

fn line(TodoItem { text, status }: &TodoItem, theme: &Theme) -> Styled {
    let (mark, words) = match status {
        TodoStatus::Pending => (theme.muted, Style::new()),
        TodoStatus::InProgress => (theme.accent, Style::new().bold()),
        TodoStatus::Completed | TodoStatus::Cancelled => (theme.muted, theme.muted),
    };
    Styled::new(&format!("{} ", status.mark()), mark).with(text, words)
}
