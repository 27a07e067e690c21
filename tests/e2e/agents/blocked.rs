//! Agents that say that they cannot finish, and the answers that resume them.

use super::*;

fn blocked(reason: &str) -> Reply {
    call("blocked", json!({"reason": reason}))
}

fn answer(project: &Project, flags: &[&str], text: &str) -> Run {
    project.reins(&[&["run", "--json", "--resume", "last"], flags, &[text]].concat())
}

/// `it` writes a draft and is blocked, `later` depends on it, and `other` does not.
fn plan_with_a_question(project: &Project) -> [Value; 3] {
    let replies = [write("it", "draft\n"), blocked("Which price?"), bash("echo 42 >> it")];
    project.model.play_for(&sign("it"), replies);
    [
        task("it", &["it"], json!({"checks": ["grep -q 42 it"]})),
        simple(project, "later", json!({"after": ["it"]})),
        simple(project, "other", json!({})),
    ]
}

#[test]
fn a_blocked_turn_runs_no_later_call_and_its_work_is_checked_after_the_answer() {
    let project = Project::new();
    project.configure("checks = ['test -f draft']");
    let both = [
        ("blocked", json!({"reason": "Which\nprice?"})),
        ("bash", json!({"command": "touch late"})),
    ];
    let run = project.run(&[], [write("draft", ""), blocked(" "), calls(&both)]);
    run.assert_ends("blocked", 6);
    assert_eq!(run.result()["reason"], "Which price?");
    assert_has(run.output(1, false), "the reason is empty");
    assert!(run.events("check").is_empty() && !project.has("late"));

    project.model.play([say("Then it is right as it is.")]);
    answer(&project, &[], "42").assert_ends("verified", 0);
}

#[test]
fn dependants_wait_and_the_answer_resumes_the_task_in_its_worktree() {
    let project = Project::new();
    let run = carry_out(&project, &[], &plan_with_a_question(&project), &["test -f later"]);
    run.assert_ends("blocked", 6);
    assert_eq!(run.result()["reason"], "1 of 3 tasks accepted; it: Which price?");
    assert_has(story(&run), "it blocked");
    ["later", "repair"].iter().for_each(|id| assert_lacks(story(&run), id));
    assert!(project.has("other") && !project.has("it"));

    answer(&project, &[], "It is 42.").assert_ends("verified", 0);
    assert_eq!(
        (project.text("it"), last_told(&project, "it")),
        ("draft\n42\n".into(), "It is 42.".into())
    );
    assert_lacks(last_told(&project, "later"), "It is 42.");
}

#[test]
fn in_the_workbench_the_next_message_is_the_answer() {
    let project = Project::new();
    let plan = save(&project, &plan_with_a_question(&project), &[]);
    let terminal = project.open(&["--plan", &plan], []);
    terminal.expect("y approve");
    terminal.press("y");
    terminal.expect("1 of 3 accepted");
    terminal.expect("blocked · i answers");
    terminal.press(key::ESC);
    terminal.expect("Your next message answers");
    terminal.send("Say 42.");
    terminal.expect("3 of 3 tasks accepted");
    assert_eq!(last_told(&project, "it"), "Say 42.");
}

#[test]
fn an_answer_while_others_work_resumes_the_task_at_once() {
    let (project, latch) = (Project::new(), Latch::default());
    let mut tasks = plan_with_a_question(&project).to_vec();
    project.model.play_for(&sign("slow"), [write("slow", "").held_by(&latch)]);
    tasks.push(task("slow", &["slow"], json!({})));
    let terminal = project.open(&["--plan", &save(&project, &tasks, &[])], []);
    terminal.expect("y approve");
    terminal.press("y");
    terminal.expect("blocked · i answers");
    terminal.send("Say 42.");
    eventually("the dependant is merged", || project.has("later"));
    latch.open();
    terminal.expect("4 of 4 tasks accepted");
}

#[test]
fn once_a_task_is_given_up_messages_go_to_the_main_agent() {
    let project = Project::new();
    project.model.play_for(&sign("it"), [blocked("Which price?")]);
    let tasks =
        [task("it", &["it"], json!({})), task("later", &["later"], json!({"after": ["it"]}))];
    let terminal = project.open(&["--plan", &save(&project, &tasks, &[])], []);
    terminal.expect("y approve");
    terminal.press("y");
    terminal.expect("0 of 2 accepted");
    terminal.expect("x give up");
    terminal.press("x");
    terminal.expect("✗ it");
    project.model.play([say("Something else, then.")]);
    terminal.send("Never mind.");
    terminal.expect("Something else, then.");
}

