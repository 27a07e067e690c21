//! What the user is shown of the changed files, and what they decide about them.

use serde::{Deserialize, Serialize};

use super::{AgentId, FileStat, HunkRange, ObjectId, PullRequestName, Record, RewindScope};

/// Which changes are shown.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scope {
    Turn,
    #[default]
    Session,
    Head,
    /// The changes of this agent alone, in this session.
    Agent(AgentId),
    /// All since HEAD left this branch or commit, or else the base branch.
    Base(Option<String>),
    /// Anybody's pull request. It is not checked out, and can only be read.
    PullRequest(PullRequestName),
}

impl Scope {
    /// Reads the word after `/changes`.
    pub fn named(word: &str) -> Self {
        match PullRequestName::parse(word) {
            Some(name) => Self::PullRequest(name),
            None => Self::Base(Some(word.to_owned()).filter(|word| word != "base")),
        }
    }

    /// Splits the words after `/review` into what is reviewed, if they say, and what to look at.
    pub fn of_review(words: &str) -> (Option<Self>, &str) {
        let split = |words| str::split_once(words, char::is_whitespace).unwrap_or((words, ""));
        let (first, rest) = split(words);
        // A number that other words follow may be the start of a sentence.
        let is_name = rest.is_empty() || !first.starts_with(|it: char| it.is_ascii_digit());
        match (first.strip_prefix("--base"), PullRequestName::parse(first).filter(|_| is_name)) {
            (Some(""), _) => (Some(Self::Base(None)), rest.trim()),
            (Some(named), _) if let Some(base) = named.strip_prefix('=') => {
                (Some(Self::Base(Some(base.to_owned()))), rest.trim())
            }
            (_, Some(name)) => (Some(Self::PullRequest(name)), rest.trim()),
            _ => (None, words),
        }
    }
}

/// A file or a folder in the store of snapshots.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Node {
    pub mode: u32,
    pub id: ObjectId,
}

/// One file from one version to another. `None` means that there is no such file.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TreeChange {
    pub path: String,
    pub old: Option<Node>,
    pub new: Option<Node>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChangedFile {
    pub stat: FileStat,
    /// The two versions that the diff compares. A keep or a revert names them, and holds for no
    /// others.
    pub shown: TreeChange,
    pub kept: Kept,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kept {
    Nothing,
    /// Some of the file is kept, and the diff shows only the rest.
    Part,
    /// All of the file is kept, and the diff shows all of it again.
    All,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ChangesCommand {
    /// Starts or stops following changes. The files are watched while any client follows them.
    Follow(bool),
    List(Scope),
    Show {
        shown: TreeChange,
        context: usize,
    },
    /// Keeps one hunk or, without a hunk, whole files.
    Keep {
        scope: Scope,
        shown: Vec<TreeChange>,
        hunk: Option<HunkRange>,
    },
    Revert {
        scope: Scope,
        shown: TreeChange,
        hunk: Option<HunkRange>,
    },
    Undo,
    /// Commits what is kept. Without a message, asks for a draft of one.
    Commit(Option<String>),
}

impl ChangesCommand {
    pub fn is_decision(&self) -> bool {
        matches!(self, Self::Keep { .. } | Self::Revert { .. } | Self::Undo)
    }
}

/// Whether the user has changed the files since the last verdict, by a revert or a rewind.
#[derive(Default, Serialize, Deserialize)]
pub struct TakenBack {
    /// For each decision that can be undone, whether it is a revert.
    standing: Vec<bool>,
    /// How many of those the last verdict has judged.
    judged: usize,
    has_other_change: bool,
}

impl TakenBack {
    /// Takes the main agent's records.
    pub fn apply(&mut self, record: &Record) {
        match record {
            Record::ChangeDecided(decision) => self.standing.push(!decision.written.is_empty()),
            Record::ChangeDecisionUndone { index } if *index < self.standing.len() => {
                let (is_revert, was_judged) = (self.standing.remove(*index), *index < self.judged);
                self.judged -= usize::from(was_judged);
                self.has_other_change |= is_revert && was_judged;
            }
            Record::Rewind(rewind) => self.has_other_change |= rewind.extent == RewindScope::Files,
            Record::TurnEnd(end) if !end.is_answer() => {
                (self.judged, self.has_other_change) = (self.standing.len(), false)
            }
            _ => {}
        }
    }

    pub fn outdates_verdict(&self) -> bool {
        self.has_other_change || self.standing.iter().skip(self.judged).any(|is_revert| *is_revert)
    }

    pub fn can_undo(&self) -> bool {
        !self.standing.is_empty()
    }
}

/// A keep or a revert of the user's, with all that is needed to take it back.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChangeDecision {
    /// What was kept or reverted, such as `a hunk of cart.py`.
    pub subject: String,
    pub kept: Vec<TreeChange>,
    /// What Reins did to the workspace.
    pub written: Vec<TreeChange>,
    /// `written` as a diff, for the model.
    pub account: String,
}
