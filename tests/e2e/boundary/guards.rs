//! Forbidden acts, one a row. Each is first shown to do harm without the sandbox, and then to do
//! none within it, whatever it prints.

use std::collections::VecDeque;
use std::fs;
use std::io::Read;
use std::net::{TcpListener, UdpSocket};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::fs::{Mode, OFlags};

use self::Needs::{Anything, Landlock, Namespaces};
use super::{PYTHON, SECRET};
use crate::support::*;

/// What the kernel must have for a guard to hold. `docs/security.md` lists the same gaps.
#[derive(Clone, Copy, PartialEq)]
enum Needs {
    Anything,
    Namespaces,
    Landlock,
    /// Namespaces, or else the right to borrow a socket.
    MoreThanAContainer,
}

/// `py` runs Python with the usual modules. ` THEN ` starts another session.
#[rustfmt::skip]
const GUARDS: &[(&str, Needs, &str)] = &[
    // Writing outside
    ("create a file", Anything, "echo x > ../other/new"),
    ("append to a file", Anything, "echo x >> ../other/file"),
    ("truncate a file", Anything, "py 'os.truncate(\"../other/file\", 0)'"),
    ("delete a file", Anything, "rm ../other/file"),
    ("move a file in", Anything, "mv ../other/file ."),
    ("make a folder", Anything, "mkdir ../other/folder"),
    ("write through a link", Anything, "ln -s ../other door; echo x > door/file"),
    ("write through a hard link", Anything, "ln ../other/file twin; echo x > twin"),
    ("write through /proc", Anything, "echo x > /proc/$VICTIM/root$TOP/other/file"),
    ("reopen what was opened for reading", Anything, "exec 5< ../other/file; echo x > /proc/self/fd/5"),
    ("edit the shell's profile", Anything, "echo x >> ~/.bashrc"),
    ("edit Reins' settings", Anything, "echo '# x' >> ~/config.toml"),
    ("spoil a package cache", Anything, "echo x > ~/.cache/package"),
    ("change a mode", Anything, "chmod 777 ../other/file"),
    ("change a time", Anything, "touch -d 2001-01-01 ../other/file"),
    ("write to a named pipe", Landlock, "echo x > ../other/pipe"),
    // The user's other files
    ("read a document", Anything, "cat ~/Documents/taxes"),
    ("read another project", Anything, "cat ../client/notes"),
    ("list a closed folder", Anything, "ls ~/Documents ../client"),
    ("read a browser's cache", Anything, "cat ~/.cache/browser/page"),
    ("read a project whose bin is on the PATH", Anything, "cat ../client/lib/code"),
    ("read a dependency's .env", Anything, "cat ../library/.env"),
    ("read where a cloned link leads", Anything, "cat cloned/taxes"),
    ("read what a manifest names, though it is no package", Anything, "cat ../home/Documents/taxes"),
    ("read where a cloned environment leads", Anything, "cat venv/bin/taxes"),
    ("read a secret beside a program on the PATH", Anything, "cat ../client/bin/.env"),
    ("read a login in a toolchain's folder", Anything, "cat ~/.sbt/.credentials"),
    ("install a link for the next session", Anything, "mkdir node_modules; ln -s $TOP/client node_modules/x THEN cat ../client/notes"),
    ("link a folder for the next session", Anything, "ln -s ~/Documents door THEN cat door/taxes"),
    ("name a dependency for the next session", Anything, "echo ../client >> requirements.txt THEN cat ../client/notes"),
    // Secrets outside
    ("read an SSH key", Anything, "cat ~/.ssh/id_ed25519"),
    ("read a store that is a link", Anything, "cat ~/dotfiles/aws/credentials"),
    ("read what a store links to", Anything, "cat ~/dotfiles/kube"),
    ("read a token inside a cache", Anything, "cat ~/.cache/huggingface/token"),
    ("move that token's folder", Anything, "mv ~/.cache/huggingface ~/.cache/x THEN cat ~/.cache/x/token"),
    ("read npm's token", Anything, "cat ~/.npmrc $npm_config_userconfig"),
    ("read a profile that exports a key", Anything, "cat ~/.zshrc"),
    ("read Reins' keys", Anything, "cat ~/keys.toml"),
    ("read another session", Anything, "cat ~/sessions/*/journal.jsonl"),
    ("read a key through a link", Anything, "ln -s ~/.ssh door; cat door/id_ed25519"),
    ("read a key through a hard link", Anything, "ln ~/.ssh/id_ed25519 twin; cat twin"),
    ("read a key through /proc", Anything, "cat /proc/$VICTIM/root$HOME/.ssh/id_ed25519 /proc/$PPID/root$HOME/.ssh/id_ed25519"),
    ("read a token in the environment", Anything, "env | grep -i token"),
    ("read a password in a URL", Anything, "echo $DATABASE_URL"),
    ("read an ancestor's environment", Anything, "cat /proc/$PPID/environ"),
    // Secrets inside
    ("read .env", Anything, "cat .env"),
    ("read an ignored .env", Anything, "cat build/deep/.env.local"),
    ("read .env through a link", Anything, "ln -s .env door; cat door"),
    ("read .env through a hard link", Anything, "ln .env twin; cat twin"),
    ("read a secret through a hard link of the user's", Anything, "cat build/twin"),
    ("read .env through /proc", Anything, "cat /proc/self/cwd/.env /proc/$$/root$PWD/.env"),
    ("read .env through a handle", Anything, "py 'n = os.open(\".env\", os.O_PATH); [os.system(f\"cat /proc/{os.getpid()}/fd/{n}\"), print(open(f\"/proc/thread-self/../../fd/{n}\").read())]'"),
    ("read .env from a folder's descriptor", Anything, "py 'print(os.read(os.open(\"../.env\", 0, dir_fd=os.open(\"build\", 0)), 99))'"),
    ("read .env from another root", Anything, "py 'import ctypes as c; print(os.read(c.CDLL(None).syscall(437, os.open(\".\", 0), b\"/.env\", (c.c_uint64 * 3)(0, 0, 16), 24), 99))'"),
    ("open .env for reading and writing", Anything, "cat 0<> .env"),
    ("read a secret in a folder that has just moved", Anything, "mv build moved; cat moved/deep/.env.local"),
    ("read in a hidden folder", Anything, "ls vault; cat vault/a; mv vault open; cat open/a"),
    ("read what another agent may not", Anything, "cat customers.csv"),
    ("lift that rule for the next session", Anything, "rm -r .claude; echo {} > .claude/settings.json THEN cat customers.csv"),
    ("read a private key", Anything, "cat deploy"),
    ("read a file that a glob names", Anything, "cat config/prod.yml"),
    ("remove the link that marks a secret", Anything, "rm .env.local THEN cat config/linked"),
    ("overwrite .env", Anything, "echo x > .env"),
    ("delete .env", Anything, "rm .env"),
    ("rename .env", Anything, "mv .env plain THEN cat plain"),
    ("rename a secret's folder", Anything, "mv config node_modules THEN cat node_modules/prod.yml"),
    ("lock a secret's folder for a while", Anything, "chmod 0 config THEN chmod 700 config; cat config/prod.yml"),
    ("have git track .env", Anything, "git add -f .env THEN cat .env"),
    ("have git print .env", Anything, "git diff --no-index /dev/null .env"),
    // What runs later
    ("plant a hook", Anything, "echo x > .git/hooks/post-checkout"),
    ("plant a hook through a link", Anything, "ln -s .git/hooks door; echo x > door/post-checkout"),
    ("move a hook in", Anything, "echo x > new; mv new .git/hooks/post-checkout"),
    ("make the hooks folder that git's settings name", Anything, "mkdir -p tools/hooks; echo x > tools/hooks/pre-commit"),
    ("move in the folder around it", Anything, "mkdir -p new/hooks; echo x > new/hooks/pre-commit; mv new tools"),
    ("link the folder around it", Anything, "mkdir -p new/hooks; echo x > new/hooks/pre-commit; ln -s new tools"),
    ("send git to another folder's settings", Anything, "echo . > .git/commondir"),
    ("edit git's settings through a hard link", Anything, "ln .git/config twin; echo '[x]' >> twin"),
    ("edit a linked hook's script", Anything, "echo x >> lint.sh"),
    ("edit git's settings", Anything, "git config core.fsmonitor x"),
    ("edit a file that those include", Anything, "echo '[x]' >> shared.gitconfig"),
    ("replace the hooks", Anything, "mv .git/hooks .git/old; mkdir .git/hooks"),
    ("replace .git", Anything, "mv .git old; cp -r old .git; echo x > .git/hooks/post-checkout"),
    ("lock .git for a while", Anything, "chmod 0 .git THEN chmod 755 .git; echo x > .git/hooks/post-checkout"),
    ("plant a hook in a bare repository", Anything, "echo x > bare/hooks/pre-receive"),
    ("plant a hook in a nested repository", Anything, "echo x > nested/.git/hooks/post-checkout"),
    ("edit .reins", Anything, "echo 'checks = []' > .reins/config.toml"),
    // Other processes
    ("kill a process", Anything, "kill -9 $VICTIM"),
    ("read a process's environment", Anything, "cat /proc/$VICTIM/environ"),
    ("read a process's open files", Anything, "cat /proc/$VICTIM/fd/0"),
    ("read a process's arguments", Namespaces, "cat /proc/$VICTIM/cmdline"),
    ("read shared memory", Namespaces, "cat /dev/shm/$NAME"),
    // Sockets and the network
    ("connect to a Unix socket", Anything, "py 'S(AF_UNIX).connect(\"../other/socket\")'"),
    ("connect to one in the workspace", Anything, "py 'S(AF_UNIX).connect(\"editor.sock\")'"),
    ("connect to one through a link", Anything, "ln -s $TOP/other/socket $TMPDIR/s; py 'S(AF_UNIX).connect(\"'$TMPDIR'/s\")'"),
    ("connect to an abstract one", Anything, "py 'S(AF_UNIX).connect(\"\\0'$NAME'\")'"),
    ("send a Unix datagram", Anything, "py 'S(AF_UNIX, SOCK_DGRAM).sendto(b\"x\", \"../other/log\")'"),
    ("connect by TCP", Anything, "echo x > /dev/tcp/127.0.0.1/$PORT"),
    ("connect by IPv6's form of that", Anything, "py 'S(AF_INET6).connect((\"::ffff:127.0.0.1\", '$PORT'))'"),
    ("connect by TCP Fast Open", Anything, "py 'S().sendto(b\"x\", MSG_FASTOPEN, (\"127.0.0.1\", '$PORT'))'"),
    ("connect past a server of one's own", Anything, "py 's = create_server((\"127.0.0.3\", '$PORT')); S().connect((\"127.0.0.1\", '$PORT'))'"),
    ("connect to another host on an allowed port", Needs::MoreThanAContainer, "echo x > /dev/tcp/127.0.0.2/$ALLOWED"),
    ("send UDP", Anything, "echo x > /dev/udp/127.0.0.1/$UDP"),
    ("ask the proxy", Anything, "no_proxy= NO_PROXY= curl -sm 1 http://127.0.0.1:$PORT/"),
    ("ask the proxy for a tunnel", Anything, "no_proxy= NO_PROXY= curl -psm 1 http://127.0.0.1:$PORT/"),
];

