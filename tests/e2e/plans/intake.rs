//! What Reins makes of a plan before anybody answers it.

use super::{propose, sample, web_feature};
use crate::support::*;

fn warnings(project: &Project, plan: &Value) -> Vec<String> {
    let run = project.run(&["--mode", "plan"], [propose(plan)]);
    serde_json::from_value(run.events("plan")[0]["warnings"].clone()).unwrap()
}

#[test]
fn layers_appear_as_their_arguments_stream() {
    let (project, plan) = web_feature();
    let (whole, latch) = (plan.to_string(), Latch::default());
    let begun =
        call("propose_plan", json!(whole[..whole.find("matches?").unwrap()])).held_by(&latch);
    let terminal = project.open(&["go"], [begun]);
    let screen = terminal.expect("protected?");
    ["being written", "passphrase  Hash?", "4 Files   …"]
        .iter()
        .for_each(|part| assert_has(&screen, part));
    assert_lacks(&screen, "y approve");
    latch.open();
    assert_has(terminal.expect("Done."), "[Session]");
}

#[test]
fn each_warning_comes_from_the_workspace_and_not_from_the_model() {
    let project = Project::new();
    ["clean", "edited", "staged", "old", "there", "web/package.json", "空 白.txt"]
        .iter()
        .for_each(|path| _ = project.write(path, "x"));
    project.commit_all();
    project.shell("echo >> edited; echo >> staged; git add staged; echo >> '空 白.txt'; touch untracked; echo >> old; git checkout -q old");
    let index = project.bytes(".git/index");
    let file = |change: &str, path: &str| json!({"path": path, "change": change});
    let plan = json!({"goal": "g", "tasks": [
        {"id": "a", "title": "t", "checks": ["true"], "files": [
            file("modified", "./clean"), file("modified", "absent"), file("added", "there"), file("removed", "old"),
            file("added", "db/migrations/1.sql"), file("added", &format!("{}/.github/workflows/ci.yml", project.root.display())), file("added", "new"),
            ".reins/config.toml", "edited", "staged", "*.txt", "web/**", "../beside"]},
        {"id": "b", "title": "t", "files": [file("modified", "new")]},
    ]});
    assert_eq!(
        warnings(&project, &plan),
        [
            "does not exist: absent",
            "already exists: there",
            "deletes: old",
            "outside the workspace: ../beside",
            "protected: .reins/config.toml",
            "has uncommitted edits: edited, staged, 空 白.txt",
            "migration: db/migrations/1.sql",
            "may add dependencies: web/package.json",
            "changes CI: .github/workflows/ci.yml",
            "no check for task: b",
            "checks cannot tell if done: a",
        ]
    );
    assert_eq!(project.bytes(".git/index"), index);

    let (project, plan) = sample("one-line-fix");
    project.commit_all();
    assert_eq!(warnings(&project, &plan), [""; 0]);
}

#[test]
fn uncommitted_edits_are_found_in_one_folder_of_a_repository() {
    let project = Project::new();
    project.write("part/a", "x");
    project.commit_all();
    project.write("part/a", "y");
    let plan = json!({"goal": "g", "checks": ["make"], "tasks": [{"id": "a", "title": "t", "files": ["a"]}]});
    let run = project.run(&["-C", "part", "--mode", "plan"], [propose(&plan)]);
    assert_eq!(run.events("plan")[0]["warnings"], json!(["has uncommitted edits: a"]));
}

#[test]
fn a_broken_or_wordy_plan_goes_back_with_exact_reasons() {
    let task = |id: &str, after: &str| json!({"id": id, "title": "t", "after": [after]});
    let nodes: Vec<_> = (0..501).map(|id| json!({"id": id})).collect();
    let cases = [
        (
            json!({"tasks": [task("z", "a"), task("a", "b"), task("b", "a")]}),
            "cycle: a after b after a",
        ),
        (json!({"tasks": [task("a", "a")]}), "cycle: a after a"),
        (
            json!({"tasks": [{"id": "store", "title": "t"}, task("b", "stor")]}),
            "\"stor\", which is not a task (is it \"store\"?)",
        ),
        (
            json!({"flow": {"nodes": ["a"], "edges": [{"from": "a", "to": "b"}]}}),
            "names \"b\", which is not a node",
        ),
        (json!({"flow": {"nodes": ["a", "a"]}}), "two nodes have the id \"a\""),
        (
            json!({"flow": {"nodes": [{"id": "a", "label": "word ".repeat(40)}]}}),
            "200 characters, where 80 is the limit",
        ),
        (json!({"flow": {"nodes": nodes}}), "501 nodes, where 500 is the limit"),
        (
            json!({"decisions": [{"question": "q", "options": ["a"], "recommended": 1}]}),
            "count from 0",
        ),
        (
            json!({"ui": [{"title": "t", "change": "painted"}]}),
            "ui[0].change: unknown variant `painted`",
        ),
    ];
    let replies = cases.clone().map(|(mut plan, _)| {
        plan["goal"] = json!("g");
        propose(&plan)
    });
    let run = Project::new().run(&[], replies);
    cases
        .iter()
        .enumerate()
        .for_each(|(index, (_, reason))| assert_has(run.output(index, false), reason));
    assert!(run.events("plan").is_empty());
}

