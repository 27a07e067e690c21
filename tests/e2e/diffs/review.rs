//! The Changes view, in a real terminal.

use crate::support::*;

/// Three functions, far enough apart to be three hunks, that return these numbers.
pub fn code(values: [u8; 3]) -> String {
    let function = |(name, value)| {
        let steps: String = (0..8).map(|step| format!("    {name}_{step}()\n")).collect();
        format!("def {name}():\n{steps}    return {value}\n\n")
    };
    ["first", "second", "third"].into_iter().zip(values).map(function).collect()
}

/// The agent has run `script`, and the view shows what that changed.
pub fn after(project: &Project, script: &str) -> Terminal {
    let terminal = project.open(&[], [bash(script), say("Changed it.")]);
    terminal.send("Change it");
    terminal.expect("unverified");
    terminal.send("/changes");
    terminal.expect("y keep");
    terminal
}

pub const THREE_EDITS: &str = "sed -i 's/return 0/return 7/' a.py";

fn three_hunks() -> (Project, Terminal) {
    let project = Project::new();
    project.write("a.py", code([0; 3]));
    let terminal = after(&project, THREE_EDITS);
    terminal.expect("a.py · def first · 1 of 3");
    (project, terminal)
}

#[test]
fn it_opens_on_the_first_file_whichever_was_changed_first() {
    let project = Project::new();
    let terminal = project.open(&["One"], [write("z.txt", "last\n")]);
    terminal.expect("Changes 1");
    terminal.expect("unverified");
    project.model.play([write("a.txt", "first\n"), say("Wrote another.")]);
    terminal.send("Two");
    terminal.expect("Changes 2");
    terminal.send("/changes");
    terminal.expect("a.txt · 1 of 1");
}

#[test]
fn it_shows_the_outline_both_layouts_more_context_and_matches_in_later_files() {
    let project = Project::new();
    project.write("a.py", code([0; 3]));
    let terminal = after(&project, &format!("{THREE_EDITS}; echo 'a Needle' > z.txt"));
    let screen = terminal.expect("1 of 3");
    ["~ def second", "10 -     return 0", "10 +     return 7", "in this session"]
        .iter()
        .for_each(|part| assert_has(&screen, part));
    assert_lacks(&screen, "first_1()");
    terminal.press("+");
    terminal.expect("first_4()");
    terminal.press("s");
    terminal.until("both sides in one row", |screen| {
        screen.contents().lines().any(|row| row.contains("return 0") && row.contains("return 7"))
    });
    terminal.press(key::ctrl('f'));
    terminal.send("needle");
    terminal.expect("a Needle");
    terminal.send("s");
    terminal.expect("No match");
}

#[test]
fn a_hunk_is_reverted_the_agent_is_told_and_undo_brings_it_back() {
    let (project, terminal) = three_hunks();
    terminal.press("]");
    terminal.expect("2 of 3");
    terminal.press("n");
    terminal.expect("def third · 2 of 2");
    assert_eq!(project.text("a.py"), code([7, 0, 7]));

    project.model.play([say("Understood.")]);
    terminal.send("hello");
    terminal.expect("Understood.");
    let news = project.model.last().last("user");
    assert_has(&news, "The user reverted a hunk of a.py");
    assert_has(&news, "-    return 7\n+    return 0");

    terminal.send("/changes");
    terminal.expect("of 2");
    terminal.press("u");
    terminal.expect("of 3");
    assert_eq!(project.text("a.py"), code([7; 3]));
}

#[test]
fn a_word_that_starts_with_n_reverts_nothing() {
    let (project, terminal) = three_hunks();
    terminal.press("n");
    terminal.press("o, wait");
    terminal.expect("› no, wait");
    assert_eq!(project.text("a.py"), code([7; 3]));
}

