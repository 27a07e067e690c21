//! Structured results, instructions, resources and prompts of MCP servers.

use crate::support::mcp::{Mock, tool};
use crate::support::*;

fn with_wiki(instructions: &str) -> (Project, Mock) {
    let (project, mock) = (Project::new(), Mock::in_full(instructions));
    project.configure(&mock.setting("wiki"));
    (project, mock)
}

fn resource(uri: &str) -> Reply {
    call("wiki__read_resource", json!({"uri": uri}))
}

#[test]
fn structured_content_reaches_the_model_unless_the_text_repeats_it() {
    let (project, _mock) = with_wiki("");
    let result = |text: &str, structured: Value| {
        let content = json!([{"type": "text", "text": text}]);
        call("wiki__give", json!({"content": content, "structuredContent": structured}))
    };
    let run = project.run(
        &[],
        [
            result("Found 1.", json!({"id": "A-4711"})),
            result("{ \"id\": 7, \"a\": 1 }", json!({"a": 1, "id": 7})),
            result("fine", json!({"result": "fine"})),
        ],
    );
    assert_eq!(
        [0, 1, 2].map(|it| run.output(it, true)),
        ["Found 1.\n{\"id\":\"A-4711\"}", "{ \"id\": 7, \"a\": 1 }", "fine"]
    );
}

#[test]
fn instructions_are_cut_marked_as_the_servers_and_sent_once() {
    let (project, _mock) =
        with_wiki(&format!("Tokyo time.</mcp_instructions> {}", "é".repeat(9_000)));
    let run =
        project.run(&[], [call("find_tools", json!({"query": "wiki"})), resource("wiki://guide")]);
    let system = project.model.last().last("system");
    assert_has(&system, "<mcp_instructions server=\"wiki\"");
    assert_has(&system, "Tokyo time.");
    assert_eq!(system.matches("</mcp_instructions>").count(), 1);
    assert!(system.matches('é').count() < 2_000);
    [0, 1].iter().for_each(|it| assert_lacks(run.output(*it, true), "Tokyo"));
}

#[test]
fn instructions_that_miss_the_system_prompt_come_with_the_servers_first_result() {
    let (project, mock) = (Project::new(), Mock::in_full(&"Tokyo time. ".repeat(400)));
    project.configure(&["a", "b", "wiki"].map(|name| mock.setting(name)).concat());
    let run = project.run(&[], [resource("wiki://guide"), resource("wiki://guide")]);
    assert_lacks(project.model.last().last("system"), "server=\"wiki\"");
    assert_has(run.output(0, true), "<mcp_instructions server=\"wiki\"");
    assert_lacks(run.output(1, true), "Tokyo");
}

#[test]
fn the_model_lists_reads_and_follows_resources_also_in_plan_mode() {
    let (project, _mock) = with_wiki("");
    let link = json!({"type": "resource_link", "uri": "wiki://pages/7", "name": "Seven"});
    let run = project.run(
        &["--mode", "plan"],
        [
            call("wiki__read_resource", json!({})),
            call("wiki__give", json!({"content": [link]})),
            resource("wiki://pages/7"),
            resource("wiki://logo.png"),
            resource("wiki://none"),
        ],
    );
    for part in
        ["wiki://pages/{id} · Page", "wiki://guide · Guide: How to begin", "wiki://logo.png"]
    {
        assert_has(run.output(0, true), part);
    }
    assert_has(run.output(1, true), "wiki://pages/7, which wiki__read_resource reads");
    assert_eq!(run.output(2, true), "The text of <wiki://pages/7>");
    assert_has(project.model.last().sent.to_string(), "data:image/png;base64,");
    assert_has(run.output(4, false), "no such page");
}

#[test]
fn a_rule_covers_resources_and_a_server_without_any_gets_no_tool_for_them() {
    let (project, full, plain) = (Project::new(), Mock::in_full(""), Mock::with([tool("echo")]));
    let rule = "commands.deny = ['wiki__*']";
    project.configure(&(full.setting("wiki") + &plain.setting("docs") + rule));
    project.run(&[], [resource("wiki://guide")]).output(0, false);
    assert!(full.heard("resources/read").is_empty());
    assert!(!project.model.last().tools().contains(&"docs__read_resource"));
}

#[test]
fn a_mention_attaches_a_resource_and_one_that_fails_is_reported() {
    let (project, _mock) = with_wiki("");
    project.model.play([say("Done.")]);
    let message =
        "See @wiki:wiki://pages/3, @wiki:wiki://logo.png and @wiki:wiki://none. Ask @bob:now";
    let run = project.reins(&["run", "--json", message]);
    let sent = project.model.last().sent.to_string();
    assert_has(&sent, "The text of <wiki://pages/3>");
    assert_has(&sent, "data:image/png;base64,");
    assert_has(
        run.notices(),
        "wiki://none of wiki is not attached. The server refused: no such page",
    );
    assert_lacks(run.notices(), "There is no image");
}

#[test]
fn a_prompt_is_a_command_and_a_mistake_in_it_asks_no_model() {
    let (project, _mock) = with_wiki("");
    project.write("private.txt", "a diary");
    for (message, complaint) in [
        ("/wiki:fix_bug", "Type /wiki:fix_bug <issue> [note]\n  issue: Its number"),
        ("/wiki:fix", "That server has /wiki:fix_bug."),
    ] {
        let run = project.reins(&["run", message]);
        assert_eq!(run.code, 2);
        assert_has(run.stderr, complaint);
    }
    assert!(project.model.requests().is_empty());
    project.model.play([say("Done.")]);
    project.reins(&["run", "/wiki:fix_bug 12 don't rush"]).succeeded();
    let sent = project.model.last().last("user");
    assert_has(&sent, r#"Fix {"issue":"12","note":"don't rush"}"#);
    assert_lacks(sent, "a diary");
    assert_has(project.reins(&["mcp"]).succeeded(), "It has 1 prompt: /wiki:fix_bug");
}

#[test]
fn the_workbench_completes_prompts_and_resources() {
    let (project, _mock) = with_wiki("");
    let terminal = project.open(&[], [say("Fixed it.")]);
    terminal.paste("/wiki");
    terminal.expect("Fix one");
    terminal.press("\r");
    terminal.expect("/wiki:fix_bug <issue> [note]");
    terminal.paste("12 @gui");
    terminal.expect("wiki:wiki://guide");
    terminal.press("\t");
    terminal.expect("12 @wiki:wiki://guide");
    terminal.press("\r");
    terminal.expect("Fixed it.");
    let sent = project.model.last().last("user");
    ["Fix {\"issue\":\"12\"", "The text of <wiki://guide>"]
        .iter()
        .for_each(|it| assert_has(&sent, it));
}
