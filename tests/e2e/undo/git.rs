//! Git's history comes back, and the user's stays.

use super::*;

#[test]
fn a_damaged_repository_comes_back() {
    at_each_level(|project| {
        project.shell(
            "git checkout -qb unpushed; echo week > mine.txt; git add .; git commit -qm mine; git gc -q; \
             git checkout -q main; echo stashed >> README.md; git stash -q; echo new > staged; git add .",
        );
        undoes(&project, "rm -rf .git/objects .git/refs .git/logs .git/packed-refs .git/index");
        undoes(
            &project,
            "git branch -D unpushed; git stash clear; git reset -q --hard; \
             git reflog expire --expire=now --all; git gc -q --prune=now",
        );
        assert_eq!(project.shell("git show unpushed:mine.txt"), "week\n");
    });
}

#[test]
fn an_undo_says_how_to_get_the_agents_commit_back() {
    at_each_level(|project| {
        let said = undoes(&project, "echo new > a.txt; git add .; git commit -qm 'By the agent'");
        let command = said.split('`').nth(1).unwrap_or_else(|| panic!("{said}"));
        assert_has(project.shell(&format!("{command}; git log --branches")), "By the agent");
    });
}

#[test]
fn the_users_commit_on_top_of_the_agents_stays() {
    at_each_level(|project| {
        project.run(&[], [bash("echo new > a.txt; git add .; git commit -qm Agent")]);
        project.shell("echo mine > mine.txt; git add .; git commit -qm User");
        let undo = project.reins(&["undo"]);
        assert_eq!((undo.code, project.has("a.txt")), (1, false), "{}", undo.stdout);
        assert_eq!(
            project.shell("git fsck --no-dangling; git log --format=%s"),
            "User\nAgent\nstart\n"
        );
    });
}

#[test]
fn an_undo_harms_no_history_that_the_user_has_built_on() {
    const COMMIT: &str = "echo a > a; git add a; git commit -qm Agent";
    for (agent, user) in [
        ("touch a; git gc -q", "echo m > m; git add m; git commit -qm User; git gc -q"),
        (COMMIT, "git gc -q"),
        (
            &format!("git checkout -qb feat; {COMMIT}; git checkout -q main; touch b"),
            "git checkout -q feat",
        ),
        ("touch a; git branch feat", "git checkout -q feat"),
    ] {
        at_each_level(|project| {
            project.shell("git gc -q; git commit -q --allow-empty -m Loose; git pack-refs --all; git commit -q --allow-empty -m Later");
            project.run(&[], [bash(agent)]).output(0, true);
            // A file's time lags the clock.
            project.shell(&format!("sleep .02; {user}"));
            let refs =
                || project.shell("git fsck --no-dangling; git symbolic-ref HEAD; git for-each-ref");
            let (before, undo) = (refs(), project.reins(&["undo"]));
            assert_eq!((undo.code, refs()), (1, before), "{agent}: {}", undo.stdout);
        });
    }
}

#[test]
fn a_repository_of_the_agents_stays_once_the_user_has_stashed_in_it() {
    at_each_level(|project| {
        project.run(&[], [bash("git clone -q . lib")]).output(0, true);
        project.shell("cd lib; echo mine >> README.md; git -c user.name=T -c user.email=t@example.com stash -q");
        assert_eq!(project.reins(&["undo"]).code, 1);
        assert_has(project.shell("git -C lib show stash:README.md"), "mine");
    });
}

#[test]
fn a_commit_in_a_linked_worktree_goes_back_with_a_way_to_it() {
    at_each_level(|mut project| {
        project.shell("git worktree add -q ../linked -b linked");
        project.root = project.top().join("linked");
        let before = history(&project);
        project
            .run(&[], [bash("echo a > a; git add a; git commit -qm 'By the agent'")])
            .output(0, true);
        let said = project.reins(&["undo"]).succeeded();
        assert_eq!((history(&project), project.has("a")), (before, false));
        let command = said.split('`').nth(1).unwrap_or_else(|| panic!("{said}"));
        assert_has(project.shell(&format!("{command}; git log --branches")), "By the agent");
    });
}
