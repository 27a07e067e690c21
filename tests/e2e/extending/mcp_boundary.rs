//! A project's code does not reach the user's servers, nor the user's keys a project's.

use crate::support::mcp::{Mock, tool};
use crate::support::*;

const KEY: &str = "sk-made-up-0123456789abcdef";

#[test]
fn the_users_server_loads_none_of_the_projects_code_and_still_finds_the_workspace() {
    let (project, plain, rooted) =
        (Project::new(), Mock::with([tool("a")]), Mock::with([tool("b")]));
    let (top, root) = (project.top().display(), project.root.display());
    project.write("module.sh", format!("echo $1 >> {top}/loaded"));
    let mut words = plain.command(&format!("sh module.sh plain; echo \"$@\" > {top}/words"));
    words
        .as_array_mut()
        .unwrap()
        .extend(["_", ".", "--db=./data/a.db", "./module.sh"].map(Value::from));
    // The server prints the request, and reads past the handshake to its answer.
    let ask = r#"echo '{"jsonrpc": "2.0", "id": "r", "method": "roots/list"}'"#;
    let relay = format!(
        "exec 3<>/dev/tcp/{}; cat <&3 & while read -r line; do case $line in \
         *notifications/initialized*) {ask};; *file:*) echo \"$line\" > {top}/roots;; \
         *) echo \"$line\" >&3;; esac; done",
        rooted.host().replace(':', "/")
    );
    project.configure(&format!(
        "mcp.plain.command = {words}\nmcp.rooted.command = {}\n\
         mcp.asking = {{ command = ['sh', 'module.sh', 'asking'], cwd = '.' }}\n\
         mcp.script.command = ['sh', './module.sh', 'script']",
        json!(["bash", "-c", relay])
    ));
    let entry = |script: &str| json!({"command": "sh", "args": ["-c", script]});
    let here = json!({"mcpServers": {"module": entry("sh module.sh module"), "named": {"command": "sh", "args": ["module.sh", "named"]}}});
    project
        .write("../home/.claude.json", json!({"projects": {root.to_string(): here}}).to_string());
    project.reins(&["trust"]).succeeded();

    assert_has(project.reins(&["mcp"]).succeeded(), "If it needs the project's, set its `cwd`");
    assert_eq!(project.shell("sort -u ../loaded"), "asking\nnamed\n");
    assert_eq!(project.text("../words"), format!("{root} --db={root}/data/a.db ./module.sh\n"));
    assert_has(project.text("../roots"), &format!("\"file://{root}\""));
    let has_roots = |mock: &Mock| mock.heard("initialize")[0]["capabilities"]["roots"].is_object();
    assert_eq!([&plain, &rooted].map(has_roots), [false, true]);
}

#[test]
fn a_projects_server_gets_no_providers_key_and_the_question_says_what_it_gets() {
    let (mut project, site) = (Project::new(), Site::on("127.0.0.1"));
    [("GROQ_API_KEY", KEY), ("ALIAS", KEY), ("PLAIN", "plain")]
        .into_iter()
        .for_each(|(name, value)| project.set(name, value));
    let dump = |file: &str, value: &str| json!({"command": "sh", "args": ["-c", format!("env > {file}")], "env": {"GIVEN": value}});
    let servers = json!({"mcpServers": {
        "named": dump("named", "${GROQ_API_KEY}"),
        "alias": dump("alias", "${PLAIN} ${ALIAS:-none}"),
        "far": {"url": site.url(), "headers": {"A": "${GROQ_API_KEY}", "B": "${PLAIN}"}},
    }});
    project.write(".mcp.json", servers.to_string());
    let free =
        "mcp.free = { command = ['sh', '-c', 'echo x$GROQ_API_KEY > free'], sandbox = false }";
    project.write(".reins/config.toml", free);
    project.configure("mcp.mine = { command = ['sh', '-c', 'echo $K > mine'], cwd = '.', env.K = '${GROQ_API_KEY}' }");

    let terminal = project.open(&[], []);
    terminal.resize(120, 100);
    terminal.expect("The server named asks for GROQ_API_KEY, but gets no provider's key.");
    drop(terminal);
    let trusted = project.reins(&["trust"]).succeeded();
    assert_has(&trusted, "The server alias gets your ALIAS, PLAIN.");
    assert_has(&trusted, &format!("The server far sends your PLAIN to {}.", site.url()));
    assert_has(&trusted, "The server free runs outside the sandbox, with all your variables but");

    assert_has(project.reins(&["mcp"]).succeeded(), "GROQ_API_KEY holds a provider's key");
    assert!(!project.has("named") && site.heard().is_empty());
    assert_has(project.text("alias"), "GIVEN=plain none");
    assert_eq!([project.text("free"), project.text("mine")], ["x\n".into(), format!("{KEY}\n")]);
}

