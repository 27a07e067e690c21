//! Tells the engine that the user is there, counts down while they seem not to be, and shows them
//! what they have missed.

use std::time::{Duration, Instant};

use super::App;
use crate::clock;
use crate::protocol::{Chooser, Command, Entry, Question, Record};
use crate::tui::views::View;

/// The engine hears of keys no more often than this.
const PULSE: Duration = Duration::from_secs(1);

impl App {
    /// For each key, paste or click, before it is acted on.
    pub fn show_presence(&mut self) {
        let away = &mut self.session.away;
        if self.session.view == View::Away && !away.is_seen {
            away.is_seen = true;
            if away.is_away() {
                self.send(Command::SetAway(false));
            }
        }
        if self.last_pulse.is_none_or(|last| last.elapsed() >= PULSE) {
            self.last_pulse = Some(Instant::now());
            self.send(Command::Here);
        }
    }

    /// An answer that the user has begun is theirs to finish.
    pub fn claim_question(&mut self) {
        if let Some(card) = self.focused_card()
            && card.ask.lapses_from.take().is_some()
        {
            let id = card.ask.id;
            self.send(Command::Claim(id));
        }
    }

    /// For any agent's entry.
    pub fn follow_absence(&mut self, entry: &Entry) {
        self.session.away.record(entry);
        let away = &self.session.away;
        let is_due = match entry.record {
            Record::Away { on: true, by } => by == Chooser::Default,
            Record::Away { on: false, .. } => away.has_news() && !away.is_seen,
            Record::TurnEnd(_) => entry.agent.is_main() && away.is_away(),
            _ => false,
        };
        if is_due && self.session.caught_up {
            self.offer_account();
        }
    }

    pub fn offer_account(&mut self) {
        if self.has_free_hands() {
            self.show(View::Away);
        } else {
            self.tell("/away shows what happened while you were away.");
        }
    }

    /// Words on the time until Reins goes on by itself, and how long they hold.
    pub fn countdown(&self) -> Option<(String, Duration)> {
        let session = &self.session;
        let lapsing = session.cards.iter().filter_map(|it| Some((it.ask.lapses_from?, &it.ask)));
        let (since, ask) = lapsing.min_by_key(|(since, _)| *since)?;
        let end = clock::after(since.max(session.seen.unwrap_or(since)), session.info.patience?);
        let left = clock::between(clock::now(), end).as_millis().max(1);
        let (step, unit) = if left > 60_000 { (60_000, "min") } else { (1_000, "s") };
        let fate = match ask.question {
            Question::Plan | Question::Choice { .. } | Question::Check { .. } => "goes on alone",
            _ => "refuses",
        };
        let words = format!("{fate} in {} {unit}", left.div_ceil(step));
        Some((words, Duration::from_millis((left % step) as u64).max(Duration::from_millis(100))))
    }
}
