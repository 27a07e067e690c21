//! The same scenarios on all four wires, and a session that goes from one to the next.

use crate::support::*;

fn both_writes() -> Reply {
    calls(&["a", "b"].map(|path| ("write", json!({"path": path, "content": "漢\n"}))))
}

#[test]
fn parallel_calls_a_briefing_a_failed_check_and_a_resume_keep_the_history_valid() {
    on_each_wire(
        "[models.'test/coder']\nprices = { input = 1, cached = 0.5, output = 2 }",
        |project, _| {
            project.write("web/AGENTS.md", "A rule that arrives after a result.");
            let chatty = read("web").starting_with(json!({"content": "Let me look."}));
            let run = project.run(
                &["--check", "test -f c"],
                [both_writes(), chatty, call("no such tool", json!("{")), say(""), write("c", "")],
            );
            run.assert_ends("verified", 0);
            assert_eq!(project.text("b"), "漢\n");
            assert_eq!(
                run.result()["usage"],
                json!({"input": 6000, "cached": 2400, "output": 600})
            );
            assert!((run.result()["cost"].as_f64().unwrap() - 0.006).abs() < 1e-9);

            project.run(&["--resume", "last"], [read("a")]).assert_ends("verified", 0);
            assert_eq!(project.model.last().last("tool"), "1\t漢\n");
        },
    );
}

