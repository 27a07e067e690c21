//! The view of all sessions: what each needs, and the keys that start, open and finish them.
//!
//! The view belongs to no session, so it covers the whole screen and takes every key.

mod draw;

use std::cmp::Reverse;
use std::path::PathBuf;

use crossterm::event::{KeyCode, KeyEvent};
use ratatui::layout::{Position, Rect};

use super::confirm::Confirmation;
use super::page;
use crate::protocol::{
    Command, SessionCommand, SessionInfo, SessionState, SessionSummary, WorktreeCommand,
    WorktreeState,
};
use crate::text;
use crate::tui::actions::Action;
use crate::tui::input::editor::Editor;
use crate::tui::input::keyboard::typed;
use crate::tui::input::layouts::as_command;
use crate::tui::keymap;

pub const KEYS: [(&str, &str); 10] = [
    ("↑ ↓, j k", "Previous or next session; PgUp, PgDn, Home and End go further"),
    ("enter", "Open the session"),
    ("n", "Start a task in a new session; tab chooses a worktree or the folder"),
    ("m", "Merge the session's worktree into its folder"),
    ("u", "Take its last merge back"),
    ("p", "Open it, and prepare a pull request of its work"),
    ("r", "Rename it"),
    ("x", "Stop its agent and its background jobs"),
    ("d", "Remove its worktree"),
    ("/", "Search by name, first prompt, folder, branch, state or id"),
];
const STARTING: &str = "Starting…";
const MAX_PASTED_WORDS_BYTES: usize = 200;

#[derive(Default)]
pub struct SessionsView {
    /// The id of the session that the workbench has open, and the user's folder that it belongs to.
    current: String,
    folder: PathBuf,
    is_in_repository: bool,
    /// `None` until the engine has answered.
    all: Option<Vec<SessionSummary>>,
    /// The indexes in `all` that the search leaves, and which of those is selected.
    shown: Vec<usize>,
    selected: usize,
    /// A new session, which is selected as soon as it is listed.
    awaited: Option<String>,
    search: Editor,
    step: Step,
    /// What the last command came to, and whether it was carried out. The next key removes it.
    notice: Option<(String, bool)>,
    is_stale: bool,
    is_asking: bool,
    /// Where the last frame put the rows, and which came first.
    list: Rect,
    first: usize,
}

/// What has the keys.
#[derive(Default)]
enum Step {
    #[default]
    List,
    Search,
    Rename {
        session: String,
        name: Editor,
    },
    NewTask {
        task: Editor,
        in_worktree: bool,
    },
    Confirm(Confirmation),
    /// A request is under way, and no other may start.
    Waiting(&'static str),
}

/// What the user wants done outside the view.
pub enum Request {
    Close,
    Open(String),
    /// Opens the session, and prepares its pull request.
    Publish(String),
    /// Without a task, the new session is opened. With one, it starts in the background.
    Start {
        task: String,
        in_worktree: bool,
    },
    Manage(String, SessionCommand),
}

impl SessionsView {
    pub fn new(info: &SessionInfo) -> Self {
        let mut view = Self::default();
        view.follow(info);
        view
    }

    /// Call when the workbench has opened another session, or has connected anew.
    pub fn follow(&mut self, info: &SessionInfo) {
        (self.current, self.folder) = (info.id.clone(), info.folder().to_owned());
        self.is_in_repository = info.branch.is_some();
        (self.is_stale, self.is_asking) = (true, false);
    }

    pub fn invalidate(&mut self) {
        self.is_stale = true;
    }

    /// One question at a time, so that many busy sessions cannot pile them up. A session counts
    /// as working while it is merged, so the list rests until a request is over.
    pub fn take_query(&mut self) -> Option<Command> {
        (self.is_stale && !self.is_asking && !self.is_waiting()).then(|| {
            (self.is_stale, self.is_asking) = (false, true);
            Command::ListSessions
        })
    }

    /// The selection stays on its session. At first it is on the first one that is not open.
    pub fn set_sessions(&mut self, mut all: Vec<SessionSummary>) {
        let chosen = self.chosen().map(|it| it.id.clone());
        all.sort_by_cached_key(|it| {
            let is_at_rest = it.state >= SessionState::Idle && it.jobs == 0;
            let is_elsewhere = it.folder() != self.folder;
            (it.state.min(SessionState::Idle), is_at_rest, is_elsewhere, Reverse(it.updated))
        });
        (self.all, self.is_asking) = (Some(all), false);
        self.apply_search();
        let awaited = self.position(self.awaited.as_deref());
        self.awaited.take_if(|_| awaited.is_some());
        let first_other = || self.shown_sessions().position(|it| it.id != self.current);
        self.selected =
            awaited.or(self.position(chosen.as_deref())).or_else(first_other).unwrap_or(0);
    }

