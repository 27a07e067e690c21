//! Takes a session back to an earlier point, or over to another branch.
//!
//! A rewind is one more entry, whose parent is that point. It holds where it came from, so every
//! rewind can be undone, and nothing is ever taken out of the journal.

mod lesson;
mod restore;
mod rewind;
mod waypoints;

use std::sync::Arc;
use std::time::SystemTime;

pub use waypoints::{Target, Waypoints};

use self::rewind::{Request, no_checkpoint};
use super::agent::{Agent, Halt};
use super::history::{NetChanges, OthersEdits};
use super::session::Session;
use super::{blocking, notes, review};
use crate::protocol::{
    AgentId, EntryId, Event, Extent, FilesAt, Journey, Layer, Preview, Problem, Record, RewindKind,
    Sight, Status, Topic, TreeChange, WaypointKind,
};

const MOST_PREVIEWED: usize = 30;
const PREVIEW_LINES: usize = 300;

impl Agent {
    pub async fn travel(&mut self, journey: Journey) -> Result<(), Problem> {
        self.check_workspace()?;
        self.begin_turn().await?;
        let all = self.session.waypoints();
        let nothing = |to: &str| {
            Problem::new(
                Layer::State,
                format!("there is nothing to {to}"),
                "Each session has its own history: `reins resume` lists them, and /timeline shows one.",
            )
        };
        let (goal, only) =
            all.unfinished.clone().filter(|_| journey == Journey::ForcedUndo).unzip();
        let target = match journey {
            Journey::Undo | Journey::ForcedUndo => {
                goal.or_else(|| all.undo()).ok_or_else(|| nothing("undo"))?
            }
            Journey::Redo => all.redo().ok_or_else(|| nothing("redo"))?,
            Journey::Back => all.back().ok_or_else(|| nothing("undo"))?,
            Journey::To { waypoint, exact, .. } => {
                let point = all.get(waypoint).ok_or_else(|| nothing("go to"))?;
                if let WaypointKind::Attempt(_) = point.shown.kind {
                    self.adopt_attempt(point.target.clone(), exact).await?;
                    let verdict = self.verify_as_it_stands().await;
                    return self.conclude_turn(verdict).await;
                }
                point.target.clone()
            }
        };
        let (kind, extent, exact) = match journey {
            Journey::Undo | Journey::Back => (RewindKind::Undo, Extent::Both, false),
            Journey::ForcedUndo => (RewindKind::Undo, Extent::Both, true),
            // The conversation has gone on since the undo, and so it stays.
            Journey::Redo if target.until.is_some() => (RewindKind::Redo, Extent::Files, false),
            Journey::Redo => (RewindKind::Redo, Extent::Both, false),
            Journey::To { extent, exact, .. } => (RewindKind::Undo, extent, exact),
        };
        self.rewind(Request { target, kind, extent, exact, only }).await?;
        // A point can lie between a call and its result.
        self.close_open_calls()
    }

    pub fn brief_on_rewinds(&self) -> Result<(), Problem> {
        let news = self.state(|state| state.untold.join("\n"));
        if news.is_empty() { Ok(()) } else { self.brief(Topic::Rewind, news) }
    }

    /// All of its work or, if the user's edits are in the way, none.
    pub async fn adopt_attempt(&mut self, mut target: Target, exact: bool) -> Result<(), Problem> {
        let notes = target.notes.iter().cloned().chain(self.session.notes_from_elsewhere());
        target.notes = notes::within_budget(notes.collect()).into();
        self.verifier.acted = true;
        self.rewind(Request {
            target,
            kind: RewindKind::Adoption,
            extent: Extent::Files,
            exact,
            only: None,
        })
        .await
    }

    /// The checks' verdict on the user's folder, with nobody to mend a failure.
    pub async fn verify_as_it_stands(&mut self) -> Result<(Status, String), Halt> {
        let (checks, withheld) = self.checks_due(true).await?;
        Ok(self.examine(&checks).await?.verdict(&checks, withheld, true))
    }

