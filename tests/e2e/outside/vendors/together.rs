//! Several vendors in one session.

use super::programs::{Vendor, signed_in};
use crate::agents::{carry_out, sign, simple};
use crate::support::*;

#[test]
#[ignore = "needs all four programs, and root"]
fn a_plans_four_tasks_run_on_four_vendors() {
    let Some(project) = signed_in(&Vendor::ALL) else { return };
    project.commit_all();
    let tasks = Vendor::ALL.map(|vendor| {
        let (id, model) = (vendor.program(), vendor.model());
        simple(&project, &id, json!({"model": model, "checks": [format!("test -s {id}")]}))
    });
    let run = carry_out(&project, &["--jobs", "4"], &tasks, &["cat claude codex gemini opencode"]);
    run.assert_ends("verified", 0);
    for vendor in Vendor::ALL {
        let requests = project.model.requests_of(&sign(&vendor.program()));
        assert_eq!(Vec::from_iter(requests.iter().map(|it| vendor.sent(it))), [true, true]);
        assert_eq!(project.text(&vendor.program()), vendor.program());
    }
}

#[test]
#[ignore = "needs Claude Code, Codex and root"]
fn one_judge_compares_two_vendors_and_the_figures_show_it() {
    let Some(project) = signed_in(&[Vendor::Claude, Vendor::Codex]) else { return };
    project.commit_all();
    project.model.play_for("guess it", [write("answer", "41")]);
    project.model.play_for("work it out", [write("answer", "42")]);
    let ways = ["--way", "@claude-cli/default guess it", "--way", "@codex-cli/default work it out"];
    let run = project.run(&[&["--check", "grep -x 42 answer"], &ways[..]].concat(), []);
    run.assert_ends("verified", 0);
    assert_eq!(project.text("answer"), "42");
    assert!(project.model.requests_of("guess it").iter().all(|it| Vendor::Claude.sent(it)));
    assert!(project.model.requests_of("work it out").iter().all(|it| Vendor::Codex.sent(it)));

    let stats = project.reins(&["stats", "--here", "--json"]).lines().remove(0);
    let figures = [Vendor::Claude, Vendor::Codex].map(|it| &stats["by_model"][it.model()]);
    assert_eq!(json!(figures.map(|it| &it["verified"])), json!([0, 1]), "{stats}");
    assert_eq!(figures.map(|it| it["false_claims"] != 0), [true, false], "{stats}");
}
