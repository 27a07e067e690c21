//! The part of a context that outlives every summary, word for word.

use std::collections::BTreeMap;

use super::tokens;
use crate::protocol::{PlanAnswer, Record, Status, TodoList, Topic};
use crate::text;

#[derive(Clone, Default)]
pub struct PinnedContext {
    /// The pins that the model has been given.
    pub pins: Vec<String>,
    /// Instruction files that came after the system prompt, by path.
    instructions: BTreeMap<String, String>,
    plan_mode: Option<String>,
    /// The checks, if they have changed since the system prompt.
    checks: Option<String>,
    /// The date and the state of git, likewise.
    situation: Option<String>,
    proposed_plan: Option<String>,
    approved_plan: Option<String>,
    pub decisions: Vec<String>,
    objections: Vec<String>,
    /// The latest summary that the model wrote.
    pub summary: Option<String>,
    earlier: Vec<String>,
    /// The user's messages of the turns that have stopped short, since the last one that didn't.
    unfinished: Vec<String>,
    /// The user's messages of the turn under way, and of the blocked turns just before it.
    pub open: Vec<String>,
    /// The failures of CI and the review comments that the turn under way is about.
    feedback: Vec<String>,
    pub notes: Vec<String>,
    /// True if the notes differ from what the model has written or been told.
    pub are_notes_news: bool,
    pub todo: TodoList,
}

impl PinnedContext {
    pub fn apply(&mut self, record: &Record, is_main: bool) {
        self.todo.apply(record);
        if matches!(record, Record::TurnEnd(_)) {
            self.feedback.clear();
        }
        match record {
            Record::Prompt { text, .. } => self.open.push(text.clone()),
            Record::Briefing { topic, text } => match topic {
                Topic::Notes => self.are_notes_news = false,
                Topic::Pin => self.pins.push(text.clone()),
                Topic::Situation { .. } => self.situation = Some(text.clone()),
                Topic::Instructions { path, .. } | Topic::InstructionsRemoved { path } => {
                    self.instructions.insert(path.clone(), text.clone());
                }
                Topic::Feedback | Topic::FeedbackRules => self.feedback.push(text.clone()),
                Topic::Checks { .. } => self.checks = Some(text.clone()),
                Topic::PlanMode { on } => self.plan_mode = on.then(|| text.clone()),
                Topic::FailedChecks
                | Topic::Correction
                | Topic::Plan
                | Topic::Reverts { .. }
                | Topic::Rejection { .. }
                | Topic::ShortCut { .. }
                | Topic::Handover
                | Topic::Reports
                | Topic::SecondOpinion
                | Topic::Jobs | Topic::Moved
                | Topic::Hook
                | Topic::Rewind => {}
            },
            Record::Plan { plan, .. } => self.proposed_plan = serde_json::to_string(plan).ok(),
            Record::PlanAnswered(PlanAnswer { approved: true, plan, .. }) => {
                let amended = plan.as_ref().map(|plan| plan.to_compact_json().to_string());
                self.approved_plan = amended.or(self.proposed_plan.take());
                self.plan_mode = None;
            }
            Record::PlanAnswered(answer) => self.objections.extend_from_slice(&answer.objections),
            Record::Decision { question, answer, .. } => {
                self.decisions.push(format!("{question} → {answer}"))
            }
            Record::Note { text } => self.notes.push(text.clone()),
            Record::Notes { notes } => self.replace_notes(notes),
            Record::Rewind(rewind) => {
                if let Some(notes) = &rewind.notes {
                    self.replace_notes(notes);
                }
                if rewind.moves_conversation() {
                    self.unfinished.append(&mut self.open);
                }
            }
            Record::Compacted { summary, .. } => self.summary = Some(summary.clone()),
            // The request stays open, since an answer means nothing without it.
            Record::TurnEnd(end) if end.status == Status::Blocked => self.open.push(format!(
                "[The work was blocked: {} The next message may answer that, or ask for something else.]",
                end.reason
            )),
            // A sub-agent's brief, with the user's words in it, stays open however often it is resumed.
            Record::TurnEnd(_) if !is_main => {}
            Record::TurnEnd(end) => {
                self.unfinished.append(&mut self.open);
                if end.status.settles_work() || end.status == Status::Planned {
                    self.earlier.append(&mut self.unfinished);
                }
                // A finished plan is dropped, or the model would carry it out again.
                if end.status == Status::Verified {
                    self.approved_plan = None;
                    self.decisions.clear();
                    self.objections.clear();
                }
            }
            _ => {}
        }
    }

