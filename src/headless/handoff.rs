//! One page from which somebody else can carry a session on. All of it is read from the journal.

use std::collections::{BTreeMap, BTreeSet};

use super::Narrator;
use crate::plan::{Plan, TaskState};
use crate::protocol::{
    AgentId, AttemptResult, AwayEvent, AwayEventKind, AwaySummary, CommandRun, DecidedBy, Entry,
    FileWrite, ObjectId, PlanAnswer, Record, RewindKind, SessionSummary, Status, TurnEnd,
    WriteKind, live_branch, on_live_branch,
};
use crate::text;
use crate::transcript::Report;

/// Lists are cut so that the handoff fits on a page.
const MAX_LIST_ITEMS: usize = 8;
const MAX_FILES: usize = 30;
const ITEM_COLUMNS: usize = 1_000;
const MAX_OUTPUT_LINES: usize = 6;

#[derive(Default)]
struct Summary {
    prompts: Vec<String>,
    plan: Option<Plan>,
    decisions: Vec<String>,
    absence: AwaySummary,
    notes: Vec<String>,
    changed: BTreeSet<String>,
    /// The latest run of each check, by command.
    checks: BTreeMap<String, Check>,
    tasks: BTreeMap<String, (TaskState, String)>,
    attempts: Vec<AttemptResult>,
    /// Attempts that have passed since the last adoption.
    adoptable: Vec<String>,
    last_reply: String,
    /// `None` in the middle of a turn.
    verdict: Option<TurnEnd>,
    tree: Option<ObjectId>,
    /// The sub-agents whose checks run in the user's folder.
    in_place_agents: Vec<AgentId>,
}

struct Check {
    run: CommandRun,
    /// Files have changed since the check ran.
    is_outdated: bool,
}

pub fn handoff(session: &SessionSummary, entries: &[Entry]) -> String {
    let mut summary = Summary::default();
    let (mut narrator, mut report) = (Narrator::default(), None::<Report>);
    for entry in live_branch(entries) {
        summary.apply(entry);
        narrator.skip(entry);
        if matches!(entry.record, Record::TurnEnd(_)) && entry.agent.is_main() {
            report = narrator.report().filter(|it| it.is_about_work()).cloned().or(report);
        } else if let (Record::Proved(proved), Some(report)) = (&entry.record, &mut report) {
            report.proved = proved.clone();
        }
    }
    // Pins hold for the whole session, and an undone prompt tells the reader what was tried.
    let (mut pins, mut undone_prompts) = (Vec::new(), Vec::new());
    for (entry, is_live) in entries.iter().zip(on_live_branch(entries)) {
        match &entry.record {
            Record::Pin { text } => pins.push(format!("Standing instruction: {text}")),
            Record::Prompt { text, .. } if !is_live && entry.agent.is_main() => {
                undone_prompts.push(format!("Undone: {text}"))
            }
            _ => {}
        }
    }
    let changed = text::some_of(
        &Vec::from_iter(summary.changed.iter().map(|path| format!("`{path}`"))),
        MAX_FILES,
    );
    let sections = [
        ("Goal", list(summary.goal())),
        ("The last report", report.as_ref().map(indented).unwrap_or_default()),
        ("Decisions", list([pins, summary.decisions.clone()].concat())),
        ("What changed", paragraphs([changed, summary.quoted_reply()]).trim().to_owned()),
        ("What is verified", list(summary.verified())),
        (
            "What failed",
            paragraphs([
                list([summary.failures(), undone_prompts].concat()),
                summary.failing_output(),
                summary.incidents(),
            ]),
        ),
        ("Notes", list(summary.notes.clone())),
        ("What is next", list(summary.next_steps(&session.id))),
    ];
    let section = |(title, body): (&str, String)| {
        format!("\n## {title}\n\n{}\n", if body.is_empty() { "Nothing." } else { &body })
    };
    let date = session.updated.strftime("%Y-%m-%d %H:%M UTC");
    format!(
        "# Handoff of session {}\n\nIn `{}`, as of {date}.\n{}",
        session.id,
        session.workspace.display(),
        sections.map(section).concat()
    )
}