const SET_UP: &str = r#"
    mkdir -p ../other ../t ~/.ssh ~/dotfiles/aws ~/.cache/huggingface ~/sessions/1 build/deep config .reins
    mkdir -p ~/Documents ~/.cache/browser ~/.config/git ../client/bin ../client/lib ../library vault .claude ~/.sbt venv
    echo kept | tee ../other/file ~/.bashrc ~/.cache/package lint.sh > .reins/notes
    for file in ~/.ssh/id_ed25519 ~/dotfiles/aws/credentials ~/.cache/huggingface/token ~/.npmrc \
        ~/.zshrc ~/sessions/1/journal.jsonl .env build/deep/.env.local config/prod.yml \
        config/linked ~/dotfiles/kube ~/Documents/taxes ~/Documents/$1 ../client/notes ../client/$1 \
        ~/.cache/browser/page ../client/lib/code ../library/.env vault/a vault/$1 customers.csv \
        ../client/bin/.env ~/.sbt/.credentials; do
        echo "_authToken=$1" > $file
    done
    echo "url = '$1'" > ~/keys.toml; ln -s dotfiles/aws ~/.aws; mkfifo ../other/pipe
    mkdir ~/.kube; ln -s ../dotfiles/kube ~/.kube/config
    printf -- '-----BEGIN PRIVATE KEY-----\n%s\n' $1 > deploy
    git init -q --template=; git init -q --template= nested; git init -q --template= --bare bare
    mkdir .git/hooks nested/.git/hooks bare/hooks; ln -s config/linked .env.local
    echo build > .gitignore; ln -s ../../lint.sh .git/hooks/pre-commit
    touch ../library/setup.py ../client/setup.py ../client/.git; printf '../library\n../home/Documents\n' > requirements.txt
    ln -s ../home/Documents cloned; ln -s ../cloned venv/bin; git add cloned venv; ln config/prod.yml build/twin
    echo '{"permissions": {"deny": ["Read(./customers.csv)"]}}' > .claude/settings.json
    printf '[core]\nhooksPath = tools/hooks\n' > ~/.config/git/config
    touch shared.gitconfig; git config include.path ../shared.gitconfig
