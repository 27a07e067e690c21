//! A client on the Agent Client Protocol's official SDK.

use super::outside;
use crate::remote::long_step;
use crate::support::*;

fn start(project: &Project) -> Dialogue {
    let mut editor =
        Dialogue::start(project.command("node").arg(outside("editor.js")).args([BINARY, "acp"]));
    assert_eq!(
        request(&mut editor, "initialize", json!({"protocolVersion": 1}))["agentInfo"]["name"],
        "reins"
    );
    editor
}

fn request(editor: &mut Dialogue, method: &str, params: Value) -> Value {
    editor.say(json!([method, params]));
    editor.json_with("\"response\"")["response"].clone()
}

#[test]
#[ignore = "needs the protocol's SDK"]
fn an_editor_prompts_approves_follows_cancels_and_loads() {
    let project = Project::new();
    project.write("greeting.txt", "hello you\n");
    let mut editor = start(&project);
    let servers = json!([{"name": "all", "command": outside("node_modules/.bin/mcp-server-everything"), "args": [], "env": []}]);
    let session = request(
        &mut editor,
        "session/new",
        json!({"cwd": project.root, "mcpServers": servers}),
    )["sessionId"]
        .clone();
    let prompt = |text: &str| json!(["session/prompt", {"sessionId": session, "prompt": [{"type": "text", "text": text}]}]);
    assert_has(editor.line_with("available_commands_update"), "review");

    let echo = call("all__echo", json!({"message": "from the editor's server"}));
    project.model.play([
        echo,
        plan("grep -q world greeting.txt"),
        edit("greeting.txt", "you", "world"),
        say("It greets the world."),
    ]);
    editor.say(prompt("Greet everybody"));
    editor.line_with("Echo: from the editor's server");
    assert_eq!(
        editor.json_with("\"sessionUpdate\":\"plan\"")["entries"][0]["content"],
        "Change the words"
    );
    assert_has(editor.line_with("\"permission\""), "grep -q world");
    request(&mut editor, "session/set_mode", json!({"sessionId": session, "modeId": "ask"}));
    editor.say(json!("Approve"));
    let asked = &editor.json_with("\"permission\"")["permission"]["toolCall"]["content"][0];
    assert_eq!(
        (&asked["oldText"], &asked["newText"]),
        (&json!("hello you\n"), &json!("hello world\n"))
    );
    editor.say(json!("Apply"));
    assert_eq!(editor.json_with("\"response\"")["response"]["stopReason"], "end_turn");
    ["\"status\":\"in_progress\"", "agent_message_chunk", "check grep -q world", "✓ verified"]
        .iter()
        .for_each(|it| assert_has(&editor.heard, it));

    project.model.play([long_step()]);
    editor.say(prompt("Wait"));
    editor.line_with("\"permission\"");
    editor.say(json!("Run"));
    eventually("the command began", || project.has("runs"));
    editor.say(json!(["session/cancel", {"sessionId": session}]));
    assert_eq!(editor.json_with("\"response\"")["response"]["stopReason"], "cancelled");
    assert!(editor.ends_well() && !editor.heard.contains("complaint"), "{}", editor.heard);

    let mut editor = start(&project);
    assert_eq!(
        request(&mut editor, "session/list", json!({"cwd": project.root}))["sessions"][0]["title"],
        "Greet everybody"
    );
    let loaded = request(
        &mut editor,
        "session/load",
        json!({"sessionId": session, "cwd": project.root, "mcpServers": []}),
    );
    assert_eq!(loaded["modes"]["currentModeId"], "ask");
    ["user_message_chunk", "It greets the world.", "hello world"]
        .iter()
        .for_each(|it| assert_has(&editor.heard, it));
    project.model.play([say("Still here.")]);
    editor.say(prompt("And now?"));
    editor.line_with("end_turn");
    assert_has(project.model.last().texts("user").concat(), "Greet everybody");
    assert!(editor.ends_well() && !editor.heard.contains("complaint"), "{}", editor.heard);
}
