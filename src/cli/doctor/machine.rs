//! The doctor's local steps: the agent's own tools, the sandbox and the project's checks.

use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::{StepReporter, StepResult, runners};
use crate::cli::command_runner::CommandRunner;
use crate::cli::launch::Launch;
use crate::config::{Config, Environment};
use crate::policy::Location;
use crate::protocol::{CallResult, Enforcement, Layer, Problem, Role, ToolCall};
use crate::sandbox::SandboxedWorkspace;
use crate::text;
use crate::tools::{self, FileContext, Invocation};
use crate::workspace::Store;

pub async fn run_steps(
    reporter: &StepReporter,
    launch: &Launch,
    config: &Config,
    environment: &Environment,
) -> Result<(), Problem> {
    let (settings, _) = launch.boundary(config, environment);
    let opened = SandboxedWorkspace::open(launch.workspace.clone(), &launch.home, &settings);
    let files = FileContext {
        workspace: opened.workspace.clone(),
        store: Store::new(&launch.home),
        recorder: None,
        masks: settings.secret_settings.masks.clone(),
        seen: Default::default(),
    };
    reporter.step("read", use_tool(&files, "read", json!({"path": "."})))?;
    reporter.step("search", use_tool(&files, "glob", json!({"pattern": "*"})))?;

    let is_disabled = settings.is_disabled;
    let runner = CommandRunner::new(&opened, settings, config)
        .map_err(|problem| reporter.fail("command", problem))?;
    let hint = "Check that bash is on the PATH; `reins sandbox -- true` tries it alone.";
    let ran = run(&runner, "true", Location::Sandbox).await;
    reporter.step("command", ran.map_err(|why| Problem::new(Layer::Command, why, hint)))?;

    let name = format!(".reins-doctor-{:08x}", fastrand::u32(..));
    let edited = use_tool(&files, "write", json!({"path": name, "content": "x\n"}));
    let _ = std::fs::remove_file(launch.workspace.join(name));
    reporter.step("edit", edited.map(|_| "a file was written, and removed".into()))?;

    let glyph = if opened.enforcement == Enforcement::Full { '✓' } else { '!' };
    reporter.step_marked(glyph, "sandbox", try_to_escape(&runner, &opened, is_disabled).await)?;

    runners::try_all(reporter, launch, config, environment).await?;

    let checks = [config.checks(), launch.checks.clone()].concat();
    if checks.is_empty() {
        return reporter.step_marked(
            '○',
            "checks",
            Ok("none is set; `reins init` offers one".into()),
        );
    }
    for command in &checks {
        reporter.step("checks", check(&runner, command).await)?;
    }
    Ok(())
}

/// Returns the command's summary. The error also has the end of its output.
async fn run(runner: &CommandRunner, script: &str, place: Location) -> Result<String, String> {
    let ran = runner.run(script, place, None).await.map_err(|error| error.to_string())?;
    if ran.ok {
        return Ok(ran.summary);
    }
    Err(format!("{}\n{}", ran.summary, text::tail(ran.output.trim(), 600)))
}

/// Tests the sandbox by writing to a scratch folder outside the workspace.
async fn try_to_escape(
    runner: &CommandRunner,
    opened: &SandboxedWorkspace,
    is_disabled: bool,
) -> StepResult {
    let target = runner.scratch().join("outside");
    if opened.sandbox.is_some() {
        let script = format!(": > {}", text::shell_word(&target.to_string_lossy()));
        let _ = run(runner, &script, Location::Sandbox).await;
    }
    if target.exists() {
        let hint = "Check your grants, and $TMPDIR.";
        let message = "a command wrote outside the workspace";
        return Err(Problem::new(Layer::Sandbox, message, hint));
    }
    match opened.enforcement.warning() {
        Some(warning) if opened.sandbox.is_none() && !is_disabled => {
            let hint = "Reins works, but cannot be left alone. --no-sandbox goes on to the checks.";
            Err(Problem::new(Layer::Sandbox, warning, hint))
        }
        warning => Ok(warning.unwrap_or_else(|| opened.enforcement.level().into())),
    }
}

async fn check(runner: &CommandRunner, command: &str) -> StepResult {
    let hint = "If it passes in your own shell, `reins sandbox -- CMD` shows what it is refused.";
    match run(runner, command, runner.place_of_check(command)).await {
        Ok(summary) => Ok(format!("{command} · {summary}")),
        Err(why) => Err(Problem::new(Layer::Verification, format!("{command}: {why}"), hint)),
    }
}

fn use_tool(files: &FileContext, name: &str, arguments: Value) -> StepResult {
    let call =
        ToolCall { name: name.to_owned(), arguments: arguments.to_string(), ..ToolCall::default() };
    let result = match tools::parse(&call, &tools::specs(Role::Main)) {
        Ok(Invocation::ReadOnly(look)) => look.run(files, &CancellationToken::new()),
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
