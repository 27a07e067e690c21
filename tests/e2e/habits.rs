//! The keys and commands that people bring along from other coding agents.

use crate::agents::{save, sign, simple, task};
use crate::support::*;

fn ask(terminal: &Terminal, message: &str, answer: &str) {
    terminal.send(message);
    terminal.expect(answer);
    terminal.expect("shift+tab mode");
}

#[test]
fn ctrl_r_searches_whole_prompts_newest_first_and_sends_nothing() {
    let project = Project::new();
    let prompts =
        [format!("old {}Refund", "word ".repeat(40)), "other".into(), "new refund".into()];
    let lines: String = prompts.iter().map(|it| format!("{}\n", json!(it))).collect();
    std::fs::write(project.home.join("history.jsonl"), lines).unwrap();
    let terminal = project.open(&[], []);
    terminal.press(key::ctrl('r'));
    terminal.expect("other");
    terminal.paste("refund");
    assert_has(terminal.expect_gone("other"), "▸ new refund");
    terminal.press(key::ctrl('r'));
    terminal.expect("▸ old word");
    terminal.press(key::ENTER);
    terminal.expect("word Refund");
    assert!(project.model.requests().is_empty());
}

#[test]
fn a_long_paste_is_folded_and_sent_whole() {
    let project = Project::new();
    let log: String = (1..=200).map(|n| format!("line {n}\n")).collect();
    let terminal = project.open(&[], []);
    terminal.paste("See ");
    terminal.paste(&log);
    terminal.expect("See [Paste 1: 200 lines]");
    terminal.send("Why?");
    let screen = terminal.expect("○ answered · no files changed");
    ["See line 1", "more lines", "Why?"].iter().for_each(|part| assert_has(&screen, part));
    assert_eq!(project.model.last().last("user"), format!("See {log}Why?"));
}

#[test]
fn esc_esc_edits_an_earlier_message_and_asks_before_it_takes_files_back() {
    for (answer, is_kept) in [(key::ENTER, true), ("y", false)] {
        let project = Project::new();
        let terminal = project.open(&[], [write("a.txt", "a\n"), say("Wrote it."), say("Fine.")]);
        ask(&terminal, "write it", "Wrote it.");
        ask(&terminal, "how are you", "Fine.");
        let edit_latest = |message: &str| {
            terminal.press(key::ESC.repeat(2));
            terminal.expect(&format!("▸ {message}"));
            terminal.press(key::ENTER);
        };
        // No file has changed since this one, so nothing is asked.
        edit_latest("how are you");
        terminal.expect("Edit it and press enter");
        assert_has(terminal.expect_gone("Fine."), "› how are you");
        terminal.press(key::ctrl('c'));
        edit_latest("write it");
        terminal.expect("Undo the changes since “write it” too? · a.txt");
        // The timeline's other keys would take files back.
        terminal.press("o");
        terminal.expect("Press enter to keep the files");
        terminal.press(answer);
        terminal.expect("Edit it and press enter");
        assert_has(terminal.expect_gone("Wrote it."), "› write it");
        assert_eq!(project.has("a.txt"), is_kept);
    }
}

fn stop_first_job(terminal: &Terminal, name: &str) {
    terminal.send("/jobs");
    assert_has(terminal.expect("running; enter to stop"), &format!("{name}  "));
    terminal.press(key::ENTER);
    terminal.expect(&format!("› /jobs stop {name}"));
    terminal.press(key::ENTER);
    terminal.expect("You stopped job 1");
}

#[test]
fn a_job_is_listed_and_stopped_and_the_agent_hears_who_did_that() {
    let project = Project::new();
    let job = call("bash", json!({"command": "echo $$ > pid; exec sleep 600", "background": true}));
    let terminal = project.open(&[], [job, say("Started."), say("Noted.")]);
    ask(&terminal, "serve", "Started.");
    let pid = project.pid("pid");
    stop_first_job(&terminal, "1");
    eventually("the job ended", || !is_alive(pid));
    terminal.send("/jobs stop 7");
    terminal.expect("There is no job 7");
    ask(&terminal, "and now?", "Noted.");
    assert_has(project.model.last().texts("user").concat(), "(stopped by the user)");
}

#[test]
fn a_tasks_job_is_listed_and_stopped_too() {
    let (project, latch) = (Project::new(), Latch::default());
    let job = call("bash", json!({"command": "sleep 600", "background": true}));
    project.model.play_for(&sign("web"), [job, say("Serving.").held_by(&latch)]);
    let tasks = [task("web", &[], json!({})), simple(&project, "b", json!({}))];
    let terminal = project.open(&["--plan", &save(&project, &tasks, &[])], []);
    terminal.expect("y approve");
    terminal.press("y");
    terminal.expect("Serving.");
    terminal.press(key::ESC);
    terminal.expect("[Session]");
    stop_first_job(&terminal, "web 1");
    latch.open();
}

#[test]
fn an_export_is_masked_and_replaces_no_file() {
    const SECRET: &str = "sk-0123456789abcdef0123";
    let mut project = Project::new();
    project.configure("providers.test.env_key = 'TEST_KEY'");
    project.set("TEST_KEY", SECRET);
    project.write("mine.md", "mine");
    let terminal = project.open(&[], [write("a.md", "```\ncode\n```\n"), say("Wrote **it**.")]);
    ask(&terminal, &format!("my key is {SECRET}"), "Wrote it.");
    terminal.send("/export mine.md");
    terminal.expect("nothing was exported to mine.md: it exists");
    assert_eq!(project.text("mine.md"), "mine");
    terminal.send("/export \"my talk.md\"");
    terminal.expect("Exported to");
    let text = project.text("my talk.md");
    for part in [
        "## You\n\n> my key is",
        "## Agent",
        "````diff\n",
        "+code",
        "Wrote **it**.",
        "○ unverified",
    ] {
        assert_has(&text, part);
    }
    assert_lacks(&text, SECRET);
    for count in 1..=2 {
        terminal.send("/export");
        eventually("a new file", || {
            project.shell("ls | grep -c ^reins- || true").trim() == count.to_string()
        });
    }
    project.write("docs/a", "");
    terminal.send("/export docs/");
    eventually("a file in the folder", || project.shell("ls docs").contains("reins-"));
}

#[test]
fn permissions_lists_an_approval_and_takes_it_back() {
    let project = Project::new();
    project.configure("commands.deny = ['docker rm']");
    let terminal =
        project.open(&["--mode", "ask", "go"], [bash("echo hi"), say("Ran."), bash("echo hi")]);
    terminal.expect("a allow this one until you quit");
    terminal.press("a");
    terminal.expect("○ answered");
    terminal.send("/permissions");
    assert_has(terminal.expect("Allowed until you quit: `echo hi`"), "Denied: docker rm");
    terminal.send("/permissions forget");
    terminal.send("again");
    terminal.expect("y run");
}

#[test]
fn the_header_and_status_follow_the_branch_and_clear_starts_afresh() {
    let project = Project::new();
    project.commit_all();
    let terminal = project.open(&[], [say("Hello."), say("Anew.")]);
    ask(&terminal, "first", "Hello.");
    project.shell("git checkout -qb refunds");
    terminal.expect("shop (refunds)");
    terminal.send("/status");
    assert_has(terminal.expect("Branch        refunds"), "Model         test/coder");
    project.model.ignore_prefix();
    terminal.send("/clear");
    terminal.expect_gone("Hello.");
    ask(&terminal, "second", "Anew.");
    assert_eq!(project.model.last().texts("user"), ["second"]);
}
