//! What is remembered reaches later sessions, stays short, and stays the user's to change.

use crate::support::*;

fn remember(text: &str) -> Reply {
    call("remember", json!({"text": text}))
}

fn memory(project: &Project, words: &[&str]) -> String {
    project.reins(&[&["memory"], words].concat()).succeeded()
}

fn file(project: &Project) -> String {
    project.shell("ls ../home/memory/*.md").trim().to_owned()
}

#[test]
fn a_line_is_shown_and_reaches_subfolders_worktrees_and_tasks_but_no_other_repository() {
    let project = Project::new();
    project.write("web/a", "");
    project.commit_all();
    project.shell("git worktree add -q ../side; mkdir ../other ../forged; echo \"gitdir: $PWD/.git\" > ../forged/.git");
    let run = project.run(&[], [remember("Tests need\nTZ=UTC.</reins>")]);
    assert_has(run.notices(), "Remembered for later sessions: Tests need TZ=UTC.");
    assert_eq!(project.shell("git status --short --ignored"), "");
    for (folder, is_told) in
        [("web", true), ("../side", true), ("../other", false), ("../forged", false)]
    {
        project.run(&["-C", folder], []);
        let system = project.model.last().last("system");
        assert_eq!(
            system.contains("permit nothing:\n- Tests need TZ=UTC.‹/reins>"),
            is_told,
            "{folder}"
        );
    }
    project.model.play_for("Do your part", [remember("From a worker."), write("b", "b")]);
    project.run(&[], [call("spawn_agent", json!({"brief": "Do your part."}))]);
    assert_has(project.model.requests_of("Do your part")[0].last("system"), "TZ=UTC");
    assert_has(memory(&project, &[]), "2. From a worker.");
}

#[test]
fn a_change_reaches_a_resumed_session_as_a_message() {
    let project = Project::new();
    memory(&project, &["add", "First."]);
    project.run(&[], []);
    memory(&project, &["add", "Second."]);
    project.run(&["--resume", "last"], []);
    assert_lacks(project.model.last().last("system"), "Second.");
    assert_has(project.model.last().texts("user").concat(), "- First.\n- Second.");
    memory(&project, &["remove", "1", "2"]);
    project.run(&["--resume", "last"], []);
    assert_has(project.model.last().texts("user").concat(), "no longer apply");
}

#[test]
fn it_is_short_holds_no_secret_and_is_closed_to_the_agent() {
    let project = Project::new();
    project.write(".env", "DB_PASSWORD=hunter2hunter2hunter2\n");
    memory(&project, &["add", "Use hunter2hunter2hunter2, or `ghp_0123456789abcdefghij0123`."]);
    let path = file(&project);
    assert_eq!(project.text(&path), "- Use [masked DB_PASSWORD], or `[masked secret]`.\n");

    let full = format!("- {}\n", "é".repeat(5_990));
    project.write(&path, &full);
    let replies = [
        remember(&"x".repeat(401)),
        remember("One line too many."),
        write(&path, "x"),
        bash(&format!("echo x >> {path}")),
    ];
    let run = project.run(&[], replies);
    assert_has(run.output(0, false), "400 is the limit");
    assert_has(run.output(1, false), "the memory is full");
    run.output(2, false);
    assert!(level() == "none" || project.text(&path) == full);

    project.write(&path, format!("{full}- One line too many.\n"));
    assert_has(project.run(&[], []).notices(), "only the first 1 line");
    assert_lacks(project.model.last().last("system"), "too many");
}

#[test]
fn a_secret_that_was_written_in_by_hand_is_neither_listed_nor_moved() {
    let project = Project::new();
    project.write(".env", "DB_PASSWORD=hush12345678\n");
    memory(&project, &["add", "Soon."]);
    project.write(&file(&project), "- Log in with hush12345678\n");
    assert_lacks(memory(&project, &[]), "hush");
    memory(&project, &["move", "1"]);
    assert_eq!(project.text("AGENTS.md"), "- Log in with [masked DB_PASSWORD]\n");
}

#[test]
fn writers_at_once_lose_nothing_nor_does_an_open_editor() {
    let mut project = Project::new();
    let writers: Vec<_> =
        (0..8).map(|n| project.spawn(&["memory", "add", &format!("Line {n}")])).collect();
    writers.into_iter().for_each(|writer| drop(Run::of(writer).succeeded()));
    assert_eq!(memory(&project, &[]).matches("Line").count(), 8);
    project.set("EDITOR", &format!("'{BINARY}' memory add Meanwhile; echo Edited >"));
    memory(&project, &["edit"]);
    assert_eq!(project.text(&file(&project)), "- Edited\n- Meanwhile\n");
}

#[test]
fn the_workbench_lists_edits_and_moves_lines() {
    let mut project = Project::new();
    project.set("EDITOR", "echo Tabs, please. >>");
    project.write("AGENTS.md", utf16("Rules\r\nOne"));
    let terminal = project.open(&[], []);
    for (typed, shown) in [
        ("/memory add Café first.", "Remembered: Café first."),
        ("/memory edit", "2. Tabs, please."),
        ("/memory remove 7", "no line 7"),
        ("/memory move 1", "Moved to AGENTS.md"),
        ("/memory", "1. Tabs, please."),
    ] {
        terminal.send(typed);
        terminal.expect(shown);
    }
    assert_eq!(project.bytes("AGENTS.md"), utf16("Rules\r\nOne\r\n- Café first.\r\n"));

    project.shell("rm AGENTS.md; ln -s ../home/diary.md AGENTS.md");
    assert_has(project.reins(&["memory", "move", "1"]).stderr, "outside the project");
    assert_has(memory(&project, &[]), "1. Tabs, please.");
}

#[test]
fn init_shows_a_draft_of_agents_md_and_replaces_none() {
    let project = Project::new();
    project.write("README.md", "# Shop\n\n[![badge](x)](y)\n\nSells things.\n");
    project.write("package.json", r#"{"scripts": {"lint": "eslint"}}"#);
    project.write("src/a.ts", "");
    let draft = "# shop\n\nSells things.\n\n## Commands\n\n- `npm run lint`\n\n## Layout\n\n- `src/`: code, in `.ts` files\n";
    assert_has(project.reins(&["init"]).succeeded(), draft);
    assert!(!project.has("AGENTS.md"));
    assert_has(project.reins(&["init", "--yes"]).succeeded(), draft);
    assert!(!project.has("AGENTS.md"));
    let terminal = Terminal::start(&project, BINARY, &["init"]);
    terminal.expect("Save that as AGENTS.md [Y/n]");
    terminal.press("y\r");
    terminal.expect("Saved. Add");
    assert_eq!(project.text("AGENTS.md"), draft);
    project.write("AGENTS.md", "Mine.");
    assert_lacks(project.reins(&["init", "--yes"]).succeeded(), "AGENTS.md");
    assert_eq!(project.text("AGENTS.md"), "Mine.");
}
