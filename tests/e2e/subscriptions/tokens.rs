use std::os::unix::process::CommandExt;

use rustix::process::{Pid, Signal, kill_process_group};

use super::openai::refresh_token;
use super::*;

#[test]
fn sixteen_processes_that_need_a_new_token_at_once_make_one_refresh() {
    let ((project, openai), latch) = (signed_in(0), Latch::default());
    openai.state().refresh_latch = Some(latch.clone());
    project.model.ignore_prefix();
    let runs: Vec<_> = (0..16).map(|_| project.spawn(&["run", "--json", "hello"])).collect();
    let is_refreshing = |run: &std::process::Child| {
        children(run.id()).into_iter().any(|pid| ps(pid, "args").contains("__refresh"))
    };
    runs.iter().for_each(|run| eventually("it needs a token", || is_refreshing(run)));
    latch.open();
    runs.into_iter().for_each(|run| Run::of(run).assert_ends("unverified", 0));
    assert_eq!(openai.state().refreshes, 1);
}

#[test]
fn a_session_that_is_killed_or_interrupted_in_mid_refresh_loses_no_token() {
    for signal in [Signal::KILL, Signal::INT] {
        let ((project, openai), latch) = (signed_in(0), Latch::default());
        openai.state().refresh_latch = Some(latch.clone());
        let mut command = project.command(BINARY);
        let run = command.args(["run", "--no-sandbox", "hello"]).process_group(0).spawn().unwrap();
        eventually("the old token is spent", || openai.state().refreshes == 1);
        kill_process_group(Pid::from_child(&run), signal).unwrap();
        assert_ne!(Run::of(run).code, 0);
        latch.open();
        project.run(&[], []).assert_ends("unverified", 0);
        assert_eq!(openai.state().refreshes, 1);
    }
}

#[test]
fn a_token_that_is_refused_in_mid_task_is_renewed_and_the_reasoning_stays() {
    let (project, openai) = signed_in(3600);
    let shared = openai.clone();
    let expire = move || shared.state().refuses_access_tokens_up_to = 1;
    project.run(&[], [write("a", "a").after(expire)]).assert_ends("unverified", 0);
    assert_has(saved_login(&project), &refresh_token(2));
    assert_has(project.model.last().sent["input"].to_string(), "encrypted_content");
}

#[test]
fn a_revoked_login_is_dropped_and_the_session_goes_on_after_a_sign_in() {
    let (project, openai) = signed_in(3600);
    let shared = openai.clone();
    let run = project.run(&[], [write("a", "a").after(move || shared.disconnect())]);
    assert_error(&run, &["was revoked or has expired (invalid_grant)", "reins login chatgpt"]);
    assert_lacks(saved_login(&project), "_token");
    login(&project, &openai, "chatgpt").succeeded();
    project.run(&["--resume", "last"], []).assert_ends("unverified", 0);
    assert_eq!(project.model.last().texts("tool").len(), 1);
}

#[test]
fn an_outage_of_the_sign_in_server_keeps_the_login_and_a_token_that_still_works_is_used() {
    for (lifetime, status, code) in [(120, "unverified", 0), (0, "error", 4)] {
        let (project, openai) = signed_in(lifetime);
        openai.state().is_down = true;
        project.run(&[], []).assert_ends(status, code);
        openai.state().is_down = false;
        project.run(&[], []).assert_ends("unverified", 0);
        assert_eq!(openai.state().refreshes, 1);
    }
}

#[test]
fn a_damaged_login_is_named_without_its_content_and_can_be_forgotten() {
    let (project, openai) = signed_in(3600);
    let damaged =
        saved_login(&project).replace("\"tokens\": {", "\"tokens\": \"secret-1\", \"x\": {");
    fs::write(project.home.join("logins/chatgpt/default.json"), damaged).unwrap();
    let run = project.run(&[], []);
    assert_error(&run, &["damaged login", "--forget"]);
    assert_lacks(run.stdout, "secret-1");
    assert_has(project.reins(&["logout", "chatgpt", "--forget"]).succeeded(), "not confirmed");
    login(&project, &openai, "chatgpt").succeeded();
}
