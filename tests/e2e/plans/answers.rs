//! Each answer to a plan, and what binds the work after it.

use super::{in_one_task, propose, web_feature};
use crate::support::*;

fn asked(project: &Project, plan: &Value, then: impl IntoIterator<Item = Reply>) -> Terminal {
    let terminal = project
        .open(&["--mode", "plan", "Protect the links"], [propose(plan)].into_iter().chain(then));
    terminal.expect("y approve");
    terminal
}

#[test]
fn a_changed_decision_and_a_dropped_task_bind_the_work() {
    let (project, plan) = web_feature();
    let terminal = asked(&project, &plan, []);
    terminal.press(" ");
    terminal.expect("(•) disable the link");
    terminal.click("src/attempts.rs");
    terminal.expect("x drop task");
    terminal.press("x");
    let screen = terminal.expect("Dropped, with what depends on it: limit, route.");
    assert_has(&screen, "2 tasks · 4 files · 2 dropped");
    assert_lacks(&screen, "echo route");
    terminal.press("y");

    terminal.expect("2 of 2 accepted");
    terminal.press(key::ESC);
    assert_has(terminal.expect("✓ verified · 2 of 2"), "After five wrong tries → disable the link");
    let told = project.model.last().last("user");
    for term in
        ["binding", "→ disable the link", "src/attempts.rs) → dropped", "src/routes.rs) → dropped"]
    {
        assert_has(&told, term);
    }
    let checks: Vec<_> = project
        .reins(&["log", "--json"])
        .events("check")
        .iter()
        .filter(|check| check["agent"] == "main")
        .map(|check| check["command"].clone())
        .collect();
    assert_eq!(checks, ["echo store", "echo form", "true"]);
}

#[test]
fn comments_go_back_with_what_they_are_on_and_the_revision_marks_what_differs() {
    let (project, plan) = web_feature();
    let mut revised = plan.clone();
    revised["data_model"] = json!({"entities": [plan["data_model"]["entities"][0]]});
    revised["flow"]["nodes"][3]["label"] = json!("wait 1 s");
    let terminal = asked(&project, &plan, [propose(&revised)]);
    terminal.press(" ");
    terminal.click("Attempt");
    terminal.press("c");
    terminal.expect("On entity Attempt ›");
    terminal.paste("keep these in memory");
    terminal.press(key::TAB);
    terminal.expect("✎+ Attempt");
    terminal.click("ask again");
    terminal.press("c");
    terminal.expect("On step “ask again” ›");
    terminal.send("slow it down");

    let screen = terminal.expect("» Revised: entity Link, step “wait 1 s”. Gone: entity Attempt");
    ["»+ wait 1 s", "»~ Link", "(•) disable the link"]
        .iter()
        .for_each(|part| assert_has(&screen, part));
    assert_eq!(screen.matches('»').count(), 3);
    let told = project.model.last().last("tool");
    ["On entity Attempt: keep these in memory", "On node again: slow it down", "propose it again"]
        .iter()
        .for_each(|part| assert_has(&told, part));
}

#[test]
fn a_long_comment_stays_in_sight_and_the_response_to_it_stands_above_the_revision() {
    let (project, plan) = web_feature();
    let response = format!("A restart would forget them. {}", "More. ".repeat(80));
    let revision = propose(&plan).starting_with(json!({"content": response}));
    let terminal = asked(&project, &plan, [revision]);
    terminal.click("Attempt");
    terminal.press("c");
    terminal.expect("On entity Attempt ›");
    terminal.paste(&format!("why not {}in memory?", "just ".repeat(25)));
    assert_has(terminal.expect("memory?"), "› why not just");
    terminal.press(key::ENTER);
    terminal.expect("Model: A restart would forget them.");
    assert_has(terminal.expect("y approve"), "…");
    terminal.press("n");
    terminal.expect("Why not?");
    terminal.press(key::ENTER);
    terminal.expect("Done.");
    terminal.click("Plan  ");
    assert_has(terminal.expect("r review"), "Model: Done.");
}