#[test]
fn whole_files_go_back_whatever_was_done_to_them_and_undo_outlasts_the_process() {
    let project = Project::new();
    project.write("a gone.txt", utf16("bye\r\n"));
    project.write("b 旧.py", code([0; 3]));
    project.write("c.sh", "true\n");
    let listing =
        || project.shell("find . -type f -exec stat -c '%n %a' {} + | sort; cat * | cksum");
    let before = listing();
    let mut terminal =
        after(&project, "rm a*; mv b* b.py; echo x >> b.py; chmod +x c.sh; echo hi > d.txt");
    let changed = listing();
    for sign in ["- bye", "was b 旧.py · 1 of 1", "mode: 100644 → 100755", "+ hi"] {
        terminal.expect(sign);
        terminal.press("N");
    }
    terminal.expect("No files have changed");
    assert_eq!(listing(), before);
    terminal.quit();

    let terminal = project.open(&["-c"], []);
    terminal.send("/changes");
    for count in ["No files", "1 file", "2 files", "3 files"] {
        terminal.expect(count);
        terminal.press("u");
    }
    terminal.expect("4 files");
    assert_eq!(listing(), changed);
}

#[test]
fn an_undo_never_overwrites_what_was_written_since() {
    let (project, terminal) = three_hunks();
    terminal.press("y");
    terminal.expect("1 of 2");
    terminal.press("n");
    terminal.expect("1 of 1");
    project.write("a.py", "mine = 1\n");
    terminal.press("u");
    terminal.expect("a.py changed in the meantime");
    terminal.press("u");
    terminal.expect("Undid keeping");
    assert_eq!(project.text("a.py"), "mine = 1\n");
}

#[test]
fn a_file_that_changes_after_it_was_kept_shows_only_what_is_new() {
    let (project, terminal) = three_hunks();
    terminal.press("y");
    terminal.expect("not yet kept · def second · 1 of 2");
    terminal.press("Y");
    terminal.expect("✓ ~ a.py");
    project.write("a.py", code([7, 7, 9]));
    let screen = terminal.expect("not yet kept · def third · 1 of 1");
    assert_has(screen, "-     return 7");
}

#[test]
fn it_follows_an_editor_and_keeps_the_readers_place() {
    let (project, terminal) = three_hunks();
    terminal.press("]]");
    assert_has(terminal.expect("def third · 3 of 3"), "▸32 -");
    project.write("a.py", format!("import os\n{}", code([7; 3])));
    assert_has(terminal.expect("▸33 -"), "def third · 3 of 3");
}

#[test]
fn since_head_it_follows_new_folders() {
    let project = Project::new();
    project.write("a.py", code([0; 3]));
    project.commit_all();
    let terminal = after(&project, THREE_EDITS);
    for scope in ["in this session", "in this turn"] {
        terminal.expect(scope);
        terminal.press("t");
    }
    terminal.until("its diff", |it| {
        ["since HEAD", "1 of 3"].iter().all(|part| it.contents().contains(part))
    });
    terminal.press("]]");
    terminal.expect("def third · 3 of 3");
    project.shell("mkdir -p 0/new");
    project.write("0/new/b.txt", "one\n");
    terminal.expect("2 files");
    project.write("0/new/b.txt", "one\ntwo\n");
    assert_has(terminal.expect("+5 -3"), "a.py · def third");
}

#[test]
fn it_still_follows_where_no_watches_are_left() {
    // The limit is that of a user namespace of the test's own.
    const NO_WATCHES: &str = "echo 0 > /proc/sys/user/max_inotify_watches";
    if lacks_program(&format!("unshare -Ur sh -c '{NO_WATCHES}'")) {
        return;
    }
    let project = Project::new();
    project.model.play([write("a.txt", "one\n"), say("Written.")]);
    let script = format!("{NO_WATCHES} && exec {} --no-sandbox Write", env!("CARGO_BIN_EXE_reins"));
    let terminal = Terminal::start(&project, "unshare", &["-Ur", "sh", "-c", &script]);
    terminal.expect("unverified");
    terminal.send("/changes");
    terminal.expect("a.txt · 1 of 1");
    project.write("a.txt", "two\n");
    terminal.expect("+ two");
}

