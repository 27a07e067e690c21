//! Takes a session back to an earlier point, or over to another branch.
//!
//! A rewind is one more entry, whose parent is that point. It holds where it came from, so every
//! rewind can be undone, and nothing is ever taken out of the journal.

mod lesson;
mod restore;
mod waypoints;

use std::sync::Arc;
use std::time::SystemTime;

pub use waypoints::{Target, Waypoints};

use self::restore::Restoration;
use super::agent::{Agent, Halt};
use super::session::Session;
use super::transfer::{self, Obstacle};
use super::{blocking, notes, review};
use crate::protocol::{
    AgentId, EntryId, Event, Extent, Journey, Layer, ObjectId, Preview, Problem, Record, Rewind,
    RewindKind, Sight, Status, Topic, WaypointKind,
};
use crate::text;

const MOST_PREVIEWED: usize = 30;
const PREVIEW_LINES: usize = 300;

impl Agent {
    pub async fn travel(&mut self, journey: Journey) -> Result<(), Problem> {
        let all = self.session.waypoints();
        let nothing = |to: &str| {
            Problem::new(
                Layer::State,
                format!("there is nothing to {to}"),
                "Each session has its own history: `reins resume` lists them, and /timeline shows one.",
            )
        };
        let target = match journey {
            Journey::Undo => all.undo().ok_or_else(|| nothing("undo"))?,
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
            Journey::Redo => (RewindKind::Redo, Extent::Both, false),
            Journey::To { extent, exact, .. } => (RewindKind::Undo, extent, exact),
        };
        self.rewind(target, kind, extent, exact).await?;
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
        self.snapshot().await?;
        self.verifier.acted = true;
        self.rewind(target, RewindKind::Adoption, Extent::Files, exact).await
    }

    /// The checks' verdict on the user's folder, with nobody to mend a failure.
    pub async fn verify_as_it_stands(&mut self) -> Result<(Status, String), Halt> {
        let (checks, withheld) = self.checks_due(true).await?;
        Ok(self.examine(&checks).await?.verdict(&checks, withheld, true))
    }

    async fn rewind(
        &self,
        target: Target,
        kind: RewindKind,
        extent: Extent,
        exact: bool,
    ) -> Result<(), Problem> {
        let present = self.site.tracker.scan().await.map_err(no_checkpoint)?;
        let session = self.session.clone();
        // The files and the entry go together, so no interrupt comes between them.
        blocking(move || {
            let files = target.files.as_ref().filter(|_| extent != Extent::Conversation);
            let plan = files
                .map(|(tree, since)| Restoration::plan(&session, &present, tree, *since, exact));
            let plan = plan.transpose().map_err(no_checkpoint)?.unwrap_or_default();
            if kind == RewindKind::Adoption && !plan.conflicts.is_empty() {
                let message = format!(
                    "{} conflicts with your edits to {}",
                    target.name,
                    text::some_of(&plan.conflicts, 5)
                );
                return Err(Problem::state(
                    message,
                    "Nothing was changed. Its preview in the Timeline view can adopt it over them.",
                ));
            }
            let (workspace, store) = (&session.site.workspace, &session.store);
            let after = store.amend(&present, &plan.steps).map_err(no_checkpoint)?;
            let mut remarks = transfer::write(workspace, store, &plan.steps).map_err(unwritten)?;
            remarks.extend(plan.remarks());
            let left = session.head();
            let (parent, notes, prompt) = match extent {
                Extent::Files => (left, Some(target.notes.to_vec()), None),
                Extent::Both | Extent::Conversation => (target.head, None, target.prompt.clone()),
            };
            let rewind = Rewind {
                kind,
                extent,
                to: target.name.clone(),
                left,
                span: (present, after),
                written: plan.steps.clone(),
                remarks,
                notes,
                prompt,
            };
            session.record_rewind(parent, rewind).inspect_err(|_| {
                let _ = transfer::write(workspace, store, &transfer::inverses(&plan.steps));
            })?;
            let made_since = files.and_then(|(_, since)| session.time_of(*since));
            for step in plan.steps.iter().filter(|step| step.new.is_none()) {
                workspace.remove_empty_folders(&step.path, made_since);
            }
            session.pause_members()
        })
        .await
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
        let present =
            if let Sight::Rewind(_) = sight { self.site.tracker.scan().await.ok() } else { None };
        blocking(move || {
            let preview = self.look(&sight, present).unwrap_or_else(|error| Preview {
                remarks: vec![no_checkpoint(error).message],
                ..Preview::default()
            });
            Event::Preview { sight, preview }
        })
        .await
    }

    /// Blocks.
    fn look(&self, sight: &Sight, present: Option<ObjectId>) -> std::io::Result<Preview> {
        let (mut changes, remarks) = match sight {
            Sight::Between(old, new) => (self.store.compare(old, new)?, Vec::new()),
            Sight::Rewind(id) => {
                let files = self.waypoints().get(*id).and_then(|point| point.target.files.clone());
                let Some(((tree, since), present)) = files.zip(present) else {
                    return Ok(Preview::default());
                };
                let plan = Restoration::plan(self, &present, &tree, since, false)?;
                let remarks = plan.remarks();
                (plan.steps, remarks)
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

    pub fn prune(&self, waypoint: EntryId) -> Result<Event, Problem> {
        if self.waypoints().get(waypoint).is_none_or(|point| point.shown.is_live) {
            return Ok(Event::Told("The session has come this way, so it stays.".into()));
        }
        self.record(&AgentId::main(), Record::Pruned { waypoint })?;
        Ok(Event::Told("Pruned.".into()))
    }
}

fn no_checkpoint(error: std::io::Error) -> Problem {
    Problem::state(
        format!("the checkpoint cannot be used: {error}"),
        "Nothing was changed. `reins prune` may have removed it; the conversation alone can still go back.",
    )
}

fn unwritten(obstacle: Obstacle) -> Problem {
    let why = match obstacle {
        Obstacle::Stale(path) => format!("{path} is changing"),
        Obstacle::Unfit(why) => why,
    };
    Problem::state(why, "Nothing was changed. Mend that, and try again.")
}
