//! Decides what each event prints, where, and with which exit code the run ends.

use serde_json::{Value, json};

use super::json::{self, json_line};
use super::output::Stream;
use super::{Format, Narrator, exit};
use crate::protocol::{
    Absence, Activity, Entry, Event, Layer, Problem, Record, Status, Stop, Tally, Topic, TurnEnd,
};

#[derive(Default)]
pub struct Report {
    format: Format,
    /// What is yet to be printed.
    pub pending: Vec<(Stream, String)>,
    narrator: Narrator,
    tally: Tally,
    absence: Absence,
    /// The events that replay a resumed session are over.
    live: bool,
    /// Words that are the final answer unless more work follows them.
    answer: String,
    /// The output limit cut `answer` short, so the next reply continues it.
    answer_cut: bool,
    failed_layer: Option<Layer>,
}

impl Report {
    pub fn new(format: Format) -> Self {
        Self { format, ..Self::default() }
    }

    /// The exit code, if this event ends the run.
    pub fn event(&mut self, event: Event) -> Option<u8> {
        match event {
            Event::Opened(info) => {
                self.json(|| vec![json::session(&info)]);
                info.warnings.iter().for_each(|warning| self.notice(warning));
            }
            Event::CaughtUp => self.live = true,
            Event::Recorded(entry) if self.live => return self.entry(&entry),
            Event::Activity { activity: Activity::Retrying { reason, .. }, .. } => {
                self.notice(&format!("{reason}. Trying again."));
            }
            Event::Failed(problem) => return Some(self.abort(&problem)),
            _ => {}
        }
        None
    }

    pub fn abort(&mut self, problem: &Problem) -> u8 {
        let (end, tally) = (TurnEnd::new(Status::Error, String::new()), self.tally);
        self.json(|| vec![json::error(problem), json::result(&end, &tally)]);
        self.pending.push((Stream::Err, format!("reins: {problem}\n")));
        exit::of_abort(problem.layer)
    }

    fn entry(&mut self, entry: &Entry) -> Option<u8> {
        self.json(|| json::of_entry(entry));
        self.absence.apply(entry);
        let told = self.narrator.tell(entry);
        if let Some(reply) = entry.record.reply() {
            self.tally.add(reply);
        }
        let holds_answer = self.format == Format::Answer;
        match &entry.record {
            _ if !entry.agent.is_main() => self.progress(told),
            Record::Reply(reply) => {
                let is_answer = holds_answer && reply.calls.is_empty();
                if !(is_answer && self.answer_cut) {
                    self.demote_answer();
                }
                self.answer_cut = reply.stop == Stop::Length;
                if is_answer { self.answer += &told } else { self.progress(told) }
            }
            Record::Plan { .. }
            | Record::Briefing { topic: Topic::Reports | Topic::Opinion, .. }
                if holds_answer =>
            {
                self.answer = told
            }
            Record::Prompt { .. } if holds_answer => {}
            Record::PlanAnswered { .. } => self.demote_answer(),
            Record::Error(problem) => {
                self.failed_layer = Some(problem.layer);
                self.progress(told);
            }
            Record::TurnEnd(end) => return Some(self.finish(end, told)),
            _ => self.progress(told),
        }
        None
    }

    fn demote_answer(&mut self) {
        let superseded = std::mem::take(&mut self.answer);
        self.progress(superseded);
    }

    fn finish(&mut self, end: &TurnEnd, verdict: String) -> u8 {
        self.pending.push((Stream::Out, std::mem::take(&mut self.answer)));
        let happenings = &self.absence.happenings;
        let mut result = json::result(end, &self.tally);
        result["unattended"] = json!(happenings);
        let listed: String = happenings.iter().map(|it| format!("  {}\n", it.words())).collect();
        if !listed.is_empty() {
            self.progress(format!("With nobody there:\n{listed}"));
        }
        self.progress(verdict);
        self.json(|| vec![result]);
        exit::of_turn(end.status, self.failed_layer)
    }

    fn notice(&mut self, text: &str) {
        self.json(|| vec![json::notice(text)]);
        self.progress(format!("! {text}\n"));
    }

    fn progress(&mut self, text: String) {
        match self.format {
            Format::Answer => self.pending.push((Stream::Err, text)),
            Format::Story => self.pending.push((Stream::Out, text)),
            Format::Json => {}
        }
    }

    fn json(&mut self, events: impl FnOnce() -> Vec<Value>) {
        if self.format == Format::Json {
            self.pending.push((Stream::Out, events().iter().map(json_line).collect()));
        }
    }
}
