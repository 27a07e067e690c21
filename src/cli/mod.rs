//! Reads the arguments and the environment, and wires a front end to an engine.

mod args;
mod demo;
mod diff;
mod doctor;
mod engine_process;
mod eval;
mod history;
mod init;
mod launch;
mod opening;
mod records;
mod sandbox;

use std::io::{self, IsTerminal, Write};
use std::process::ExitCode;

use clap::Parser;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use self::args::{Cli, Command};
use self::launch::Launch;
use crate::config::{self, Environment};
use crate::engine::{Engine, Setup};
use crate::headless::{self, Format};
use crate::protocol::{Journey, Opening, Problem};
use crate::tui::{self, Start};
use crate::{clock, text, workspace};

/// Runs the `reins` program with this process's arguments.
pub fn main() -> ExitCode {
    // Reins starts itself in helper roles. They come first: every command pays for one.
    let role = std::env::args_os().nth(1).unwrap_or_default();
    if let Some(code) = crate::sandbox::play_role(&role) {
        return code;
    }
    let cli = (role != engine_process::ARGUMENT).then(Cli::parse);
    let json = matches!(cli, Some(Cli { command: Some(Command::Run { json: true, .. }), .. }));
    let format = if json { Format::Json } else { Format::Answer };
    allow_more_files();
    let environment = Environment::capture();
    // Only in debug builds, so that a test can sit through a night.
    if cfg!(debug_assertions) && environment.has("REINS_TEST_CLOCK") {
        clock::fake();
    }
    let outcome = block_on(async {
        match cli {
            Some(cli) => dispatch(cli, &environment, format).await,
            None => engine_process::main(&environment).await,
        }
    });
    ExitCode::from(outcome.unwrap_or_else(|problem| headless::abort(&problem, format)))
}

/// The proxy, the hidden files and the sub-agents each hold hundreds, and macOS starts a program with 256.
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
    // A first scan of a large folder may still be running, and nothing needs it now.
    runtime.shutdown_background();
    outcome
}

async fn dispatch(cli: Cli, environment: &Environment, format: Format) -> Result<u8, Problem> {
    let words = |words: Vec<String>| (!words.is_empty()).then(|| words.join(" "));
    let prompt = words(cli.prompt);
    if let (Some(prompt), Some(_)) = (&prompt, &cli.command) {
        let message = format!("{prompt:?} is followed by the name of a command");
        return Err(Problem::config(message, "Put the whole prompt in quotes."));
    }
    let opening = opening::from_flags(&cli.flags)?;
    let mut launch = Launch::new(cli.flags, environment)?;
    let last = cli.continue_last.then_some("last");
    match cli.command {
        Some(Command::Demo) => demo::run(environment).await,
        None => {
            launch.resume(last)?;
            workbench(launch, Start::Blank, Opening { prompt, ..opening }, environment).await
        }
        Some(Command::Resume { id }) => {
            launch.resume(id.as_deref())?;
            workbench(
                launch,
                if id.is_some() { Start::Blank } else { Start::Sessions },
                opening,
                environment,
            )
            .await
        }
        Some(Command::Run { prompt, resume, .. }) => {
            launch.resume(resume.as_deref().or(last))?;
            let setup = launch.setup(environment, false)?;
            let prompt = match words(prompt) {
                None if launch.has_plan => None,
                given => Some(opening::read_prompt(given, setup.resume.is_some())?),
            };
            run_headless(setup, Opening { prompt, ..opening }, format).await
        }
        Some(Command::Sessions { all, json }) => Ok(print(&records::sessions(&launch, all, json))),
        Some(Command::Log { id, json }) => Ok(print(&records::log(&launch, id.as_deref(), json)?)),
        Some(Command::Stats(args)) => Ok(print(&records::stats(&launch, &args))),
        Some(Command::Eval(args)) => eval::run(&launch, &args, environment).await,
        Some(Command::Undo) => {
            Ok(print(&history::travel(launch, Journey::Undo, environment).await?))
        }
        Some(Command::Redo) => {
            Ok(print(&history::travel(launch, Journey::Redo, environment).await?))
        }
        Some(Command::Prune { days }) => Ok(print(&history::prune(&launch, days)?)),
        Some(Command::Handoff { id }) => Ok(print(&records::handoff(&launch, id.as_deref())?)),
        Some(Command::Diff(args)) => diff::run(&args, || launch.config().ok()?.theme, environment),
        Some(Command::Setup) => {
            require_terminal()?;
            let saved = tui::set_up(&launch.home, &launch.config()?, environment).await?;
            Ok(saved.map_or(130, |model| print(&format!("Reins will use {model}.\n"))))
        }
        Some(Command::Doctor { json }) => Ok(doctor::run(&launch, json, environment).await),
        Some(Command::Init { yes }) => init::run(&launch, yes, environment).await,
        Some(Command::Trust) => trust(&launch),
        Some(Command::Sandbox { words }) => sandbox::run(&launch, words, environment).await,
    }
}

fn trust(launch: &Launch) -> Result<u8, Problem> {
    let settings = config::trust::grant(&launch.home, &launch.workspace)?;
    let planted = workspace::trust_planted(&launch.home, &launch.workspace)?;
    let planted =
        planted.iter().map(|path| format!("Trusted {}, which a command wrote.\n", path.display()));
    let settings =
        settings.map(|text| format!("Trusted .reins/config.toml, until it changes:\n\n{text}\n"));
    match planted.chain(settings).collect::<String>() {
        nothing if nothing.is_empty() => {
            let message = format!(
                "there is no {} to trust",
                config::project_file(&launch.workspace).display()
            );
            Err(Problem::config(message, "Run this in the project's folder."))
        }
        trusted => Ok(print(&trusted)),
    }
}

async fn workbench(
    launch: Launch,
    start: Start,
    opening: Opening,
    environment: &Environment,
) -> Result<u8, Problem> {
    require_terminal()?;
    let config = launch.config()?;
    let needs_model = !launch.demo
        && !launch.has_plan
        && config.model_name(launch.model.as_deref(), environment).is_none();
    if needs_model && tui::set_up(&launch.home, &config, environment).await?.is_none() {
        return Ok(130);
    }
    let options = tui::Options {
        start,
        opening,
        history: tui::History::new(
            launch.home.history_file(),
            config.masks(&launch.home, environment),
        ),
        theme: config.theme,
        environment: environment.clone(),
    };
    let open = |target| engine_process::spawn(&launch.aimed_at(target)?);
    let ended = tui::run(options, open).await?;
    if launch.demo {
        print("The demo is over. Next, run `reins` in a project of your own.\n");
    } else if let Some(id) = ended.session {
        print(&format!("Continue with: reins resume {id}\n"));
    }
    Ok(ended.code)
}

async fn run_headless(setup: Setup, opening: Opening, format: Format) -> Result<u8, Problem> {
    let engine = Engine::open(setup)?;
    let link = engine.connect();
    Ok(tokio::join!(headless::run(link, opening, format), engine.run()).0)
}

fn has_terminal() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

fn require_terminal() -> Result<(), Problem> {
    let hint = "In a script or a pipe, use `reins run PROMPT`.";
    has_terminal().then_some(()).ok_or_else(|| Problem::config("this needs a terminal", hint))
}

/// Returns the exit code. A reader that has seen enough, such as `head`, is no failure.
fn print(output: &str) -> u8 {
    let written = io::stdout()
        .write_all(text::printable(output).as_bytes())
        .and_then(|()| io::stdout().flush());
    written.is_err_and(|error| error.kind() != io::ErrorKind::BrokenPipe).into()
}