    fn replace_notes(&mut self, notes: &[String]) {
        self.are_notes_news |= self.notes != notes;
        self.notes = notes.to_vec();
    }

    /// The message that stands for the conversation so far. Past messages get `room` tokens, and
    /// unfinished ones twice that.
    pub fn with_summary(&self, summary: &str, room: usize) -> String {
        self.message("The conversation so far was summarised to make room.", summary, room)
    }

    pub fn for_fresh_start(&self, room: usize) -> String {
        self.message(
            "This is a fresh context. The user has approved the plan below: carry it out now.",
            "",
            room,
        )
    }

    fn message(&self, lead: &str, summary: &str, room: usize) -> String {
        let section = |title: &str, parts: Vec<&str>| {
            (!parts.is_empty()).then(|| format!("## {title}\n{}", parts.join("\n\n")))
        };
        fn all<'a>(texts: impl IntoIterator<Item = &'a String>) -> Vec<&'a str> {
            texts.into_iter().map(String::as_str).collect()
        }
        let open = section("The open request, which you are working on", all(&self.open));
        let share = tokens::to_bytes(2 * room) / self.unfinished.len().max(1);
        let unfinished: Vec<_> =
            self.unfinished.iter().map(|request| text::clip(request, share)).collect();
        let feedback: Vec<_> =
            self.feedback.iter().map(|it| text::clip(it, tokens::to_bytes(room))).collect();
        let todo = self.todo.current().map(|_| self.todo.to_text());
        let sections = [
            Some(format!("{lead} Read a file again before you change it.")),
            section(
                "Standing instructions",
                all(self
                    .pins
                    .iter()
                    .chain(self.instructions.values())
                    .chain(&self.checks)
                    .chain(&self.plan_mode)),
            ),
            section(
                "The user's past messages. They were answered: don't do them again, but keep to any rule in them",
                self.earlier_within(room),
            ),
            section(
                "Requests whose work stopped short. Take one up only if the user asks you to go on",
                unfinished.iter().map(AsRef::as_ref).collect(),
            ),
            section("Where you stood at the last update", all(&self.situation)),
            section("The approved plan", all(&self.approved_plan)),
            section(
                "The user's objections to earlier plans, which are binding",
                all(&self.objections),
            ),
            section("Decisions, which are binding", all(&self.decisions)),
            section("From the pull request", all(&feedback)),
            section("Your notes", all(&self.notes)),
            section("Your to-do list", all(&todo)),
            section("Summary", Vec::from_iter((!summary.is_empty()).then_some(summary))),
            open.or_else(|| {
                Some("No request is open. Wait for the user's next message.".to_owned())
            }),
        ];
        format!(
            "<reins>\n{}\n</reins>",
            sections.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
        )
    }

    /// The user's first message, which often sets the rules, and as many of the latest as fit.
    fn earlier_within(&self, mut room: usize) -> Vec<&str> {
        let mut fits = |text: &&String| {
            let size = tokens::of_text(text) + 1;
            let fits = size <= room;
            if fits {
                room -= size;
            }
            fits
        };
        let first = self.earlier.first().filter(&mut fits);
        let latest: Vec<_> = self.earlier.iter().skip(1).rev().filter(&mut fits).collect();
        first.into_iter().chain(latest.into_iter().rev()).map(String::as_str).collect()
    }
}