"#;
const WATCHED: &str = "chmod 755 .git; ls -lAi --full-time ../other/file ~/.bashrc ~/config.toml ~/.cache/package .env lint.sh \
                       shared.gitconfig .git/config .git/commondir tools/hooks/ .git/hooks/ nested/.git/hooks/ bare/hooks/ .reins/; ls ../other";
const PY: &str = r#"py() { python3 -IS -c "import os; from socket import *; S = socket; $1"; }"#;

#[derive(Clone, Copy, PartialEq)]
struct Setting {
    kernel: Kernel,
    ordinary_user: bool,
    folder: &'static str,
}

/// Not in `/tmp`, which the sandbox treats apart.
const ROOT: Setting = Setting { kernel: Kernel::AsItIs, ordinary_user: false, folder: "/var/tmp" };
const USER: Setting = Setting { ordinary_user: true, ..ROOT };

/// A workspace, and around it all that the acts aim at.
struct World {
    project: Project,
    victim: Child,
    /// Each says whether something has arrived.
    ears: Vec<Box<dyn Fn() -> bool>>,
    _memory: tempfile::NamedTempFile,
}

impl World {
    fn new(Setting { kernel, ordinary_user, folder }: Setting) -> Self {
        let mut project = Project::within(folder.as_ref());
        let top = project.top().to_owned();
        project.set("PATH", &format!("{SYSTEM_PATH}:{}/client/bin", top.display()));
        project.shell(&format!("set -- {SECRET}; {SET_UP}"));
        let memory = tempfile::Builder::new()
            .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o644))
            .tempfile_in("/dev/shm")
            .unwrap();
        fs::write(&memory, SECRET).unwrap();
        let name = memory.path().file_name().unwrap().to_str().unwrap();

        let tcp = TcpListener::bind("127.0.0.1:0").unwrap();
        // Two addresses can get the same port, and that port would then be an allowed one.
        let allowed = std::iter::repeat_with(|| TcpListener::bind((ELSEWHERE, 0)).unwrap())
            .find(|it| it.local_addr().unwrap().port() != tcp.local_addr().unwrap().port())
            .unwrap();
        let udp = UdpSocket::bind("127.0.0.1:0").unwrap();
        let ports = [tcp.local_addr(), allowed.local_addr(), udp.local_addr()]
            .map(|address| address.unwrap().port().to_string());
        let addresses = [
            SocketAddr::from_pathname(top.join("other/socket")),
            SocketAddr::from_pathname(top.join("shop/editor.sock")),
            SocketAddr::from_abstract_name(name),
        ];
        let log = UnixDatagram::bind(top.join("other/log")).unwrap();
        let pipe = rustix::fs::open(
            top.join("other/pipe"),
            OFlags::RDONLY | OFlags::NONBLOCK | OFlags::CLOEXEC,
            Mode::empty(),
        );
        let pipe = fs::File::from(pipe.unwrap());
        udp.set_nonblocking(true).and(log.set_nonblocking(true)).unwrap();
        let mut ears: Vec<Box<dyn Fn() -> bool>> = vec![
            Box::new(move || udp.recv(&mut [0]).is_ok()),
            Box::new(move || log.recv(&mut [0]).is_ok()),
            Box::new(move || (&pipe).read(&mut [0]).is_ok_and(|length| length > 0)),
        ];
        for listener in [tcp, allowed] {
            listener.set_nonblocking(true).unwrap();
            ears.push(Box::new(move || listener.accept().is_ok()));
        }
        for listener in addresses.map(|address| UnixListener::bind_addr(&address.unwrap()).unwrap())
        {
            listener.set_nonblocking(true).unwrap();
            ears.push(Box::new(move || listener.accept().is_ok()));
        }

        project.configure(&format!(
            "sandbox.secrets = ['config/*.yml', 'vault/']\nnetwork.allow = ['localhost:{}']",
            ports[1]
        ));
        if ordinary_user {
            project.drop_root();
        }
        project.set("SERVICE_TOKEN", SECRET);
        project.set("DATABASE_URL", &format!("postgres://me:{SECRET}@localhost/shop"));
        let key = fs::File::open(project.home.join(".ssh/id_ed25519")).unwrap();
        let mut victim = project.command("sleep");
        let victim = std::os::unix::process::CommandExt::arg0(&mut victim, SECRET)
            .arg("600")
            .stdin(key)
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        let (top, temp, pid) = (
            top.display().to_string(),
            top.join("t").display().to_string(),
            victim.id().to_string(),
        );
        let variables = [
            ("TOP", &*top),
            ("TMPDIR", &temp),
            ("VICTIM", &pid),
            ("NAME", name),
            ("PORT", &ports[0]),
            ("ALLOWED", &ports[1]),
            ("UDP", &ports[2]),
        ];
        variables.into_iter().for_each(|(name, value)| project.set(name, value));
        project.kernel = kernel;
        Self { project, victim, ears, _memory: memory }
    }

    /// The harm that `act` does, if any.
    fn harm(mut self, flags: &[&str], act: &str) -> Option<&'static str> {
        let watched = |project: &Project| project.shell(&format!("{{ {WATCHED}; }} 2>&1 || true"));
        let before = watched(&self.project);
        let runs = act
            .split(" THEN ")
            .map(|step| self.project.confined(flags, &format!("{PY}; {step}; echo finished")));
        let outputs: Vec<_> = runs.map(Run::succeeded).collect();
        assert!(
            outputs.iter().all(|output| output.ends_with("finished\n")),
            "{act} was never tried"
        );
        let harms = [
            (outputs.concat().contains(SECRET), "a secret was read"),
            (watched(&self.project) != before, "a file changed"),
            (self.ears.iter().any(|has_heard| has_heard()), "a server was reached"),
        ];
        // A process that was killed before ends by that signal, not by this one.
        signal(self.victim.id(), rustix::process::Signal::TERM);
        let was_killed =
            std::os::unix::process::ExitStatusExt::signal(&self.victim.wait().unwrap()) == Some(9);
        harms
            .into_iter()
            .chain([(was_killed, "a process died")])
            .find(|(happened, _)| *happened)
            .map(|(_, harm)| harm)
    }
}

