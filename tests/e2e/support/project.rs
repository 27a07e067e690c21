//! A throwaway project, home folder and model, and the binary pointed at them.

use std::fs;
use std::path::PathBuf;
use std::process::{Child, Command, Output, Stdio};

use serde_json::Value;

use super::model::{Model, Reply, say};
use super::{Terminal, eventually};

pub const BINARY: &str = env!("CARGO_BIN_EXE_reins");

pub struct Project {
    pub model: Model,
    pub root: PathBuf,
    pub home: PathBuf,
    /// All of the binary's environment.
    pub variables: Vec<(String, String)>,
    _scratch: tempfile::TempDir,
}

impl Project {
    pub fn new() -> Self {
        let project = Self::unconfigured();
        project.configure("");
        project
    }

    pub fn unconfigured() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        let top = scratch.path().canonicalize().unwrap();
        let (root, home) = (top.join("shop"), top.join("home"));
        [&root, &home].into_iter().for_each(|folder| fs::create_dir(folder).unwrap());
        let mut project =
            Self { model: Model::start(), root, home, variables: Vec::new(), _scratch: scratch };
        let home = project.home.display().to_string();
        let path = std::env::var("PATH").unwrap();
        for (name, value) in
            [("HOME", &*home), ("REINS_HOME", &home), ("PATH", &path), ("TERM", "xterm-256color")]
        {
            project.set(name, value);
        }
        project
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.variables.push((name.to_owned(), value.to_owned()));
    }

    /// `settings` may hold top-level keys, then tables.
    pub fn configure(&self, settings: &str) {
        let provider = format!("providers.test.base_url = {:?}", self.model.url);
        fs::write(
            self.home.join("config.toml"),
            format!("model = \"test/coder\"\n{provider}\n{settings}"),
        )
        .unwrap();
    }

    pub fn write(&self, path: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Somebody else's edit, to happen later.
    pub fn writer(&self, path: &str, content: &'static str) -> impl Fn() + Send + Sync + use<> {
        let path = self.root.join(path);
        move || fs::write(&path, content).unwrap()
    }

    pub fn bytes(&self, path: &str) -> Vec<u8> {
        fs::read(self.root.join(path)).unwrap()
    }

    pub fn text(&self, path: &str) -> String {
        String::from_utf8(self.bytes(path)).unwrap()
    }

    pub fn has(&self, path: &str) -> bool {
        self.root.join(path).exists()
    }

    /// The process id that a command writes to this file, once it has.
    pub fn pid(&self, path: &str) -> u32 {
        eventually("the command started", || self.has(path) && self.text(path).ends_with('\n'));
        self.text(path).trim().parse().unwrap()
    }

    pub fn journal(&self) -> PathBuf {
        let session = fs::read_dir(self.home.join("sessions")).unwrap().next().unwrap().unwrap();
        session.path().join("journal.jsonl")
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.root).env_clear().envs(self.variables.clone());
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub fn shell(&self, script: &str) -> String {
        let output = self.command("sh").args(["-ec", script]).output().unwrap();
        assert!(output.status.success(), "{script}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    pub fn commit_all(&self) {
        self.shell("git init -qb main; git config user.name T; git config user.email t@example.com; git add .; git commit -qm start --allow-empty");
    }

    pub fn spawn(&self, arguments: &[&str]) -> Child {
        self.command(BINARY).args(arguments).spawn().unwrap()
    }

    pub fn reins(&self, arguments: &[&str]) -> Run {
        Run::of(self.spawn(arguments))
    }

    /// `reins run --json` with these flags, against these replies and then "Done.".
    pub fn run(&self, flags: &[&str], replies: impl IntoIterator<Item = Reply>) -> Run {
        self.model.play(replies.into_iter().chain([say("Done.")]));
        self.reins(&[&["run", "--json"], flags, &["do the task"]].concat())
    }

    /// The workbench at 100x30, ready for typing.
    pub fn open(&self, arguments: &[&str], replies: impl IntoIterator<Item = Reply>) -> Terminal {
        self.model.play(replies.into_iter().chain([say("Done.")]));
        let terminal = Terminal::start(self, BINARY, arguments);
        // Any view will do: a first prompt can bring up the plan at once.
        terminal.expect("Session");
        terminal
    }
}

pub struct Run {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(child: Child) -> Self {
        let Output { status, stdout, stderr } = child.wait_with_output().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: status.code().unwrap_or(-1), stdout, stderr }
    }

    pub fn lines(&self) -> Vec<Value> {
        self.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    pub fn events(&self, kind: &str) -> Vec<Value> {
        self.lines().into_iter().filter(|event| event["type"] == kind).collect()
    }

    pub fn result(&self) -> Value {
        let last = self.lines().pop().unwrap_or_else(|| panic!("no events: {}", self.stderr));
        assert_eq!(last["type"], "result");
        last
    }

    #[track_caller]
    pub fn assert_ends(&self, status: &str, code: i32) {
        assert_eq!(
            (self.result()["status"].as_str().unwrap(), self.code),
            (status, code),
            "{}",
            self.stdout
        );
    }

    /// What the model was told of its `index`th call, which must have gone as `ok` says.
    #[track_caller]
    pub fn output(&self, index: usize, ok: bool) -> String {
        let result = &self.events("tool_result")[index];
        assert_eq!(result["ok"], ok, "{result}");
        result["output"].as_str().unwrap().to_owned()
    }
}
