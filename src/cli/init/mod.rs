//! `reins init`: finds a project's check and the hosts that it installs from, tries the check, and
//! offers them, and then a draft of an `AGENTS.md`.

mod draft;
mod managers;
mod trial;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, IsTerminal, Write};

use self::trial::Outcome;
use super::command_runner::CommandRunner;
use super::launch::Launch;
use super::print;
use crate::config::{self, Config, Environment};
use crate::extensions::instructions::has_instructions;
use crate::policy::HostRule;
use crate::protocol::{IoContext, Problem};
use crate::sandbox::{SandboxSettings, SandboxedWorkspace};
use crate::workspace::project;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Confirmation {
    /// The user passed `--yes`.
    Given,
    Asked,
    Lacking,
}

impl Confirmation {
    fn confirm(self, offer: &str) -> bool {
        if self != Self::Asked {
            print(&format!("{offer}\n"));
            return self == Self::Given;
        }
        print(&format!("{offer} [Y/n] "));
        let mut answer = String::new();
        io::stdin().read_line(&mut answer).is_ok_and(|read| read > 0)
            && ["", "y", "yes"].contains(&&*answer.trim().to_lowercase())
    }
}

pub async fn run(launch: &Launch, accept: bool, environment: &Environment) -> Result<u8, Problem> {
    let confirmation = match (accept, io::stdin().is_terminal()) {
        (true, _) => Confirmation::Given,
        (false, true) => Confirmation::Asked,
        (false, false) => Confirmation::Lacking,
    };
    let code = offer_settings(launch, confirmation, environment).await?;
    Ok(code.max(offer_instructions(launch, confirmation, environment)?))
}

/// Shows a draft of an `AGENTS.md`, unless the workspace has instructions for some agent.
fn offer_instructions(
    launch: &Launch,
    confirmation: Confirmation,
    environment: &Environment,
) -> Result<u8, Problem> {
    let (root, config) = (&launch.workspace, launch.config()?);
    let path = root.join("AGENTS.md");
    if has_instructions(root) || path.is_symlink() {
        return Ok(0);
    }
    let (workspace, masks) = launch.open_workspace(&config, environment);
    let checks = Some(config.checks()).filter(|checks| !checks.is_empty());
    let checks = checks.unwrap_or_else(|| Vec::from_iter(project::usual_check(root)));
    let Some(draft) = draft::agents_md(&workspace, &checks) else { return Ok(0) };
    let draft = masks.current().text(&draft);
    print(&format!("\nA draft of instructions for agents:\n\n{draft}\n"));
    // Every agent will obey the draft, and it quotes the project's files, so `--yes` does not cover it.
    if confirmation != Confirmation::Asked {
        return Ok(print(
            "To save that as AGENTS.md, run `reins init` in a terminal, without --yes.\n",
        ));
    } else if !confirmation.confirm("Save that as AGENTS.md") {
        return Ok(print("The draft was not saved.\n"));
    }
    File::create_new(&path)
        .and_then(|mut file| file.write_all(draft.as_bytes()))
        .doing("write", &path)?;
    Ok(print("Saved. Add what only your team knows.\n"))
}

async fn offer_settings(
    launch: &Launch,
    confirmation: Confirmation,
    environment: &Environment,
) -> Result<u8, Problem> {
    let config = launch.config()?;
    let root = &launch.workspace;
    config::trust::require(&launch.home, root)?;
    let closed = SandboxSettings {
        is_disabled: false,
        hosts: Vec::new(),
        credentials: Vec::new(),
        ..launch.boundary(&config, environment).0
    };
    let mut found = Vec::new();
    if let Some(sandbox) = SandboxedWorkspace::open(root.clone(), &launch.home, &closed).sandbox {
        found = managers::hosts_of_each(&sandbox, root).await;
        if let Some(notice) = sandbox.tamper_warning() {
            print(&(notice + "\n"));
        }
    } else {
        print("There is no sandbox here, so no host needs allowing.\n");
    }

    let mut offers = 0;
    let mut agrees = |offer: String| {
        offers += 1;
        confirmation.confirm(&offer)
    };
    let candidates =
        if config.checks().is_empty() { project::usual_checks(root) } else { Vec::new() };
    let (runner, is_confined) = check_runner(launch, &config, environment)?;
    // A check runs the project's code, which without a sandbox needs the user's yes first.
    let tried = if is_confined { trial::best_of(&runner, &candidates).await } else { None };
    drop(runner);
    let outcome = tried.as_ref().map(|(_, outcome)| *outcome);
    let check = match tried {
        Some((_, Outcome::Missing)) => {
            print("Install what the check needs, and run `reins init` again.\n");
            None
        }
        Some((command, _)) => Some(command),
        None => candidates.into_iter().next(),
    };
    let check = check.filter(|check| agrees(format!("Verify the agent's work with `{check}`")));
    let mut seen: BTreeSet<String> = config.network.allow.iter().map(HostRule::to_string).collect();
    let mut allowed = Vec::new();
    for (name, hosts) in found {
        let new = hosts.into_iter().filter(|host| seen.insert(host.to_string()));
        allowed.extend(new.filter(|host| agrees(format!("Let commands reach {host}, for {name}"))));
    }
    if check.is_none() && allowed.is_empty() {
        return Ok(print(match confirmation {
            _ if offers == 0 => "There is no check or host to add.\n",
            Confirmation::Asked => "Nothing was saved.\n",
            Confirmation::Given | Confirmation::Lacking => {
                "Nothing was saved. `reins init --yes` takes all of these.\n"
            }
        }));
    }
    config::save_project(&launch.home, root, check.as_deref(), &allowed)?;
    let code = print("Saved in .reins/config.toml, and trusted.\n");
    // The check may have failed only for want of a package from the new hosts.
    if outcome.is_none() || outcome == Some(Outcome::Failed) && !allowed.is_empty() {
        let (runner, _) = check_runner(launch, &launch.config()?, environment)?;
        trial::best_of(&runner, check.as_slice()).await;
    }
    Ok(code)
}

/// A runner with the boundary that a session's checks have, and whether that is a sandbox.
fn check_runner(
    launch: &Launch,
    config: &Config,
    environment: &Environment,
) -> Result<(CommandRunner, bool), Problem> {
    let (settings, _) = launch.boundary(config, environment);
    let opened = SandboxedWorkspace::open(launch.workspace.clone(), &launch.home, &settings);
    Ok((CommandRunner::new(&opened, settings, config)?, opened.sandbox.is_some()))
}
