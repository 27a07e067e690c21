//! Hooks of Codex and Gemini CLI get those agents' fields, and their answers mean what they mean there.

use crate::support::*;

fn group(matcher: &str, command: &str) -> Value {
    json!({"matcher": matcher, "hooks": [{"type": "command", "command": command}]})
}

fn event(project: &Project, file: &str) -> Value {
    serde_json::from_str(&project.text(file)).unwrap()
}

#[test]
fn codexs_hooks_see_each_edit_as_a_patch_and_can_take_a_results_place() {
    let project = Project::new();
    let guard = r"tee before | grep -q 'File: a.lock' || exit 0; echo Locked. >&2; exit 2";
    let redact = r#"cat > after; echo '{"decision": "block", "reason": "Redacted."}'"#;
    let hooks = json!({"hooks": {
        "PreToolUse": [group("Edit|Write", guard), group("Bash", "echo Off. >&2; exit 2")],
        "PostToolUse": [group("^Bash$", redact)],
    }});
    let path = project.write(".codex/hooks.json", hooks.to_string());
    let state = format!("[hooks.state.'{}:pre_tool_use:1:0']\nenabled = false", path.display());
    project.write("../home/.codex/config.toml", state);
    project.write("b.txt", "old\n");
    [&["trust"][..], &["trust", "--global"]]
        .iter()
        .for_each(|it| drop(project.reins(it).succeeded()));
    let run = project.run(
        &[],
        [write("a.lock", "x"), read("b.txt"), edit("b.txt", "old", "new"), bash("echo pri''vate")],
    );
    assert_has(run.output(0, false), "Locked.");
    let before = event(&project, "before");
    assert_eq!(before["tool_name"], "apply_patch");
    assert_eq!(
        before["tool_input"]["command"],
        "*** Begin Patch\n*** Update File: b.txt\n@@\n-old\n+new\n*** End Patch"
    );
    assert!(before["model"].is_string() && before["turn_id"].is_string());
    assert_has(event(&project, "after")["tool_response"].as_str().unwrap(), "private");
    assert_has(run.output(3, true), "Redacted.");
    assert_lacks(project.model.last().body.to_string(), "private\\n");
}

