//! Tries a runner for `reins doctor`: a job, Reins on its node, and a command in the sandbox there.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use super::client::RemoteNode;
use super::messages::{Machine, NodeSettings, ToNode};
use crate::config::Home;
use crate::engine::halt::Interrupt;
use crate::protocol::{Enforcement, Problem};
use crate::runner::{Progress, Runner};
use crate::sandbox::{Network, SandboxSettings};
use crate::text;
use crate::workspace::Store;

pub enum Probed {
    /// `gpus` are the devices that the job was given.
    Node { host: String, enforcement: Enforcement, gpus: Vec<String> },
    /// Slurm has taken the request, and the job was still pending for this reason.
    Queued(String),
}

/// Nothing of the project is sent. `root` is the user's folder.
pub async fn probe(
    runner: &Arc<Runner>,
    home: &Home,
    root: &Path,
    settings: &SandboxSettings,
) -> Result<Probed, Problem> {
    let (given_up, last) = (CancellationToken::new(), Mutex::new(None));
    let report = |progress| *last.lock() = Some(progress);
    let patience: Duration = runner.config().timeout();
    let giving_up = async {
        tokio::time::sleep(patience).await;
        if *last.lock() != Some(Progress::SendingBinary) {
            given_up.cancel();
        }
        std::future::pending().await
    };
    let started = tokio::select! {
        started = runner.start("doctor", &given_up, &report) => started?,
        never = giving_up => never,
    };
    let Some(job) = started else {
        return match last.into_inner() {
            Some(Progress::Queued { reason, .. }) => Ok(Probed::Queued(reason)),
            _ => {
                Err(runner.problem(format!("no node answered within {}", text::duration(patience))))
            }
        };
    };
    let network = Arc::new(Network::new(settings));
    let settings = NodeSettings::new(settings, runner.config(), root, &network)
        .map_err(|it| runner.problem(it))?;
    let node = RemoteNode::new(job, Store::new(home), network, Interrupt::default());
    let machine = node.request(&ToNode::Probe(settings.into())).await;
    if let Some(why) = node.close().await {
        return Err(runner.problem(format!("{} was lost: {why}", node.host())));
    }
    let Machine { enforcement, gpus } =
        machine.map_err(|problem| runner.problem(problem.message))?;
    let gpus = gpus.iter().map(|device| device.display().to_string()).collect();
    Ok(Probed::Node { host: node.host().to_owned(), enforcement, gpus })
}
