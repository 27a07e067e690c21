//! Changes and `/review` against the base branch, and on somebody else's pull request.

use super::{CODE, clone_of};
use crate::support::*;

#[test]
fn a_branch_is_compared_with_its_base_and_a_pull_request_is_read_without_a_checkout() {
    let project = clone_of("https://bitbucket.org/acme/shop.git");
    project.shell(
        "git clone -q ../remote.git ../theirs; git checkout -qb mine; echo committed > mine.txt; git add .; git commit -qm mine
         cd ../theirs; git config user.name S; git config user.email s@example.com
         echo 'import theirs' >> tax.py; git commit -qam theirs; git push -q origin HEAD:refs/pull/12/head
         git reset -q --hard HEAD~; echo later > later.txt; git add .; git commit -qm later; git push -q",
    );
    let verdict = || call("verdict", json!({"findings": []}));
    project.model.play_for("somebody else's pull request", [verdict()]);
    project.model.play_for("since its base", [verdict()]);
    let terminal = project.open(&[], []);
    terminal.send("/changes base");
    assert_has(terminal.expect("+ committed"), "since the base branch");
    terminal.send("/changes 13");
    terminal.expect("Origin has no pull request 13");
    terminal.send("/changes #12");
    assert_lacks(terminal.expect("+ import theirs"), "later.txt");
    terminal.press("N");
    terminal.expect("can only be read here");

    terminal.send("/review #12 Is it safe?");
    terminal.expect("A second opinion on pull request 12");
    let brief = project.model.requests_of("somebody else's")[0].texts("user").join("");
    assert_has(&brief, "+import theirs");
    assert_has(&brief, "Is it safe?");
    terminal.expect("shift+tab mode");
    terminal.send("/review --base");
    terminal.expect("1 changed file since the base");
    assert_eq!(project.text("tax.py"), CODE);
    assert_eq!(project.shell("git status -sb"), "## mine\n");
}