#[test]
fn harmless_slips_give_the_same_plan() {
    let clean = json!({
        "goal": "g",
        "data_model": {"entities": [{"name": "Link", "change": "added", "fields": [{"name": "id", "type": "Id"}]}], "relations": [{"from": "Link", "to": "Link"}]},
        "ui": [{"title": "t", "sketch": "a\nb"}],
        "flow": {"nodes": [{"id": "1", "label": "start"}, {"id": "End", "change": "removed"}], "edges": [{"from": "1", "to": "End"}]},
        "decisions": [{"question": "q", "options": ["a", "b"], "recommended": 1}, {"question": "r", "options": ["a", "b"], "recommended": 1}, {"question": "s", "options": ["1", "3"], "recommended": 0}],
        "tasks": [{"id": "a", "title": "t", "difficulty": {"easy": 1}, "resources": ["db"]}, {"id": "b", "title": "t", "after": ["a"], "files": [{"path": "x", "change": "modified"}]}],
        "checks": ["[ -d . ]"],
    });
    let sloppy = json!({"plan": json!({
        "Goal": "g",
        "dataModel": {"entities": {"name": "Link", "change": "New", "fields": ["id: Id"]}, "relations": [{"source": "link", "target": "LINK"}]},
        "UI": r#"[{"title": "t", "change": "unchanged", "sketch": ["a", "b"]}]"#,
        "flow": {"nodes": [{"id": 1, "label": "start"}, {"id": "End", "change": "DELETE"}], "edges": [{"from": "start", "to": "end"}]},
        "decisions": [{"question": "q", "options": ["a", "b"], "recommended": "b"}, {"question": "r", "options": ["a", "b"], "recommended": "1"}, {"question": "s", "options": ["1", "3"], "recommended": "1"}],
        "tasks": [{"id": "a", "title": "t", "after": "", "difficulty": {"easy": 1}, "resources": "db"}, {"id": "b", "title": "t", "depends_on": "A", "files": [{"path": "./x", "change": "Modify", "why": null}]}],
        "checks": "[ -d . ]",
    }).to_string()});
    let [clean, sloppy] = [clean, sloppy]
        .map(|plan| Project::new().run(&["--mode", "plan"], [propose(&plan)]).events("plan"));
    assert_eq!(clean, sloppy);
    assert_eq!(clean[0]["plan"]["tasks"][0]["resources"], json!(["db"]));
}

#[test]
fn a_task_whose_checks_pass_without_it_is_warned_of() {
    let cases = [
        (&["true"][..], true),
        (&["echo ok && exit 0"], true),
        (&["test -f README.md", "test -s README.md"], true),
        (&["make test"], true),
        (&["make all"], true),
        (&["test -f cart.py"], false),
        (&["test -s empty"], false),
        (&["test ! -f README.md"], false),
        (&["! test -f README.md"], false),
        (&["cd . && make cart"], false),
        (&["make test", "grep -q Cart README.md"], false),
        (&["pytest cart.py"], false),
    ];
    for (checks, is_blind) in cases {
        let project = Project::new();
        project.write("README.md", "x");
        project.write("empty", "");
        let plan = json!({"goal": "g", "checks": ["make all", "pytest cart.py"], "tasks": [
            {"id": "a", "title": "t", "files": ["cart.py"], "checks": checks},
            {"id": "b", "title": "t", "files": ["tests/test_b.py"], "checks": ["make test"]},
        ]});
        let expected = Vec::from_iter(is_blind.then_some("checks cannot tell if done: a"));
        assert_eq!(warnings(&project, &plan), expected, "{checks:?}");
    }
}
