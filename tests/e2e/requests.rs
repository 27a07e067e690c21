//! What each hosted model is asked for, at its vendor and elsewhere: thinking, caching and tools.

use crate::support::mcp::Mock;
use crate::support::*;

/// A project whose provider `name` is the scripted server, with these settings of its own.
pub fn served_as(name: &str, settings: &str) -> Project {
    let mut project = Project::new();
    let url = &project.model.url;
    project.configure(&format!(
        "[providers.{name}]\nbase_url = {url:?}\nenv_key = 'TEST_KEY'\n{settings}"
    ));
    project.set("TEST_KEY", "a-key");
    project
}

pub fn refusal(status: u16, words: &str) -> Reply {
    Reply::plain(status, "", &json!({"error": {"message": words}}).to_string())
}

fn stream(events: &[Value]) -> Reply {
    Reply::plain(200, "", &events.iter().map(|it| format!("data: {it}\n\n")).collect::<String>())
}

fn routes(project: &Project) -> Vec<String> {
    let route = |request: &Request| request.head.split(' ').nth(1).unwrap().replace("/v1/", "");
    project.model.requests().iter().map(route).collect()
}

#[track_caller]
fn assert_sent(request: &Request, fields: &Value) {
    for (pointer, expected) in fields.as_object().unwrap() {
        assert_eq!(json!(request.sent.pointer(pointer)), *expected, "{pointer}: {}", request.head);
    }
}

#[test]
fn a_model_thinks_visibly_and_with_room_wherever_it_is_served() {
    let claude = json!({
        "/thinking": {"type": "adaptive", "display": "summarized"}, "/output_config/effort": "medium",
        "/max_tokens": 128_000, "/tools/0/eager_input_streaming": true,
    });
    let gpt = json!({
        "/reasoning": {"effort": "medium", "summary": "auto", "context": "all_turns"}, "/text/verbosity": "low",
    });
    let gemini = |config| json!({"/generationConfig/thinkingConfig": config});
    for (model, settings, fields) in [
        ("anthropic/claude-sonnet-5-6", "", claude.clone()),
        ("gateway/us.anthropic.claude-opus-7-1-v1:0", "", claude),
        (
            "anthropic/claude-haiku-4-5",
            "",
            json!({"/thinking/budget_tokens": 37_500, "/max_tokens": 50_000}),
        ),
        ("azure/gpt-6.1-sol", "", json!({"/reasoning/summary": "auto"})),
        ("azure/prod", "[models.'azure/prod']\nbase_model = 'gpt-6.9-sol'", gpt.clone()),
        ("openrouter/openai/gpt-6.2-sol", "", gpt),
        ("openai/gpt-4.1", "wire_api = 'responses'", json!({"/reasoning": null, "/include": null})),
        (
            "google/gemini-flash-latest",
            "wire_api = 'gemini'",
            gemini(json!({"includeThoughts": true, "thinkingLevel": "HIGH"})),
        ),
        (
            "google/gemini-2.5-pro",
            "wire_api = 'gemini'",
            gemini(json!({"includeThoughts": true, "thinkingBudget": 8_192})),
        ),
        (
            "zai/glm-5.4",
            "",
            json!({"/thinking/clear_thinking": false, "/tool_stream": true, "/max_tokens": 128_000}),
        ),
        ("qwen/qwen4-max", "", json!({"/enable_thinking": true})),
        ("gateway/claude-opus-4-1", "", json!({"/thinking/budget_tokens": 24_000})),
        ("openai/gpt-5.2-codex", "", json!({"/text": null, "/reasoning/effort": "medium"})),
        ("mistral/mistral-large-4", "", json!({"/reasoning_effort": "high"})),
        ("vllm/glm-5.4", "", json!({"/thinking": null, "/max_tokens": null})),
    ] {
        let project = served_as(model.split('/').next().unwrap(), settings);
        project.run(&["-m", model], []).assert_ends("unverified", 0);
        assert_sent(&project.model.last(), &fields);
        let interleaves = project.model.last().head.contains("interleaved-thinking");
        assert_eq!(interleaves, model.contains("haiku") || model.contains("4-1"), "{model}");
    }
}

