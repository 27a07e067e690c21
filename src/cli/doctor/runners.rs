//! The doctor's step for each runner: a job, Reins on its node, and a command in the sandbox there.

use futures_util::future::join_all;

use super::StepReporter;
use crate::cli::launch::Launch;
use crate::config::{Config, Environment};
use crate::engine::node::{Probed, probe};
use crate::protocol::{Enforcement, Problem};

const STEP: &str = "runner";

/// Tries them all, also after one has failed. The error is the first.
pub async fn try_all(
    reporter: &StepReporter,
    launch: &Launch,
    config: &Config,
    environment: &Environment,
) -> Result<(), Problem> {
    let runners =
        launch.runners(config, environment).map_err(|problem| reporter.fail(STEP, problem))?;
    if runners.all().is_empty() {
        return Ok(());
    }
    let (settings, _) = launch.boundary(config, environment);
    let probes = runners
        .all()
        .iter()
        .map(|runner| probe(runner, &launch.home, &launch.workspace, &settings));
    let report = |(name, probed): (&str, Result<Probed, Problem>)| {
        let (glyph, detail) = describe(probed.map_err(|problem| reporter.fail(STEP, problem))?);
        reporter.list(glyph, STEP, &format!("{name}: {detail}"));
        Ok(())
    };
    let names = runners.all().iter().map(|runner| runner.name());
    names.zip(join_all(probes).await).map(report).fold(Ok(()), Result::and)
}

fn describe(probed: Probed) -> (char, String) {
    match probed {
        Probed::Queued(reason) => {
            ('○', format!("Slurm takes the job, but has no node for it yet ({reason})"))
        }
        Probed::Node { host, enforcement, gpus } => {
            let gpus = if gpus.is_empty() {
                String::new()
            } else {
                format!(" · GPU {}", gpus.join(", "))
            };
            let sandbox =
                enforcement.warning().unwrap_or_else(|| format!("sandbox {}", enforcement.level()));
            (
                if enforcement == Enforcement::Full { '✓' } else { '!' },
                format!("{host}{gpus} · {sandbox}"),
            )
        }
    }
}