#[test]
fn a_task_that_is_given_up_during_the_last_checks_fails_the_run() {
    let project = Project::new();
    project.model.play_for(&sign("it"), [blocked("Which price?")]);
    let tasks = [task("it", &["it"], json!({})), simple(&project, "other", json!({}))];
    let check = "touch checking.log; until test -f on.log; do sleep 0.01; done";
    let terminal = project.open(&["--plan", &save(&project, &tasks, &[check])], []);
    terminal.expect("y approve");
    terminal.press("y");
    eventually("the plan's check runs", || project.has("checking.log"));
    terminal.click("Which price?");
    terminal.expect("x give up");
    terminal.press("x");
    terminal.expect("✗ it");
    project.write("on.log", "");
    eventually("the verdict", || {
        let journal = std::fs::read_to_string(project.journal()).unwrap();
        journal.contains(r#""status":"failed","reason":"1 of 2 tasks accepted; it failed""#)
    });
}

#[test]
fn a_failure_outranks_a_blocked_task_and_continue_retries_both() {
    let project = Project::new();
    project.model.play_for(&sign("it"), [blocked("No network."), write("it", "")]);
    let tasks =
        [task("it", &["it"], json!({})), simple(&project, "bad", json!({"checks": ["false"]}))];
    let run = carry_out(&project, &[], &tasks, &[]);
    run.assert_ends("failed", 3);
    assert_has(run.result()["reason"].to_string(), "bad failed; it: No network.");
    let run = project.reins(&["run", "--json", "--resume", "last"]);
    ["it accepted", "bad failed"].iter().for_each(|part| assert_has(story(&run), part));
}

#[test]
fn a_blocked_repair_goes_on_with_its_context() {
    let project = Project::new();
    project.model.play_for(&sign("repair"), [blocked("Keep a or b?"), bash("touch mended")]);
    let tasks = ["a", "b"].map(|id| simple(&project, id, json!({})));
    let run = carry_out(&project, &[], &tasks, &["test -f mended"]);
    run.assert_ends("blocked", 6);
    assert_eq!(run.result()["reason"], "2 of 2 tasks accepted; repair: Keep a or b?");
    let run = answer(&project, &[], "Both.");
    run.assert_ends("verified", 0);
    assert_eq!(
        (story(&run), last_told(&project, "repair")),
        ("repair running, repair accepted".into(), "Both.".into())
    );
}

#[test]
fn a_blocked_worker_merges_nothing_and_its_caller_hears_why() {
    let project = Project::new();
    project.model.play_for("Price it.", [write("half", ""), blocked("Which price?")]);
    let run =
        project.run(&[], [call("spawn_agent", json!({"brief": "Price it."})), say("It asks.")]);
    assert_has(project.model.last().last("tool"), "Outcome: blocked; Which price?");
    assert!(!project.has("half") && story(&run).ends_with("worker blocked"));
}

#[test]
fn the_main_agent_resumes_a_blocked_worker_with_an_answer_even_in_a_later_run() {
    let project = Project::new();
    // The main agent's answer is not the user's message, so no hook for those sees it.
    let hook = json!({"hooks": [{"command": "! grep -q 'It is 42' || exit 2"}]});
    let settings = json!({"hooks": {"UserPromptSubmit": [hook]}});
    project.write(".claude/settings.json", settings.to_string());
    project.reins(&["trust"]).succeeded();
    let work = [write("half", "a\n"), blocked("Which price?"), bash("echo 42 >> half")];
    project.model.play_for("Price it.", work);
    project.run(&[], [call("spawn_agent", json!({"brief": "Price it."})), say("It asks.")]);
    assert_has(project.model.last().last("tool"), "resume: \"worker\"");

    let resume = |name| call("spawn_agent", json!({"resume": name, "brief": "It is 42."}));
    project.model.play([resume("other"), resume("worker"), resume("worker"), say("Priced.")]);
    let run = answer(&project, &[], "42");
    assert_has(run.output(0, false), "name one of: worker.");
    assert_has(project.model.last().last("tool"), "Leave `resume` out to start a new one.");
    assert_has(project.model.last().last("tool"), "One that has finished cannot go on.");
    assert_has(project.model.last().texts("tool").concat(), "Outcome: accepted");
    assert_has(project.model.last().last("tool"), "No worker \"worker\" is blocked");
    assert_has(project.model.requests_of("Price it.").pop().unwrap().last("user"), "It is 42.");
    assert_eq!(project.text("half"), "a\n42\n");
}

#[test]
fn the_user_resumes_a_blocked_worker_whether_the_main_agent_is_idle_or_not() {
    for is_idle in [true, false] {
        let (project, latch) = (Project::new(), Latch::default());
        let work = [write("half", "a\n"), blocked("Which price?"), bash("echo 42 >> half")];
        project.model.play_for("Price it.", work);
        let spawn = call("spawn_agent", json!({"brief": "Price it."}));
        let terminal =
            project.open(&["go"], [spawn, say("It asks.").held_by(&latch), say("Priced.")]);
        assert_lacks(terminal.expect("! agent Price it."), "✗");
        if is_idle {
            latch.open();
            terminal.expect("answered");
        }
        terminal.send("/agents");
        terminal.expect("i answer");
        terminal.press("i");
        terminal.expect("To worker ›");
        terminal.send("It is 42.");
        if !is_idle {
            terminal.expect("The worker resumes once");
            latch.open();
        }
        eventually("the main agent has the report", || {
            project.model.last().texts("user").concat().contains("Outcome: accepted")
        });
        assert_eq!(project.text("half"), "a\n42\n");
    }
}

#[test]
fn attempts_and_loops_end_as_blocked_and_get_the_task_again_with_the_answer() {
    for flags in [&["--attempts", "2"][..], &["--loop"], &["--loop", "--minimize", "echo 1"]] {
        let project = Project::new();
        project.model.play([blocked("Which price?")]);
        let run = project
            .reins(&[&["run", "--json", "--check", "test -f a"], flags, &["Price it."]].concat());
        run.assert_ends("blocked", 6);
        assert_has(run.result()["reason"].to_string(), "Which price?");

        project.model.play_for("It is 42.", [write("a", "42")]);
        answer(&project, &["--loop"], "It is 42.");
        let brief = project.model.requests_of("It is 42.")[0].texts("user").remove(0);
        ["Price it.", "Which price?"].iter().for_each(|part| assert_has(&brief, part));
        assert_eq!(project.text("a"), "42");
    }
}