#[test]
fn a_mistake_in_the_editor_loses_nothing_and_the_edit_is_judged_anew() {
    let (mut project, plan) = web_feature();
    project.set("EDITOR", "sh ../edit");
    let editor = |script: &str| {
        project.write("../edit", format!("sed '{script}' \"$1\" > ../edited; cp ../edited \"$1\""))
    };
    let terminal = asked(&project, &plan, []);
    editor(r#"s|src/link.rs|src/lnk.rs|; s|"decisions": |"decisions" |"#);
    terminal.press("e");
    assert_has(terminal.expect("Your edit is not a valid plan"), "at line");
    editor(r#"s|"decisions" |"decisoins": |"#);
    terminal.press("e");
    terminal.expect("\"decisoins\" is not a field of a plan");
    editor("s|decisoins|decisions|");
    terminal.press("e");

    assert_has(terminal.expect("does not exist: src/lnk.rs"), "»~ src/lnk.rs");
    terminal.expect("y approve");
    terminal.press("y");
    terminal.expect("✓ verified");
    assert_has(project.model.requests_of("Your task is store")[0].last("user"), "src/lnk.rs");
    terminal.send("And now?");
    terminal.expect("no files changed");
    let told = project.model.last().last("tool");
    ["The user edited the plan", "src/lnk.rs"].iter().for_each(|part| assert_has(&told, part));
}

#[test]
fn a_fresh_context_has_the_plan_and_the_request_and_none_of_the_exploring() {
    let (project, mut plan) = web_feature();
    // With the one that is dropped gone, a single task is left to run in place.
    plan["tasks"] = json!([plan["tasks"][0], plan["tasks"][3]]);
    project.write("notes", "a long detour");
    let terminal = project.open(
        &["--mode", "plan", "--pin", "Use tabs.", "Protect the links"],
        [read("notes"), propose(&plan), write("migrations/007.sql", "")],
    );
    terminal.expect("y approve");
    terminal.press(" ");
    terminal.expect("(•) disable the link");
    terminal.click("web/unlock.html");
    terminal.press("x");
    terminal.expect("Dropped: form");
    terminal.press("f");
    assert_has(terminal.expect("✓ verified"), "The work starts in a fresh context.");

    let request = &project.model.requests()[2];
    assert_eq!(request.messages().len(), 2);
    let context = request.last("user");
    [
        "carry it out now",
        "Use tabs.",
        "constant time",
        "web/unlock.html) → dropped",
        "→ disable the link",
        "Protect the links",
    ]
    .iter()
    .for_each(|part| assert_has(&context, part));
    ["detour", "Plan mode is on"].iter().for_each(|part| assert_lacks(&context, part));
}

#[test]
fn enter_shows_a_files_present_code_but_no_secret() {
    let (project, mut plan) = web_feature();
    plan["tasks"][3]["files"] = json!([".env", "src/*.rs"]);
    project.write(".env", "TOKEN=abcdefgh12345678\n");
    project.write("src/link.rs", utf16("struct Link;\r\n"));
    let terminal = asked(&project, &plan, []);
    for (file, shown) in [
        ("src/link.rs", "1  struct Link;"),
        ("src/attempts.rs", "no such file yet"),
        ("src/*.rs", "2 files so far"),
        ("  .env ", "It is hidden"),
    ] {
        terminal.click(file);
        terminal.press(key::ENTER);
        terminal.expect(shown);
        terminal.press(key::ESC);
    }
    terminal.expect("1-4 open");
}

#[test]
fn progress_and_drift_show_while_the_work_runs_and_at_its_end() {
    let (project, plan) = in_one_task();
    let latch = Latch::default();
    let work =
        [bash("echo x >> src/link.rs; touch debug.py Cargo.lock"), say("Done.").held_by(&latch)];
    let mut terminal = asked(&project, &plan, work);
    terminal.press("y");
    terminal.click("Plan 1/6");
    let screen = terminal.expect("approved, under way · 1 of 6 files");
    ["✓ ~ src/link.rs", "○ ~ Cargo.toml", "Changed, but not in the plan: debug.py"]
        .iter()
        .for_each(|part| assert_has(&screen, part));
    ["untouched", "Cargo.lock"].iter().for_each(|part| assert_lacks(&screen, part));
    latch.open();
    assert_has(terminal.expect("In the plan, but untouched: Cargo.toml"), "✓ echo store");

    project.model.play([write("later.txt", "x"), say("Also done.")]);
    terminal.send("something else");
    terminal.expect("Also done.");
    terminal.quit();
    let terminal = project.open(&["-c"], []);
    terminal.click("Plan 1/6");
    assert_lacks(terminal.expect("✓ verified · 1 of 6 files"), "later.txt");
}

#[test]
fn a_plan_that_was_left_unanswered_can_be_taken_up_after_a_resume() {
    let (project, plan) = web_feature();
    let mut terminal = asked(&project, &plan, []);
    terminal.press(key::ESC);
    terminal.expect("■ interrupted");
    terminal.quit();
    let terminal = project.open(&["-c"], []);
    terminal.click("Plan  ");
    terminal.expect("r review");
    terminal.press("r");
    terminal.expect("y approve");
    terminal.press("y");
    terminal.expect("✓ verified");
}

#[test]
fn a_jump_to_the_end_is_not_having_seen_the_commands_or_the_decisions() {
    let project = Project::new();
    let checks: Vec<_> = (1..=90).map(|n| format!("true {n} {}", "x".repeat(60))).collect();
    let terminal = asked(&project, &json!({"goal": "Many", "checks": checks}), []);
    terminal.press("y");
    terminal.expect("5 Details");
    terminal.press(key::END);
    terminal.expect("true 90 ");
    for unseen in ["true 30 ", "true 60 ", "true 90 "] {
        terminal.press("y");
        terminal.expect(unseen);
    }
    drop(terminal);

    let decisions: Value = (1..=12)
        .map(|n| json!({"question": format!("Choice {n}?"), "options": ["a", "b"]}))
        .collect();
    let terminal = asked(&project, &json!({"goal": "Many", "decisions": decisions}), []);
    assert_lacks(terminal.expect("+3 more"), "Choice 12?");
    terminal.press("y");
    terminal.expect("Choice 12?");
}

#[test]
fn drops_and_comments_outlast_an_interrupt() {
    let (project, plan) = web_feature();
    let terminal = asked(&project, &plan, []);
    terminal.click("web/unlock.html");
    terminal.press("x");
    terminal.expect("Dropped: form");
    terminal.press("c");
    terminal.expect("On file");
    terminal.paste("later");
    terminal.press([key::TAB, key::ESC].concat());
    terminal.expect("■ interrupted");
    terminal.click("Plan  ");
    terminal.expect("r review");
    terminal.press("r");
    assert_has(terminal.expect("y approve"), "1 comment · 1 dropped");
}
