//! Finds the functions that one check holds, in as few runs as it can.
//!
//! Old bodies are tried first, each alone, since an old writer passes with its old reader. If one does
//! not build, the whole files are put back, which clears a refactoring in one run. Failing bodies
//! follow, in batches, since each announces itself.

mod batches;
mod repeats;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use self::batches::split;
use self::repeats::Repeats;
use super::outcome::{self, Outcome};
use super::progress::Progress;
use super::runner::{Baseline, Runner};
use super::subjects::{Subject, Subjects};
use crate::diff::Edit;
use crate::diff::mutation::{Mutant, Novelty, Target};
use crate::engine::halt::Halt;
use crate::engine::services::Trial;
use crate::protocol::{Evidence, Mutation};
use crate::text;

#[derive(Clone, Copy)]
struct Member<'a> {
    index: usize,
    path: &'a str,
    target: &'a Target,
    mutant: &'a Mutant,
}

pub struct Search<'a> {
    runner: &'a Runner<'a>,
    baseline: Baseline,
    /// True if this check shows no tests, and another one does.
    may_be_linter: bool,
    subjects: &'a Subjects,
    progress: &'a mut Progress,
    /// The functions whose failing body is to be tried, with their evidence if the check calls them.
    if_called: HashMap<usize, Evidence>,
    /// The mutants whose control has passed.
    controlled: HashSet<(usize, Mutation)>,
    /// The files that have been put back as a whole.
    reverted: HashSet<&'a str>,
    /// The functions of files that pass the same tests when put back.
    refactored: HashSet<usize>,
    repeats: Repeats<'a>,
}

impl<'a> Search<'a> {
    pub fn new(
        runner: &'a Runner<'a>,
        baseline: Baseline,
        may_be_linter: bool,
        subjects: &'a Subjects,
        progress: &'a mut Progress,
    ) -> Self {
        let (if_called, controlled, reverted, refactored, repeats) = Default::default();
        Self {
            runner,
            baseline,
            may_be_linter,
            subjects,
            progress,
            if_called,
            controlled,
            reverted,
            refactored,
            repeats,
        }
    }

    pub async fn run(mut self) -> Result<(), Halt> {
        let open = self.progress.open();
        for index in &open {
            if self.member(*index, Mutation::OldBody).is_none() {
                self.fall_back(*index, self.held(Mutation::FailingBody));
            }
        }
        for index in &open {
            if let Some(member) = self.member(*index, Mutation::OldBody) {
                self.try_old_body(member).await?;
            }
        }
        // A function that fails at once never reaches those that are nested in it.
        let mut by_depth = BTreeMap::<_, Vec<_>>::new();
        let due = open.iter().filter(|it| self.if_called.contains_key(it));
        for member in due.filter_map(|it| self.member(*it, Mutation::FailingBody)) {
            by_depth.entry(member.target.depth).or_default().push(member);
        }
        let mut batches = Vec::from_iter(by_depth.into_values());
        while let Some(batch) = batches.pop() {
            if !batch.is_empty() {
                batches.extend(self.try_failing_bodies(batch).await?.into_iter().rev());
            }
        }
        self.rule_out_chance().await
    }

    async fn try_old_body(&mut self, member: Member<'a>) -> Result<(), Halt> {
        let Member { index, target, .. } = member;
        let (outcome, has_run) = loop {
            let (timeout, trial) = (self.baseline.timeout, self.run_check(&[member], true).await?);
            let outcome = Outcome::of(&trial, &self.baseline.signs);
            let has_built = outcome != Outcome::NotCompiled && !self.misses_name(&member, &trial);
            if outcome == Outcome::Passed || !has_built && self.is_refactored(member).await? {
                self.progress.settle(index, Evidence::Untested);
                return Ok(());
            } else if !has_built || outcome == Outcome::Linted {
                break (outcome, false);
            } else if !self.fails_again(member, &trial).await? {
                return Ok(());
            }
            let is_sound = outcome == Outcome::TestsFailed
                || self.control(&[member], Mutation::OldBody).await?;
            if !self.was_cut_short(&trial, timeout) {
                break (outcome, is_sound);
            }
        };
        match outcome {
            Outcome::TestsFailed if has_run => {
                self.progress.settle(index, self.held(Mutation::OldBody))
            }
            // Only a check that calls the function can have failed on its behaviour.
            Outcome::Unexplained if has_run => self.fall_back(index, self.held(Mutation::OldBody)),
            // With a new signature, it is as good as a new function.
            _ if target.novelty == Novelty::Signature => {
                self.fall_back(index, self.held(Mutation::FailingBody))
            }
            _ => {
                let reason = format!("{} calls it, but its old body no longer builds", self.name());
                self.fall_back(index, Evidence::Unknown { reason })
            }
        }
        Ok(())
    }

    /// Returns the batches that are left to try of this one.
    async fn try_failing_bodies(
        &mut self,
        batch: Vec<Member<'a>>,
    ) -> Result<Vec<Vec<Member<'a>>>, Halt> {
        let (timeout, trial) = (self.baseline.timeout, self.run_check(&batch, true).await?);
        let outcome = Outcome::of(&trial, &self.baseline.signs);
        if outcome == Outcome::Passed {
            batch.iter().for_each(|it| self.progress.settle(it.index, Evidence::Untested));
            return Ok(Vec::new());
        }
        let (causes, has_built) = (outcome::causes(&trial.output), outcome != Outcome::NotCompiled);
        let (called, rest): (Vec<_>, Vec<_>) =
            batch.iter().partition(|it| has_built && causes.contains(&&*it.target.marker));
        if !called.is_empty() {
            called.iter().for_each(|member: &Member<'_>| self.settle_called(member.index));
            return Ok(vec![rest]);
        }
        if let [member] = batch[..]
            && has_built
            && !self.fails_again(member, &trial).await?
        {
            return Ok(Vec::new());
        }
        // A test that fails without a marker may be one that reads the source.
        let is_explained = outcome == Outcome::TestsFailed
            && batch.iter().any(|it| trial.output.contains(&it.target.marker));
        let is_sound =
            !has_built || is_explained || self.control(&batch, Mutation::FailingBody).await?;
        match &batch[..] {
            _ if self.was_cut_short(&trial, timeout) => return Ok(vec![batch]),
            [member] => self.judge_failing_body(member, outcome, is_sound),
            _ => return Ok(split(batch, &trial)),
        }
        Ok(Vec::new())
    }

