//! Runs the measuring command in each attempt's worktree, with no other of them at work.

use std::sync::Arc;

use super::Start;
use crate::engine::agent::{Agent, Halt};
use crate::engine::blocking;
use crate::engine::site::Site;
use crate::protocol::{Activity, CommandRun, Figures, Measure, Trial, preview};
use crate::text;

const REPEATS: usize = 3;

/// A worktree, and its figures so far or why it has none.
type Subject = (Arc<Site>, Result<Vec<f64>, String>);

impl Agent {
    /// Those that have passed, and the code that they started from.
    pub(super) async fn measure_all(
        &mut self,
        measure: &Measure,
        trials: &mut [Trial],
        start: Start,
    ) -> Result<(), Halt> {
        let (mut subjects, mut measured) = (Vec::new(), Vec::new());
        for trial in trials.iter_mut().filter(|trial| trial.fault.is_none()) {
            let (session, name) = (self.session.clone(), trial.attempt.to_string());
            match blocking(move || session.reopen(&name))
                .await
                .unwrap_or(Err("its worktree is gone".into()))
            {
                Ok(site) => {
                    subjects.push((Arc::new(site), Ok(Vec::new())));
                    measured.push(trial);
                }
                Err(why) => trial.fault = Some(why),
            }
        }
        if subjects.is_empty() {
            return Ok(());
        }
        let unchanged = match start.figures {
            Some(_) => None,
            None => Some(self.prepare("unchanged".into(), start.tree).await?.0),
        };
        subjects.extend(unchanged.clone().map(|site| (site, Ok(Vec::new()))));
        let outcome = self.take_turns(&measure.command, &mut subjects).await;
        let mut results: Vec<_> = subjects.into_iter().map(|(_, figures)| figures).collect();
        let before = start.figures.or_else(|| results.pop()?.ok().map(Figures)).unwrap_or_default();
        if let Some(site) = unchanged {
            self.session.discard(site).await;
        }
        for (trial, result) in measured.into_iter().zip(results) {
            trial.figures_before = before.clone();
            match result {
                Ok(figures) => trial.figures = Figures(figures),
                Err(why) => trial.fault = Some(why),
            }
        }
        outcome
    }

    /// Each once, and then each again, so that a machine that grows slower or warmer favours none.
    async fn take_turns(&mut self, command: &str, subjects: &mut [Subject]) -> Result<(), Halt> {
        for repeat in 1..=REPEATS {
            self.set_activity(Activity::Waiting(format!("measuring, {repeat} of {REPEATS}")));
            for (site, result) in subjects.iter_mut() {
                let Ok(figures) = result else { continue };
                let own = std::mem::replace(&mut self.site, site.clone());
                let ran = self.run_as_check(command).await;
                self.site = own;
                match figure_of(&ran?.0) {
                    Ok(figure) => figures.push(figure),
                    Err(why) => *result = Err(why),
                }
            }
        }
        Ok(())
    }
}

fn figure_of(run: &CommandRun) -> Result<f64, String> {
    let end = text::fit_whole(text::tail(run.output.trim(), 120), 120);
    if !run.ok {
        return Err(format!("the measuring command failed ({}): {end}", run.summary));
    }
    last_number(&run.output)
        .ok_or_else(|| format!("the measuring command printed no number: {end}"))
}

/// Digits that are part of a name, as in `p99`, are no number.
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
