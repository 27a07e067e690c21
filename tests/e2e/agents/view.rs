//! The Agents view, in a real terminal.

use super::*;

pub fn approve(terminal: &Terminal) {
    terminal.expect("y approve");
    terminal.press("y");
    terminal.expect("[Agents");
}

fn start(project: &Project, flags: &[&str], tasks: &[Value]) -> Terminal {
    let plan = save(project, tasks, &[]);
    let terminal = project.open(&[&["--plan", &plan], flags].concat(), []);
    approve(&terminal);
    terminal
}

/// A task that says its name and waits for `latch`. It writes a file only if it is asked again.
fn waiting(project: &Project, id: &str, latch: &Latch, more: Value) -> Value {
    project.model.play_for(
        &sign(id),
        [say(&format!("I am {id}.")).held_by(latch), write(id, id).optional()],
    );
    task(id, &[id], more)
}

#[test]
fn each_agent_has_a_pane_that_can_be_zoomed_and_steered() {
    let (project, latch) = (Project::new(), Latch::default());
    let tasks = [
        waiting(&project, "store", &latch, json!({"files": []})),
        waiting(&project, "form", &latch, json!({})),
        simple(&project, "docs", json!({"after": ["store"]})),
    ];
    let terminal = start(&project, &[], &tasks);
    terminal.expect("I am store.");
    let screen = terminal.expect("I am form.");
    assert!(
        screen.lines().any(|row| row.contains("● store") && row.contains("▶ ○ docs")),
        "{screen}"
    );
    terminal.press(key::TAB);
    terminal.expect("▸ ● form");
    terminal.press("z");
    terminal.expect_gone("I am store.");
    terminal.press("i");
    terminal.expect("To form ›");
    terminal.send("Write the file too");
    terminal.expect("1 message queued");
    latch.open();
    terminal.expect("○ unverified");
    assert_eq!(
        (last_told(&project, "form"), project.has("form"), project.has("store")),
        ("Write the file too".into(), true, false)
    );
    terminal.press("d");
    assert_lacks(terminal.expect("by agent form"), "docs");
    for (key, sign) in [
        (key::ESC, "z all panes"),
        (key::TAB, "in this session"),
        ("t", "in this turn"),
        ("t", "no git"),
        ("t", "no git"),
        ("t", "in this session"),
    ] {
        terminal.press(key);
        terminal.expect(sign);
    }
    terminal.expect("2 files");
    terminal.press(key::ESC);
    assert_has(terminal.expect("✓ task  docs: Do docs"), "3 of 3 tasks accepted");
}

#[test]
fn one_agents_question_holds_up_no_other_and_a_key_goes_to_it() {
    let (project, latch) = (Project::new(), Latch::default());
    let question =
        json!({"question": "Which colour?", "options": ["red", "blue"], "recommended": 0});
    let asks = Latch::default();
    project.model.play_for(&sign("asker"), [call("ask_user", question).held_by(&asks)]);
    let tasks = [
        waiting(&project, "first", &latch, json!({})),
        task("asker", &[], json!({})),
        simple(&project, "later", json!({"after": ["first"]})),
    ];
    let terminal = start(&project, &[], &tasks);
    terminal.expect("I am first.");
    terminal.press("z");
    terminal.expect("all panes");
    asks.open();
    terminal.expect("!1");
    latch.open();
    terminal.expect("2 of 3 accepted");
    terminal.press("!");
    terminal.expect("1-9 choose");
    terminal.press("2");
    assert_has(terminal.expect("3 of 3 accepted"), "[Agents");
    assert_eq!(outputs(&project, "asker"), ["The user answered: blue"]);
}

#[test]
fn a_stopped_task_skips_its_dependents_until_it_is_retried() {
    let (project, latch) = (Project::new(), Latch::default());
    project
        .model
        .play_for(&sign("it"), [write("it", "first try"), say("Thinking on.").held_by(&latch)]);
    let tasks = [
        task("it", &["it", "second"], json!({})),
        simple(&project, "next", json!({"after": ["it"]})),
    ];
    let terminal = start(&project, &[], &tasks);
    terminal.expect("Thinking on.");
    // Words that start with a key stop nothing.
    terminal.press("xy");
    terminal.expect("› xy");
    terminal.press(key::ctrl('c'));
    terminal.expect("Cleared");
    terminal.send("/agents");
    terminal.expect("x stop");
    terminal.press("x");
    assert_has(terminal.expect("✗ failed"), "- next");
    terminal.press("d");
    terminal.expect("it · 1 of 1");
    terminal.expect("1 + first try");
    terminal.press("N");
    terminal.expect("This work is not in your folder");
    terminal.send("/agents");
    terminal.expect("r retry");
    project.model.play_for(&sign("it"), [write("second", "")]);
    terminal.press("R");
    terminal.expect("2 of 2 accepted");
    assert!(project.has("second") && project.has("next") && !project.has("it"));
}

