//! Servers that fail, and what the user hears of it.

use crate::support::*;

const NOW: &str = "retry-after: 0\r\n";

#[test]
fn what_cannot_succeed_fails_at_once_with_its_layer_and_next_step() {
    for (status, body, layer, hint) in [
        (401, r#"{"error": {"message": "bad key sk-12345678"}}"#, "auth", "TEST_KEY"),
        (404, r#"{"error": "no model coder"}"#, "config", "model's name"),
        (429, r#"{"error": {"code": "insufficient_quota"}}"#, "quota", "credit"),
        (400, r#"{"message": "maximum context length exceeded"}"#, "protocol", "/new"),
        (200, "<html>Welcome</html>", "protocol", "base_url"),
        (200, "data: {\"error\": {\"code\": 402, \"message\": \"empty\"}}\n\n", "quota", "credit"),
    ] {
        let mut project = Project::new();
        project.configure("providers.test.env_key = \"TEST_KEY\"");
        project.set("TEST_KEY", "sk-12345678");
        let run = project.run(&[], [Reply::plain(status, "", body)]);
        run.assert_ends("error", 4);
        let error = &run.events("error")[0];
        assert_eq!(
            (&error["layer"], project.model.requests().len()),
            (&json!(layer), 1),
            "{error}"
        );
        assert_has(error["message"].to_string(), &project.model.url);
        assert_has(error["hint"].to_string(), hint);
        assert_lacks(&run.stdout, "sk-12345678");
        assert_has(project.model.last().head, "authorization: Bearer sk-12345678");
        project.run(&["--resume", "last"], []).assert_ends("unverified", 0);
    }
}

#[test]
fn a_passing_fault_is_retried_a_bounded_number_of_times() {
    let project = Project::new();
    project.configure("providers.test.request_max_retries = 2");
    let busy = |status| Reply::plain(status, NOW, "busy");
    project.run(&[], [busy(429), busy(503)]).assert_ends("unverified", 0);
    project.run(&[], vec![busy(500); 3]).assert_ends("error", 4);
    assert_eq!(project.model.requests().len(), 6);
}

#[test]
fn the_wait_that_a_server_asks_for_is_shown_and_escape_ends_it() {
    let project = Project::new();
    let terminal = project.open(&["go"], [Reply::plain(429, "retry-after: 499\r\n", "slow down")]);
    assert_has(terminal.expect("retry in 4"), "slow down");
    terminal.press(key::ESC);
    terminal.expect("■ interrupted");
}

#[test]
fn a_cut_or_stalled_reply_is_asked_for_again_and_its_call_runs_once() {
    let project = Project::new();
    project.configure("providers.test.stream_idle_timeout_ms = 2000");
    let count = bash("echo ran >> count");
    let run =
        project.run(&[], [count.clone().cut(), count.clone().held_by(&Gate::default()), count]);
    run.assert_ends("unverified", 0);
    assert_eq!((&*project.text("count"), run.events("tool_call").len()), ("ran\n", 1));
}

#[test]
fn a_call_that_the_output_limit_cut_short_does_not_run() {
    let project = Project::new();
    let run = project
        .run(&[], [call("write", json!(r#"{"path": "a", "content": "ha"#)).finishing("length")]);
    assert!(run.events("tool_call").is_empty() && !project.has("a"));
    assert_has(project.model.last().last("user"), "output limit");
}

#[test]
fn a_whole_message_is_an_answer_without_a_finish_reason() {
    let project = Project::new();
    let whole =
        Reply::plain(200, "", "{\n \"choices\": [{\"message\": {\"content\": \"Whole.\"}}]\n}");
    assert_eq!(project.run(&[], [whole]).events("text")[0]["text"], "Whole.");
}

#[test]
fn reasoning_goes_back_in_the_form_that_the_provider_needs() {
    let mut project = Project::new();
    project.configure(&format!("providers.deepseek.base_url = {:?}", project.model.url));
    project.set("DEEPSEEK_API_KEY", "key");
    let piece = |text, signature| json!({"reasoning_details": [{"type": "reasoning.text", "index": 0, "text": text, "signature": signature}]});
    let thinking = read(".")
        .starting_with(piece("b", "signed"))
        .starting_with(piece("a", ""))
        .starting_with(json!({"reasoning_content": "ab"}));
    project.run(&["-m", "deepseek/pro"], [thinking]);
    let reply = project.model.last().messages()[2].clone();
    assert_eq!(
        (&reply["reasoning_content"], &reply["reasoning_details"]),
        (&json!("ab"), &piece("ab", "signed")["reasoning_details"])
    );

    project.run(&[], [read(".").starting_with(json!({"reasoning_content": "private"}))]);
    assert_lacks(project.model.last().body.to_string(), "private");
}

#[test]
fn a_server_that_refuses_a_message_after_a_result_gets_a_reply_between_them() {
    let refusal =
        Reply::plain(400, "", r#"{"message": "Unexpected role 'user' after role 'tool'"}"#);
    for (model, replies, roles) in [
        ("test/coder", vec![], "assistant tool user"),
        ("test/devstral", vec![], "assistant tool assistant user"),
        ("test/coder", vec![refusal], "assistant tool assistant user"),
    ] {
        let project = Project::new();
        project.write("web/AGENTS.md", "A rule that arrives as a message.");
        project
            .run(&["-m", model], [read("web")].into_iter().chain(replies))
            .assert_ends("unverified", 0);
        let request = project.model.last();
        let sent: Vec<_> = request.messages()[2..]
            .iter()
            .map(|message| message["role"].as_str().unwrap())
            .collect();
        assert_eq!(sent.join(" "), roles);
    }
}
