//! The session as a tree: the points that it can go back to, and the attempts that branch off.
//! `Rewind`, `Trial` and `Measure` are stored formats.

use std::collections::{HashMap, HashSet};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{AgentId, Entry, EntryId, FileDiff, ObjectId, Record, Status, TreeChange};

pub const MOST_ATTEMPTS: usize = 16;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Waypoint {
    pub id: EntryId,
    pub parent: Option<EntryId>,
    pub kind: WaypointKind,
    pub label: String,
    /// The files before what it stands for, and after.
    pub span: Option<(ObjectId, ObjectId)>,
    /// The session is at it, or has come by it.
    pub is_live: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WaypointKind {
    /// Going there is going to the moment before it was sent.
    Prompt,
    /// One that changed files.
    Step,
    /// One that was taken with nobody there. Going there is going to before it.
    Decision,
    /// With the cost of its turn.
    Verdict(Status, Option<f64>),
    /// One of only the files, or only the conversation.
    Rewind,
    Attempt(Box<Trial>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Extent {
    Both,
    /// With the notes.
    Files,
    Conversation,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Journey {
    /// With `exact`, the user's later edits go too. Going to an attempt adopts it.
    To {
        waypoint: EntryId,
        extent: Extent,
        exact: bool,
    },
    /// To before the last prompt that changed files.
    Undo,
    Redo,
    /// To where the last rewind of any kind came from.
    Back,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TimelineCommand {
    List,
    Show(Sight),
    Go(Journey),
    /// Adds a note on the branch that the last rewind left.
    CarryLesson,
    Prune(EntryId),
    ShowNotes,
    SetNotes(Vec<String>),
    SetMeasure(Option<Measure>),
    Explore {
        brief: String,
        quest: Quest,
    },
}

/// What a preview is of.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Sight {
    Between(ObjectId, ObjectId),
    /// What going there would do to the files.
    Rewind(EntryId),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Preview {
    /// Of the first of `files`.
    pub diffs: Vec<FileDiff>,
    pub files: usize,
    pub remarks: Vec<String>,
}

/// The entry's parent is the point that the conversation goes on from.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Rewind {
    pub kind: RewindKind,
    pub extent: Extent,
    /// In words, such as `before “Fix the total”`.
    pub to: String,
    /// The last entry of the conversation until now.
    pub left: Option<EntryId>,
    /// The files until now, and from now on.
    pub span: (ObjectId, ObjectId),
    pub written: Vec<TreeChange>,
    /// About files that were left as they are.
    pub remarks: Vec<String>,
    /// Those that go with the files, if the conversation stays.
    pub notes: Option<Vec<String>>,
    /// The prompt that it went to before.
    pub prompt: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RewindKind {
    Undo,
    Redo,
    Adoption,
}

impl Rewind {
    pub fn moves_conversation(&self) -> bool {
        self.extent != Extent::Files
    }

    pub fn words(&self) -> String {
        let files = format!("{} changed", crate::text::count(self.written.len(), "file"));
        match (self.kind, self.extent) {
            (RewindKind::Adoption, _) => format!("Adopted {}: {files}.", self.to),
            (_, Extent::Both) => format!("Went to {}: {files}.", self.to),
            (_, Extent::Files) => format!("The files went to {}: {files}.", self.to),
            (_, Extent::Conversation) => format!("The conversation went to {}.", self.to),
        }
    }
}

/// How a prompt is to be worked on, in place of one ordinary turn.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Quest {
    /// One for each attempt.
    pub ways: Vec<Way>,
    /// The attempt that they start from, in place of the user's folder.
    pub from: Option<EntryId>,
    pub in_rounds: bool,
}

/// `[@PROVIDER/MODEL] [APPROACH]`.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Way {
    pub model: Option<String>,
    pub approach: String,
}

impl FromStr for Way {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (first, rest) =
            text.trim().split_once(char::is_whitespace).unwrap_or((text.trim(), ""));
        let model = first.strip_prefix('@').filter(|name| name.contains('/')).map(str::to_owned);
        Ok(Self { approach: if model.is_some() { rest } else { text }.trim().to_owned(), model })
    }
}

impl Way {
    /// `count` of them, going round `given`; or else one of each.
    pub fn spread(given: Vec<Self>, count: Option<usize>) -> Vec<Self> {
        let count = count.unwrap_or(given.len());
        let given = if given.is_empty() { vec![Self::default()] } else { given };
        given.into_iter().cycle().take(count).collect()
    }
}

/// A command whose last number ranks attempts.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Measure {
    pub command: String,
    pub maximize: bool,
}

/// What came of one attempt.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    pub attempt: AgentId,
    pub way: Way,
    /// Why it cannot win, if it cannot.
    pub fault: Option<String>,
    /// Files of the checks or of the measuring command that it changed.
    pub flagged: Vec<String>,
    pub figures: Figures,
    /// Those of the code that it started from.
    pub figures_before: Figures,
    /// It is the best of those that were tried with it.
    pub is_best: bool,
    /// Added and removed.
    pub lines: (usize, usize),
    pub cost: Option<f64>,
    pub milliseconds: u64,
    /// The files that it started from, and those that it made of them.
    pub span: (ObjectId, ObjectId),
    /// The user's edits until this entry are in those files.
    pub since: EntryId,
    pub from: Option<EntryId>,
    pub notes: Vec<String>,
}

