//! `reins serve`, as its page speaks to it. `outside::phone` has the page itself.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;

use url::{Position, Url};

use super::*;
use crate::extending::elicitation::{name_form, with_asking_server};

pub fn serve(project: &Project, flags: &[&str]) -> (Dialogue, String) {
    let waiver = (level() == "none").then_some("--no-sandbox");
    let port = (!flags.contains(&"--listen")).then_some(["--listen", "0"]);
    let mut server = Dialogue::start(
        project
            .command(BINARY)
            .arg("serve")
            .args(port.into_iter().flatten())
            .args(flags)
            .args(waiver),
    );
    let link = server.line_with("://");
    (server, link)
}

/// A `host` among the `headers` takes the place of the address's.
fn begin(method: &str, address: &str, headers: &str, body: &str) -> BufReader<TcpStream> {
    let url = Url::parse(address).unwrap();
    let (host, target) =
        (&url[Position::BeforeHost..Position::AfterPort], &url[Position::BeforePath..]);
    let named = if headers.contains("host:") { String::new() } else { format!("host: {host}\r\n") };
    let mut stream = TcpStream::connect(host).unwrap();
    stream.set_read_timeout(Some(WAIT_TIMEOUT)).unwrap();
    write!(
        stream,
        "{method} {target} HTTP/1.0\r\n{named}{headers}content-length: {}\r\n\r\n{body}",
        body.len()
    )
    .unwrap();
    BufReader::new(stream)
}

/// The status, and all of the response.
pub fn request(method: &str, address: &str, headers: &str, body: &str) -> (u16, String) {
    let mut response = String::new();
    let _ = begin(method, address, headers, body).read_to_string(&mut response);
    (response.get(9..12).map_or(0, |status| status.parse().unwrap()), response)
}

struct Page {
    stream: BufReader<TcpStream>,
    acts: String,
    heard: String,
}

impl Page {
    fn open(link: &str, session: &str) -> Self {
        let mut page = Self {
            stream: begin("GET", &format!("{link}sessions/{session}"), "", ""),
            acts: String::new(),
            heard: String::new(),
        };
        page.expect("\"stream\":");
        page.acts =
            format!("{link}acts/{}", &page.heard.split("\"stream\":\"").nth(1).unwrap()[..32]);
        page
    }

    #[track_caller]
    fn expect(&mut self, part: &str) {
        let deadline = std::time::Instant::now() + WAIT_TIMEOUT;
        while !self.heard.contains(part) {
            let has_more = self.stream.read_line(&mut self.heard).is_ok_and(|length| length > 0);
            assert!(
                has_more && std::time::Instant::now() < deadline,
                "no {part:?} in:\n{}",
                self.heard
            );
        }
    }

    fn act(&self, act: Value, headers: &str) -> u16 {
        request(
            "POST",
            &self.acts,
            &format!("content-type: application/json\r\n{headers}"),
            &act.to_string(),
        )
        .0
    }

    /// That of the last button with these words.
    fn button(&mut self, words: &str) -> Value {
        let lead = format!("\"children\":[\"{words}\"],\"act\":");
        self.expect(&lead);
        serde_json::Deserializer::from_str(self.heard.rsplit(&lead).next().unwrap())
            .into_iter()
            .next()
            .unwrap()
            .unwrap()
    }

    fn tap(&mut self, words: &str) {
        let act = self.button(words);
        assert_eq!(self.act(act, ""), 204);
    }
}

