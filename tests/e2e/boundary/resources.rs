//! A command that eats the machine is ended, and the model hears why. Each runaway here has an end.

use super::{PYTHON, at_both_levels};
use crate::support::*;

#[test]
fn a_runaway_is_ended_with_its_reason_and_the_next_command_runs() {
    if lacks_program(PYTHON) {
        return;
    }
    let runaways = [
        (
            "max_memory_mb = 50",
            "python3 -c 'import time; a = b\"x\" * 99_000_000; time.sleep(60)'",
            "of memory",
        ),
        (
            "max_processes = 20",
            "for n in $(seq 40); do setsid sleep 60 & done; wait",
            "over 20 processes",
        ),
        (
            "min_free_disk_mb = 999_999_999",
            "for n in $(seq 200); do head -c 1000000 /dev/zero >> $TMPDIR/log; sleep 0.05; done",
            "free in",
        ),
    ];
    for (limit, runaway, reason) in runaways {
        for project in at_both_levels() {
            project.configure(&format!("sandbox.{limit}"));
            let run = project.run(&[], [bash(runaway), bash("echo next")]);
            [reason, limit.split(' ').next().unwrap()]
                .iter()
                .for_each(|it| assert_has(run.output(0, false), it));
            assert_eq!(run.output(1, true), "next");
        }
    }
}
