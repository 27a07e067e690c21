//! The command line. These names are released: add to them, and change none.

use std::ffi::OsString;
use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, ColorChoice, Parser, Subcommand};

use crate::plan::Dial;
use crate::policy::{Grant, HostRule};
use crate::protocol::{Approach, Effort, MAX_ATTEMPTS, Mode};
use crate::stats::Period;

pub const DEFAULT_MAX_TURNS: u32 = 200;
pub const DEFAULT_MAX_ROUNDS: u32 = 20;
pub const DEFAULT_JOBS: u16 = 4;

/// A terminal workbench for coding agents: read the plan, approve it, and let checks decide
/// whether the work is done.
#[derive(Parser)]
#[command(name = "reins", version, subcommand_precedence_over_arg = true)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Option<Command>,
    /// A first message to send
    pub prompt: Vec<String>,
    /// Continue the last session in this folder
    #[arg(short = 'c', long = "continue")]
    pub continue_last: bool,
    #[command(flatten)]
    pub flags: Flags,
}

#[derive(Subcommand)]
pub enum Command {
    /// Work on one prompt without a screen
    #[command(after_help = "Exit codes: 0 finished, and no check fails; 1 other; 2 usage or \
        configuration; 3 a check or a task fails; 4 provider; 5 a limit was reached; 6 the checks do not \
        establish the work, or the agent is blocked; 130 interrupted.")]
    Run {
        /// What to do; `-`, or nothing, reads it from standard input
        prompt: Vec<String>,
        /// Print events, one JSON object a line
        #[arg(long)]
        json: bool,
        /// Continue this session, or the `last` one in this folder
        #[arg(long, value_name = "ID")]
        resume: Option<String>,
        /// Print the session's id, and let it run in the background; its questions wait for you, unless --afk
        #[arg(long)]
        detach: bool,
        /// After the verdict, find the changed functions that no check holds; this runs the checks many times
        #[arg(long, conflicts_with = "detach")]
        prove: bool,
        /// Then open a pull request: for verified work, as a draft for unverified work, and not for failed work
        #[arg(long)]
        pr: bool,
        /// Then follow the pull request's CI and its review
        #[arg(long, requires = "pr")]
        watch: bool,
    },
    /// Commit a session's work on a branch, push it, and open a pull request
    Pr(PullRequestArgs),
    /// Join a session that is running; by default the one that needs you most
    Attach {
        id: Option<String>,
        /// Join a session on this host, with your own ssh; -C then names a folder there
        #[arg(long, value_name = "HOST")]
        ssh: Option<String>,
    },
    /// Offer the sessions as a page, for a browser or a phone
    Serve(ServeArgs),
    /// Speak the Agent Client Protocol on standard input and output, for an editor
    Acp,
    /// Continue a session, or choose one from a list
    Resume { id: Option<String> },
    /// A guided run on a throwaway sample project: no key, no network
    Demo,
    /// List this folder's sessions, and which of them need you
    Sessions {
        /// List the sessions of every folder
        #[arg(long)]
        all: bool,
        /// One JSON object a line
        #[arg(long)]
        json: bool,
    },
    /// Bring the work of a session's worktree into the folder, as uncommitted changes
    #[command(
        after_help = "Exit codes: 0 merged, or nothing to merge; 1 not merged, or not all of it; 2 usage."
    )]
    Merge {
        /// The session's id or name; by default, the last one in this folder that has a worktree
        id: Option<String>,
        /// Merge even if the work is not verified, or the folder has left its branch
        #[arg(long)]
        force: bool,
        /// Bring the folder's newer state into the worktree, and have the agent resolve the conflicts
        #[arg(long, conflicts_with = "force")]
        resolve: bool,
        /// Take the last merge back
        #[arg(long, conflicts_with_all = ["force", "resolve"])]
        undo: bool,
    },
    /// Remove a session's worktree; its conversation stays, and so do its commits
    Discard {
        /// The session's id or name; by default, the last one in this folder that has a worktree
        id: Option<String>,
        /// Remove it even if it has work that the folder lacks
        #[arg(long)]
        force: bool,
    },
    /// Print a session; by default the last one in this folder
    Log {
        id: Option<String>,
        /// Print the journal's entries, one a line
        #[arg(long)]
        json: bool,
    },
    /// In this folder's last session, take back the last prompt that changed files
    Undo {
        /// The session; by default, the last one in this folder
        id: Option<String>,
        /// Also take back files that you have edited since, or that may be yours
        #[arg(long)]
        force: bool,
    },
    /// Redo the last undo
    Redo {
        /// The session; by default, the last one in this folder that has an undo
        id: Option<String>,
    },
    /// Find out which changed functions a check holds; it needs no model, and changes nothing
    #[command(
        after_help = "It tries each --check, or the checks of your settings, for at most --max-time.\n\
        Exit codes: 0 finished; 2 usage or configuration; 3 a check fails as it is; 5 the time ran out."
    )]
    Prove {
        /// Take all that has changed since HEAD left this commit or branch, not only what is uncommitted
        #[arg(long, value_name = "REF")]
        base: Option<String>,
        /// One JSON object for each function
        #[arg(long)]
        json: bool,
    },
    /// Write one page from which somebody else can carry a session on
    Handoff { id: Option<String> },
    /// Show what the work has cost you in time, attention and money; -m limits it to one model
    Stats(StatsArgs),
    /// Run a folder of tasks with hidden checks, and compare configurations on them
    Eval(EvalArgs),
    /// Free the space that the checkpoints of older sessions take
    Prune {
        /// Keep the checkpoints of the sessions that were used in this many days
        #[arg(long, value_name = "N", default_value_t = 30)]
        days: u16,
    },
    /// Compare two files or folders by their syntax; also serves as git's external diff
    Diff(DiffArgs),
    /// Choose a provider, a key and a model
    Setup,
    /// Sign in with ChatGPT, to work on your plan in place of a key
    Login {
        /// `chatgpt`, or `chatgpt:NAME` for a further account
        provider: String,
    },
    /// Sign out of ChatGPT, and have OpenAI revoke the login
    Logout {
        /// `chatgpt`, or `chatgpt:NAME`
        provider: String,
        /// Also forget which account this was, so that its name is free for another
        #[arg(long)]
        forget: bool,
    },
    /// List the hosted models that Reins knows, with their windows, efforts and prices
    Models(ModelsArgs),
    /// Test each step from the configuration to the checks, and stop at the first that fails
    Doctor {
        /// One JSON object for each step
        #[arg(long)]
        json: bool,
    },
    /// Find this project's check and package hosts, try the check, draft an AGENTS.md, and offer to save them
    Init {
        /// Take all that is offered
        #[arg(short, long)]
        yes: bool,
    },
    /// Let this project's settings, hooks and MCP servers take effect as they are now
    Trust {
        /// Trust your own hooks and servers for other agents instead, for all projects
        #[arg(long)]
        global: bool,
    },
    /// Try the MCP servers, and say where each runs; or sign in to one
    Mcp {
        #[command(subcommand)]
        command: Option<McpCommand>,
    },
    /// List or change what later sessions in this repository are told
    Memory {
        #[command(subcommand)]
        action: Option<MemoryAction>,
    },
    /// Read or search this version's manual
    Manual(ManualArgs),
    /// Print a shell's script for completing commands and flags
    Completions { shell: clap_complete::Shell },
    /// Run one command in the agent's sandbox; without one, say what is enforced
    Sandbox {
        #[arg(trailing_var_arg = true, value_name = "CMD")]
        words: Vec<OsString>,
    },
}

