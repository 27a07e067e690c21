//! The ways in which a response can end, and which of them end the work.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::agents::{save, sign, task};
use crate::support::*;

fn on(wire: &str) -> Project {
    let project = Project::new();
    project.configure(&format!("providers.test.wire_api = '{wire}'"));
    project
}

fn events(events: &[Value]) -> Reply {
    Reply::plain(200, "", &String::from_iter(events.iter().map(|it| format!("data: {it}\n\n"))))
}

fn failed_response(code: &str, message: &str) -> Reply {
    let response = json!({"status": "failed", "error": {"code": code, "message": message}});
    events(&[json!({"type": "response.failed", "response": response})])
}

#[test]
fn a_refusal_is_shown_as_one_and_not_as_a_fault_of_the_protocol() {
    let project = Project::new();
    project.model.play([say("").starting_with(json!({"refusal": "I cannot."}))]);
    assert_has(project.reins(&["run", "go"]).stderr, "refusal: ");
}

#[test]
fn refusals_and_spend_limits_are_final_and_named() {
    let (refused, spent) = ("refused the request", "a spend limit is used up");
    let details = json!({"stop_reason": "refusal", "stop_details": {"explanation": "Not that."}});
    let message = json!({"type": "message", "content": [{"type": "refusal", "refusal": "No."}]});
    let capped = r#"{"error": {"type": "rate_limit_error", "details": {"error_code": "enforced_spend_limit_reached"}}}"#;
    for (wire, reply, words) in [
        ("responses", failed_response("cyber_policy", "Stopped."), refused),
        ("responses", failed_response("misalignment_policy_violation", "Stopped."), refused),
        ("responses", failed_response("project_spend_limit_exceeded", "Stopped."), spent),
        (
            "anthropic",
            events(&[json!({"type": "message_delta", "delta": details})]),
            "refused the request: Not that.",
        ),
        ("anthropic", Reply::plain(429, "", capped), spent),
        (
            "anthropic",
            Reply::plain(400, "", "You have reached your specified API usage limits."),
            spent,
        ),
        ("gemini", say("x").finishing("PROHIBITED_CONTENT"), refused),
        (
            "chat",
            say("").starting_with(json!({"refusal": "I cannot."})),
            "refused the request: I cannot.",
        ),
        (
            "responses",
            events(&[json!({"status": "completed", "output": [message]})]),
            "refused the request: No.",
        ),
        ("chat", Reply::plain(400, "", r#"{"error": {"code": "content_filter"}}"#), refused),
        (
            "chat",
            Reply::plain(403, "", "This model requires moderation, and your input was flagged"),
            refused,
        ),
        ("chat", Reply::plain(500, "x-should-retry: false\r\n", "Never."), "answered 500"),
    ] {
        let project = on(wire);
        let run = project.run(&[], [reply]);
        run.assert_ends("error", 4);
        assert_has(run.events("error")[0]["message"].to_string(), words);
        assert_eq!(project.model.requests().len(), 1, "{words}");
    }
}

#[test]
fn a_delay_in_the_error_itself_is_waited_for() {
    let info = r#"{"error": {"code": 429, "details": [{"retryDelay": "499s"}]}}"#;
    let qwen =
        r#"{"error": {"code": "insufficient_quota", "message": "See error-code#token-limit"}}"#;
    let throttled = Reply::plain(429, "retry-after: 499\r\n", qwen);
    let in_stream = failed_response("rate_limit_exceeded", "Please try again in 8m19s.");
    for (wire, reply) in
        [("gemini", Reply::plain(429, "", info)), ("responses", in_stream), ("chat", throttled)]
    {
        let project = on(wire);
        project.open(&["go"], [reply]).expect("retry in 4");
    }
}

#[test]
fn an_empty_or_unfinished_reply_is_not_the_end_of_the_work() {
    let responses = |phase: &str, response: Value| {
        let content = json!([{"type": "output_text", "text": "Next, the file."}]);
        let item =
            json!({"type": "message", "role": "assistant", "phase": phase, "content": content});
        events(&[
            json!({"type": "response.output_item.done", "output_index": 0, "item": item}),
            json!({"type": "response.completed", "response": response}),
        ])
    };
    let late = json!({"status": "incomplete", "incomplete_details": {"reason": "reasoning_deadline_exceeded"}});
    let broken_call =
        json!({"error": {"code": "tool_use_failed", "status_code": 400, "failed_generation": "{"}});
    for (wire, reply, told) in [
        ("gemini", say(""), "Your reply was empty"),
        (
            "chat",
            say(" \n").starting_with(json!({"reasoning_content": "Hm."})),
            "Your reply was empty",
        ),
        ("responses", responses("final_answer", json!({"end_turn": false})), "Go on."),
        ("responses", responses("commentary", json!({})), "Go on."),
        ("responses", responses("commentary", late), "Go on."),
        ("anthropic", say("So far.").finishing("pause_turn"), "Go on."),
        ("chat", events(&[broken_call]), "malformed"),
        ("gemini", say("").finishing("UNEXPECTED_TOOL_CALL"), "malformed"),
    ] {
        let project = on(wire);
        project.run(&[], [reply, write("a", "x")]).assert_ends("unverified", 0);
        assert_has(project.model.requests()[1].last("user"), told);
    }
    let run = Project::new().run(&[], vec![say(""); 4]);
    assert_eq!(run.result()["reason"], "the model keeps giving empty replies");
    assert_eq!(run.result()["status"], "limit");
}

#[test]
fn each_servers_words_for_a_long_prompt_make_room() {
    for words in [
        "Prompt too long",
        "Prompt exceeds max length",
        "Range of input length should be [1, 991808]",
    ] {
        let project = Project::new();
        let run = project.run(&[], [Reply::plain(400, "", words)]);
        assert_has(run.events("error")[0]["hint"].to_string(), "too long for this model");
    }
}

#[test]
fn keep_alives_do_not_hold_a_request_for_ever_but_thinking_gets_longer() {
    let thinking =
        json!({"type": "content_block_start", "index": 9, "content_block": {"type": "thinking"}});
    let thinking = &*format!("data: {thinking}").leak();
    for (wire, line, limit) in [
        ("chat", ": keep-alive", "2.0 s"),
        ("chat", r#"data: {"choices": [{"delta": {"content": ""}}]}"#, "2.0 s"),
        ("anthropic", thinking, "6.0 s"),
    ] {
        let project = Project::new();
        let limits = "stream_idle_timeout_ms = 500\nproviders.test.stream_max_retries = 0";
        project.configure(&format!("providers.test.wire_api = '{wire}'\nproviders.test.{limits}"));
        let run = project.run(&[], [say("Well").kept_alive_by(line)]);
        assert_has(
            run.events("error")[0]["message"].to_string(),
            &format!("made no progress for {limit}"),
        );
    }
}

#[test]
fn agents_queue_at_a_provider_that_serves_two_requests_at_once() {
    let project = Project::new();
    project.configure("providers.test.request_max_retries = 0");
    let (arrivals, all_asked, both_wait) =
        (Arc::new(AtomicUsize::new(0)), Latch::default(), Latch::default());
    let ids = ["a", "b", "c", "d"];
    for id in ids {
        let (arrivals, all_asked, both_wait) =
            (arrivals.clone(), all_asked.clone(), both_wait.clone());
        let first = Reply::chosen_by(move |_| {
            let (number, latch) = (arrivals.fetch_add(1, SeqCst), all_asked.clone());
            if number == 3 {
                latch.open();
            }
            let refusal = Reply::plain(429, "retry-after: 0\r\n", "Too many concurrent requests");
            if number < 2 {
                bash("true").held_by(&both_wait)
            } else {
                refusal.after(move || latch.wait())
            }
        });
        project.model.play_for(&sign(id), [first, write(id, "")]);
    }
    let plan = save(&project, &ids.map(|id| task(id, &[id], json!({}))), &["true"]);
    let child = project.spawn(&["run", "--json", "--jobs", "4", "--plan", &plan]);
    let journal = || std::fs::read_to_string(project.journal()).unwrap();
    eventually("two are turned away", || {
        project.model.requests().len() >= 4
            && journal().matches(r#""type":"incident""#).count() == 2
    });
    assert_eq!(project.model.requests().len(), 4);
    both_wait.open();
    Run::of(child).assert_ends("verified", 0);
}
