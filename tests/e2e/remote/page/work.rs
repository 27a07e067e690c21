//! Plans, changes and reports on the page.

use super::client::{Page, deliver, refusal};
use super::{Engines, id_of, serve};
use crate::remote::{Detached, end_engines};
use crate::report;
use crate::support::*;

fn toned(title: &str) -> Reply {
    let decisions = json!([{"question": "Tone", "options": ["formal", "warm"], "recommended": 1}]);
    let tasks = json!([{"id": "words", "title": title}, {"id": "spare", "title": "Do more"}]);
    call("propose_plan", json!({"goal": "Greet", "decisions": decisions, "tasks": tasks}))
}

#[test]
fn a_revision_keeps_the_choices_for_any_device_and_an_approval_keeps_its_note() {
    let project = Project::new();
    let revised = toned("Say less").starting_with(json!({"content": "Shorter now."}));
    let run = Detached::start(&project, &["--mode", "plan"], [toned("Say much"), revised]);
    let (server, link) = serve(&project, &[]);
    Page::open(&link, "").expect("needs you: a plan needs your approval");
    let mut page = Page::open(&link, &run.id);
    project.model.summarise_as([say("To be polite.")]);
    page.fill("What to change", "/btw why greet?");
    assert_eq!(deliver(&link, &page.act_of("Send back"))["only_form"], "message");
    page.expect("To be polite.");
    for (field, value) in
        [("choice Tone", "formal"), ("drop spare", "on"), ("What to change", "Too long")]
    {
        page.fill(field, value);
    }
    page.tap("Send back");
    page.expect("Say less");

    drop(server);
    let (_server, link) = serve(&project, &[]);
    let mut page = Page::open(&link, &run.id);
    ["The model: Shorter now.", "Revised: task words.", "1 dropped"]
        .iter()
        .for_each(|it| page.expect(it));
    page.fill("Reason or note (optional)", "Mind the comma");
    assert_eq!(page.tap("Approve"), json!({"tab": "session"}));
    page.expect("Done.");
    for term in ["chose \"formal\"", "spare is dropped", "Mind the comma"] {
        assert_has(project.model.last().last("tool"), term);
    }
}

#[test]
fn a_plan_that_a_script_left_is_taken_up() {
    let project = Project::new();
    project.write("greeting.txt", "hello you\n");
    let run = project.run(&["--mode", "plan"], [plan("true; test -f greeting.txt")]);
    let ((_server, link), _engines) = (serve(&project, &[]), Engines(&project));
    let mut page = Page::open(&link, &id_of(&run));
    ["Review the plan", "audience", "say hello", "greeting.txt", "$ true; test"]
        .iter()
        .for_each(|it| page.expect(it));
    project.model.play([read("greeting.txt"), edit("greeting.txt", "you", "world"), say("Done.")]);
    page.tap("Take up this plan");
    page.tap("Approve");
    page.expect("✓ verified");
    page.expect("Keep file");
    assert!(page.nodes().contains(&&json!({"tag": "mark", "children": ["world"]})));

    let listed = || project.reins(&["sessions", "--json"]).lines()[0]["status"].clone();
    page.tap("Revert file");
    page.expect("Before you took changes back: ✓ verified");
    assert_eq!(listed(), "unverified");
    page.tap("Bring it back");
    page.expect_gone("Before you took");
    assert_eq!(listed(), "verified");
}

#[test]
fn changes_are_kept_reverted_and_commented_on_only_as_they_were_shown() {
    let project = Project::new();
    let lines = |first: &str, last: &str| format!("{first}\n{}{last}\n", "same\n".repeat(12));
    project.write("a.txt", lines("one", "two"));
    project.commit_all();
    let run = project.run(&[], [bash("sed -i.old 's/one/uno/; s/two/dos/' a.txt; rm a.txt.old")]);
    let ((mut server, link), _engines) = (serve(&project, &[]), Engines(&project));
    let mut page = Page::open(&link, &id_of(&run));
    page.tap("Open it, and show its changes");
    let outdated = page.act_of("Revert hunk");
    project.write("a.txt", lines("uno", "dos") + "mine\n");
    page.expect("mine");
    assert_has(refusal(&link, &outdated), "changed in the meantime");
    project.write("a.txt", lines("uno", "dos"));
    page.expect_gone("mine");

    page.tap("Revert hunk");
    page.expect("Reverted a hunk of a.txt.");
    assert_eq!(project.text("a.txt"), lines("uno", "two"));
    page.expect_gone("Revert hunk");
    let added =
        page.nodes().into_iter().find(|it| it["attributes"]["class"] == "line added").unwrap();
    let line = added["children"][2]["attributes"]["value"].as_str().unwrap().to_owned();
    page.fill("Comment on a.txt", "Why Spanish?");
    assert_has(page.tap_in_vain("Add comment"), "Tap the line");
    page.fill("Comment on a.txt", "Why Spanish?");
    page.fill("a.txt/line", &line);
    let (comment, undo) = (page.act_of("Add comment"), page.act_of("Bring it back"));
    drop(server);
    end_engines(&project);
    (server, page.link) = serve(&project, &[]);
    let (link, _server) = (page.link.clone(), server);
    assert_eq!(deliver(&link, &comment)["state"], "done");
    page.expect("✎ Why Spanish?");

    end_engines(&project);
    page.tap("Open it, and show its changes");
    project.model.play([say("It was asked for.")]);
    let twice = page.act_of("Send 1 comment");
    page.tap("Send 1 comment");
    page.expect("It was asked for.");
    assert_has(refusal(&link, &twice), "have changed");
    assert_has(project.model.last().last("user"), "a.txt:1\n> uno\nWhy Spanish?");
    page.tap("Keep file");
    assert_has(refusal(&link, &undo), "had moved on");
    page.tap("Commit what is kept");
    page.fill("Commit message", "Count in Spanish");
    page.tap("Commit");
    page.expect("Committed.");
    assert_eq!(project.shell("git log -1 --format=%s; git status -s"), "Count in Spanish\n");
}

