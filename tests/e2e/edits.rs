//! The `edit` and `write` tools lose nothing.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use crate::support::*;

/// The same three lines, as people save them.
pub fn saved_forms(word: &str) -> Vec<(&'static str, Vec<u8>)> {
    let text = format!("un café crème\n\t{word}\nfin\n");
    let crlf = text.replace('\n', "\r\n");
    vec![
        ("clean.txt", text.clone().into()),
        ("crlf.txt", crlf.clone().into()),
        ("cr.txt", text.replace('\n', "\r").into()),
        ("mixed.txt", text.replacen('\n', "\r\n", 1).into()),
        ("bom.txt", format!("\u{feff}{text}").into()),
        ("utf16.txt", utf16(&crlf)),
        ("utf16 unmarked.txt", utf16(&text)[2..].to_vec()),
        ("utf16be.txt", utf16(&text).chunks(2).flat_map(|unit| [unit[1], unit[0]]).collect()),
        ("latin1.txt", text.chars().map(|c| c as u8).collect()),
        ("no newline.txt", text.trim_end().into()),
        ("説明 書.txt", text.into()),
    ]
}

/// UTF-16 without its mark is text only where the project says so.
pub fn write_saved_forms(project: &Project, word: &str) -> Vec<(&'static str, Vec<u8>)> {
    project.write(".editorconfig", "[*unmarked.txt]\ncharset = utf-16le\n");
    let forms = saved_forms(word);
    forms.iter().for_each(|(name, bytes)| drop(project.write(name, bytes)));
    forms
}

#[test]
fn an_edit_keeps_every_way_of_saving_a_file() {
    let project = Project::new();
    let forms = write_saved_forms(&project, "old");
    project.run(
        &[],
        forms.iter().map(|(name, _)| edit(name, "crème\n\told\nfin\n", "crème\n\tnéw\nfin\n")),
    );
    for (name, expected) in saved_forms("néw") {
        assert_eq!(project.bytes(name), expected, "{name}");
    }
}

#[test]
fn a_write_keeps_the_encoding_and_line_endings() {
    let project = Project::new();
    project.write("a.txt", utf16("one\r\n"));
    project.run(&[], [read("a.txt"), write("a.txt", "two\nthree\n")]);
    assert_eq!(project.bytes("a.txt"), utf16("two\r\nthree\r\n"));
}

#[test]
fn an_edit_keeps_mode_symbolic_links_and_hard_links() {
    let project = Project::new();
    let script = project.write("run.sh", "one\n");
    fs::set_permissions(&script, PermissionsExt::from_mode(0o750)).unwrap();
    symlink("run.sh", project.root.join("link")).unwrap();
    fs::hard_link(project.write("twin", "a long one\n"), project.root.join("other twin")).unwrap();
    project.run(&[], [edit("link", "one", "two"), edit("twin", "a long one", "two")]);

    assert!(project.root.join("link").is_symlink());
    assert_eq!(script.metadata().unwrap().permissions().mode() & 0o777, 0o750);
    assert_eq!([project.text("run.sh"), project.text("other twin")], ["two\n", "two\n"]);
    assert_eq!(project.shell("ls -A | wc -l").trim(), "4", "no temporary file is left");
}

#[test]
fn a_character_that_the_encoding_lacks_is_named_and_nothing_changes() {
    let project = Project::new();
    project.write("a.txt", b"un caf\xe9 cr\xe8me\n");
    assert_has(
        project.run(&[], [edit("a.txt", "un", "→")]).output(0, false),
        "windows-1252, which has no '→'",
    );
    assert_eq!(project.bytes("a.txt"), b"un caf\xe9 cr\xe8me\n");
}

#[test]
fn a_missing_or_ambiguous_match_shows_the_nearest_lines() {
    let project = Project::new();
    let source =
        format!("{}\tlet total = price * count;\nx = 1\ny\nx = 1\naaa\n", "filler\n".repeat(30));
    project.write("a.rs", &source);
    let all = call(
        "edit",
        json!({"path": "a.rs", "old_string": "x = 1", "new_string": "x = 2", "replace_all": true}),
    );
    let misses = [
        edit("a.rs", "    let total = price*count;", ""),
        edit("a.rs", "x = 1", ""),
        edit("a.rs", "aa", "b"),
    ];
    let run = project.run(&[], misses.into_iter().chain([all]));
    assert_has(run.output(0, false), "31\t\tlet total = price * count;");
    ["occurs 2 times", "32\tx = 1", "34\tx = 1"]
        .iter()
        .for_each(|part| assert_has(run.output(1, false), part));
    assert_has(run.output(2, false), "occurs 2 times");
    assert_eq!(project.text("a.rs"), source.replace("x = 1", "x = 2"));
}