#[test]
fn without_the_token_or_from_another_host_or_origin_a_request_gets_nothing() {
    let project = Project::new();
    let run = Detached::start(&project, &["--mode", "ask"], [write("a", "x")]);
    let (server, link) = serve(&project, &[]);
    assert!(link.starts_with("http://127.0.0.1:") && server.heard.contains('▀'));
    let (origin, token) = link.trim_end_matches('/').rsplit_once('/').unwrap();
    for path in ["", "page.js", "sessions", &format!("sessions/{}", run.id)] {
        let refusals = [
            (format!("{origin}/{path}"), "", 401),
            (format!("{origin}/{}/{path}", "0".repeat(token.len())), "", 401),
            (format!("{link}{path}"), "host: rebound.example\r\n", 403),
            (format!("{link}{path}"), "origin: http://127.0.0.1:1\r\n", 403),
            (format!("{link}{path}"), "origin: null\r\n", 403),
            (
                format!("{link}{path}"),
                "sec-fetch-site: same-site\r\nsec-fetch-dest: script\r\n",
                403,
            ),
        ];
        for (address, headers, status) in refusals {
            let response = request("GET", &address, headers, "");
            assert!(
                response.0 == status && response.1.ends_with("\r\n\r\n"),
                "{address} {headers}{}",
                response.1
            );
        }
    }
    assert_has(request("GET", &link, "", "").1, "content-security-policy: default-src 'none'");
    let mut page = Page::open(&link, &run.id);
    let apply = page.button("Apply");
    assert_eq!(page.act(apply.clone(), "origin: https://other.example\r\n"), 403);
    assert_eq!(
        request("POST", &page.acts, "content-type: text/plain\r\n", &apply.to_string()).0,
        415
    );
    assert_eq!(page.act(json!({"do": "shell", "command": "id"}), ""), 422);
    run.reaches("needs_you");
    assert_eq!(page.act(apply, &format!("origin: {origin}\r\n")), 204);
    page.expect("Done.");
    assert!(project.has("a"));

    assert!(
        serve(&project, &[]).1.contains(token)
            && !serve(&project, &["--new-token"]).1.contains(token)
    );
    assert!(
        serve(&project, &["--url", "https://box.example.net"])
            .1
            .starts_with("https://box.example.net/")
    );
}

#[test]
fn a_plan_is_read_decided_and_approved_and_its_changes_are_shown() {
    let project = Project::new();
    project.write("greeting.txt", "hello you\n");
    let replies = [
        plan("true; test -f greeting.txt"),
        edit("greeting.txt", "you", "world"),
        say("<img src=x onerror=alert(1)> [a](javascript:alert(1))"),
    ];
    let run = Detached::start(&project, &["--mode", "plan"], replies);
    let (_server, link) = serve(&project, &[]);
    run.reaches("needs_you");
    assert_has(request("GET", &format!("{link}sessions"), "", "").1, "a plan needs your approval");
    let mut page = Page::open(&link, &run.id);
    ["Greet the whole world", "audience", "say hello", "greeting.txt", "$ true; test"]
        .iter()
        .for_each(|it| page.expect(it));
    page.tap("formal");
    page.tap("Approve");
    page.expect("✓ verified");
    assert_has(project.model.requests()[1].last("tool"), "formal");
    ["\"tag\":\"img\"", "\"href\":\"javascript"]
        .iter()
        .for_each(|it| assert_lacks(&page.heard, it));

    page.heard.clear();
    page.act(json!({"do": "follow", "on": true}), "");
    page.expect("diff greeting.txt");
    page.act(json!({"do": "show", "path": "greeting.txt"}), "");
    page.expect("{\"tag\":\"mark\",\"children\":[\"world\"]}");
}

#[test]
fn an_open_question_is_answered_in_a_field() {
    let project = Project::new();
    let replies = [call("ask_user", json!({"question": "Its name?"})), say("Named.")];
    let run = Detached::start(&project, &[], replies);
    let (_server, link) = serve(&project, &[]);
    run.reaches("needs_you");
    let mut page = Page::open(&link, &run.id);
    page.expect("Your answer");
    page.act(json!({"do": "reply", "id": 1, "text": "Shop"}), "");
    page.expect("Named.");
    assert_eq!(project.model.last().last("tool"), "The user answered: Shop");
}

