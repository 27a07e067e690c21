//! Runs the measuring command in each attempt's worktree, one at a time, once no attempt is running.
//! Attempts from a runner are all measured in one job, since figures from two machines do not compare.

use std::sync::Arc;

use crate::engine::halt::Halt;
use crate::engine::jobs::services::Services;
use crate::engine::services::{Executor, Worktrees};
use crate::plan::Task;
use crate::protocol::{AttemptResult, CommandRun, Measure, ObjectId, Samples, preview};
use crate::text;

const REPEATS: usize = 3;

/// The figures so far, or else why there are none.
type Figures = Result<Vec<f64>, String>;
/// A worktree with its figures.
type Subject = (Executor, Figures);

/// What attempts are measured with.
pub struct Measurement<'a> {
    pub services: &'a Services,
    pub exec: &'a Executor,
    pub command: &'a str,
    pub checks: &'a [String],
    /// The snapshot that the attempts started from.
    pub tree: ObjectId,
    /// The samples of `tree`, if they are known already.
    pub known: Option<Samples>,
}

impl Measurement<'_> {
    /// Measures the attempts that have passed, and what they started from.
    pub async fn take(mut self, results: &mut [AttemptResult]) -> Result<(), Halt> {
        let mut passed: Vec<_> =
            results.iter_mut().filter(|result| result.fault.is_none()).collect();
        if passed.is_empty() {
            return Ok(());
        }
        let mut subjects = Vec::new();
        let outcome = match self.services.setup.runners.choose(&Task::default(), None) {
            None => self.here(&mut passed, &mut subjects).await,
            Some(runner) => {
                // No samples at all stand for code that fails its checks, which needs no measuring.
                self.known.take_if(|samples| !samples.0.is_empty());
                let trees: Vec<_> = passed.iter().map(|result| result.span.1.clone()).collect();
                let on_node = self
                    .services
                    .nodes
                    .run(runner, self.exec, &self.tree, |mirror| self.on_node(mirror, &trees));
                on_node.await.map(|measured| subjects = measured)
            }
        };
        let mut before = self.known;
        if let Some((unchanged, samples)) = subjects.pop_if(|_| before.is_none()) {
            before = samples.ok().map(Samples);
            self.services.worktrees.discard(unchanged).await;
        }
        for (result, (_, samples)) in
            passed.into_iter().filter(|it| it.fault.is_none()).zip(subjects)
        {
            result.samples_before = before.clone().unwrap_or_default();
            match samples {
                Ok(samples) => result.samples = Samples(samples),
                Err(why) => result.fault = Some(why),
            }
        }
        outcome
    }

    /// Fills `subjects`, so that the figures from before an interrupt are kept.
    async fn here(
        &self,
        passed: &mut [&mut AttemptResult],
        subjects: &mut Vec<Subject>,
    ) -> Result<(), Halt> {
        let mut found = Vec::new();
        for result in passed {
            match self
                .worktrees()
                .reopen(result.attempt.to_string())
                .await
                .unwrap_or(Err("its worktree is gone".into()))
            {
                Ok(dir) => found.push((self.exec.in_dir(dir), Ok(Vec::new()))),
                Err(why) => result.fault = Some(why),
            }
        }
        if !found.is_empty() {
            found.extend(self.unchanged(self.exec).await?);
        }
        *subjects = found;
        take_turns(self.exec, self.command, subjects).await
    }

    async fn on_node(&self, mirror: Executor, trees: &[ObjectId]) -> Result<Vec<Subject>, Halt> {
        let mut subjects = Vec::new();
        for tree in trees {
            let (copy, _) =
                self.worktrees().create(&mirror, "measured".into(), tree.clone()).await?;
            // The command may need what the checks build, as they had in the attempt's own worktree.
            self.exec.log().set_waiting("building what is to be measured");
            for check in self.checks {
                copy.run_check(check).await?;
            }
            subjects.push((copy, Ok(Vec::new())));
        }
        subjects.extend(self.unchanged(&mirror).await?);
        take_turns(self.exec, self.command, &mut subjects).await.map(|()| subjects)
    }

    /// The code before the attempts, on the machine of `exec`, unless its samples are known.
    async fn unchanged(&self, exec: &Executor) -> Result<Option<Subject>, Halt> {
        if self.known.is_some() {
            return Ok(None);
        }
        Ok(Some((
            self.worktrees().create(exec, "unchanged".into(), self.tree.clone()).await?.0,
            Ok(Vec::new()),
        )))
    }

    fn worktrees(&self) -> &Arc<Worktrees> {
        &self.services.worktrees
    }
}