impl Summary {
    fn apply(&mut self, entry @ Entry { agent, record, .. }: &Entry) {
        self.absence.apply(entry);
        match record {
            Record::Task { task, state, report, .. } => {
                self.tasks.insert(
                    task.clone(),
                    (*state, report.as_ref().map(|it| it.reason.clone()).unwrap_or_default()),
                );
            }
            Record::Subagents { members } => self.in_place_agents.extend(
                members.iter().filter(|it| it.role.works_in_place()).map(|it| it.agent.clone()),
            ),
            Record::Check(run) if agent.is_main() || self.in_place_agents.contains(agent) => {
                self.checks
                    .insert(run.command.clone(), Check { run: run.clone(), is_outdated: false });
            }
            _ if !agent.is_main() => {}
            Record::Prompt { text, .. } => {
                self.verdict = None;
                self.prompts.push(text.clone());
            }
            Record::PlanAnswered(PlanAnswer { approved: true, plan, .. }) => {
                (self.plan, self.tasks) = (plan.as_deref().cloned(), BTreeMap::new())
            }
            Record::Decision { question, answer, by } => {
                let who = if *by == DecidedBy::Default {
                    " (recommended, and confirmed by nobody)"
                } else {
                    ""
                };
                self.decisions.push(format!("{question} → {answer}{who}"));
            }
            Record::Note { text } => self.notes.push(text.clone()),
            Record::Notes { notes } => self.notes.clone_from(notes),
            Record::Reply(reply) if !reply.text.trim().is_empty() => {
                reply.text.trim().clone_into(&mut self.last_reply)
            }
            Record::Attempt(attempt) => {
                self.adoptable.extend(attempt.fault.is_none().then(|| attempt.attempt.to_string()));
                self.attempts.push((**attempt).clone());
            }
            Record::Wrote(writes) => {
                let is_work =
                    |it: &FileWrite| matches!(it.kind, WriteKind::Work | WriteKind::Doubtful);
                // An entry without files follows a merge.
                if writes.files.is_empty() || writes.files.iter().any(is_work) {
                    self.mark_checks_outdated();
                }
            }
            Record::Snapshot { tree } | Record::Checkpoint { tree } => self.set_tree(tree),
            Record::ChangeDecided(verdict) if !verdict.written.is_empty() => {
                self.decisions.push(format!("The user reverted {}", verdict.subject));
                self.mark_checks_outdated();
            }
            Record::Rewind(rewind) => {
                let is_adoption = rewind.kind == RewindKind::Adoption;
                if is_adoption {
                    self.adoptable.clear();
                }
                if is_adoption || !rewind.moves_conversation() {
                    self.decisions.push(rewind.words());
                }
                if let Some(notes) = &rewind.notes {
                    self.notes.clone_from(notes);
                }
                if !rewind.written.is_empty() {
                    self.mark_checks_outdated();
                }
                self.tree = None;
            }
            Record::TurnEnd(end) => {
                self.changed.extend(end.changed.iter().cloned());
                self.verdict = Some(end.clone());
            }
            _ => {}
        }
    }

    fn set_tree(&mut self, tree: &ObjectId) {
        if self.tree.replace(tree.clone()).is_some_and(|old| old != *tree) {
            self.mark_checks_outdated();
        }
    }

    fn mark_checks_outdated(&mut self) {
        for check in self.checks.values_mut() {
            check.is_outdated = true;
        }
    }

    fn failed_checks(&self) -> impl Iterator<Item = &CommandRun> {
        self.checks.values().map(|check| &check.run).filter(|run| !run.ok)
    }

    fn incidents(&self) -> String {
        // The main agent's own decisions have their section.
        let is_incident =
            |it: &&AwayEvent| it.kind != AwayEventKind::Decision || !it.agent.is_main();
        let incidents =
            list(self.absence.events.iter().filter(is_incident).map(AwayEvent::words).collect());
        if incidents.is_empty() { incidents } else { format!("Incidents:\n\n{incidents}") }
    }

    fn goal(&self) -> Vec<String> {
        let plan = self.plan.iter().map(|plan| format!("The approved plan: {}", plan.goal));
        self.prompts.iter().cloned().chain(plan).collect()
    }

    fn quoted_reply(&self) -> String {
        let quoted = text::clip(&self.last_reply, ITEM_COLUMNS)
            .lines()
            .map(|line| format!("\n> {line}"))
            .collect::<String>();
        if quoted.is_empty() {
            quoted
        } else {
            format!("The agent's last reply (unverified):\n{quoted}")
        }
    }

