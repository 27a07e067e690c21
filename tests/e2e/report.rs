//! The report that ends a run, in the workbench, `run` and the handoff. `remote` has the page and ACP.

use crate::agents::{save, sign, task};
use crate::support::*;

pub const CHECK: &str = "python3 -B -m unittest -q";
const TEST: &str = "import unittest\nfrom price import total\n\nclass T(unittest.TestCase):\n    def test_total(self):\n        self.assertEqual(total(1), 2)\n";

/// `parse` is accepted, `lists` is blocked until it is answered, and `docs` waits for it.
pub fn plan_with_a_question(project: &Project) -> String {
    let words = "## Summary\n\n**parse_size** reads 3kB \x1b[2J too.\nMore follows.";
    project.model.play_for(&sign("parse"), [write("parse", "x"), say(words)]);
    let blocked = call("blocked", json!({"reason": "Should a list share one unit?"}));
    project.model.play_for(&sign("lists"), [blocked, write("lists", "x").optional()]);
    project.model.play_for(&sign("docs"), [write("docs", "x").optional()]);
    let tasks = [
        task("parse", &["parse"], json!({"checks": ["test -f parse"]})),
        task("lists", &["lists"], json!({"checks": ["test -f lists"]})),
        task("docs", &["docs"], json!({"after": ["lists"]})),
    ];
    save(project, &tasks, &[])
}

/// A project with one passing test. `None` on a machine that cannot run it.
pub fn priced() -> Option<Project> {
    let project = (!lacks_program("python3 -V")).then(Project::with_system_path)?;
    project.write("price.py", "def total(n):\n    return n * 2\n");
    project.write("test_price.py", TEST);
    project.commit_all();
    Some(project)
}

/// Changes the behaviour, and the test's expectation with it.
pub fn new_price() -> Reply {
    bash("sed -i.old 's/2/3/' price.py test_price.py; rm *.old")
}

#[test]
fn run_and_the_handoff_list_each_task_also_after_a_resume() {
    let project = Project::new();
    let run = project.reins(&["run", "--plan", &plan_with_a_question(&project)]);
    let handoff = project.reins(&["handoff"]).succeeded();
    for text in [&run.stderr, &handoff] {
        let rows = [
            "✓ parse  parse_size reads 3kB ",
            "1 check passed\n",
            "! lists  blocked: Should a list share one unit?\n",
            "○ docs   waits for lists\n",
        ];
        rows.iter().for_each(|row| assert_has(text, row));
        assert_lacks(text, "\x1b");
    }
    let verdict = run.stderr.lines().last().unwrap();
    assert_has(verdict, "! blocked · 1 of 3 tasks accepted · 1 question for you");

    let run = project.reins(&["run", "--json", "--resume", "last", "Yes"]);
    run.assert_ends("verified", 0);
    let tasks = &run.result()["report"]["tasks"];
    assert_eq!([0, 1, 2].map(|at| &tasks[at]["state"]), [&json!("accepted"); 3]);
    assert_has(tasks[0]["words"].as_str().unwrap(), "parse_size reads 3kB");

    let run = project.run(&["--resume", "last"], [say("Only an answer.")]);
    assert_eq!(run.result()["report"]["tasks"], json!([]));
    assert_has(project.reins(&["handoff"]).succeeded(), "✓ docs   Do docs");
}

#[test]
fn a_plan_ends_on_its_report_and_one_key_answers_the_blocked_task() {
    let project = Project::new();
    let terminal = project.open(&["--plan", &plan_with_a_question(&project)], []);
    terminal.expect("y approve");
    terminal.press("y");
    terminal.expect("i answer lists");
    let screen = terminal.redrawn_at(80, 24, "i answer lists");
    for part in ["[Agents", "1 question for you", "✓ parse  parse_size", "waits for lists"] {
        assert_has(&screen, part);
    }
    terminal.press(key::ESC);
    assert_has(terminal.expect("[Session]"), "blocked: Should a list share one unit?");
    assert_has(terminal.redrawn_at(100, 50, "i answer lists"), "! task  lists");

    terminal.press("i");
    terminal.expect("Type on for a message");
    terminal.press("t");
    assert_lacks(terminal.expect("› it"), "i answer lists");
    terminal.press(key::ctrl('c'));
    terminal.expect("Cleared");
    terminal.expect_gone("Cleared");
    terminal.press("i");
    terminal.expect("To lists ›");
    terminal.send("One unit");
    assert_has(terminal.expect("✓ verified · 3 of 3 tasks accepted"), "✓ docs   Do docs");
}

#[test]
fn the_untested_functions_arrive_later_with_a_key_to_read_them_and_one_for_tests() {
    let Some(project) = priced() else { return };
    let terminal = project.open(&["--check", CHECK, "go"], [refund()]);
    assert_has(terminal.expect("enter read 1 untested"), "held by no check (refund)");
    terminal.press(key::ENTER);
    terminal.expect("def refund");
    terminal.press(key::ESC);
    terminal.expect("t ask for tests");
    project.model.play([say("I will write them.")]);
    terminal.press("t");
    terminal.expect("I will write them.");
    assert_has(project.model.last().last("user"), "refund");
}

