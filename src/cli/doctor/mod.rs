//! `reins doctor`: tests each layer in turn, and stops at the first that is broken.

mod found;
mod machine;
mod model;
mod runners;

use serde_json::json;

use super::launch::Launch;
use super::print;
use crate::config::Environment;
use crate::headless::{exit, json_line};
use crate::protocol::Problem;
use crate::text;

/// A step's result in a few words, or why it failed.
type StepResult = Result<String, Problem>;

struct StepReporter {
    json: bool,
}

impl StepReporter {
    fn step(&self, name: &str, result: StepResult) -> Result<(), Problem> {
        self.step_marked('✓', name, result)
    }

    /// `glyph` takes the tick's place, for a step that does not fail but confirms nothing.
    fn step_marked(&self, glyph: char, name: &str, result: StepResult) -> Result<(), Problem> {
        print(&match (&result, self.json) {
            (Ok(detail), true) => json_line(&json!({"step": name, "ok": true, "detail": detail})),
            (Err(Problem { layer, message, hint, .. }), true) => json_line(
                &json!({"step": name, "ok": false, "layer": layer, "message": message, "hint": hint}),
            ),
            (Ok(detail), false) => format!("{glyph} {}{detail}\n", text::pad(name, 15)),
            (Err(problem), false) => format!("✗ {}{problem}\n", text::pad(name, 15)),
        });
        result.map(drop)
    }

    /// Reports something that was found, which cannot fail.
    fn list(&self, mark: char, name: &str, detail: &str) {
        print(&match self.json {
            true => json_line(&json!({"step": name, "ok": true, "detail": detail})),
            false => format!("{mark} {}{}\n", text::pad(name, 15), text::printable_line(detail)),
        });
    }

    /// Reports a step as failed because its preparation did.
    fn fail(&self, name: &str, problem: Problem) -> Problem {
        let _ = self.step(name, Err(problem.clone()));
        problem
    }

    /// Reports a step, and returns its value for later steps.
    fn take<T>(
        &self,
        name: &str,
        outcome: Result<T, Problem>,
        describe: impl FnOnce(&T) -> String,
    ) -> Result<T, Problem> {
        self.step(name, outcome.as_ref().map(describe).map_err(Problem::clone))?;
        outcome
    }
}

/// Returns the exit code that `run` would have for the broken layer.
pub async fn run(launch: &Launch, json: bool, environment: &Environment) -> u8 {
    let reporter = StepReporter { json };
    let steps = async {
        let config = model::run_steps(&reporter, launch, environment).await?;
        machine::run_steps(&reporter, launch, &config, environment).await
    };
    match steps.await {
        Ok(()) => exit::FINISHED,
        Err(problem) => exit::of_failed_layer(problem.layer),
    }
}
