//! The events of `run --json`. Scripts rely on these names: add fields, and change none.

use serde_json::{Value, json};

use crate::plan::TaskState;
use crate::protocol::{
    Entry, Placement, Problem, Record, Route, SessionInfo, ToolCall, Topic, TurnEnd, UsageTotal,
};
use crate::text::is_unprintable;
use crate::transcript::{Report, note_text};

pub fn session(info: &SessionInfo) -> Value {
    json!({"type": "session", "id": info.id, "sandbox": info.sandbox.level(), "model": info.model})
}

pub fn notice(text: &str) -> Value {
    json!({"type": "notice", "text": text})
}

pub fn error(problem: &Problem) -> Value {
    json!({"type": "error", "layer": problem.layer, "message": problem.message, "hint": problem.hint})
}

pub fn result(end: &TurnEnd, usage_total: &UsageTotal) -> Value {
    let mut result = json!({
        "type": "result",
        "status": end.status,
        "reason": end.reason,
        "cost": usage_total.cost(),
        "usage": usage_total.usage,
        "changed": (!end.changes_unknown).then_some(&end.changed),
        "tests_changed": (!end.changes_unknown).then_some(&end.tests_changed),
    });
    if !end.doubtful.is_empty() {
        result["doubtful"] = json!(end.doubtful);
    }
    if !end.open_todos.is_empty() {
        result["open_todos"] = json!(end.open_todos);
    }
    if !end.drift.is_empty() {
        result["drift"] = json!(end.drift);
    }
    result
}

pub fn report(report: &Report) -> Value {
    let proof = &report.end.proof;
    json!({
        "tasks": report.tasks, "checks": proof.checks, "changed_tests": proof.changed_tests,
        "functions": report.proved.functions,
        "milliseconds": report.elapsed.as_millis() as u64, "text": report.to_text(),
    })
}

pub fn entry_events(entry: &Entry) -> Vec<Value> {
    let mut events = match &entry.record {
        Record::Reply(reply) => {
            let text =
                (!reply.text.is_empty()).then(|| json!({"type": "text", "text": reply.text}));
            let calls = reply.calls.iter().cloned().map(ToolCall::into_normal).map(|call| {
                let arguments = call.parsed_arguments().unwrap_or_else(|_| json!(call.arguments));
                json!({"type": "tool_call", "id": call.id, "name": call.name, "arguments": arguments})
            });
            text.into_iter().chain(calls).collect()
        }
        Record::CallResult(result) => {
            vec![
                json!({"type": "tool_result", "id": result.call, "ok": result.ok(), "output": result.output}),
            ]
        }
        Record::Plan { plan, warnings, estimate, .. } => {
            let estimate = estimate
                .as_ref()
                .map(|it| json!({"seconds": it.seconds, "cost": it.cost, "guess": it.is_guess()}));
            vec![json!({"type": "plan", "plan": plan, "warnings": warnings, "estimate": estimate})]
        }
        Record::Route(Route { model, effort, reason, from, .. }) => {
            vec![
                json!({"type": "route", "model": model, "reason": reason, "effort": effort, "from": from}),
            ]
        }
        Record::Incident(incident) if incident.is_news() => vec![notice(&incident.words())],
        Record::Decision { question, answer, by } => {
            vec![json!({"type": "decision", "question": question, "answer": answer, "by": by})]
        }
        Record::Todo(list) => vec![json!({"type": "todo", "items": list.items})],
        Record::Check(run) => {
            vec![
                json!({"type": "check", "command": run.command, "ok": run.ok, "output": run.output}),
            ]
        }
        Record::Task { state: TaskState::Waiting | TaskState::Paused, .. } => Vec::new(),
        Record::Task { task: id, state, report, placement } => {
            let mut event = json!({"type": "task", "id": id, "state": state});
            if let Some(report) = report {
                event["report"] = json!(report);
            }
            if let Some(Placement { runner, host, reason }) = placement.as_deref() {
                (event["runner"], event["host"]) = (json!(runner), json!(host));
                reason.iter().for_each(|reason| event["reason"] = json!(reason));
            }
            vec![event]
        }
        Record::Attempt(attempt) => vec![json!({
            "type": "attempt", "id": attempt.attempt, "ok": attempt.fault.is_none(), "reason": attempt.objection(),
            "flagged": attempt.flagged, "figure": attempt.samples.median(), "spread": attempt.samples.spread(),
            "before": attempt.samples_before.median(), "best": attempt.is_best, "added": attempt.lines.0,
            "removed": attempt.lines.1, "cost": attempt.cost, "milliseconds": attempt.milliseconds,
        })],
        // The only rewind that `run` makes is the adoption of an attempt.
        Record::Rewind(rewind) => vec![json!({"type": "adopted", "id": rewind.to})],
        Record::Setup(run) => {
            vec![
                json!({"type": "setup", "command": run.command, "ok": run.ok, "output": run.output}),
            ]
        }
        Record::Credential { variable, host, command } => {
            vec![json!({"type": "credential", "env": variable, "host": host, "command": command})]
        }
        Record::Serving { port, machine_port } => {
            vec![
                json!({"type": "server", "port": port, "url": format!("http://localhost:{machine_port}")}),
            ]
        }
        Record::ReasoningDropped { .. }
        | Record::Briefing { topic: Topic::Rejection { .. } | Topic::ShortCut { .. }, .. }
        | Record::ImagesDropped { .. }
        | Record::Model { .. }
        | Record::Effort { .. }
        | Record::Cleared { .. }
        | Record::Compacted { .. } => {
            note_text(&entry.record).iter().map(|text| notice(text)).collect()
        }
        Record::Briefing { topic: Topic::SecondOpinion, text } => {
            vec![json!({"type": "review", "text": text})]
        }
        Record::PullRequest(it) => vec![json!({
            "type": "pull_request", "url": it.url, "number": it.number, "state": it.state,
            "branch": it.branch, "base": it.base, "ci": it.ci,
        })],
        Record::Notice { text } => vec![notice(text)],
        Record::Error(problem) => vec![error(problem)],
        Record::TurnEnd(end) => end.warnings().iter().map(|text| notice(text)).collect(),
        // Scripts see only the documented events, so a new record adds none by itself.
        _ => Vec::new(),
    };
    events.iter_mut().for_each(|event| event["agent"] = json!(entry.agent));
    events
}

/// One line of JSON that is also safe on a terminal: what `printable` would alter is escaped.
pub fn json_line(value: &Value) -> String {
    let mut line = String::new();
    for c in value.to_string().chars() {
        if is_unprintable(c) {
            line.push_str(&format!("\\u{:04x}", u32::from(c)));
        } else {
            line.push(c);
        }
    }
    line + "\n"
}