    fn verified(&self) -> Vec<String> {
        let line = |Check { run, is_outdated }: &Check| {
            if *is_outdated {
                format!("`{}` passed, but files have changed since", run.command)
            } else {
                format!("`{}` passed on the files as the session left them", run.command)
            }
        };
        self.checks.values().filter(|check| check.run.ok).map(line).collect()
    }

    fn failures(&self) -> Vec<String> {
        let checks = self.failed_checks().map(|run| format!("`{}` ({})", run.command, run.summary));
        let tasks = self.plan.iter().flat_map(|plan| &plan.tasks).filter_map(|task| {
            match self.tasks.get(&task.id)? {
                (TaskState::Failed | TaskState::Blocked, reason) => {
                    Some(format!("Task {}: {reason}", task.id))
                }
                _ => None,
            }
        });
        let attempts = self.attempts.iter().filter_map(|attempt| {
            Some(format!("{} {}: {}", attempt.attempt, attempt.way.approach, attempt.objection()?))
        });
        checks.chain(tasks).chain(attempts).collect()
    }

    fn failing_output(&self) -> String {
        let Some(run) = self.failed_checks().find(|run| !run.output.trim().is_empty()) else {
            return String::new();
        };
        let lines: Vec<_> = run.output.trim().lines().collect();
        let end = lines[lines.len().saturating_sub(MAX_OUTPUT_LINES)..]
            .iter()
            .map(|line| format!("\n    {}", text::fit(line, 160)));
        format!("`{}` ended with:\n{}", run.command, end.collect::<String>())
    }

    fn next_steps(&self, id: &str) -> Vec<String> {
        let is_open = |id: &String| {
            self.tasks
                .get(id)
                .map_or(!self.tasks.is_empty(), |(state, _)| *state != TaskState::Accepted)
        };
        let open = self.plan.iter().flat_map(|plan| &plan.tasks).filter(|task| is_open(&task.id));
        let open: Vec<_> = open.map(|task| format!("Do task {}", task.describe())).collect();
        let is_current = !self.checks.is_empty()
            && self.checks.values().all(|check| check.run.ok && !check.is_outdated);
        let step = match self.verdict.as_ref().map(|end| (end.status, &end.reason)) {
            None if self.prompts.is_empty() => "Nothing has been asked yet".to_owned(),
            None | Some((Status::Interrupted, _)) => {
                "The last request was cut short. Look at the files, and finish it".to_owned()
            }
            Some((Status::Failed, reason)) => format!("Fix this: {reason}"),
            Some((Status::Blocked | Status::Limit | Status::Error, reason)) => {
                format!("The last request is not finished: {reason}")
            }
            Some((Status::Planned, _)) => "A plan waits for its answer".to_owned(),
            Some((Status::Verified | Status::Unchanged | Status::Unverified, _))
                if is_current || self.changed.is_empty() =>
            {
                "No request is open".to_owned()
            }
            Some((Status::Verified | Status::Unchanged | Status::Unverified, _)) => {
                "No check has passed on the files as they are. Run one".to_owned()
            }
        };
        let adoptable = (!self.adoptable.is_empty())
            .then(|| format!("The Timeline view can adopt {}", text::some_of(&self.adoptable, 4)));
        [
            vec![step],
            open,
            Vec::from_iter(adoptable),
            vec![format!("`reins resume {id}` continues with the whole history")],
        ]
        .concat()
    }
}

/// The report as a block of code, which no text in it can end.
fn indented(report: &Report) -> String {
    let text = report.to_text();
    let line = |line: &str| format!("    {line}").trim_end().to_owned();
    text.trim_start_matches('\n').lines().map(line).collect::<Vec<_>>().join("\n")
}

fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}

/// A Markdown list of the first item and as many of the latest as fit.
fn list(items: Vec<String>) -> String {
    let left_out = items.len().saturating_sub(MAX_LIST_ITEMS);
    let mut lines: Vec<_> =
        items.iter().map(|item| format!("- {}", text::fit_whole(item, ITEM_COLUMNS))).collect();
    if left_out > 0 {
        lines.splice(1..=left_out, [format!("- … and {left_out} more, which `reins log` has")]);
    }
    lines.join("\n")
}