/// Whether the figure has improved by more than either measurement's own spread.
pub fn is_improvement(result: &AttemptResult, measure: &Measure) -> bool {
    let Some((now, before)) = result.samples.median().zip(result.samples_before.median()) else {
        return true;
    };
    let spreads = [&result.samples, &result.samples_before].into_iter().filter_map(Samples::spread);
    (if measure.maximize { now - before } else { before - now }) > spreads.fold(0.0, f64::max)
}

/// Measures each subject once, and then each again, so that a machine that grows slower favours none.
async fn take_turns(exec: &Executor, command: &str, subjects: &mut [Subject]) -> Result<(), Halt> {
    for repeat in 1..=REPEATS {
        exec.log().set_waiting(format!("measuring, {repeat} of {REPEATS}"));
        for (subject, result) in subjects.iter_mut() {
            let Ok(samples) = result else { continue };
            match figure_of(&subject.run_check(command).await?.0) {
                Ok(figure) => samples.push(figure),
                Err(why) => *result = Err(why),
            }
        }
    }
    Ok(())
}

fn figure_of(run: &CommandRun) -> Result<f64, String> {
    let end = text::fit_whole(text::tail(run.output.trim(), 120), 120);
    if !run.ok {
        return Err(format!("the measuring command failed ({}): {end}", run.summary));
    }
    last_number(&run.output)
        .ok_or_else(|| format!("the measuring command printed no number: {end}"))
}

/// The last number in the output. Digits that are part of a name, as in `p99`, do not count.
fn last_number(output: &str) -> Option<f64> {
    let lines = output.lines().filter(|line| !line.starts_with(preview::SANDBOX_REMARK));
    let words =
        lines.flat_map(|line| line.split(|c: char| !c.is_alphanumeric() && !".,-+_".contains(c)));
    words.rev().find_map(|word| {
        let mut groups = word.trim_end_matches(['.', ',']).split(',');
        let (first, rest): (_, Vec<_>) = (groups.next()?, groups.collect());
        let are_thousands =
            rest.iter().all(|group| group.bytes().take_while(u8::is_ascii_digit).count() == 3)
                && !first.contains('.')
                && first != "0";
        let digits = if are_thousands {
            [first, &rest.concat()].concat()
        } else {
            (*rest.last().unwrap_or(&first)).to_owned()
        };
        let number = digits.trim_end_matches(char::is_alphabetic).parse::<f64>().ok();
        number.filter(|number| number.is_finite())
    })
}

#[cfg(test)]
mod tests {
    use super::last_number;

    #[test]
    fn the_last_number_is_found_as_programs_print_it() {
        let cases = [
            ("run 1 of 3\ntook 12.5ms.\n", 12.5),
            ("loss=-1.5e-3", -0.0015),
            ("1,234,567 ops/s", 1_234_567.0),
            ("name,3,42", 42.0),
            ("7 at p99\r\n", 7.0),
            ("90%\n[Sandbox: port 8080 is closed]", 90.0),
        ];
        for (output, number) in cases {
            assert_eq!(last_number(output), Some(number), "{output}");
        }
        assert_eq!(["", "nan", "inf", "1e999", "v2"].map(last_number), [None; 5]);
    }
}
