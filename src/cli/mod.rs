//! Reads the arguments and the environment, and wires a front end to an engine.

mod args;
mod browser;
mod command_runner;
mod demo;
mod detached;
mod diff;
mod doctor;
mod engine_process;
mod eval;
mod front_ends;
mod history;
mod init;
mod launch;
mod logging;
mod login;
mod manual;
mod mcp;
mod memory;
mod models;
mod opening;
mod prove;
mod pull_request;
mod records;
mod remote;
mod sandbox;
mod workbench;
mod worktrees;

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use clap::Parser;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tracing::{debug, error};

use self::args::{Cli, Command};
use self::launch::Launch;
use crate::config::{self, Environment};
use crate::diff::worker;
use crate::engine::Engine;
use crate::engine::{leftovers, node};
use crate::headless::{self, Format};
use crate::protocol::{InitialInput, Problem, RewindTarget, WorktreeCommand};
use crate::provider::chatgpt::refresh;
use crate::provider::{end_programs, mcp_relay};
use crate::runner::NODE_ARGUMENT;
use crate::tui::{Start, clipboard_owner};
use crate::{acp, clock, text, workspace};

/// Runs the `reins` program with this process's arguments.
pub fn main() -> ExitCode {
    // Helper roles are checked first, because every command waits for a helper to start.
    let role = std::env::args_os().nth(1).unwrap_or_default();
    let role = role.to_str().unwrap_or_default();
    let helper_main: Option<fn() -> _> = match role {
        worker::ARGUMENT => Some(worker::main),
        clipboard_owner::ARGUMENT => Some(clipboard_owner::main),
        mcp_relay::ARGUMENT => Some(mcp_relay::main),
        leftovers::ARGUMENT => Some(leftovers::main),
        refresh::ARGUMENT => Some(refresh::main),
        _ => crate::sandbox::helper_main(role),
    };
    if let Some(helper_main) = helper_main {
        logging::start_in_helper(role);
        let outcome = helper_main().inspect_err(|error| error!(%error, "the helper failed"));
        return if outcome.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE };
    }
    let cli = (![engine_process::ARGUMENT, remote::ARGUMENT, NODE_ARGUMENT].contains(&role))
        .then(Cli::parse);
    let json = match cli.as_ref().and_then(|cli| cli.command.as_ref()) {
        Some(Command::Run { json, .. }) => *json,
        Some(Command::Pr(args)) => args.json,
        _ => false,
    };
    let format = if json { Format::Json } else { Format::Answer };
    allow_more_files();
    let environment = Environment::capture();
    // The engine's standard error is reserved for crash messages, and its front end has warned already.
    if let Err(error) = logging::start(if cli.is_some() { "main" } else { role }, &environment)
        && role != engine_process::ARGUMENT
    {
        sandbox::print_note(&format!("REINS_LOG has no effect: {error}"));
    }
    debug!(version = env!("CARGO_PKG_VERSION"), "process started");
    // Debug builds only: lets a test skip hours of waiting.
    if cfg!(debug_assertions) && environment.has("REINS_TEST_CLOCK") {
        clock::fake();
    }
    let outcome = block_on(async {
        match cli {
            Some(cli) => dispatch(cli, &environment, format).await,
            None if role == remote::ARGUMENT => remote::main(&environment).await,
            None if role == NODE_ARGUMENT => serve_as_node(&environment).await,
            None => engine_process::main(&environment).await,
        }
    });
    let code = outcome.unwrap_or_else(|problem| {
        error!(layer = ?problem.layer, "{}", problem.message);
        headless::abort(&problem, format)
    });
    let _ =
        leftovers::hand_over().inspect_err(|error| error!(%error, "scratch worktrees are left"));
    logging::flush();
    debug!(code, "process ended");
    ExitCode::from(code)
}

async fn serve_as_node(environment: &Environment) -> Result<u8, Problem> {
    let arguments =
        Vec::from_iter(std::env::args_os().skip(2).map(|word| word.to_string_lossy().into_owned()));
    node::main(&arguments, environment)
        .await
        .map(|()| 0)
        .map_err(|error| Problem::resources("serve as a node", &error))
}

/// The proxy, hidden files and sub-agents each hold hundreds of descriptors. macOS starts with 256.
fn allow_more_files() {
    let limit = getrlimit(Resource::Nofile);
    let wanted = limit.maximum.unwrap_or(u64::MAX).min(8_192);
    let current = limit.current.map(|current| current.max(wanted));
    let _ = setrlimit(Resource::Nofile, Rlimit { current, ..limit });
}

