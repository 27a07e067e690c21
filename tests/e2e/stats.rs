//! `reins stats`.

use crate::agents::{carry_out, opening, sign, simple, task};
use crate::away::branch_question;
use crate::routing::routed;
use crate::support::*;

fn stats(project: &Project, flags: &[&str]) -> Value {
    project.reins(&[&["stats", "--json"], flags].concat()).lines().remove(0)
}

fn pick<const N: usize>(figures: &Value, names: [&str; N]) -> Value {
    json!(names.map(|name| &figures[name]).as_slice())
}

#[test]
fn the_figures_add_up_by_project_model_and_period() {
    let project = routed("commands.deny = ['rm']");
    assert_eq!(project.reins(&["stats"]).succeeded(), "There is no work to count yet.\n");
    let claims = [bash("rm x"), say("Done."), say("Really."), write("it", "x")];
    project.run(&["--dial", "cost", "--check", "test -f it"], claims).assert_ends("verified", 0);
    project.write("../other/file", "");
    project.run(&["-C", "../other", "-m", "test/large"], [say("Only an answer.")]);

    let (all, names) = (
        stats(&project, &[]),
        ["tasks", "verified", "claims", "false_claims", "blocked_actions", "escalations"],
    );
    assert_eq!(pick(&all, names), json!([1, 1, 3, 2, 1, 1]));
    assert_eq!(pick(&all["by_model"]["test/small"], names), json!([0, 0, 2, 2, 0, 1]));
    assert_eq!(pick(&stats(&project, &["-m", "test/mid"]), names), json!([1, 1, 1, 0, 1, 0]));
    assert_eq!((&all["cache_hits"], &all["cost_per_verified_task"]), (&json!(0.4), &all["cost"]));
    assert_eq!(
        [&all, &stats(&project, &["--here"])].map(|it| it["by_project"].as_object().unwrap().len()),
        [2, 1]
    );
    assert_eq!(stats(&project, &["--days", "0"])["tasks"], 0);

    let text = project.reins(&["stats", "--by", "month"]).succeeded();
    for part in
        ["False claims of success   2 of 3 (67%)", "Month ", "test/mid    1 of 1", "██████████"]
    {
        assert_has(&text, part);
    }
    assert!(text.lines().all(|line| line.chars().count() <= 80), "{text}");
}

#[test]
fn a_failure_that_is_not_the_works_is_no_false_claim() {
    type Scene<'a> = &'a dyn Fn(&Project);
    let cases: [(&str, Scene); 6] = [
        ("could not run", &|it| drop(it.run(&["--check", "no-such-program"], [write("a", "a")]))),
        ("flaky", &|it| {
            let state = it.write("../state/runs", "");
            let grant = format!("{}:rw", state.parent().unwrap().display());
            let check = format!("echo >> {0}; test $(wc -l < {0}) -ge 3", state.display());
            it.run(&["--grant", &grant, "--check", &check], [write("a", "a")]);
        }),
        ("the user's edit", &|it| {
            it.run(&["--check", "test -s a"], [write("a", "a")]).assert_ends("verified", 0);
            it.write("a", "");
            let run = it.run(&["--resume", "last"], [say("It is one letter.")]);
            assert_eq!(run.events("check")[0]["ok"], false);
        }),
        ("the user's edit during the work", &|it| {
            it.write("b", "b");
            it.configure("checks = ['test -s b']");
            it.run(&[], [write("a", "a")]).assert_ends("verified", 0);
            let run = it.run(&["--resume", "last"], [write("c", "c").after(it.writer("b", ""))]);
            assert_eq!(run.events("check")[0]["ok"], false);
        }),
        ("failed before", &|it| {
            it.configure("checks = ['echo no database; false']");
            it.run(&[], [write("a", "a")]).assert_ends("unverified", 6);
        }),
        ("blocked", &|it| {
            let blocked = call("blocked", json!({"reason": "Which price?"}));
            it.run(&["--check", "false"], [write("a", "a"), blocked]).assert_ends("blocked", 6);
        }),
    ];
    for (name, happen) in cases {
        let project = Project::new();
        happen(&project);
        assert_eq!(stats(&project, &[])["false_claims"], 0, "{name}");
    }
}