    async fn rewind(&self, request: Request) -> Result<(), Problem> {
        self.track().await?;
        // A job would go on writing to a file that is no longer there, or undo the undo.
        let stops_jobs =
            request.extent != Extent::Conversation && self.session.recorder.has_open_files();
        if stops_jobs {
            self.jobs.stop_all().await;
            self.track().await?;
        }
        let session = self.session.clone();
        blocking(move || rewind::carry_out(&session, request)).await?;
        if stops_jobs {
            self.notify("The background jobs were stopped, since one of them was writing.")?;
        }
        Ok(())
    }
}

impl Session {
    pub fn waypoints(&self) -> Waypoints {
        Waypoints::of(self.hub().history())
    }

    fn time_of(&self, entry: EntryId) -> Option<SystemTime> {
        let at = self.hub().history().iter().rfind(|known| known.id == entry)?.at;
        SystemTime::UNIX_EPOCH.checked_add(at.as_duration().unsigned_abs())
    }

    pub fn timeline(&self) -> Event {
        let all = self.waypoints();
        Event::Timeline {
            here: all.here,
            waypoints: all.points.into_iter().map(|point| point.shown).collect(),
        }
    }

    pub async fn preview(self: Arc<Self>, sight: Sight) -> Event {
        blocking(move || {
            let preview = self.look(&sight).unwrap_or_else(|error| Preview {
                remarks: vec![no_checkpoint(error).message],
                ..Preview::default()
            });
            Event::Preview { sight, preview }
        })
        .await
    }

    /// Blocks.
    fn look(&self, sight: &Sight) -> std::io::Result<Preview> {
        let (mut changes, remarks) = match sight {
            Sight::Between(old, new) => (self.changes_between(old, new)?, Vec::new()),
            Sight::Rewind(id) => {
                let Some(target) = self.waypoints().get(*id).map(|it| it.target.clone()) else {
                    return Ok(Preview::default());
                };
                let plan = rewind::plan(self, &target, false)?;
                let mut remarks = plan.remarks();
                let (files, others): (Vec<_>, Vec<_>) =
                    plan.steps.into_iter().partition(TreeChange::is_users_file);
                if others.iter().any(|step| !step.is_folder()) {
                    remarks.push("Git's branches, index and stash go back too.".into());
                }
                (files, remarks)
            }
        };
        review::leave_out_hidden(&self.site.workspace, &mut changes);
        let diffs = review::diffs(&self.store, &changes[..changes.len().min(MOST_PREVIEWED)]);
        Ok(Preview {
            diffs: diffs.map(|diff| diff.shortened(PREVIEW_LINES)).collect(),
            files: changes.len(),
            remarks,
        })
    }

    /// Blocks.
    fn changes_between(&self, old: &FilesAt, new: &FilesAt) -> std::io::Result<Vec<TreeChange>> {
        let patch = |at: &FilesAt| {
            at.patch.as_ref().map_or(Ok(Vec::new()), |(base, tree)| self.store.compare(base, tree))
        };
        let (first, last) = (old.after.min(new.after), old.after.max(new.after));
        let steps = self.state(|state| state.history.between(first, last));
        let written = NetChanges::of(self.versions(), OthersEdits::Shown, &steps)?.listed();
        let written = written.into_changes().into_iter();
        let mut net = NetChanges::new(self.versions(), OthersEdits::Shown);
        net.add(patch(old)?.iter().map(TreeChange::inverse));
        net.add(written.map(|change| if old.after == first { change } else { change.inverse() }));
        net.add(patch(new)?);
        Ok(net.into_changes())
    }

    pub fn prune(&self, waypoint: EntryId) -> Result<Event, Problem> {
        if self.waypoints().get(waypoint).is_none_or(|point| point.shown.is_live) {
            return Ok(Event::Told("The session has come this way, so it stays.".into()));
        }
        self.record(&AgentId::main(), Record::Pruned { waypoint })?;
        Ok(Event::Told("Pruned.".into()))
    }
}
