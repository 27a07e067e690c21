//! A task loses its node, or its Reins, in the middle of a command that has a side effect.

use std::process::Child;

use rustix::process::Signal;

use super::*;

/// A task that has finished three steps, and hangs in a fourth that has already reached a server.
pub struct HalfDone<'a> {
    project: &'a Project,
    site: Site,
    pub reins: Child,
}

impl<'a> HalfDone<'a> {
    pub fn start(project: &'a Project, flags: &[&str]) -> Self {
        let site = Site::on(ELSEWHERE);
        project.write(".gitignore", "*.local\n");
        let effect = format!("echo half > lost; curl -s {}/effect; sleep 600", site.url());
        let steps = [
            write("edited", "one\n"),
            write("notes.local", "two\n"),
            bash("echo three >> built; echo more >> notes.local"),
            bash(&effect),
        ];
        project.model.play_for(
            &sign("long"),
            steps.into_iter().chain([bash("cat edited notes.local built > all")]),
        );
        let plan = save(project, &[task("long", &[], json!({"checks": ["test -s all"]}))], &[]);
        let reins = project.spawn(
            &[&["run", "--json", "--plan", &plan, "--allow-host", &site.host()], flags].concat(),
        );
        eventually("the side effect happened", || site.heard().contains("/effect"));
        Self { project, site, reins }
    }

    /// Waits for the run, which has to go on by itself.
    #[track_caller]
    pub fn goes_on(self) -> Run {
        let run = Run::of(self.reins);
        assert_whole(self.project, &self.site, &run);
        run
    }

    #[track_caller]
    pub fn resume(mut self, flags: &[&str]) -> Run {
        self.reins.wait().unwrap();
        let run = self.project.reins(&[&["run", "--json", "--resume", "last"], flags].concat());
        assert_whole(self.project, &self.site, &run);
        run
    }
}

/// Only the step under way is lost, it is not repeated, and the work is merged once.
#[track_caller]
fn assert_whole(project: &Project, site: &Site, run: &Run) {
    run.assert_ends("verified", 0);
    assert_eq!((&*project.text("all"), project.has("lost")), ("one\ntwo\nmore\nthree\n", false));
    assert_eq!(site.heard().matches("/effect").count(), 1);
    assert_has(&outputs(project, "long")[3], "outcome is unknown");
    assert_has(
        project.model.requests_of(&sign("long")).last().unwrap().body.to_string(),
        "a new copy of the project",
    );
    assert_eq!(
        std::fs::read_to_string(project.journal()).unwrap().matches(r#""type":"landed""#).count(),
        1
    );
}

fn lacks_tools() -> bool {
    lacks_sandbox() || lacks_program("curl -V")
}

#[test]
fn a_task_goes_on_in_a_new_job_if_its_node_is_killed_or_falls_silent() {
    if lacks_tools() {
        return;
    }
    for (fault, settings, cause) in
        [(Signal::KILL, "", "the connection ended"), (Signal::STOP, "timeout = 4", "it was silent")]
    {
        let project = with_box(settings);
        let half_done = HalfDone::start(&project, &ON_BOX);
        signal(jobs(&project)[0], fault);
        let run = half_done.goes_on();
        assert_eq!(
            story(&run),
            "long queued, long running, long queued, long running, long accepted"
        );
        assert_has(run.notices(), cause);
        expect_no_job(&project);
        assert_eq!(project.shell("find ../node/*/jobs -mindepth 1"), "");
    }
}

#[test]
fn a_killed_reins_leaves_no_job_and_its_task_goes_on_there_or_here() {
    if lacks_tools() {
        return;
    }
    for (flags, starts) in [(&[][..], 1), (&["--runner", "local"], 0)] {
        let project = with_box("");
        let mut half_done = HalfDone::start(&project, &ON_BOX);
        half_done.reins.kill().unwrap();
        expect_no_job(&project);
        assert_eq!(hosts(&half_done.resume(flags)).len(), starts);
    }
}

#[test]
fn work_that_was_merged_is_not_merged_again_after_a_crash() {
    let project = with_box("");
    project.model.play_for(&sign("a"), [bash("echo seven >> list.txt")]);
    carry_out(&project, &ON_BOX, &[task("a", &["list.txt"], json!({}))], &[])
        .assert_ends("unverified", 0);
    let journal = std::fs::read_to_string(project.journal()).unwrap();
    let merged = journal.find(r#""type":"landed""#).unwrap();
    std::fs::write(project.journal(), &journal[..=merged + journal[merged..].find('\n').unwrap()])
        .unwrap();
    project.model.expect_rewind();

    let run = project.reins(&["run", "--json", "--resume", "last"]);
    assert_eq!(story(&run), "a queued, a running, a accepted");
    assert_eq!(project.text("list.txt").matches("seven").count(), 1);
}

#[test]
fn a_task_that_loses_every_node_fails_with_its_work_in_the_journal() {
    let project = with_box("");
    let noted = project.top().join("jobs");
    let kill_node = move || {
        let last =
            std::fs::read_to_string(&noted).unwrap().lines().last().unwrap().parse().unwrap();
        signal(last, Signal::KILL)
    };
    let doomed = bash("true").after(kill_node);
    project.model.ignore_prefix();
    project.model.play_for(&sign("a"), [write("a", "kept\n")].into_iter().chain(vec![doomed; 4]));
    let run = carry_out(&project, &ON_BOX, &[task("a", &["a"], json!({}))], &[]);
    assert_has(report(&run, "a")["reason"].as_str().unwrap(), "4 jobs in a row ended early");
    assert_eq!((&report(&run, "a")["files"], project.has("a")), (&json!(["a"]), false));

    project.reins(&["run", "--json", "--resume", "last"]).assert_ends("unverified", 0);
    assert_eq!(project.text("a"), "kept\n");
}
