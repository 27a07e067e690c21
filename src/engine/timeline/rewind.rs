//! Carries a rewind out. The files and the journal's entry go together, so no interrupt comes
//! between them. All of it blocks.

use std::io;

use super::Target;
use super::restore::Restoration;
use super::waypoints::Spared;
use crate::engine::history;
use crate::engine::session::Session;
use crate::protocol::{Extent, Problem, Rewind, RewindKind, TreeChange};
use crate::text;
use crate::workspace::Restored;

const MOST_FAILURES_NAMED: usize = 8;

pub struct Request {
    pub target: Target,
    pub kind: RewindKind,
    pub extent: Extent,
    /// The files concerned lose other people's edits too.
    pub exact: bool,
    /// It finishes an undo, and touches no other file.
    pub only: Option<Spared>,
}

pub fn plan(session: &Session, target: &Target, exact: bool) -> io::Result<Restoration> {
    let after = target.files.after;
    let steps = session.state(|state| match target.until {
        Some(last) => state.history.between(after, last),
        None => state.history.after(after),
    });
    Restoration::plan(session, &steps, &target.files, exact)
}

pub fn carry_out(session: &Session, request: Request) -> Result<(), Problem> {
    let Request { target, kind, extent, exact, only } = request;
    let mut plan = match extent {
        Extent::Conversation => Restoration::default(),
        Extent::Both | Extent::Files => plan(session, &target, exact).map_err(no_checkpoint)?,
    };
    only.inspect(|spared| plan.narrow_to(session, spared));
    if kind == RewindKind::Adoption && !plan.conflicts.is_empty() {
        let files = text::some_of(&plan.conflicts, 5);
        return Err(Problem::state(
            format!("{} conflicts with your edits to {files}", target.name),
            "Nothing was changed. Its preview in the Timeline view can adopt it over them.",
        ));
    }
    let Restored { written, failures } =
        session.versions().restore(std::mem::take(&mut plan.steps));
    let mut remarks = plan.remarks();
    let failed: Vec<_> = failures.iter().map(|(path, why)| format!("{path} ({why})")).collect();
    if !failed.is_empty() {
        let files = text::some_of(&failed, MOST_FAILURES_NAMED);
        remarks.insert(0, format!("Left as they are, since they cannot be written: {files}"));
    }
    if kind != RewindKind::Redo {
        remarks.extend(history::dropped_commits(&session.store, &written));
    }
    let left = session.head();
    let (parent, notes, prompt) = match extent {
        Extent::Files if target.until.is_some() => (left, None, None),
        Extent::Files => (left, Some(target.notes.to_vec()), None),
        Extent::Both | Extent::Conversation => (target.head, None, target.prompt.clone()),
    };
    let rewind = Rewind {
        kind,
        extent,
        to: target.name.clone(),
        left,
        span: None,
        written: written.clone(),
        remarks,
        is_partial: plan.is_partial() || !failed.is_empty(),
        spared: plan.spared(),
        notes,
        prompt,
    };
    session.record_rewind(parent, rewind).inspect_err(|_| {
        session.versions().restore(written.iter().map(TreeChange::inverse).collect());
    })?;
    // File tools and merges make folders without recording them.
    let made_since = session.time_of(target.files.after);
    for step in written.iter().filter(|step| step.new.is_none() && step.is_users_file()) {
        let is_known = |folder: &str| plan.known_folders.contains(&format!("{folder}/"));
        session.site.workspace.remove_empty_folders(&step.path, made_since, is_known);
    }
    session.pause_members()
}

pub fn no_checkpoint(error: io::Error) -> Problem {
    Problem::state(
        format!("the checkpoint cannot be used: {error}"),
        "Nothing was changed. `reins prune` may have removed it; the conversation alone can still go back.",
    )
}
