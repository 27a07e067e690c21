//! `reins prove`, with real compilers and test runners, and its marks in the workbench.

use serde_json::{Value, json};

use crate::support::*;

const UNITTEST: &str = "python3 -m unittest -q";

/// Commits `old`, and then writes `new`. In both, `«a|b»` stands for `a` in the old and `b` in the new.
fn changed(files: &[(&str, &str)]) -> Project {
    let project = Project::with_system_path();
    change(&project, files);
    project
}

fn change(project: &Project, files: &[(&str, &str)]) {
    files.iter().for_each(|(path, text)| drop(project.write(path, version(text, 0))));
    project.commit_all();
    files.iter().for_each(|(path, text)| drop(project.write(path, version(text, 1))));
}

fn version(text: &str, side: usize) -> String {
    let parts = text.split(['«', '»']).enumerate();
    parts
        .map(|(at, part)| if at % 2 == 0 { part } else { part.split('|').nth(side).unwrap() })
        .collect()
}

fn prove(project: &Project, flags: &[&str]) -> Run {
    project.reins(&[&["prove", "--json"], flags].concat())
}

/// Such as `total held, label untested`.
#[track_caller]
fn assert_finds(run: &Run, expected: &str) {
    let word = |row: &Value, key: &str| row[key].as_str().unwrap().to_owned();
    let rows =
        run.lines().into_iter().map(|row| word(&row, "symbol") + " " + &word(&row, "evidence"));
    assert_eq!(rows.collect::<Vec<_>>().join(", "), expected, "{}{}", run.stdout, run.stderr);
}

fn runs(run: &Run) -> usize {
    run.stderr.lines().filter(|line| line.starts_with("run ")).count()
}

/// A test file with one test for each statement.
fn python_tests(statements: &[&str]) -> String {
    let test = |(at, code)| format!("    def test_{at}(self):\n        {code}\n");
    let tests: String = statements.iter().enumerate().map(test).collect();
    format!("import unittest\nfrom price import *\nclass T(unittest.TestCase):\n{tests}")
}

const PRICE: &str = "def total(n):\n    return n * «2|3»\n\ndef label(n):\n    return «str(n)|f'{n} EUR'»\n\n\
    def same(n):\n    «return n|return (n)  # as it was»\n«|\ndef tax(n):\n    return n // 5\n\ndef refund(n):\n    return -n\n»";
const PRICE_FINDINGS: &str = "total held, label untested, tax held, refund untested";

fn price_tests() -> String {
    python_tests(&["assert total(1) == 3; label(1)", "assert tax(10) == 2"])
}

fn lacks_python() -> bool {
    lacks_program("python3 -V")
}

#[test]
fn it_names_what_no_check_holds_without_a_model_and_leaves_no_trace() {
    if lacks_python() {
        return;
    }
    let project = changed(&[("price.py", PRICE), ("test_price.py", &price_tests())]);
    std::fs::remove_file(project.home.join("config.toml")).unwrap();
    let state = || project.shell("find . -type f -exec cksum {} + | sort; ls -lAR");
    let (before, run) = (state(), prove(&project, &["--check", UNITTEST]));
    assert_finds(&run, PRICE_FINDINGS);
    let first = json!({"path": "price.py", "symbol": "total", "line": 1, "evidence": "held", "by": UNITTEST, "mutation": "old_body"});
    assert_eq!((run.code, &run.lines()[0]), (0, &first));
    let text = project.reins(&["prove", "--check", UNITTEST]).succeeded();
    assert_has(&text, "○ price.py:4");
    assert!(text.ends_with("\n2 of 4 changed functions are held by no check\n"), "{text}");
    assert_eq!(state(), before);
    assert_eq!(project.reins(&["sessions", "--json"]).succeeded(), "");
    assert_lacks(project.shell("ls ../home/worktrees"), "scratch");
}

