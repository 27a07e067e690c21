//! With real tools: a task's checks test its own code, and the user's build stays as it was.

use super::worktrees::on_each_kernel;
use super::*;

/// Each task changes `file` from `1`, and `check` passes for `2` or more. Only `good` deserves to.
fn judges_its_own_code(project: &Project, flags: &[&str], file: &str, check: &str) -> Run {
    project.model.play_for(&sign("bad"), [bash(&format!("sed -i 's/= 2/= 0/' {file}"))]);
    project.model.play_for(&sign("good"), [bash(&format!("sed -i 's/= 2/= 3/' {file}"))]);
    let tasks = ["bad", "good"].map(|id| task(id, &[], json!({"checks": [check]})));
    let run = carry_out(project, flags, &tasks, &[]);
    assert!(
        story(&run).contains("bad failed") && story(&run).contains("good accepted"),
        "{}",
        run.stdout
    );
    assert_has(project.text(file), "= 3");
    run
}

fn checks_of(run: &Run, agent: &str) -> String {
    let own = run.events("check").into_iter().filter(|check| check["agent"] == agent);
    own.map(|check| check["output"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn cargo_builds_the_tasks_code_on_the_users_dependencies_even_with_a_shared_build_folder() {
    on_each_kernel(|mut project, flags| {
        let toolchain = std::path::Path::new(env!("CARGO")).parent().unwrap();
        project.set("PATH", &format!("{}:{SYSTEM_PATH}", toolchain.display()));
        let dependency = project.top().join("dependency").display().to_string();
        project.write(
            "../dependency/Cargo.toml",
            "package = { name = 'dependency', edition = '2024' }",
        );
        project.write("../dependency/src/lib.rs", "");
        project.write("Cargo.toml", format!("package = {{ name = 'shop', edition = '2024' }}\ndependencies.dependency.path = '{dependency}'"));
        project.write(
            "src/main.rs",
            "const N: u8 = 2;\nfn main() { std::process::exit((N < 2).into()) }\n",
        );
        project.write(".gitignore", "target\n");
        let shared = project.kernel == Kernel::AsItIs && !flags.is_empty();
        if shared {
            project.write(
                "../home/.cargo/config.toml",
                format!("build.target-dir = '{}/shared'", project.top().display()),
            );
        }
        // A copy is never dated within the last seconds, so what it was built from has to be older.
        project.shell("find ../dependency -exec touch -d '1 hour ago' {} +; cargo run -q");
        let run = judges_its_own_code(&project, flags, "src/main.rs", "cargo run");
        assert_has(checks_of(&run, "good"), "Compiling shop");
        assert_lacks(checks_of(&run, "good"), "Compiling dependency");
    });
}

#[test]
fn npm_finds_the_tasks_own_packages_and_an_install_stays_in_its_tree() {
    if lacks_program("npm --version") {
        return;
    }
    on_each_kernel(|mut project, flags| {
        project.set("PATH", SYSTEM_PATH);
        let package = json!({"name": "shop", "workspaces": ["lib"], "scripts": {"test": "node -e 'process.exit(+(require(\"lib\").n < 2))'"}});
        project.write("package.json", package.to_string());
        project.write("lib/package.json", r#"{"name": "lib", "version": "1.0.0"}"#);
        project.write("lib/index.js", "exports.n = 2\n");
        project.write(".npmrc", "offline=true\naudit=false\nupdate-notifier=false\n");
        project.shell("npm install; touch node_modules/mark");
        judges_its_own_code(&project, flags, "lib/index.js", "npm test");
        assert_has(worktrees::probe(&project, flags, "npm ci && ls node_modules"), "\nlib");
        assert!(project.has("node_modules/mark"));
    });
}

#[test]
fn python_imports_the_tasks_code_through_an_editable_install() {
    if lacks_program("python3 -m venv --help") {
        return;
    }
    for place in [".venv", "../environment"] {
        on_each_kernel(|mut project, flags| {
            project.set("PATH", SYSTEM_PATH);
            project.write("src/shop/__init__.py", "N = 2\n");
            // What `pip install -e` leaves for a `src/` layout: a path file, and a script.
            project.shell(&format!(
                r#"python3 -m venv --without-pip {place}; cd {place}; echo "$OLDPWD/src" > $(echo lib/*/site-packages)/__editable__.shop.pth
                printf '#!%s/bin/python\nimport shop, sys\nsys.exit(shop.N < 2)\n' $PWD > bin/shop-test; chmod +x bin/shop-test"#
            ));
            let environment = project.root.join(place).canonicalize().unwrap();
            project.set("PATH", &format!("{}/bin:{SYSTEM_PATH}", environment.display()));
            let installed = || {
                project
                    .shell(&format!("cat {place}/lib/*/site-packages/*.pth {place}/bin/shop-test"))
            };
            let before = installed();
            judges_its_own_code(&project, flags, "src/shop/__init__.py", "shop-test");
            assert_eq!(installed(), before);
        });
    }
}