#[test]
fn a_cut_reply_is_asked_for_again_and_half_a_call_never_runs() {
    on_each_wire("", |project, _| {
        let (count, half) =
            (bash("echo ran >> count"), call("bash", json!(r#"{"command": "touch half"#)));
        let unknown = count.clone().finishing("MALFORMED_FUNCTION_CALL");
        project
            .run(&[], [count.clone().cut(), unknown, count, half.finishing("length")])
            .assert_ends("unverified", 0);
        assert_eq!((&*project.text("count"), project.has("half")), ("ran\n", false));
        assert_has(project.model.last().last("user"), "output limit");
    });
}

#[test]
fn a_refusal_or_a_bad_request_in_the_stream_fails_at_once_and_the_session_goes_on() {
    on_each_wire("", |project, _| {
        let error = r#"data: {"type": "error", "error": {"type": "invalid_request_error", "message": "no good"}}"#;
        for (reply, words) in [
            (bash("touch ran").finishing("content_filter"), "refused the request"),
            (Reply::plain(200, "", error), "no good"),
        ] {
            let run = project.run(&[], [reply]);
            run.assert_ends("error", 4);
            assert_has(run.events("error")[0]["message"].to_string(), words);
            project.run(&["--resume", "last"], []).assert_ends("unverified", 0);
        }
        assert_eq!((project.model.requests().len(), project.has("ran")), (4, false));
    });
}

#[test]
fn a_session_goes_from_any_wire_to_any_other_and_to_another_key() {
    let mut project = Project::new();
    let odd_id = json!({"tool_calls": [{"index": 9, "id": format!("functions.read:{}", "0".repeat(60)), "function": {"name": "read"}}]});
    project.run(&[], [read(".").starting_with(odd_id)]);
    for (wire, key) in
        [WIRES, WIRES].concat().into_iter().zip(["one"; 4].into_iter().chain(["two"; 4]))
    {
        speak(&mut project, wire, key, "");
        project
            .run(
                &["--resume", "last"],
                [calls(&[("read", json!({"path": "."})), ("glob", json!({"pattern": "*"}))])],
            )
            .assert_ends("unverified", 0);
    }
    assert_eq!(project.model.last().texts("tool").len(), 2 + 8 * 2);
}

#[test]
fn reasoning_that_the_server_refuses_is_left_out_for_good() {
    for wire in &WIRES[1..] {
        let mut project = Project::new();
        speak(&mut project, wire, "one", "");
        let refusal =
            Reply::plain(400, "", r#"{"error": {"message": "Invalid signature in block"}}"#);
        let run = project.run(&[], [both_writes(), refusal.clone()]);
        run.assert_ends("unverified", 0);
        assert_has(run.notices(), "Invalid signature");
        assert_has(project.model.requests()[1].sent.to_string(), "sealed for");
        // With nothing left to leave out, it is an error like any other.
        project.run(&["--resume", "last"], [refusal]).assert_ends("error", 4);
        assert_lacks(project.model.last().sent.to_string(), "sealed for");
    }
}

#[test]
fn effort_limit_headers_and_query_take_each_wires_form() {
    let settings = "providers.test.http_headers = { x-team = 'shop' }\nproviders.test.query_params = { api-version = '7' }\n\
                    [models.'test/coder']\nreasoning_effort = 'high'\nmax_output = 999";
    on_each_wire(settings, |project, wire| {
        project.run(&[], [read(".")]);
        let request = project.model.last();
        let (effort, limit) = match wire {
            "chat" => ("/reasoning_effort", "/max_tokens"),
            "responses" => ("/reasoning/effort", "/max_output_tokens"),
            "anthropic" => ("/output_config/effort", "/max_tokens"),
            _ => (
                "/generationConfig/thinkingConfig/thinkingLevel",
                "/generationConfig/maxOutputTokens",
            ),
        };
        assert_eq!(request.sent.pointer(effort).unwrap().as_str().unwrap().to_lowercase(), "high");
        assert_eq!(request.sent.pointer(limit).unwrap(), 999);
        ["x-team: shop", "api-version=7", " one\r"]
            .iter()
            .for_each(|part| assert_has(&request.head, part));
        assert_eq!(
            request.sent.to_string().matches("cache_control").count(),
            if wire == "anthropic" { 3 } else { 0 }
        );
    });
}

#[test]
fn a_tiny_output_limit_is_raised_only_where_the_api_has_a_minimum() {
    on_each_wire("[models.'test/coder']\nmax_output = 8", |project, wire| {
        project.run(&[], [read(".")]);
        let sent = project.model.last().sent;
        match wire {
            "responses" => assert_eq!(sent["max_output_tokens"], 16),
            "gemini" => assert_eq!(sent["generationConfig"]["maxOutputTokens"], 8),
            _ => assert_eq!(sent["max_tokens"], 8),
        }
    });
}

#[test]
fn plain_json_is_taken_where_a_stream_was_asked_for() {
    on_each_wire("", |project, wire| {
        let arguments = json!({"path": "a", "content": "x"});
        let whole = match wire {
            "chat" => {
                json!({"choices": [{"message": {"tool_calls": [{"function": {"name": "write", "arguments": arguments}}]}}]})
            }
            "responses" => {
                json!({"status": "completed", "output": [{"type": "function_call", "name": "write", "arguments": arguments.to_string()}]})
            }
            "anthropic" => {
                json!({"type": "message", "stop_reason": "tool_use", "content": [{"type": "tool_use", "name": "write", "input": arguments}]})
            }
            _ => {
                json!([{"candidates": [{"finishReason": "STOP", "content": {"parts": [{"functionCall": {"name": "write", "args": arguments}}]}}]}])
            }
        };
        project
            .run(&[], [Reply::plain(200, "", &format!("{whole:#}"))])
            .assert_ends("unverified", 0);
        assert_eq!(project.text("a"), "x");
    });
}

#[test]
fn a_key_does_not_follow_a_redirect_to_another_host() {
    let elsewhere = Site::on(ELSEWHERE);
    let location = format!("location: {}\r\n", elsewhere.url()).leak();
    on_each_wire("", |project, _| {
        project.run(&[], [Reply::plain(307, location, "")]).assert_ends("error", 4)
    });
    assert_eq!(elsewhere.heard(), "");
}

#[test]
fn a_setting_that_the_model_objects_to_is_left_out_of_the_next_try() {
    let objections = [
        (
            "responses",
            "Encrypted content is not supported with this model.",
            "/include",
            json!(null),
        ),
        (
            "responses",
            "Be verified to generate reasoning summaries.",
            "/reasoning/summary",
            json!(null),
        ),
        (
            "anthropic",
            "input length and `max_tokens` exceed context limit",
            "/max_tokens",
            json!(8192),
        ),
    ];
    for (wire, words, field, expected) in objections {
        let mut project = Project::new();
        speak(&mut project, wire, "a-long-key", "[models.'test/coder']\nreasoning_effort = 'low'");
        let objection = Reply::plain(400, "", &json!({"error": {"message": words}}).to_string());
        project.run(&[], [objection]).assert_ends("unverified", 0);
        let sent = |index: usize| json!(project.model.requests()[index].sent.pointer(field));
        assert_ne!(sent(0), expected);
        assert_eq!(sent(1), expected);
    }
}

#[test]
fn an_effort_above_geminis_levels_becomes_its_highest() {
    let mut project = Project::new();
    speak(
        &mut project,
        "gemini",
        "a-long-key",
        "[models.'test/coder']\nreasoning_effort = 'xhigh'",
    );
    project.run(&[], []).assert_ends("unverified", 0);
    assert_eq!(
        project.model.last().sent["generationConfig"]["thinkingConfig"]["thinkingLevel"],
        "HIGH"
    );
}

#[test]
fn the_ledger_counts_the_same_tokens_on_each_wire() {
    on_each_wire("", |project, _| {
        project.run(&[], []).assert_ends("unverified", 0);
        let log = project.reins(&["log"]).succeeded();
        assert_has(log, "1000 in (400 cached) · 100 out (40 reasoning)");
    });
}

#[test]
fn a_malformed_call_is_explained_to_the_model_a_few_times() {
    let mut project = Project::new();
    speak(&mut project, "gemini", "one", "");
    let malformed = say("").finishing("MALFORMED_FUNCTION_CALL");
    project.run(&[], [malformed.clone()]).assert_ends("unverified", 0);
    assert_has(project.model.last().last("user"), "was malformed");
    project.run(&[], vec![malformed; 4]).assert_ends("error", 4);
}

#[test]
fn claude_is_asked_to_think_only_in_ways_that_it_accepts() {
    let thinking = |model: &str, settings: &str, history: &[&str]| {
        let mut project = Project::new();
        if !history.is_empty() {
            project.model.play([read(".")]);
            project.reins(&["run", "--max-turns", "1", "look"]);
        }
        speak(&mut project, "anthropic", "one", &format!("[models.'test/{model}']\n{settings}"));
        project
            .run(&[&["-m", &format!("test/{model}")], history].concat(), [])
            .assert_ends("unverified", 0);
        let sent = project.model.last().sent;
        json!([sent["thinking"]["budget_tokens"], sent["output_config"]["effort"]])
    };
    let (high, none) = ("reasoning_effort = 'high'", json!([null, null]));
    assert_eq!(
        thinking("claude-opus-4-6", "reasoning_effort = 'minimal'", &[]),
        json!([null, "low"])
    );
    assert_eq!(thinking("claude-opus-4-5", high, &[]), json!([37_500, null]));
    assert_eq!(thinking("claude-opus-4-5", &format!("{high}\nmax_output = 1024"), &[]), none);
    // Another model began these calls, so they hold no thinking.
    assert_eq!(thinking("claude-opus-4-5", high, &["--resume", "last"]), none);
}