/// The repeats of one measurement.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Figures(pub Vec<f64>);

impl Figures {
    pub fn median(&self) -> Option<f64> {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        sorted.get(sorted.len() / 2).copied()
    }

    /// Half of their range.
    pub fn spread(&self) -> Option<f64> {
        let all = || self.0.iter().copied();
        Some(all().reduce(f64::max)? / 2.0 - all().reduce(f64::min)? / 2.0)
    }

    /// Such as `12.5 ±0.3`.
    pub fn words(&self) -> Option<String> {
        let rounded =
            |number: f64, digits: usize| format!("{number:.digits$e}").parse().unwrap_or(number);
        let short = |number: f64| {
            if (1e-6..1e12).contains(&number.abs()) || number == 0.0 {
                number.to_string()
            } else {
                format!("{number:e}")
            }
        };
        Some(format!(
            "{} ±{}",
            short(rounded(self.median()?, 5)),
            short(rounded(self.spread()?, 1))
        ))
    }
}

impl Trial {
    pub const COLUMNS: [&str; 7] = ["attempt", "checks", "figure", "diff", "cost", "time", "way"];

    pub fn standing(&self) -> (char, &'static str) {
        match (&self.fault, self.flagged.is_empty()) {
            (Some(_), _) => ('✗', "fail"),
            (None, false) => ('!', "flagged"),
            (None, true) => ('✓', if self.is_best { "best" } else { "pass" }),
        }
    }

    /// One for each of [`Self::COLUMNS`].
    pub fn cells(&self) -> [String; 7] {
        let way = self.way.model.iter().chain([&self.way.approach]).map(String::as_str);
        [
            self.attempt.to_string(),
            format!("{} {}", self.standing().0, self.standing().1),
            self.figures.words().unwrap_or_else(|| "-".into()),
            format!("+{} -{}", self.lines.0, self.lines.1),
            self.cost.map_or("$?".into(), |cost| format!("${cost:.2}")),
            crate::text::duration(std::time::Duration::from_millis(self.milliseconds)),
            way.collect::<Vec<_>>().join(" ").trim().to_owned(),
        ]
    }

    pub fn objection(&self) -> Option<String> {
        let flags = (!self.flagged.is_empty()).then(|| {
            format!("it changed {}, by which it is judged", crate::text::some_of(&self.flagged, 3))
        });
        self.fault.clone().or(flags)
    }

    /// The heading, and then a row for each, with the columns lined up.
    pub fn table<'a>(trials: impl Iterator<Item = &'a Self>) -> Vec<String> {
        let rows = [Self::COLUMNS.map(str::to_owned)].into_iter().chain(trials.map(Self::cells));
        crate::text::table(&rows.map(Vec::from).collect::<Vec<_>>())
    }
}

/// For each entry, whether it is part of the conversation as that now stands. A sub-agent's is if
/// the main agent's next one is, and is no rewind.
pub fn on_live_branch(entries: &[Entry]) -> Vec<bool> {
    let main = || entries.iter().filter(|entry| entry.agent.is_main());
    if !main().any(|entry| matches!(entry.record, Record::Rewind(_))) {
        return vec![true; entries.len()];
    }
    let parents: HashMap<_, _> =
        main().map(|entry| (entry.id, entry.parent.filter(|parent| *parent < entry.id))).collect();
    let head = main().next_back().map(|entry| entry.id);
    let live: HashSet<_> = std::iter::successors(head, |id| *parents.get(id)?).collect();
    let (mut marks, mut is_followed) = (vec![true; entries.len()], true);
    for (mark, entry) in marks.iter_mut().zip(entries).rev() {
        *mark = if entry.agent.is_main() { live.contains(&entry.id) } else { is_followed };
        if entry.agent.is_main() {
            is_followed =
                *mark && !matches!(&entry.record, Record::Rewind(it) if it.moves_conversation());
        }
    }
    marks
}

pub fn live_branch(entries: &[Entry]) -> impl Iterator<Item = &Entry> {
    entries
        .iter()
        .zip(on_live_branch(entries))
        .filter_map(|(entry, is_live)| is_live.then_some(entry))
}
