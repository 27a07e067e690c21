//! The sandbox, the proxy and the secrets hold on a node as they do here.

use super::*;

const SECRET: &str = "swordfish-0123456789-tuna";

#[test]
fn a_node_gets_no_secret_and_reaches_only_allowed_hosts_through_this_machine() {
    if lacks_full_sandbox() || lacks_program("curl -V") {
        return;
    }
    let mut project = Project::with_system_path();
    let root = project.top().join("root.crt");
    let (service, closed) = (Site::with_tls(ELSEWHERE, &root), Site::on(ELSEWHERE));
    add_box(&project, &format!("[[credentials]]\nenv = 'SERVICE'\nhosts = ['{}']", service.host()));
    for (name, value) in
        [("SERVICE", SECRET), ("OPENAI_API_KEY", SECRET), ("SSL_CERT_FILE", root.to_str().unwrap())]
    {
        project.set(name, value);
    }
    project.write(".env", format!("TOKEN={SECRET}\n"));
    let (noted, seen) = (project.top().join("jobs"), project.top().join("environment"));
    let copy_environment = move || {
        let node = std::fs::read_to_string(&noted).unwrap();
        std::fs::write(&seen, std::fs::read(format!("/proc/{}/environ", node.trim())).unwrap())
            .unwrap();
    };
    let outside = project.top().join("outside");
    let steps = [
        bash(&format!("curl -fsS -H \"key: $SERVICE\" {} > answer", service.url()))
            .after(copy_environment),
        bash(&format!("curl -fsS {}", closed.url())),
        bash(&format!("echo x > {}", outside.display())),
    ];
    project.model.play_for(&sign("a"), steps);
    carry_out(&project, &ON_BOX, &[task("a", &["answer"], json!({}))], &[])
        .assert_ends("unverified", 0);

    assert_has(service.heard(), SECRET);
    assert_has(&outputs(&project, "a")[1], &format!("--allow-host {}", closed.host()));
    assert_eq!((&*closed.heard(), outside.exists()), ("", false));
    assert_eq!(
        project.shell(&format!(
            "grep -rl {SECRET} answer ../node ../environment || true; find ../node -name .env"
        )),
        ""
    );
}

#[test]
fn a_node_without_a_sandbox_runs_nothing() {
    if lacks_linux() {
        return;
    }
    let mut project = with_box("");
    project.kernel = Kernel::Bare;
    let run = carry_out(&project, &ON_BOX, &[task("a", &["a"], json!({}))], &[]);
    assert_has(report(&run, "a")["reason"].as_str().unwrap(), "there is no sandbox");
    assert!(project.model.requests_of(&sign("a")).is_empty());
}

#[test]
fn neither_a_link_nor_a_wide_grant_opens_more_on_a_node_and_other_agents_rules_hold_there() {
    if lacks_full_sandbox() {
        return;
    }
    let project = with_box("");
    let (top, elsewhere) = (project.top().display(), tempfile::tempdir().unwrap());
    std::fs::write(elsewhere.path().join("diary"), "private").unwrap();
    project.write(".claude/settings.json", r#"{"permissions": {"deny": ["Edit(list.txt)"]}}"#);
    project
        .model
        .play_for(&sign("link"), [bash(&format!("ln -s {} way", elsewhere.path().display()))]);
    let steps = [
        bash("cat way/diary"),
        bash(&format!("touch {top}/granted; cd {top}/node/*; touch planted")),
        read("list.txt"),
        edit("list.txt", "two", "2"),
        bash("echo > .claude/settings.json; touch b"),
    ];
    project.model.play_for(&sign("b"), steps);
    add_box(&project, &format!("grants = ['{top}:rw']"));
    for (id, file) in [("link", "way"), ("b", "b")] {
        assert_has(
            story(&carry_out(&project, &ON_BOX, &[task(id, &[file], json!({}))], &[])),
            "accepted",
        );
    }
    let said = outputs(&project, "b");
    assert_lacks(&said[0], "private");
    assert_has(&said[3], "forbids agents to change");
    assert_eq!(project.shell("ls .. | grep granted; find ../node -name planted"), "granted\n");
}