#[test]
fn the_scope_is_the_session_the_turn_or_everything_since_head() {
    let project = Project::new();
    project.write("earlier.txt", "committed\r\n");
    project.write(".gitattributes", "*.txt text eol=crlf\n");
    project.commit_all();
    project.write("earlier.txt", "mine\r\n");
    let terminal = project
        .open(&[], [write("one.md", "1\n"), say("First."), write("two.md", "2\n"), say("Second.")]);
    terminal.send("One");
    terminal.expect("unverified");
    terminal.send("Two");
    terminal.expect("Second.");
    terminal.send("/changes");
    terminal.expect("2 files");
    terminal.press("t");
    assert_lacks(terminal.expect("1 file "), "one.md");
    terminal.press("t");
    terminal.expect("3 files");
    terminal.press("kk");
    assert_lacks(terminal.expect("- committed"), "line endings");
    terminal.press("n");
    terminal.expect("2 files");
    assert_eq!(project.text("earlier.txt"), "committed\r\n");
}

fn comment_twice(terminal: &Terminal) {
    terminal.press("c");
    terminal.expect("On line 10");
    terminal.send("why not zero?");
    terminal.expect("you: why not zero?");
    terminal.press("]");
    terminal.expect("2 of 3");
    terminal.press(key::DOWN);
    terminal.expect("▸21 +");
    terminal.press("c");
    terminal.expect("On line 21");
    terminal.send("name this");
    terminal.expect("you: name this");
}

#[test]
fn comments_stand_under_their_lines_and_go_as_one_message() {
    let (project, terminal) = three_hunks();
    comment_twice(&terminal);
    project.model.play([say("Will do.")]);
    terminal.press(key::ENTER);
    eventually("the comments reach the model", || project.model.requests().len() == 3);
    assert_eq!(
        project.model.last().last("user"),
        "My comments on the changes:\n\na.py:10 (a removed line)\n> return 0\nwhy not zero?\n\na.py:21\n> return 7\nname this"
    );
}

#[test]
fn unsent_comments_return_to_their_lines_after_a_quit_or_say_that_those_are_gone() {
    let (project, mut terminal) = three_hunks();
    assert_has(terminal.expect("Agent: Changed it."), "○ unverified");
    comment_twice(&terminal);
    terminal.quit();
    terminal.expect("Your unsent comments are kept");

    project.shell("sed '21s/7/8/' a.py > b; mv b a.py");
    project.model.ignore_prefix();
    let terminal = project.open(&["resume", "last"], [say("Will do.")]);
    terminal.expect("Changed it.");
    terminal.send("/changes");
    terminal.expect("you: why not zero?");
    terminal.expect("a.py:21 is gone from this diff. name this");
    terminal.press(key::ENTER);
    terminal.expect("Agent: Will do.");
    assert_has(
        project.model.last().last("user"),
        "My comments on the changes:\n\na.py:10 (a removed line)\n> return 0\nwhy not zero?\n\n\
         a.py:21 (this line is gone from the diff)\n> return 7\nname this",
    );
}

#[test]
fn the_session_keeps_the_comments_of_two_workbenches() {
    let (project, first) = three_hunks();
    let second = Terminal::start(&project, BINARY, &["attach"]);
    second.expect("Changed it.");
    second.send("/changes");
    second.expect("1 of 3");
    let kept = || std::fs::read_to_string(project.journal().with_file_name("comments.json"));
    for (terminal, words) in [(&first, "from one"), (&second, "from two"), (&first, " again")] {
        terminal.press("c");
        terminal.expect("On line");
        terminal.send(words);
        terminal.expect_gone("On line");
        eventually("it is saved", || kept().is_ok_and(|it| it.contains(words)));
    }
    let kept: Vec<Value> = serde_json::from_str(&kept().unwrap()).unwrap();
    assert_eq!(Vec::from_iter(kept.iter().map(|it| &it["text"])), ["from two", "from one again"]);
}

