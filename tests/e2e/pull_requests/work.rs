//! What goes into the commits, and what is never pushed with nobody looking.

use super::github::{GitHub, lacks_gh};
use super::{clone_of, on_remote, tax, wording};
use crate::support::*;

const ELSEWHERE: &str = "https://bitbucket.org/acme/shop.git";

fn refusal(run: &Run) -> String {
    assert_eq!(run.code, 1);
    run.events("error")[0]["message"].as_str().unwrap().to_owned()
}

#[test]
fn the_users_edits_stay_out_also_in_the_same_file_and_in_a_second_push() {
    let project = clone_of(ELSEWHERE);
    project.shell("sed -i s/one/mine/ notes.txt; echo staged > staged.txt; git add staged.txt");
    project.model.summarise_as([wording("first"), wording("second")]);
    project
        .run(&["--pr"], [bash("sed -i s/two/three/ notes.txt; mv tax.py '税 率.py'")])
        .assert_ends("unverified", 0);
    assert_eq!(on_remote(&project, "show fix/tax:notes.txt"), "one\n\n\n\n\nthree\n");
    assert_eq!(on_remote(&project, "ls-tree -z --name-only fix/tax"), "notes.txt\0税 率.py\0");

    project
        .run(&["--pr", "--resume", "last"], [bash("sed -i s/three/four/ notes.txt")])
        .assert_ends("unverified", 0);
    assert_eq!(on_remote(&project, "show fix/tax:notes.txt"), "one\n\n\n\n\nfour\n");
    assert_eq!(project.shell("git status -s"), " M notes.txt\nA  staged.txt\n");

    let run = project.run(&["--pr", "--resume", "last"], [bash("sed -i s/mine/ours/ notes.txt")]);
    assert_has(refusal(&run), "uncommitted work of yours is in the same lines: notes.txt");
    assert_eq!(on_remote(&project, "log --format=%s main..fix/tax"), "second\nfirst\n");
}

#[test]
fn the_users_own_commits_and_a_change_to_ci_wait_for_a_yes() {
    let project = clone_of(ELSEWHERE);
    project.shell("git commit -q --allow-empty -m 'Not ready'");
    let message = refusal(&project.run(&["--pr"], [write("a.txt", "a")]));
    assert_has(&message, "would go along: `Not ready`");

    project.write("mine.txt", "private");
    project.shell("git config filter.strip.clean cat; git config filter.unused.clean cat; echo '*.py filter=strip' > .git/info/attributes");
    let script = "mkdir -p .github/workflows; echo x > .github/workflows/ci.yml; git add .; git commit -qm 'By the agent' -m '[skip ci]'";
    let message = refusal(&project.run(&["--pr"], [bash(script)]));
    assert_has(&message, "hold changes that are not the agent's: a.txt, mine.txt.");
    assert_has(&message, "would keep CI from running");
    assert!(message.ends_with("on work that nobody has read: strip"), "{message}");
    assert_has(&message, "what CI runs, with the repository's secrets: .github/workflows/ci.yml");
    assert_eq!(on_remote(&project, "branch"), "* main\n");

    project.reins(&["pr", "--yes"]).succeeded();
    assert_eq!(
        on_remote(&project, "log --format=%s main..by-the-agent"),
        "By the agent\nNot ready\n"
    );
}

#[test]
fn hooks_judge_unseen_work_from_inside_the_sandbox() {
    if lacks_sandbox() {
        return;
    }
    let project = clone_of(ELSEWHERE);
    project.shell("cd .git/hooks; printf '#!/bin/sh\\nsh lint.sh' | tee pre-commit > pre-push; chmod +x pre-*");
    project.shell("cd .git/hooks; printf '#!/bin/sh\\necho >> $1; echo Signed >> $1' > commit-msg; chmod +x commit-msg");
    let outside = project.home.join("outside");
    let script = format!("touch {}; ! git diff --cached | grep '^+BAD'", outside.display());
    project.model.summarise_as([wording("first"), wording("second")]);
    let run = project.run(&["--pr"], [write("lint.sh", &script), write("a.txt", "BAD\n")]);
    assert_has(refusal(&run), "the hooks of git commit, in the sandbox failed");

    project
        .run(&["--pr", "--resume", "last"], [write("a.txt", "good\n")])
        .assert_ends("unverified", 0);
    assert_eq!(on_remote(&project, "show fix/tax:a.txt"), "good\n");
    assert_eq!(on_remote(&project, "log -1 --format=%B fix/tax"), "second\n\nSigned\n\n");
    assert!(!outside.exists());
}