fn block_on(work: impl Future<Output = Result<u8, Problem>>) -> Result<u8, Problem> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.map_err(|error| Problem::resources("start", &error))?;
    let outcome = runtime.block_on(work);
    runtime.block_on(end_programs());
    // A first scan of a large folder may still be running, and nothing needs it now.
    runtime.shutdown_background();
    outcome
}

async fn dispatch(mut cli: Cli, environment: &Environment, format: Format) -> Result<u8, Problem> {
    let words = |words: Vec<String>| (!words.is_empty()).then(|| words.join(" "));
    let prompt = words(cli.prompt);
    if let (Some(prompt), Some(_)) = (&prompt, &cli.command) {
        let message = format!("{prompt:?} is followed by the name of a command");
        return Err(Problem::config(message, "Put the whole prompt in quotes."));
    }
    let opening = opening::from_flags(&cli.flags)?;
    let is_remote = matches!(cli.command, Some(Command::Attach { ssh: Some(_), .. }));
    let remote_folder = cli.flags.folder.take_if(|_| is_remote);
    let mut launch = Launch::new(cli.flags, environment)?;
    let last = cli.continue_last.then_some("last");
    match cli.command {
        Some(Command::Demo) => demo::run(environment).await,
        None => {
            launch.resume(last)?;
            workbench::open(launch, Start::Blank, InitialInput { prompt, ..opening }, environment)
                .await
        }
        Some(Command::Resume { id }) => {
            launch.resume(id.as_deref())?;
            workbench::open(
                launch,
                if id.is_some() { Start::Blank } else { Start::Sessions },
                opening,
                environment,
            )
            .await
        }
        Some(Command::Run { prompt, resume, detach, prove, pr, watch, .. }) => {
            launch.resume(resume.as_deref().or(last))?;
            // A mistake in the settings is reported before standard input is read.
            let setup = (!launch.lacks_worktree()).then(|| launch.setup(environment, detach));
            let setup = setup.transpose()?;
            let prompt = match words(prompt) {
                None if launch.has_plan => None,
                given => Some(opening::read_prompt(given, launch.resume.is_some())?),
            };
            launch.set_subject(
                prompt.as_deref().or(opening.plan.as_ref().map(|(plan, _)| &*plan.goal)),
            );
            let pull_request = pr.then(|| pull_request::after_turn(watch));
            match (InitialInput { prompt, pull_request, ..opening }, detach) {
                (opening, true) => detached::start(&launch, opening, format).await,
                (opening, false) => {
                    let engine = setup
                        .map_or_else(|| launch.open_engine(environment, false), Engine::open)?;
                    Ok(run_headless(engine, opening, format, prove).await)
                }
            }
        }
        Some(Command::Pr(args)) => pull_request::run(launch, args, format, environment).await,
        Some(Command::Attach { id, ssh: None }) => {
            let start = match detached::select_session(&mut launch, id.as_deref())? {
                0 => Start::Blank,
                others => Start::Toast(format!(
                    "/sessions lists {} running.",
                    text::count(others, "more session")
                )),
            };
            workbench::open(launch, start, opening, environment).await
        }
        Some(Command::Attach { id, ssh: Some(host) }) => {
            let remote = remote::Remote { host, folder: remote_folder, session: id };
            workbench::open_remote(&launch, &remote, opening, environment).await
        }
        Some(Command::Serve(args)) => front_ends::serve(launch, args).await,
        Some(Command::Acp) => acp::run(launch).await,
        Some(Command::Mcp { command }) => mcp::run(&launch, command, environment).await,
        Some(Command::Memory { action }) => memory::run(&launch, action, environment).await,
        Some(Command::Models(args)) => Ok(print(&models::run(&launch.home, &args).await?)),
        Some(Command::Manual(args)) => Ok(print(&manual::show(&args)?)),
        Some(Command::Completions { shell }) => Ok(print(&manual::completions(shell))),
        Some(Command::Sessions { all, json }) => Ok(print(&records::sessions(&launch, all, json))),
        Some(Command::Merge { id, force, resolve, undo }) => {
            let command = match (resolve, undo) {
                (true, _) => WorktreeCommand::Resolve,
                (_, true) => WorktreeCommand::UndoMerge,
                _ => WorktreeCommand::Merge { force },
            };
            worktrees::run(launch, id, command, environment).await
        }
        Some(Command::Discard { id, force }) => {
            worktrees::run(launch, id, WorktreeCommand::Discard { force }, environment).await
        }
        Some(Command::Log { id, json }) => Ok(print(&records::log(&launch, id.as_deref(), json)?)),
        Some(Command::Stats(args)) => Ok(print(&records::stats(&launch, &args))),
        Some(Command::Eval(args)) => eval::run(&launch, &args, environment).await,
        Some(Command::Undo { id, force }) => {
            let journey = if force { RewindTarget::ForcedUndo } else { RewindTarget::Undo };
            let (words, code) = history::undo_or_redo(launch, id, journey, environment).await?;
            Ok(print(&words).max(code))
        }
        Some(Command::Redo { id }) => {
            let (words, code) =
                history::undo_or_redo(launch, id, RewindTarget::Redo, environment).await?;
            Ok(print(&words).max(code))
        }
        Some(Command::Prove { base, json }) => prove::run(&launch, base, json, environment).await,
        Some(Command::Prune { days }) => Ok(print(&history::prune(&launch, days)?)),
        Some(Command::Handoff { id }) => Ok(print(&records::handoff(&launch, id.as_deref())?)),
        Some(Command::Diff(args)) => diff::run(&args, || launch.themes(environment), environment),
        Some(Command::Setup) => {
            require_terminal()?;
            let saved = login::set_up(&launch, &launch.config()?, environment).await?;
            let Some(model) = saved else { return Ok(130) };
            Ok(print(&(login::model_in_use(&launch, &[model])? + "\n")))
        }
        Some(Command::Login { provider }) => login::login(&launch, &provider, environment).await,
        Some(Command::Logout { provider, forget }) => {
            login::logout(&launch, &provider, forget).await
        }
        Some(Command::Doctor { json }) => Ok(doctor::run(&launch, json, environment).await),
        Some(Command::Init { yes }) => init::run(&launch, yes, environment).await,
        Some(Command::Trust { global }) => trust(&launch, global),
        Some(Command::Sandbox { words }) => sandbox::run(&launch, words, environment).await,
    }
}

