use serde_json::{Value, from_value, json};

use super::*;

/// Folds one agent's records and deltas, given as JSON, and compares a line for each update.
#[track_caller]
fn check(agent: &str, inputs: &[Value], expected: &[&str]) {
    let (mut fold, agent) = (Fold::default(), from_value(json!(agent)).unwrap());
    let updates = inputs.iter().flat_map(|input| match input.get("type") {
        Some(_) => fold.record(&agent, from_value(input.clone()).unwrap()),
        None => fold.stream(&agent, from_value(input.clone()).unwrap()),
    });
    let line = |Update { agent, id, edit }| match edit {
        Edit::Add(item) => format!("{agent} {id} {}", describe(item)),
        Edit::Draft(item) => format!("{id} draft {}", describe(item)),
        Edit::Extend(item) => format!("{id} more {}", describe(item)),
        Edit::Settle { draft, item } => format!("{id} settles {draft} {}", describe(item)),
        Edit::Progress(call) => format!("{id} now {}", describe(Item::Call(call))),
        Edit::Revise(report) => format!("{id} now {}", describe(Item::Report(report))),
        Edit::Remove => format!("{id} removed"),
        Edit::Discard => format!("{id} discarded"),
    };
    assert_eq!(updates.map(line).collect::<Vec<_>>(), expected);
}

fn describe(item: Item) -> String {
    match item {
        Item::Prompt(text) | Item::Queued(text) | Item::Answer(text) => text,
        Item::Brief(text) => format!("brief {text}"),
        Item::Warning(text) | Item::Undelivered(text) => format!("! {text}"),
        Item::Note(note) => note.to_string(),
        Item::Task { agent, state, .. } => format!("{agent} {state}"),
        Item::Report(report) => report.end.status.to_string(),
        Item::Call(Call { request, live_output, result, .. }) => {
            format!("{}({})", request.name, result.map_or(live_output, |it| it.output))
        }
        _ => unreachable!(),
    }
}

#[test]
fn a_draft_grows_until_it_is_discarded_or_settled() {
    let [a, b] = ["a", "b"].map(|text| json!({"text": text}));
    let call = json!({"call": {"index": 0, "name": "bash", "arguments": "{"}});
    let inputs = [a.clone(), json!("discard"), a, b, call, json!({"type": "reply", "text": "ab"})];
    let drafts = ["1 draft a", "1 discarded", "2 draft a", "2 more b", "3 draft bash()"];
    check("main", &inputs, &[&drafts[..], &["4 settles 2 ab", "3 removed"]].concat());
}

#[test]
fn output_goes_to_the_running_call_or_check_and_to_nothing_after_it() {
    let calls = ["read", "bash"].map(|name| json!({"id": name, "name": name, "arguments": ""}));
    let inputs = [
        json!({"type": "reply", "calls": calls, "stop": "tool_calls"}),
        json!({"type": "call_started", "call": "bash"}),
        json!({"output": "a"}),
        json!({"type": "call_result", "call": "bash", "output": "ab"}),
        json!({"started": {"command": "make", "check": true}}),
        json!({"output": "c"}),
        json!({"type": "check", "command": "make", "ok": true, "summary": "", "output": "cd"}),
        json!({"output": "late"}),
    ];
    let calls =
        ["main 1 read()", "main 2 bash()", "2 now bash()", "2 now bash(a)", "2 now bash(ab)"];
    let checks = ["3 draft check()", "3 now check(c)", "3 removed", "main 4 check(cd)"];
    check("main", &inputs, &[&calls[..], &checks].concat());
}

#[test]
fn a_sub_agents_outcome_and_warnings_go_to_the_main_transcript() {
    let task = json!({"type": "task", "task": "a", "state": "failed", "report": {"kept": "/w"}});
    let inputs = [json!({"type": "prompt", "text": "go"}), task];
    check("a", &inputs, &["a 1 brief go", "main 2 a failed", "main 3 ! a: Its work is kept in /w"]);
}

#[test]
fn a_queued_message_leaves_when_it_is_delivered_or_lost() {
    let [a, b] = ["a", "b"].map(|text| json!({"type": "queued", "text": text}));
    let end = json!({"type": "turn_end", "status": "limit", "reason": "", "unsent": ["b"]});
    let delivered = ["main 1 a", "main 2 b", "1 removed", "main 3 a"];
    let lost = ["2 removed", "main 4 ! Not delivered: b", "main 5 limit"];
    let inputs = [a, b, json!({"type": "prompt", "text": "a"}), end];
    check("main", &inputs, &[&delivered[..], &lost].concat());
}

#[test]
fn a_repeated_note_or_route_is_shown_once() {
    let pin = json!({"type": "pin", "text": "x"});
    let route = json!({"type": "route", "model": "m", "reason": "why"});
    let inputs = [&pin, &pin, &route, &pin, &route].map(Value::clone);
    check("main", &inputs, &["main 1 Pinned: x", "main 2 Model: m · why", "main 3 Pinned: x"]);
}
