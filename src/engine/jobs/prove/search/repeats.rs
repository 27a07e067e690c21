//! Tells a failure that a mutant causes from one that a flaky check has anyway.
//!
//! A failure that names no mutant has to come again, and the check has to pass afterwards. The
//! repeats follow at once, so they need no build.

use super::{Member, Search};
use crate::engine::halt::Halt;
use crate::engine::services::Trial;
use crate::protocol::Evidence;

/// How many more runs have to fail. A check that fails one run in ten then misleads once in a thousand.
const REPEATS: usize = 2;
/// How many more runs are made once a check has proved flaky.
const FLAKY_REPEATS: usize = 5;

#[derive(Default)]
pub(super) struct Repeats<'a> {
    /// The mutants on which the check has kept failing, in order.
    failed: Vec<Member<'a>>,
    /// How many of those the check has passed after.
    followed_by_pass: usize,
    is_flaky: bool,
}

impl Repeats<'_> {
    pub fn note_pass(&mut self) {
        self.followed_by_pass = self.failed.len();
    }
}

impl<'a> Search<'a> {
    /// Whether the check fails on this mutant `times` more. If not, its function is settled.
    async fn keeps_failing(
        &mut self,
        member: Member<'a>,
        times: usize,
        first: Option<&Trial>,
    ) -> Result<bool, Halt> {
        for _ in 0..times {
            let trial = self.run_check(&[member], true).await?;
            self.repeats.is_flaky |=
                trial.ok || first.is_some_and(|it| it.report.failures != trial.report.failures);
            if trial.ok {
                let reason =
                    format!("{} is flaky: it both fails and passes without it", self.name());
                self.progress.settle(member.index, Evidence::Unknown { reason });
                return Ok(false);
            }
        }
        self.repeats.failed.push(member);
        Ok(true)
    }

    pub(super) async fn fails_again(
        &mut self,
        member: Member<'a>,
        first: &Trial,
    ) -> Result<bool, Halt> {
        self.keeps_failing(member, REPEATS, Some(first)).await
    }

    /// Ends the search by withdrawing each `held` that the check's own failures may explain.
    pub(super) async fn rule_out_chance(&mut self) -> Result<(), Halt> {
        if self.passes_again().await? && self.repeats.is_flaky {
            self.repeats.followed_by_pass = 0;
            for member in std::mem::take(&mut self.repeats.failed) {
                if self.progress.is_held(member.index) {
                    self.keeps_failing(member, FLAKY_REPEATS, None).await?;
                }
            }
            self.passes_again().await?;
        }
        Ok(())
    }

    /// Whether the check has passed since the last failure that holds a function, or passes now.
    async fn passes_again(&mut self) -> Result<bool, Halt> {
        let latest = self.repeats.failed.iter().skip(self.repeats.followed_by_pass);
        let held: Vec<_> =
            latest.map(|it| it.index).filter(|it| self.progress.is_held(*it)).collect();
        for _ in 0..FLAKY_REPEATS {
            if held.is_empty() || self.run_check(&[], true).await?.ok {
                return Ok(true);
            }
            self.repeats.is_flaky = true;
        }
        for index in held {
            let reason = format!("{} is flaky: it now fails with nothing taken away", self.name());
            self.progress.settle(index, Evidence::Unknown { reason });
        }
        Ok(false)
    }
}