    /// Whether a later pass has shown that the trial's `timeout` was too short.
    fn was_cut_short(&self, trial: &Trial, timeout: Duration) -> bool {
        trial.has_timed_out && self.baseline.timeout > timeout * 2
    }

    fn misses_name(&self, Member { target, .. }: &Member<'_>, trial: &Trial) -> bool {
        outcome::misses_name(&trial.output, |name| {
            target.lost_names.iter().any(|lost| lost == name)
                || name != target.name && self.subjects.uncallable.contains(name)
        })
    }

    /// Puts whole files back. If the same tests pass, an old body that does not build alone is part of
    /// a refactoring.
    async fn is_refactored(&mut self, member: Member<'a>) -> Result<bool, Halt> {
        let subjects = self.subjects;
        let edits = subjects.reverts_like(member.path);
        let is_reverted = |path: &str| edits.iter().any(|(file, _)| *file == path);
        if !is_reverted(member.path) || self.reverted.contains(member.path) {
            return Ok(self.refactored.contains(&member.index));
        }
        self.reverted.extend(edits.iter().map(|(path, _)| *path));
        let trial = self.run_with(&edits, true).await?;
        let passes = trial.ok && trial.report.counts == self.baseline.counts;
        for index in self.progress.open().into_iter().filter(|_| passes) {
            let Subject { path, target: Some(target) } = &subjects.all[index] else { continue };
            if is_reverted(path) && target.novelty != Novelty::Function {
                self.refactored.insert(index);
                if target.old_body.is_none() && self.if_called.remove(&index).is_some() {
                    self.progress.settle(index, Evidence::Untested);
                }
            }
        }
        Ok(self.refactored.contains(&member.index))
    }

    fn judge_failing_body(&mut self, member: &Member<'_>, outcome: Outcome, is_sound: bool) {
        let reason = match outcome {
            Outcome::NotCompiled => "it does not compile with a failing body".to_owned(),
            _ if is_sound => return self.settle_called(member.index),
            _ if self.may_be_linter => {
                return self.progress.settle(member.index, Evidence::Untested);
            }
            _ => format!("{} also fails on an edit that changes no behaviour", self.name()),
        };
        self.progress.settle(member.index, Evidence::Unknown { reason });
    }

    /// Leaves a function to its failing body. If the check passes with that, it holds no change either.
    fn fall_back(&mut self, index: usize, if_called: Evidence) {
        if self.member(index, Mutation::FailingBody).is_some() {
            self.if_called.insert(index, if_called);
        } else {
            let reason = "its file is protected, or its body has no place for a failure".into();
            self.progress.settle(index, Evidence::Unknown { reason });
        }
    }

    fn settle_called(&mut self, index: usize) {
        if let Some(evidence) = self.if_called.remove(&index) {
            self.progress.settle(index, evidence);
        }
    }

    /// Whether the check passes with the text of these mutants, if none of it is run.
    async fn control(&mut self, batch: &[Member<'a>], mutation: Mutation) -> Result<bool, Halt> {
        let keys = batch.iter().map(|member| (member.index, mutation));
        let is_known = keys.clone().all(|key| self.controlled.contains(&key));
        let passes = is_known || self.run_check(batch, false).await?.ok;
        self.controlled.extend(keys.filter(|_| passes));
        Ok(passes)
    }

    async fn run_check(&mut self, batch: &[Member<'a>], is_live: bool) -> Result<Trial, Halt> {
        self.run_with(&edits(batch, is_live), is_live).await
    }

    async fn run_with(&mut self, edits: &[(&str, &Edit)], may_hang: bool) -> Result<Trial, Halt> {
        self.progress.count_run();
        let trial = self.runner.run(&mut self.baseline, edits, may_hang).await?;
        if trial.ok {
            self.repeats.note_pass();
        }
        Ok(trial)
    }

    fn member(&self, index: usize, mutation: Mutation) -> Option<Member<'a>> {
        let subject = self.subjects.all.get(index)?;
        let target = subject.target.as_ref()?;
        let mutant = match mutation {
            Mutation::OldBody => target.old_body.as_ref()?,
            Mutation::FailingBody => target.failing_body.as_ref()?,
        };
        Some(Member { index, path: &subject.path, target, mutant })
    }

    fn held(&self, mutation: Mutation) -> Evidence {
        Evidence::Held { by: self.baseline.command.clone(), mutation }
    }

    fn name(&self) -> String {
        text::quote(&self.baseline.command)
    }
}

/// The mutants themselves if `is_live`, or else their controls.
fn edits<'a>(batch: &[Member<'a>], is_live: bool) -> Vec<(&'a str, &'a Edit)> {
    let edit = |it: &'a Mutant| if is_live { &it.edit } else { &it.control };
    batch.iter().map(|it| (it.path, edit(it.mutant))).collect()
}
