//! A session's pull request: what the user asks for, what they are shown first, and how it stands.

use std::fmt::Write;

use serde::{Deserialize, Serialize};

use crate::text;

/// Starts each heading in [`Wording::to_text`].
const HEADING: &str = "=== ";

/// What `/pr`, `reins pr` and `run --pr` ask for.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PullRequestOptions {
    /// The branch to merge into, in place of the remote's default one.
    pub base: Option<String>,
    pub is_draft: bool,
    /// True for one commit, in place of one for each task.
    pub is_squashed: bool,
    /// True to follow its CI and its review afterwards.
    pub watches: bool,
    /// True if nobody reads the draft first. Whatever has a warning is then refused.
    pub is_unseen: bool,
    /// True if the user has said yes to that in advance.
    pub is_confirmed: bool,
    /// True for `run --pr`, to which a turn without work is no failure.
    pub follows_turn: bool,
}

impl PullRequestOptions {
    /// Reads the words after `/pr`.
    pub fn parse(argument: &str) -> Result<Self, String> {
        let usage = || "/pr takes --watch, --draft, --squash and --base BRANCH.".to_owned();
        let (mut options, mut words) = (Self::default(), argument.split_whitespace());
        while let Some(word) = words.next() {
            match word.trim_start_matches('-') {
                "watch" => options.watches = true,
                "draft" => options.is_draft = true,
                "squash" => options.is_squashed = true,
                "base" => options.base = Some(words.next().ok_or_else(usage)?.to_owned()),
                _ => return Err(usage()),
            }
        }
        Ok(options)
    }
}

/// How the session's pull request stands. Its JSON is a stored format.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PullRequest {
    pub state: PullRequestState,
    /// `None` until it is opened.
    pub number: Option<u64>,
    /// Its page or, until it is opened, the page on which the user can open it.
    pub url: Option<String>,
    pub branch: String,
    pub base: String,
    /// `None` until a watch has seen CI on its latest commit.
    pub ci: Option<Ci>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PullRequestState {
    /// The branch is pushed, and it is for the user to open the pull request.
    Pushed,
    Draft,
    Open,
    Merged,
    Closed,
}

impl PullRequestState {
    pub fn is_open(self) -> bool {
        matches!(self, Self::Draft | Self::Open)
    }
}

/// From best to worst, so that the greatest stands for several jobs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ci {
    Passed,
    Pending,
    Failed,
}

impl PullRequest {
    pub fn is_over(&self) -> bool {
        matches!(self.state, PullRequestState::Merged | PullRequestState::Closed)
    }

    /// Such as `pull request 212 · CI passed`.
    pub fn words(&self) -> String {
        let name = format!("pull request {}", self.number.unwrap_or_default());
        let ci = match self.ci {
            Some(Ci::Passed) => " · CI passed",
            Some(Ci::Pending) => " · CI pending",
            Some(Ci::Failed) => " · CI failed",
            None => "",
        };
        match self.state {
            PullRequestState::Pushed => format!("pushed {}", self.branch),
            PullRequestState::Draft => format!("draft {name}{ci}"),
            PullRequestState::Open => format!("{name}{ci}"),
            PullRequestState::Merged => format!("{name} is merged"),
            PullRequestState::Closed => format!("{name} is closed"),
        }
    }

    /// The line in a transcript, with the address.
    pub fn note(&self) -> String {
        let words = text::capitalized(&self.words());
        match (&self.url, self.state) {
            (Some(url), PullRequestState::Pushed) => {
                format!("{words}. Open its pull request at {url}")
            }
            (Some(url), _) => format!("{words}: {url}"),
            (None, _) => format!("{words}. Its remote is on no forge that Reins knows."),
        }
    }
}

/// All that would be published, for the user to read first.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct PullRequestDraft {
    pub step: PublishStep,
    pub remote: String,
    pub base: String,
    pub is_new_branch: bool,
    pub is_draft: bool,
    pub wording: Wording,
    /// The files of each of the wording's commits.
    pub files: Vec<Vec<String>>,
    /// The commits that exist already and are pushed too, each as its short id and its subject.
    pub earlier_commits: Vec<String>,
    pub warnings: Vec<String>,
}

/// What follows the push.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PublishStep {
    #[default]
    Open,
    /// The pull request of this number is open already, and gets the description as a comment.
    Comment(u64),
    /// Neither `gh` nor `glab` can open it.
    Link,
}

/// The words that a model writes, and that the user can edit.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Wording {
    pub branch: String,
    pub commits: Vec<String>,
    pub title: String,
    pub description: String,
}

impl PullRequestDraft {
    /// The choices of an `Answer::Choose`, after which the draft is shown again.
    pub const TOGGLE_DRAFT: usize = 0;
    pub const SQUASH: usize = 1;

