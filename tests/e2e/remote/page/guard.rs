//! Who gets an answer from the server.

use super::client::{JSON, Page, request};
use super::serve;
use crate::remote::Detached;
use crate::support::*;

#[test]
fn without_the_token_or_from_another_host_or_origin_a_request_gets_only_advice() {
    let project = Project::new();
    let run = Detached::start(&project, &["--mode", "ask"], [write("a", "x")]);
    let (server, link) = serve(&project, &[]);
    assert!(link.starts_with("http://127.0.0.1:") && server.heard.contains('▀'));
    let (origin, token) = link.trim_end_matches('/').rsplit_once('/').unwrap();
    let poll = json!({"session": run.id, "wanted": {"heading": 0}}).to_string();
    for (method, path) in [("GET", ""), ("GET", "worker.js"), ("GET", "push"), ("POST", "poll")] {
        let (ours, mistyped) = (
            format!("{link}{path}"),
            "It is mistyped, or has been replaced. Run <code>reins serve",
        );
        let refusals = [
            (format!("{origin}/{path}"), "", 401, mistyped),
            (format!("{origin}/{}/{path}", "0".repeat(token.len())), "", 401, mistyped),
            (ours.clone(), "host: rebound.example\r\n", 403, "with <code>--url"),
            (ours.clone(), "origin: http://127.0.0.1:1\r\n", 403, ""),
            (ours.clone(), "origin: null\r\n", 403, ""),
            (ours, "sec-fetch-site: same-site\r\nsec-fetch-dest: script\r\n", 403, ""),
        ];
        for (address, headers, status, advice) in refusals {
            let (given, response) = request(method, &address, &format!("{JSON}{headers}"), &poll);
            let body = response.split_once("\r\n\r\n").unwrap().1;
            let is_advice =
                body.contains(advice) && body.is_empty() == advice.is_empty() && body.len() < 500;
            assert!(
                given == status && is_advice && !response.contains(token),
                "{address} {headers}{response}"
            );
        }
    }
    assert_has(request("GET", &link, "", "").1, "content-security-policy: default-src 'none'");
    assert_has(
        request("GET", link.trim_end_matches('/'), "", "").1,
        &format!("location: /{token}/\r\n"),
    );
    assert_has(request("GET", &format!("{link})"), "", "").1, "This link does not work");

    let mut page = Page::open(&link, &run.id);
    let (mut apply, address) = (page.act_of("Apply"), format!("{link}act"));
    let status =
        |headers: &str, act: &Value| request("POST", &address, headers, &act.to_string()).0;
    assert_eq!(status(&format!("{JSON}origin: https://other.example\r\n"), &apply), 403);
    assert_eq!(status("content-type: text/plain\r\n", &apply), 415);
    let id = std::mem::replace(&mut apply["id"], json!("../serve.token"));
    assert_eq!(status(JSON, &apply), 422);
    run.reaches("needs_you");
    apply["id"] = id;
    assert_eq!(status(&format!("{JSON}origin: {origin}\r\n"), &apply), 200);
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
