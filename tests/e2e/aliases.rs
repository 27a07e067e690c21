//! Calls in the words of other agents' tools. `tools::normalize` has the table's own tests.

use crate::support::*;

#[test]
fn other_agents_calls_run_and_go_back_to_the_model_as_it_wrote_them() {
    let project = Project::new();
    project.write("src/a.py", "one\ntwo\nthree\n");
    let edits = json!([{"oldText": "three", "newText": "3"}, {"oldText": "one", "newText": "1"}]);
    let run = project.run(
        &[],
        [
            call("Read", json!({"file_path": project.root.join("src/a.py"), "pages": "2"})),
            call("edit", json!({"path": "src/a.py", "edits": edits})),
            call("shell", json!({"command": ["cat", "a.py"], "workdir": "src"})),
            call("Bash", json!({"command": "sleep 600", "timeout": 1_000})),
            call("exec_command", json!({"cmd": "echo soon"})),
        ],
    );
    assert_has(run.output(0, true), "3\tthree\n\n[The argument pages was not applied.]");
    assert_eq!(run.output(2, true), "1\ntwo\n3");
    assert_has(run.output(3, false), "It timed out");
    assert_eq!(run.output(4, true), "soon");
    let shown = &run.events("tool_call")[2];
    assert_eq!(shown["name"], "bash");
    assert_eq!(shown["arguments"], json!({"command": "cd src && cat a.py"}));
    assert_has(json!(project.model.last().messages()).to_string(), "workdir");
}

#[test]
fn rules_and_hooks_see_a_call_by_our_names() {
    let project = Project::new();
    let hook = r#"! grep -Eq '"(path|new_string)":"[^"]*locked'"#;
    let hooks = json!({"hooks": [{"on": "before_tool", "tools": ["write|edit"], "command": hook}]});
    project.configure(&format!("commands.deny = ['touch']\n{}", toml::to_string(&hooks).unwrap()));
    project.write("a", "one two");
    let edits = json!([{"old_string": "one", "new_string": "1"}, {"old_string": "two", "new_string": "locked"}]);
    let run = project.run(
        &[],
        [calls(&[
            ("local_shell", json!({"command": ["bash", "-lc", "touch made"]})),
            ("exec_command", json!({"cmd": "touch made", "workdir": "..", "shell": "zsh"})),
            ("write_file", json!({"filePath": "locked", "content": "x"})),
            ("MultiEdit", json!({"file_path": "a", "edits": edits})),
        ])],
    );
    (0..2).for_each(|index| assert_has(run.output(index, false), "rules deny `touch`"));
    (2..4).for_each(|index| assert_has(run.output(index, false), "the user's hook"));
    assert!(!project.has("made") && !project.has("locked") && project.text("a") == "one two");
}

#[test]
fn an_approval_shows_the_command_that_will_run() {
    let project = Project::new();
    let words = json!({"command": ["mkdir", "new folder"], "workdir": project.root});
    let terminal = project.open(&["--mode", "ask", "go"], [call("shell", words)]);
    assert_has(terminal.expect("y run"), "bash  mkdir 'new folder'");
    terminal.press("y");
    terminal.expect("Done.");
    assert!(project.has("new folder"));
}

#[test]
fn the_shell_argument_hides_no_command_from_rules() {
    let project = Project::new();
    project.configure("commands.deny = ['touch']");
    let with = |shell| ("exec_command", json!({"cmd": "touch made", "shell": shell}));
    let run = project.run(&[], [calls(&["/bin/rbash", "ksh", "./other"].map(with))]);
    (0..2).for_each(|index| assert_has(run.output(index, false), "rules deny `touch`"));
    assert_has(run.output(2, false), "`shell`. Nothing ran.");
    assert!(!project.has("made"));
}
