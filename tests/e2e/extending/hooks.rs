use crate::support::*;

fn hooked(hooks: Value) -> Project {
    let project = Project::new();
    project.configure(&toml::to_string(&json!({"hooks": hooks})).unwrap());
    project
}

#[test]
fn one_before_a_tool_blocks_it_with_a_reason_and_so_does_one_that_is_broken() {
    let project = hooked(json!([
        {"on": "before_tool", "tools": ["write", "re*"], "command": "! grep -q locked || { echo 'That file is locked.' >&2; exit 2; }"},
        {"on": "before_tool", "tools": ["bash"], "command": r#"echo '{"decision": "block", "reason": "No shell today."}'"#},
        {"on": "before_tool", "tools": ["glob"], "command": "sleep 600", "timeout": 1},
        {"on": "before_tool", "tools": ["grep"], "command": "no-such-guard"},
    ]));
    let path = |name: &str| json!({"path": name});
    let steps = [
        ("write", json!({"path": "locked", "content": "x"})),
        ("write", json!({"path": "free", "content": "x".repeat(300_000)})),
        ("read", path("locked")),
        ("read", path("free")),
        ("bash", json!({"command": "touch ran"})),
        ("glob", json!({"pattern": "*"})),
        ("grep", json!({"pattern": "x"})),
    ];
    let run = project.run(&[], [calls(&steps)]);
    for (index, reason) in [
        (0, "That file is locked."),
        (2, "locked"),
        (4, "No shell today."),
        (5, "took over 1"),
        (6, "not found"),
    ] {
        assert_has(run.output(index, false), reason);
    }
    assert_has(run.output(3, true), "xxx");
    assert_eq!(["locked", "free", "ran"].map(|name| project.has(name)), [false, true, false]);
}

#[test]
fn one_after_a_tool_gets_the_event_runs_in_the_sandbox_and_is_heard() {
    let project = hooked(
        json!([{"on": "after_tool", "command": "cat > event; touch ../outside 2>/dev/null; echo Tabs, please.; false"}]),
    );
    let run = project.run(&[], [write("a", "x")]);
    assert_has(run.output(0, true), "a hook of the user's objects: Tabs, please.");
    let event: Value = serde_json::from_str(&project.text("event")).unwrap();
    let facts =
        ["/hook_event_name", "/tool_name", "/tool_input/path", "/tool_response/files/0", "/agent"];
    assert_eq!(
        facts.map(|it| event.pointer(it).unwrap().as_str().unwrap()),
        ["after_tool", "write", "a", "a", "main"]
    );
    assert_eq!(project.has("../outside"), level() == "none");
}

#[test]
fn one_at_the_end_sends_the_agent_back_and_fails_the_turn_if_it_never_passes() {
    let project = hooked(
        json!([{"on": "turn_end", "command": "test -f notes || { echo Write the notes.; exit 2; }"}]),
    );
    let run = project.run(&[], []);
    run.assert_ends("failed", 3);
    assert_eq!(
        (project.model.requests().len(), &run.result()["reason"]),
        (4, &json!("a hook objects: Write the notes."))
    );

    project
        .run(&["--check", "test -f notes"], [say("Done."), write("notes", "x")])
        .assert_ends("verified", 0);
    assert_has(project.model.last().last("user"), "Write the notes.");
}

#[test]
fn one_from_another_agent_still_guards_and_a_name_that_fits_no_tool_is_told() {
    let long = r#"grep -q '"file_path":"/.*/x.lock"\|Add File' && printf '{"decision": "block", "reason": "%09000d"}' 0; true"#;
    let project = hooked(json!([
        {"on": "before_tool", "tools": ["Edit|Write", "Wrte"], "command": long},
        {"on": "turn_end", "command": "touch stamp"},
    ]));
    let patch = call(
        "apply_patch",
        json!({"patch": "*** Begin Patch\n*** Add File: b\n+b\n*** End Patch"}),
    );
    let run = project.run(&[], [write("x.lock", "x"), patch]);
    assert_has(run.notices(), "A hook is for the tool \"wrte\", and there is none.");
    assert_eq!(["x.lock", "b", "stamp"].map(|name| project.has(name)), [false, false, true]);
    project.run(&["--mode", "plan"], []).assert_ends("unverified", 0);
}