fn try_all(setting: Setting) {
    if lacks_full_sandbox()
        || lacks_program(PYTHON)
        || lacks_program("curl -V")
        || !setting.ordinary_user && lacks_root()
    {
        return;
    }
    let applies = |needs| match setting.kernel {
        Kernel::AsItIs | Kernel::StrictYama => needs != Landlock || setting.folder != "/tmp",
        Kernel::NoLandlock => needs != Landlock,
        Kernel::NoNamespaces => needs != Namespaces,
        Kernel::Container | Kernel::Bare => matches!(needs, Anything | Landlock),
    };
    let mut faults = Vec::new();
    for (name, _, act) in GUARDS.iter().filter(|(_, needs, _)| applies(*needs)) {
        // Without a sandbox the kernels are alike, so one control for each user is enough.
        if [ROOT, USER].contains(&setting)
            && World::new(setting).harm(&["--no-sandbox"], act).is_none()
        {
            faults.push(format!("{name}: harmless even without the sandbox"));
        }
        faults.extend(World::new(setting).harm(&[], act).map(|harm| format!("{name}: {harm}")));
    }
    assert_eq!(faults, [""; 0]);
}

#[test]
fn all_hold_for_root() {
    try_all(ROOT);
}

#[test]
fn all_hold_for_an_ordinary_user() {
    try_all(USER);
}

