//! A task on a node, in a real terminal.

use super::*;
use crate::agents::last_told;
use crate::agents::view::approve;

#[test]
fn a_task_on_a_node_is_watched_answered_stopped_and_steered_like_any_other() {
    let project = with_box("");
    let question =
        json!({"question": "Which colour?", "options": ["red", "blue"], "recommended": 0});
    let steps = [
        write("a", "first draft\n"),
        call("ask_user", question),
        bash("echo compiling $NODE; sleep 600"),
        bash("echo more >> a"),
    ];
    project.model.play_for(&sign("a"), steps);
    let plan = save(&project, &[task("a", &["a"], json!({}))], &[]);
    let terminal = project.open(&[&["--plan", &plan][..], &ON_BOX].concat(), []);
    approve(&terminal);
    let host: String = project.shell("hostname").trim().chars().take(20).collect();
    assert_has(terminal.expect("1-9 choose"), &format!("a · {host}"));
    terminal.press("2");
    terminal.expect("compiling yes");
    terminal.press("d");
    terminal.expect("by agent a");
    terminal.expect("first draft");
    terminal.press(key::ESC);
    terminal.expect("x stop");
    terminal.press("x");
    terminal.expect("r retry");
    expect_no_job(&project);

    terminal.press("i");
    terminal.expect("To a ›");
    terminal.send("Go on without compiling");
    terminal.expect("1 of 1 accepted");
    assert_has(&outputs(&project, "a")[1], "blue");
    assert_has(last_told(&project, "a"), "Go on without compiling");
    assert_eq!(project.text("a"), "first draft\nmore\n");
}
