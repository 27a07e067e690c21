//! Nothing that is billed counts as free.

use super::{as_opencode, move_home, with_agent};
use crate::support::*;

#[test]
fn a_cost_that_comes_with_the_end_of_a_turn_is_unknown_if_the_turn_fails() {
    let Some(mut project) = with_agent("") else { return };
    move_home(&mut project);
    as_opencode(&project, "");
    let cost = call("own_cost", json!({"total": 0.25}));
    let whole = project.run(&["--max-cost", "1"], [bash("echo 1"), bash("echo 2"), cost]);
    assert_eq!((whole.code, &whole.result()["cost"]), (0, &json!(0.25)));
    assert_has(format!("{}{}", whole.stdout, whole.stderr), "a turn can pass --max-cost");
    assert_has(project.reins(&["stats"]).stdout, "$0.25");

    let fail = call("own_error", json!({"code": -32603, "message": "no way"}));
    assert_eq!(project.run(&[], [bash("echo 1"), fail]).result()["cost"], Value::Null);
    assert_has(project.reins(&["stats"]).stdout, "$0.25+?");
}

#[test]
fn opencodes_own_service_is_used_only_by_name() {
    let Some(mut project) = with_agent("") else { return };
    move_home(&mut project);
    as_opencode(&project, "env.USUAL_MODEL = 'opencode/free'");
    project.write("../user/.local/share/opencode/auth.json", "{}");
    assert_has(project.run(&[], []).stdout, "name it: opencode-cli/opencode/free");
    assert!(project.model.requests().is_empty());
    assert_eq!(project.run(&["-m", "opencode-cli/opencode/free"], []).code, 0);
}

#[test]
fn a_cloud_or_a_provider_of_the_programs_own_is_no_subscription() {
    let answer = |line: Value| format!("read line; echo '{line}'; ");
    let control = |id: &str, body: Value| {
        let response = json!({"subtype": "success", "request_id": id, "response": body});
        answer(json!({"type": "control_response", "response": response}))
    };
    let claude = control("initialize", json!({"account": {"apiProvider": "bedrock"}}))
        + &control("get_binary_version", json!({"version": "9.0.0"}));
    let codex = |login: Value, provider: Value| {
        let config = json!({"model_provider": "x", "model_providers": {"x": provider}});
        answer(json!({"id": 1, "result": {"userAgent": "reins/9.0.0"}}))
            + "read line; "
            + &answer(json!({"id": 2, "result": login}))
            + &answer(json!({"id": 3, "result": {"config": config}}))
    };
    let keyless = codex(json!({"requiresOpenaiAuth": false}), json!({}));
    let keyed = codex(json!({"account": {"type": "chatgpt"}}), json!({"env_key": "X"}));
    for (provider, script, settings, is_refused) in [
        ("claude-cli", &claude, "", true),
        ("codex-cli", &keyless, "", true),
        ("codex-cli", &keyed, "", true),
        ("codex-cli", &keyed, "env.X_API_KEY = 'made-up'", false),
        ("codex-cli", &keyless, "quota = { requests = 9, hours = 1 }", false),
    ] {
        let mut project = Project::with_system_path();
        move_home(&mut project);
        let command = json!(["sh", "-c", script]);
        project.configure(&format!("[providers.{provider}]\ncommand = {command}\n{settings}"));
        let report = project.reins(&["doctor", "-m", &format!("{provider}/default")]).stdout;
        assert_has(&report, if is_refused { "may be billed" } else { "ended as it started" });
    }
}
