//! The Model Context Protocol's own reference servers.

use std::net::{TcpListener, TcpStream};

use super::outside;
use crate::extending::elicitation::answer;
use crate::support::*;

const EVERYTHING: &str = "node_modules/.bin/mcp-server-everything";

fn try_everything(project: &Project) {
    let tool = |name: &str, arguments| call(&format!("all__{name}"), arguments);
    let run = project.run(
        &[],
        [
            tool("get-sum", json!({"a": 2, "b": 40})),
            tool("get-tiny-image", json!({})),
            tool("trigger-long-running-operation", json!({"duration": 60, "steps": 60})),
            tool("get-sum", json!({"a": "two"})),
            tool("get-structured-content", json!({"location": "Chicago"})),
            tool("read_resource", json!({})),
            tool("read_resource", json!({"uri": "demo://resource/dynamic/text/7"})),
            tool("get-resource-links", json!({"count": 1})),
            tool("trigger-elicitation-request", json!({})),
        ],
    );
    assert_has(run.output(0, true), "42");
    assert_has(project.model.last().sent.to_string(), "data:image/png;base64,");
    assert_has(run.output(2, false), "cancelled after");
    assert_has(run.output(3, false), "number");
    assert_has(run.output(4, true), "temperature");
    assert_has(run.output(5, true), "demo://resource/dynamic/text/{resourceId}");
    assert_has(run.output(6, true), "Resource 7");
    assert_has(run.output(7, true), "which all__read_resource reads");
    assert_has(run.output(8, true), "declined");
    assert_has(project.model.last().last("system"), "<mcp_instructions server=\"all\"");

    project.model.play([say("Done.")]);
    let message = "/all:args-prompt Oslo @all:demo://resource/dynamic/blob/8";
    project.reins(&["run", message]).succeeded();
    ["weather in Oslo", "Resource 8"]
        .iter()
        .for_each(|it| assert_has(project.model.last().last("user"), it));
}

#[test]
#[ignore = "needs the reference servers"]
fn the_everything_server_takes_a_filled_form_and_a_visit() {
    let project = Project::new();
    project.configure(&format!("mcp.all.command = [{:?}]", outside(EVERYTHING)));
    let visit = json!({"url": "https://app.example/in", "errorPath": true});
    let terminal = project.open(
        &["go"],
        [
            call("all__trigger-elicitation-request", json!({})),
            call("all__trigger-url-elicitation", visit),
        ],
    );
    answer(&terminal, "(1 of 13)", "Ann\r");
    (2..=13).for_each(|step| answer(&terminal, &format!("({step} of 13)"), "\r"));
    answer(&terminal, "Send these answers", "1");
    answer(&terminal, "If you trust modelcontextprotocol.io", "1");
    answer(&terminal, "If you trust app.example", "1");
    terminal.expect("Done.");
    let results = project.model.last().texts("tool");
    ["Name: Ann", "hero-1", "3.14"].iter().for_each(|it| assert_has(&results[0], it));
    assert_has(&results[1], "accept");
}

#[test]
#[ignore = "needs the reference servers"]
fn the_everything_server_works_on_its_streams() {
    let project = Project::new();
    project
        .configure(&format!("mcp.all = {{ command = [{:?}], timeout = 5 }}", outside(EVERYTHING)));
    try_everything(&project);
    assert_eq!(project.processes(), [0; 0]);
}

#[test]
#[ignore = "needs the reference servers"]
fn and_over_http() {
    let project = Project::new();
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let _server = Dialogue::start(
        project.command(outside(EVERYTHING)).arg("streamableHttp").env("PORT", port.to_string()),
    );
    eventually("it listened", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    project.configure(&format!("mcp.all = {{ url = 'http://127.0.0.1:{port}/mcp', timeout = 5 }}"));
    try_everything(&project);
}

#[test]
#[ignore = "needs the reference servers"]
fn the_filesystem_server_of_a_project_is_held_by_the_sandbox_and_its_work_is_checked() {
    let project = Project::new();
    let program = outside("node_modules/.bin/mcp-server-filesystem");
    project.write(".env", "KEY=a-secret-0123456789");
    project.write(
        ".mcp.json",
        json!({"mcpServers": {"files": {"command": program, "args": ["."]}}}).to_string(),
    );
    project.configure("checks = ['grep -q made made.txt']");
    project.reins(&["trust"]).succeeded();
    let path = |name: &str| project.root.join(name);
    let run = project.run(
        &["--grant", outside("").to_str().unwrap()],
        [
            call("files__write_file", json!({"path": path("made.txt"), "content": "made"})),
            call("files__read_text_file", json!({"path": path(".env")})),
        ],
    );
    run.assert_ends("verified", 0);
    assert_eq!(
        (&run.result()["changed"], &*run.output(1, true)),
        (&json!(["made.txt"]), "[no output]")
    );
}
