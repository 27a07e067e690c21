//! The sandbox is blamed for what it did, and for nothing else.

use super::{PYTHON, at_both_levels};
use crate::support::*;

#[test]
fn an_error_that_only_sounds_like_the_sandbox_gets_no_remark() {
    if lacks_program(PYTHON) {
        return;
    }
    let commands = [
        "python3 -c 'import no_such_module'",
        "python3 -c 'open(\"missing.txt\")'",
        "echo 'npm error Could not resolve dependency'; false",
        "echo 'FAILED test_offline: getaddrinfo ENOTFOUND, Network is unreachable'; false",
        "echo \"expected: cannot create '/usr/a': Read-only file system, Permission denied\"; false",
        "echo 'failed to sign JWT'; false",
        "echo see /var/log",
        "touch /usr/$(echo c)ache 2>/dev/null; echo 'login: permission denied'; false",
        "touch a; chmod -x a; ./a",
        "mkdir -p /usr/bin; ls ../nothing",
        "python3 -c 'import os\ntry: os.mkdir(\"/usr/\" + \"cache\" * 2)\nexcept OSError: pass\nassert 1 == 2'",
    ];
    for project in at_both_levels() {
        let run = project.run(
            &[],
            commands
                .iter()
                .enumerate()
                .flat_map(|(n, it)| [bash(it), write("progress", &n.to_string())]),
        );
        assert_lacks(&run.stdout, "[Sandbox");
        assert_eq!(run.events("tool_result").len(), 2 * commands.len());
    }
}

#[test]
fn what_was_refused_is_named_even_if_the_program_keeps_it_to_itself() {
    if lacks_program(PYTHON) {
        return;
    }
    for project in at_both_levels() {
        project.write("../data/a", "x");
        let steps = [
            bash("echo x 2>/dev/null > ../data/out"),
            bash("python3 -c 'open(\"../da\" + \"ta/a\")'"),
            // The sandbox's own loopback has nobody at that port, or the socket is refused.
            bash(
                "python3 -c 'from socket import *; socket(AF_INET, SOCK_DGRAM).sendto(b\"\", (\"127.0.0.1\", 53)); exit(\"no such host\")'",
            ),
        ];
        let (run, top) = (project.run(&[], steps), project.top().display());
        assert_has(run.output(0, false), &format!("--grant {top}/data:rw`"));
        assert_has(run.output(1, false), &format!("--grant {top}/data/a`"));
        assert_has(run.output(2, false), "There is no DNS");
    }
}