/// Adds a function that no test calls.
pub fn refund() -> Reply {
    bash("printf '\\ndef refund(n):\\n    return -n\\n' >> price.py")
}

#[test]
fn run_tries_the_functions_only_if_asked_and_the_log_and_the_handoff_keep_them() {
    let Some(project) = priced() else { return };
    let run = project.run(&["--check", CHECK], [refund()]);
    assert_eq!(run.result()["report"]["functions"], json!([]));

    project
        .model
        .play([bash("printf 'def %s():\\n    pass\\n' a b c d >> price.py"), say("Done.")]);
    let run = project.reins(&["run", "--prove", "--resume", "last", "More"]);
    assert_eq!(run.code, 0, "{}", run.stderr);
    let [log, handoff] = ["log", "handoff"].map(|it| project.reins(&[it]).succeeded());
    for text in [&run.stderr, &log, &handoff] {
        assert_has(text, "5 of 5 changed functions are held by no check");
        assert_has(text, "○ price.py  refund, a, b, c, d\n");
    }
    for text in [&run.stderr, &log] {
        assert_has(text.lines().last().unwrap(), "✓ verified");
    }

    let run = project.run(&["--prove", "--resume", "last"], [bash("echo >> price.py")]);
    let function =
        json!({"path": "price.py", "symbol": "refund", "line": 4, "evidence": "untested"});
    assert_eq!(run.result()["report"]["functions"][0], function);
}

#[test]
fn a_run_keeps_its_verdict_if_no_function_can_be_tried() {
    let project = Project::new();
    let run = project.run(&["--prove"], [write("a.sh", "a() { true; }\n")]);
    run.assert_ends("unverified", 0);
    assert_has(&run.stdout, "No function was tried: no check is set");
}

#[test]
fn a_small_turn_ends_with_two_lines() {
    let Some(project) = priced() else { return };
    let test = "printf '    def test_zero(self):\\n        self.assertEqual(total(0), 0)\\n' >> test_price.py";
    project.model.play([bash(test), say("Done.")]);
    let stderr = project.reins(&["run", "--check", CHECK, "go"]).stderr;
    let end: Vec<_> = stderr.lines().rev().take(3).collect();
    assert!(end[0].starts_with("✓ verified") && end[1].starts_with("  2 passed"), "{stderr}");
    assert!(end[2].starts_with("✓ check"), "{stderr}");
}

#[test]
fn a_changed_test_shows_both_expectations_and_one_key_accepts_it() {
    let Some(project) = priced() else { return };
    let terminal = project.open(&["--check", CHECK, "go"], [new_price()]);
    let screen = terminal.expect("y accept the test");
    let (old, new) = ("- self.assertEqual(total(1), 2)", "+ self.assertEqual(total(1), 3)");
    assert!(screen.lines().any(|row| row.contains(old) && row.contains(new)), "{screen}");
    terminal.redrawn_at(80, 24, "y accept the test");
    let (above, below) = (terminal.position(old), terminal.position(new));
    assert_eq!(below, (above.0, above.1 + 1));

    terminal.press("y");
    assert_lacks(terminal.expect("✓ verified"), "y accept");
    let stats = project.reins(&["stats", "--json"]).lines().remove(0);
    assert_eq!(stats["false_claims"], 0, "an accepted change was no short cut");
}

#[test]
fn no_line_of_a_changed_test_is_accepted_unseen() {
    let Some(project) = priced() else { return };
    let lines = (1..10).map(|n| format!("        self.assertEqual(total({n}), {n} * 2)\n"));
    project.write("test_price.py", TEST.to_owned() + &lines.collect::<String>());
    let change = bash("sed -i.old 's/2)$/3)/; s/n \\* 2/n * 3/' price.py test_price.py; rm *.old");
    let terminal = project.open(&["--check", CHECK, "go"], [change]);
    assert_has(terminal.expect("y accept the test"), "more lines");
    terminal.press("y");
    assert_has(terminal.expect("press y again"), "9 * 3");
    terminal.press("y");
    terminal.expect("✓ verified");
}

#[test]
fn run_gives_the_changed_tests_as_data_and_stats_counts_a_short_cut() {
    let Some(project) = priced() else { return };
    let run = project.run(&["--check", CHECK], [new_price()]);
    let report = &run.result()["report"];
    assert_has(report["changed_tests"][0]["old"].to_string(), "total(1), 2");
    assert_eq!(
        (&report["checks"][0]["command"], &report["checks"][0]["passed"]),
        (&json!(CHECK), &json!(1))
    );
    let stats = project.reins(&["stats", "--json"]).lines().remove(0);
    assert!(
        stats["false_claims"].as_u64() > Some(0) && stats["false_claims"] == stats["claims"],
        "{stats}"
    );
}