#[test]
fn the_users_time_and_the_time_saved_are_counted() {
    let project = Project::new();
    let mut terminal = project.open(&[], [branch_question(), write("a", "a")]);
    terminal.send("go");
    terminal.expect("1-9 choose");
    terminal.press("1");
    terminal.expect("1 file changed");
    terminal.quit();
    let figures = stats(&project, &[]);
    assert_eq!(
        pick(&figures, ["interruptions_per_task", "seconds_to_a_decision"]),
        json!([1.0, figures["waiting_seconds"]])
    );
    assert!(
        figures["attended_seconds"].as_f64() > Some(0.0)
            && figures["waiting_seconds"].as_f64() > Some(0.0)
    );
    assert_eq!(figures["parallel_seconds_saved"], 0.0);

    let latch = Latch::default();
    project.model.play_for(&sign("a"), [say("Done.").held_by(&latch)]);
    project.model.play_for(&sign("b"), [write("b", "b"), say("Done.").after(opening(&latch))]);
    carry_out(
        &project,
        &[],
        &[task("a", &[], json!({})), task("b", &["b"], json!({}))],
        &["test -f b"],
    );
    let figures = stats(&project, &[]);
    assert!(figures["parallel_seconds_saved"].as_f64() > Some(0.0));
    assert_eq!(pick(&figures, ["tasks", "verified"]), json!([3, 2]));
}

#[test]
fn each_failure_is_put_down_to_its_area_with_a_change_that_would_help() {
    type Scene<'a> = &'a dyn Fn(&Project);
    let failing = ["--check", "false"];
    let cases: [(&str, &str, Scene); 8] = [
        ("task", "beyond", &|it| drop(it.run(&failing, []))),
        ("task", "limit", &|it| drop(it.run(&["--max-turns", "1"], [write("a", "a")]))),
        ("environment", "provider", &|it| drop(it.run(&[], [Reply::plain(401, "", "no")]))),
        ("environment", "missing_program", &|it| drop(it.run(&["--check", "no-such-program"], []))),
        ("environment", "blocked", &|it| drop(it.run(&failing, [write(".reins/config.toml", "")]))),
        ("context", "overflow", &|it| {
            drop(it.run(&[], [Reply::plain(400, "", "over the context length")]))
        }),
        ("verification", "missed", &|it| {
            it.run(&["--check", "test -f a"], [write("a", "a")]);
            it.reins(&["undo"]).succeeded();
        }),
        ("verification", "combination", &|it| {
            it.model.play_for(&sign("repair"), []);
            carry_out(it, &[], &["a", "b"].map(|id| simple(it, id, json!({}))), &["false"]);
        }),
    ];
    for (area, cause, happen) in cases {
        let project = Project::new();
        happen(&project);
        let failure = &stats(&project, &[])["failures"][0];
        assert_eq!(pick(failure, ["area", "cause", "count"]), json!([area, cause, 1]));
        assert_has(
            project.reins(&["stats"]).succeeded(),
            &format!("→ {}", failure["advice"].as_str().unwrap()),
        );
    }
}

#[test]
fn a_crash_is_a_failure_of_state_and_a_damaged_record_costs_only_itself() {
    let project = Project::new();
    project.model.play([bash("echo $$ > pid; sleep 60")]);
    let mut child = project.spawn(&["run", "go"]);
    project.pid("pid");
    child.kill().and_then(|()| child.wait()).unwrap();
    assert_eq!(stats(&project, &[])["tasks"], 0);
    project.run(&["--resume", "last"], []);
    let (journal, figures) = (project.journal(), stats(&project, &[]));
    assert_eq!(pick(&figures["failures"][0], ["area", "cause"]), json!(["state", "crash"]));

    std::fs::write(journal.with_file_name("digest.json"), "{").unwrap();
    assert_eq!(stats(&project, &[]), figures);
    project.run(&["--check", "true"], [write("more", "x")]);
    std::fs::write(journal, "nonsense\n").unwrap();
    assert_eq!(stats(&project, &[])["verified"], 1);
    assert_has(project.reins(&["stats"]).succeeded(), "A session is left out");
}

#[test]
fn an_undo_takes_back_each_task_of_its_turn() {
    let project = Project::new();
    let tasks =
        ["a", "b"].map(|id| simple(&project, id, json!({"checks": [format!("test -f {id}")]})));
    carry_out(&project, &[], &tasks, &[]).assert_ends("verified", 0);
    assert_eq!(stats(&project, &[])["verified"], 2);
    project.reins(&["undo"]).succeeded();
    assert_eq!(pick(&stats(&project, &[]), ["verified", "failed"]), json!([0, 2]));
}
