//! Set-up and the doctor find out whether an agent can work, before any task does.

use std::fs;

use super::with_agent;
use crate::support::*;

#[test]
fn set_up_offers_an_agent_without_asking_its_model_and_the_doctor_tries_it() {
    let Some(project) = with_agent("") else { return };
    let settings = project.home.join("config.toml");
    fs::write(&settings, fs::read_to_string(&settings).unwrap().replace("mine/", "test/")).unwrap();
    let mut terminal = Terminal::start(&project, BINARY, &["setup"]);
    terminal.press("mine");
    terminal.expect("✓ signed in");
    terminal.press(key::ENTER);
    terminal.expect("Reins will use mine/default");
    assert_eq!((terminal.exit_code(), project.model.requests().len()), (0, 0));

    project.model.play([say("One."), call("weather", json!({"city": "Oslo"})), say("Snow.")]);
    let steps = project.reins(&["doctor", "--json"]).lines();
    let passed = steps.iter().take_while(|it| it["ok"] == true).map(|it| wires::text(&it["step"]));
    let expected = "configuration program login request streaming tool call tool result window";
    assert_has(Vec::from_iter(passed).join(" "), expected);
}

#[test]
fn the_doctor_names_a_program_that_is_missing_too_old_silent_or_crashed() {
    let answer = |line: Value| format!("read line; echo '{line}'; ");
    let control = |id: &str, body: Value| {
        answer(
            json!({"type": "control_response", "response": {"request_id": id, "response": body}}),
        )
    };
    let old_claude = control("initialize", json!({}))
        + &control("get_binary_version", json!({"version": "2.1.99"}));
    let old_codex = answer(json!({"id": 1, "result": {"userAgent": "reins/0.99.0 (Linux)"}}));
    for (provider, script, patience, cause) in [
        ("claude-cli", None, 60_000, "claude-cli needs the program /nowhere"),
        ("claude-cli", Some(&*old_claude), 60_000, "is too old: it is 2.1.99, and Reins needs"),
        ("codex-cli", Some(&old_codex), 60_000, "is too old: it is 0.99.0, and Reins needs"),
        ("claude-cli", Some("echo no such option >&2; exit 2"), 60_000, "(exit 2): no such option"),
        ("codex-cli", Some("echo Welcome; sleep 600"), 100, "codex-cli was silent"),
    ] {
        let mut project = Project::with_system_path();
        project.set("HOME", &project.top().join("user").display().to_string());
        let command = script.map_or(json!(["/nowhere"]), |script| json!(["sh", "-c", script]));
        project.configure(&format!(
            "providers.{provider} = {{ command = {command}, stream_idle_timeout_ms = {patience} }}"
        ));
        let run = project.reins(&["doctor", "-m", &format!("{provider}/default")]);
        assert_ne!(run.code, 0);
        assert_has(run.stdout, cause);
    }
}