#[derive(Subcommand)]
pub enum MemoryAction {
    /// List the lines, with their numbers
    List,
    /// Add a line
    Add {
        /// What to remember
        #[arg(required = true)]
        text: Vec<String>,
    },
    /// Edit the lines in $EDITOR
    Edit,
    /// Remove lines
    Remove {
        /// Their numbers in the list
        #[arg(required = true)]
        numbers: Vec<usize>,
    },
    /// Move lines to the repository's AGENTS.md
    Move {
        /// Their numbers in the list
        #[arg(required = true)]
        numbers: Vec<usize>,
    },
}

#[derive(Subcommand)]
pub enum McpCommand {
    /// Sign in to a server with your browser
    Login { name: String },
    /// Forget the login to a server
    Logout { name: String },
}

#[derive(Args)]
pub struct PullRequestArgs {
    /// The session; by default, the last one in this folder
    pub id: Option<String>,
    /// Then bring failing CI and review comments back as turns, until it is merged or closed
    #[arg(long)]
    pub watch: bool,
    /// Open it as a draft, even if the work is verified
    #[arg(long)]
    pub draft: bool,
    /// Make one commit, in place of one for each task of a plan
    #[arg(long)]
    pub squash: bool,
    /// The branch to merge into, in place of the default one
    #[arg(long, value_name = "BRANCH")]
    pub base: Option<String>,
    /// Push without asking, whatever the warnings; git's hooks then run in the sandbox
    #[arg(short, long)]
    pub yes: bool,
    /// Print events, one JSON object a line
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct ServeArgs {
    /// An address and a port, or only a port; 0 takes any that is free
    #[arg(long, value_name = "[ADDRESS:]PORT", default_value = "127.0.0.1:7346", value_parser = address)]
    pub listen: SocketAddr,
    /// The address by which a tunnel or a proxy of yours offers the page
    #[arg(long, value_name = "URL")]
    pub url: Option<url::Url>,
    /// Make a new token, so that no earlier link works
    #[arg(long)]
    pub new_token: bool,
}

#[derive(Args)]
pub struct ManualArgs {
    /// A topic, or words to search for
    pub topic: Vec<String>,
    /// Print the man page
    #[arg(long, conflicts_with_all = ["topic", "schema"])]
    pub man: bool,
    /// Print the JSON Schema of the settings
    #[arg(long, conflicts_with = "topic")]
    pub schema: bool,
}

#[derive(Args)]
pub struct ModelsArgs {
    /// Only the models whose names have all these words
    pub words: Vec<String>,
    /// One JSON object for each model
    #[arg(long)]
    pub json: bool,
    /// Download the latest facts from LiteLLM's public catalog
    #[arg(long, conflicts_with_all = ["words", "json"])]
    pub update: bool,
    /// Update from this copy of the catalog
    #[arg(long, value_name = "URL|FILE", requires = "update")]
    pub from: Option<String>,
}

#[derive(Args)]
pub struct StatsArgs {
    /// Only this folder's work
    #[arg(long)]
    pub here: bool,
    /// Only the work of the last N days
    #[arg(long, value_name = "N")]
    pub days: Option<u16>,
    /// The length of a period
    #[arg(long, default_value = "week")]
    pub by: Period,
    /// One JSON object
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct EvalArgs {
    /// A task's folder, or a folder of tasks
    #[arg(value_name = "DIR")]
    pub tasks: PathBuf,
    /// A configuration to compare: a TOML file, a PROVIDER/MODEL or a dial; repeatable
    #[arg(long = "with", value_name = "CONFIG")]
    pub configurations: Vec<String>,
    /// Run each task this many times
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u16).range(1..))]
    pub repeat: u16,
    /// One JSON object for each run, then one for each configuration
    #[arg(long)]
    pub json: bool,
}

