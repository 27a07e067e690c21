//! The Changes view: the files that changed, the diff of one of them, and the user's verdicts.

mod comments;
mod draw;
mod keys;
mod reader;

use ratatui::layout::{Position, Rect};

pub use keys::KEYS;

use self::comments::Comments;
use self::reader::Reader;
use crate::diff::CONTEXT_LINES;
use crate::protocol::{
    AgentId, ChangedFile, Command, FileDiff, Kept, ReviewCommand, Scope, TreeChange,
};
use crate::tui::input::editor::Editor;
use crate::tui::text::diff::Manner;

/// What the user is typing.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Comment,
    Search,
}

/// What is shown, and how.
#[derive(Debug, PartialEq)]
pub struct Look {
    scope: Scope,
    manner: Manner,
}

pub struct ChangesView {
    scope: Scope,
    files: Vec<ChangedFile>,
    /// Why there is no list.
    failure: Option<String>,
    selected: usize,
    reader: Option<Reader>,
    manner: Manner,
    context: usize,
    comments: Comments,
    pub field: Option<(Purpose, Editor)>,
    query: String,
    /// How many more files a search may go on into.
    seeking: usize,
    is_unfound: bool,
    /// A verdict is on its way, so what is on the screen is about to change.
    is_judged: bool,
    /// Where the list was drawn, and the file of each of its rows.
    list: (Rect, Vec<usize>),
    is_followed: bool,
    pub list_due: bool,
    /// The diff that was last asked for.
    asked: Option<(TreeChange, usize)>,
}

impl Default for ChangesView {
    fn default() -> Self {
        Self {
            scope: Scope::default(),
            files: Vec::new(),
            failure: None,
            selected: 0,
            reader: None,
            manner: Manner { folds: true, ..Manner::default() },
            context: CONTEXT_LINES,
            comments: Comments::default(),
            field: None,
            query: String::new(),
            seeking: 0,
            is_unfound: false,
            is_judged: false,
            list: Default::default(),
            is_followed: false,
            list_due: false,
            asked: None,
        }
    }
}

impl ChangesView {
    pub fn len(&self) -> usize {
        self.files.len()
    }

    pub fn show_work_of(&mut self, agent: AgentId) {
        (self.scope, self.files, self.list_due) = (Scope::Agent(agent), Vec::new(), true);
        self.select(0);
    }

    /// Whether a snapshot of this agent's worktree is news here.
    pub fn shows_work_of(&self, agent: &AgentId) -> bool {
        matches!(&self.scope, Scope::Agent(shown) if shown == agent)
    }

    pub fn shows_a_sub_agents(&self) -> bool {
        matches!(&self.scope, Scope::Agent(agent) if !agent.is_main())
    }

    /// The reader stays on their file, until they are done with it.
    pub fn set_files(&mut self, scope: Scope, files: Result<Vec<ChangedFile>, String>) {
        if scope != self.scope {
            return;
        }
        let path = self.file().map(|file| file.shown.path.clone()).unwrap_or_default();
        (self.failure, self.files) = (files.as_ref().err().cloned(), files.unwrap_or_default());
        let near = self.files.partition_point(|file| file.shown.path < path);
        let is_judged = std::mem::take(&mut self.is_judged);
        let open =
            (near..self.len()).chain(0..near).find(|index| self.files[*index].kept != Kept::All);
        self.selected =
            open.filter(|_| is_judged).unwrap_or(near.min(self.len().saturating_sub(1)));
        if self.file().is_none_or(|file| file.shown.path != path) {
            self.select(self.selected);
        }
    }

    /// A diff for a file that the reader has left is dropped.
    pub fn set_diff(&mut self, shown: TreeChange, diff: FileDiff) {
        if self.file().is_some_and(|file| file.shown == shown) {
            self.comments.follow(&shown.path, diff.hunks.iter().flat_map(|hunk| &hunk.lines));
            let reader = Reader::new(shown, diff, self.manner);
            self.reader = Some(match self.reader.take() {
                Some(earlier) => reader.at_the_place_of(&earlier),
                None => reader,
            });
            if self.seeking > 0 {
                self.seek(true);
            }
        }
    }

    /// Files are watched, and diffs made, only while the view `is_shown`.
    pub fn take_requests(&mut self, is_shown: bool) -> Vec<Command> {
        let is_turned = std::mem::replace(&mut self.is_followed, is_shown) != is_shown;
        // A sub-agent's work is shown for one visit, or the tab would go on counting only that.
        if is_turned && !is_shown && self.shows_a_sub_agents() {
            (self.scope, self.list_due) = (Scope::Session, true);
        }
        let is_due = std::mem::take(&mut self.list_due) || is_turned && is_shown;
        let wanted =
            self.file().filter(|_| is_shown).map(|file| (file.shown.clone(), self.context));
        let show =
            wanted.filter(|wanted| self.asked.replace(wanted.clone()).as_ref() != Some(wanted));
        let requests = [
            is_turned.then_some(ReviewCommand::Follow(is_shown)),
            show.map(|(shown, context)| ReviewCommand::Show { shown, context }),
            is_due.then_some(ReviewCommand::List(self.scope.clone())),
        ];
        requests.into_iter().flatten().map(Command::Review).collect()
    }

    pub fn click(&mut self, at: Position) {
        let (area, files) = &self.list;
        match files.get(usize::from(at.y.saturating_sub(area.y))).filter(|_| area.contains(at)) {
            _ if self.field.is_some() => {}
            Some(index) => self.step(*index as isize - self.selected as isize),
            None if let Some(reader) = &mut self.reader => reader.click(at),
            None => {}
        }
    }

    pub fn scroll(&mut self, rows: isize) {
        if let (Some(reader), None) = (&mut self.reader, &self.field) {
            reader.scroll(rows, &self.comments);
        }
    }

    fn step(&mut self, files: isize) {
        let index = self.selected.saturating_add_signed(files);
        if index != self.selected && index < self.len() {
            self.select(index);
        }
    }

    fn select(&mut self, index: usize) {
        (self.selected, self.reader, self.asked) = (index, None, None);
    }

    fn file(&self) -> Option<&ChangedFile> {
        self.files.get(self.selected)
    }

    /// Goes to the next match, which may be in a later file.
    fn seek(&mut self, is_new_file: bool) {
        let is_found =
            self.reader.as_mut().is_some_and(|reader| reader.find(&self.query, is_new_file));
        self.seeking = match (is_found, is_new_file) {
            (true, _) => 0,
            (false, true) => self.seeking - 1,
            (false, false) => self.len(),
        };
        if self.seeking > 0 {
            self.select((self.selected + 1) % self.len().max(1));
        }
        self.is_unfound = !is_found && self.seeking == 0;
    }
}
