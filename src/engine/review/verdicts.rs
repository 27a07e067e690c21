//! Keeps and reverts exactly what the user was shown, and takes either back.

use std::collections::HashSet;

use super::listing::Item;
use super::versions::{contents, unreadable};
use super::{Desk, Refusal};
use crate::diff::{self, CONTEXT_LINES};
use crate::engine::blocking;
use crate::engine::session::Session;
use crate::engine::transfer::{self, Obstacle, inverses};
use crate::protocol::{AgentId, Event, HunkPlace, Node, Record, Scope, TreeChange, Verdict};
use crate::text;
use crate::workspace::Restored;

/// Of a revert, for the model.
const MOST_LINES_TOLD: usize = 60;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Decision {
    Keep,
    Revert,
}

impl Desk {
    pub async fn keep(
        &mut self,
        scope: &Scope,
        shown: &[TreeChange],
        hunk: Option<HunkPlace>,
    ) -> Result<(), Refusal> {
        let mut verdict = Verdict { subject: subject(shown, hunk), ..Verdict::default() };
        for item in self.still_shown(scope, shown).await?.into_iter().filter(|item| !item.is_kept())
        {
            let new = self.after_verdict(item.shown(), hunk, Decision::Keep).await?;
            verdict.kept.extend(item.origin);
            verdict.kept.push(TreeChange {
                old: item.kept.unwrap_or(item.change.old),
                new,
                path: item.change.path,
            });
        }
        if verdict.kept.is_empty() { Ok(()) } else { self.record(Record::Verdict(verdict)) }
    }

    pub async fn revert(
        &mut self,
        scope: &Scope,
        shown: &TreeChange,
        hunk: Option<HunkPlace>,
    ) -> Result<Event, Refusal> {
        let files = std::slice::from_ref(shown);
        let mut verdict = Verdict { subject: subject(files, hunk), ..Verdict::default() };
        for item in self.still_shown(scope, files).await? {
            let restored = self.after_verdict(shown.clone(), hunk, Decision::Revert).await?;
            let step =
                TreeChange { path: shown.path.clone(), old: shown.new.clone(), new: restored };
            verdict.written = match &item.origin {
                Some(origin) if hunk.is_none() && (item.kept.is_none() || item.is_kept()) => {
                    verdict.account = format!("It is {} again.\n", origin.path);
                    vec![origin.inverse(), item.change.inverse()]
                }
                _ => vec![step.clone()],
            };
            verdict.account += &match step.new {
                Some(_) => diff::unified(
                    &self.compare(&step, CONTEXT_LINES).await?.shortened(MOST_LINES_TOLD),
                ),
                None => "The file is gone.\n".to_owned(),
            };
        }
        self.spare_users_files(&verdict.written).await?;
        let told = Event::Told(format!("Reverted {}. u undoes it.", verdict.subject));
        self.write(verdict.written.clone(), Record::Verdict(verdict)).await.map(|()| told)
    }

    /// A revert deletes only a file that an agent of this session has created.
    async fn spare_users_files(&mut self, steps: &[TreeChange]) -> Result<(), Refusal> {
        let Some(removal) = steps.iter().find(|step| step.new.is_none()) else { return Ok(()) };
        let is_its_creation =
            |item: &Item| item.change.path == removal.path && item.change.old.is_none();
        if self.items(&Scope::Session).await?.iter().any(is_its_creation) {
            return Ok(());
        }
        Err(format!(
            "Nothing was done: {} is not the agent's, so only you delete it.",
            removal.path
        ))
    }

    /// One that cannot be undone does not stand in the way of those before it.
    pub async fn undo(&mut self) -> Result<Event, Refusal> {
        let last = self.session.state(|state| {
            let mut verdicts = state.review.verdicts.iter().cloned().enumerate();
            verdicts.rfind(|(_, verdict)| !self.passed_over.contains(verdict))
        });
        let Some((index, verdict)) = last else {
            self.passed_over.clear();
            return Err("There is nothing more to undo.".into());
        };
        let deed = if verdict.written.is_empty() { "keeping" } else { "reverting" };
        let told = Event::Told(format!("Undid {deed} {}.", verdict.subject));
        let undone = self.write(inverses(&verdict.written), Record::VerdictUndone { index }).await;
        undone.map(|()| told).inspect_err(|_| self.passed_over.push(verdict))
    }

