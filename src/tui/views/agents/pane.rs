//! One agent: its transcript, and the figures in its title.

use jiff::{SignedDuration, Timestamp};
use ratatui::style::Style;

use crate::plan::TaskState;
use crate::protocol::{Activity, Entry, Member, Record, Report, Tally, short_name};
use crate::text;
use crate::tui::text::Styled;
use crate::tui::theme::Theme;
use crate::tui::transcript::{Block, Transcript};

const NAME_COLUMNS: usize = 24;

#[derive(Default)]
pub struct Pane {
    pub member: Member,
    pub state: TaskState,
    pub transcript: Transcript,
    pub activity: Activity,
    /// Messages of the user's that it has not been given yet.
    queued: usize,
    is_briefed: bool,
    model: String,
    tally: Tally,
    earlier_runs: SignedDuration,
    running_since: Option<Timestamp>,
}

impl Pane {
    pub fn new(member: Member) -> Self {
        Self { member, ..Self::default() }
    }

    pub fn name(&self) -> String {
        text::fit(&self.member.task.id, NAME_COLUMNS)
    }

    pub fn record(&mut self, Entry { record, at, .. }: &Entry) {
        match record {
            Record::Task { state, report, .. } => {
                self.earlier_runs = self.time_run(*at);
                self.running_since = (*state == TaskState::Running).then_some(*at);
                self.state = *state;
                // A long path would push the reason out of a small pane. The Session view has it.
                let warnings =
                    report.iter().flat_map(|it| Report { kept: None, ..*it.clone() }.warnings());
                warnings.for_each(|text| self.transcript.push(Block::Warning(text)));
            }
            Record::Reply(reply) | Record::Summary(reply) => {
                self.tally.add(reply);
                if matches!(record, Record::Reply(_))
                    && !self.model.ends_with(short_name(&reply.model))
                {
                    short_name(&reply.model).clone_into(&mut self.model);
                }
            }
            Record::Route(route) => self.model = route.models(),
            Record::Queued { .. } => self.queued += 1,
            // The brief is long, and the plan has it.
            Record::Prompt { .. } if !std::mem::replace(&mut self.is_briefed, true) => {
                return self.transcript.push(Block::Prompt(self.member.task.title.clone()));
            }
            Record::Afresh => self.is_briefed = false,
            Record::Prompt { .. } => self.queued = self.queued.saturating_sub(1),
            Record::TurnEnd(end) => {
                self.queued = self.queued.saturating_sub(end.unsent.len());
                let lost = end.unsent.iter().map(|text| format!("Not delivered: {text}"));
                lost.for_each(|text| self.transcript.push(Block::Warning(text)));
            }
            _ => {}
        }
        self.transcript.record(record.clone());
    }

    fn time_run(&self, until: Timestamp) -> SignedDuration {
        let this_run = self.running_since.map(|since| until.duration_since(since));
        self.earlier_runs.saturating_add(this_run.unwrap_or_default())
    }

    /// Its glyph and its name.
    pub fn label(&self, asks: bool, theme: &Theme) -> Styled {
        let style = match self.state {
            TaskState::Running => theme.accent,
            TaskState::Accepted => theme.good,
            TaskState::Failed => theme.bad,
            TaskState::Paused => theme.warning,
            TaskState::Waiting | TaskState::Skipped => theme.muted,
        };
        let (glyph, style) =
            if asks { ('!', theme.warning.bold()) } else { (self.state.glyph(), style) };
        let is_idle = matches!(self.state, TaskState::Waiting | TaskState::Skipped);
        Styled::new(&format!("{glyph} "), style)
            .with(&self.name(), if is_idle { theme.muted } else { Style::new() })
    }

    /// What follows its name.
    pub fn facts(&self) -> String {
        let seconds = self.time_run(Timestamp::now()).as_secs().max(0);
        let has_run = !matches!(self.state, TaskState::Waiting | TaskState::Skipped);
        let facts = [
            Some(text::fit(&self.model, 36)).filter(|model| !model.is_empty()),
            has_run.then(|| format!("{}:{:02}", seconds / 60, seconds % 60)),
            self.tally.cost().map(|cost| format!("${cost:.2}")),
        ];
        facts.into_iter().flatten().map(|fact| format!(" · {fact}")).collect()
    }

    /// For the bottom of its frame.
    pub fn status(&self) -> String {
        let doing = match (&self.activity, self.state) {
            (Activity::Waiting(words), TaskState::Running | TaskState::Waiting) => words.clone(),
            (Activity::Retrying { .. }, TaskState::Running) => "trying again".to_owned(),
            (Activity::Thinking, TaskState::Running) => "thinking".to_owned(),
            (Activity::Checking, TaskState::Running) => "checking".to_owned(),
            (Activity::Summarising, TaskState::Running) => "summarising".to_owned(),
            (Activity::Working | Activity::Idle, TaskState::Running) => "working".to_owned(),
            (_, TaskState::Waiting) if !self.member.task.after.is_empty() => {
                format!("after {}", text::some_of(&self.member.task.after, 3))
            }
            (_, state) => state.to_string(),
        };
        let queued =
            (self.queued > 0).then(|| format!(" · {} queued", text::count(self.queued, "message")));
        let below = if self.transcript.is_following() { "" } else { " · ↓ more below" };
        format!("{doing}{}{below}", queued.unwrap_or_default())
    }
}
