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
        project.run(&[], [count.clone().cut(), count.clone().held_by(&Latch::default()), count]);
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

    // Only a server that demands the field gets it for a reply without reasoning.
    for (model, filler) in [("deepseek/pro", json!("")), ("test/coder", Value::Null)] {
        project.run(&["-m", model], [read(".")]);
        assert_eq!(project.model.last().messages()[2]["reasoning_content"], filler);
    }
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

#[test]
fn a_reply_without_reasoning_gets_a_filler_where_one_is_demanded() {
    let demand = Reply::plain(400, "", "thinking is enabled but reasoning_content is missing");
    for (model, objection, filler) in
        [("deepseek/pro", None, ""), ("moonshot/kimi", None, "."), ("test/kimi", Some(demand), ".")]
    {
        let mut project = Project::new();
        let redirect = |name| format!("providers.{name}.base_url = {:?}\n", project.model.url);
        project.configure(&["deepseek", "moonshot"].map(redirect).concat());
        project.set("DEEPSEEK_API_KEY", "key");
        project
            .run(&["-m", model], [read(".")].into_iter().chain(objection))
            .assert_ends("unverified", 0);
        assert_eq!(project.model.last().messages()[2]["reasoning_content"], filler);
    }
}

#[test]
fn a_key_comes_from_a_command_again_when_it_expires_and_is_masked() {
    let mut project = Project::with_system_path();
    project.shell("mkdir bin; printf '#!/bin/sh\\necho planted' > bin/cat; chmod +x bin/cat");
    project.set("PATH", &format!("{}/bin:{SYSTEM_PATH}", project.root.display()));
    project.configure("providers.test.key_command = 'echo noise >&2; echo >> runs; cat vault'");
    let vault = project.home.join("vault");
    std::fs::write(&vault, "sk-first-000\r\nuser: me\n").unwrap();
    project.write("notes", "sk-first-000");
    let expire = move || std::fs::write(&vault, "sk-second-00").unwrap();
    let run = project.run(&[], [read("notes"), Reply::plain(401, "", "expired").after(expire)]);
    run.assert_ends("unverified", 0);
    assert_has(run.output(0, true), "[masked key]");
    let heads: Vec<_> = project.model.requests().into_iter().map(|request| request.head).collect();
    assert_has(&heads[1], "Bearer sk-first-000\r");
    assert_has(&heads[2], "Bearer sk-second-00\r");
    assert_eq!(std::fs::read_to_string(project.home.join("runs")).unwrap().len(), 2);

    let refused = project.run(&[], [Reply::plain(401, "", "wrong")]);
    assert_has(refused.events("error")[0]["hint"].to_string(), "key_command");
    project.configure("providers.test.key_command = 'echo locked >&2; false'");
    let failed = project.run(&[], []);
    failed.assert_ends("error", 4);
    assert_has(failed.events("error")[0]["message"].to_string(), "(exit 1) locked");
}

#[test]
fn the_trace_holds_the_raw_traffic_and_no_secret() {
    let settings = "providers.test.http_headers = { x-gate = 'open-sesame' }\nproviders.test.query_params = { sig = 'signed-by-me' }";
    for wire in WIRES {
        let mut project = Project::new();
        speak(&mut project, wire, "sk-12345678", settings);
        let echo = Reply::plain(503, NOW, "busy sk-12345678 open-sesame signed-by-me");
        project.run(&["--trace", "../trace"], [echo]).assert_ends("unverified", 0);
        let trace = project.text("../trace");
        ["sk-12345678", "open-sesame", "signed-by-me"]
            .iter()
            .for_each(|secret| assert_lacks(&trace, secret));
        let lines: Vec<Value> =
            trace.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let last = lines.iter().rfind(|line| line["method"] == "POST").unwrap();
        assert_eq!(last["body"], project.model.last().sent.to_string());
        let answer = lines.iter().find(|line| line["id"] == last["id"] && line["status"] == 200);
        assert_has(answer.unwrap()["body"].as_str().unwrap(), "data: ");
        assert_has(trace, "busy [masked");
    }
}

#[test]
fn a_companys_proxy_and_root_are_used() {
    let mut project = Project::new();
    let proxy = Site::on("127.0.0.1");
    let site = Site::with_tls(ELSEWHERE, &project.top().join("root.pem"));
    project.configure(&format!(
        "providers.far.base_url = 'http://models.invalid'\nproviders.own.base_url = '{}'",
        site.url()
    ));
    let failure = |project: &Project, model: &str| {
        project.reins(&["doctor", "--json", "-m", model]).lines().pop().unwrap()
    };
    assert_has(failure(&project, "own/coder")["hint"].to_string(), "SSL_CERT_FILE");
    project.set("SSL_CERT_FILE", &project.top().join("root.pem").display().to_string());
    project.set("HTTP_PROXY", &proxy.url());
    // Neither is a model, so the request itself fails.
    ["own/coder", "far/coder"]
        .iter()
        .for_each(|model| assert_eq!(failure(&project, model)["step"], "request"));
    assert_has(site.heard(), "POST /v1/chat/completions");
    assert_has(proxy.heard(), "POST http://models.invalid/v1/chat/completions");
}

#[test]
fn a_key_does_not_follow_a_redirect_to_another_port() {
    let (mut project, other) = (Project::new(), Model::start());
    project.configure("providers.test.env_key = 'KEY'\nproviders.test.wire_api = 'anthropic'");
    project.set("KEY", "key-0123456789");
    let location = format!("location: {}/messages\r\n", other.url).leak();
    assert_ne!(project.run(&[], [Reply::plain(307, location, "")]).code, 0);
    assert!(other.requests().is_empty() && !project.model.requests().is_empty());
}

#[test]
fn a_gateway_in_the_environment_gets_the_key_and_the_code_in_place_of_the_vendor() {
    for (address, ending, key, route) in [
        ("ANTHROPIC_BASE_URL", "", "ANTHROPIC_API_KEY", "/v1/messages"),
        ("ANTHROPIC_BASE_URL", "/v1/", "ANTHROPIC_AUTH_TOKEN", "/v1/messages"),
        ("OPENAI_BASE_URL", "/v1", "OPENAI_API_KEY", "/v1/responses"),
        ("DEEPSEEK_API_BASE", "/v1", "DEEPSEEK_API_KEY", "/v1/chat/completions"),
        ("GOOGLE_GEMINI_BASE_URL", "/v1", "GEMINI_API_KEY", "/v1/models/"),
    ] {
        let (mut project, dead_end) = (Project::unconfigured(), Model::start());
        // It forwards nothing, so a mistake here leaves no machine.
        project.set("HTTPS_PROXY", dead_end.url.trim_end_matches("/v1"));
        project.set(address, &format!("{}{ending}", project.model.url.trim_end_matches("/v1")));
        project.set(key, "gateway-0123456789");
        assert_eq!(project.run(&[], []).code, 0, "{address}");
        [route, "gateway-0123456789"]
            .iter()
            .for_each(|part| assert_has(&project.model.last().head, part));
    }
}
