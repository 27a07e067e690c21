//! `attach --ssh` and a runner, through a real `sshd` of the test's own, on loopback.

use std::io;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::thread;

use crate::away::branch_question;
use crate::remote::{Detached, long_step};
use crate::runners::faults::HalfDone;
use crate::runners::{ON_BOX, hosts};
use crate::support::*;

/// The connections that pass through it. While it is `None`, the line is down.
type Line = Arc<Mutex<Option<Vec<TcpStream>>>>;

/// Returns the port that leads to `port`.
fn relay(port: u16, line: Line) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let near_port = listener.local_addr().unwrap().port();
    thread::spawn(move || {
        for near in listener.incoming().flatten() {
            let Some(open) = &mut *line.lock().unwrap() else { continue };
            let far = TcpStream::connect(("127.0.0.1", port)).unwrap();
            for (from, to) in [(&near, &far), (&far, &near)] {
                let [mut from, mut to] = [from, to].map(|it| it.try_clone().unwrap());
                thread::spawn(move || (io::copy(&mut from, &mut to), to.shutdown(Shutdown::Write)));
            }
            open.extend([near, far]);
        }
    });
    near_port
}

/// Makes `box` a host in `../ssh_config` of `near`. Logins there have `home` as their home folder.
fn start_sshd(near: &Project, home: &Path) -> (Dialogue, Line) {
    let (keys, binaries) =
        (near.top().display().to_string(), Path::new(BINARY).parent().unwrap().display());
    near.shell("for name in host user; do ssh-keygen -q -t ed25519 -N '' -f ../$name; done");
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    let settings = near.write(
        "../sshd_config",
        format!(
            "ListenAddress 127.0.0.1:{port}\nHostKey {keys}/host\nAuthorizedKeysFile {keys}/user.pub\nStrictModes no\nPidFile none\n\
             PasswordAuthentication no\nUsePAM yes\nLogLevel ERROR\nSetEnv HOME={0} REINS_HOME={0} PATH={binaries}:{SYSTEM_PATH}\n",
            home.display()
        ),
    );
    let sshd =
        Dialogue::start(near.command("/usr/sbin/sshd").args(["-D", "-e", "-f"]).arg(settings));
    eventually("sshd listened", || TcpStream::connect(("127.0.0.1", port)).is_ok());
    let line = Arc::new(Mutex::new(Some(Vec::new())));
    near.write("../known_hosts", format!("box {}", near.text("../host.pub")));
    near.write(
        "../ssh_config",
        format!(
            "Host box\nHostName 127.0.0.1\nPort {}\nIdentityFile {keys}/user\nIdentitiesOnly yes\nHostKeyAlias box\nUserKnownHostsFile {keys}/known_hosts\n",
            relay(port, line.clone())
        ),
    );
    (sshd, line)
}

fn cut(line: &Line) {
    line.lock()
        .unwrap()
        .take()
        .unwrap()
        .iter()
        .for_each(|stream| drop(stream.shutdown(Shutdown::Both)));
}

#[test]
#[ignore = "needs sshd"]
fn a_task_goes_on_once_the_cut_connection_to_its_node_is_back() {
    let project = Project::new();
    let (home, settings) = (project.top().join("far"), project.top().join("ssh_config"));
    std::fs::create_dir(&home).unwrap();
    let (_sshd, line) = start_sshd(&project, &home);
    project.configure(&format!(
        "runners.box.command = ['ssh', '-F', '{}', 'box']",
        settings.display()
    ));
    let half_done = HalfDone::start(&project, &ON_BOX);
    cut(&line);
    eventually("the node cleaned up", || {
        project.shell("find ../far/node/*/jobs -mindepth 1 || true").is_empty()
    });
    eventually("the loss was noticed", || {
        std::fs::read_to_string(project.journal()).unwrap().contains("was lost")
    });
    *line.lock().unwrap() = Some(Vec::new());
    assert_eq!(hosts(&half_done.goes_on()).len(), 2);
}

#[test]
#[ignore = "needs sshd"]
fn the_run_goes_on_while_the_connection_is_cut_and_the_screen_catches_up() {
    let (far, mut near) = (Project::new(), Project::unconfigured());
    let (_sshd, line) = start_sshd(&near, &far.home);
    near.set("REINS_SSH", "ssh -F ../ssh_config");

    let run = Detached::start(
        &far,
        &["--check", "test -f made"],
        [long_step(), branch_question(), write("made", "x")],
    );
    let mut terminal = Terminal::start(&near, BINARY, &["attach", "--ssh", "box"]);
    ["box:shop", "› do the task", "● bash"].iter().for_each(|it| drop(terminal.expect(it)));
    cut(&line);
    terminal.expect("reconnecting");
    far.write("on", "");
    run.reaches("needs_you");

    *line.lock().unwrap() = Some(Vec::new());
    terminal.expect("1-9 choose");
    terminal.press("2");
    terminal.expect("✓ verified");
    terminal.send("/changes");
    terminal.expect("+ made");
    assert_eq!((&*far.text("runs"), near.has("made")), ("run\n", false));
    terminal.quit();
    run.reaches("closed");
}
