//! What rewinds, attempts and notes do to the workbench outside the Timeline view.

use std::mem::take;

use super::{App, Effect, Subject};
use crate::protocol::{
    Command, Entry, MOST_ATTEMPTS, Measure, Quest, Record, TimelineCommand, Way,
};
use crate::tui::views::View;

const USUAL_ATTEMPTS: usize = 3;
const NOTES_HEADING: &str = "# An empty line parts one note from the next.";
pub const TRY_USAGE: &str = "/try [COUNT] TASK [| one way | @provider/model another]";

impl App {
    /// For the main agent's entries.
    pub fn follow_timeline(&mut self, entry: &Entry) {
        let is_free = self.has_free_hands() && self.session.caught_up;
        let session = &mut self.session;
        session.timeline.list_due = true;
        match &entry.record {
            Record::Prompt { .. } => session.has_fresh_attempts = false,
            Record::Trial(trial) => {
                session.attempts.insert(trial.attempt.to_string(), entry.id);
                session.has_fresh_attempts = true;
            }
            Record::TurnEnd(_) if take(&mut session.has_fresh_attempts) && is_free => {
                session.view = View::Timeline
            }
            Record::Rewind(rewind) if session.caught_up => {
                session.timeline.follow();
                session.refused_notes = None;
                (session.has_fresh_attempts, session.changes.list_due) = (false, true);
                if session.view == View::Timeline {
                    session.returned_prompt.clone_from(&rewind.prompt);
                    self.tell(rewind.remarks.first().cloned().unwrap_or_else(|| rewind.words()));
                }
            }
            _ => {}
        }
    }

    /// A prompt that was taken back is there to be changed, unless the user has begun another.
    pub fn return_prompt(&mut self) {
        let is_in_sight = self.session.view != View::Timeline;
        if let Some(prompt) = self.session.returned_prompt.take_if(|_| is_in_sight)
            && self.composer.is_empty()
        {
            self.composer.set(prompt);
        }
    }

    /// Shows these entries in place of all so far. What was spent on other branches stays spent.
    pub fn retell(&mut self, entries: Vec<Entry>) {
        let session = &mut self.session;
        (session.transcript, session.plan, session.agents) = Default::default();
        let (view, mode, model) = (session.view, session.info.mode, session.chosen_model.clone());
        let caught_up = take(&mut session.caught_up);
        let (tally, queued, away) =
            (take(&mut session.tally), take(&mut session.queued), take(&mut session.away));
        entries.into_iter().for_each(|entry| self.on_entry(entry));
        let session = &mut self.session;
        (session.view, session.info.mode, session.chosen_model) = (view, mode, model);
        let context = std::mem::replace(&mut session.tally, tally).context;
        session.tally.context = context;
        (session.caught_up, session.queued, session.away) = (caught_up, queued, away);
    }

    /// Returns what is wrong with `argument`, if anything is.
    pub fn try_ways(&mut self, argument: &str) -> Result<(), String> {
        if self.session.busy_since.is_some() {
            return Err("The agent is working. Wait, or interrupt it with esc.".into());
        }
        let (from, argument) = match argument.strip_prefix("from ").map(first_word) {
            Some((name, rest)) if name.starts_with("attempt-") => {
                let from = self.session.attempts.get(name).ok_or(format!("There is no {name}."))?;
                (Some(*from), rest)
            }
            _ => (None, argument),
        };
        let (first, rest) = first_word(argument);
        let count = first.parse::<usize>().ok();
        let mut parts = if count.is_some() { rest } else { argument }.split(" | ");
        let brief = parts.next().unwrap_or_default().trim().to_owned();
        let ways: Vec<Way> = parts.filter_map(|way| way.parse().ok()).collect();
        let count = count.unwrap_or(if ways.is_empty() { USUAL_ATTEMPTS } else { ways.len() });
        if brief.is_empty() {
            return Err(TRY_USAGE.into());
        } else if !(1..=MOST_ATTEMPTS).contains(&count) {
            return Err(format!("Ask for 1 to {MOST_ATTEMPTS} attempts."));
        }
        let quest = Quest { ways: Way::spread(ways, Some(count)), from, in_rounds: false };
        self.session.transcript.follow();
        self.send(Command::Timeline(TimelineCommand::Explore { brief, quest }));
        Ok(())
    }

    pub fn set_measure(&mut self, command: &str, maximize: bool) {
        let measure = (command != "off").then(|| Measure { command: command.to_owned(), maximize });
        self.send(Command::Timeline(TimelineCommand::SetMeasure(measure)));
    }

    /// After a `refusal`, the user's own text comes back to be mended.
    pub fn edit_notes(&mut self, notes: &[String], refusal: Option<String>) {
        if let Some(why) = refusal {
            self.warn(format!("{why} /notes opens your text again."));
            self.session.refused_notes = Some(notes.to_vec());
            return;
        }
        let notes = self.session.refused_notes.take().unwrap_or_else(|| notes.to_vec());
        let text = format!("{NOTES_HEADING}\n\n{}\n", notes.join("\n\n"));
        self.cause(Effect::Edit { name: "notes.md".into(), text, subject: Subject::Notes });
    }

    pub fn save_notes(&mut self, text: &str) {
        let lines: Vec<_> = text.lines().filter(|line| *line != NOTES_HEADING).collect();
        let notes = lines.split(|line| line.trim().is_empty()).filter(|note| !note.is_empty());
        self.send(Command::Timeline(TimelineCommand::SetNotes(
            notes.map(|note| note.join("\n")).collect(),
        )));
    }
}

fn first_word(text: &str) -> (&str, &str) {
    text.split_once(char::is_whitespace)
        .map_or((text, ""), |(word, rest)| (word, rest.trim_start()))
}