    pub fn select_when_listed(&mut self, id: &str) {
        self.awaited = Some(id.to_owned());
    }

    /// Shows what a request has come to.
    pub fn tell(&mut self, words: String, is_done: bool) {
        if matches!(self.step, Step::Waiting(_)) {
            self.step = Step::List;
        }
        (self.notice, self.is_stale) = (Some((words, is_done)), true);
    }

    pub fn ask(&mut self, confirmation: Confirmation) {
        (self.step, self.is_stale) = (Step::Confirm(confirmation), true);
    }

    pub fn is_waiting(&self) -> bool {
        matches!(self.step, Step::Waiting(_))
    }

    pub fn key(&mut self, key: KeyEvent) -> Option<Request> {
        (self.notice, self.awaited) = (None, None);
        let action = keymap::for_key(key);
        let (leaves, enters) = (
            matches!(action, Some(Action::Interrupt | Action::Cancel)),
            action == Some(Action::Send),
        );
        match std::mem::take(&mut self.step) {
            Step::List | Step::Search if leaves && !self.search.text().is_empty() => {
                self.show_all()
            }
            Step::List | Step::Waiting(_) if leaves || action == Some(Action::ShowSessions) => {
                return Some(Request::Close);
            }
            _ if leaves => {}
            Step::List if enters => return Some(Request::Open(self.chosen()?.id.clone())),
            Step::List if typed(as_command(key)) == Some('p') => {
                return Some(Request::Publish(self.chosen()?.id.clone()));
            }
            Step::List => self.list_key(as_command(key)),
            Step::Search if enters => {}
            Step::Search => {
                self.step = Step::Search;
                if self.search.key(key) {
                    self.apply_search();
                } else {
                    self.move_by(key);
                }
            }
            Step::Rename { session, name } if enters => {
                return self.manage(session, SessionCommand::Rename(name.text().to_owned()));
            }
            Step::Rename { session, mut name } => {
                name.key(key);
                self.step = Step::Rename { session, name };
            }
            Step::NewTask { task, in_worktree } if enters => {
                self.show_all();
                self.step = Step::Waiting(STARTING);
                return Some(Request::Start { task: task.text().trim().to_owned(), in_worktree });
            }
            Step::NewTask { mut task, mut in_worktree } => {
                match action {
                    Some(Action::Next) => in_worktree = !in_worktree,
                    Some(Action::Newline) => task.insert("\n"),
                    _ => _ = task.key(key),
                }
                self.step = Step::NewTask { task, in_worktree };
            }
            Step::Confirm(it) if it.is_yes(key) => return self.manage(it.session, it.command),
            asking @ Step::Confirm(_) if enters => self.step = asking,
            Step::Confirm(_) => {}
            waiting @ Step::Waiting(_) => {
                self.step = waiting;
                self.move_by(key);
            }
        }
        None
    }

    /// Outside a field, pasted text is searched for.
    pub fn paste(&mut self, pasted: &str) {
        let words =
            text::head(pasted.trim().lines().next().unwrap_or_default(), MAX_PASTED_WORDS_BYTES);
        match &mut self.step {
            Step::NewTask { task, .. } => task.insert(pasted),
            Step::Rename { name, .. } => name.insert(words),
            Step::List | Step::Search => {
                self.step = Step::Search;
                self.search.insert(words);
                self.apply_search();
            }
            Step::Confirm(_) | Step::Waiting(_) => {}
        }
    }

    /// A question or a new name is about the selected session, so the selection stays meanwhile.
    pub fn scroll(&mut self, rows: isize) {
        if !matches!(self.step, Step::Confirm(_) | Step::Rename { .. }) {
            let last = self.shown.len().saturating_sub(1);
            self.selected = self.selected.saturating_add_signed(rows).min(last);
        }
    }

    pub fn click(&mut self, at: Position) {
        if self.list.contains(at) {
            let row = self.first + usize::from(at.y - self.list.y);
            self.scroll(row as isize - self.selected as isize);
        }
    }

