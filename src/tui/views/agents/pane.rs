//! One agent's pane: its transcript and its question, in a frame that shows its state.

use jiff::Timestamp;
use ratatui::Frame;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::Style;
use ratatui::text::Text;

use crate::plan::TaskState;
use crate::protocol::{Record, TaskReport};
use crate::text;
use crate::tui::text::Styled;
use crate::tui::theme::Theme;
use crate::tui::transcript::{Block, Transcript};
use crate::tui::views::question::Card;
use crate::tui::views::{panel, todo};
use crate::view_model::Subagent;

const MAX_NAME_COLUMNS: usize = 24;
const MAX_TODO_ROWS: u16 = 7;

#[derive(Default)]
pub struct Pane {
    transcript: Transcript,
    has_brief: bool,
}

impl Pane {
    pub fn transcript(&mut self) -> &mut Transcript {
        &mut self.transcript
    }

    pub fn record(&mut self, record: &Record, agent: &Subagent) {
        let warnings = match record {
            // The first prompt is the task's long brief, which the plan already shows.
            Record::Prompt { .. } if !std::mem::replace(&mut self.has_brief, true) => {
                return self.transcript.push(Block::Prompt(agent.spec.task.title.clone()));
            }
            // The path of a kept worktree would fill a small pane. The Session view has it.
            Record::Task { report: Some(report), .. } => {
                TaskReport { kept: None, ..*report.clone() }.warnings()
            }
            Record::TurnEnd(end) => {
                end.unsent.iter().map(|text| format!("Not delivered: {text}")).collect()
            }
            _ => Vec::new(),
        };
        self.has_brief &= !matches!(record, Record::Restarted);
        warnings.into_iter().for_each(|text| self.transcript.push(Block::Warning(text)));
        self.transcript.record(record.clone());
    }

    /// `question` is the agent's card, after whether that card has the focus.
    pub fn draw(
        &mut self,
        frame: &mut Frame<'_>,
        area: Rect,
        agent: &Subagent,
        question: Option<(bool, &mut Card)>,
        is_selected: bool,
        theme: &Theme,
    ) {
        let is_asking = question.is_some();
        let border = match (is_selected, is_asking) {
            (true, _) => theme.accent,
            (false, true) => theme.warning,
            (false, false) => theme.border,
        };
        let mark = Styled::new(if is_selected { "▸ " } else { "" }, theme.accent.bold());
        let title = mark.then(label(agent, is_asking, theme)).with(&facts(agent), theme.muted);
        let status = if is_asking { "waiting for you".to_owned() } else { self.status(agent) };
        let status = Styled::new(&format!(" {status} "), theme.muted)
            .row(usize::from(area.width).saturating_sub(2));
        let block = panel(&title, border, area.width).title_bottom(status);
        let mut inner = block.inner(area);
        frame.render_widget(block, area);
        if let Some((is_focused, card)) = question {
            let wanted = card.height(inner.width, theme).min(u16::MAX.into()) as u16;
            let is_whole = is_focused || wanted <= inner.height;
            let [rest, bottom] =
                Layout::vertical([Fill(1), Length(if is_whole { wanted } else { 1 })]).areas(inner);
            if is_whole {
                card.draw(frame, bottom, is_focused, "!", theme);
            } else {
                let line = Styled::new("! ", theme.warning.bold())
                    .with(&card.ask().question.title(), theme.warning);
                frame.render_widget(line.row(bottom.width.into()), bottom);
            }
            inner = rest;
        }
        let most = if agent.state == TaskState::Running { MAX_TODO_ROWS } else { 1 };
        let list =
            todo::rows(&agent.todo, inner.width.into(), most.min(inner.height / 3).into(), theme);
        let [inner, bottom] = Layout::vertical([Fill(1), Length(list.len() as u16)]).areas(inner);
        frame.render_widget(Text::from(list), bottom);
        let mut rows = self.transcript.visible(inner.width.into(), inner.height.into(), theme);
        if self.transcript.is_empty() {
            rows.extend(Styled::new(&agent.spec.task.title, theme.muted).wrap(inner.width.into()));
        }
        frame.render_widget(Text::from(rows), inner);
    }

    fn status(&self, agent: &Subagent) -> String {
        let doing = match agent.state {
            TaskState::Blocked if agent.is_resumable() => "blocked · i answers".to_owned(),
            _ => agent.doing(),
        };
        let queued = (agent.queued > 0)
            .then(|| format!(" · {} queued", text::count(agent.queued, "message")));
        let below = if self.transcript.is_following() { "" } else { " · ↓ more below" };
        format!("{doing}{}{below}", queued.unwrap_or_default())
    }
}

pub fn name(agent: &Subagent) -> String {
    text::fit(&agent.spec.task.id, MAX_NAME_COLUMNS)
}

/// The agent's name, after a glyph for its state.
pub fn label(agent: &Subagent, is_asking: bool, theme: &Theme) -> Styled {
    let (glyph_style, name_style) = match agent.state {
        TaskState::Running => (theme.accent, Style::new()),
        TaskState::Queued => (theme.muted, Style::new()),
        TaskState::Accepted => (theme.good, Style::new()),
        TaskState::Failed => (theme.bad, Style::new()),
        TaskState::Paused | TaskState::Blocked => (theme.warning, Style::new()),
        TaskState::Waiting | TaskState::Skipped => (theme.muted, theme.muted),
    };
    let (glyph, glyph_style) =
        if is_asking { ('!', theme.warning.bold()) } else { (agent.state.glyph(), glyph_style) };
    Styled::new(&format!("{glyph} "), glyph_style).with(&name(agent), name_style)
}

/// The agent's node, model, time and cost.
fn facts(agent: &Subagent) -> String {
    let seconds = agent.run_time(Timestamp::now()).as_secs().max(0);
    let has_run =
        !matches!(agent.state, TaskState::Waiting | TaskState::Queued | TaskState::Skipped);
    let facts = [
        agent.host.as_ref().map(|host| text::fit(host, MAX_NAME_COLUMNS)),
        Some(text::fit(&agent.model, 36)).filter(|model| !model.is_empty()),
        has_run.then(|| format!("{}:{:02}", seconds / 60, seconds % 60)),
        agent.usage_total.cost().map(|cost| format!("${cost:.2}")),
    ];
    facts.into_iter().flatten().map(|fact| format!(" · {fact}")).collect()
}