#[derive(Args)]
pub struct DiffArgs {
    /// OLD and NEW, or the arguments that git passes
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<OsString>,
    /// One JSON object for each file
    #[arg(long)]
    pub json: bool,
    /// Old on the left, new on the right
    #[arg(short = 'y', long)]
    pub side_by_side: bool,
    /// Also show lock files, generated files and hunks that change only layout
    #[arg(short, long)]
    pub all: bool,
    /// Lines around each change; at least 3
    #[arg(short = 'U', long, value_name = "N", default_value_t = 3)]
    pub context: usize,
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    pub color: ColorChoice,
}

#[derive(Args, Default)]
pub struct Flags {
    /// Work in this folder
    #[arg(short = 'C', value_name = "DIR", global = true)]
    pub folder: Option<PathBuf>,
    /// Work in a new git worktree, on a branch of its own
    #[arg(long, global = true)]
    pub worktree: bool,
    /// A name for the session, and for its worktree's branch
    #[arg(long = "name", value_name = "NAME", global = true)]
    pub session_name: Option<String>,
    /// One more configuration file
    #[arg(long, value_name = "FILE", global = true)]
    pub config: Option<PathBuf>,
    /// Use this model, with no routing
    #[arg(short, long, value_name = "PROVIDER/MODEL", global = true)]
    pub model: Option<String>,
    /// How hard the models think; each gets the nearest level that it has
    #[arg(long, value_name = "LEVEL", global = true, ignore_case = true)]
    pub effort: Option<Effort>,
    /// What to favour in choosing among `routing.models` [default: balanced]
    #[arg(long, global = true, conflicts_with = "model")]
    pub dial: Option<Dial>,
    /// Nobody will be there: take recommended answers, refuse what needs approval, wait out outages
    #[arg(long, global = true)]
    pub afk: bool,
    /// How much the agent may do without asking [default: auto]
    #[arg(long, global = true)]
    pub mode: Option<Mode>,
    /// Start from a saved plan: review it, or with `run` carry it out
    #[arg(long, value_name = "FILE", global = true)]
    pub plan: Option<PathBuf>,
    /// Write the plan to this file when one is proposed: Markdown for .md, otherwise JSON
    #[arg(long, value_name = "FILE", global = true)]
    pub save_plan: Option<PathBuf>,
    /// A command that must pass for the work to be done; repeatable
    #[arg(long = "check", value_name = "CMD", global = true)]
    pub checks: Vec<String>,
    /// Tests or check files that the work may change without your accepting it; repeatable
    #[arg(long, value_name = "GLOB", global = true)]
    pub may_change: Vec<String>,
    /// Most replies of the model to one prompt
    #[arg(long, value_name = "N", global = true, default_value_t = DEFAULT_MAX_TURNS,
          value_parser = clap::value_parser!(u32).range(1..))]
    pub max_turns: u32,
    /// Most agents at work at once
    #[arg(short, long, value_name = "N", global = true, default_value_t = DEFAULT_JOBS,
          value_parser = clap::value_parser!(u16).range(1..=500))]
    pub jobs: u16,
    /// Run a plan's tasks and attempts on this runner from your settings
    #[arg(long, value_name = "NAME", global = true)]
    pub runner: Option<String>,
    /// Try the prompt this many ways at once, each in a worktree
    #[arg(long, value_name = "N", global = true, conflicts_with = "plan",
          value_parser = clap::value_parser!(u8).range(1..=MAX_ATTEMPTS as i64))]
    pub attempts: Option<u8>,
    /// One attempt's approach, its model, or both; repeatable
    #[arg(
        long = "way",
        value_name = "[@PROVIDER/MODEL] [TEXT]",
        global = true,
        conflicts_with = "plan"
    )]
    pub ways: Vec<Approach>,
    /// Rank attempts or rounds by the last number that this prints, lowest first
    #[arg(long, value_name = "CMD", global = true, conflicts_with = "maximize")]
    pub minimize: Option<String>,
    /// Rank attempts or rounds by the last number that this prints, highest first
    #[arg(long, value_name = "CMD", global = true)]
    pub maximize: Option<String>,
    /// Work in rounds, each with a fresh context, until the checks pass or the figure stops improving
    #[arg(long = "loop", global = true, conflicts_with = "plan")]
    pub in_rounds: bool,
    /// Most rounds of a loop
    #[arg(long, value_name = "N", global = true, default_value_t = DEFAULT_MAX_ROUNDS,
          value_parser = clap::value_parser!(u32).range(1..))]
    pub max_rounds: u32,
    /// Stop before the session costs more than this many US dollars
    #[arg(long, value_name = "USD", global = true, value_parser = dollars)]
    pub max_cost: Option<f64>,
    /// Stop once the agent has worked for this long, such as 90s, 20m or 1h30m
    #[arg(long, value_name = "TIME", global = true, value_parser = span)]
    pub max_time: Option<Duration>,
    /// An instruction that outlives every summary, word for word; repeatable
    #[arg(long = "pin", value_name = "TEXT", global = true)]
    pub pins: Vec<String>,
    /// Show the model this image with the first message; repeatable
    #[arg(short = 'i', long = "image", value_name = "FILE", global = true)]
    pub images: Vec<PathBuf>,
    /// Add the raw traffic with the model's server to this file, with secrets masked
    #[arg(long, value_name = "FILE", global = true)]
    pub trace: Option<PathBuf>,
    /// Open one more folder, file or device: read-only, or writable with :rw; repeatable
    #[arg(long = "grant", value_name = "PATH[:rw]", global = true)]
    pub grants: Vec<Grant>,
    /// Let commands reach this host; repeatable
    #[arg(long = "allow-host", value_name = "HOST[:PORT]", global = true)]
    pub hosts: Vec<HostRule>,
    /// Run commands unconfined and without asking, for machines that are isolated already
    #[arg(long, global = true)]
    pub no_sandbox: bool,
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    let amount = text.trim_start_matches('$').parse::<f64>().ok();
    amount
        .filter(|amount| amount.is_finite() && *amount > 0.0)
        .ok_or("write an amount such as 2.50")
}

fn span(text: &str) -> Result<Duration, &'static str> {
    let span = text.parse::<jiff::SignedDuration>().ok().and_then(|span| span.try_into().ok());
    span.filter(|span| *span > Duration::ZERO)
        .ok_or("write a time with its unit, such as 90s, 20m or 1h30m")
}

fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.strip_prefix("localhost:").unwrap_or(text).parse();
    let local = port.map(|port| SocketAddr::from(([127, 0, 0, 1], port)));
    local.or_else(|_| text.parse()).map_err(|_| "write it like 7346 or 100.64.0.7:7346")
}