#[test]
fn an_unsent_comment_on_a_line_of_wider_context_returns_to_it() {
    let (project, mut terminal) = three_hunks();
    terminal.press("+");
    terminal.expect("first_4()");
    terminal.press(key::UP.repeat(5));
    terminal.expect("▸ 5");
    terminal.press("c");
    terminal.expect("On line 5");
    terminal.send("and this?");
    terminal.expect("you: and this?");
    terminal.quit();

    let terminal = project.open(&["resume", "last"], []);
    terminal.expect("Changed it.");
    terminal.send("/changes");
    terminal.expect("a.py · def first");
    terminal.press(key::UP.repeat(5));
    assert_lacks(terminal.expect("you: and this?"), "is gone");
}

#[test]
fn the_editor_opens_at_the_line() {
    let mut project = Project::new();
    project.set("EDITOR", "printf '%s\\n' > opened");
    project.write("a.py", code([0; 3]));
    let terminal = after(&project, THREE_EDITS);
    terminal.expect("1 of 3");
    terminal.press("]");
    terminal.expect("2 of 3");
    terminal.press("o");
    eventually("the editor", || project.has("opened") && project.text("opened").contains("a.py"));
    let opened = project.text("opened");
    assert!(opened.starts_with("+21\n/") && opened.ends_with("/a.py\n"), "{opened}");
}

#[test]
fn a_revert_before_any_prompt_can_be_undone_after_a_restart() {
    let project = Project::new();
    project.write("a.txt", "committed\n");
    project.commit_all();
    project.write("a.txt", "mine\n");
    let mut terminal = project.open(&[], []);
    terminal.send("/changes");
    for (sign, key) in [("in this session", "t"), ("in this turn", "t"), ("+ mine", "n")] {
        terminal.expect(sign);
        terminal.press(key);
    }
    terminal.expect("No files have changed since HEAD");
    terminal.quit();

    let terminal = project.open(&["-c"], []);
    terminal.send("/changes");
    terminal.expect("u undo");
    terminal.press("u");
    terminal.expect("Undid reverting a.txt");
    assert_eq!(project.text("a.txt"), "mine\n");
}

#[test]
fn the_users_edits_are_left_out_and_a_revert_spares_them() {
    let project = Project::new();
    project.write("a.py", code([0; 3]));
    let root = project.root.clone();
    let users_edits = move || {
        std::fs::write(root.join("a.py"), code([7, 5, 0])).unwrap();
        std::fs::write(root.join("mine.txt"), "mine\n").unwrap();
    };
    let replies = [
        bash("sed -i '10s/0/7/' a.py"),
        bash("sed -i 's/return 0/return 7/' a.py").after(users_edits),
    ];
    let terminal = project.open(&[], replies);
    terminal.send("Change it");
    terminal.expect("unverified");
    terminal.send("/changes");
    let screen = terminal.expect("def first · 1 of 2");
    ["mine.txt", "~ def second"].iter().for_each(|users| assert_lacks(&screen, users));
    terminal.press("N");
    terminal.expect("No files have changed in this session");
    assert_eq!(
        (project.text("a.py"), project.text("mine.txt")),
        (code([0, 5, 0]), "mine\n".into())
    );
}

#[test]
fn a_link_is_reverted_like_a_file() {
    let project = Project::new();
    project.shell("ln -s old door");
    let terminal = after(&project, "rm door; echo plain > door");
    terminal.expect("+ plain");
    terminal.press("N");
    terminal.expect("Reverted door");
    assert_eq!(project.shell("readlink door"), "old\n");
    terminal.press("u");
    terminal.expect("Undid");
    assert_eq!(project.text("door"), "plain\n");
}