fn trust(launch: &Launch, is_global: bool) -> Result<u8, Problem> {
    let config = launch.config().unwrap_or_default();
    let mut files = config::trust::present(&launch.home, &launch.workspace, config.imports())?;
    files.retain(|(file, _)| file.is_global() == is_global);
    files.iter().try_for_each(|(file, text)| file.accept(&launch.home, &launch.workspace, text))?;
    let planted = match is_global {
        true => Default::default(),
        false => workspace::trust_planted(&launch.home, &launch.workspace)?,
    };
    let planted =
        planted.iter().map(|path| format!("Trusted {}, which a command wrote.\n", path.display()));
    let settings = files.iter().map(|(file, text)| {
        let notes = file.variable_notes(&config, &launch.workspace, text);
        let notes: String = notes.iter().map(|note| format!("! {note}\n")).collect();
        format!("Trusted {}, until it changes:\n\n{text}\n{notes}", file.name())
    });
    match planted.chain(settings).collect::<String>() {
        nothing if nothing.is_empty() && is_global => Err(Problem::config(
            "you have no hooks or servers for other agents",
            "`reins doctor` lists what Reins finds.",
        )),
        nothing if nothing.is_empty() => {
            let message = format!(
                "there is no {} to trust",
                config::project_file(&launch.home, &launch.workspace).display()
            );
            Err(Problem::config(message, "Run this in the project's folder."))
        }
        trusted => Ok(print(&trusted)),
    }
}

async fn run_headless(engine: Engine, opening: InitialInput, format: Format, proves: bool) -> u8 {
    let link = engine.connect();
    tokio::join!(headless::run(link, opening, format, proves), engine.run()).0
}

fn has_terminal() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

fn require_terminal() -> Result<(), Problem> {
    let hint = "In a script or a pipe, use `reins run PROMPT`.";
    has_terminal().then_some(()).ok_or_else(|| Problem::config("this needs a terminal", hint))
}

/// Returns the exit code. A closed pipe, as with `head`, is no failure.
fn print(output: &str) -> u8 {
    let written = io::stdout()
        .write_all(text::printable(output).as_bytes())
        .and_then(|()| io::stdout().flush());
    written.is_err_and(|error| error.kind() != io::ErrorKind::BrokenPipe).into()
}
