//! The view of all sessions, and going from one session to another.

use std::fs;

use super::{listed, repository, work};
use crate::support::*;

/// Presses `key`, and waits for what it brings up.
#[track_caller]
fn press(terminal: &Terminal, key: impl AsRef<str>, sign: &str) -> String {
    terminal.press(key);
    terminal.expect(sign)
}

#[test]
fn tasks_are_started_renamed_found_merged_and_stopped_from_the_view() {
    let (project, latch) = (repository(), Latch::default());
    project.model.play_for("add refunds", [write("b.txt", "new\n").held_by(&latch), say("Done.")]);
    project.model.play_for("take forever", [bash("sleep 600").optional()]);
    let terminal = project.open(&[], []);
    press(&terminal, key::ctrl('s'), "no sessions yet");
    for task in ["add refunds", "take forever"] {
        press(&terminal, "n", "In a new worktree");
        terminal.send(task);
        terminal.expect(&format!("new branch {}", task.replace(' ', "-")));
    }
    latch.open();
    terminal.expect("unverified · not merged");
    terminal.expect("▸ ● shop    take forever");

    press(&terminal, "/", "search ›");
    terminal.send("refunds");
    assert_has(terminal.expect("r rename"), "1 of 2 sessions");
    press(&terminal, "r", "name ›");
    terminal.send("money");
    terminal.expect("now called money");
    press(&terminal, "m", "enter merge");
    press(&terminal, key::ENTER, "Merged 1 file");
    assert_eq!(project.text("b.txt"), "new\n");
    terminal.expect("u unmerge");
    press(&terminal, "d", "enter remove");
    press(&terminal, key::ENTER, "Removed the worktree and its branch");

    terminal.expect("worktree removed");
    press(&terminal, key::ESC, "take forever");
    press(&terminal, key::UP, "▸ ● shop");
    press(&terminal, "m", "The agent is not done");
    press(&terminal, "x", "enter stop");
    press(&terminal, key::ENTER, "The agent was interrupted");
    terminal.expect("interrupted · not merged");
    let is_closed = |it: &Value| it["state"] == "closed";
    eventually("both ended", || {
        project.reins(&["sessions", "--json"]).lines().iter().all(is_closed)
    });
}

#[test]
fn a_busy_folder_offers_a_worktree_and_the_session_that_was_left_goes_on() {
    let (project, latch) = (repository(), Latch::default());
    let question = crate::away::branch_question();
    project.model.play_for("first", [question.held_by(&latch)]);
    project.model.play_for("second", [write("b.txt", "new\n"), say("Done.")]);
    project.model.play_for("third", [say("Here too.")]);
    let terminal = project.open(&["--name", "tax", "first"], []);
    terminal.expect("thinking");
    terminal.send("/new");
    terminal.expect("1 more at work");
    terminal.send("second");
    terminal.expect("▸ In a worktree");
    assert_has(press(&terminal, key::ENTER, "unverified"), "shop (second)");
    assert!(!project.has("b.txt"));

    let mut other = project.open(&["third"], []);
    other.expect("▸ In a worktree");
    press(&other, key::DOWN, "▸ In this folder");
    assert_has(press(&other, key::ENTER, "Here too."), "shop (main)");
    other.quit();

    latch.open();
    terminal.expect("1 more needs you");
    press(&terminal, key::ctrl('s'), "▸ ! shop");
    assert_has(press(&terminal, key::ENTER, "1-9 choose"), "shop (main)  tax");
}

#[test]
fn leaving_keeps_a_sessions_jobs_and_quitting_says_what_becomes_of_each() {
    let (project, latch) = (Project::new(), Latch::default());
    let server = call("bash", json!({"command": "echo $$ > pid; sleep 600", "background": true}));
    project.model.play_for("host it", [server, say("It runs.")]);
    project.model.play_for("write", [write("late", "x").held_by(&latch), say("Done.")]);
    let mut terminal = project.open(&["host it"], []);
    terminal.expect("It runs.");
    terminal.expect_gone("esc interrupt");
    let job = project.pid("pid");
    terminal.send("/clear");
    terminal.expect("keeps its 1 background job");
    terminal.send("write");
    terminal.expect("thinking");
    terminal.send("/new");
    terminal.expect("works on");
    assert!(is_alive(job));

    terminal.quit();
    terminal.expect("Stopped 1 background job");
    terminal.expect("Another session is still running");
    latch.open();
    eventually("the work is done, and the job is over", || project.has("late") && !is_alive(job));
}

#[test]
fn a_session_is_renamed_merged_and_discarded_from_inside() {
    let project = repository();
    work(&project, "tax", &["--check", "false"], "echo new > b.txt");
    let terminal = project.open(&["-c"], []);
    terminal.send("/rename vat rates");
    terminal.expect("shop (tax)  vat rates");
    terminal.send("/merge");
    assert_has(terminal.expect("y merge anyway"), "not verified");
    terminal.press(format!("{}{}", key::ENTER, key::ESC));
    terminal.expect_gone("y merge anyway");
    terminal.send("/discard");
    terminal.expect("y remove it anyway");
    terminal.press(key::ESC);
    terminal.expect_gone("y remove it anyway");
    assert!(!project.has("b.txt"));
    terminal.send("/merge");
    terminal.expect("y merge anyway");
    press(&terminal, "y", "Merged 1 file");
    terminal.expect_gone("esc interrupt");
    terminal.send("/discard");
    terminal.expect("shop (main)");
    assert_eq!(listed(&project, "vat rates")["worktree"], "removed");
}

#[test]
fn the_list_follows_the_journal_whatever_has_become_of_its_cache() {
    let project = Project::new();
    project.run(&["--name", "tax", "--check", "test -f a"], [write("a", "x")]);
    let (cache, row) = (project.journal().with_file_name("summary.json"), listed(&project, "tax"));
    let old = fs::read(&cache).unwrap();
    fs::write(&cache, "{torn").unwrap();
    assert_eq!((&listed(&project, "tax"), &row["status"]), (&row, &json!("verified")));
    project.run(&["--resume", "tax", "--name", "vat", "--check", "false"], [write("b", "x")]);
    fs::write(&cache, old).unwrap();
    assert_eq!(listed(&project, "vat")["status"], "failed");
}
