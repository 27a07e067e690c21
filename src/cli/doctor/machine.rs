//! The rungs on this machine: the agent's own tools, the sandbox and the project's checks.

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{Finding, Ladder};
use crate::cli::launch::Launch;
use crate::cli::sandbox::Teller;
use crate::config::{Config, Environment};
use crate::policy::{Confinement, Place, Policy, Proposal, Verdict};
use crate::protocol::{CallResult, Layer, Mode, Problem, Role, ToolCall};
use crate::sandbox::{Enclosure, Reach, Shell};
use crate::text;
use crate::tools::{self, Files, Invocation};
use crate::workspace::Store;

pub async fn climb(
    ladder: &Ladder,
    launch: &Launch,
    config: &Config,
    environment: &Environment,
) -> Result<(), Problem> {
    let (settings, _) = launch.boundary(config, environment);
    let Enclosure { workspace, sandbox, enforcement } =
        Enclosure::open(launch.workspace.clone(), &launch.home, &settings);
    let masks = settings.secrecy.masks.clone();
    let files = Files {
        workspace,
        store: Store::new(&launch.home),
        masks: masks.clone(),
        seen: Default::default(),
    };
    ladder.rung("read", use_tool(&files, "read", json!({"path": "."})))?;
    ladder.rung("search", use_tool(&files, "glob", json!({"pattern": "*"})))?;

    let scratch = tempfile::tempdir()
        .map_err(|error| Problem::resources("make a temporary folder", &error))?;
    let run = async |script: &str, confined: bool| {
        let reach = match sandbox.clone().filter(|_| confined) {
            Some(sandbox) => Reach::confined(sandbox, false, Teller),
            None => Reach::Free {
                withheld: settings.withheld.clone(),
                path: sandbox.as_ref().and_then(|sandbox| sandbox.trusted_path()),
            },
        };
        let shell = Shell {
            folder: launch.workspace.clone(),
            output_folder: scratch.path().into(),
            masks: masks.clone(),
            reach,
            rehoming: None,
        };
        let mut finished =
            tools::run_command(&shell, script, None, &CancellationToken::new(), drop)
                .await
                .map_err(|error| error.to_string())?;
        finished.process.stop().await;
        let output =
            finished.process.output.lock().take() + &finished.process.take_notes().join("\n");
        if finished.ok() {
            Ok(finished.summary())
        } else {
            Err(format!("{}\n{}", finished.summary(), text::tail(output.trim(), 600)))
        }
    };
    let failed = |layer, hint: &'static str| move |why| Problem::new(layer, why, hint);
    ladder.rung(
        "command",
        run("true", true).await.map_err(failed(
            Layer::Command,
            "Check that bash is on the PATH; `reins sandbox -- true` tries it alone.",
        )),
    )?;

    let name = format!(".reins-doctor-{:08x}", fastrand::u32(..));
    let edited = use_tool(&files, "write", json!({"path": name, "content": "x\n"}));
    let _ = std::fs::remove_file(launch.workspace.join(name));
    ladder.rung("edit", edited.map(|_| "a file was written, and removed".into()))?;

    let target = scratch.path().join("outside");
    if sandbox.is_some() {
        let _ =
            run(&format!(": > '{}'", target.display().to_string().replace('\'', "'\\''")), true)
                .await;
    }
    let finding = match (enforcement.warning(), sandbox.is_some() || settings.waived) {
        _ if target.exists() => Err(Problem::new(
            Layer::Sandbox,
            "a command wrote outside the workspace",
            "Check your grants, and $TMPDIR.",
        )),
        (Some(warning), false) => Err(Problem::new(
            Layer::Sandbox,
            warning,
            "Reins works, but cannot be left alone. --no-sandbox goes on to the checks.",
        )),
        (warning, _) => Ok(warning.unwrap_or_else(|| enforcement.level().into())),
    };
    ladder.rung("sandbox", finding)?;

    let checks = [config.checks(), launch.checks.clone()].concat();
    let policy = Policy::new(Mode::Auto, Confinement::Enforced, false, config.commands.clone());
    for check in &checks {
        let (planted, is_file) =
            (files.workspace.planted(), |name: &str| launch.workspace.join(name).exists());
        let proposal = Proposal {
            text: check,
            asks_to_leave: false,
            planted: &planted,
            blanked: &[],
            has_own_repository: false,
            is_file: &is_file,
        };
        let outcome =
            run(check, policy.judge_command(proposal) != (Place::Outside, Verdict::Allow)).await;
        let hint =
            "If it passes in your own shell, `reins sandbox -- CMD` shows what it is refused.";
        let outcome = outcome
            .map(|time| format!("{check} · {time}"))
            .map_err(|why| format!("{check}: {why}"));
        ladder.rung("checks", outcome.map_err(failed(Layer::Verification, hint)))?;
    }
    if checks.is_empty() {
        ladder.rung("checks", Ok("none is set; `reins init` offers one".into()))
    } else {
        Ok(())
    }
}

fn use_tool(files: &Files, name: &str, arguments: Value) -> Finding {
    let call =
        ToolCall { name: name.to_owned(), arguments: arguments.to_string(), ..ToolCall::default() };
    let result = match tools::parse(&call, &tools::specs(Role::Main)) {
        Ok(Invocation::Look(look)) => look.run(files, &CancellationToken::new()),
        Ok(Invocation::Edit(edit)) => {
            edit.propose(files).map_or_else(|refusal| *refusal.0, |proposal| proposal.save(files))
        }
        Ok(_) | Err(_) => CallResult::failed(format!("{name} is no file tool")),
    };
    let hint = "Check the workspace's permissions, and the free space on its disk.";
    if result.ok() {
        Ok(result.summary)
    } else {
        Err(Problem::new(Layer::Tool, result.output, hint))
    }
}