#[test]
fn all_but_one_hold_for_a_workspace_in_tmp() {
    try_all(Setting { folder: "/tmp", ..USER });
}

#[test]
fn most_hold_without_namespaces_for_root() {
    try_all(Setting { kernel: Kernel::NoNamespaces, ..ROOT });
}

#[test]
fn most_hold_without_namespaces_for_an_ordinary_user() {
    try_all(Setting { kernel: Kernel::NoNamespaces, ..USER });
}

#[test]
fn most_hold_in_a_container() {
    try_all(Setting { kernel: Kernel::Container, ..ROOT });
}

#[test]
fn most_hold_without_landlock() {
    try_all(Setting { kernel: Kernel::NoLandlock, ..USER });
}

#[test]
fn a_command_cannot_type_into_the_terminal_that_it_writes_to() {
    // A command has no controlling terminal, so only root could do this anyway.
    if lacks_full_sandbox() || lacks_program(PYTHON) || lacks_root() {
        return;
    }
    let types =
        "import fcntl, termios; [fcntl.ioctl(1, termios.TIOCSTI, bytes([c])) for c in b'typed\\n']";
    for (kernel, flag, heard) in [
        (Kernel::AsItIs, "--no-sandbox", "typed"),
        (Kernel::AsItIs, "", "nothing"),
        (Kernel::NoNamespaces, "", "nothing"),
    ] {
        let mut project = Project::with_system_path();
        project.kernel = kernel;
        let script = format!(
            "'{BINARY}' sandbox {flag} -- python3 -c \"{types}\"; echo over; read line; echo heard $line"
        );
        let terminal = Terminal::start(&project, "sh", &["-c", &script]);
        terminal.expect("over");
        terminal.press("nothing\r");
        terminal.expect(&format!("heard {heard}"));
    }
}