#[test]
fn a_base_takes_in_the_branchs_commits_but_not_those_of_the_base() {
    if lacks_python() {
        return;
    }
    let project =
        changed(&[("app/price.py", PRICE), ("app/moved.py", "def moved():\n    return 1\n")]);
    project.write("app/test_price.py", price_tests());
    project.shell(
        "git checkout -qb work; git mv app/moved.py app/elsewhere.py; git add .; git commit -qm work
         git checkout -q main; sed -i.bak 's/return n$/return +n/' app/price.py; rm app/*.bak; git commit -qam later
         git checkout -q work",
    );
    let flags = ["-C", "app", "--check", UNITTEST];
    assert_eq!(prove(&project, &flags).succeeded(), "");
    assert_finds(&prove(&project, &[&flags[..], &["--base", "main"]].concat()), PRICE_FINDINGS);
    let run = prove(&project, &[&flags[..], &["--base", "nowhere"]].concat());
    assert_eq!(run.code, 2);
    assert_has(run.stderr, "nowhere");
}

#[test]
fn the_checks_must_be_set_and_must_pass_first() {
    let project = changed(&[("a.sh", "a() { echo «1|2»; }\n")]);
    let run = prove(&project, &[]);
    assert_eq!(run.code, 2);
    assert_has(run.stderr, "no check is set");
    project.configure("checks = ['true', 'echo It broke; false']");
    let run = prove(&project, &[]);
    assert_finds(&run, "a unknown");
    assert_eq!(run.code, 3);
    assert_has(run.stderr, "It broke\n");
}

#[test]
fn new_functions_are_tried_together_and_told_apart_by_what_the_failure_names() {
    if lacks_python() {
        return;
    }
    let function = |n| format!("def old{n}():\n    return «0|1»\n«|def new{n}():\n    return 1\n»");
    let calls: Vec<_> = (0..6).map(|n| format!("new{n}()")).collect();
    let tests = python_tests(&calls.iter().map(String::as_str).collect::<Vec<_>>());
    let project = changed(&[
        ("price.py", &(0..10).map(function).collect::<String>()),
        ("test_price.py", &tests),
    ]);
    let run = prove(&project, &["--check", UNITTEST]);
    let held = run.lines().iter().filter(|row| row["evidence"] == "held").count();
    // The baseline, each old body, the new functions, and those of them that no test has named.
    assert_eq!((run.lines().len(), held, runs(&run)), (20, 6, 13), "{}", run.stdout);
}

const FORMAT: &str = "def write(n):\n    return n * «2|3»\ndef read(n):\n    return n // «2|3»\n";

#[test]
fn changes_that_pass_together_but_fail_apart_are_held() {
    if lacks_python() {
        return;
    }
    let tests = python_tests(&["assert read(write(6)) == 6"]);
    for others in [0, 6] {
        let spare = (0..others).map(|n| format!("def spare{n}():\n    return «0|1»\n"));
        let code = FORMAT.to_owned() + &spare.collect::<String>();
        let project = changed(&[("price.py", &code), ("test_price.py", &tests)]);
        let untested: String = (0..others).map(|n| format!(", spare{n} untested")).collect();
        assert_finds(
            &prove(&project, &["--check", UNITTEST]),
            &format!("write held, read held{untested}"),
        );
    }
}

#[test]
fn a_change_that_fails_only_beside_all_the_others_is_held() {
    let function = |n| format!("f{n}() {{ echo «0|1»; }}\n");
    let project = changed(&[("a.sh", &(0..8).map(function).collect::<String>())]);
    let all = "$(f0)$(f1)$(f2)$(f3)$(f4)$(f5)$(f6)$(f7)";
    let check =
        format!(". ./a.sh; test {all} != 01111111 || {{ echo '--- FAIL: T (0.00s)'; false; }}");
    let others: String = (1..8).map(|n| format!(", f{n} untested")).collect();
    assert_finds(&prove(&project, &["--check", &check]), &format!("f0 held{others}"));
}

#[test]
fn a_refactoring_hides_no_change_that_fails_alone() {
    let Some(sysroot) = rust_sysroot() else { return };
    let code = "pub struct Cart { «items|count»: u32 }
pub fn size(cart: Cart) -> u32 { cart.«items|count» }
pub fn write(n: u32) -> u32 { n * «2|3» }
pub fn read(n: u32) -> u32 { n / «2|3» }
#[test]\nfn one() { assert_eq!(read(write(6)), 6) }";
    let mut project = changed(&[("lib.rs", code)]);
    project.run_timeout *= 3;
    let check = format!("{sysroot}/bin/rustc --test lib.rs -o tests && ./tests");
    let run = prove(&project, &["--grant", &sysroot, "--check", &check]);
    assert_finds(&run, "size untested, write held, read held");
}

#[test]
fn a_flaky_check_holds_only_what_it_keeps_failing_on() {
    // The check counts its runs, of which the first is the baseline, and fails some whatever the code is.
    for (failing, expected) in [
        ("2", "label unknown, total held"),
        ("*[02468]", "label unknown, total held"),
        ("[2-3]", "label unknown, total held"),
        ("[2-3]|6", "label unknown, total held"),
        ("[2-9]|??", "label unknown, total unknown"),
    ] {
        let project = changed(&[("a.sh", "label() { echo «a|b»; }\ntotal() { echo «2|3»; }\n")]);
        project.write("tests/total.sh", ". ./a.sh; label; test $(total) = 3");
        let check = format!(
            "echo >> runs; case $(grep -c '' runs) in {failing}) false;; *) sh tests/total.sh;; esac \
             || {{ echo '--- FAIL: TestAll (0.00s)'; false; }}"
        );
        let run = prove(&project, &["--check", &check]);
        assert_finds(&run, expected);
        assert_has(&run.stdout, "is flaky");
    }
}

#[test]
fn a_failure_that_is_caught_or_that_comes_of_a_lost_name_holds_nothing() {
    if lacks_python() {
        return;
    }
    let code = "import traceback\n«import math|»\ndef floor(n):\n    return «math.floor(n)|int(n)»\n\
        def total():\n    «pass|try:\n        audit()\n    except Exception:\n        traceback.print_exc()\n    return tax()»\n\
        «|def audit():\n    pass\ndef tax():\n    return 1\n»";
    let tests = python_tests(&["assert floor(1.5) == 1", "assert total() == 1"]);
    let project = changed(&[("price.py", code), ("test_price.py", &tests)]);
    let run = prove(&project, &["--check", UNITTEST]);
    assert_finds(&run, "floor unknown, total held, audit untested, tax held");
}

#[test]
fn an_old_signature_that_needs_a_lost_import_holds_nothing() {
    if lacks_python() {
        return;
    }
    let code = "«from typing import List|»\ndef total(n: «List|list»):\n    return 3\n";
    let tests = python_tests(&["assert total([]) == 3"]);
    let project = changed(&[("price.py", code), ("test_price.py", &tests)]);
    assert_finds(&prove(&project, &["--check", UNITTEST]), "total untested");
}

#[test]
fn a_check_that_objects_to_the_text_holds_nothing() {
    if lacks_python() {
        return;
    }
    let project = changed(&[("price.py", PRICE), ("test_price.py", &price_tests())]);
    project.shell("cksum price.py > sum");
    let formatter = "cksum price.py | cmp -s - sum";
    assert_finds(&prove(&project, &["--check", formatter, "--check", UNITTEST]), PRICE_FINDINGS);
    let run = prove(&project, &["--check", &format!("{formatter} && {UNITTEST}")]);
    assert_finds(&run, "total unknown, label unknown, tax unknown, refund unknown");
}

#[test]
fn files_keep_their_encoding_and_a_change_of_the_same_size_is_not_missed() {
    if lacks_python() {
        return;
    }
    let project = Project::with_system_path();
    let saved = |side| {
        let text =
            format!("# coding: latin-1\n# é\n{}", version(PRICE, side)).replace('\n', "\r\n");
        text.chars().map(|letter| letter as u8).collect::<Vec<_>>()
    };
    project.write("my shop/price.py", saved(0));
    project.commit_all();
    project.write("my shop/price.py", saved(1));
    project.write("my shop/test_price.py", price_tests());
    let run = prove(&project, &["--check", &format!("cd 'my shop' && {UNITTEST}")]);
    assert_finds(&run, PRICE_FINDINGS);
}

#[test]
fn a_mutant_that_hangs_is_stopped_and_so_is_a_search_that_takes_too_long() {
    let code = "settle() { «sleep 600|true»; }\nother() { echo «1|2»; }\n";
    let mut project = changed(&[("a.sh", code)]);
    project.run_timeout *= 3;
    let check = ["--check", ". ./a.sh; settle"];
    assert_finds(&prove(&project, &check), "settle held, other untested");
    let run = prove(&project, &[&check[..], &["--max-time", "2s"]].concat());
    assert_eq!((run.code, &run.lines()[0]["reason"]), (5, &json!("the time ran out")));
}

#[test]
fn a_check_that_leaves_the_sandbox_is_never_run() {
    if lacks_sandbox() {
        return;
    }
    let project = changed(&[("a.sh", "a() { echo «1|2»; }\nb() { echo «1|2»; }\n")]);
    project.configure("[commands]\noutside = ['touch']");
    let deploy = format!("touch {}/deployed", project.top().display());
    let run = prove(&project, &["--check", &deploy, "--check", ". ./a.sh; test $(a) = 2"]);
    assert_finds(&run, "a held, b unknown");
    assert_has(&run.stdout, "has effects");
    assert!(!project.has("../deployed"));
}

#[test]
fn in_rust_an_old_body_that_does_not_compile_proves_nothing() {
    let Some(sysroot) = rust_sysroot() else { return };
    let code = "«fn half(n: u32) -> u32 { n / 2 }|»
        pub fn total(n: u32) -> u32 { n * «2|3» }
        pub fn called(n: u32) -> u32 { «half(n)|n >> 1» }
        pub fn uncalled(n: u32) -> u32 { «half(n)|n >> 1» }
        pub fn scaled(n: u32«|, by: u32») -> u32 { «half(n)|n * by» }
        «|pub fn digits() -> impl Iterator<Item = u8> { 0..10 }
        pub const fn spare() -> u8 { 1 }
        #[cfg(test)]
        mod tests {
            #[test]
            fn all() {
                assert_eq!(super::total(1) + super::called(2) + super::scaled(1, 2), 6);
                assert_eq!(super::digits().count(), 10);
            }
        }»";
    let mut project = changed(&[("lib.rs", code)]);
    project.run_timeout *= 3;
    let check = format!("{sysroot}/bin/rustc --test lib.rs -o tests && ./tests");
    assert_finds(
        &prove(&project, &["--grant", &sysroot, "--check", &check]),
        "total held, called unknown, uncalled untested, scaled held, digits held, spare untested",
    );
}

#[test]
fn a_refactoring_whose_old_bodies_build_only_together_is_untested() {
    let Some(sysroot) = rust_sysroot() else { return };
    let code = "pub struct Cart { «items|count»: u32 }
pub fn new() -> Cart { Cart { «items|count»: 1 } }
pub fn size(cart: Cart) -> u32 { cart.«items|count» }
«|#[test]\nfn one() { assert_eq!(size(new()), 1) }»";
    let project = changed(&[("lib.rs", code)]);
    let check = format!("{sysroot}/bin/rustc --test lib.rs -o tests && ./tests");
    let run = prove(&project, &["--grant", &sysroot, "--check", &check]);
    assert_finds(&run, "new untested, size untested");
    // The baseline, each old body, and the whole file.
    assert_eq!(runs(&run), 4);
}

fn rust_sysroot() -> Option<String> {
    let output = std::process::Command::new("rustc").args(["--print", "sysroot"]).output().ok();
    let sysroot = output.and_then(|it| String::from_utf8(it.stdout).ok()).unwrap_or_default();
    (!lacks("rustc", !sysroot.is_empty())).then(|| sysroot.trim().to_owned())
}

/// Each sample has the functions of [`PRICE`], and tests like its own.
fn finds_the_same_with(probe: &str, check: &str, files: &[(&str, &str)]) {
    if !lacks_program(probe) {
        let mut project = changed(files);
        project.run_timeout *= 6;
        assert_finds(&prove(&project, &["--check", check]), PRICE_FINDINGS);
    }
}

#[test]
fn it_works_with_nodes_runner() {
    let code = "export function total(n) { return n * «2|3» }\nexport const label = n => «n|n + 1»\n\
        «|export const tax = n => n / 5\nexport function refund(n) {\n  return -n\n}»\n";
    let tests = "import test from 'node:test'; import { equal } from 'node:assert'; import * as p from './price.mjs'
        test('one', () => { equal(p.total(1), 3); p.label(1) }); test('two', () => equal(p.tax(10), 2))";
    finds_the_same_with(
        "node -v",
        "node --test",
        &[("price.mjs", code), ("price.test.mjs", tests)],
    );
}

#[test]
fn it_works_with_go() {
    let code = "package p\nfunc total(n int) int { return n * «2|3» }\nfunc label(n int) int { return «n|n + 1» }\n\
        «|func tax(n int) int {\n\treturn n / 5\n}\nfunc refund(n int) int { return -n }»\n";
    let tests = "package p\nimport \"testing\"\nfunc TestAll(t *testing.T) { label(1); if total(1)+tax(10) != 5 { t.Fail() } }\n";
    let files = [("go.mod", "module p\n"), ("price.go", code), ("price_test.go", tests)];
    finds_the_same_with("go version", "go test -vet=off", &files);
}

#[test]
fn it_works_with_c_and_a_test_that_prints_nothing() {
    let code = "int total(int n) { return n * «2|3»; }\nint label(int n) { return «n|n + 1»; }\n\
        «|int tax(int n) { return n / 5; }\nint refund(int n) { return -n; }»\n";
    let tests =
        "#include \"price.c\"\nint main(void) { label(1); return total(1) + tax(10) != 5; }\n";
    let check = "cc test.c -o test 2>/dev/null && ./test";
    finds_the_same_with("cc --version", check, &[("price.c", code), ("test.c", tests)]);
    if !lacks_program("cc --version") {
        let project =
            changed(&[("a.c", "«#define ONE 1|»\nint main(void) { return «ONE - 1|0»; }\n")]);
        assert_finds(
            &prove(&project, &["--check", "cc a.c 2>/dev/null && ./a.out"]),
            "main unknown",
        );
    }
}

const SHELL: &str = "total() {\n  echo «2|3»\n}\n\nlabel() {\n  echo «a|b»\n}\n";
const SHELL_CHECK: &str = "for test in tests/*.sh; do bash $test || exit; done";

/// The workbench, after a turn in which the agent has changed two files in the same way.
fn after_a_turn(project: &Project, check: &str) -> Terminal {
    project.write("tests/total.sh", ". ./a.sh; test $(total) -ge 3");
    ["a.sh", "b.sh"].iter().for_each(|path| drop(project.write(path, version(SHELL, 0))));
    let work = bash("sed -i.bak 's/echo 2/echo 3/; s/echo a/echo b/' a.sh b.sh; rm *.bak");
    let terminal = project.open(&["--check", check], [work, say("Changed them.")]);
    terminal.send("Change them");
    terminal.expect("Changed them.");
    terminal.expect("✓ verified");
    terminal
}

#[test]
fn the_workbench_marks_the_outline_and_asks_for_the_missing_tests() {
    let project = Project::new();
    let terminal = after_a_turn(&project, SHELL_CHECK);
    terminal.send("/changes");
    terminal.expect("● ~ function total");
    terminal.expect("○ ~ function label");
    terminal.expect("3 of 4 changed functions are held by no check");
    terminal.press("g");
    terminal.expect("without the change to label");
    terminal.press("g");
    terminal.expect("b.sh · function total");

    let test = write("tests/label.sh", ". ./a.sh; test $(label) = b");
    project.model.play([test, say("Added one.")]);
    terminal.press("T");
    terminal.expect("2 of 4 changed functions are held by no check");
    let request = project.model.last().texts("user").concat();
    assert_has(&request, "- label (a.sh:5)\n- total (b.sh:1)\n");
    assert_lacks(&request, "total (a.sh");

    project.write("b.sh", version(SHELL, 1) + "# by the user\n");
    terminal.expect("2 of 2 changed functions are held by a check");
    terminal.expect_gone("○ ~");
}

#[test]
fn a_check_that_needs_a_large_ignored_file_gets_it() {
    if lacks_python() {
        return;
    }
    let project = changed(&[("a.py", "def a():\n    return «1|2»\n"), (".gitignore", "large\n")]);
    project.write("large", vec![b'x'; 2_000_000]);
    let check = "test -f large && python3 -Bc 'import a; assert a.a() == 2'";
    assert_finds(&prove(&project, &["--check", check]), "a held");
}

#[test]
fn the_search_gives_way_to_the_next_turn_and_to_quitting() {
    let project = Project::new();
    // Only a worktree lacks this large ignored file, so only the search waits.
    project.write(".gitignore", "large\n");
    project.write("large", vec![b'x'; 2_000_000]);
    project.commit_all();
    let mut terminal = after_a_turn(&project, "test -f large || sleep 6001");
    let sleepers = || project.shell("ps -eo args | grep -c '^sleep 6001' || true");
    terminal.send("/changes");
    terminal.expect("… ~ function total");
    eventually("the search runs the check", || sleepers() == "1\n");
    terminal.press(key::ESC);
    terminal.expect_gone("y keep");

    let latch = Latch::default();
    project.model.play([say("An answer.").held_by(&latch)]);
    terminal.send("A question");
    eventually("the search has stopped", || sleepers() == "0\n");
    latch.open();
    eventually("the search goes on", || sleepers() == "1\n");
    terminal.quit();
    eventually("the search has ended", || sleepers() == "0\n");
}

#[test]
fn the_report_loses_its_marks_with_an_edit_and_keeps_them_through_a_resume() {
    let project = Project::new();
    let mut terminal = after_a_turn(&project, SHELL_CHECK);
    terminal.expect("enter read 3 untested");
    eventually("the search has ended", || {
        std::fs::read_to_string(project.journal()).unwrap().contains(r#""type":"proved""#)
    });
    project.write("b.sh", version(SHELL, 1) + "# by the user\n");
    assert_has(terminal.expect("enter read 1 untested"), "2 unknown");
    terminal.quit();

    let terminal = project.open(&["-c"], []);
    terminal.expect("enter read 1 untested");
    project.write("b.sh", version(SHELL, 1));
    terminal.expect("enter read 3 untested");
    project.write("tests/total.sh", "true");
    assert_lacks(terminal.expect("4 unknown"), "untested");
}

#[test]
fn quitting_while_the_worktree_is_made_leaves_no_part_of_it() {
    let project = Project::new();
    project.write(".gitignore", "node_modules\n");
    project.write("a.sh", version(SHELL, 0));
    project.commit_all();
    project.write("a.sh", version(SHELL, 1));
    (0..4_000)
        .for_each(|n| drop(project.write(&format!("node_modules/{}/{n}", n % 50), n.to_string())));
    let mut terminal = project.open(&["--check", "sleep 600"], []);
    let has_tree = || project.home.join("worktrees").read_dir().is_ok_and(|it| it.count() > 0);
    terminal.send("/prove HEAD");
    eventually("the copy has begun", has_tree);
    terminal.quit();
    eventually("the copy is gone", || !has_tree());
}

#[test]
fn switched_off_it_runs_only_on_request() {
    let project = Project::new();
    project.configure("prove.background = false");
    let terminal = after_a_turn(&project, SHELL_CHECK);
    terminal.send("/changes");
    assert_lacks(terminal.expect("~ function label"), "changed function");
    terminal.press(key::ESC);
    terminal.expect_gone("y keep");
    terminal.send("/prove");
    terminal.expect("○ b.sh:5");
}

#[test]
fn a_plans_check_that_needs_a_resource_is_never_run_on_a_guess() {
    let project = Project::new();
    let check = ". ./a.sh; test $(total) = 3";
    let task = json!({"id": "a", "title": "Add a total", "files": ["a.sh"], "checks": [check], "resources": ["db"]});
    let plan = call("propose_plan", json!({"goal": "Add a total", "tasks": [task]}));
    let terminal = project
        .open(&["Plan it"], [plan, write("a.sh", "total() { echo 3; }\n"), say("Added it.")]);
    terminal.expect("y approve");
    terminal.press("y");
    terminal.expect("✓ verified");
    terminal.send("/changes");
    terminal.expect("? + function total");
    terminal.expect("1 unknown · total: `. ./a.sh");
}

#[test]
fn a_product_file_that_is_named_like_a_test_is_tried() {
    if lacks_python() {
        return;
    }
    let function = |name: &str| format!("def {name}():\n    return «1|2»\n");
    let project = changed(&[
        ("price.py", "from spec import size\nfrom test_mode import mode\n"),
        ("spec.py", &function("size")),
        ("test_mode.py", &function("mode")),
        ("test_helper.py", &function("helper")),
        ("test_price.py", &python_tests(&["import test_helper; assert size() == 2"])),
        ("lib.rs", "#[cfg(test)]\nmod test_utils;\n"),
        ("test_utils.rs", "fn helper() { «1|2»; }\n"),
    ]);
    assert_finds(&prove(&project, &["--check", UNITTEST]), "size held, mode untested");
}
