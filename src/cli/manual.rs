//! The manual's pages, and `reins manual` and `reins completions`.

use std::io;

use clap::{Arg, CommandFactory};
use clap_complete::Shell;
use clap_mangen::roff::{Roff, bold, roman};

use super::args::{Cli, ManualArgs};
use crate::manual::{Manual, Page};
use crate::protocol::Problem;
use crate::{config, tui};

macro_rules! written {
    ($topic:literal, $about:literal) => {
        Page {
            topic: $topic,
            about: $about,
            text: || include_str!(concat!("../../docs/", $topic, ".md")).to_owned(),
        }
    };
}

pub const MANUAL: Manual = Manual(&[
    written!("guide", ""),
    written!("workbench", "modes, images"),
    written!("sessions", "merge"),
    written!("checks", ""),
    written!("prove", ""),
    written!("report", ""),
    written!("verified", ""),
    written!("plans", ""),
    written!("agents", ""),
    written!("worktrees", ""),
    written!("runners", "Slurm"),
    written!("changes", ""),
    written!("pull-requests", ""),
    written!("diff", ""),
    written!("undo", ""),
    written!("timeline", ""),
    written!("attempts", ""),
    written!("providers", ""),
    written!("subscriptions", ""),
    written!("vendors-agents", ""),
    written!("models", "effort, prices"),
    written!("requests", ""),
    written!("configuration", ""),
    written!("appearance", "themes, vim"),
    written!("security", "grants, trust"),
    written!("secrets", ""),
    written!("network", "hosts"),
    written!("sandbox", "failing commands"),
    written!("extending", "MCP"),
    written!("instructions", ""),
    written!("memory", ""),
    written!("skills", ""),
    written!("hooks", ""),
    written!("context", "cost"),
    written!("routing", ""),
    written!("stats", ""),
    written!("eval", ""),
    written!("away", ""),
    written!("remote", "attach, editors"),
    written!("phone", "browser, serve"),
    written!("scripting", ""),
    written!("ci", ""),
    written!("tools", ""),
    Page { topic: "commands", about: "", text: commands },
    Page { topic: "keys", about: "", text: tui::key_reference },
    Page { topic: "settings", about: "", text: config::reference },
]);

pub fn show(args: &ManualArgs) -> Result<String, Problem> {
    if args.schema {
        return Ok(format!("{:#}\n", config::schema()));
    } else if args.man {
        return man_page().map_err(|error| Problem::resources("write the man page", &error));
    } else if args.topic.is_empty() {
        return Ok(MANUAL.contents()
            + "\n`reins manual TOPIC` prints one, and any other words search them all.\n");
    }
    let query = args.topic.join(" ");
    MANUAL.look_up(&query).ok_or_else(|| {
        let guess = crate::text::nearest(&query, MANUAL.0.iter().map(|page| page.topic));
        let hint = guess.map_or("`reins manual` lists its topics.".to_owned(), |it| {
            format!("Did you mean {it}?")
        });
        Problem::config(format!("the manual has nothing on {query:?}"), hint)
    })
}

pub fn completions(shell: Shell) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "reins", &mut script);
    String::from_utf8_lossy(&script).into_owned()
}

/// One page, since the manual has the rest.
fn man_page() -> io::Result<String> {
    let man = clap_mangen::Man::new(Cli::command());
    let mut page = Vec::new();
    man.render_title(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_options_section(&mut page)?;
    let mut rest = Roff::new();
    rest.control("SH", ["COMMANDS"]);
    for command in Cli::command().get_subcommands() {
        let own = command.get_arguments().map(|it| (format!("    {}", usage(it)), help(it)));
        let head = (
            format!("reins {}", command.get_name()),
            command.get_about().unwrap_or_default().to_string(),
        );
        for (name, about) in [head].into_iter().chain(own) {
            rest.control("TP", []).text([bold(name)]).text([roman(about)]);
        }
    }
    rest.control("SH", ["SEE ALSO"])
        .text([bold("reins manual"), roman(" lists the topics of the whole manual.")]);
    Ok(String::from_utf8_lossy(&page).into_owned() + &rest.to_roff())
}

fn commands() -> String {
    let table = |command: &clap::Command| {
        let rows: String = command
            .get_arguments()
            .map(|it| format!("| `{}` | {} |\n", usage(it), help(it)))
            .collect();
        if rows.is_empty() { rows } else { format!("\n| Argument | Means |\n|---|---|\n{rows}") }
    };
    let section = |command: &clap::Command| {
        format!(
            "\n## `reins {}`\n\n{}.\n{}",
            command.get_name(),
            command.get_about().unwrap_or_default(),
            table(command)
        )
    };
    let top = Cli::command();
    let sections: String = top.get_subcommands().map(section).collect();
    format!(
        "# Commands and flags\n\n`reins` alone opens the workbench. Its flags hold for the other commands too.\n{}{sections}",
        table(&top)
    )
}

fn usage(argument: &Arg) -> String {
    let id = argument.get_id().as_str().to_uppercase();
    let value =
        argument.get_value_names().and_then(|names| names.first()).map_or(id, ToString::to_string);
    let flags = [
        argument.get_short().map(|it| format!("-{it}")),
        argument.get_long().map(|it| format!("--{it}")),
    ];
    let value = argument.get_action().takes_values().then_some(value);
    flags.into_iter().chain([value]).flatten().collect::<Vec<_>>().join(" ")
}

fn help(argument: &Arg) -> String {
    let values = argument.get_possible_values();
    let values: Vec<_> = values
        .iter()
        .filter(|_| argument.get_action().takes_values())
        .map(|it| it.get_name())
        .collect();
    let default =
        argument.get_default_values().first().map(|it| format!("{} by default", it.display()));
    let parts = [
        argument.get_help().map(ToString::to_string),
        (!values.is_empty()).then(|| values.join(", ")),
        default,
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join("; ")
}
