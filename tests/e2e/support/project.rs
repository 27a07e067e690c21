//! A throwaway project, home folder and model, and the binary pointed at them.

use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};

use serde_json::Value;

use super::model::{Model, Reply, say};
use super::{Kernel, Terminal, eventually, level};

pub const BINARY: &str = env!("CARGO_BIN_EXE_reins");

pub const SYSTEM_PATH: &str = "/usr/bin:/bin:/usr/local/bin";
const NOBODY: u32 = 65_534;

pub struct Project {
    pub model: Model,
    pub root: PathBuf,
    pub home: PathBuf,
    /// All of the binary's environment.
    pub variables: Vec<(String, String)>,
    pub kernel: Kernel,
    /// Who runs its commands, if not the user of the tests.
    user: Option<u32>,
    binary: PathBuf,
    _scratch: tempfile::TempDir,
}

impl Project {
    pub fn new() -> Self {
        let project = Self::unconfigured();
        project.configure("");
        project
    }

    /// Version managers keep their programs in the real home folder, which this is not.
    pub fn with_system_path() -> Self {
        let mut project = Self::new();
        project.set("PATH", SYSTEM_PATH);
        project
    }

    /// The folder that holds the workspace and the home folder.
    pub fn top(&self) -> &Path {
        self.root.parent().unwrap()
    }

    /// Gives all that is there so far to an ordinary user, unless the tests run as one anyway.
    pub fn leave_root(&mut self) {
        if rustix::process::geteuid().is_root() {
            // The build folder may be closed to others.
            self.shell(&format!(
                "chown -hR {NOBODY}:{NOBODY} ..; ln '{BINARY}' ../reins || cp '{BINARY}' .."
            ));
            (self.user, self.binary) = (Some(NOBODY), self.top().join("reins"));
        }
    }

    pub fn unconfigured() -> Self {
        Self::within(&std::env::temp_dir())
    }

    pub fn within(folder: &Path) -> Self {
        let scratch = tempfile::tempdir_in(folder).unwrap();
        let top = scratch.path().canonicalize().unwrap();
        let (root, home) = (top.join("shop"), top.join("home"));
        [&root, &home].into_iter().for_each(|folder| fs::create_dir(folder).unwrap());
        let mut project = Self {
            model: Model::start(),
            root,
            home,
            variables: Vec::new(),
            kernel: Kernel::AsItIs,
            user: None,
            binary: BINARY.into(),
            _scratch: scratch,
        };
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

    /// The process whose id a command writes to this file, once it has. In a sandbox of its own
    /// it knows itself by another id than we do.
    pub fn pid(&self, path: &str) -> u32 {
        eventually("the command started", || self.has(path) && self.text(path).ends_with('\n'));
        let written: u32 = self.text(path).trim().parse().unwrap();
        let is_it = |pid: &u32| {
            let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap_or_default();
            status
                .lines()
                .any(|line| line.starts_with("NSpid:") && line.ends_with(&format!("\t{written}")))
        };
        self.processes().into_iter().find(is_it).unwrap_or(written)
    }

    /// Those that are at work in the workspace.
    pub fn processes(&self) -> Vec<u32> {
        let all = fs::read_dir("/proc").into_iter().flatten().flatten();
        let ours = all.filter(|entry| {
            fs::read_link(entry.path().join("cwd")).is_ok_and(|cwd| cwd == self.root)
        });
        ours.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
    }

    pub fn journal(&self) -> PathBuf {
        let session = fs::read_dir(self.home.join("sessions")).unwrap().next().unwrap().unwrap();
        session.path().join("journal.jsonl")
    }

    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(&self.root).env_clear().envs(self.variables.clone());
        self.user.inspect(|user| _ = command.uid(*user).gid(*user));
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
        let (mut command, arguments) = (self.command(&self.binary), self.fitted(arguments));
        self.kernel.starting(|| command.args(arguments).spawn().unwrap())
    }

    /// Where the kernel has no sandbox to give, the tests that are not about it go without.
    fn fitted<'a>(&self, arguments: &[&'a str]) -> Vec<&'a str> {
        let is_chosen = self.kernel != Kernel::AsItIs
            || arguments.iter().any(|word| ["sandbox", "demo", "--no-sandbox"].contains(word));
        let waiver = (!is_chosen && level() == "none").then_some("--no-sandbox");
        waiver.into_iter().chain(arguments.iter().copied()).collect()
    }

    /// `reins sandbox` with these flags, on a line for bash.
    pub fn confined(&self, flags: &[&str], script: &str) -> Run {
        self.reins(&[&["sandbox"], flags, &["--", "bash", "-c", script]].concat())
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
        let terminal = Terminal::start(self, BINARY, &self.fitted(arguments));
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
    /// In place of an exit code, after a signal.
    pub const KILLED: i32 = -1;

    pub fn of(child: Child) -> Self {
        let Output { status, stdout, stderr } = child.wait_with_output().unwrap();
        let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: status.code().unwrap_or(Self::KILLED), stdout, stderr }
    }

    #[track_caller]
    pub fn succeeded(self) -> String {
        assert_eq!(self.code, 0, "{}{}", self.stdout, self.stderr);
        self.stdout
    }

    pub fn notices(&self) -> String {
        self.events("notice").iter().map(|notice| notice["text"].as_str().unwrap()).collect()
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
