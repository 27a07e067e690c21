//! Validates what a session starts from, before any request: a prompt, images, a saved plan.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::Path;

use super::args::Flags;
use crate::plan::{self, Plan};
use crate::protocol::{Command, InitialInput, Problem, Upload};
use crate::{picture, text, workspace};

pub fn from_flags(flags: &Flags) -> Result<InitialInput, Problem> {
    Ok(InitialInput {
        prompt: None,
        pull_request: None,
        images: flags.images.iter().map(|path| upload(path)).collect::<Result<_, _>>()?,
        plan: flags.plan.as_deref().map(saved_plan).transpose()?,
    })
}

fn saved_plan(path: &Path) -> Result<(Plan, Vec<String>), Problem> {
    let mut bytes = Vec::new();
    let read = File::open(path)
        .and_then(|file| file.take(plan::MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    let unusable = |why: String, hint| {
        Problem::config(format!("cannot use the plan {}: {why}", path.display()), hint)
    };
    read.map_err(|error| unusable(error.to_string(), "Check the path after --plan."))?;
    if bytes.len() as u64 > plan::MAX_FILE_BYTES {
        let why = format!("it is over {}", text::size(plan::MAX_FILE_BYTES));
        return Err(unusable(why, "Split it into smaller plans."));
    }
    let (plan, unknown) = Plan::from_text(&text::unix_newlines(&text::decode_lossy(&bytes)))
        .map_err(|why| {
            unusable(
                why,
                "Correct the file. A plan is JSON with a goal, or Markdown that Reins saved.",
            )
        })?;
    let remark =
        (!unknown.is_empty()).then(|| format!("ignored: {}", Plan::summarize_errors(&unknown)));
    Ok((plan, Vec::from_iter(remark)))
}

fn upload(path: &Path) -> Result<Upload, Problem> {
    let picture = picture::load(path).and_then(|bytes| picture::prepare(&bytes)).map_err(|why| {
        Problem::config(
            format!("cannot show {}: {why}", path.display()),
            if path.exists() {
                "Give --image another file."
            } else {
                "Check the path after --image."
            },
        )
    });
    Ok(Upload::new(&path.to_string_lossy(), &picture?.bytes))
}

pub fn read_prompt(argument: Option<String>, resuming: bool) -> Result<String, Problem> {
    let prompt = match argument {
        Some(prompt) if prompt != "-" => prompt,
        None if io::stdin().is_terminal() => String::new(),
        Some(_) | None => {
            let mut bytes = Vec::new();
            let read = io::stdin().take(workspace::MAX_FILE_BYTES).read_to_end(&mut bytes);
            read.map_err(|e| {
                Problem::config(format!("cannot read the prompt: {e}"), "Pass it as an argument.")
            })?;
            if bytes.len() as u64 == workspace::MAX_FILE_BYTES {
                return Err(Problem::long_prompt());
            }
            text::unix_newlines(&text::decode_lossy(&bytes))
        }
    };
    match prompt.trim() {
        "" if resuming => Ok(Command::CONTINUE_TEXT.to_owned()),
        "" => {
            Err(Problem::config("there is no prompt", "Say what to do: reins run \"fix the test\""))
        }
        prompt => Ok(prompt.to_owned()),
    }
}
