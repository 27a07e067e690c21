use std::fs;

use crate::support::*;

#[test]
fn a_mistake_is_reported_with_file_line_and_the_nearest_name() {
    let project = Project::new();
    for (settings, parts) in [
        ("cheks = []", ["config.toml, line 3", "Did you mean `checks`?"]),
        ("\n[providers.other]\nbaseurl = \"x\"", ["line 5", "Did you mean `base_url`?"]),
        ("checks\u{a0}= []", ["line 3", "U+00A0"]),
        ("checks = \"make\"", ["line 3", "expected a sequence"]),
        ("providers.test.wire_api = \"chats\"", ["line 3", "`chat`"]),
        ("providers.test.env_key = \"UNSET_KEY\"", ["UNSET_KEY is not set", "not an API key"]),
    ] {
        project.configure(settings);
        let run = project.run(&[], []);
        run.assert_ends("error", 2);
        parts.iter().for_each(|part| assert_has(&run.stderr, part));
    }
}

#[test]
fn wrong_usage_exits_with_2_and_names_the_next_step() {
    let project = Project::new();
    for (arguments, hint) in [
        (&["run", "-m", "coder", "go"][..], "PROVIDER/MODEL"),
        (&["run", "-m", "opnai/x", "go"], "Did you mean openai?"),
        (&["run", "-C", "absent", "go"], "cannot work in absent"),
        (&["run", "--config", "absent.toml", "go"], "--config"),
        (&["run", "--resume", "last", "go"], "no session"),
        (&["run", "--max-turns", "0", "go"], "--max-turns"),
        (&["log", "nonesuch"], "reins sessions"),
        (&[], "reins run"),
    ] {
        let run = project.reins(arguments);
        assert_eq!((run.code, &*run.stdout), (2, ""), "{arguments:?}");
        assert_has(run.stderr, hint);
    }
}

#[test]
fn a_configuration_file_works_however_it_was_saved() {
    let project = Project::new();
    let text = "# café crème\r\nmodel\t= \"test/org/other\"";
    for bytes in [
        text.into(),
        format!("\u{feff}{text}").into(),
        utf16(text),
        text.chars().map(|c| c as u8).collect(),
    ] {
        project.write("設定 file.toml", bytes);
        project.run(&["--config", "設定 file.toml"], []).assert_ends("unverified", 0);
        assert_eq!(project.model.last().body["model"], "org/other");
    }
}

#[test]
fn a_projects_file_counts_only_while_it_is_as_trusted() {
    let project = Project::new();
    let model_used = |flags: &[&str]| {
        let run = project.run(flags, []);
        (
            project.model.last().body["model"].as_str().unwrap().to_owned(),
            run.stdout.contains("reins trust"),
        )
    };
    project.write(".reins/config.toml", "model = \"test/project\"");
    assert_eq!(model_used(&[]), ("coder".into(), true));
    assert_has(project.reins(&["trust"]).stdout, "test/project");
    assert_eq!(model_used(&[]), ("project".into(), false));
    assert_eq!(model_used(&["-m", "test/flag"]), ("flag".into(), false));
    project.write(".reins/config.toml", "model = \"test/swapped\"");
    assert_eq!(model_used(&[]), ("coder".into(), true));
}

#[test]
#[cfg(target_os = "linux")]
fn without_reins_home_files_go_to_the_platforms_folders() {
    let mut project = Project::new();
    project.set("REINS_HOME", "");
    fs::create_dir_all(project.home.join(".config/reins")).unwrap();
    fs::rename(project.home.join("config.toml"), project.home.join(".config/reins/config.toml"))
        .unwrap();
    project.run(&[], []).assert_ends("unverified", 0);
    assert!(project.home.join(".local/share/reins/sessions").is_dir());
}
