//! Tasks on a real Slurm, whose nodes have no internet, no root, and none of the user's files.

use crate::agents::view::approve;
use crate::agents::{carry_out, outputs, save, sign, simple, task};
use crate::doctor::healthy;
use crate::runners::faults::HalfDone;
use crate::runners::hosts;
use crate::support::*;

const ON_CLUSTER: [&str; 2] = ["--runner", "cluster"];
const RUNNERS: &str = "runners.cluster = { slurm = [], timeout = 8 }\n\
                       runners.gpu = { slurm = ['--gres=gpu:1'], resources = ['gpu'] }";

fn with_cluster(is_installed: bool) -> (Project, Cluster) {
    let mut project = Project::new();
    project.configure(RUNNERS);
    project.write("list.txt", "one\n");
    project.commit_all();
    let cluster = Cluster::start(&mut project, is_installed);
    (project, cluster)
}

#[test]
#[ignore = "needs Slurm"]
fn reins_brings_itself_and_the_gpu_that_a_task_is_given_works_in_its_sandbox() {
    let (project, mut cluster) = with_cluster(false);
    let look = format!(
        "id -u; ls /dev/nvidia*; ls {} 2>&1; head -c 4 /dev/nvidia0 > train",
        project.root.display()
    );
    project.model.play_for(&sign("train"), [bash(&look)]);
    let tasks = [task(
        "train",
        &["train"],
        json!({"resources": ["gpu"], "checks": ["test -r /dev/nvidia0 -a -s train"]}),
    )];
    let run = carry_out(&project, &[], &tasks, &[]);
    run.assert_ends("verified", 0);
    assert_eq!((hosts(&run), project.bytes("train")), (vec!["n2".into()], vec![0; 4]));
    assert_has(&outputs(&project, "train")[0], "65534\n/dev/nvidia0\n");
    assert_lacks(&outputs(&project, "train")[0], "nvidia1");

    project.configure(&RUNNERS.replace("slurm = []", "slurm = ['--nodelist=n2']"));
    project.model.play_for(&sign("plain"), [bash("ls /dev > plain")]);
    carry_out(&project, &ON_CLUSTER, &[task("plain", &["plain"], json!({}))], &[])
        .assert_ends("unverified", 0);
    assert_lacks(project.text("plain"), "nvidia");
    cluster.expect_no_job();
}

#[test]
#[ignore = "needs Slurm"]
fn an_impossible_request_fails_at_once_in_slurms_words_and_the_doctor_tries_each_runner() {
    let (project, mut cluster) = with_cluster(true);
    for (argument, words) in [
        ("--gres=gpu:3", "Requested node configuration is not available"),
        ("--partition=none", "invalid partition specified: none"),
        ("--time=600", "can never start the job (Partition"),
    ] {
        project.configure(&format!("runners.cluster.slurm = ['{argument}']"));
        let run = carry_out(&project, &ON_CLUSTER, &[task("a", &["a"], json!({}))], &[]);
        assert_has(run.events("error")[0].to_string(), words);
        cluster.expect_no_job();
    }
    project.configure(&format!("{RUNNERS}\nrunners.huge.slurm = ['--gres=gpu:3']"));
    project.model.play(healthy());
    let said = project.reins(&["doctor"]).stdout;
    ["cluster: n", "gpu: n2 · GPU /dev/nvidia0 · sandbox full", "runner huge: srun: error"]
        .iter()
        .for_each(|part| assert_has(&said, part));
}

#[test]
#[ignore = "needs Slurm"]
fn a_queued_task_shows_its_place_and_leaves_the_queue_when_it_is_stopped_or_reins_is_killed() {
    let (project, mut cluster) = with_cluster(true);
    cluster.admin("sbatch -Q -J other -N 2 -o /dev/null -D / --wrap 'sleep 600'");
    eventually("the other job ran", || cluster.admin("squeue -h -t R -o %j") == "other");
    let tasks = [task("a", &["a"], json!({})), simple(&project, "b", json!({}))];
    let plan = save(&project, &tasks, &[]);
    let terminal = project.open(&[&["--plan", &plan][..], &ON_CLUSTER].concat(), []);
    approve(&terminal);
    terminal.expect("queued for cluster, place 1: Resources");
    terminal.expect("queued for cluster, place 2: Priority");
    terminal.press("x");
    terminal.expect_gone("place 2");
    assert_lacks(cluster.admin("squeue -h -t PD -o %j"), "reins-a-");

    let mut killed = project.spawn(&["run", "--runner", "cluster", "--attempts", "1", "go"]);
    eventually("the attempt was queued", || {
        cluster.admin("squeue -h -t PD -o %j").contains("reins-attempt")
    });
    killed.kill().and(killed.wait()).unwrap();
    eventually("it left the queue", || {
        !cluster.admin("squeue -h -t PD -o %j").contains("reins-attempt")
    });

    cluster.admin("scancel --name other");
    terminal.expect("1 of 2 accepted");
    cluster.expect_no_job();
}

/// `fault` is a command, in which `$job` is the task's job and `$node` its node.
fn goes_on_after(fault: &str) -> Run {
    let (project, mut cluster) = with_cluster(true);
    let half_done = HalfDone::start(&project, &ON_CLUSTER);
    cluster.admin(&format!("read -r job node < <(squeue -h -o '%i %N'); {fault}"));
    let run = half_done.goes_on();
    cluster.expect_no_job();
    run
}

#[test]
#[ignore = "needs Slurm"]
fn a_task_whose_node_dies_goes_on_on_the_other() {
    assert_eq!(hosts(&goes_on_after("kill_node $node")), ["n1", "n2"]);
}

#[test]
#[ignore = "needs Slurm"]
fn a_task_whose_connection_is_cut_goes_on_on_the_other_node() {
    let run = goes_on_after("ip link set $node down");
    assert_has(run.notices(), "n1 was lost: it was silent");
    assert_eq!(hosts(&run), ["n1", "n2"]);
}

#[test]
#[ignore = "needs Slurm"]
fn a_preempted_task_goes_on_on_the_other_node() {
    let run = goes_on_after(
        "sbatch -Q -J urgent -p urgent -w $node -o /dev/null -D / --wrap 'sleep 600'",
    );
    assert_has(run.notices(), "DUE TO PREEMPTION");
    assert_eq!(hosts(&run), ["n1", "n2"]);
}

#[test]
#[ignore = "needs Slurm"]
fn a_task_that_runs_out_of_time_goes_on_in_a_new_job() {
    let run = goes_on_after("scontrol update JobId=$job EndTime=now+1");
    assert_has(run.notices(), "DUE TO TIME LIMIT");
    assert_eq!(hosts(&run).len(), 2);
}

#[test]
#[ignore = "needs Slurm"]
fn a_killed_reins_leaves_no_job_and_its_task_is_resumed() {
    let (project, mut cluster) = with_cluster(true);
    let mut half_done = HalfDone::start(&project, &ON_CLUSTER);
    half_done.reins.kill().unwrap();
    cluster.expect_no_job();
    cluster.admin("scontrol update NodeName=n1 State=DRAIN Reason=repairs");
    assert_eq!(hosts(&half_done.resume(&[])), ["n2"]);
}
