//! Decides what each event prints, where, and with which exit code the run ends.

use serde_json::{Value, json};

use super::json::{self, json_line};
use super::output::Stream;
use super::{Format, Narrator, exit};
use crate::protocol::{
    Activity, AwaySummary, Command, Entry, Event, Layer, Problem, ProveBase, ProveReport, Record,
    Status, StopReason, Topic, TurnEnd, UsageTotal,
};

#[derive(Default)]
pub struct Reporter {
    format: Format,
    pending: Vec<(Stream, String)>,
    narrator: Narrator,
    usage_total: UsageTotal,
    absence: AwaySummary,
    /// False while a resumed session's earlier entries are replayed.
    is_caught_up: bool,
    /// The latest reply, which is the final answer unless more work follows.
    answer: String,
    /// The output limit cut `answer` short, so the next reply continues it.
    is_answer_truncated: bool,
    failed_layer: Option<Layer>,
    /// True for `--prove`.
    proves: bool,
    /// True if the run ends only with the work on a pull request.
    awaits_pull_request: bool,
    /// What `prove` has found for that pull request.
    proved: ProveReport,
    /// The address of a pull request that has been printed.
    address: Option<String>,
    /// The turn's end, which is held back while its functions are tried or its work is published.
    held_end: Option<Entry>,
    commands: Vec<Command>,
}

impl Reporter {
    pub fn new(format: Format) -> Self {
        Self { format, ..Self::default() }
    }

    /// Has the changed functions tried before the verdict is printed, if `proves`.
    pub fn proving(self, proves: bool) -> Self {
        Self { proves, ..self }
    }

    pub fn awaiting_pull_request(self, awaits_pull_request: bool) -> Self {
        Self { awaits_pull_request, proves: self.proves && !awaits_pull_request, ..self }
    }

    pub fn take_commands(&mut self) -> Vec<Command> {
        std::mem::take(&mut self.commands)
    }

    /// Ends the run with the verdict that was held back, if there is one.
    pub fn release(&mut self, proved: ProveReport) -> Option<u8> {
        let entry = self.held_end.take()?;
        let Record::TurnEnd(end) = &entry.record else { return None };
        let text = self.narrator.tell_with(&entry, proved);
        Some(self.finish(end, text))
    }

    pub fn take_output(&mut self) -> Vec<(Stream, String)> {
        std::mem::take(&mut self.pending)
    }

    /// Returns the exit code, if this event ends the run.
    pub fn on_event(&mut self, event: Event) -> Option<u8> {
        match event {
            Event::Opened(info) => {
                self.json(|| vec![json::session(&info)]);
                info.warnings.iter().for_each(|warning| self.notice(warning));
            }
            Event::CaughtUp => self.is_caught_up = true,
            Event::Recorded(entry) if self.is_caught_up => return self.on_entry(&entry),
            Event::Recorded(entry) => self.narrator.skip(&entry),
            Event::Activity { activity: Activity::Retrying { reason, .. }, .. } => {
                self.notice(&format!("{reason}. Trying again."));
            }
            Event::PullRequestEnded { stop } if self.awaits_pull_request => {
                return Some(self.end_pull_request(stop));
            }
            Event::Proved(proved) if self.awaits_pull_request => self.proved = proved,
            Event::Failed(problem) if self.awaits_pull_request => {
                return Some(self.abort(&problem));
            }
            // The engine takes the command only once the turn's job has ended.
            Event::Activity { agent, activity: Activity::Idle }
                if agent.is_main() && self.proves && self.held_end.is_some() =>
            {
                self.progress("· Trying the changed functions\n".into());
                self.commands.push(Command::Prove { base: ProveBase::Session, max_time: None });
            }
            Event::Proved(proved) if proved.pending() == 0 => return self.release(proved),
            Event::Failed(problem) if self.held_end.is_some() => {
                self.notice(&format!(
                    "No function was tried: {}. {}",
                    problem.message, problem.hint
                ));
                return self.release(ProveReport::default());
            }
            Event::Failed(problem) => return Some(self.abort(&problem)),
            _ => {}
        }
        None
    }

    /// A turn that went wrong says more than the pull request that it held up.
    fn end_pull_request(&mut self, stop: Option<Status>) -> u8 {
        let proved = std::mem::take(&mut self.proved);
        let of_turn = self.release(proved).unwrap_or_else(|| {
            let verdict = self.narrator.report().map(|report| report.end.clone());
            let end = verdict.filter(|_| stop.is_none());
            let end =
                end.unwrap_or(TurnEnd::new(stop.unwrap_or(Status::Unverified), String::new()));
            let result = json::result(&end, &self.usage_total);
            self.json(|| vec![result]);
            exit::FINISHED
        });
        match stop.filter(|_| of_turn == exit::FINISHED) {
            Some(stop) => exit::of_turn(&TurnEnd::new(stop, String::new()), None),
            None => of_turn,
        }
    }

