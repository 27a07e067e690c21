//! What a node is sent, what comes back, and how that is judged.

use super::*;
use crate::agents::{opening, worktrees};
use crate::timeline::attempts::{CHECK, MEASURE, slow_program, three_ways};

#[test]
fn tasks_and_their_checks_run_on_the_node_and_one_undo_takes_their_work_back() {
    let project = with_box("");
    project.write("名 前.txt", b"caf\xe9\r\n");
    project.shell("printf '#!/bin/sh\\necho ran\\n' > tool; chmod +x tool; ln -s list.txt link; truncate -s 17M large");
    let look = "./tool; head -1 link; cat staged.txt untracked.txt; wc -c < large; cksum 名*; git status --short";
    let first = [
        read(project.root.join("list.txt").to_str().unwrap()),
        edit("list.txt", "two", "2"),
        bash(look),
        bash("rm untracked.txt"),
    ];
    project.model.play_for(&sign("first"), first);
    project
        .model
        .play_for(&sign("second"), [bash("echo $NODE > where; head -2 list.txt >> where")]);
    let tasks = [
        task("first", &["list.txt", "untracked.txt"], json!({"checks": ["grep -q 2 list.txt"]})),
        task("second", &["where"], json!({"after": ["first"], "checks": ["grep -q yes where"]})),
    ];
    let run = carry_out(&project, &ON_BOX, &tasks, &[]);

    run.assert_ends("verified", 0);
    assert_eq!(
        story(&run),
        "first queued, first running, first accepted, second queued, second running, second accepted"
    );
    assert_eq!(hosts(&run), [project.shell("hostname").trim(); 2]);
    let seen = format!(
        "ran\none\nstaged\nunstaged\nuntracked\n17825792\n{} M list.txt\n",
        project.shell("cksum 名*")
    );
    assert_has(&outputs(&project, "first")[2], seen.trim_end());
    assert_eq!((&*project.text("where"), project.has("untracked.txt")), ("yes\none\n2\n", false));
    assert_eq!(worktrees(&project), 0);
    expect_no_job(&project);

    project.reins(&["undo"]).succeeded();
    assert!(
        project.text("list.txt").contains("two")
            && project.has("untracked.txt")
            && !project.has("where")
    );
}

#[test]
fn setup_runs_once_for_each_node_until_what_it_installs_from_changes() {
    let project = with_box("[worktree]\nsetup = 'mkdir -p deps; cat package.json >> deps/runs'");
    project.write(".gitignore", "deps\nnode_modules\n");
    project.write("node_modules/for-this-machine", "");
    for (manifest, runs) in [("1\n", "1\n"), ("1\n", "1\n"), ("2\n", "1\n2\n")] {
        project.write("package.json", manifest);
        let copying = |id: &str| {
            let _ = std::fs::remove_file(project.root.join(id));
            project.model.play_for(
                &sign(id),
                [bash(&format!("test ! -e node_modules && cp deps/runs {id}"))],
            );
            task(id, &[id], json!({}))
        };
        carry_out(&project, &ON_BOX, &["a", "b"].map(copying), &[]).assert_ends("unverified", 0);
        assert_eq!([project.text("a"), project.text("b")], [runs; 2]);
    }
    assert!(!project.has("deps"));
}

#[test]
fn undeclared_work_is_refused_and_a_conflict_with_the_user_is_resolved_on_the_node() {
    let project = with_box("");
    let users_edit = project.writer("list.txt", "one\ntwo, by the user\n");
    let steps = [
        bash("printf 'one\\ntwo\\nby the task\\n' > list.txt; echo x > stray").after(users_edit),
        say("Done."),
        bash("rm stray"),
        say("Done."),
        bash("cat list.txt; printf 'one\\ntwo, by the user\\nby the task\\n' > list.txt"),
    ];
    project.model.play_for(&sign("a"), steps);
    let run = carry_out(&project, &ON_BOX, &[task("a", &["list.txt"], json!({}))], &[]);
    assert_has(run.notices(), "undeclared");
    assert_has(&outputs(&project, "a")[2], "<<<<<<<");
    assert_eq!(
        (&*project.text("list.txt"), project.has("stray")),
        ("one\ntwo, by the user\nby the task\n", false)
    );
}

#[test]
fn a_failed_tasks_work_is_kept_here_whole_and_goes_back_with_the_users_fix() {
    let project = with_box("");
    project.model.play_for(&sign("a"), [bash("echo draft > a; truncate -s 17M weights")]);
    let run = carry_out(
        &project,
        &ON_BOX,
        &[task("a", &["a", "weights"], json!({"checks": ["grep -q fixed a"]}))],
        &[],
    );
    run.assert_ends("failed", 3);
    let kept = report(&run, "a")["kept"].as_str().unwrap().to_owned();
    assert_eq!(
        project.shell(&format!("cd {kept}; cat a; wc -c < weights; rm weights; echo fixed > a")),
        "draft\n17825792\n"
    );

    let run = project.reins(&["run", "--json", "--resume", "last"]);
    run.assert_ends("verified", 0);
    assert_eq!((hosts(&run).len(), &*project.text("a"), worktrees(&project)), (1, "fixed\n", 0));
}