#[test]
fn a_write_never_replaces_what_the_agent_has_not_seen() {
    let project = Project::new();
    project.write("a.txt", "one\n");
    let steps = [
        write("a.txt", "blind\n"),
        read("a.txt"),
        write("a.txt", "stale\n").after(project.writer("a.txt", "one\nmine\n")),
        write("a.txt", "two\nmine\n"),
    ];
    let run = project.run(&[], steps);
    assert_has(run.output(0, false), "Read it first");
    assert_has(run.output(2, false), "+mine");
    assert_eq!(project.text("a.txt"), "two\nmine\n");
}

#[test]
fn a_formatters_work_stays_and_one_more_try_is_enough() {
    let project = Project::new();
    project.write("a.py", "x=1\ny=2\n");
    let steps = [
        read("a.py"),
        edit("a.py", "x=1", "x=3").after(project.writer("a.py", "x = 1\ny = 2\n")),
        edit("a.py", "x = 1", "x = 3"),
    ];
    assert_has(project.run(&[], steps).output(1, false), "-x=1\n-y=2\n+x = 1\n+y = 2");
    assert_eq!(project.text("a.py"), "x = 3\ny = 2\n");
}

#[test]
fn an_edit_goes_ahead_beside_somebody_elses_change_but_never_on_it() {
    let project = Project::new();
    project.write("a.py", "x = 1\ny = 2\n");
    let steps = [
        read("a.py"),
        edit("a.py", "x = 1", "x = 5").after(project.writer("a.py", "x = 1\ny = 20\n")),
        edit("a.py", "x = 5", "x = 6").after(project.writer("a.py", "x = 50\ny = 20\n")),
    ];
    let run = project.run(&[], steps);
    assert_has(run.output(1, true), "+y = 20");
    assert_has(run.output(2, false), "+x = 50");
    assert_eq!(project.text("a.py"), "x = 50\ny = 20\n");
}

#[test]
fn what_the_agent_has_seen_survives_a_resume() {
    let project = Project::new();
    project.write("a.txt", "one\n");
    project.write("b.txt", "one\n");
    project.run(&[], [read("a.txt"), read("b.txt")]);
    project.write("b.txt", "mine\n");
    project.run(&["--resume", "last"], [write("a.txt", "two\n"), write("b.txt", "two\n")]);
    assert_eq!([project.text("a.txt"), project.text("b.txt")], ["two\n", "mine\n"]);
}

#[test]
fn what_is_not_an_editable_text_file_is_refused_with_the_reason() {
    let project = Project::new();
    project.write("image", b"\x89PNG\0\0\0\x01a");
    project.write("huge", "a".repeat(17_000_000));
    project.shell("mkdir folder; mkfifo pipe; echo a > locked; chmod 444 locked");
    let cases = [
        ("image", "binary"),
        ("huge", "16 MB"),
        ("folder", "folder"),
        ("pipe", "not a regular"),
        ("locked", "read-only"),
        ("absent", "no file"),
    ];
    let run = project.run(&[], cases.map(|(path, _)| edit(path, "a", "b")));
    cases
        .iter()
        .enumerate()
        .for_each(|(index, (_, reason))| assert_has(run.output(index, false), reason));
}

#[test]
fn reading_part_of_a_file_shows_a_change_in_another_part() {
    let project = Project::new();
    project.write("a.txt", "one\ntwo\n");
    let part = call("read", json!({"path": "a.txt", "limit": 1}));
    let run =
        project.run(&[], [read("a.txt"), part.after(project.writer("a.txt", "one\ntwo\nmine\n"))]);
    assert_has(run.output(1, true), "+mine");
}

#[test]
fn news_in_one_result_does_not_license_the_next_call_of_the_same_reply() {
    let change = |old, new| ("edit", json!({"path": "a.py", "old_string": old, "new_string": new}));
    let overwrite = ("write", json!({"path": "a.py", "content": "a = 2\nt = 30\n"}));
    let look = ("read", json!({"path": "a.py"}));
    for pair in [
        [change("a = 1", "a = 2"), change("t = 30", "t = 60")],
        [change("a = 1", "a = 2"), overwrite.clone()],
        [look, overwrite],
    ] {
        let project = Project::new();
        project.write("a.py", "a = 1\nt = 30\n");
        let both = calls(&pair).after(project.writer("a.py", "a = 1\nt = 300\n"));
        project.run(&[], [read("a.py"), both]).output(2, false);
        assert_has(project.text("a.py"), "t = 300\n");
    }
}

#[test]
fn edits_of_one_reply_build_on_each_other() {
    let project = Project::new();
    let change = |old, new| ("edit", json!({"path": "a", "old_string": old, "new_string": new}));
    let create = ("write", json!({"path": "a", "content": "x = 1\n"}));
    project.run(&[], [calls(&[create, change("1", "2"), change("x", "y")])]);
    assert_eq!(project.text("a"), "y = 2\n");
}

#[test]
fn a_save_clears_away_what_one_that_was_killed_has_left() {
    if lacks_linux() {
        return;
    }
    let project = Project::new();
    project.shell("echo old > a; echo new > .reins-$(printf a | sha1sum | cut -c1-16)");
    project.run(&[], [edit("a", "old", "new")]);
    assert_eq!(project.shell("ls -A; cat a"), "a\nnew\n");
}
