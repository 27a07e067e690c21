//! The `read`, `grep` and `glob` tools.

use crate::edits::write_saved_forms;
use crate::support::*;

fn search(tool: &str, pattern: &str) -> Reply {
    call(tool, json!({"pattern": pattern}))
}

#[test]
fn every_way_of_saving_a_file_reads_and_searches_the_same() {
    let project = Project::new();
    let forms = write_saved_forms(&project, "word");
    let run = project.run(
        &[],
        [search("grep", "^un café crème$")]
            .into_iter()
            .chain(forms.iter().map(|(name, _)| read(name))),
    );
    for (index, (name, _)) in forms.iter().enumerate() {
        assert_has(run.output(0, true), &format!("{name}:1:un café crème"));
        let output = run.output(index + 1, true);
        let (text, guess) = output.split_once("\n[Read as ").unwrap_or((&output, ""));
        assert_eq!(text, "1\tun café crème\n2\t\tword\n3\tfin\n", "{name}");
        assert_eq!(guess.starts_with("windows-1252"), *name == "latin1.txt", "{name}");
    }
}

#[test]
fn reading_goes_on_from_an_offset_and_says_how() {
    let project = Project::new();
    project.shell("seq 5000 > numbers");
    let part = |offset| call("read", json!({"path": "numbers", "offset": offset, "limit": 2}));
    let run =
        project.run(&[], [read("numbers"), part(4999), part(9999), read("number"), read(".")]);
    assert!(
        run.output(0, true)
            .ends_with("2000\t2000\n[The file has 5000 lines. Go on with offset 2001.]")
    );
    assert_eq!(run.output(1, true), "4999\t4999\n5000\t5000\n");
    assert_has(run.output(2, false), "past its end");
    assert_has(run.output(3, false), "Its folder has numbers");
    assert_has(run.output(4, true), "numbers");
}

#[test]
fn huge_binary_and_endless_files_cost_no_context() {
    let project = Project::new();
    project.write("one line", "x".repeat(50_000_000));
    project.write("minified", format!("{}needle{}", "y".repeat(900_000), "y".repeat(900_000)));
    project.write("binary", b"needle\0\0\x01\x02");
    project.shell("mkfifo pipe");
    let run = project.run(
        &[],
        [
            read("one line"),
            read("binary"),
            read("pipe"),
            read("/dev/zero"),
            search("grep", "needle"),
        ],
    );
    assert!(
        run.output(0, true).ends_with("[49 MB more on this line]\n")
            && run.output(0, true).len() < 2_100
    );
    assert_has(run.output(1, false), "binary file");
    assert_has(run.output(2, false), "not a regular file");
    assert_has(run.output(3, false), "and cannot be read");
    let found = run.output(4, true);
    assert!(
        found.contains("yneedley") && !found.contains("binary:") && found.len() < 600,
        "{found}"
    );
}

#[test]
fn searches_skip_what_is_ignored_with_or_without_a_repository() {
    let project = Project::new();
    project.write(".gitignore", "build/\n");
    for path in ["src/deep/a.rs", ".github/b.rs", "build/c.rs", "node_modules/d.rs"] {
        project.write(path, "needle\n");
    }
    for _ in 0..2 {
        let run = project.run(
            &[],
            [
                search("glob", "*.rs"),
                search("glob", "src/*.rs"),
                search("grep", "need"),
                search("grep", "("),
            ],
        );
        let rest = "[Left out as ignored, unless you name one as path: build/, node_modules/]";
        assert_eq!(run.output(0, true), format!(".github/b.rs\nsrc/deep/a.rs\n{rest}"));
        assert_eq!(run.output(1, true), "Nothing matches.");
        assert_eq!(
            run.output(2, true),
            format!(".github/b.rs:1:needle\nsrc/deep/a.rs:1:needle\n{rest}")
        );
        assert_has(run.output(3, false), "Invalid regular expression");
        project.commit_all();
    }
}

#[test]
fn many_calls_in_one_reply_keep_their_order_around_an_edit() {
    let project = Project::new();
    (0..40).for_each(|n| drop(project.write(&n.to_string(), format!("file {n}"))));
    let mut batch: Vec<_> = (0..40).map(|n| ("read", json!({"path": n.to_string()}))).collect();
    batch.extend([
        ("edit", json!({"path": "0", "old_string": "file 0", "new_string": "changed"})),
        ("read", json!({"path": "0"})),
    ]);
    let run = project.run(&[], [calls(&batch)]);
    (0..40).for_each(|n| assert_eq!(run.output(n, true), format!("1\tfile {n}\n")));
    assert_eq!(run.output(41, true), "1\tchanged\n");
}

#[test]
fn the_saved_keys_cannot_be_read_or_searched() {
    let project = Project::new();
    std::fs::write(project.home.join("keys.toml"), "other = \"sk-secret\"").unwrap();
    let steps =
        [read("../home/keys.toml"), call("grep", json!({"pattern": "sk-s", "path": "../home"}))];
    assert_lacks(project.run(&[], steps).stdout, "sk-secret");
}

#[test]
fn a_repository_of_dotfiles_above_the_project_does_not_hide_it() {
    let project = Project::new();
    project.write("src/a.py", "");
    project.shell("cd ..; git init -q; echo '*' > .gitignore");
    let run = project
        .run(&[], [search("glob", "*.py"), call("glob", json!({"pattern": "*", "path": "src"}))]);
    assert_eq!([run.output(0, true), run.output(1, true)], ["src/a.py", "src/a.py"]);
}

#[test]
fn a_file_whose_encoding_is_in_doubt_is_read_with_the_cause_and_the_cure() {
    let project = Project::new();
    project.write("stray.txt", b"\xe6\xbc\xa2 \xe9\n");
    project.write("wide.rc", b"h\0i\0");
    let declares =
        project.writer(".gitattributes", "*.txt encoding=utf-8\n*.rc encoding=utf-16le\n");
    let run = project.run(
        &[],
        [read("stray.txt"), read("wide.rc"), read("stray.txt").after(declares), read("wide.rc")],
    );
    assert_has(run.output(0, true), "is a guess, as the file is not valid UTF-8");
    assert_has(run.output(1, false), "If it is UTF-16 text, say so in .gitattributes");
    assert_has(run.output(2, true), "漢");
    assert_lacks(run.output(2, true), "guess");
    assert_has(run.output(3, true), "hi");
}

#[test]
fn a_negative_offset_counts_back_from_the_end() {
    let project = Project::new();
    project.write("a", "x\ny\nz\n");
    let from = |offset| call("read", json!({"path": "a", "offset": offset}));
    let run = project.run(&[], [from(-2), from(-9)]);
    assert_eq!(run.output(0, true), "2\ty\n3\tz\n");
    assert_eq!(run.output(1, true), "1\tx\n2\ty\n3\tz\n");
}
