//! Finds the functions that one check holds, in as few runs as it can.
//!
//! Old bodies are tried first, and then failing bodies. The two are never mixed, since an old body
//! would hide the new functions that it does not call. A batch that passes clears all its functions
//! at once. One that fails is split by what its output names, or else in halves. If old bodies do not
//! build, their whole files are put back, which clears a refactoring in one run.

use std::collections::{BTreeMap, HashMap, HashSet};

use super::outcome::{self, Outcome};
use super::progress::Progress;
use super::runner::{Baseline, Runner};
use super::subjects::{Subject, Subjects};
use crate::diff::mutation::{Mutant, Novelty, Target};
use crate::engine::halt::Halt;
use crate::engine::services::Trial;
use crate::protocol::{Evidence, Mutation};
use crate::text;

/// Halving a batch this small saves no run, unless most of it passes.
const MAX_UNHALVED: usize = 4;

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
    /// The functions that this has shown to be untested.
    cleared: HashSet<usize>,
}

impl<'a> Search<'a> {
    pub fn new(
        runner: &'a Runner<'a>,
        baseline: Baseline,
        may_be_linter: bool,
        subjects: &'a Subjects,
        progress: &'a mut Progress,
    ) -> Self {
        let (if_called, controlled, reverted, cleared) = Default::default();
        Self {
            runner,
            baseline,
            may_be_linter,
            subjects,
            progress,
            if_called,
            controlled,
            reverted,
            cleared,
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
            while let Some(mut batch) = batches.pop() {
                batch.retain(|member| !self.cleared.contains(&member.index));
                if !batch.is_empty() {
                    batches.extend(self.try_batch(batch, mutation).await?.into_iter().rev());
                }
            }
        }
        Ok(())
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
        if mutation == Mutation::OldBody && !has_built && self.try_revert(&batch).await? {
            return Ok(vec![batch]);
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

    /// Returns whether the same tests pass with whole files as they were. If so, the check holds no
    /// change to a function that those files had.
    async fn try_revert(&mut self, batch: &[Member<'a>]) -> Result<bool, Halt> {
        let subjects = self.subjects;
        let edits = batch.first().map(|it| subjects.reverts_like(it.path)).unwrap_or_default();
        let is_reverted = |path: &str| edits.iter().any(|(file, _)| *file == path);
        if !batch.iter().any(|it| is_reverted(it.path) && !self.reverted.contains(it.path)) {
            return Ok(false);
        }
        self.reverted.extend(edits.iter().map(|(path, _)| *path));
        self.progress.count_run();
        let trial = self.runner.run(&mut self.baseline, &edits, true).await?;
        let passes = trial.ok && trial.report.counts == self.baseline.counts;
        for index in self.progress.open().into_iter().filter(|_| passes) {
            let Subject { path, target } = &subjects.all[index];
            if is_reverted(path)
                && target.as_ref().is_some_and(|it| it.novelty != Novelty::Function)
            {
                self.if_called.remove(&index);
                self.cleared.insert(index);
                self.progress.settle(index, Evidence::Untested);
            }
        }
        Ok(passes)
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
        let edit =
            |it: &Member<'a>| (it.path, if is_live { &it.mutant.edit } else { &it.mutant.control });
        let edits: Vec<_> = batch.iter().map(edit).collect();
        self.progress.count_run();
        self.runner.run(&mut self.baseline, &edits, is_live).await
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
        format!("`{}`", text::fit(&self.baseline.command, 60))
    }
}

/// Each function that the failure names is likely to fail alone, and the others to pass together.
fn split<'a>(batch: Vec<Member<'a>>, trial: &Trial) -> Vec<Vec<Member<'a>>> {
    let plain = |name: &str| name.to_lowercase().replace(['_', ' '], "");
    let failures: Vec<_> = trial.report.failures.iter().map(|name| plain(name)).collect();
    let is_named = |Member { target, .. }: &Member<'_>| {
        let name = plain(&target.name);
        trial.output.contains(&target.marker) || failures.iter().any(|it| it.contains(&name))
    };
    let (named, rest): (Vec<_>, Vec<_>) = batch.into_iter().partition(is_named);
    let size = match rest.len() {
        count if !named.is_empty() => count.max(1),
        count if count <= MAX_UNHALVED => 1,
        count => count.div_ceil(2),
    };
    let mut batches: Vec<_> = named.into_iter().map(|member| vec![member]).collect();
    batches.extend(rest.chunks(size).map(<[_]>::to_vec));
    batches
}
