//! What the first release has stored still rewinds. Never edit the sample.

use super::*;

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/checkpoints-v1");

/// It has three prompts, of which the last was undone, and the user's edits after the first.
#[test]
fn checkpoints_of_format_1_go_back_and_forth_beside_new_work() {
    let project = Project::new();
    project.shell(&format!(
        "mkdir -p ~/snapshots ~/sessions/sample; cp -r '{SAMPLE}/objects' ~/snapshots; \
         sed \"s|/home/user/shop|$PWD|\" '{SAMPLE}/journal.jsonl' > ~/sessions/sample/journal.jsonl"
    ));
    project.write("list.txt", "ONE\ntwo\nthree\nfour\nfive\nmine\n");
    project.shell("umask 022; for name in first second mine; do echo $name > $name.txt; done");
    let after = |journey: &str| {
        project.reins(&[journey]).succeeded();
        project.shell("echo $(find . -type f | sort | cut -c 3-)")
    };
    assert_eq!(after("redo"), "first.txt list.txt mine.txt second.txt third.txt\n");
    project.run(&["--resume", "sample"], [bash("rm first.txt; touch new.txt")]).output(0, true);
    assert_eq!(after("undo"), "first.txt list.txt mine.txt second.txt third.txt\n");
    assert_eq!(after("undo"), "first.txt list.txt mine.txt second.txt\n");
    assert_eq!(after("undo"), "first.txt list.txt mine.txt\n");
    assert_eq!(after("undo"), "list.txt mine.txt old/gone.txt\n");
    assert_eq!(project.text("list.txt"), "one\ntwo\nthree\nfour\nfive\nmine\n");
}
