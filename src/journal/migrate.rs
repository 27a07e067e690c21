//! Fills in the typed causes that the first release's entries give only in words.
//!
//! The words here are those of that release, and stay as they are when today's messages change.

use crate::protocol::{CallOutcome, EndCause, NotRun, ProblemKind, Record, Status};

pub fn add_causes(record: &mut Record) {
    match record {
        Record::TurnEnd(end) if end.cause.is_none() => {
            end.cause = match (end.status, &*end.reason) {
                (Status::Interrupted, "Reins stopped in the middle of this turn") => {
                    Some(EndCause::Crash)
                }
                (Status::Failed, "one of its checks was not allowed to run") => {
                    Some(EndCause::CheckWithheld)
                }
                (Status::Failed, reason) if reason.starts_with("conflict") => {
                    Some(EndCause::Conflict)
                }
                _ => None,
            }
        }
        Record::Error(problem) if problem.kind.is_none() => {
            let is_overflow =
                ["too long", "larger `context`"].iter().any(|it| problem.hint.contains(it));
            problem.kind = is_overflow.then_some(ProblemKind::ContextOverflow);
        }
        Record::CallResult(result)
            if result.outcome == CallOutcome::Failed && result.not_run.is_none() =>
        {
            result.not_run = match &*result.summary {
                "refused" => Some(NotRun::Refused),
                "invalid" => Some(NotRun::Invalid),
                _ => None,
            }
        }
        Record::Check(run) if !run.ok => {
            let starts = ["exit 126", "exit 127", "timed out"];
            run.could_not_run |= starts.iter().any(|it| run.summary.starts_with(it));
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn the_first_releases_words_become_causes() {
        let end = |status, reason| json!({"type": "turn_end", "status": status, "reason": reason});
        let check = |summary| json!({"type": "check", "command": "x", "ok": false, "summary": summary, "output": ""});
        let error =
            |hint| json!({"type": "error", "layer": "protocol", "message": "m", "hint": hint});
        let result = |outcome, summary| json!({"type": "call_result", "outcome": outcome, "summary": summary});
        let cases = [
            (result("failed", "refused"), "not_run", json!("refused")),
            (result("failed", "invalid"), "not_run", json!("invalid")),
            (result("failed", "exit 1"), "not_run", Value::Null),
            (result("done", "refused"), "not_run", Value::Null),
            (
                end("interrupted", "Reins stopped in the middle of this turn"),
                "cause",
                json!("crash"),
            ),
            (end("failed", "conflict with your own edit: a"), "cause", json!("conflict")),
            (
                end("failed", "one of its checks was not allowed to run"),
                "cause",
                json!("check_withheld"),
            ),
            (end("failed", "unresolved conflict: a"), "cause", Value::Null),
            (check("exit 127 · 0.0 s"), "could_not_run", json!(true)),
            (check("exit 1 · 0.0 s"), "could_not_run", Value::Null),
            (
                error("The conversation is too long for this model."),
                "kind",
                json!("context_overflow"),
            ),
            (error("Try again."), "kind", Value::Null),
        ];
        for (stored, field, expected) in cases {
            let mut record = serde_json::from_value(stored.clone()).unwrap();
            add_causes(&mut record);
            assert_eq!(json!(record)[field], expected, "{stored}");
        }
    }
}
