//! The front end without a screen: one prompt in, text or JSON events out.

mod json;
mod narrator;

use std::io::{self, Write};

pub use narrator::Narrator;

use crate::protocol::{
    Activity, AgentId, Command, Entry, Event, Layer, Link, Problem, Record, Status, Tally, TurnEnd,
};
use crate::signals::{self, Signals};
use crate::text::{is_unprintable, printable};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// The final answer on stdout, progress on stderr.
    Answer,
    /// The whole story on stdout.
    Story,
    Json,
}

/// Runs one turn, and returns the exit code.
pub async fn run(link: &mut Link, prompt: String, format: Format) -> u8 {
    let mut report = Report::new(format);
    let agent = AgentId::main();
    let mut signals = Signals::listen(&signals::ENDING);
    link.send(Command::Prompt { agent: agent.clone(), text: prompt });
    let mut live = false;
    loop {
        let event = tokio::select! {
            event = link.events.recv() => event,
            _ = signals.next() => {
                link.send(Command::Interrupt { agent: agent.clone() });
                continue;
            }
        };
        match event {
            Some(Event::Opened(info)) => {
                report.json(|| vec![json::session(&info)]);
                info.warnings.iter().for_each(|warning| report.notice(warning));
            }
            Some(Event::CaughtUp) => live = true,
            Some(Event::Recorded(entry)) if live => {
                if let Some(code) = report.entry(&entry) {
                    return code;
                }
            }
            Some(Event::Activity { activity: Activity::Retrying { reason, .. }, .. }) => {
                report.notice(&format!("{reason}. Trying again."));
            }
            Some(Event::Failed(problem)) => return report.abort(&problem),
            None => return report.abort(&Problem::engine_lost()),
            Some(_) => {}
        }
        // Nobody reads what the work is for any more.
        if report.closed {
            link.send(Command::Interrupt { agent: agent.clone() });
        }
    }
}

/// Reports a failure that came before any session, and returns the exit code.
pub fn abort(problem: &Problem, format: Format) -> u8 {
    Report::new(format).abort(problem)
}

struct Report {
    format: Format,
    narrator: Narrator,
    tally: Tally,
    /// Words that are the final answer unless more work follows them.
    answer: Option<String>,
    failed_layer: Option<Layer>,
    closed: bool,
}

impl Report {
    fn new(format: Format) -> Self {
        let (narrator, tally) = (Narrator::default(), Tally::default());
        Self { format, narrator, tally, answer: None, failed_layer: None, closed: false }
    }

    /// The exit code, if this entry ends the turn.
    fn entry(&mut self, entry: &Entry) -> Option<u8> {
        self.json(|| json::of_entry(entry));
        let told = self.narrator.tell(&entry.record);
        let is_answer = match &entry.record {
            Record::Reply(reply) => {
                self.tally.add(reply);
                reply.calls.is_empty()
            }
            Record::Plan { .. } => true,
            Record::Error(problem) => {
                self.failed_layer = Some(problem.layer);
                false
            }
            Record::TurnEnd(end) => return Some(self.finish(end, &told)),
            _ => false,
        };
        if matches!(
            entry.record,
            Record::Reply(_) | Record::Briefing { .. } | Record::PlanAnswered { .. }
        ) && let Some(superseded) = self.answer.take()
        {
            self.progress(&superseded);
        }
        match self.format {
            Format::Answer if is_answer => self.answer = Some(told),
            Format::Answer if matches!(entry.record, Record::Prompt { .. }) => {}
            Format::Answer | Format::Story | Format::Json => self.progress(&told),
        }
        None
    }

    fn finish(&mut self, end: &TurnEnd, verdict: &str) -> u8 {
        if let Some(answer) = self.answer.take() {
            self.write(&mut io::stdout(), &answer);
        }
        self.progress(verdict);
        let tally = self.tally;
        self.json(|| vec![json::result(end, &tally)]);
        match (end.status, self.failed_layer) {
            (Status::Verified | Status::Unverified | Status::Planned, _) => 0,
            (Status::Failed, _) => 3,
            (Status::Limit, _) => 5,
            (Status::Interrupted, _) => 130,
            (Status::Error, Some(Layer::State | Layer::Command) | None) => 1,
            (Status::Error, Some(_)) => 4,
        }
    }

    fn abort(&mut self, problem: &Problem) -> u8 {
        let tally = self.tally;
        let end = TurnEnd::new(Status::Error, String::new());
        self.json(|| vec![json::error(problem), json::result(&end, &tally)]);
        self.write(&mut io::stderr(), &format!("reins: {problem}\n"));
        if problem.layer == Layer::Config { 2 } else { 1 }
    }

    fn notice(&mut self, text: &str) {
        self.json(|| vec![json::notice(text)]);
        self.progress(&format!("! {text}\n"));
    }

    fn progress(&mut self, text: &str) {
        match self.format {
            Format::Answer => self.write(&mut io::stderr(), text),
            Format::Story => self.write(&mut io::stdout(), text),
            Format::Json => {}
        }
    }

    fn json(&mut self, events: impl FnOnce() -> Vec<serde_json::Value>) {
        if self.format == Format::Json {
            let lines: String = events().iter().map(json_line).collect();
            self.write(&mut io::stdout(), &lines);
        }
    }

    fn write(&mut self, stream: &mut impl Write, text: &str) {
        self.closed |= stream.write_all(printable(text).as_bytes()).is_err();
    }
}

/// One line of JSON that is also safe on a terminal: what `printable` would alter is escaped.
pub fn json_line(value: &serde_json::Value) -> String {
    let mut line = String::new();
    for c in value.to_string().chars() {
        match is_unprintable(c) {
            true => line.push_str(&format!("\\u{:04x}", u32::from(c))),
            false => line.push(c),
        }
    }
    line + "\n"
}
