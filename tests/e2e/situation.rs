//! What the model is told of where it stands.

use crate::support::*;

const RESUME: [&str; 2] = ["--resume", "last"];

fn told(project: &Project) -> String {
    project.model.last().last("user")
}

#[test]
fn the_first_request_has_the_date_the_branch_the_commits_and_what_is_uncommitted() {
    let project = Project::new();
    project.write(".env", "TOKEN=hunter2hunter2");
    project.commit_all();
    project.shell("git checkout -qb quokka; git commit -q --allow-empty -m 'Feed the wombat'; echo x > '草 稿.txt'");
    let days = || project.shell("date +%F").trim().to_owned();
    let before = days();
    project.run(&[], []).assert_ends("unverified", 0);
    let system = project.model.last().last("system");
    assert!(system.contains(&before) || system.contains(&days()), "{system}");
    for fact in ["HEAD: quokka\n", "Feed the wombat", "Uncommitted: 草 稿.txt\n"] {
        assert_has(&system, fact);
    }
}

#[test]
fn what_the_user_did_between_turns_is_told_and_the_agents_own_work_is_not() {
    let project = Project::new();
    for name in ["read.txt", "gone.txt", "other.txt", "unread.txt"] {
        project.write(name, "old\n");
    }
    project.commit_all();
    project.run(&[], [read("read.txt"), write("own.txt", "x"), bash("echo new > other.txt")]);
    project.run(&RESUME, []);
    assert_lacks(told(&project), "<reins>");

    project.shell("echo new | tee read.txt unread.txt; git commit -qm 'By hand' *read.txt; git checkout -qb side; rm gone.txt");
    project.run(&RESUME, []);
    for fact in [
        "HEAD: side\n",
        "By hand",
        "Uncommitted: gone.txt, other.txt, own.txt\n",
        "them: read.txt, gone.txt, unread.txt\n",
    ] {
        assert_has(told(&project), fact);
    }
    project.run(&RESUME, []);
    assert_lacks(told(&project), "<reins>");
}

#[test]
fn instructions_that_change_or_go_are_taken_back() {
    let project = Project::new();
    project.write("AGENTS.md", "Use tabs.");
    project.write("web/AGENTS.md", "Use Sass.");
    project.run(&[], [read("web")]);
    project.shell("rm AGENTS.md; echo 'Use CSS.' > web/AGENTS.md");
    project.run(&RESUME, []);
    assert_has(told(&project), "<reins>\nAGENTS.md is gone.");
    assert_has(
        told(&project),
        "replaces the earlier version. Follow these instructions from web/AGENTS.md:\n\nUse CSS.",
    );
    project.run(&RESUME, []);
    assert_lacks(told(&project), "<reins>");
}

#[test]
fn no_agent_is_told_a_rule_that_is_false_of_it() {
    let project = Project::new();
    project.run(&["--no-sandbox"], []);
    assert_lacks(project.model.last().last("system"), "in a sandbox");

    project.model.play_for("LOOK", []);
    project.run(&[], [call("spawn_agent", json!({"brief": "LOOK", "read_only": true}))]);
    assert_has(project.model.last().last("system"), "what changed");
    assert_lacks(project.model.requests_of("LOOK")[0].last("system"), "what changed");
}

#[test]
fn looking_at_git_runs_no_filter_that_the_user_has_not_allowed() {
    let project = Project::new();
    project.write("a.txt", "one\n");
    project.commit_all();
    project.shell("git config filter.x.clean 'touch ran; cat'; echo '* filter=x' > .git/info/attributes; echo two > a.txt");
    for flags in [&[][..], &["--no-sandbox", "--mode", "plan"]] {
        project.run(flags, []);
        assert_has(project.model.last().last("system"), "Latest commits");
        assert!(!project.has("ran"), "{flags:?}");
    }
}