#[test]
fn work_that_changed_after_its_verdict_is_judged_again() {
    let project = clone_of(ELSEWHERE);
    project.run(&["--check", "test -f notes.txt"], [tax()]).assert_ends("verified", 0);
    project.shell("rm notes.txt");
    let run = project.reins(&["pr", "--json"]);
    assert_eq!(run.events("check")[0]["ok"], false);
    assert_ne!(run.result()["status"], "verified");
    assert_eq!(on_remote(&project, "branch"), "* main\n");
}

#[test]
fn each_task_of_a_plan_is_a_commit_and_the_description_has_its_diagram() {
    if lacks_gh() {
        return;
    }
    let (github, project) = GitHub::with_clone();
    let task = |id: &str, after: &[&str]| {
        json!({"id": id, "title": format!("Task {id}"), "brief": format!("brief-{id}"), "after": after,
               "files": [{"path": "notes.txt", "change": "modified"}]})
    };
    let plan = json!({
        "goal": "Number the notes", "tasks": [task("a", &[]), task("b", &["a"])], "checks": ["grep -q 2 notes.txt"],
        "flow": {"nodes": [{"id": "read"}, {"id": "count"}], "edges": [{"from": "read", "to": "count"}]},
        "decisions": [{"question": "Which digits?", "options": ["arabic", "roman"], "recommended": 0}],
    });
    project.model.play_for("brief-a", [bash("sed -i s/one/1/ notes.txt")]);
    project.model.play_for("brief-b", [bash("sed -i s/two/2/ notes.txt")]);
    project.model.summarise_as([say("=== Commit 2\nshop: two")]);
    project.run(&["--pr"], [call("propose_plan", plan)]).assert_ends("verified", 0);

    assert_eq!(
        on_remote(&project, "log --format=%s main..number-the-notes"),
        "shop: two\nTask a\n"
    );
    assert_eq!(on_remote(&project, "show number-the-notes~:notes.txt"), "1\n\n\n\n\ntwo\n");
    for part in
        ["```mermaid\nflowchart TD", "n0 --> n1", "Which digits? → **arabic**, rather than roman"]
    {
        assert_has(github.description(), part);
    }

    // The description names the plan's check, so that holds for later work too.
    let run = project.run(&["--pr", "--resume", "last"], [bash("sed -i s/2/3/ notes.txt")]);
    run.assert_ends("failed", 3);
}

#[test]
fn the_agents_own_commit_is_pushed_but_a_turn_without_work_pushes_nothing() {
    let project = clone_of(ELSEWHERE);
    project.shell("git checkout -qb experiment; git commit -q --allow-empty -m Private");
    assert_has(project.run(&["--pr"], []).notices(), "There is no work");
    assert_eq!(on_remote(&project, "branch"), "* main\n");

    project.shell("git checkout -q main");
    let run =
        project.run(&["--pr"], [bash("echo a > a.txt; git add a.txt; git commit -qm 'Add a'")]);
    run.assert_ends("unverified", 0);
    assert_eq!(on_remote(&project, "log --format=%s main..add-a"), "Add a\n");
}

#[test]
fn a_hook_that_stages_the_users_edits_does_not_get_them_published() {
    let project = clone_of(ELSEWHERE);
    project.shell("echo mine >> notes.txt; cd .git/hooks; printf '#!/bin/sh\\ngit add -u' > pre-commit; chmod +x pre-*");
    project.run(&[], [tax()]);
    let mut terminal = Terminal::start(&project, BINARY, &["pr"]);
    terminal.expect("[y/N]");
    terminal.press("y\r");
    terminal.expect("that you were not shown: notes.txt");
    assert_eq!(terminal.exit_code(), 1);
    assert_eq!(
        project.shell("git status -s; git rev-list --count HEAD"),
        " M notes.txt\n M tax.py\n1\n"
    );
    assert_eq!(on_remote(&project, "branch"), "* main\n");
}