#[test]
fn an_interrupt_pauses_all_and_plan_mode_holds_the_work_back() {
    let (project, latch) = (Project::new(), Latch::default());
    let terminal =
        start(&project, &[], &["a", "b"].map(|id| waiting(&project, id, &latch, json!({}))));
    terminal.expect("I am a.");
    terminal.expect("I am b.");
    terminal.press("X");
    assert_has(terminal.expect("r go on"), "■ a");
    terminal.press(key::SHIFT_TAB);
    terminal.expect("· plan ·");
    terminal.press("r");
    terminal.expect("held by plan mode");
    assert!(!project.has("a"));
    terminal.send("/mode auto");
    terminal.expect("2 of 2 tasks accepted");
    assert!(project.has("a") && project.has("b"));
}

#[test]
fn a_resolution_that_changes_the_users_edit_is_put_to_them() {
    let project = busy_repository();
    let terminal = start(
        &project,
        &[],
        &merging::meanwhile(&project, "mine\n", [bash("echo both > list.txt")]),
    );
    assert_has(terminal.expect("y take this"), "- mine");
    assert_eq!(project.text("list.txt"), "mine\n");
    terminal.press("y");
    terminal.expect("2 of 2 accepted");
    assert_eq!(project.text("list.txt"), "both\n");
}

#[test]
fn many_panes_are_paged_and_no_size_breaks_the_view() {
    let (project, latch) = (Project::new(), Latch::default());
    let with_escape = |number| {
        let id = format!("t{number:02}\u{1b}[2J");
        let reply = say(&format!("I am {id}.")).held_by(&latch);
        project.model.play_for(&format!("Your task is t{number:02}"), [reply]);
        task(&id, &[&id], json!({}))
    };
    let terminal = start(&project, &["--jobs", "12"], &Vec::from_iter((0..12).map(with_escape)));
    eventually("all agents were at work", || project.model.requests().len() == 12);
    terminal.expect("I am t00");
    terminal.expect("panes 1-10 of 12");
    terminal.press(key::LEFT);
    terminal.expect("panes 11-12 of 12");
    for (columns, rows) in [(1, 1), (12, 5), (30, 8)] {
        terminal.resize(columns, rows);
        terminal.press(key::TAB);
    }
    assert_has(terminal.redrawn_at(80, 24, "zoom"), "of 12");
}

#[test]
fn a_question_in_between_loses_neither_a_retry_nor_the_plans_checks() {
    let (project, [working, answering]) = (Project::new(), [(); 2].map(|()| Latch::default()));
    let tasks =
        [waiting(&project, "late", &working, json!({})), simple(&project, "early", json!({}))];
    let plan = save(&project, &tasks, &["test ! -f late"]);
    let terminal = project.open(&["--plan", &plan], [say("Halfway.").held_by(&answering)]);
    approve(&terminal);
    terminal.expect("1 of 2 accepted");
    terminal.expect("I am late.");
    terminal.press("X");
    terminal.expect("r go on");
    terminal.press("is it done");
    terminal.expect("› is it done");
    terminal.press(key::ENTER);
    terminal.expect("Halfway.");
    terminal.send("/agents");
    terminal.expect("r go on");
    terminal.press("r");
    terminal.expect("once the main agent");
    answering.open();
    terminal.expect("✗ repair");
}

#[test]
fn allowing_all_edits_answers_every_agent_that_is_asking_about_one() {
    let project = Project::new();
    let terminal = start(
        &project,
        &["--mode", "ask"],
        &["a", "b", "c"].map(|id| simple(&project, id, json!({}))),
    );
    terminal.expect("!3");
    terminal.expect("y apply");
    terminal.press("a");
    terminal.expect("3 of 3 accepted");
}
