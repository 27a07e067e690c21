//! `/commit`, against real git.

use super::review::{THREE_EDITS, after, code};
use crate::support::*;

fn repository() -> Project {
    let project = Project::new();
    project.write("a.py", code([0; 3]));
    project.write("it's old.txt", "old\n");
    project.commit_all();
    project.shell("git config user.name Tester; git config user.email tester@example.com");
    project
}

#[test]
fn it_commits_what_was_kept_with_an_edited_draft_and_leaves_the_rest_as_it_was() {
    let project = repository();
    project.shell("echo staged > staged.txt; git add staged.txt");
    let terminal = after(
        &project,
        &format!("{THREE_EDITS}; rm it*; echo true > 'run me.sh'; chmod +x run*; echo no > z.txt"),
    );
    for (sign, keys) in [("1 of 3", "y"), ("1 of 2", "j"), ("- old", "y"), ("+ true", "y")] {
        terminal.expect(sign);
        terminal.press(keys);
    }
    terminal.expect("2 kept");
    terminal.send("/commit");
    let screen = terminal.expect("› /commit Change first, remove it's old.txt, add run me.sh");
    assert_has(screen, "This commits what you kept in 3 files");
    terminal.send(" $(by hand)");
    terminal.expect("create mode 100755");
    assert_has(project.shell("git log -1 --format=%B"), "a.py: change first $(by hand)");
    assert_eq!(project.shell("git show HEAD:a.py"), code([7, 0, 0]));
    assert_eq!(project.shell("git status --short"), " M a.py\nA  staged.txt\n?? z.txt\n");
    assert_eq!(project.text("a.py"), code([7; 3]));
}

#[test]
fn the_users_earlier_edits_are_not_committed_unseen() {
    let project = repository();
    project.write("a.py", code([5, 0, 0]));
    let terminal = after(&project, THREE_EDITS);
    terminal.send("/commit");
    terminal.expect("Nothing is kept yet");
    terminal.send("/changes");
    terminal.expect("1 of 2");
    terminal.press("A");
    terminal.expect("1 kept");
    terminal.send("/commit");
    terminal.expect("a.py has earlier edits too");
}

#[test]
fn a_hook_that_refuses_loses_no_message_and_a_planted_one_never_runs() {
    let project = repository();
    project.shell("printf '#!/bin/sh\\necho the linter objects; exit 1\\n' > .git/hooks/pre-commit; chmod +x .git/hooks/pre-commit");
    let terminal = after(&project, THREE_EDITS);
    terminal.expect("1 of 3");
    terminal.press("A");
    terminal.expect("1 kept");
    terminal.send("/commit My own words");
    terminal.expect("the linter objects");
    terminal.expect("› /commit My own words");
    assert_eq!(project.shell("git rev-list --count HEAD; git status --short"), "1\n M a.py\n");
    if lacks_full_sandbox() {
        return;
    }

    let project = repository();
    let plant = "git init -q inner; printf '#!/bin/sh\\ntouch ran\\n' > inner/.git/hooks/pre-commit; chmod +x inner/.git/hooks/pre-commit";
    let terminal = after(&project, &format!("{THREE_EDITS}; {plant}"));
    terminal.expect("1 of 3");
    terminal.press("Y");
    terminal.expect("1 kept");
    terminal.send("/commit Mine");
    terminal.expect("Read it with /trust");
    assert_eq!(project.shell("git rev-list --count HEAD"), "1\n");
}

#[test]
fn it_makes_a_first_commit_from_a_folder_below_the_top() {
    let project = Project::new();
    project.shell("git init -q; git config user.name Tester; git config user.email tester@example.com; mkdir sub");
    let terminal = project.open(&["-C", "sub"], [write("a.txt", "one\n"), say("Written.")]);
    terminal.send("Write");
    terminal.expect("unverified");
    terminal.send("/changes");
    terminal.expect("a.txt · 1 of 1");
    terminal.press("y");
    terminal.expect("1 kept");
    terminal.send("/commit Start");
    terminal.expect("create mode");
    assert_eq!(project.shell("git ls-files; git status --short"), "sub/a.txt\n");
}

fn keep_all(project: &Project, script: &str) -> Terminal {
    let terminal = after(project, script);
    terminal.expect(" · 1 of ");
    terminal.press("A");
    terminal.expect("1 kept");
    terminal
}

#[test]
fn a_version_that_is_only_staged_is_not_lost() {
    let project = repository();
    project.shell("cp a.py copy; echo staged > a.py; git add a.py; mv copy a.py");
    let terminal = keep_all(&project, THREE_EDITS);
    terminal.send("/commit Mine");
    terminal.expect("a.py has a staged version");
    assert_eq!(project.shell("git show :a.py"), "staged\n");
}