    async fn still_shown(
        &mut self,
        scope: &Scope,
        shown: &[TreeChange],
    ) -> Result<Vec<Item>, Refusal> {
        if self.unmerged(scope).is_some() {
            return Err("This work is not in your folder until it is accepted.".into());
        }
        let wanted: HashSet<_> = shown.iter().collect();
        let mut items = self.items(scope).await?;
        items.retain(|item| wanted.contains(&item.shown()));
        if items.len() == wanted.len() { Ok(items) } else { Err(stale(&subject(shown, None))) }
    }

    /// The new side without the hunk, for a revert. Otherwise the old side with it.
    async fn after_verdict(
        &self,
        shown: TreeChange,
        hunk: Option<HunkPlace>,
        decision: Decision,
    ) -> Result<Option<Node>, Refusal> {
        let is_revert = decision == Decision::Revert;
        let (source, target) = if is_revert {
            (shown.old.clone(), shown.new.clone())
        } else {
            (shown.new.clone(), shown.old.clone())
        };
        let (Some(hunk), Some(target), true) = (hunk, target, source.is_some()) else {
            return Ok(source);
        };
        let store = self.session.store.clone();
        blocking(move || {
            let Some([Some(old), Some(new)]) = contents(&store, &shown)? else { return Ok(source) };
            let diff = diff::compare(&shown.path, Some(&old), Some(&new));
            let hunk = diff
                .hunks
                .iter()
                .find(|found| found.place() == hunk)
                .ok_or_else(|| stale(&shown.path))?;
            let (giver, taker) = if is_revert { (old, new) } else { (new, old) };
            let bytes = diff::transplant(hunk, &giver, &taker, is_revert).ok_or(
                "The two versions have other encodings, so only the whole file can be taken.",
            )?;
            Ok(Some(Node { id: store.put_file(&bytes).map_err(unreadable)?, ..target }))
        })
        .await
    }

    /// Without its entry in the journal a change could not be undone, so it does not stay.
    async fn write(&mut self, steps: Vec<TreeChange>, record: Record) -> Result<(), Refusal> {
        let session = self.session.clone();
        let written = blocking(move || {
            apply(&session, &steps)?;
            let recorded =
                session.record(&AgentId::main(), record).map_err(|problem| problem.message);
            recorded.inspect_err(|_| {
                let _ = apply(&session, &inverses(&steps));
            })
        });
        written.await
    }

    pub fn record(&self, record: Record) -> Result<(), Refusal> {
        self.session.record(&AgentId::main(), record).map_err(|problem| problem.message)
    }
}

/// All of the steps or none, and only if each file is still as its step found it. Blocks.
fn apply(session: &Session, steps: &[TreeChange]) -> Result<(), Refusal> {
    session.reserve_store();
    if steps.iter().any(transfer::is_unstored) {
        let Restored { written, failures } = session.versions().restore(steps.to_vec());
        let Some((path, why)) = failures.first() else { return Ok(()) };
        session.versions().restore(inverses(&written));
        return Err(format!("Nothing was written: {path} cannot go back, since {why}."));
    }
    let remarks = transfer::write(&session.site.workspace, &session.store, steps);
    let remarks = remarks.map_err(|obstacle| match obstacle {
        Obstacle::Stale(path) => stale(&path),
        Obstacle::Unfit(why) => format!("Nothing was written: {why}. Change it by hand."),
    })?;
    // The content is written by now, and must reach the journal.
    for text in remarks {
        let _ = session.record(&AgentId::main(), Record::Notice { text });
    }
    Ok(())
}

fn subject(files: &[TreeChange], hunk: Option<HunkPlace>) -> String {
    match (files, hunk) {
        ([file], Some(_)) => format!("a hunk of {}", file.path),
        ([file], None) => file.path.clone(),
        _ => text::count(files.len(), "file"),
    }
}

fn stale(subject: &str) -> Refusal {
    format!("Nothing was done: {subject} changed in the meantime. Look again.")
}