#[test]
fn resources_choose_the_runner_for_a_task_and_for_its_checks_on_the_merged_work() {
    let project = with_box("resources = ['GPU']");
    project.write(".gitignore", "*.o\n");
    let needs_node = json!({"resources": ["gpu"], "checks": ["test $NODE = yes && cp train built.o", "test -f built.o"]});
    let tasks = [
        simple(&project, "train", needs_node),
        simple(&project, "docs", json!({"checks": ["test -z $NODE && test -f docs"]})),
    ];
    let run = carry_out(&project, &[], &tasks, &[]);
    run.assert_ends("verified", 0);
    assert_has(run.events("plan")[0]["warnings"].to_string(), "It sends train to the runner box.");
    assert_eq!((hosts(&run).len(), jobs(&project).len()), (1, 2));
}

#[test]
fn attempts_run_in_a_job_each_and_are_all_measured_in_one() {
    let project = slow_program();
    add_box(&project, "");
    three_ways(&project);
    project.write("bench.sh", "test $NODE = yes && sh -x sum.sh 100 2>&1 | wc -l\n");
    let ways = ["--way", "add in pairs", "--way", "use a formula", "--way", "return a constant"];
    let run = project.run(&[&CHECK[..], &MEASURE, &ways, &ON_BOX].concat(), []);
    run.assert_ends("verified", 0);
    let rows: Value = run
        .events("attempt")
        .iter()
        .map(|it| json!([it["best"], it["figure"], it["before"]]))
        .collect();
    assert_eq!(rows, json!([[false, 54.0, 104.0], [true, 3.0, 104.0], [false, null, null]]));
    assert_eq!((jobs(&project).len(), project.has("debug.txt")), (4, false));
}

#[test]
fn the_budget_counts_a_nodes_task_which_can_then_go_on() {
    let project = with_box("[models.'test/coder']\nprices = { input = 1000.0, output = 0.0 }");
    let tasks = [simple(&project, "a", json!({}))];
    carry_out(&project, &[&ON_BOX[..], &["--max-cost", "0.01"]].concat(), &tasks, &[])
        .assert_ends("limit", 5);
    expect_no_job(&project);
    let run = project.reins(&["run", "--json", "--resume", "last"]);
    assert_eq!((&*story(&run), &*project.text("a")), ("a queued, a running, a accepted", "a"));
}

#[test]
fn a_worktree_gets_its_own_dependencies_after_another_job_has_changed_the_mirror() {
    let project = with_box("[worktree]\nsetup = 'mkdir -p deps; cp package.json deps/installed'");
    let (has_begun, is_changed) = (Latch::default(), Latch::default());
    project.write(".gitignore", "deps\n");
    project.write("package.json", "1\n");
    // The failed check is tried again in a new worktree, without the work.
    let check = "cmp package.json deps/installed && test ! -e slow";
    let steps = [
        write("slow", "").after(opening(&has_begun)),
        say("Done.").held_by(&is_changed),
        bash("rm slow; touch other"),
    ];
    project.model.play_for(&sign("slow"), steps);
    project.model.play_for(&sign("bump"), [bash("echo 2 > package.json").held_by(&has_begun)]);
    project
        .model
        .play_for(&sign("next"), [bash("cp deps/installed next").after(opening(&is_changed))]);
    let tasks = [
        task("slow", &["slow", "other"], json!({"checks": [check]})),
        task("bump", &["package.json"], json!({})),
        task("next", &["next"], json!({"after": ["bump"]})),
    ];
    let run = carry_out(&project, &ON_BOX, &tasks, &[]);
    assert_lacks(run.notices(), "before the work");
    let setups = run.events("setup").iter().filter(|event| event["agent"] == "slow").count();
    assert!(setups > 0 && project.has("other") && project.text("next") == "2\n", "{}", run.stdout);
}

#[test]
fn a_node_starts_afresh_after_a_week() {
    let project = with_box("[worktree]\nsetup = 'true'");
    for (id, age, setups) in
        [("a", "", 1), ("b", "", 0), ("c", "touch -t 202001010000 ../node/*/since", 1)]
    {
        project.shell(age);
        let run = carry_out(&project, &ON_BOX, &[simple(&project, id, json!({}))], &[]);
        assert_eq!((run.events("setup").len(), project.has(id)), (setups, true));
    }
}

#[test]
fn a_hook_that_only_this_machine_has_sees_and_changes_the_tasks_files() {
    let project =
        with_box("[[hooks]]\non = 'after_tool'\ntools = ['write']\ncommand = 'sh ~/format.sh'");
    let script = project.write("../home/format.sh", "test -z $NODE && echo formatted >> a\n");
    project.model.play_for(&sign("a"), [write("a", "raw\n"), bash("cat a")]);
    carry_out(
        &project,
        &[&ON_BOX[..], &["--grant", script.to_str().unwrap()]].concat(),
        &[task("a", &["a"], json!({}))],
        &[],
    );
    assert_has(&outputs(&project, "a")[1], "raw\nformatted");
    assert_eq!(project.text("a"), "raw\nformatted\n");
}