    fn list_key(&mut self, key: KeyEvent) {
        match typed(key) {
            Some('/') => self.step = Step::Search,
            Some('n') => {
                self.step =
                    Step::NewTask { task: Editor::default(), in_worktree: self.is_in_repository }
            }
            Some(letter @ ('r' | 'm' | 'u' | 'x' | 'd')) => {
                match self.chosen().map(|session| step_for(letter, session)) {
                    Some(Ok(step)) => self.step = step,
                    Some(Err(why)) => self.notice = Some((why.to_owned(), false)),
                    None => {}
                }
            }
            _ => self.move_by(key),
        }
    }

    fn move_by(&mut self, key: KeyEvent) {
        let page = page(self.list.height.into());
        self.scroll(match key.code {
            KeyCode::Up | KeyCode::Char('k') => -1,
            KeyCode::Down | KeyCode::Char('j') => 1,
            KeyCode::PageUp => -page,
            KeyCode::PageDown => page,
            KeyCode::Home => isize::MIN,
            KeyCode::End => isize::MAX,
            _ => 0,
        })
    }

    fn manage(&mut self, session: String, command: SessionCommand) -> Option<Request> {
        self.step = Step::Waiting("One moment…");
        Some(Request::Manage(session, command))
    }

    fn apply_search(&mut self) {
        let words = self.search.text().to_lowercase();
        let matches = |it: &SessionSummary| {
            let (name, branch) = (it.label(), it.branch.as_deref().unwrap_or_default());
            let facts = [name, &it.title, &folder_name(it), branch, &it.standing(), &it.id];
            let facts = facts.join(" ").to_lowercase();
            words.split_whitespace().all(|word| facts.contains(word))
        };
        let all = self.all.iter().flatten().enumerate();
        self.shown =
            all.filter(|(_, it)| words.is_empty() || matches(it)).map(|(at, _)| at).collect();
        self.selected = 0;
    }

    /// Ends the search. The selection stays on its session.
    fn show_all(&mut self) {
        let chosen = self.chosen().map(|it| it.id.clone());
        self.search = Editor::default();
        self.apply_search();
        self.selected = self.position(chosen.as_deref()).unwrap_or(0);
    }

    fn position(&self, id: Option<&str>) -> Option<usize> {
        self.shown_sessions().position(|it| Some(&*it.id) == id)
    }

    fn shown_sessions(&self) -> impl Iterator<Item = &SessionSummary> {
        self.shown.iter().filter_map(|at| self.all.as_ref()?.get(*at))
    }

    fn chosen(&self) -> Option<&SessionSummary> {
        self.all.as_ref()?.get(*self.shown.get(self.selected)?)
    }
}

/// What the key `letter` begins for `session`. The error says why it does nothing.
fn step_for(letter: char, session: &SessionSummary) -> Result<Step, &'static str> {
    let (id, folder) = (&session.id, session.folder().display());
    let (command, words) = match letter {
        'r' => {
            let name = Editor::with_text(session.name.clone().unwrap_or_default());
            return Ok(Step::Rename { session: id.clone(), name });
        }
        'x' if !is_active(session) => return Err("Nothing is running in this session."),
        'x' => {
            let words = "Stop the agent and its background jobs? The files stay as they are.";
            return Ok(Step::Confirm(Confirmation::new(id, SessionCommand::Stop, words.into())));
        }
        _ if !session.has_worktree() => return Err("This session has no worktree."),
        _ if session.state < SessionState::Idle => {
            return Err("The agent is not done. Wait for it, or stop it with x.");
        }
        'm' => (
            WorktreeCommand::Merge { force: false },
            format!("Merge the work into {folder}, as uncommitted changes?"),
        ),
        'u' if !session.worktree.is_some_and(WorktreeState::follows_merge) => {
            return Err("This session is not merged.");
        }
        'u' => (WorktreeCommand::UndoMerge, format!("Take the last merge out of {folder} again?")),
        _ => (
            WorktreeCommand::Discard { force: false },
            "Remove the worktree? The conversation stays, and so do any commits.".to_owned(),
        ),
    };
    Ok(Step::Confirm(Confirmation::new(id, SessionCommand::Worktree(command), words)))
}

fn is_active(session: &SessionSummary) -> bool {
    session.state < SessionState::Idle || session.jobs > 0
}

fn folder_name(session: &SessionSummary) -> String {
    session.folder().file_name().unwrap_or_default().to_string_lossy().into_owned()
}