#[test]
fn a_cost_budget_shortens_replies_but_keeps_the_thinking_budget_that_the_cache_depends_on() {
    let prices = "[models.'anthropic/claude-haiku-4-5']\nprices = { input = 1, output = 5 }";
    let project = served_as("anthropic", prices);
    project.run(&["-m", "anthropic/claude-haiku-4-5", "--max-cost", "0.8"], [read(".")]);
    let sent = |pointer| [0, 1].map(|at| json!(project.model.requests()[at].sent.pointer(pointer)));
    assert_eq!(sent("/thinking/budget_tokens"), [18_750, 18_750]);
    let [first, second] = sent("/max_tokens").map(|limit| limit.as_u64().unwrap());
    assert!(32_000 < second && second < first && first < 50_000, "{first}, then {second}");
}

#[test]
fn claude_over_chat_is_marked_for_the_cache_and_its_writes_are_priced() {
    let prices =
        "[models.'openrouter/anthropic/claude-sonnet-5.6']\nprices = { input = 2, output = 0 }";
    let project = served_as("openrouter", prices);
    let usage =
        json!({"prompt_tokens": 1000, "prompt_tokens_details": {"cache_write_tokens": 1000}});
    let last = json!({"choices": [{"message": {"content": "Done."}}], "usage": usage});
    let replies = [read("."), read("."), Reply::plain(200, "", &last.to_string())];
    let run = project.run(&["-m", "openrouter/anthropic/claude-sonnet-5.6"], replies);
    assert!((run.result()["cost"].as_f64().unwrap() - 0.0065).abs() < 1e-9);
    let sent = project.model.last().sent;
    let is_marked = |message: &Value| message["content"][0]["cache_control"].is_object();
    let marks: Vec<_> = sent["messages"].as_array().unwrap().iter().map(is_marked).collect();
    assert_eq!(marks, [true, false, false, true, false, true]);
    assert!(sent["session_id"].is_string());
}

#[test]
fn a_conversation_keeps_one_cache_key_of_its_own() {
    let (project, flags) = (served_as("openai", ""), ["-m", "openai/gpt-6.2-sol"]);
    project.run(&flags, [read(".")]);
    project.run(&[&flags[..], &["--resume", "last"]].concat(), []);
    project.run(&flags, []);
    let key = |request: &Request| request.sent["prompt_cache_key"].as_str().unwrap().to_owned();
    let keys: Vec<_> = project.model.requests().iter().map(key).collect();
    assert_eq!(
        keys.iter().map(|key| *key == keys[0]).collect::<Vec<_>>(),
        [true, true, true, false]
    );
}

#[test]
fn a_server_that_lacks_the_models_wire_is_asked_over_chat_from_then_on() {
    for (model, first, status) in
        [("claude-sonnet-5-6", "messages", 401), ("gpt-5.5", "responses", 404)]
    {
        let project = served_as("gateway", "");
        let run =
            project.run(&["-m", &format!("gateway/{model}")], [refusal(status, "no"), read(".")]);
        run.assert_ends("unverified", 0);
        assert_eq!(routes(&project), [first, "chat/completions", "chat/completions"]);
    }
    let project = served_as("gateway", "wire_api = 'responses'");
    project.run(&["-m", "gateway/claude-sonnet-5-6"], [refusal(404, "no")]).assert_ends("error", 4);
    assert_eq!(routes(&project), ["responses"]);
}

#[test]
fn a_deployment_that_asks_for_responses_gets_it_and_a_real_error_there_is_reported() {
    let wrong_wire = refusal(400, "To use function tools, use /v1/responses.");
    let project = served_as("azure", "");
    project
        .run(&["-m", "azure/prod"], [wrong_wire.clone(), read(".")])
        .assert_ends("unverified", 0);
    assert_eq!(routes(&project), ["chat/completions", "responses", "responses"]);

    let run = project.run(&["-m", "azure/gpt-5.5"], [refusal(400, "The real cause."), wrong_wire]);
    assert_has(run.events("error")[0].to_string(), "The real cause.");
}

#[test]
fn the_trial_of_wires_reports_the_fault_of_the_route_that_exists() {
    for (second, reported) in
        [("Not found", "invalid x-api-key"), ("No such model", "No such model")]
    {
        let project = served_as("gateway", "");
        let replies = [refusal(401, "invalid x-api-key"), refusal(404, second)];
        let run = project.run(&["-m", "gateway/claude-sonnet-5-6"], replies);
        assert_has(run.events("error")[0].to_string(), reported);
    }
}

