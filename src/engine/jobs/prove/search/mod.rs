//! Finds the functions that one check holds, in as few runs as it can.
//!
//! Old bodies are tried first, and then failing bodies. The two are never mixed, since an old body
//! would hide the new functions that it does not call. A batch that fails is split by what its output
//! names, or else in halves. Failing bodies that pass together are cleared at once. Old bodies are
//! not, since an old writer passes with its old reader. If old bodies do not build, their whole files
//! are put back, which clears a refactoring in one run.

mod batches;
mod repeats;

use std::collections::{BTreeMap, HashMap, HashSet};

use self::batches::{MAX_UNHALVED, separating_halves, split};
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

/// Old bodies that pass together are tried one by one, unless halves save more than two runs.
const MAX_TRIED_ALONE: usize = 7;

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
    /// The functions whose old bodies have passed together with others.
    passed_together: HashSet<usize>,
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
        let (if_called, controlled, reverted, passed_together, repeats) = Default::default();
        Self {
            runner,
            baseline,
            may_be_linter,
            subjects,
            progress,
            if_called,
            controlled,
            reverted,
            passed_together,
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
        for mutation in [Mutation::OldBody, Mutation::FailingBody] {
            let is_due =
                |it: &&usize| mutation == Mutation::OldBody || self.if_called.contains_key(it);
            let mut by_depth = BTreeMap::<_, Vec<_>>::new();
            for member in open.iter().filter(is_due).filter_map(|it| self.member(*it, mutation)) {
                by_depth.entry(member.target.depth).or_default().push(member);
            }
            // Where the change brings tests, one of a few old bodies is all but sure to fail the batch.
            let is_likely_held = mutation == Mutation::OldBody && self.subjects.has_changed_tests;
            let mut batches = Vec::new();
            for batch in by_depth.into_values() {
                let is_few = is_likely_held && batch.len() <= MAX_UNHALVED;
                batches.extend(
                    batch.chunks(if is_few { 1 } else { batch.len() }).rev().map(<[_]>::to_vec),
                );
            }
            while let Some(batch) = batches.pop() {
                if !batch.is_empty() {
                    batches.extend(self.try_batch(batch, mutation).await?.into_iter().rev());
                }
            }
        }
        self.rule_out_chance().await
    }

    /// Returns the batches that are left to try of this one.
    async fn try_batch(
        &mut self,
        batch: Vec<Member<'a>>,
        mutation: Mutation,
    ) -> Result<Vec<Vec<Member<'a>>>, Halt> {
        let (timeout, trial) = (self.baseline.timeout, self.run_check(&batch, true).await?);
        let outcome = Outcome::of(&trial, &self.baseline.signs);
        if outcome == Outcome::Passed {
            if mutation == Mutation::OldBody
                && batch.len() > 1
                && !self.passes_apart(&batch).await?
            {
                return Ok(batch.into_iter().map(|member| vec![member]).collect());
            }
            batch.iter().for_each(|it| self.progress.settle(it.index, Evidence::Untested));
            return Ok(Vec::new());
        }
        let causes = outcome::causes(&trial.output);
        let (called, rest): (Vec<_>, Vec<_>) = batch.iter().partition(|it| {
            outcome != Outcome::NotCompiled && causes.contains(&&*it.target.marker)
        });
        if !called.is_empty() {
            called.iter().for_each(|member: &Member<'_>| self.settle_called(member.index));
            return Ok(vec![rest]);
        }
        let has_built =
            outcome != Outcome::NotCompiled && !batch.iter().any(|it| self.misses_name(it, &trial));
        if mutation == Mutation::OldBody && !has_built {
            self.try_revert(&batch).await?;
            let (refactored, rest): (Vec<_>, Vec<_>) = batch.iter().partition(|it| {
                self.passed_together.contains(&it.index) && self.breaks_build(it, &batch, &trial)
            });
            if !refactored.is_empty() {
                refactored
                    .iter()
                    .for_each(|it: &Member<'_>| self.progress.settle(it.index, Evidence::Untested));
                return Ok(vec![rest]);
            }
        }
        let may_hold = match mutation {
            Mutation::OldBody => has_built && outcome != Outcome::Linted,
            Mutation::FailingBody => outcome != Outcome::NotCompiled,
        };
        if let [member] = batch[..]
            && may_hold
            && !self.fails_again(member, &trial).await?
        {
            return Ok(Vec::new());
        }
        // A test that fails on a failing body without its marker may be one that reads the source.
        let needs_control = match (outcome, mutation) {
            (Outcome::NotCompiled, _) | (Outcome::Linted, Mutation::OldBody) => false,
            (Outcome::TestsFailed, Mutation::OldBody) => false,
            (Outcome::TestsFailed, _) => {
                !batch.iter().any(|it| trial.output.contains(&it.target.marker))
            }
            _ => true,
        };
        let is_sound = !needs_control || self.control(&batch, mutation).await?;
        if trial.has_timed_out && self.baseline.timeout > timeout * 2 {
            return Ok(vec![batch]);
        }
        match (&batch[..], mutation) {
            ([member], Mutation::OldBody) => self.judge_old_body(member, &trial, outcome, is_sound),
            ([member], Mutation::FailingBody) => self.judge_failing_body(member, outcome, is_sound),
            _ => return Ok(split(batch, &trial)),
        }
        Ok(Vec::new())
    }

    /// Whether a large batch of old bodies that has passed also passes in parts.
    async fn passes_apart(&mut self, batch: &[Member<'a>]) -> Result<bool, Halt> {
        self.passed_together.extend(batch.iter().map(|member| member.index));
        if batch.len() <= MAX_TRIED_ALONE {
            return Ok(false);
        }
        for half in separating_halves(batch) {
            if !self.run_check(&half, true).await?.ok {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether this old body is sure to be one of those for which `batch` has not built.
    fn breaks_build(&self, member: &Member<'a>, batch: &[Member<'a>], trial: &Trial) -> bool {
        let lines =
            self.subjects.lines_after(member.path, &member.mutant.edit, &edits(batch, true));
        let is_lost = |name: &str| member.target.lost_names.iter().any(|lost| lost == name);
        batch.len() == 1
            || outcome::misses_name(&trial.output, is_lost)
            || outcome::has_error_in(&trial.output, member.path, &lines)
    }

    fn judge_old_body(
        &mut self,
        member: &Member<'_>,
        trial: &Trial,
        outcome: Outcome,
        is_sound: bool,
    ) {
        let Member { index, target, .. } = *member;
        let has_run = is_sound && !self.misses_name(member, trial);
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
    }

    fn misses_name(&self, Member { target, .. }: &Member<'_>, trial: &Trial) -> bool {
        outcome::misses_name(&trial.output, |name| {
            target.lost_names.iter().any(|lost| lost == name)
                || name != target.name && self.subjects.uncallable.contains(name)
        })
    }

    /// Puts whole files back. If the same tests pass, an old body that does not build alone is part of
    /// a refactoring.
    async fn try_revert(&mut self, batch: &[Member<'a>]) -> Result<(), Halt> {
        let subjects = self.subjects;
        let edits = batch.first().map(|it| subjects.reverts_like(it.path)).unwrap_or_default();
        let is_reverted = |path: &str| edits.iter().any(|(file, _)| *file == path);
        let is_untried = |it: &Member<'_>| {
            !self.reverted.contains(it.path) && !self.passed_together.contains(&it.index)
        };
        if !batch.iter().any(|it| is_reverted(it.path) && is_untried(it)) {
            return Ok(());
        }
        self.reverted.extend(edits.iter().map(|(path, _)| *path));
        let trial = self.run_with(&edits, true).await?;
        let passes = trial.ok && trial.report.counts == self.baseline.counts;
        for index in self.progress.open().into_iter().filter(|_| passes) {
            let Subject { path, target: Some(target) } = &subjects.all[index] else { continue };
            if is_reverted(path) && target.novelty != Novelty::Function {
                self.passed_together.insert(index);
                if target.old_body.is_none() && self.if_called.remove(&index).is_some() {
                    self.progress.settle(index, Evidence::Untested);
                }
            }
        }
        Ok(())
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
