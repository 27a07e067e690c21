//! Runs each test in a process of its own. The built-in harness cannot do two things that this does:
//!
//! - A test that finds something missing (see `support::lacks`) is reported as ignored, not as passed.
//! - A test that hangs is killed with its descendants, and fails with its output so far.
//!
//! `--nocapture` shows the output as it comes, and lifts the timeout for long runs.

use std::io::{Read, Seek};
use std::process::{Command, ExitCode, ExitStatus, Stdio};
use std::time::Duration;

use clap::Parser;
use libtest_mimic::{Arguments, Completion, Failed, Trial};

use crate::support::{LEVEL_VARIABLE, MISSING_PREFIX, level, process, was_any_missing};

/// Longer than any timeout in `support`, since those say more about what hung.
const TEST_TIMEOUT: Duration = Duration::from_secs(600);
/// The exit code of a test that found something missing, as in Automake.
const NOT_TRIED: u8 = 77;

pub struct Test {
    /// The function's path, which starts with the crate's name.
    pub path: &'static str,
    pub attributes: &'static [&'static str],
    pub function: fn(),
}

inventory::collect!(Test);

macro_rules! register {
    ($(#[$attribute:meta])* fn $name:ident() $body:block) => {
        $(#[$attribute])*
        fn $name() $body

        inventory::submit!($crate::harness::Test {
            path: concat!(module_path!(), "::", stringify!($name)),
            attributes: &[$(stringify!($attribute)),*],
            function: $name,
        });
    };
}
pub(crate) use register;

#[derive(Parser)]
struct Options {
    #[command(flatten)]
    standard: Arguments,
    /// Also run the tests whose names contain one of these.
    more_filters: Vec<String>,
    /// Run only the test of this name, in this process. Useful under a debugger.
    #[arg(long, value_name = "NAME")]
    in_process: Option<String>,
}

pub fn main() -> ExitCode {
    let Options { mut standard, more_filters: mut filters, in_process } = Options::parse();
    let mut tests: Vec<_> = inventory::iter::<Test>().collect();
    if let Some(name) = in_process {
        (tests.iter().find(|test| test.name() == name).expect("no test has that name").function)();
        return if was_any_missing() { NOT_TRIED.into() } else { ExitCode::SUCCESS };
    }
    filters.extend(standard.filter.take());
    tests.retain(|test| {
        let matches = |filter: &String| {
            if standard.exact { test.name() == filter } else { test.name().contains(filter) }
        };
        filters.is_empty() || filters.iter().any(matches)
    });
    tests.sort_by_key(|test| test.name());
    // A test waits for other processes much of the time, so one for each core leaves cores idle.
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    standard.test_threads.get_or_insert(2 * cores);
    let trials = tests.into_iter().map(|test| test.trial(&standard)).collect();
    libtest_mimic::run(&standard, trials).exit_code()
}

impl Test {
    fn name(&self) -> &'static str {
        self.path.split_once("::").unwrap().1
    }

    fn ignore_reason(&self) -> Option<&'static str> {
        let rest = self.attributes.iter().find_map(|it| it.strip_prefix("ignore"))?;
        Some(rest.trim_matches([' ', '\n', '=', '"']))
    }

    fn trial(&'static self, arguments: &Arguments) -> Trial {
        let runs_ignored = arguments.ignored || arguments.include_ignored;
        let shows_output = arguments.nocapture;
        let run = move || match self.ignore_reason() {
            Some(reason) if !runs_ignored => Ok(Completion::ignored_with(reason)),
            _ if shows_output => completion(Some(self.command().status()?), ""),
            _ => self.run_captured(),
        };
        // The flag alone would hide the reason, so it is set only for `--ignored` to select by.
        Trial::ignorable_test(self.name(), run)
            .with_ignored_flag(runs_ignored && self.ignore_reason().is_some())
    }

    fn command(&self) -> Command {
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.args(["--in-process", self.name()]).env(LEVEL_VARIABLE, level());
        command.stdin(Stdio::null());
        command
    }

    fn run_captured(&self) -> Result<Completion, Failed> {
        // A pipe would stay open for as long as any process that the test leaves behind.
        let mut file = tempfile::tempfile()?;
        let mut child =
            self.command().stdout(file.try_clone()?).stderr(file.try_clone()?).spawn()?;
        let status = process::wait(&mut child, TEST_TIMEOUT);
        let mut output = Vec::new();
        file.rewind()?;
        file.read_to_end(&mut output)?;
        completion(status, &String::from_utf8_lossy(&output))
    }
}

/// `status` is `None` for a test that timed out.
fn completion(status: Option<ExitStatus>, output: &str) -> Result<Completion, Failed> {
    match status {
        Some(status) if status.success() => Ok(Completion::Completed),
        Some(status) if status.code() == Some(NOT_TRIED.into()) => {
            let missing = output.lines().find_map(|line| line.strip_prefix(MISSING_PREFIX));
            Ok(Completion::Ignored { reason: missing.map(|what| format!("needs {what}")) })
        }
        Some(status) => Err(format!("{output}{status}").into()),
        None => Err(format!("{output}the test was killed after {TEST_TIMEOUT:?}").into()),
    }
}