    pub fn question(&self) -> String {
        match self.step {
            PublishStep::Open if self.is_draft => "Open this pull request, as a draft?".into(),
            PublishStep::Open => "Open this pull request?".into(),
            PublishStep::Comment(number) => format!("Add this to pull request {number}?"),
            PublishStep::Link => "Push this, and get a link to open its pull request?".into(),
        }
    }

    /// Such as `new branch fix-tax → origin/main`.
    pub fn route(&self) -> String {
        let new = if self.is_new_branch { "new branch " } else { "" };
        format!("{new}{} → {}/{}", self.wording.branch, self.remote, self.base)
    }

    /// Each new commit's message, with its files in a few words.
    pub fn commits(&self) -> impl Iterator<Item = (&str, String)> {
        let files = self.files.iter().map(|files| text::some_of(files, 6));
        self.wording.commits.iter().map(String::as_str).zip(files)
    }

    pub fn earlier(&self) -> Option<String> {
        let count = text::count(self.earlier_commits.len(), "earlier commit");
        let some = text::some_of(&self.earlier_commits, 10);
        (!some.is_empty()).then(|| format!("Also pushes {count}: {some}"))
    }

    pub fn to_text(&self) -> String {
        let Wording { title, description, .. } = &self.wording;
        let commits = self.commits().map(|(message, files)| {
            format!("commit: {}\n  ({files})", message.replace('\n', "\n  "))
        });
        let parts = [self.route()].into_iter().chain(self.earlier()).chain(commits);
        let parts = parts.chain([title.clone(), description.trim_end().to_owned()]);
        parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
    }

    /// The wording as the user's editor gets it.
    pub fn to_editable(&self) -> String {
        self.wording.to_text(self.is_new_branch, self.step == PublishStep::Open)
    }
}

impl Wording {
    /// Each part under a heading.
    pub fn to_text(&self, with_branch: bool, with_title: bool) -> String {
        let mut text = String::new();
        let mut add = |name: &str, part: &str| {
            let _ = writeln!(text, "{HEADING}{name}\n{}\n", part.trim_end());
        };
        with_branch.then(|| add("Branch", &self.branch));
        for (number, message) in (1..).zip(&self.commits) {
            add(&format!("Commit {number}"), message);
        }
        with_title.then(|| add("Title", &self.title));
        add("Description", &self.description);
        text
    }

    /// Joins the commits into one, whose message lists their subjects.
    pub fn squash(&mut self) {
        if self.commits.len() > 1 {
            let subjects = self.commits.iter().filter_map(|message| message.lines().next());
            let subjects: String = subjects.map(|subject| format!("\n- {subject}")).collect();
            self.commits = vec![format!("{}\n{subjects}", self.title)];
        }
    }

    /// Takes the parts that `text` has under their headings. Only a description may be empty.
    /// Returns whether there was any heading.
    pub fn update(&mut self, text: &str) -> bool {
        let mut parts: Vec<(String, String)> = Vec::new();
        for line in text.lines() {
            let name =
                line.strip_prefix(HEADING).map(|it| it.trim_matches([' ', '=']).to_lowercase());
            match (name.filter(|name| self.part(name).is_some()), parts.last_mut()) {
                (Some(name), _) => parts.push((name, String::new())),
                (None, Some((_, part))) => _ = writeln!(part, "{line}"),
                (None, None) => {}
            }
        }
        for (name, new) in &parts {
            let new = new.trim();
            if let Some(part) = self.part(name).filter(|_| !new.is_empty() || name == "description")
            {
                *part = new.to_owned();
            }
        }
        self.title = text::fit_whole(&self.title, 250);
        !parts.is_empty()
    }

    fn part(&mut self, name: &str) -> Option<&mut String> {
        match name {
            "branch" => Some(&mut self.branch),
            "title" => Some(&mut self.title),
            "description" => Some(&mut self.description),
            _ => {
                let number: usize = name.strip_prefix("commit ")?.parse().ok()?;
                self.commits.get_mut(number.checked_sub(1)?)
            }
        }
    }
}

/// A pull request as the user names it: `12`, `#12`, `!12` or its address.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PullRequestName {
    pub number: u64,
    /// The repository in its address, such as `acme/shop`.
    pub project: Option<String>,
}

impl PullRequestName {
    pub fn parse(word: &str) -> Option<Self> {
        // Seven digits or more are a commit's id.
        if let Some(number) = word
            .trim_start_matches(['#', '!'])
            .parse()
            .ok()
            .filter(|_| word.len() < 7 || word.starts_with(['#', '!']))
        {
            return Some(Self { number, project: None });
        }
        let url = url::Url::parse(word).ok()?;
        let (project, rest) =
            ["/-/merge_requests/", "/pull/"].iter().find_map(|it| url.path().rsplit_once(it))?;
        let number = rest.split('/').next()?.parse().ok()?;
        Some(Self { number, project: Some(project.trim_matches('/').to_owned()) })
    }
}
