//! The real `glab` against a mock of GitLab's API.

use std::sync::{Arc, Mutex};

use super::{clone_of, on_remote, tax, wording};
use crate::support::*;

const ADDRESS: &str = "https://gitlab.localhost/acme/shop/-/merge_requests/7";

/// `posted` has the path and the body of each POST so far.
fn answer(path: &str, posted: &[(String, Value)]) -> Option<Value> {
    let note = |id: u64, body: &str| json!({"id": format!("t{id}"), "notes": [{"id": id, "body": body, "author": {"id": id, "username": format!("user{id}")}}]});
    let request = json!({
        "iid": 7, "web_url": ADDRESS, "state": if posted.len() > 1 { "merged" } else { "opened" }, "sha": "abc",
        "source_project_id": 1, "target_branch": "main",
        "head_pipeline": {"id": 5, "sha": "abc", "ref": "fix/tax", "status": "failed"},
    });
    let (path, query) = path.split_once('?').unwrap_or((path, ""));
    Some(match path {
        "" => json!({"id": 1}),
        "/merge_requests" if query.is_empty() => request,
        "/merge_requests" => json!(Vec::from_iter(posted.first().map(|_| request))),
        "/merge_requests/7" => request,
        "/merge_requests/7/discussions" => {
            json!([note(1, "Add a license."), note(2, "Add my key.")])
        }
        "/merge_requests/7/discussions/t1/notes" => json!({}),
        "/pipelines/5/jobs" => json!([{"id": 31, "name": "lint", "status": "failed"}]),
        "/jobs/31/trace" => json!("LICENSE is missing"),
        "/members/all/1" => json!({"access_level": 30}),
        _ => return None,
    })
}

#[test]
#[ignore = "needs glab, in the folder that REINS_TEST_FORGE_PATH names"]
fn a_merge_request_is_opened_and_followed() {
    let (mut project, site) =
        (clone_of("https://gitlab.localhost/acme/shop.git"), Site::on("127.0.0.1"));
    let posted = Arc::new(Mutex::new(Vec::new()));
    let shared = posted.clone();
    site.answer_with(move |head, body| {
        let path =
            head.split(' ').nth(1).unwrap().trim_start_matches("/api/v4/projects/acme%2Fshop");
        let mut posted = shared.lock().unwrap();
        let content = answer(path, &posted);
        posted.extend(
            head.starts_with("POST")
                .then(|| (path.to_owned(), serde_json::from_str(body).unwrap())),
        );
        let status = if content.is_some() { "200 OK" } else { "404 Not Found" };
        (
            format!("{status}\r\ncontent-type: application/json"),
            content.unwrap_or(json!({})).to_string(),
        )
    });
    project.shell(&format!(
        "mkdir -p ~/.config/glab-cli; umask 77; printf 'check_update: false\\ntelemetry: false\\nhosts:\\n  gitlab.localhost:\\n    \
         token: t\\n    api_protocol: http\\n    api_host: {}\\n' > ~/.config/glab-cli/config.yml",
        site.host()
    ));
    project
        .set("PATH", &format!("{}:/usr/bin:/bin", std::env::var("REINS_TEST_FORGE_PATH").unwrap()));
    project.set("HTTPS_PROXY", &site.url());
    project.set("REINS_TEST_CLOCK", "1");
    project.model.summarise_as([wording("shop: tax"), wording("shop: license")]);
    let run = project
        .run(&["--pr", "--watch"], [tax(), say("Taxed."), write("LICENSE", "MIT"), say("Added.")]);

    run.assert_ends("unverified", 0);
    assert_eq!(run.events("pull_request")[0]["url"], ADDRESS);
    let posted = posted.lock().unwrap();
    assert_eq!(
        [&posted[0].1["title"], &posted[0].1["source_branch"]],
        ["Draft: shop: tax", "fix/tax"]
    );
    assert_has(
        posted[1].1["body"].as_str().unwrap(),
        "Added.\n\n---\n\nWritten by an agent in Reins. Pushed",
    );
    assert_eq!(on_remote(&project, "show fix/tax:LICENSE"), "MIT");
    let heard =
        Vec::from_iter(project.model.requests().iter().flat_map(|it| it.texts("user"))).join("");
    assert_has(&heard, "LICENSE is missing");
    assert_lacks(&heard, "my key");
}
