//! The to-do list. `remote` has it on the page and in an editor.

use crate::agents::{save, sign, task};
use crate::support::*;
use crate::timeline::{ask, clear_draft, preview_rewind, recorded};

/// A list of three steps, of which `done` are completed and the next is in progress.
pub fn steps(done: usize) -> Reply {
    let item = |(index, text): (usize, &str)| {
        let status =
            ["completed", "in_progress", "pending"][(index + 1).saturating_sub(done).min(2)];
        json!({"text": text, "status": status})
    };
    let items =
        ["Read the cart", "Fix the total", "Run the tests"].into_iter().enumerate().map(item);
    call("todo", json!({"items": items.collect::<Value>()}))
}

#[test]
fn each_agents_form_gives_the_same_list() {
    let list = |field: &str, more: Value| {
        let item = |text: &str, status: &str| {
            let mut item = more.clone();
            item[field] = json!(text);
            item["status"] = json!(status);
            item
        };
        json!([
            item("One", "completed"),
            item("Two\n lines", "in_progress"),
            item("No", "cancelled")
        ])
    };
    let forms = [
        ("todo", json!({"items": list("text", json!({}))})),
        ("TodoWrite", json!({"todos": list("content", json!({"activeForm": "Doing"}))})),
        ("update_plan", json!({"explanation": "Why", "plan": list("step", json!({}))})),
        ("write_todos", json!({"todos": list("description", json!({}))})),
        (
            "todowrite",
            json!({"todos": list("content", json!({"id": "1", "priority": "high"})).to_string()}),
        ),
    ];
    let run = Project::new().run(&[], [calls(&forms)]);
    let events = run.events("todo");
    assert_eq!(events.len(), forms.len());
    for (index, event) in events.iter().enumerate() {
        assert_eq!(event["items"][1], json!({"text": "Two lines", "status": "in_progress"}));
        assert_eq!(run.output(index, true), "[x] One\n[>] Two lines\n[-] No");
    }
}

#[test]
fn a_list_that_is_refused_leaves_the_last_one_and_open_items_change_no_verdict() {
    let project = Project::new();
    let wrong = [
        (json!(vec!["a"; 51]), "over 50 items"),
        (json!(["a", "漢".repeat(167)]), "items[1] is over 500 bytes"),
        (json!([" "]), "items[0] has no text"),
        (json!([{"text": "a", "status": "nearly"}]), "items[0].status"),
        (json!([7]), "items[0]"),
    ];
    let refused = wrong.iter().map(|(items, _)| call("todo", json!({"items": items})));
    let replies = [steps(1), write("a", "a")].into_iter().chain(refused);
    let run = project.run(&["--check", "test -e a"], replies);
    for (index, (_, why)) in wrong.iter().enumerate() {
        assert_has(run.output(index + 2, false), why);
    }
    run.assert_ends("verified", 0);
    assert_has(run.notices(), "2 to-do items left open: Fix the total, Run the tests");
    assert_eq!(run.result()["open_todos"], json!(["Fix the total", "Run the tests"]));

    let run =
        project.run(&["--resume", "last", "--check", "test -e b"], [steps(3), write("a", "b")]);
    run.assert_ends("failed", 3);
    assert_eq!(run.result()["open_todos"], Value::Null);
}

#[test]
fn a_plain_run_prints_the_list_and_a_resumed_one_still_has_it() {
    let project = Project::new();
    project.model.play([steps(2), say("Done.")]);
    let told = project.reins(&["run", "go"]).stderr;
    assert_has(told, "todo  Run the tests  (2 of 3 done)\n  │ [x] Read the cart\n");
    let resumed = project.reins(&["run", "--resume", "last", "and now?"]);
    assert_has(resumed.stderr, "1 to-do item left open: Run the tests");
    let emptied = project.run(&["--resume", "last"], [call("todo", json!({"items": []}))]);
    assert_lacks(emptied.notices(), "to-do");
}

#[test]
fn the_workbench_shows_the_list_through_a_summary_a_resume_and_a_rewind() {
    let (project, latch) = (Project::new(), Latch::default());
    let mut terminal = project.open(&["first"], [steps(1), say("So far.").held_by(&latch)]);
    let screen = terminal.expect("[ ] Run the tests");
    ["To do · 1 of 3 done", "[x] Read the cart", "[>] Fix the total"]
        .iter()
        .for_each(|row| assert_has(&screen, row));
    latch.open();
    terminal.expect("To do · 1 of 3 done · Fix the total");
    ask(&project, &terminal, "second", vec![steps(2)]);
    project.model.summarise_as([say("A summary.")]);
    terminal.send("/compact");
    eventually("the summary", || recorded(&project, "compacted") == 1);
    terminal.expect("shift+tab mode");
    ask(&project, &terminal, "third", vec![]);
    let told = project.model.last().texts("user").join("\n");
    assert_has(told, "Your to-do list\n[x] Read the cart\n[x] Fix the total\n[>] Run the tests");
    terminal.quit();

    let terminal = project.open(&["-c"], []);
    terminal.expect("To do · 2 of 3 done · Run the tests");
    preview_rewind(&project, &terminal, "second");
    terminal.press("y");
    terminal.expect("Went to ");
    clear_draft(&terminal);
    terminal.expect("To do · 1 of 3 done · Fix the total");
    ask(&project, &terminal, "fourth", vec![steps(3)]);
    terminal.expect_gone("To do ·");
}

#[test]
fn a_task_has_its_own_list_in_its_pane() {
    let (project, latch) = (Project::new(), Latch::default());
    project.model.play_for(&sign("cart"), [steps(1), write("cart", "x").held_by(&latch)]);
    project.model.play_for(&sign("docs"), [write("docs", "x")]);
    let tasks = ["cart", "docs"].map(|id| task(id, &[id], json!({})));
    let terminal = project.open(&["--plan", &save(&project, &tasks, &[])], []);
    terminal.expect("y approve");
    terminal.press("y");
    assert_eq!(terminal.expect("[>] Fix the total").matches("To do · 1 of 3 done").count(), 1);
    latch.open();
    terminal.expect("○ unverified");
    let log = project.reins(&["log"]).succeeded();
    assert_has(&log, "[cart] ! 2 to-do items left open");
    assert_eq!(log.matches("left open").count(), 1);
}
