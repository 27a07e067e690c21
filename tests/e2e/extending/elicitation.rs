//! An MCP server asks the user for input.

use std::time::Duration;

use crate::support::mcp::Mock;
use crate::support::*;

pub fn with_asking_server(project: &Project) -> Mock {
    let mock = Mock::in_full("");
    project.configure(&(mock.setting("crm") + "mcp.crm.timeout = 1"));
    mock
}

pub fn form(fields: Value, required: &[&str]) -> Value {
    let schema = json!({"type": "object", "properties": fields, "required": required});
    json!({"message": "Who is it for?", "requestedSchema": schema})
}

pub fn name_form() -> Reply {
    call("crm__ask", form(json!({"name": {"type": "string"}}), &["name"]))
}

fn page(url: &str) -> Value {
    json!({"mode": "url", "message": "Sign in", "url": url, "elicitationId": "1"})
}

/// Waits until the question has the keys, and presses some.
pub fn answer(terminal: &Terminal, question: &str, keys: &str) {
    terminal.until(question, |screen| {
        let screen = screen.contents();
        screen.contains(question) && (screen.contains("n decline") || screen.contains("answer ›"))
    });
    match keys.strip_suffix('\r') {
        Some(words) if !words.is_empty() => {
            terminal.paste(words);
            terminal.press("\r");
        }
        _ => terminal.press(keys),
    }
}

#[test]
fn a_form_is_checked_and_shown_before_it_is_sent_and_the_call_outlasts_its_timeout() {
    let project = Project::new();
    let _mock = with_asking_server(&project);
    let fields = json!({
        "name": {"type": "string", "title": "Name", "description": "In \x1b[2Jfull"},
        "age": {"type": "integer", "minimum": 18},
        "mail": {"type": "string", "format": "email"},
        "tier": {"type": "string", "oneOf": [{"const": "g", "title": "Gold"}, {"const": "t", "title": "Tin"}], "default": "t"},
        "tags": {"type": "array", "items": {"type": "string", "enum": ["red", "blue"]}},
    });
    let terminal = project.open(&["go"], [call("crm__ask", form(fields, &["name", "age"]))]);
    assert_has(terminal.expect("The MCP server crm asks"), "Who is it for?");
    std::thread::sleep(Duration::from_millis(1_100));
    for (question, keys) in [
        ("(1 of 5) Name", "no Ann\r"),
        ("(2 of 5)", "7\r"),
        ("at least 18", "41\r"),
        ("(3 of 5)", "\r"),
        ("Gold", "\r"),
        ("[ ] blue", "2"),
        ("[x] blue", "\r"),
        ("tier: Tin", "\r"),
        ("tier: Tin", "\x1b[B"),
        ("(•) Send these", "\r"),
    ] {
        answer(&terminal, question, keys);
    }
    terminal.expect("Done.");
    let content = json!({"name": "no Ann", "age": 41, "tier": "t", "tags": ["blue"]});
    let sent: Value = serde_json::from_str(&project.model.last().last("tool")).unwrap();
    assert_eq!(sent, json!({"action": "accept", "content": content}));
}

#[test]
fn an_address_is_shown_with_its_host_and_a_call_that_needed_the_visit_is_made_again() {
    let project = Project::new();
    let _mock = with_asking_server(&project);
    let calls = [
        call("crm__ask_by_error", page("https://bank.example@аpp.example/in")),
        call("crm__ask_by_result", page("https://second.example/")),
    ];
    let terminal = project.open(&["go"], calls);
    answer(&terminal, "If you trust xn--pp-6kc.example,", "1");
    answer(&terminal, "https://second.example/", "n");
    terminal.expect("Done.");
    let results = project.model.last().texts("tool");
    assert_has(&results[0], "ask_by_error got");
    assert_eq!(results[1], r#"{"action":"decline"}"#);
}

#[test]
fn with_nobody_to_ask_it_is_declined_and_reported() {
    let project = Project::new();
    let mock = with_asking_server(&project);
    let run = project.run(
        &[],
        [
            name_form(),
            call("crm__ask_by_result", page("file:///etc/passwd")),
            call("crm__ask_by_error", page("https://app.example/")),
        ],
    );
    assert_eq!([0, 1].map(|it| run.output(it, true)), [r#"{"action":"decline"}"#; 2]);
    assert_has(run.output(2, false), "sign in first");
    assert_has(run.notices(), "crm was declined, since nobody is there to answer: Who is it for?");
    assert_has(run.notices(), "its address is no web page");
    assert_eq!(
        mock.heard("initialize")[0]["capabilities"]["elicitation"],
        json!({"form": {}, "url": {}})
    );
}

#[test]
fn an_interrupt_takes_the_question_away() {
    let project = Project::new();
    let mock = with_asking_server(&project);
    let terminal = project.open(&["go"], [call("crm__ask", page("https://app.example/"))]);
    answer(&terminal, "app.example", "\x03");
    terminal.expect("interrupted");
    terminal.expect_gone("The MCP server crm asks");
    eventually("the server heard of it", || !mock.heard("notifications/cancelled").is_empty());
}

#[test]
fn a_long_list_scrolls_with_its_selection() {
    let project = Project::new();
    let _mock = with_asking_server(&project);
    let names: Vec<_> = (1..=60).map(|it| format!("town {it}")).collect();
    let fields = json!({"town": {"type": "string", "enum": names}});
    let terminal = project.open(&["go"], [call("crm__ask", form(fields, &["town"]))]);
    answer(&terminal, "town 1", &"\x1b[B".repeat(45));
    answer(&terminal, "(•) town 45", "\r");
    answer(&terminal, "town: town 45", "n");
    terminal.expect("Done.");
}
