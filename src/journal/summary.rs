//! A session's row in the list, as a fold over its journal.
//!
//! `summary.json` beside the journal keeps the fold and how far it has read, so a list reads only
//! the entries that are new. The file may be deleted.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::Path;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::format::Header;
use crate::config::{Home, SessionWorktree, open_regular, read_regular, write_atomically};
use crate::plan::TaskState;
use crate::protocol::{
    Entry, Record, Role, SessionSummary, Status, TakenBack, TurnEnd, WorktreeState,
};
use crate::{clock, text};

/// Raise this when the fold changes, so that the saved ones are made anew.
const VERSION: u32 = 2;
const TITLE_COLUMNS: usize = 100;
const MAX_BYTES: u64 = 1_000_000;
/// The rest of a longer line is skipped.
const MAX_LINE_BYTES: u64 = 50_000_000;
/// The types of entry that the fold reads. Parsing the others would take most of the time.
#[rustfmt::skip]
const TYPES: [&str; 13] = [
    "prompt", "shell", "verdict", "named", "branch", "session_worktree", "plan", "crew", "task",
    "rewind", "turn_end", "pull_request", "verdict_undone",
];
const PAID_TYPES: [&str; 2] = ["reply", "summary"];

#[derive(Default, Serialize, Deserialize)]
struct Fold {
    version: u32,
    /// How many bytes of the journal have been folded.
    length: u64,
    summary: SessionSummary,
    /// Each task of the last plan, and whether it is accepted.
    tasks: BTreeMap<String, bool>,
    is_in_turn: bool,
    taken_back: TakenBack,
    /// The start of the day that `cost_today` is for.
    day: Timestamp,
}

/// When the user's day began.
pub fn today() -> Timestamp {
    let now = clock::now();
    let midnight = now.to_zoned_datetime(TimeZone::system()).start_of_day();
    midnight.map_or(now, |it| it.timestamp())
}

/// The summary of a session as if it were closed. `None` if its journal cannot be read. Blocks.
pub fn summarize(home: &Home, id: &str) -> Option<SessionSummary> {
    summarize_in(home, id, None, today())
}

/// Like [`summarize`], but also `None` for a session of another folder than `only`.
pub fn summarize_in(
    home: &Home,
    id: &str,
    only: Option<&Path>,
    today: Timestamp,
) -> Option<SessionSummary> {
    let journal = super::path_of(home, id);
    let (found, path) = (journal.metadata().ok()?, journal.with_file_name("summary.json"));
    let updated: Timestamp = found.modified().ok()?.try_into().ok()?;
    let saved = read_regular(&path, MAX_BYTES).ok();
    let saved = saved.and_then(|bytes| serde_json::from_slice::<Fold>(&bytes).ok());
    // A journal that has changed without growing was repaired by hand.
    let saved = saved.filter(|it| {
        it.version == VERSION && (it.length < found.len() || it.summary.updated == updated)
    });
    let is_fresh = saved.as_ref().is_some_and(|it| it.length == found.len());
    let mut fold = saved.or_else(|| Fold::start(&journal))?;
    if only.is_some_and(|only| !fold.summary.belongs_to(only)) {
        return None;
    }
    if fold.day != today {
        (fold.day, fold.summary.cost_today) = (today, 0.0);
    }
    if !is_fresh {
        fold.summary.updated = updated;
        fold.read_on(&journal)?;
        let _ = serde_json::to_vec(&fold).map(|bytes| write_atomically(&path, &bytes));
    }
    Some(fold.finish(home, id))
}

impl Fold {
    fn start(journal: &Path) -> Option<Self> {
        let mut line = Vec::new();
        let mut file = BufReader::new(open_regular(journal, u64::MAX).ok()?.take(MAX_BYTES));
        let length = file.read_until(b'\n', &mut line).ok()? as u64;
        let Header { workspace, origin, .. } = Header::parse(&line).ok()?;
        let worktree = origin.as_ref().map(|_| WorktreeState::Unmerged);
        let summary = SessionSummary { workspace, origin, worktree, ..SessionSummary::default() };
        Some(Self { version: VERSION, length, summary, ..Self::default() })
    }

    /// Folds the lines after `length`. A torn last line is left for the next time.
    fn read_on(&mut self, journal: &Path) -> Option<()> {
        let mut file = BufReader::with_capacity(1 << 16, open_regular(journal, u64::MAX).ok()?);
        file.seek(SeekFrom::Start(self.length)).ok()?;
        let (mut line, has_costs) = (Vec::new(), self.summary.updated >= self.day);
        loop {
            line.clear();
            let length = (&mut file).take(MAX_LINE_BYTES).read_until(b'\n', &mut line).ok()? as u64;
            let is_wanted = type_of(&line).is_none_or(|kind| {
                TYPES.contains(&kind) || has_costs && PAID_TYPES.contains(&kind)
            });
            match is_wanted.then(|| serde_json::from_slice(&line).ok()).flatten() {
                Some(entry) => self.apply(entry),
                None if line.ends_with(b"\n") || length == MAX_LINE_BYTES => {}
                None => return Some(()),
            }
            self.length += length;
        }
    }