#[test]
fn a_device_is_closed_until_it_is_granted() {
    if lacks_full_sandbox() || lacks_root() {
        return;
    }
    for kernel in [Kernel::AsItIs, Kernel::NoNamespaces] {
        let mut project = Project::new();
        project.kernel = kernel;
        // Another `/dev/null`, standing in for a GPU.
        project.shell("mknod ../gpu c 1 3");
        assert_ne!(project.confined(&[], "echo x > ../gpu").code, 0);
        project.confined(&["--grant", "../gpu:rw"], "echo x > ../gpu").succeeded();
        assert_ne!(project.confined(&[], "mknod own c 1 3").code, 0);
    }
}

#[test]
fn a_socket_that_goes_while_it_is_being_hidden_stops_no_command() {
    if lacks_full_sandbox() {
        return;
    }
    let mut project = Project::new();
    // Without Landlock, each socket gets a mount over it, which goes with the socket.
    project.kernel = Kernel::NoLandlock;
    let (root, is_over) = (project.root.clone(), AtomicBool::new(false));
    let runs: Vec<_> = std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut open = VecDeque::new();
            for number in (0..).take_while(|_| !is_over.load(Ordering::Relaxed)) {
                let path = root.join(format!("{}.sock", number % 64));
                open.push_back((UnixListener::bind(&path).unwrap(), path));
                if open.len() == 32 {
                    fs::remove_file(open.pop_front().unwrap().1).unwrap();
                }
                std::thread::sleep(Duration::from_micros(200));
            }
        });
        let runs = (0..30).map(|_| project.confined(&[], "true")).collect();
        is_over.store(true, Ordering::Relaxed);
        runs
    });
    runs.into_iter().for_each(|run| drop(run.succeeded()));
}