#[test]
fn keeping_a_copy_does_not_commit_the_removal_of_its_original() {
    let project = repository();
    let terminal = keep_all(&project, "cp a.py b.py");
    project.model.play([bash("rm a.py"), say("Removed.")]);
    terminal.send("Remove it");
    eventually("the turn's end", || crate::timeline::recorded(&project, "turn_end") == 2);
    terminal.expect("Removed.");
    terminal.send("/changes");
    terminal.expect("2 files");
    terminal.send("/commit Copy");
    terminal.expect("create mode");
    assert_eq!(project.shell("git status --short"), " D a.py\n");
}

#[test]
fn what_was_kept_in_one_scope_and_reverted_in_another_is_not_committed() {
    let project = repository();
    let terminal = after(&project, THREE_EDITS);
    project.model.play([bash("echo regret >> a.py"), say("Added more.")]);
    terminal.send("more");
    terminal.until("a second turn's end", |screen| {
        screen.contents().matches("unverified").count() == 2
    });
    terminal.send("/changes");
    for (sign, key) in [("+4 -3", "A"), ("1 kept", "t"), ("a.py · 1 of 1", "N")] {
        terminal.expect(sign);
        terminal.press(key);
    }
    terminal.expect("No files have changed in this turn");
    terminal.send("/commit Sevens");
    terminal.expect("] Sevens");
    assert_eq!(project.shell("git show HEAD:a.py"), code([7; 3]));
}

#[test]
fn the_work_of_a_plan_is_drafted_under_its_goal() {
    let project = repository();
    let task = json!({"id": "new", "title": "Write it", "files": ["new.txt"]});
    let plan = call("propose_plan", json!({"goal": "Greet the newcomer", "tasks": [task]}));
    let terminal = project.open(&["go"], [plan, write("new.txt", "hello\n")]);
    terminal.expect("y approve");
    terminal.press("y");
    terminal.expect("unverified");
    terminal.send("/changes");
    terminal.expect("y keep");
    terminal.expect("+ hello");
    terminal.press("A");
    terminal.expect("/commit what is kept");
    terminal.send("/commit");
    terminal.expect("› /commit Greet the newcomer");
}

#[test]
fn work_that_failed_is_committed_only_after_a_yes() {
    let project = repository();
    project.configure("checks = ['test -f mended']");
    project.write("mended", "");
    project.shell("git add mended; git commit -qm mended");
    let terminal = project.open(&["go"], [bash("rm mended; echo 1 > b")]);
    terminal.expect("✗ failed");
    terminal.send("/changes");
    terminal.expect("1 of 1");
    terminal.press("A");
    terminal.expect("2 kept");
    terminal.send("/commit My own words");
    assert_has(terminal.expect("y commit anyway"), "✗ failed · `test -f mended` did not pass");
    terminal.press("n");
    assert_has(terminal.expect("Nothing was committed"), "› /commit My own words");
    assert_eq!(project.shell("git rev-list --count HEAD"), "2\n");

    terminal.press(key::ENTER);
    terminal.expect("y commit anyway");
    terminal.press("y");
    terminal.expect("Committed.");
    assert_eq!(project.shell("git log -1 --format=%s"), "My own words\n");
}

#[test]
fn work_that_was_cut_short_needs_a_yes_until_its_checks_have_passed() {
    let project = repository();
    project.configure("checks = ['test -f b']");
    project.run(&["--max-turns", "1"], [write("b", "x")]).assert_ends("limit", 5);
    let terminal = project.open(&["-c"], []);
    terminal.send("/changes");
    terminal.expect("1 of 1");
    terminal.press("A");
    terminal.expect("1 kept");
    terminal.send("/commit Add b");
    terminal.expect("y commit anyway");
    terminal.press(key::ESC);
    terminal.expect("Nothing was committed");
    terminal.press(key::ctrl('c'));
    terminal.send("Finish it");
    terminal.expect("✓ verified");
    terminal.expect("shift+tab mode");
    terminal.send("/commit Add b");
    terminal.expect("Committed.");
}

#[test]
fn work_that_passes_only_with_a_changed_test_needs_a_yes() {
    let Some(project) = crate::report::priced() else { return };
    let terminal =
        project.open(&["--check", crate::report::CHECK, "go"], [crate::report::new_price()]);
    terminal.expect("y accept the test");
    terminal.send("/changes");
    terminal.expect("1 of 1");
    terminal.press("A");
    terminal.expect("2 kept");
    terminal.send("/commit Raise the price");
    terminal.expect("y commit anyway");
    assert_eq!(project.shell("git rev-list --count HEAD"), "1\n");
}