#[test]
fn a_gateways_prices_are_listed_on_the_wire_that_it_takes() {
    let project = served_as("gateway", "");
    project.model.require_key("a-key");
    let model =
        json!({"id": "claude-sonnet-5-6", "pricing": {"prompt": "0.001", "completion": "0"}});
    project.model.publish("/v1/models", json!({"data": [model]}));
    let run = project.run(&["-m", "gateway/claude-sonnet-5-6"], []);
    assert_eq!(routes(&project), ["chat/completions"]);
    assert!(run.result()["cost"].as_f64().unwrap() > 0.9);
}

#[test]
fn an_image_is_dropped_only_once_both_wires_have_refused_it() {
    let bad = refusal(400, "This is not enabled");
    for (replies, last_route, has_image) in [
        (vec![bad.clone()], "chat/completions", true),
        (vec![bad.clone(), bad.clone()], "messages", false),
        (vec![bad.clone(), refusal(401, "Wrong header")], "messages", false),
    ] {
        let project = served_as("gateway", "");
        project.write("a.png", picture(4, 4, image::ImageFormat::Png));
        let flags = ["-m", "gateway/claude-sonnet-5-6", "--image", "a.png"];
        project.run(&flags, replies).assert_ends("unverified", 0);
        assert_eq!(routes(&project).last().unwrap(), last_route);
        assert_eq!(project.model.last().sent.to_string().contains("base64"), has_image);
    }
}

#[test]
fn a_refused_field_is_found_in_the_errors_param_and_in_a_wrapped_error() {
    let error = json!({"message": "Unsupported value: 'low'.", "param": "text.verbosity"});
    let wrap = |raw: Value| json!({"message": "Provider returned error", "metadata": {"raw": raw}});
    let body = json!({"error": error});
    for error in [error, wrap(body.to_string().into()), wrap(body)] {
        let project = served_as("gateway", "wire_api = 'responses'");
        let objection = Reply::plain(400, "", &json!({"error": error}).to_string());
        project.run(&["-m", "gateway/gpt-5.5"], [objection]).assert_ends("unverified", 0);
        assert_sent(&project.model.last(), &json!({"/text": null, "/reasoning/effort": "medium"}));
    }
}

#[test]
fn a_reply_that_the_credit_does_not_cover_is_shortened_unless_the_user_set_its_limit() {
    let too_dear = refusal(402, "This request requires more credits, or fewer max_tokens.");
    for model in ["openrouter/anthropic/claude-sonnet-5.6", "openrouter/z-ai/glm-5.3"] {
        let project = served_as("openrouter", "");
        project.run(&["-m", model], [too_dear.clone()]).assert_ends("unverified", 0);
        assert_eq!(project.model.last().sent["max_tokens"], 32_000, "{model}");
    }
    let project = served_as("openrouter", "[models.'openrouter/org/coder']\nmax_output = 50000");
    project.run(&["-m", "openrouter/org/coder"], [too_dear]).assert_ends("error", 4);
}

#[test]
fn what_a_gateway_refuses_is_left_out_and_the_rest_is_kept() {
    for (model, words, fields) in [
        (
            "claude-sonnet-5-6",
            "tools.0.custom.eager_input_streaming: Extra inputs are not permitted",
            json!({"/tools/0/eager_input_streaming": null, "/thinking/type": "adaptive"}),
        ),
        (
            "claude-sonnet-5-6",
            "thinking.adaptive.display: Extra inputs are not permitted",
            json!({"/thinking": {"type": "adaptive"}}),
        ),
        ("claude-sonnet-5-6", "max_tokens: 128000 > 64000", json!({"/max_tokens": 32_000})),
        (
            "gpt-6.2-sol",
            "Unknown parameter: 'prompt_cache_key'",
            json!({"/prompt_cache_key": null, "/store": false}),
        ),
        (
            "gpt-6.2-sol",
            "Unsupported value for 'text.verbosity'",
            json!({"/text": null, "/store": false}),
        ),
        (
            "gpt-6.2-sol",
            "Invalid value: 'custom'",
            json!({"/tools/3/type": "function", "/tools/3/name": "apply_patch"}),
        ),
    ] {
        let project = served_as("gateway", "");
        let run =
            project.run(&["-m", &format!("gateway/{model}")], [refusal(400, words), read(".")]);
        run.assert_ends("unverified", 0);
        assert_sent(&project.model.last(), &fields);
    }
}

