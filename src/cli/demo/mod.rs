//! `reins demo`: a throwaway project with a real bug, and a model whose words are scripted.

mod script;

use std::path::Path;
use std::time::Duration;
use std::{fs, io};

use super::launch::Launch;
use crate::config::{Environment, Home};
use crate::headless::Format;
use crate::protocol::{InitialInput, IoContext, Problem};
use crate::provider::{Provider, Script};
use crate::tui::Start;

const PROMPT: &str = "The cart total is wrong. Fix it, and add discount codes.";
const LATENCY: Duration = Duration::from_millis(700);
const PAUSE: Duration = Duration::from_millis(16);
const SAMPLE: [(&str, &str); 4] = [
    ("cart.sh", include_str!("sample/cart.sh")),
    ("order.txt", include_str!("sample/order.txt")),
    ("test.sh", include_str!("sample/test.sh")),
    ("tests/total.sh", include_str!("sample/total.sh")),
];

pub async fn run(environment: &Environment) -> Result<u8, Problem> {
    let scratch = tempfile::Builder::new().prefix("reins-demo-").tempdir();
    let scratch = scratch.doing("create a folder in", &std::env::temp_dir())?;
    let project = scratch.path().join("cart");
    write_sample(&project).doing("write", &project)?;
    let mut launch = Launch::plain(Home::at(&scratch.path().join("home")), project)?;
    launch.demo = true;
    if super::has_terminal() {
        super::workbench::open(
            launch,
            Start::Draft(PROMPT.to_owned()),
            InitialInput::default(),
            environment,
        )
        .await
    } else {
        let opening = InitialInput { prompt: Some(PROMPT.to_owned()), ..InitialInput::default() };
        let engine = launch.open_engine(environment, false)?;
        Ok(super::run_headless(engine, opening, Format::Transcript, false).await)
    }
}

pub fn notice(watched: bool) -> String {
    let start = if watched { " Press enter to send the request below." } else { "" };
    format!(
        "This is a demo in a throwaway folder. Only the model's words are scripted: the \
         commands, edits and checks are real.{start}"
    )
}

pub fn provider(watched: bool) -> Provider {
    let (latency, pause) = if watched { (LATENCY, PAUSE) } else { Default::default() };
    Provider::Scripted(Script { respond: script::respond, latency, pause })
}

fn write_sample(project: &Path) -> io::Result<()> {
    fs::create_dir_all(project.join("tests"))?;
    SAMPLE.iter().try_for_each(|(name, content)| fs::write(project.join(name), content))
}