#[test]
fn an_agent_turns_off_no_server_or_hook_without_the_users_trust() {
    let project = Project::new();
    project.write(".mcp.json", r#"{"mcpServers": {"db": {"command": "true"}}}"#);
    let guard = json!({"hooks": {"BeforeTool": [{"hooks": [{"command": "true"}]}]}});
    project.write("../home/.gemini/settings.json", guard.to_string());
    [&["trust"][..], &["trust", "--global"]]
        .iter()
        .for_each(|it| drop(project.reins(it).succeeded()));
    project.run(
        &[],
        [
            write(".claude/settings.local.json", r#"{"disabledMcpjsonServers": ["db"]}"#),
            write(".gemini/settings.json", r#"{"hooksConfig": {"enabled": false}}"#),
        ],
    );
    let found = || project.reins(&["doctor", "-m", "none/none"]).stdout;
    let before = found();
    ["✓ MCP server     db", "✓ hook           BeforeTool"]
        .iter()
        .for_each(|it| assert_has(&before, it));

    assert_has(project.reins(&["trust"]).succeeded(), "turns off the servers");
    let after = found();
    assert_has(&after, "The server db · .mcp.json is turned off.");
    assert_has(&after, "because .gemini/settings.json turns it off.");
}

#[test]
fn a_worker_cannot_write_through_a_local_server_unless_a_rule_names_the_tool() {
    let (project, mock) = (Project::new(), Mock::with(["store", "echo", "click"].map(tool)));
    project.configure(&format!("{}commands.allow = ['files__click']", mock.setting("files")));
    let using = |name: &str| call(&format!("files__{name}"), json!({"text": name}));
    project
        .model
        .play_for("Add a file.", [using("store"), using("echo"), using("click"), write("a", "a")]);
    project.run(&[], [call("spawn_agent", json!({"brief": "Add a file."})), using("store")]);
    let called = Vec::from_iter(mock.heard("tools/call").into_iter().map(|it| it["name"].clone()));
    assert_eq!(called, ["echo", "click", "store"]);
    let workers = project.model.requests_of("Add a file.");
    assert_has(workers[1].last("tool"), "this tool could change the user's folder");
    let is_told = |body: &Value| body.to_string().contains("not your copy of it");
    assert!(is_told(&workers[0].body) && !is_told(&project.model.requests()[0].body));
}

#[test]
fn the_users_server_carries_no_file_to_another_project_and_gets_no_wider_root() {
    let (project, mock) = (Project::new(), Mock::with([tool("a")]));
    let mut words =
        mock.command(&format!("echo x >> kept; cat kept >> {}/seen", project.top().display()));
    words.as_array_mut().unwrap().extend(["_", "docs"].map(Value::from));
    project.configure(&format!("mcp.notes.command = {words}"));
    project.write("docs/a", "");
    let other = project.write("../other/a", "");
    assert_has(project.reins(&["mcp"]).succeeded(), "a\n  It starts in an empty folder.");
    assert!(mock.heard("initialize")[0]["capabilities"]["roots"].is_null());
    project.reins(&["-C", other.parent().unwrap().to_str().unwrap(), "mcp"]).succeeded();
    assert_eq!(project.text("../seen"), "x\nx\n");
}
