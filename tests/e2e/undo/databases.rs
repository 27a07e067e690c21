//! A database that the user works with too is never torn.

use super::*;

fn sql(statements: &str, then: &str) -> String {
    format!(
        "python3 -c \"import os, sqlite3; db = sqlite3.connect('app.db', isolation_level=None); \
         db.executescript('{statements}'); print(len(db.execute('select * from t').fetchall()), flush=True); {then}\""
    )
}

fn with_database(project: &Project, then: &str) {
    project.write(".gitignore", "app.db*\n");
    project
        .shell(&sql("pragma journal_mode=wal; create table t(x); insert into t values (1);", then));
}

/// The user's server, which holds the database open until it is dropped, and adds a row for each line.
fn server(project: &Project) -> Dialogue {
    let serve = "[print('added', db.execute('insert into t values (0)').rowcount, flush=True) for _ in open(0)]";
    let mut server =
        Dialogue::start(project.command("sh").args(["-c", &format!("exec {}", sql("", serve))]));
    server.line_with("");
    server
}

#[test]
fn an_old_log_does_not_come_back_beside_the_users_newer_rows() {
    at_each_level(|project| {
        with_database(&project, "os._exit(0)");
        project.run(&[], [bash(&format!("touch a; {}", sql("", "db.close()")))]);
        project.shell(&sql("insert into t values (2), (3);", "db.close()"));
        assert_eq!(project.reins(&["undo"]).code, 1);
        assert_eq!(project.shell(&sql("", "")), "3\n");
    });
}

#[test]
fn rows_of_the_users_server_are_not_the_agents() {
    for starts_first in [true, false] {
        at_each_level(|project| {
            with_database(&project, "db.close()");
            let (pause, early) = (Pause::new(), starts_first.then(|| server(&project)));
            let script = format!("touch a; {}; {}", sql("", "db.close()"), pause.command());
            let child = start(&project, &[&pause.grant()], vec![bash(&script)]);
            pause.wait();
            let mut server = early.unwrap_or_else(|| server(&project));
            wait_until_noted(&project, "app.db-wal");
            server.say("");
            server.line_with("added");
            assert!(server.ends_well());
            pause.end();
            assert_eq!(Run::of(child).result()["changed"], json!(["a"]));
            project.reins(&["undo"]);
            assert_eq!((project.shell(&sql("", "")), project.has("a")), ("2\n".into(), false));
        });
    }
}

#[test]
fn a_file_is_not_replaced_under_a_program_that_writes_to_it() {
    at_each_level(|project| {
        project.run(&[], [bash("echo seven >> README.md")]);
        let open = std::fs::File::options().append(true).open(project.root.join("README.md"));
        let undo = project.reins(&["undo"]);
        assert_has(undo.stdout, "a program has them open for writing: README.md");
        assert!(undo.code == 1 && open.is_ok() && project.text("README.md").ends_with("seven\n"));
    });
}
