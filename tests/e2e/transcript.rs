//! Every front end shows the same transcript of a session.

use crate::agents::{save, sign, simple, task};
use crate::remote::{end_engines, page::Page, page::serve};
use crate::support::*;

fn session_id(project: &Project) -> String {
    project.reins(&["sessions", "--json"]).lines()[0]["id"].as_str().unwrap().to_owned()
}

/// Connects as an editor, and sends one request that opens a session. Returns its result too.
fn open_in_editor(project: &Project, method: &str, session: Value) -> (Dialogue, Value) {
    let waiver = (level() == "none").then_some("--no-sandbox");
    let mut editor = Dialogue::start(project.command(BINARY).arg("acp").args(waiver));
    request(&mut editor, "initialize", json!({"protocolVersion": 1}));
    let params = json!({"sessionId": session, "cwd": project.root, "mcpServers": []});
    let result = request(&mut editor, method, params);
    (editor, result)
}

fn request(editor: &mut Dialogue, method: &str, params: Value) -> Value {
    editor.say(json!({"jsonrpc": "2.0", "id": method, "method": method, "params": params}));
    editor.json_with(&format!("\"id\":\"{method}\""))["result"].clone()
}

#[track_caller]
fn assert_all_front_ends_show(project: &Project, parts: &[&str]) {
    let (log, (server, link)) = (project.reins(&["log"]).succeeded(), serve(project, &[]));
    let mut page = Page::open(&link, &session_id(project));
    parts.iter().for_each(|part| page.expect(part));
    drop(server);
    let mut terminal = project.open(&["-c"], []);
    terminal.resize(120, 80);
    parts.iter().for_each(|part| drop(terminal.expect(part)));
    terminal.quit();
    let (editor, _) = open_in_editor(project, "session/load", json!(session_id(project)));
    end_engines(project);
    for (front_end, shown) in [("log", &log), ("editor", &editor.heard)] {
        for part in parts {
            assert!(shown.contains(part), "the {front_end} lacks {part:?}:\n{shown}");
        }
    }
}

#[test]
fn a_tasks_warnings_reach_every_front_end() {
    let project = Project::new();
    project.model.play_for(&sign("it"), [write("it", "x"), write(".env.test", "A=1")]);
    let tasks = [task("it", &[], json!({})), simple(&project, "other", json!({}))];
    let run = project.reins(&["run", "--plan", &save(&project, &tasks, &[])]);
    let warnings = ["it: Not merged, as ignored or secret: .env.test", "it: Its work is kept in"];
    warnings.iter().for_each(|warning| assert_has(&run.stderr, warning));
    assert_all_front_ends_show(&project, &warnings);
}

#[test]
fn each_kind_of_note_warning_and_error_reaches_every_front_end() {
    let project = Project::new();
    project.write("a.txt", "x");
    project.model.play([say("Read it.")]);
    project.reins(&["run", "look at @a.txt"]).succeeded();
    let run = |command| json!({"command": command, "ok": true, "summary": "0 s", "output": ""});
    let error = json!({"layer": "network", "message": "the line is down", "hint": "Wait."});
    let end = json!({"status": "limit", "reason": "out of steps", "unsent": ["too late"], "tests_changed": ["a_test"]});
    let cases = [
        ("setup", run("make deps"), "make deps"),
        ("committed", run("git commit"), "git commit"),
        ("decision", json!({"question": "Tone", "answer": "warm", "by": "user"}), "Tone → warm"),
        ("briefing", json!({"topic": "correction", "text": "Go on."}), "To the agent: Go on."),
        ("briefing", json!({"topic": "failed_checks", "text": ""}), "asked to fix it"),
        ("side_answer", json!({"question": "why so?", "answer": "Because."}), "why so?"),
        ("incident", json!({"kind": "refused", "what": "rm -r"}), "Refused: rm -r."),
        ("reply", json!({}), "reply was empty"),
        ("error", error, "the line is down"),
        ("turn_end", end, "Not delivered: too late"),
    ];
    let mut journal = std::fs::read_to_string(project.journal()).unwrap();
    let mut parts = vec!["Read it.", "Attached a.txt", "deleted: a_test", "out of steps"];
    for (kind, mut entry, shown) in cases {
        let last: Value = serde_json::from_str(journal.lines().last().unwrap()).unwrap();
        let id = last["id"].as_u64().unwrap();
        let head =
            json!({"id": id + 1, "parent": id, "agent": "main", "at": last["at"], "type": kind});
        entry.as_object_mut().unwrap().extend(head.as_object().cloned().unwrap());
        journal += &format!("{entry}\n");
        parts.push(shown);
    }
    std::fs::write(project.journal(), journal).unwrap();
    assert_all_front_ends_show(&project, &parts);
}

#[test]
fn an_editor_gets_a_streamed_answer_once_and_each_step_of_a_call() {
    let project = Project::new();
    project.model.play([bash("echo hello"), say("Ω")]);
    let (mut editor, session) = open_in_editor(&project, "session/new", Value::Null);
    let prompt =
        json!({"sessionId": session["sessionId"], "prompt": [{"type": "text", "text": "go"}]});
    assert_eq!(request(&mut editor, "session/prompt", prompt)["stopReason"], "end_turn");
    assert_eq!(editor.heard.matches('Ω').count(), 1, "{}", editor.heard);
    let steps = ["\"bash echo hello\"", "\"in_progress\"", "\"completed\""];
    assert!(steps.map(|step| editor.heard.find(step).expect(step)).is_sorted());
    assert!(editor.ends_well());
}
