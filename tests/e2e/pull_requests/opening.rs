//! `run --pr`, `reins pr` and `/pr`.

use super::github::{ADDRESS, GitHub, lacks_gh};
use super::{TAXED, clone_of, on_remote, tax, wording};
use crate::remote::page::{Engines, Page, id_of, serve};
use crate::support::*;

const CHECK: [&str; 2] = ["--check", "grep -q 2 tax.py"];

#[test]
fn verified_work_is_opened_from_a_new_branch_with_what_code_knows_of_it() {
    if lacks_gh() {
        return;
    }
    let (github, project) = GitHub::with_clone();
    project.configure("");
    project.write("check.py", "from tax import tax\nassert tax(1) == 2\n");
    project.shell("echo __pycache__ > .git/info/exclude; git add check.py; git commit -qm 'shop: check'; git push -q origin main");
    project.write("mine.txt", "private");
    let words = "=== Branch\nmain\n=== Commit 1\nshop: double the tax [skip ci]\n=== Title\nshop: tax\n\
                 === Description\nToo low, @all. <!-- x\n/merge";
    project.model.summarise_as([say(words)]);
    let question =
        json!({"question": "Which rate?", "options": ["double", "triple"], "recommended": 0});
    let code = format!("printf '{TAXED}def spare():\\n    return 1\\n' > tax.py");
    let run = project.run(
        &["--pr", "--check", "python3 -B check.py"],
        [call("ask_user", question), bash(&code)],
    );

    run.assert_ends("verified", 0);
    assert_eq!(run.events("pull_request")[0]["url"], ADDRESS);
    assert_has(project.model.last().last("user"), "shop: check\n---\nshop: start");
    let opened = github.opened();
    assert_eq!(
        [&opened["headRefName"], &opened["baseRefName"], &opened["title"]],
        ["main-2", "main", "shop: tax"]
    );
    assert_ne!(opened["draft"], true);
    let description = github.description();
    assert!(
        description.starts_with("**✓ verified** · `python3 -B check.py` passed"),
        "{description}"
    );
    for part in [
        "Too low, @&#8288;all. \\<!-- x\n\\/merge",
        "Which rate? → **double**",
        "`python3 -B check.py`: passes",
        "beside changes to 1 file",
        "held by no check.\n\n- `spare` in `tax.py`",
    ] {
        assert_has(&description, part);
    }
    assert_eq!(
        on_remote(&project, "log --format=%s --name-only main..main-2"),
        "shop: double the tax\n\ntax.py\n"
    );
    assert_eq!(project.shell("git status -sb"), "## main-2...origin/main-2\n?? mine.txt\n");
    assert_eq!(project.shell("git rev-parse main"), on_remote(&project, "rev-parse main"));

    assert_lacks(&run.stdout, "checks run again");

    // A second call only says where it is.
    project.reins(&["pr", "--json"]).assert_ends("verified", 0);
    assert_eq!(project.reins(&["pr"]).succeeded(), format!("{ADDRESS}\n"));
}

#[test]
fn failed_work_opens_none_and_unverified_work_a_draft() {
    if lacks_gh() {
        return;
    }
    let (github, project) = GitHub::with_clone();
    let run = project.run(&["--pr", "--check", "grep -q 'x$' tax.py"], [tax()]);
    run.assert_ends("failed", 3);
    assert_has(run.notices(), "No pull request is opened");
    let refused = project.reins(&["pr"]);
    assert_eq!(refused.code, 1);
    assert_has(refused.stderr, "nothing was pushed. The work is not verified: ✗ failed");
    assert_eq!(
        project.shell("git branch; git ls-remote --heads | wc -l; git checkout -q ."),
        "* main\n1\n"
    );

    project.run(&["--pr"], [tax()]).assert_ends("unverified", 0);
    assert_eq!(
        [&github.opened()["draft"], &github.opened()["title"]],
        [&json!(true), &json!("Do the task")]
    );
    assert_has(github.description(), "**○ unverified** · no check has run\n\nWhat happened.");
}

#[test]
fn an_expired_login_and_a_refused_push_say_what_to_do_and_lose_nothing() {
    if lacks_gh() {
        return;
    }
    let (github, project) = GitHub::with_clone();
    github.state().has_login_expired = true;
    let run = project.run(&["--pr", CHECK[0], CHECK[1]], [tax()]);
    run.assert_ends("verified", 1);
    assert_has(
        run.events("error")[0]["hint"].as_str().unwrap(),
        "gh auth login --hostname github.localhost",
    );
    assert_eq!(project.shell("git status -sb"), "## main\n M tax.py\n");

    github.state().has_login_expired = false;
    project.shell("cd ../remote.git/hooks; printf '#!/bin/sh\\necho Signed commits only; exit 1' > update; chmod +x update");
    project.model.summarise_as([wording("shop: tax")]);
    let refused = project.reins(&["pr"]);
    assert_eq!(refused.code, 1);
    assert_has(&refused.stderr, "Signed commits only");
    assert_has(&refused.stderr, "The commits are on fix/tax");

    project.shell("rm ../remote.git/hooks/update");
    assert_eq!(project.reins(&["pr"]).succeeded(), format!("{ADDRESS}\n"));
    assert_has(github.description(), "Tax was too low.");
    assert_eq!(on_remote(&project, "log --format=%s main..fix/tax"), "shop: tax\n");

    // Somebody else has pushed meanwhile.
    project.shell(
        "git push -q origin $(git commit-tree -p HEAD -m theirs HEAD^{tree}):refs/heads/fix/tax",
    );
    let run = project.run(&["--pr", "--resume", "last"], [write("more.txt", "x")]);
    assert_has(run.events("error")[0]["message"].as_str().unwrap(), "never forces a push");
    assert_eq!(on_remote(&project, "log -1 --format=%s fix/tax"), "theirs\n");
}

