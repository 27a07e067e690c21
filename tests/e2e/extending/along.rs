//! Other agents' instructions, commands, hooks and servers mean here what they mean there.

use crate::support::mcp::{Mock, tool};
use crate::support::*;

fn with_files(files: &[(&str, &str)]) -> Project {
    let project = Project::new();
    files.iter().for_each(|(path, content)| drop(project.write(path, content)));
    project
}

/// How often each request holds `words`.
fn counts(project: &Project, words: &str) -> Vec<usize> {
    project.model.requests().iter().map(|it| it.body.to_string().matches(words).count()).collect()
}

fn hooks(event: &str, matcher: &str, command: &str) -> Value {
    json!({event: [{"matcher": matcher, "hooks": [{"type": "command", "command": command}]}]})
}

fn trusting(path: &str, settings: Value) -> Project {
    let project = with_files(&[(path, &settings.to_string())]);
    let global = path.starts_with("../home").then_some("--global");
    project.reins(&Vec::from_iter(["trust"].into_iter().chain(global))).succeeded();
    project
}

#[test]
fn each_instruction_file_is_sent_once_with_its_imports() {
    let project = with_files(&[
        ("../home/.claude/CLAUDE.md", "YES-1 @~/mine.md"),
        ("../home/mine.md", "YES-2"),
        ("../home/.codex/AGENTS.md", "YES-3"),
        ("../home/.gemini/GEMINI.md", "YES-3"),
        ("AGENTS.md", "NOT-1"),
        ("AGENTS.override.md", "YES-4"),
        (
            "CLAUDE.md",
            "See @docs/a.md, not `@no.md` or me@no.md.\n\n<!-- NOT-2 @no.md -->\n\n```\n@no.md\n```",
        ),
        ("no.md", "NOT-3"),
        ("docs/a.md", "YES-5 @../CLAUDE.md (@my\\ b.md)"),
        ("docs/my b.md", "YES-6 @a.md @3.md"),
        ("docs/3.md", "@4.md"),
        ("docs/4.md", "@5.md"),
        ("docs/5.md", "@6.md"),
        ("docs/6.md", "NOT-4"),
        (".claude/rules/deep/tests.md", "---\ndescription: NOT-5\n---\nYES-7"),
        ("CLAUDE.local.md", "YES-8"),
        ("opencode.json", r#"{"instructions": ["guides/*.md"]}"#),
        ("guides/one.md", "YES-9"),
    ]);
    project.shell("ln -s CLAUDE.local.md GEMINI.md");
    project.run(&[], []);
    project.run(&["--resume", "last"], []);
    (1..=9).for_each(|n| assert_eq!(counts(&project, &format!("YES-{n}")), [1, 1], "{n}"));
    assert_eq!([counts(&project, "NOT-"), counts(&project, "is gone")], [[0, 0]; 2]);

    project.write("CLAUDE.md", "No more imports.");
    project.run(&["--resume", "last"], []);
    assert_has(project.model.last().texts("user").concat(), "docs/a.md is gone");
}

#[test]
fn settings_name_more_instruction_files_and_once_trusted_leave_some_out() {
    let project = with_files(&[
        (
            ".gemini/settings.json",
            r#"{"context": {"fileName": ["CONTEXT.md", "../home/diary.md"]}}"#,
        ),
        ("../home/.codex/config.toml", "project_doc_fallback_filenames = ['TEAM.md', 'NEXT.md']"),
        (".claude/settings.local.json", r#"{"claudeMdExcludes": ["**/CLAUDE.md"]}"#),
        ("CONTEXT.md", "YES-1"),
        ("TEAM.md", "YES-2"),
        ("NEXT.md", "NOT-1"),
        ("../home/diary.md", "NOT-2"),
        ("CLAUDE.md", "UNWANTED"),
    ]);
    project.run(&[], []);
    project.reins(&["trust"]).succeeded();
    project.model.ignore_prefix();
    project.run(&[], []);
    assert_eq!(
        ["YES-", "NOT-", "UNWANTED"].map(|it| counts(&project, it)),
        [[2, 2], [0, 0], [1, 0]]
    );
}

#[test]
fn a_clone_imports_no_secret_and_nothing_from_outside() {
    let project = with_files(&[
        ("../home/diary.md", "PRIVATE-1"),
        ("../home/rules/PRIVATE-2.md", "PRIVATE-3"),
        (
            "CLAUDE.md",
            "@~/diary.md @../home/diary.md @link.md @.env @.git/notes @people.csv @key.txt",
        ),
        ("opencode.json", r#"{"instructions": ["~/diary.md", "../home/*.md", ".env"]}"#),
        (".claude/settings.json", r#"{"permissions": {"deny": ["Read(people.csv)"]}}"#),
        (".env", "PRIVATE-4"),
        ("people.csv", "PRIVATE-5"),
        ("key.txt", "-----BEGIN PRIVATE KEY-----\nPRIVATE-6\n"),
    ]);
    project.shell("git init -q; echo PRIVATE-7 > .git/notes; ln -s ../home/diary.md link.md; ln -s ../../home/rules .claude/rules");
    let run = project.run(&["--grant", ".env"], []);
    assert_eq!(counts(&project, "PRIVATE-"), [0]);
    assert_has(run.notices(), "link.md: left out, because it is outside the project.");
    assert_has(run.notices(), ".env: left out, because it is a secret.");
}

#[test]
fn a_rule_with_paths_comes_when_such_a_file_is_first_touched() {
    let project = with_files(&[
        (".claude/rules/api.md", "---\npaths: src/**/*.{ts,tsx}, docs\n---\nAPI RULE"),
        ("web/.claude/rules/css.md", "---\npaths:\n  - \"*.css\"\n---\nCSS RULE"),
        ("web/CLAUDE.local.md", "WEB RULE"),
        ("src/a.js", ""),
        ("web/a.css", ""),
    ]);
    project.run(
        &[],
        [read("src/a.js"), write("src/x/b.tsx", "b"), read("src/x/b.tsx"), read("web/a.css")],
    );
    project.run(&["--resume", "last"], []);
    assert_eq!(counts(&project, "API RULE"), [0, 0, 1, 1, 1, 1]);
    assert_eq!(
        [counts(&project, "CSS RULE"), counts(&project, "WEB RULE")],
        [[0, 0, 0, 0, 1, 1]; 2]
    );
    assert_eq!(counts(&project, "is gone"), [0; 6]);
}

#[test]
fn each_agents_commands_keep_its_numbering_and_variables() {
    let project = Project::new();
    let root = project.root.display();
    let cases = [
        (
            ".claude/commands/a.md",
            "---\narguments: [what]\n---\n$0 $ARGUMENTS[1] $what $7 \\$1",
            "/a #12 'b c'",
            "#12 b c #12 $7 $1".into(),
        ),
        (
            ".claude/skills/b/SKILL.md",
            "${CLAUDE_SKILL_DIR}/go $0",
            "/b x",
            format!("{root}/.claude/skills/b/go x"),
        ),
        (".agents/skills/c/SKILL.md", "awk $1 $ARGUMENTS", "/c x", "awk $1 x".into()),
        (
            "../home/.codex/prompts/d.md",
            "$FILE, $$1, $HOME",
            "/prompts:d FILE=\"a b\"",
            "a b, $$1, $HOME".into(),
        ),
        (".opencode/commands/e.md", "$1: $2", "/e a b c", "a: b c".into()),
        (".pi/prompts/f.md", "$1|${@:2}|${@:2:1}|${4:-none}", "/f a b c", "a|b c|b|none".into()),
        (
            ".gemini/commands/g/h.toml",
            "prompt = '{{args}} $1 !{ls}'",
            "/g:h a b",
            "a b $1 !{ls}\n\nReins has not run".into(),
        ),
    ];
    for (path, text, typed, filled) in cases {
        project.write(path, text);
        project.model.play([]);
        project.reins(&["run", typed]).succeeded();
        assert_has(project.model.last().last("user"), &format!(">\n{filled}"));
    }
}

#[test]
fn claude_codes_hooks_apply_after_trust_with_its_names_and_exit_codes() {
    let mut all =
        hooks("PreToolUse", "Edit|Write", "bash \"$CLAUDE_PROJECT_DIR\"/.claude/hooks/guard");
    let only_rm =
        json!({"type": "command", "if": "Bash(rm *)", "command": "echo No rm. >&2; exit 2"});
    all["PreToolUse"].as_array_mut().unwrap().push(json!({"matcher": "Bash", "hooks": [only_rm]}));
    all["PostToolUse"] = hooks("it", "Bash", "cat > event; exit 1")["it"].clone();
    let settings = |more: &str| json!({"hooks": all, "permissions": {"allow": [more]}}).to_string();
    let project = with_files(&[
        (".claude/settings.json", &settings("Bash(ls)")),
        (
            ".claude/hooks/guard",
            r#"! grep -q '"file_path":"/[^"]*\.lock"' || { echo Locked. >&2; exit 2; }"#,
        ),
    ]);
    assert_has(
        project.run(&[], [write("free.lock", "x")]).notices(),
        ".claude/settings.json is not trusted",
    );
    assert!(project.has("free.lock"));

    assert_lacks(project.reins(&["trust"]).succeeded(), "permissions");
    project.write(".claude/settings.json", settings("Bash(pwd)"));
    let patch = "*** Begin Patch\n*** Add File: b\n+b\n*** Add File: b.lock\n+b\n*** End Patch";
    let run = project.run(
        &[],
        [
            write("a.lock", "x"),
            call("apply_patch", json!({"patch": patch})),
            bash("true && rm free.lock"),
            bash("echo form"),
            write(".claude/hooks/new", "x"),
            write(".claude/settings.json", "{}"),
        ],
    );
    for (index, why) in ["Locked.", "Locked.", "No rm."].into_iter().enumerate() {
        assert_has(run.output(index, false), why);
    }
    assert_lacks(run.output(3, true), "objects");
    assert_has(run.notices(), "A PostToolUse hook in .claude/settings.json stopped nothing");
    let event: Value = serde_json::from_str(&project.text("event")).unwrap();
    assert_eq!([&event["hook_event_name"], &event["tool_name"]], ["PostToolUse", "Bash"]);
    [4, 5]
        .into_iter()
        .for_each(|index| assert_has(run.output(index, false), "Only the user edits it"));
}

#[test]
fn hooks_add_to_a_session_and_to_a_message_or_keep_it_back() {
    let mut all = hooks("SessionStart", "startup", "echo AT START");
    all["UserPromptSubmit"] = hooks("it", "", "bash ~/.claude/hooks/prompt")["it"].clone();
    let project = trusting("../home/.claude/settings.json", json!({"hooks": all}));
    project.write(
        "../home/.claude/hooks/prompt",
        "grep -q password && { echo Not that. >&2; exit 2; }; echo AT PROMPT",
    );
    project.run(&[], []);
    project.run(&["--resume", "last"], []);
    assert_has(project.reins(&["run", "my password"]).stderr, "Not that.");
    assert_eq!([counts(&project, "AT START"), counts(&project, "AT PROMPT")], [[1, 1], [1, 2]]);

    project.configure("import = false");
    project.run(&[], []);
    assert_lacks(project.model.last().body.to_string(), "AT START");
}

#[test]
fn gemini_clis_hook_denies_by_its_own_names() {
    let deny = r#"grep -q run_shell_command && echo '{"decision": "deny", "reason": "No shell."}'"#;
    let project =
        trusting(".gemini/settings.json", json!({"hooks": hooks("BeforeTool", "run_shell", deny)}));
    assert_has(project.run(&[], [bash("true")]).output(0, false), "No shell.");
}

#[test]
fn other_agents_servers_start_after_trust_with_their_limits_on_tools() {
    let (mut project, mock) = (Project::new(), Mock::with([tool("find"), tool("drop_all")]));
    project.set("WORD", "hello");
    let words = mock
        .command(&format!("echo $SAID $PWD >> {}/started", project.top().display()))
        .as_array()
        .unwrap()
        .clone();
    let codex = json!({"mcp_servers": {"a": {"command": words[0], "args": words[1..], "disabled_tools": ["drop_all"], "env": {"SAID": "unseen"}}}});
    project.write("../home/.codex/config.toml", toml::to_string(&codex).unwrap());
    let opencode = json!({"mcp": {"b": {"type": "local", "command": words, "environment": {"SAID": "{env:WORD}"}}}});
    project.write("../home/.config/opencode/opencode.jsonc", format!("// Mine\n{opencode}"));
    let here = json!({"mcpServers": {"c": {"command": words[0], "args": words[1..]}}});
    let claude = json!({"projects": {project.root.to_str().unwrap(): here, "/elsewhere": {"mcpServers": {"d": {"command": "d"}}}}});
    project.write("../home/.claude.json", claude.to_string());
    project.run(&[], []);
    assert!(!project.has("../started"));

    assert_lacks(project.reins(&["trust"]).succeeded(), "config.toml");
    assert_has(project.run(&[], []).notices(), "run `reins trust --global`");
    assert_lacks(project.reins(&["trust", "--global"]).succeeded(), "unseen");
    project.configure("[[hooks]]\non = 'before_tool'\ntools = ['mcp__.*__drop.*']\ncommand = 'echo Guarded.; exit 2'");
    let run = project.run(&[], [call("b__drop_all", json!({})), call("b__find", json!({}))]);
    assert_has(run.output(0, false), "Guarded.");
    run.output(1, true);
    let request = project.model.last();
    let offered: Vec<_> = request.tools().into_iter().filter(|it| it.contains("__")).collect();
    assert!(
        offered.contains(&"a__find")
            && offered.contains(&"c__drop_all")
            && !offered.contains(&"a__drop_all")
    );
    assert_has(project.text("../started"), &format!("hello {}/servers", project.home.display()));
}

#[test]
fn a_trusted_server_can_read_its_script_outside_the_project_and_nothing_beside_it() {
    if lacks_sandbox() {
        return;
    }
    let project = with_files(&[("../tools/server.py", "SCRIPT"), ("../tools/other.py", "OTHER")]);
    let script = project.top().join("tools/server.py");
    let servers = json!({"mcpServers": {"s": {"command": "python3", "args": [script]}}});
    project.write(".mcp.json", format!("// Ours\n{servers}"));
    let readable = || project.confined(&[], "cat ../tools/server.py ../tools/other.py").stdout;
    assert_lacks(readable(), "SCRIPT");
    project.reins(&["trust"]).succeeded();
    assert_has(readable(), "SCRIPT");
    assert_lacks(readable(), "OTHER");
}

#[test]
fn a_servers_entry_opens_no_secret() {
    if lacks_sandbox() {
        return;
    }
    let project = with_files(&[("../home/.ssh/a.js", "HUSH")]);
    let server = json!({"command": "true", "args": [project.home.join(".ssh/a.js")]});
    project.write(".mcp.json", json!({"mcpServers": {"s": server}}).to_string());
    project.reins(&["trust"]).succeeded();
    assert_lacks(project.confined(&[], "cat ~/.ssh/a.js").stdout, "HUSH");
}

#[test]
fn a_guards_script_is_found_wherever_it_lies_and_cannot_be_changed() {
    if lacks_full_sandbox() {
        return;
    }
    let guard = |word: &str| format!("! grep -q {word} || {{ echo No {word}. >&2; exit 2; }}");
    let settings = |command| json!({"hooks": hooks("PreToolUse", "Bash", command)}).to_string();
    let project = with_files(&[
        (".claude/settings.json", &settings(r#"sh "$CLAUDE_PROJECT_DIR"/my\ guard.sh"#)),
        ("my guard.sh", &guard("apples")),
        (
            "../home/.claude/settings.json",
            &settings("sh ~/../tools/guard.sh ghp_madeUp0123456789abcdef"),
        ),
        ("../tools/guard.sh", &guard("pears")),
    ]);
    project.reins(&["trust"]).succeeded();
    assert_lacks(project.reins(&["trust", "--global"]).succeeded(), "madeUp");
    let run =
        project.run(&[], [bash("echo > 'my guard.sh'"), bash("echo apples"), bash("echo pears")]);
    assert_has(run.output(0, false), "read-only");
    assert_has(run.output(1, false), "No apples.");
    assert_has(run.output(2, false), "No pears.");
}

#[test]
fn the_doctor_lists_what_was_found_and_passed_over_even_without_a_model() {
    let project = Project::unconfigured();
    let settings = json!({"hooks": hooks("Notification", "", "say done")}).to_string();
    for (path, content) in [
        ("AGENTS.md", "Tabs. @docs/lost.md"),
        ("GEMINI.md", "Tabs. @docs/lost.md"),
        (".cursorrules", "Spaces."),
        (".claude/rules/ts.md", "---\npaths: ['*.ts']\n---\nTypes."),
        (".claude/commands/ship.md", "Ship."),
        (".claude/commands/status.md", "Mine."),
        (".claude/settings.json", &settings),
        (
            ".mcp.json",
            r#"{"mcpServers": {"old": {"type": "sse", "url": "x"}, "db": {"command": "db"}}}"#,
        ),
    ] {
        project.write(path, content);
    }
    project.reins(&["trust"]).succeeded();
    let report = project.reins(&["doctor"]).stdout;
    for line in [
        "✓ instructions   AGENTS.md\n",
        ".claude/rules/ts.md, for *.ts",
        "ship · .claude/commands/ship.md",
        "- passed over    .claude/commands/status.md, because /status is built into the workbench.",
        "db · .mcp.json",
        "- passed over    GEMINI.md, because it has the same text as AGENTS.md.",
        "@docs/lost.md in AGENTS.md, because there is no such file.",
        "a Notification hook in .claude/settings.json, because Reins has no such event.",
        "The server old in .mcp.json is left out, because Reins does not support",
        ".cursorrules, because",
    ] {
        assert_has(&report, line);
    }
}
