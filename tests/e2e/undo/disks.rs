//! A runaway, a full disk, and what is too large to save.

use super::*;
use crate::soak::disk::Disk;

/// With its home folder on a disk of 8 MB. `None` without root.
fn on_a_small_disk() -> Option<(Project, Disk)> {
    let disk = (!lacks_full_sandbox() && !lacks_root()).then(Disk::mount)?;
    let project = Project::within(disk.path());
    project.configure("");
    Some((project, disk))
}

#[test]
fn a_runaway_can_be_undone_with_all_before_it() {
    at_each_level(|project| {
        let before = fingerprint(&project);
        // These take no room.
        let runaway = "mkdir out; for i in $(seq 300); do truncate -s 15M out/$i; done";
        let run = project.run(&[], [bash("echo bad > README.md"), bash(runaway), write("z", "z")]);
        assert_eq!(run.result()["changed"].as_array().map(Vec::len), Some(302));
        project.reins(&["undo"]).succeeded();
        assert_eq!(fingerprint(&project), before);
    });
}

#[test]
fn a_command_that_fills_the_disk_can_be_undone_with_all_before_it() {
    let Some((project, _disk)) = on_a_small_disk() else { return };
    project.write("a.txt", "mine\n");
    let run = project.run(&[], [bash("echo bad > a.txt"), bash("cat /dev/zero > big.bin")]);
    assert_eq!(run.result()["changed"], json!(["a.txt", "big.bin"]), "{}", run.stdout);
    project.reins(&["undo"]).succeeded();
    assert_eq!(project.shell("ls; cat a.txt"), "a.txt\nmine\n");
}

#[test]
fn what_cannot_be_saved_is_not_overwritten_without_the_users_word() {
    let Some((project, _disk)) = on_a_small_disk() else { return };
    project.shell("head -c 5000000 /dev/urandom > data.bin");
    let before = fingerprint(&project);
    let run = project.run(&[], [bash("echo lost > data.bin")]);
    assert_has(run.output(0, false), "data.bin was not changed: Reins cannot save it");
    assert_eq!(fingerprint(&project), before);

    let terminal = project.open(&["go"], [bash("echo lost > data.bin")]);
    assert_has(terminal.expect("It cannot be saved: it takes 5"), "data.bin");
    terminal.press("y");
    terminal.expect("unverified");
    assert_eq!(project.text("data.bin"), "lost\n");
    terminal.send("/undo");
    terminal.expect("that version was not saved: data.bin");
}

#[test]
fn removing_a_file_needs_no_room() {
    let Some((project, _disk)) = on_a_small_disk() else { return };
    project.shell("head -c 5000000 /dev/urandom > data.bin");
    let before = fingerprint(&project);
    project.run(&[], [bash("rm data.bin")]).output(0, true);
    project.reins(&["undo"]).succeeded();
    assert_eq!(fingerprint(&project), before);
}

#[test]
fn pruning_frees_saved_output_large_files_and_packs() {
    let project = Project::new();
    project.shell("head -c 17000000 /dev/urandom > big; for i in $(seq 100); do head -c 40000 /dev/urandom > $i; done");
    project.run(&[], [bash("rm big; yes | head -c 5000000")]);
    project.run(&["--no-sandbox"], [bash("rm 1")]);
    let kilobytes = || project.shell("du -sk ~ | cut -f 1").trim().parse::<u32>().unwrap();
    project.reins(&["prune"]).succeeded();
    project.reins(&["undo"]).succeeded();
    assert!(project.has("1") && kilobytes() > 8_000);
    project.shell("find ~ -exec touch -t 202001010000 {} +");
    project.reins(&["prune", "--days", "0"]).succeeded();
    assert!(kilobytes() < 3_000, "{}", project.shell("du -ak ~ | sort -n | tail"));
}
