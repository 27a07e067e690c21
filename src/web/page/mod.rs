//! Draws a session from its events. `intention` turns the page's actions into commands.

mod agents;
mod changes;
mod controls;
mod diff;
mod folders;
mod footer;
mod heading;
mod intention;
mod items;
pub mod list;
mod markdown;
mod next_steps;
mod notice;
mod plan;
mod questions;
mod report;
mod scene;
pub mod start;
mod transcript;
mod typed;

use std::collections::BTreeMap;

pub use self::folders::FolderNames;
pub use self::intention::Intention;

use self::changes::ChangesPane;
use self::plan::PlanPane;
use self::scene::{Scene, Stage};
use self::transcript::TranscriptPane;
use super::node::el;
use super::slots::Slots;
use crate::protocol::{
    Command, Entry, EntryId, Event, PendingQuestion, Problem, QuestionId, Record, SessionInfo,
    SessionOutcome, WorktreeState, live_branch,
};
use crate::view_model::Session;

pub struct Page {
    slots: Slots,
    session: Session,
    folder_name: String,
    is_running: bool,
    /// What has last become of the worktree while the page has watched, and its words in the transcript.
    worktree_news: Option<(WorktreeState, String)>,
    stage: Stage,
    last_entry: Option<EntryId>,
    questions: BTreeMap<QuestionId, PendingQuestion>,
    transcript: TranscriptPane,
    plan: PlanPane,
    changes: ChangesPane,
    /// True if the slots that are drawn as a whole are out of date.
    is_stale: bool,
}

impl Page {
    /// `entries` is the whole journal, with all its branches.
    pub fn new(
        mut info: SessionInfo,
        entries: Vec<Entry>,
        is_running: bool,
        folders: &FolderNames,
    ) -> Self {
        let (comments, plan_draft) = (std::mem::take(&mut info.comments), info.plan_draft.take());
        let mut page = Self {
            slots: Slots::default(),
            folder_name: folders.name(info.folder()),
            session: Session::new(info),
            is_running,
            worktree_news: None,
            stage: Stage::default(),
            last_entry: entries.last().map(|entry| entry.id),
            questions: BTreeMap::new(),
            transcript: TranscriptPane::new(is_running),
            plan: PlanPane::default(),
            changes: ChangesPane::new(comments),
            is_stale: true,
        };
        entries.iter().for_each(|entry| page.session.record(entry));
        page.session.apply(&Event::CaughtUp);
        page.replay(live_branch(&entries).cloned().collect());
        plan_draft.into_iter().for_each(|draft| page.plan.state.restore(*draft));
        let warnings =
            page.session.take_warnings().into_iter().map(|it| el("p", "warning").with(it));
        page.slots.set("warnings", warnings.enumerate());
        page
    }

    pub fn last_entry(&self) -> Option<EntryId> {
        self.last_entry
    }

    /// True once the job that has removed the session's worktree is over.
    pub fn has_lost_worktree(&self) -> bool {
        matches!(self.worktree_news, Some((WorktreeState::Removed, _))) && !self.session.is_busy()
    }

    pub fn close_notice(&mut self) {
        notice::show(None, &mut self.slots);
    }

    pub fn on_event(&mut self, event: Event) {
        self.session.apply(&event);
        self.is_stale |= !matches!(event, Event::Live { .. });
        match event {
            Event::Recorded(entry) => {
                self.last_entry = Some(entry.id);
                self.session.record(&entry);
                self.changes.record(&entry);
                if entry.agent.is_main() && notice::is_outdated_by(&entry.record) {
                    self.close_notice();
                }
                if let Record::SessionWorktree { state, text } = &entry.record {
                    self.worktree_news = Some((*state, text.clone()));
                }
                self.follow(&entry);
                self.transcript.record(entry, &mut self.slots);
            }
            Event::Rewound(entries) => self.replay(entries),
            Event::Live { agent, delta } => self.transcript.stream(&agent, delta, &mut self.slots),
            Event::Asked(ask) => _ = self.questions.insert(ask.id, ask),
            Event::Answered(id) => _ = self.questions.remove(&id),
            Event::Proved(report) => {
                self.changes.set_proved(report.clone());
                self.transcript.set_proved(report, &mut self.slots)
            }
            Event::Estimate { plan, estimate } => self.plan.state.set_estimate(&plan, *estimate),
            Event::Progress(changed) => self.plan.state.set_changed_files(changed),
            Event::FilesChanged => self.changes.invalidate(),
            Event::Changes { files, .. } => self.changes.set_files(files, &mut self.slots),
            Event::Diff { shown, diff } => self.changes.set_diff(shown, *diff),
            Event::Managed(Ok(SessionOutcome { words, next: None, .. }))
                if self.worktree_news.as_ref().is_some_and(|(_, text)| *text == words) => {}
            other => {
                if let Some(reply) = notice::of_event(other, &self.session) {
                    notice::show(Some(reply), &mut self.slots)
                }
            }
        }
    }

    /// What the engine is to be asked, for the slots that are `demanded`.
    pub fn take_queries(&mut self, demanded: &[String]) -> Vec<Command> {
        [self.plan.state.take_queries(), self.changes.take_queries(demanded)].concat()
    }

    pub fn draw(&mut self) -> &mut Slots {
        if std::mem::take(&mut self.is_stale) {
            let scene = Scene {
                session: &self.session,
                folder_name: &self.folder_name,
                is_running: self.is_running,
                stage: self.stage,
                questions: &self.questions,
                fold: self.transcript.fold(),
                plan_form: self.plan.form(),
                has_unanswered_plan: self.plan.is_unanswered(),
            };
            heading::draw(&scene, &mut self.slots);
            footer::draw(&scene, &mut self.slots);
            questions::draw(&scene, &mut self.slots);
            next_steps::draw(&scene, &mut self.slots);
            agents::draw(&scene, &mut self.slots);
            self.plan.draw(&scene, &mut self.slots);
            self.changes.draw(&scene, &mut self.slots);
        }
        &mut self.slots
    }

    /// Shows the entries of one branch, in place of all so far.
    fn replay(&mut self, entries: Vec<Entry>) {
        (self.plan, self.stage) = Default::default();
        let whole = self.session.begin_replay();
        for entry in &entries {
            self.session.record(entry);
            self.follow(entry);
        }
        self.session.end_replay(whole);
        self.transcript.replay(entries, &self.session.info().id, &mut self.slots);
    }

    fn follow(&mut self, entry: &Entry) {
        if entry.agent.is_main() {
            self.plan.record(entry);
            self.stage.record(&entry.record);
        }
    }
}

/// The page of a session that cannot be shown.
pub fn draw_failure(problem: &Problem, slots: &mut Slots) {
    slots.fill("heading", Some(el("h1", "").with("Reins")));
    slots.fill("warnings", Some(items::error(problem)));
    slots.fill(changes::REMARK, Some(el("p", "empty").with(problem.sentence())));
}