#[test]
fn decisions_that_were_all_made_on_one_screen_all_count() {
    let project = Project::new();
    let lines =
        |words: [&str; 4]| words.map(|word| format!("{word}\n{}", "same\n".repeat(8))).concat();
    project.write("a.txt", lines(["one", "two", "three", "four"]));
    project.commit_all();
    let new = lines(["1\n1", "2\n2", "3\n3", "4\n4"]);
    let run = project.run(&[], [read("a.txt"), write("a.txt", &new)]);
    let ((_server, link), _engines) = (serve(&project, &[]), Engines(&project));
    let mut page = Page::open(&link, &id_of(&run));
    page.tap("Open it, and show its changes");
    page.expect("Revert hunk");
    let (keeps, reverts) = (page.acts_of("Keep hunk"), page.acts_of("Revert hunk"));
    let keep_all = page.act_of("Keep all");
    for act in [&keeps[0], &reverts[1], &reverts[3]] {
        assert_eq!(deliver(&link, act)["state"], "done");
    }
    assert_has(refusal(&link, &keeps[1]), "changed in the meantime");
    assert_eq!(project.text("a.txt"), lines(["1\n1", "two", "3\n3", "four"]));
    project.write("a.txt", project.text("a.txt") + "mine\n");
    assert_has(refusal(&link, &reverts[2]), "changed in the meantime");

    project.write("a.txt", lines(["1\n1", "two", "3\n3", "four"]));
    assert_eq!(deliver(&link, &keep_all)["state"], "done");
    page.expect("✓ kept");
    assert_eq!(project.text("a.txt"), lines(["1\n1", "two", "3\n3", "four"]));
}

#[test]
fn a_session_whose_worktree_is_discarded_goes_on_in_its_folder() {
    let project = Project::new();
    project.write("a.txt", "a\n");
    project.commit_all();
    let run = project.run(&["--worktree"], [write("merged", "x")]);
    let ((_server, link), _engines) = (serve(&project, &[]), Engines(&project));
    let mut page = Page::open(&link, &id_of(&run));
    page.tap("Merge into your folder");
    eventually("it was merged", || project.has("merged"));
    page.expect("Merged");
    page.expect_gone("working");
    page.send("/discard --force");
    page.expect("not running");
    assert_lacks(page.text(), "Merge into");
    project.model.ignore_prefix();
    project.model.play([write("later", "x"), say("In the folder.")]);
    page.send("one more");
    page.expect("In the folder.");
    assert!(project.has("later"));
}

#[test]
fn the_page_lists_a_plans_tasks_and_takes_the_answer_to_a_blocked_one() {
    let project = Project::new();
    let run = project.reins(&["run", "--json", "--plan", &report::plan_with_a_question(&project)]);
    let ((_server, link), _engines) = (serve(&project, &[]), Engines(&project));
    let mut page = Page::open(&link, &id_of(&run));
    ["1 question for you", "waits for lists", "Give it up"].iter().for_each(|it| page.expect(it));
    page.fill("Answer lists", "One unit");
    page.tap("Answer");
    page.expect("3 of 3 tasks accepted");
}

#[test]
fn the_report_has_the_untested_functions_and_a_changed_test_which_its_button_accepts() {
    let Some(project) = report::priced() else { return };
    let run = project
        .run(&["--prove", "--check", report::CHECK], [report::new_price(), report::refund()]);
    let ((_server, link), _engines) = (serve(&project, &[]), Engines(&project));
    let mut page = Page::open(&link, &id_of(&run));
    let parts =
        ["To accept", "total(1), 2)", "total(1), 3)", "is held by no check", "price.py refund"];
    parts.iter().for_each(|it| page.expect(it));
    page.tap("Accept the test");
    page.expect("✓ verified");
}
