use rustix::process::Signal;

use crate::support::mcp::{Mock, tool};
use crate::support::*;

fn with_server(settings: &str) -> (Project, Mock) {
    let (project, mock) = (Project::new(), Mock::with_sample_tools());
    project.configure(&(mock.setting("docs") + settings));
    (project, mock)
}

fn docs(tool: &str) -> Reply {
    call(&format!("docs__{tool}"), json!({"text": "hi"}))
}

#[test]
fn a_few_tools_are_listed_from_all_pages_and_run_unasked_within_the_limits_on_output() {
    let (project, _mock) = with_server("");
    let run = project.run(&[], ["store", "fail", "flood", "picture", "absent"].map(docs));
    assert_has(run.notices(), "outside the sandbox, with your access: docs.");
    assert!(project.model.last().tools().ends_with(&["docs__crash", "docs__grow"]));
    assert_eq!(run.output(0, true), r#"store got {"text":"hi"}"#);
    assert_eq!(run.output(1, false), "no such page");
    let flood = run.output(2, true);
    assert!(
        flood.len() < 17_000 && flood.contains("The whole output is in") && !flood.contains('\x1b')
    );
    assert_has(project.model.last().sent.to_string(), "data:image/png;base64,");
    assert_has(run.output(4, false), "find_tools");
}

#[test]
fn a_hundred_tools_add_next_to_nothing_to_a_request_and_are_found_by_searching() {
    let (project, mock) =
        (Project::new(), Mock::with((0..100).map(|it| tool(&format!("act_{it}")))));
    project.run(&[], []);
    let bare = project.model.last().sent.to_string().len();
    project.configure(&mock.setting("big"));
    let run = project.run(
        &[],
        [
            call("find_tools", json!({"query": "act_73"})),
            call("use_tool", json!({"name": "big__act_73", "arguments": "{\"text\": null}"})),
            call("big__act_99", json!({})),
        ],
    );
    assert!(run.output(0, true).starts_with("big__act_73: The act_73 tool.\nArguments: {"));
    assert_eq!(
        [1, 2].map(|it| run.output(it, true)),
        [r#"act_73 got {"text":null}"#, "act_99 got {}"]
    );
    let requests = project.model.requests();
    assert!(requests[1].sent.to_string().len() < bare + 1_000);
    assert_has(requests[1].last("system"), "100 tools of big");
}

#[test]
fn each_wire_takes_the_list_and_a_schema_that_one_would_refuse_is_named_and_still_usable() {
    let mut choosy = tool("choosy");
    choosy["inputSchema"] = json!({"oneOf": [{"required": ["a"]}, {"required": ["b"]}]});
    let bare = json!({"name": "bare.one/x", "inputSchema": {"type": "object"}});
    let mock = Mock::with([tool("echo"), choosy, bare]);
    on_each_wire(&mock.setting("docs"), |project, _| {
        let run = project.run(
            &[],
            [
                docs("bare_one_x"),
                call("use_tool", json!({"name": "docs__choosy", "arguments": {"a": 1}})),
            ],
        );
        assert_eq!(
            [0, 1].map(|it| run.output(it, true)),
            ["bare.one/x got {\"text\":\"hi\"}", "choosy got {\"a\":1}"]
        );
        let request = project.model.last();
        assert_has(request.sent.to_string(), "docs__echo");
        assert_lacks(request.sent.to_string(), "oneOf");
        assert_has(request.sent.to_string(), "find_tools has more tools: docs__choosy.");
    });
}

#[test]
fn no_odd_schema_gets_a_request_refused() {
    let text = json!({"a": {"type": "string"}});
    let schemas = [
        (json!({"a": {"type": "integer", "const": 1}}), json!([])),
        (json!({"a": {"type": "string", "enum": ["x", null]}}), json!([])),
        (json!({"a": {"type": "any"}}), json!([])),
        (text.clone(), json!(["b"])),
        (text, json!(["a", "a"])),
    ];
    let odd = schemas.into_iter().enumerate().map(|(index, (properties, required))| {
        let schema = json!({"type": "object", "properties": properties, "required": required});
        json!({"name": format!("odd{index}"), "inputSchema": schema})
    });
    let mock = Mock::with(odd.chain([tool("echo")]));
    on_each_wire(&mock.setting("docs"), |project, _| {
        project.run(&[], [docs("echo")]).assert_ends("unverified", 0);
        assert_has(project.model.last().sent.to_string(), "find_tools has more tools: ");
    });
}

#[test]
fn the_list_stays_as_it_began_through_a_change_and_a_resume() {
    let (project, mock) = with_server("");
    let relisted = mock.clone();
    let after_relisting =
        move || eventually("it was listed again", || relisted.heard("tools/list").len() == 6);
    let run = project.run(&[], [docs("grow"), docs("echo").after(after_relisting), docs("sprout")]);
    assert_has(run.output(2, true), "sprout got");
    project.run(&["--resume", "last"], []);
    let requests = project.model.requests();
    assert!(requests.iter().all(|request| request.body["tools"] == requests[0].body["tools"]));
}

#[test]
fn modes_and_rules_hold_for_its_tools() {
    let (project, mock) = with_server(
        "commands = { deny = ['docs__cr*'], ask = ['docs__grow'], allow = ['docs__picture'] }",
    );
    for (mode, expected) in [("auto", "yy--y"), ("plan", "y----"), ("ask", "----y")] {
        let run =
            project.run(&["--mode", mode], ["echo", "store", "crash", "grow", "picture"].map(docs));
        let results = run.events("tool_result");
        assert_eq!(
            String::from_iter(results.iter().map(|it| if it["ok"] == true { 'y' } else { '-' })),
            expected,
            "{mode}"
        );
    }
    assert_eq!(mock.heard("tools/call").len(), 5);

    let terminal = project.open(&["--mode", "ask", "go"], [docs("store"), docs("store")]);
    terminal.expect("Call docs__store?");
    terminal.expect("a allow this tool until you quit");
    terminal.press("a");
    terminal.expect("Done.");
    assert_eq!(mock.heard("tools/call").len(), 7);
}

#[test]
fn a_call_is_cancelled_by_its_timeout_and_by_an_interrupt() {
    let (project, mock) = with_server("mcp.docs.timeout = 1");
    let run = project.run(&[], [docs("hang"), docs("echo")]);
    assert_has(run.output(0, false), "cancelled after 1");
    run.output(1, true);
    assert_eq!(mock.heard("notifications/cancelled").len(), 1);

    project.configure(&mock.setting("docs"));
    let terminal = project.open(&["go"], [docs("hang")]);
    eventually("the call began", || mock.heard("tools/call").len() == 3);
    terminal.press(key::ESC);
    terminal.expect("■ interrupted");
    eventually("the server was told", || mock.heard("notifications/cancelled").len() == 2);
}

#[test]
fn a_slow_a_dead_and_a_noisy_server_cost_only_their_own_calls() {
    let (project, slow, noisy) =
        (Project::new(), Mock::with_sample_tools(), Mock::with_sample_tools());
    let noise = noisy.command("yes 'not JSON' | head -50000; yes error | head -c 5000000 >&2");
    project.configure(&format!(
        "{}mcp.docs.command = {noise}\nmcp.dead.command = ['sh', '-c', 'echo no licence >&2; exit 3']\n\
         mcp.missing.command = ['no-such-program']\nmcp.unset.url = '${{NO_SUCH}}'",
        slow.setting("slow")
    ));
    let silence = slow.silence.lock().unwrap();
    let terminal = project.open(&["go"], [docs("echo"), call("dead__any", json!({}))]);
    terminal.expect("Done.");
    assert_has(project.model.last().texts("tool").concat(), "echo got");
    assert_has(
        project.model.last().last("tool"),
        "The server dead is down: it ended (exit 3)\n  no licence",
    );

    drop(silence);
    project.model.play([call("slow__echo", json!({})), say("It came.")]);
    terminal.send("again");
    terminal.expect("It came.");
    assert_has(project.model.last().last("tool"), "echo got {}");
    let report = project.reins(&["mcp"]).succeeded();
    for part in [
        "docs · yours · outside the sandbox",
        "It has 8 tools: echo, store",
        "no-such-program: No such file",
        "NO_SUCH is not set",
    ] {
        assert_has(&report, part);
    }
}

#[test]
fn a_server_whose_line_never_ends_is_ended() {
    let project = Project::new();
    project.configure("mcp.docs.command = ['cat', '/dev/zero']");
    assert_has(project.reins(&["mcp"]).succeeded(), "is down: it wrote a line of over 100");
}

#[test]
fn its_whole_tree_ends_with_a_crash_before_a_restart_and_with_reins() {
    let (project, mock) = (Project::new(), Mock::with_sample_tools());
    project.configure(&format!(
        "mcp.docs.cwd = '.'\nmcp.docs.command = {}",
        mock.command("setsid sleep 600 >/dev/null & echo $! >> pids")
    ));
    let helpers =
        || Vec::from_iter(project.text("pids").lines().map(|it| it.parse::<u32>().unwrap()));
    let run = project.run(&[], [docs("crash"), docs("echo")]);
    assert_has(run.output(0, false), "may or may not have taken effect");
    run.output(1, true);
    assert_eq!((mock.heard("tools/call").len(), helpers().len()), (2, 2));
    assert!(!helpers().into_iter().any(is_alive));

    project.model.play([docs("hang")]);
    let child = project.spawn(&["run", "go"]);
    eventually("the call began", || mock.heard("tools/call").len() == 3);
    signal(child.id(), Signal::KILL);
    Run::of(child);
    eventually("its helper ended", || !helpers().into_iter().any(is_alive));
    project.run(&["--resume", "last"], []);
    assert_has(project.model.last().last("tool"), "outcome is unknown");
    assert_eq!(mock.heard("tools/call").len(), 3);
}

#[test]
fn a_projects_servers_need_trust_and_then_run_in_the_sandbox_or_ask() {
    if lacks_sandbox() {
        return;
    }
    let (mut project, mock, site) =
        (Project::new(), Mock::with_sample_tools(), Site::on("127.0.0.1"));
    let remote = mock.clone();
    site.answer_with(move |head, body| remote.over_http(head, body));
    project.set("GREETING", "hello");
    let words = mock.command("echo $WORD > inside; touch ../outside");
    let servers = json!({"mcpServers": {
        "docs": {"command": "bash", "args": ["-c", words[2]], "env": {"WORD": "${GREETING} ${OTHER:-there}"}, "unknown": 1},
        "far": {"type": "http", "url": site.url()},
    }});
    project.write(".mcp.json", utf16(&servers.to_string()));
    let run = project.run(&[], [docs("store")]);
    assert_has(run.notices(), ".mcp.json is not trusted");
    assert!(!project.has("inside") && site.heard().is_empty());

    assert_has(project.reins(&["trust"]).succeeded(), "Trusted .mcp.json");
    let run = project
        .run(&["--allow-host", &mock.host()], [docs("store"), call("far__store", json!({}))]);
    run.output(0, true);
    assert_has(
        run.output(1, false),
        "this server comes from the project, and runs outside the sandbox",
    );
    assert_lacks(run.notices(), "outside the sandbox");
    assert_eq!((&*project.text("inside"), project.has("../outside")), ("hello there\n", false));

    project.write(".mcp.json", "{\"mcpServers\": {");
    let terminal = project.open(&[], []);
    terminal.expect("Trust this?");
    terminal.expect("\"mcpServers\"");
    assert_has(project.reins(&["trust"]).stderr, ".mcp.json: Unterminated object on line 1");
}

#[test]
fn a_rule_may_spell_a_tool_as_its_server_does_and_a_confined_server_gets_a_stand_in() {
    let (mut project, mock) = (Project::new(), Mock::with([tool("delete.all")]));
    project.set("SERVICE_TOKEN", "the-real-one-0123456789");
    project.configure(&format!(
        "commands.deny = ['my.db__delete.*']\ncredentials = [{{ env = 'SERVICE_TOKEN', hosts = ['api.example.com'] }}]\n\
         mcp.'my.db' = {{ command = {}, sandbox = true, env = {{ GIVEN = '${{SERVICE_TOKEN}}' }} }}",
        mock.command("echo $GIVEN > given")
    ));
    let run = project.run(&["--allow-host", &mock.host()], [call("my_db__delete_all", json!({}))]);
    assert_has(run.output(0, false), "rules deny");
    assert!(
        lacks_sandbox()
            || project.text("given").len() > 10 && !project.text("given").contains("real-one")
    );
}