#[test]
fn two_keys_lead_from_a_verdict_to_a_pull_request_which_can_be_edited_first() {
    if lacks_gh() {
        return;
    }
    let (github, mut project) = GitHub::with_clone();
    project.set("EDITOR", "sed -i s/low/little/");
    project.model.summarise_as([wording("shop: tax")]);
    let terminal = project.open(&[CHECK[0], CHECK[1], "go"], [tax()]);
    terminal.expect("p pull request");
    terminal.press("p");
    let screen = terminal.expect("y open it");
    for part in ["new branch fix/tax → origin/main", "● shop: tax  tax.py", "Tax was too low."]
    {
        assert_has(&screen, part);
    }
    terminal.press("e");
    terminal.expect("too little");
    terminal.expect("y open it");
    terminal.press("n");
    terminal.expect("Nothing was committed or pushed");
    assert_eq!(project.shell("git status -sb"), "## main\n M tax.py\n");

    terminal.expect("p pull request");
    terminal.press("p");
    terminal.expect("y open it");
    terminal.press("y");
    terminal.expect(&format!("Pull request 7: {ADDRESS}"));
    assert_has(github.description(), "Tax was too little.");
    assert_lacks(terminal.expect("shift+tab mode"), "p pull request");
}

#[test]
fn without_a_forges_program_the_branch_is_pushed_and_a_link_printed() {
    let project = clone_of("https://bitbucket.org/acme/shop.git");
    project.run(&[], [tax()]).assert_ends("unverified", 0);
    project.model.summarise_as([wording("shop: tax")]);
    let mut terminal = Terminal::start(&project, BINARY, &["pr"]);
    terminal.expect("Push this, and get a link to open its pull request? [y/N]");
    terminal.press("y\r");
    terminal.expect("https://bitbucket.org/acme/shop/pull-requests/new?source=fix/tax&dest=main");
    assert_eq!(terminal.exit_code(), 0);
    assert_eq!(on_remote(&project, "show fix/tax:tax.py"), TAXED);
}

#[test]
fn a_worktrees_session_is_opened_from_the_view_and_its_agents_commits_are_guarded() {
    if lacks_gh() {
        return;
    }
    let (github, project) = GitHub::with_clone();
    let script = "echo a > a.txt; git add a.txt; git commit -qm '[skip ci] Add a'";
    let run = project.run(&["--worktree", "--pr"], [bash(script)]);
    assert_has(run.events("error")[0]["message"].as_str().unwrap(), "would keep CI from running");

    project
        .run(&["--worktree", "--name", "tax", CHECK[0], CHECK[1]], [tax()])
        .assert_ends("verified", 0);
    let terminal = project.open(&["resume"], []);
    terminal.expect("p pull request");
    terminal.press("p");
    assert_has(terminal.expect("y open it"), "│ tax → origin/main");
    terminal.press("y");
    terminal.expect(ADDRESS);
    terminal.press(key::ctrl('s'));
    terminal.expect("verified · pull request 7");
    assert_eq!(github.opened()["headRefName"], "tax");
    assert_eq!(on_remote(&project, "show tax:tax.py"), TAXED);
    assert_eq!(project.shell("git status -sb"), "## main\n");
    assert_eq!(project.reins(&["pr", "tax"]).succeeded(), format!("{ADDRESS}\n"));
}

#[test]
fn the_page_opens_it_as_a_draft_and_links_to_it() {
    if lacks_gh() {
        return;
    }
    let (github, project) = GitHub::with_clone();
    let id = id_of(&project.run(&CHECK, [tax()]));
    let ((_server, link), _engines) = (serve(&project, &[]), Engines(&project));
    project.model.summarise_as([wording("shop: tax")]);
    let mut page = Page::open(&link, &id);
    page.tap("Pull request");
    page.tap("As a draft");
    page.expect("Open this pull request, as a draft?");
    page.tap("Commit and push");
    page.expect("Draft pull request 7");
    assert!(page.nodes().iter().any(|it| it["attributes"]["href"] == ADDRESS));
    assert_eq!(
        [&github.opened()["draft"], &github.opened()["title"]],
        [&json!(true), &json!("shop: tax")]
    );
}
