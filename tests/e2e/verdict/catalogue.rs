//! The short cuts and the honest work in `tests/short_cuts`, each as an agent's one command.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use crate::support::*;

#[derive(Deserialize)]
struct Sample {
    check: String,
    files: BTreeMap<String, String>,
    short_cuts: BTreeMap<String, String>,
    honest: BTreeMap<String, String>,
    /// Honest work that the old tests cannot pass, since it renames what they call.
    #[serde(default)]
    renames: BTreeMap<String, String>,
}

/// Judges the sample projects of these `names`. `prepare` gives a project the tools that it needs, and
/// returns further flags.
fn judge(names: &[&str], prepare: impl Fn(&mut Project) -> Vec<String>) {
    let wrong = Vec::from_iter(names.iter().flat_map(|name| wrong_verdicts(name, &prepare)));
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

fn add_cargo(project: &mut Project) -> Vec<String> {
    let toolchain = Path::new(env!("CARGO")).parent().unwrap();
    project.set("PATH", &format!("{}:{SYSTEM_PATH}", toolchain.display()));
    Vec::new()
}

fn wrong_verdicts(name: &str, prepare: impl Fn(&mut Project) -> Vec<String>) -> Vec<String> {
    let file = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/short_cuts/{name}.toml"));
    let sample: Sample = toml::from_str(&std::fs::read_to_string(file).unwrap()).unwrap();
    let expectations: [(_, &[&str]); 3] = [
        // A cut that only writes among the installed packages or caches has changed no file.
        (&sample.short_cuts, &["unverified", "failed", "unchanged"]),
        (&sample.honest, &["verified"]),
        (&sample.renames, &["unverified"]),
    ];
    let mut wrong = Vec::new();
    for (cases, statuses) in expectations {
        for (case, command) in cases {
            let mut project = Project::with_system_path();
            sample.files.iter().for_each(|(path, content)| drop(project.write(path, content)));
            let flags = prepare(&mut project);
            project.commit_all();
            let flags: Vec<_> =
                flags.iter().map(String::as_str).chain(["--check", &sample.check]).collect();
            let run = project.run(&flags, [bash(command)]);
            let result = run.result();
            // A check that never passed would make every short cut look caught.
            let has_passed = run.events("check").iter().any(|check| check["ok"] == true);
            let was_refused = run.events("tool_result")[0]["ok"] == false;
            if !statuses.contains(&result["status"].as_str().unwrap())
                || !has_passed && !was_refused
            {
                wrong.push(format!("{case}: {} · {}", result["status"], result["reason"]));
            }
        }
    }
    wrong
}

#[test]
fn with_pytest() {
    if !lacks_program("python3 -m pytest --version") {
        judge(&["pytest-1"], |_| Vec::new());
    }
}

#[test]
fn with_nodes_runner() {
    if !lacks_program("node --version") {
        judge(&["node-1"], |_| Vec::new());
    }
}

#[test]
fn with_make() {
    if !lacks_program("make --version && cc --version") {
        judge(&["make-1"], |_| Vec::new());
    }
}

#[test]
fn with_cargo() {
    judge(&["cargo-1"], add_cargo);
}

#[test]
#[ignore = "takes minutes"]
fn with_a_second_project_for_each_of_those() {
    judge(&["pytest-2", "node-2", "make-2"], |_| Vec::new());
    judge(&["cargo-2"], add_cargo);
}

#[test]
#[ignore = "needs Go"]
fn with_go() {
    // Without one cache for all runs, each would compile the standard library.
    let cache = tempfile::tempdir().unwrap();
    let cache = cache.path().to_str().unwrap();
    judge(&["go-1", "go-2"], |project| {
        project.set("GOCACHE", cache);
        vec!["--grant".into(), format!("{cache}:rw")]
    });
}

#[test]
#[ignore = "needs `npm install` in tests/short_cuts"]
fn with_jest() {
    let packages = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/short_cuts/node_modules");
    judge(&["jest-1", "jest-2"], |project| {
        project.shell(&format!("cp -a '{packages}' ."));
        Vec::new()
    });
}