    pub fn abort(&mut self, problem: &Problem) -> u8 {
        let (end, usage_total) = (TurnEnd::new(Status::Error, String::new()), self.usage_total);
        self.json(|| vec![json::error(problem), json::result(&end, &usage_total)]);
        self.pending.push((Stream::Err, format!("reins: {problem}\n")));
        exit::of_abort(problem.layer)
    }

    fn on_entry(&mut self, entry: &Entry) -> Option<u8> {
        self.json(|| json::entry_events(entry));
        self.absence.apply(entry);
        // Only the last turn of a watch is the run's result.
        let begins_turn =
            matches!(entry.record, Record::Prompt { .. } | Record::Check(_) | Record::TurnEnd(_));
        if let Some(earlier) = self.held_end.take_if(|_| begins_turn && entry.agent.is_main()) {
            self.demote_answer();
            let text = self.narrator.tell(&earlier);
            self.progress(text);
        }
        if let Record::TurnEnd(end) = &entry.record
            && entry.agent.is_main()
            && (self.awaits_pull_request || self.proves && end.status.settles_work())
        {
            self.held_end = Some(entry.clone());
            return None;
        }
        let text = self.narrator.tell(entry);
        if let Some(reply) = entry.record.reply() {
            self.usage_total.add(reply);
        }
        let separates_answer = self.format == Format::Answer;
        match &entry.record {
            _ if !entry.agent.is_main() => self.progress(text),
            Record::Reply(reply) => {
                let is_answer = separates_answer && reply.calls.is_empty();
                if !(is_answer && self.is_answer_truncated) {
                    self.demote_answer();
                }
                self.is_answer_truncated = reply.stop == StopReason::Length;
                // The text for an empty reply is Reins' note about it, and no answer.
                let has_text = !reply.text.trim().is_empty();
                if is_answer && has_text { self.answer += &text } else { self.progress(text) }
            }
            Record::Plan { .. }
            | Record::Briefing { topic: Topic::Reports | Topic::SecondOpinion, .. }
                if separates_answer =>
            {
                self.answer = text
            }
            Record::Prompt { .. } if separates_answer => {}
            Record::PullRequest(pull_request) if separates_answer => {
                self.progress(text);
                // A script gets the address, once.
                if let Some(url) =
                    pull_request.url.as_ref().filter(|it| self.address.as_ref() != Some(it))
                {
                    self.pending.push((Stream::Out, format!("{url}\n")));
                    self.address = Some(url.clone());
                }
            }
            Record::PlanAnswered { .. } => self.demote_answer(),
            Record::Error(problem) => {
                self.failed_layer = Some(problem.layer);
                self.progress(text);
            }
            Record::TurnEnd(end) => return Some(self.finish(end, text)),
            _ => self.progress(text),
        }
        None
    }

    /// Prints the held answer as progress, since more work has followed it.
    fn demote_answer(&mut self) {
        let superseded = std::mem::take(&mut self.answer);
        self.progress(superseded);
    }

    fn finish(&mut self, end: &TurnEnd, verdict: String) -> u8 {
        self.pending.push((Stream::Out, std::mem::take(&mut self.answer)));
        let events = &self.absence.events;
        let mut result = json::result(end, &self.usage_total);
        result["unattended"] = json!(events);
        result["report"] = json!(self.narrator.report().map(json::report));
        let listed: String = events.iter().map(|it| format!("  {}\n", it.words())).collect();
        if !listed.is_empty() {
            self.progress(format!("While unattended:\n{listed}"));
        }
        self.progress(verdict);
        self.json(|| vec![result]);
        exit::of_turn(end, self.failed_layer)
    }

    fn notice(&mut self, text: &str) {
        self.json(|| vec![json::notice(text)]);
        self.progress(format!("! {text}\n"));
    }

    fn progress(&mut self, text: String) {
        match self.format {
            Format::Answer => self.pending.push((Stream::Err, text)),
            Format::Transcript => self.pending.push((Stream::Out, text)),
            Format::Json => {}
        }
    }

    fn json(&mut self, events: impl FnOnce() -> Vec<Value>) {
        if self.format == Format::Json {
            self.pending.push((Stream::Out, events().iter().map(json_line).collect()));
        }
    }
}