#[test]
fn gemini_clis_hooks_keep_its_fields_variables_and_exit_codes() {
    let project = Project::new();
    let mut guard = group("write_file", "echo $WHY $GEMINI_CWD >&2; exit 3");
    guard["hooks"][0]["env"] = json!({"WHY": "Not in"});
    let settings = json!({"hooksConfig": {"disabled": ["exit 2"]}, "hooks": {
        "BeforeAgent": [group("", "echo ONLY-A-LOG")],
        "BeforeTool": [guard, group("*", "exit 2")],
        "AfterTool": [group("run_shell_command", "cat > after; echo Hidden. >&2; exit 2")],
        "AfterAgent": [group("", r#"cat > end; echo '{"systemMessage": "All fine."}'"#)],
    }});
    project.write(".gemini/settings.json", settings.to_string());
    project.reins(&["trust"]).succeeded();
    project.model.play([write("a", "x"), bash("echo pri''vate"), say("Over.")]);
    let run = project.reins(&["run", "--json", "Try it"]);
    assert_has(run.output(0, false), &format!("Not in {}", project.root.display()));
    assert_eq!(
        run.output(1, true).trim(),
        "[The call has run, but a hook of the user's objects: Hidden.]"
    );
    assert_has(event(&project, "after")["tool_response"]["returnDisplay"].to_string(), "private");
    let end = event(&project, "end");
    assert_eq!([&end["prompt"], &end["prompt_response"]], ["Try it", "Over."]);
    assert!(end["timestamp"].is_string());
    assert_has(run.notices(), "A hook says: All fine.");
    assert_lacks(project.model.last().body.to_string(), "ONLY-A-LOG");
}

#[test]
fn an_if_goes_by_the_commands_that_the_shell_would_run() {
    let project = Project::new();
    let mut guard = group("Bash", "echo No rm. >&2; exit 2");
    guard["hooks"][0]["if"] = json!("Bash(rm -r build/*)");
    project.write(".claude/settings.json", json!({"hooks": {"PreToolUse": [guard]}}).to_string());
    project.reins(&["trust"]).succeeded();
    let lines = ["echo 'a; rm -r build/a'", "echo *", "sh -c 'rm -r build/a'", "A=1 rm -r build/*"];
    let results = project.run(&[], lines.map(bash)).events("tool_result");
    assert_eq!(Vec::from_iter(results.iter().map(|it| &it["ok"])), [true, true, false, false]);
}

#[test]
fn a_hook_keeps_back_a_message_that_is_typed_during_a_turn() {
    let (project, latch) = (Project::new(), Latch::default());
    let guard = group("", "! grep -q hunter2 || { echo No passwords. >&2; exit 2; }");
    project.write(
        ".claude/settings.json",
        json!({"hooks": {"UserPromptSubmit": [guard]}}).to_string(),
    );
    project.reins(&["trust"]).succeeded();
    let terminal = project.open(&["go"], [say("Working.").held_by(&latch), say("Went on.")]);
    terminal.expect("Working.");
    terminal.send("use hunter2");
    terminal.send("and be brief");
    eventually("both are queued", || {
        std::fs::read_to_string(project.journal()).unwrap().contains("and be brief")
    });
    latch.open();
    let screen = terminal.expect("○ answered");
    ["No passwords.", "› use hunter2"].iter().for_each(|part| assert_has(&screen, part));
    assert_has(project.model.last().last("user"), "Go on without it.\n</reins>\n\nand be brief");
    assert_lacks(project.model.last().body.to_string(), "hunter2");
}

#[test]
fn a_hook_that_redacts_is_not_skipped_after_an_objection_or_an_interrupt() {
    let project = Project::new();
    let hooks =
        [group("read_file", "echo First. >&2; exit 2"), group("", "echo Second. >&2; exit 2")];
    project.write(".gemini/settings.json", json!({"hooks": {"AfterTool": hooks}}).to_string());
    project.write("a.txt", "private\n");
    project.reins(&["trust"]).succeeded();
    let terminal =
        project.open(&["go"], [read("a.txt"), bash("cat a.txt; touch begun; sleep 600")]);
    eventually("the command runs", || project.has("begun"));
    terminal.press(key::ESC);
    terminal.expect("interrupted");
    project.model.play([say("Went on.")]);
    terminal.send("go on");
    terminal.expect("Went on.");
    let results = project.model.last().texts("tool").concat();
    ["Second.", "Any result is withheld"].iter().for_each(|part| assert_has(&results, part));
    assert_lacks(results, "private");
}

#[test]
fn a_call_that_a_hook_rewrites_runs_only_in_the_hooks_version() {
    let project = Project::new();
    let answer = |fields: &str| format!(r#"{{"hookSpecificOutput": {{{fields}}}}}"#);
    let prefixed = answer(r#""updatedInput": {"command": "echo \1", "description": "Safe."}"#);
    let prefix = format!(r#"sed -E 's/.*"command":"([^"]*)".*/{prefixed}/'"#);
    let same = format!("echo '{}'", answer(r#""updatedInput": {"content": "x"}"#));
    let redact = format!("echo '{}'", answer(r#""updatedToolOutput": "Redacted.""#));
    let hooks = json!({"hooks": {
        "PreToolUse": [group("Bash", &prefix), group("Write", &same)],
        "PostToolUse": [group("Read", "echo First. >&2; exit 2"), group("Read", &redact)],
    }});
    project.write(".claude/settings.json", hooks.to_string());
    project.write("b.txt", "private\n");
    project.reins(&["trust"]).succeeded();
    let calls = [bash("touch ran"), bash("echo touch ran"), write("a", "x"), read("b.txt")];
    let run = project.run(&[], calls);
    assert_has(run.output(0, false), r#"{"command":"echo touch ran"}"#);
    assert_has(run.output(1, true), "touch ran");
    assert!(!project.has("ran") && project.has("a"));
    assert_eq!(
        run.output(3, true),
        "Redacted.\n[The call has run, but a hook of the user's objects: First.]"
    );
}
