//! Widgets ask the theme for a role, never for a colour.
//!
//! Some terminals never report their background colour, and over ssh the reply is late. So nothing
//! waits for it, and every theme is readable on both dark and light backgrounds.

mod choice;

use std::collections::BTreeMap;

use ratatui::style::{Color, Modifier, Style};
use serde::Deserialize;

pub use choice::Themes;

use super::text::{Row, Styled};
use crate::diagram::{Ink, Line};
use crate::plan::Change;
use crate::protocol::{CallOutcome, Status};
use crate::syntax::TokenKind;

#[derive(Debug, Clone, Copy, Default)]
pub struct Theme {
    /// Goes up with each load. Rows that were laid out with an older revision are out of date.
    pub revision: u32,
    pub accent: Style,
    pub muted: Style,
    pub border: Style,
    pub good: Style,
    pub bad: Style,
    pub warning: Style,
    pub selected: Style,
    pub found: Style,
    pub added: Style,
    pub removed: Style,
    pub added_word: Style,
    pub removed_word: Style,
    tokens: [Style; 6],
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct RoleStyle {
    fg: Option<String>,
    bg: Option<String>,
    bold: bool,
    italic: bool,
    dim: bool,
    reversed: bool,
}

/// A theme's styles by group, then by role.
type RoleStyles = BTreeMap<String, BTreeMap<String, RoleStyle>>;

impl Theme {
    fn colourless() -> Self {
        let marked = Style::new().add_modifier(Modifier::REVERSED);
        Self {
            selected: marked,
            found: marked,
            added_word: marked,
            removed_word: marked,
            ..Self::default()
        }
    }

    fn from_styles(styles: &RoleStyles, true_colour: bool) -> Self {
        let role = |group: &str, name: &str| {
            let paint = styles.get(group).and_then(|group| group.get(name));
            paint.map_or_else(Style::new, |paint| paint.style(true_colour))
        };
        Self {
            revision: 0,
            accent: role("ui", "accent"),
            muted: role("ui", "muted"),
            border: role("ui", "border"),
            good: role("ui", "good"),
            bad: role("ui", "bad"),
            warning: role("ui", "warning"),
            selected: role("ui", "selected"),
            found: role("ui", "found"),
            added: role("diff", "added"),
            removed: role("diff", "removed"),
            added_word: role("diff", "added_word"),
            removed_word: role("diff", "removed_word"),
            tokens: ["comment", "string", "constant", "keyword", "function", "type"]
                .map(|name| role("syntax", name)),
        }
    }

    pub fn token(&self, token: TokenKind) -> Style {
        let [comment, string, constant, keyword, function, kind] = self.tokens;
        match token {
            TokenKind::Comment => comment,
            TokenKind::String => string,
            TokenKind::Constant => constant,
            TokenKind::Keyword => keyword,
            TokenKind::Function => function,
            TokenKind::Type => kind,
            TokenKind::Inserted => self.good,
            TokenKind::Deleted => self.bad,
        }
    }

    pub fn ink(&self, ink: Ink) -> Style {
        match ink {
            Ink::Plain => Style::new(),
            Ink::Strong => Style::new().bold(),
            Ink::Muted => self.muted,
            Ink::Border => self.border,
            Ink::Accent => self.accent,
            Ink::Good => self.good,
            Ink::Warning => self.warning,
            Ink::Bad => self.bad,
            Ink::Highlight => self.found,
            Ink::Struck => self.muted.crossed_out(),
        }
    }

    pub fn paint(&self, line: &Line) -> Row {
        let spans = line.spans().iter();
        spans
            .fold(Styled::default(), |row, (text, ink)| row.with(text, self.ink(*ink)))
            .row(usize::MAX)
    }

    pub fn change(&self, change: Option<Change>) -> Style {
        match change {
            Some(Change::Added) => self.good,
            Some(Change::Modified) => self.warning,
            Some(Change::Removed) => self.bad,
            None => Style::new(),
        }
    }

    pub fn outcome(&self, outcome: CallOutcome) -> Style {
        match outcome {
            CallOutcome::Done => self.good,
            CallOutcome::Failed | CallOutcome::Rejected => self.bad,
            CallOutcome::SentBack
            | CallOutcome::Cancelled
            | CallOutcome::Blocked
            | CallOutcome::Unknown => self.warning,
        }
    }

    pub fn status(&self, status: Status) -> Style {
        match status {
            Status::Verified => self.good,
            Status::Failed | Status::Error => self.bad,
            Status::Unchanged
            | Status::Unverified
            | Status::Blocked
            | Status::Planned
            | Status::Limit
            | Status::Interrupted => self.warning,
        }
    }
}

impl RoleStyle {
    fn style(&self, true_colour: bool) -> Style {
        let colour = |hex: &Option<String>| match hex.as_deref()?.parse().ok()? {
            Color::Rgb(r, g, b) if !true_colour => {
                Some(Color::Indexed(anstyle_lossy::rgb_to_xterm(anstyle::RgbColor(r, g, b)).0))
            }
            exact => Some(exact),
        };
        let mut style = Style { fg: colour(&self.fg), bg: colour(&self.bg), ..Style::new() };
        style.add_modifier.set(Modifier::BOLD, self.bold);
        style.add_modifier.set(Modifier::ITALIC, self.italic);
        style.add_modifier.set(Modifier::DIM, self.dim);
        style.add_modifier.set(Modifier::REVERSED, self.reversed);
        style
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The contrast ratio of the Web Content Accessibility Guidelines.
    fn contrast(a: &str, b: &str) -> f64 {
        let [a, b] = [a, b].map(|hex| {
            let Ok(Color::Rgb(r, g, b)) = hex.parse() else { panic!("{hex} is no colour") };
            let [r, g, b] =
                [r, g, b].map(|part| ((f64::from(part) / 255.0 + 0.055) / 1.055).powf(2.4));
            0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05
        });
        a.max(b) / a.min(b)
    }

    #[test]
    fn every_role_is_readable_on_black_and_on_white() {
        for (name, source) in choice::BUILT_IN {
            let styles: RoleStyles = toml::from_str(source).unwrap();
            assert_eq!(styles.values().flatten().count(), 18, "{name}");
            // The `terminal` theme leaves its colours to the terminal.
            for (role, paint) in styles.values().flatten().filter(|_| name != "terminal") {
                for terminal in ["#000000", "#ffffff"] {
                    let ratio = contrast(
                        paint.fg.as_ref().unwrap(),
                        paint.bg.as_deref().unwrap_or(terminal),
                    );
                    assert!(ratio >= 3.0, "{name} {role} on {terminal}: {ratio:.2}");
                }
            }
        }
    }
}