#[test]
fn a_closed_session_is_shown_without_being_locked_and_a_message_wakes_it() {
    let project = Project::new();
    let id = project.run(&[], [say("The first answer.")]).events("session")[0]["id"]
        .as_str()
        .unwrap()
        .to_owned();
    let (_server, link) = serve(&project, &[]);
    let run = Detached { project: &project, id };
    let mut page = Page::open(&link, &run.id);
    page.expect("The first answer.");
    project.run(&["--resume", "last"], []).assert_ends("unverified", 0);

    project.model.play([long_step(), say("The last answer.")]);
    page.act(json!({"do": "send", "agent": "main", "text": "go on"}), "");
    page.expect("echo run");
    drop(page);
    project.write("on", "");
    run.reaches("closed");
    let mut page = Page::open(&link, &run.id);
    page.expect("The last answer.");
    let mut terminal = project.open(&["-c", "once more"], [say("From the terminal.")]);
    page.expect("From the terminal.");

    project.shell("rm on");
    project.model.play([long_step(), say("After both have left.")]);
    terminal.send("and again");
    page.expect("and again");
    terminal.quit();
    terminal.expect("The session is still running.");
    drop(page);
    project.write("on", "");
    run.reaches("closed");
    assert_has(project.reins(&["log"]).succeeded(), "After both have left.");
    Page::open(&link, "..%2F..").expect("there is no session");
}

#[test]
fn the_page_lists_a_plans_tasks_and_takes_the_answer_to_a_blocked_one() {
    let project = Project::new();
    let plan = crate::report::plan_with_a_question(&project);
    let run = project.reins(&["run", "--json", "--plan", &plan]);
    let (_server, link) = serve(&project, &[]);
    let mut page = Page::open(&link, run.events("session")[0]["id"].as_str().unwrap());
    ["1 question for you", "waits for lists", "Your answer", "Give it up"]
        .iter()
        .for_each(|it| page.expect(it));
    assert_eq!(page.act(json!({"do": "send", "agent": "lists", "text": "One unit"}), ""), 204);
    page.expect("3 of 3 tasks accepted");
    end_engines(&project);
}

#[test]
fn the_page_shows_a_changed_test_and_its_button_accepts_it() {
    let Some(project) = crate::report::priced() else { return };
    let run = project.run(&["--check", crate::report::CHECK], [crate::report::new_price()]);
    let (_server, link) = serve(&project, &[]);
    let mut page = Page::open(&link, run.events("session")[0]["id"].as_str().unwrap());
    ["To accept", "total(1), 2)", "total(1), 3)"].iter().for_each(|it| page.expect(it));
    page.tap("Accept the test");
    page.expect("✓ verified");
    end_engines(&project);
}

#[test]
fn a_servers_form_is_filled_in_on_the_page() {
    let project = Project::new();
    let _mock = with_asking_server(&project);
    let run = Detached::start(&project, &[], [name_form(), say("Done.")]);
    let (_server, link) = serve(&project, &[]);
    let mut page = Page::open(&link, &run.id);
    page.expect("The MCP server crm asks");
    let mut reply = page.button("Decline");
    reply["do"] = "reply".into();
    for text in ["", "Ann"] {
        reply["text"] = text.into();
        assert_eq!(page.act(reply.clone(), ""), 204);
    }
    page.tap("Send these answers");
    page.expect("Done.");
    assert_has(project.model.last().last("tool"), r#""content":{"name":"Ann"}"#);
}

#[test]
fn the_page_has_the_untested_functions_of_a_session_that_has_ended() {
    let Some(project) = crate::report::priced() else { return };
    project.run(&["--prove", "--check", crate::report::CHECK], [crate::report::refund()]);
    let (_server, link) = serve(&project, &[]);
    let id = project.reins(&["sessions", "--json"]).lines()[0]["id"].clone();
    Page::open(&link, id.as_str().unwrap()).expect("held by no check (refund)");
}

#[test]
fn the_to_do_list_is_on_the_page_while_the_agent_works() {
    let project = Project::new();
    let run =
        Detached::start(&project, &["--mode", "ask"], [crate::todo::steps(1), write("a", "x")]);
    let (_server, link) = serve(&project, &[]);
    assert_has(request("GET", &link, "", "").1, r#"data-slot="todo main""#);
    let mut page = Page::open(&link, &run.id);
    page.expect(r#""slot":"todo main""#);
    assert_has(page.heard.split(r#""slot":"todo main""#).last().unwrap(), "1 of 3 done");
    page.tap("Apply");
    page.expect("2 to-do items left open");
}