    fn apply(&mut self, Entry { agent, at, record, .. }: Entry) {
        if agent.is_main() {
            self.taken_back.apply(&record);
        }
        match record {
            Record::Reply(reply) | Record::Summary(reply) if at >= self.day => {
                self.summary.cost_today += reply.cost.unwrap_or_default()
            }
            Record::Task { task, state, .. } => {
                self.tasks.entry(task).and_modify(|it| *it = state == TaskState::Accepted);
            }
            _ if !agent.is_main() => {}
            Record::Prompt { text, .. } => {
                self.is_in_turn = true;
                self.offer_title(&text)
            }
            Record::Shell(run) => self.offer_title(&format!("!{}", run.command)),
            Record::ChangeDecided(it) => self.offer_title(&format!("A review of {}", it.subject)),
            Record::Named { name } => self.summary.name = Some(name),
            Record::Branch { name } => self.summary.branch = Some(name),
            Record::SessionWorktree { state, text } => {
                self.summary.worktree = Some(state);
                self.offer_title(&text)
            }
            Record::PullRequest(pull_request) => {
                self.summary.branch = Some(pull_request.branch.clone());
                self.summary.pull_request = Some(pull_request)
            }
            Record::Plan { .. } => self.tasks.clear(),
            Record::Subagents { members } => {
                let tasks = members.into_iter().filter(|it| it.role == Role::Task);
                self.tasks.extend(tasks.map(|it| (it.task.id, false)))
            }
            Record::Rewind(_) => {
                (self.summary.status, self.summary.only_answered) = (None, false);
                self.summary.reason.clear();
                self.note_new_work()
            }
            Record::TurnEnd(end) => self.end_turn(end),
            _ => {}
        }
    }

    fn offer_title(&mut self, words: &str) {
        if self.summary.title.is_empty() {
            self.summary.title = text::fit(words.trim(), TITLE_COLUMNS);
        }
    }

    fn end_turn(&mut self, end: TurnEnd) {
        self.is_in_turn = false;
        if end.status.settles_work() {
            self.tasks.clear();
        }
        if !end.changed.is_empty() {
            self.note_new_work();
        }
        let summary = &mut self.summary;
        // An answer leaves the verdict on the files as it is.
        if !end.is_answer() || !summary.status.is_some_and(Status::is_verdict) {
            (summary.status, summary.only_answered) = (Some(end.status), end.is_answer());
            summary.reason = text::fit_whole(&end.reason, 2 * TITLE_COLUMNS);
        }
    }

    fn note_new_work(&mut self) {
        self.summary.pull_request.take_if(|it| it.is_over());
        if self.summary.worktree.is_some_and(WorktreeState::follows_merge) {
            self.summary.worktree = Some(WorktreeState::Unmerged);
        }
    }

    fn finish(self, home: &Home, id: &str) -> SessionSummary {
        let Self { mut summary, tasks, is_in_turn, taken_back, .. } = self;
        if taken_back.outdates_verdict() && summary.status == Some(Status::Verified) {
            summary.status = Some(Status::Unverified);
            summary.reason = "changes were taken back after the checks".into();
        }
        if is_in_turn {
            (summary.status, summary.only_answered) = (Some(Status::Interrupted), false);
            summary.reason = TurnEnd::CRASH_REASON.to_owned();
        }
        // Another session of the same worktree may have removed it.
        if summary.has_worktree()
            && !summary.workspace.exists()
            && SessionWorktree::around(home, &summary.workspace).is_none()
        {
            summary.worktree = Some(WorktreeState::Removed);
        }
        let tasks_done = tasks.values().filter(|is_accepted| **is_accepted).count();
        SessionSummary { id: id.to_owned(), tasks: tasks.len(), tasks_done, ..summary }
    }
}

/// The type of an entry that Reins wrote, which comes before all fields of unbounded length.
fn type_of(line: &[u8]) -> Option<&str> {
    const KEY: &[u8] = b"\"type\":\"";
    let start = line.windows(KEY.len()).take(500).position(|word| word == KEY)? + KEY.len();
    str::from_utf8(line[start..].split(|byte| *byte == b'"').next()?).ok()
}
