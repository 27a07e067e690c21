//! The message that asks the agent for the missing tests.

use crate::protocol::{ChangedFunction, Layer, Problem, ProveReport};

const MAX_NAMED: usize = 50;

pub fn request_for_tests(report: &ProveReport) -> Result<String, Problem> {
    let row = |it: &ChangedFunction| format!("- {} ({}:{})\n", it.symbol, it.path, it.line);
    let rows: String = report.untested().take(MAX_NAMED).map(row).collect();
    if rows.is_empty() {
        let hint = "/prove finds those that no check holds.";
        return Err(Problem::new(Layer::Command, "no function is known to be untested", hint));
    }
    let more = report.untested().count().checked_sub(MAX_NAMED).filter(|count| *count > 0);
    let rows =
        rows + &more.map(|count| format!("- {count} more, which can wait\n")).unwrap_or_default();
    Ok(format!(
        "The checks still pass when the change to any of these functions is taken away:\n{rows}\
         For each, add a test that the checks run, and that fails without the change. Leave the \
         functions and the existing tests as they are. If a change alters no behaviour, say so instead."
    ))
}
