//! Asks Slurm for a job, and follows that job through the queue.

use std::collections::HashMap;
use std::io;
use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use super::pipe::{MARK, Pipe};
use crate::config::{Environment, RunnerConfig};
use crate::text;

const JOB_PREFIX: &str = "reins-";
const SQUEUE_TIMEOUT: Duration = Duration::from_secs(20);
/// Of the reasons for which a job is pending, these pass only if an administrator changes something.
const LASTING_REASONS: [&str; 5] =
    ["PartitionConfig", "PartitionTimeLimit", "BadConstraints", "InvalidAccount", "InvalidQOS"];

/// Inside another job, `srun` would make a step of that job, and take its settings.
const LEAVE_OWN_JOB: &str = "for name in ${SLURM_JOB_ID:+${!SLURM_@}}; do \
    case $name in SLURM_CONF* | SLURM_CLUSTERS | SLURM_JWT) ;; *) unset $name ;; esac; done";

/// How a job stands, in Slurm's terms.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Standing {
    /// `place` counts the pending jobs of its partition, from 1.
    Pending { place: usize, reason: String },
    /// The job is on this node, and may be ending.
    Running { node: String },
}

/// Whether a job that is pending for this reason would wait for ever.
pub fn is_lasting(reason: &str) -> bool {
    let is_limit_on_one_job = ["Max", "PerJob"].iter().all(|part| reason.contains(part));
    is_limit_on_one_job || LASTING_REASONS.contains(&reason)
}

/// Whether this argument of `srun` takes the job's input or output away, or changes it.
pub fn redirects(argument: &str) -> bool {
    let name = argument.split('=').next().unwrap_or_default();
    ["--input", "--output", "--label", "--pty"].contains(&name)
        || ["-i", "-o", "-l"].iter().any(|it| name.starts_with(it))
}

/// A name that `squeue` shows, and by which `scancel` finds this job alone.
pub fn job_name(label: &str) -> String {
    let label: String =
        label.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '-').take(24).collect();
    format!("{JOB_PREFIX}{label}-{:012x}", fastrand::u64(..1 << 48))
}

/// Puts a shell in a new job at the end of `pipe`. However the pipe's input ends, also by the death
/// of this process, the job is cancelled: a pending `srun` would not notice that itself.
pub async fn submit(
    pipe: &mut Pipe,
    name: &str,
    arguments: &[String],
    excluded: &[String],
) -> io::Result<()> {
    // Without these, srun copies the whole environment, and holds output back until a newline.
    let mut words = vec!["srun", "--export=NONE", "--unbuffered", "--chdir=/"];
    // The last list counts, so a list of the user's own stands.
    let exclude = format!("--exclude={}", excluded.join(","));
    words.extend((!excluded.is_empty()).then_some(&*exclude));
    words.extend(arguments.iter().map(String::as_str));
    words.extend(["--nodes=1", "--ntasks=1", "--job-name", name, "/bin/sh"]);
    let script = format!(
        "{LEAVE_OWN_JOB}; exec 3<&0; exec {} < <(exec 2>/dev/null; cat <&3; scancel {} --name={name} >/dev/null) 3<&-",
        text::shell_words(&words),
        clusters(arguments)
    );
    pipe.send_line(&format!("echo {MARK}submitting; exec bash -c {}", text::shell_word(&script)))
        .await?;
    // Until then, the first shell could read what is meant for the job's.
    pipe.marked_line().await.map(drop)
}

/// The option for `squeue` and `scancel` that names the same clusters as `srun`'s `arguments`, if those name any.
fn clusters(arguments: &[String]) -> String {
    let mut words = arguments.iter().map(String::as_str);
    while let Some(word) = words.next() {
        let named = match word {
            "-M" | "--cluster" | "--clusters" => words.next(),
            _ => ["--clusters=", "--cluster=", "-M"]
                .iter()
                .find_map(|start| word.strip_prefix(start)),
        };
        if let Some(names) = named {
            return text::shell_word(&format!("--clusters={names}"));
        }
    }
    String::new()
}

/// What `squeue` last said. All of a runner's jobs share one question, to spare the controller.
#[derive(Default)]
pub struct Queue(Mutex<Option<(Instant, HashMap<String, Standing>)>>);

impl Queue {
    /// `None` if the job is over, or Slurm does not answer.
    pub async fn standing(
        &self,
        job: &str,
        max_age: Duration,
        config: &RunnerConfig,
        environment: &Environment,
    ) -> Option<Standing> {
        let oldest = Instant::now().checked_sub(max_age);
        let mut last = self.0.lock().await;
        if last.as_ref().is_none_or(|(asked, _)| Some(*asked) < oldest) {
            let asked = Instant::now();
            let answer = tokio::time::timeout(SQUEUE_TIMEOUT, squeue(config, environment)).await;
            *last = Some((asked, answer.ok().and_then(Result::ok).unwrap_or_default()));
        }
        last.as_ref()?.1.get(job).cloned()
    }
}

/// The places are counted at the far end, since a cluster's queue can have many thousand jobs.
async fn squeue(
    config: &RunnerConfig,
    environment: &Environment,
) -> io::Result<HashMap<String, Standing>> {
    let mut pipe = Pipe::open(&config.command, environment)?;
    let clusters = clusters(config.slurm.as_deref().unwrap_or_default());
    pipe.send_line(&format!(
        r#"squeue {clusters} --all --noheader --states=PD,R,CG --sort=-p,i --format='%t|%P|%N|%r|%j' | awk -F'|' '$1 == "PD" {{ place[$2]++ }} $5 ~ /^{JOB_PREFIX}/ {{ print "{MARK}" place[$2] "|" $0 }}'; exit"#
    ))
    .await?;
    let mut jobs = HashMap::new();
    while let Ok(line) = pipe.marked_line().await {
        jobs.extend(parse(&line));
    }
    Ok(jobs)
}

fn parse(line: &str) -> Option<(String, Standing)> {
    let [place, state, _partition, node, reason, name] = line.split('|').collect::<Vec<_>>()[..]
    else {
        return None;
    };
    let standing = match state {
        "PD" => Standing::Pending { place: place.parse().ok()?, reason: text::fit(reason, 120) },
        // A site's prolog may take minutes, during which the node is not expected to answer.
        "R" if reason == "Prolog" => return None,
        _ => Standing::Running { node: node.to_owned() },
    };
    Some((name.to_owned(), standing))
}