#[test]
fn plain_reasoning_goes_back_where_it_came_and_only_to_its_model() {
    let part = json!([{"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}]);
    let blocks = |block| json!({"thinking_blocks": [block]});
    let signed = json!({"type": "thinking", "thinking": "Hm.", "signature": "S"});
    let pieces = [
        blocks(json!({"type": "thinking", "thinking": "", "signature": "S"})),
        blocks(json!({"type": "thinking", "thinking": "Hm."})),
    ];
    for (deltas, field, expected) in [
        (vec![json!({"reasoning_content": "Hm."})], "reasoning_content", json!("Hm.")),
        (vec![json!({"reasoning": "Hm."})], "reasoning", json!("Hm.")),
        (vec![json!({"content": part})], "content", part.clone()),
        (
            vec![json!({"content": "<think>Hm.</think>"})],
            "content",
            json!("<think>Hm.</think>\n\n"),
        ),
        (pieces.to_vec(), "thinking_blocks", json!([signed])),
    ] {
        let project = Project::new();
        project.run(&[], [deltas.into_iter().fold(read("."), Reply::starting_with)]);
        assert_eq!(project.model.last().sent["messages"][2][field], expected);
        project.model.expect_rewind();
        project.run(&["--resume", "last", "-m", "test/other"], []).assert_ends("unverified", 0);
        assert_lacks(project.model.last().sent.to_string(), "Hm.");
    }
}

#[test]
fn a_server_that_does_not_take_its_reasoning_back_is_spared_it() {
    let project = Project::new();
    let thought = read(".").starting_with(json!({"reasoning_content": "Hm."}));
    let objection = refusal(400, "property 'reasoning_content' is unsupported");
    project.run(&[], [thought, objection]).assert_ends("unverified", 0);
    assert_lacks(project.model.last().sent.to_string(), "reasoning_content");
}

const PATCH: &str = "*** Begin Patch\n*** Add File: a.txt\n+say \"漢\\\"\n*** End Patch\n";

/// The events of a free-form call, up to its last piece of text.
fn free_form_call(status: &str) -> Vec<Value> {
    let item = |input| json!({"type": "custom_tool_call", "call_id": "c1", "name": "apply_patch", "input": input, "status": status});
    let event = |kind, item| json!({"type": format!("response.output_item.{kind}"), "output_index": 0, "item": item});
    let delta = |piece| json!({"type": "response.custom_tool_call_input.delta", "output_index": 0, "delta": piece});
    let end = json!({"status": status, "incomplete_details": {"reason": "max_output_tokens"}});
    let end = json!({"type": format!("response.{status}"), "response": end});
    let pieces = PATCH.split_inclusive('\n').map(delta);
    [event("added", item(""))]
        .into_iter()
        .chain(pieces)
        .chain([event("done", item(PATCH)), end])
        .collect()
}

#[test]
fn gpt_writes_a_patch_as_plain_text_which_another_model_sees_as_a_call() {
    let (project, flags) = (served_as("openai", ""), ["-m", "openai/gpt-6.2-sol"]);
    project.run(&flags, [stream(&free_form_call("incomplete"))]).assert_ends("unverified", 0);
    assert!(!project.has("a.txt"));

    project.run(&flags, [stream(&free_form_call("completed"))]).assert_ends("unverified", 0);
    assert_eq!(project.text("a.txt"), "say \"漢\\\"\n");
    let fields = json!({"/tools/3/format/syntax": "lark", "/input/1/input": PATCH, "/input/2/type": "custom_tool_call_output"});
    assert_sent(&project.model.last(), &fields);

    project.run(&["--resume", "last", "-m", "test/coder"], []).assert_ends("unverified", 0);
    let arguments = json!({"patch": PATCH}).to_string();
    assert_sent(
        &project.model.last(),
        &json!({"/messages/2/tool_calls/0/function/arguments": arguments}),
    );
}

#[test]
fn gemini_is_given_any_tools_schema_in_a_form_that_it_takes() {
    let with = |name, field| json!({"name": name, "inputSchema": {"type": "object", "properties": {"a": field}}});
    let server = Mock::with([
        with("numbers", json!({"anyOf": [{"type": "integer"}], "enum": [1, 2]})),
        with("list", json!({"type": "array", "items": {"type": "string"}, "const": ["y"]})),
        with("nothing", json!({"anyOf": [{"type": "null"}]})),
        with("word", json!({"type": "string", "const": "x"})),
    ]);
    let mut project = Project::new();
    speak(&mut project, "gemini", "a-key", &server.setting("db"));
    project.run(&[], []).assert_ends("unverified", 0);
    let declared = project.model.last().sent["tools"].to_string();
    for part in ["One of [1,2].", "db__list", "db__nothing", r#""enum":["x"]"#] {
        assert_has(&declared, part);
    }
}
