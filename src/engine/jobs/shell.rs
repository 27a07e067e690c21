//! Runs a `!command` of the user's, outside the sandbox, and shows its output to the agent.

use crate::engine::blocking::blocking;
use crate::engine::services::{Executor, cannot_start};
use crate::protocol::{CommandRun, Delta, Problem, Record};
use crate::sandbox::Isolation;
use crate::tools;

pub async fn run(exec: &Executor, command: String) -> Result<(), Problem> {
    let (log, dir) = (exec.log(), exec.users_folder().clone());
    log.stream(Delta::Started { command: command.clone(), check: false });
    exec.dir().report_tampering(log).await?;
    let shell = dir.shell(Isolation::Unconfined { withheld: Vec::new(), path: None });
    let preview = |output| log.stream(Delta::Output(output));
    let finished =
        tools::run_command(&shell, &command, None, exec.interrupt().token(), preview).await;
    let result =
        finished.map_err(|error| cannot_start(&command, &error))?.conclude(exec.jobs()).await;
    exec.dir().report_tampering(log).await?;
    blocking(move || dir.workspace().boundary().note_user_command()).await;
    log.record(Record::Shell(CommandRun::of(command, result)))
}
