//! Gemini CLI: its ignore files, its policies and the commands that its settings exclude.

use std::path::{Path, PathBuf};

use super::{
    OtherAgent, RuleBuilder, RuleParser, SearchPaths, files_in, json, parsed_by, strings, toml,
    tool_and_argument,
};
use crate::policy::FileAction::Read;

const SYSTEM: [&str; 2] = ["/etc/gemini-cli", "/Library/Application Support/GeminiCli"];
const SHELL_TOOLS: [&str; 2] = ["run_shell_command", "ShellTool"];
const SEARCH_TOOLS: [&str; 2] = ["google_web_search", "WebSearchTool"];

pub fn sources(search: &SearchPaths<'_>) -> Vec<(PathBuf, RuleParser)> {
    let user_folder = search.user_folder(OtherAgent::Gemini);
    let projects = search.project().map(|folder| folder.join(OtherAgent::Gemini.project_folder()));
    let of_folder = |folder: PathBuf| {
        let policies = parsed_by(policy, files_in(&folder.join("policies"), "toml"));
        [parsed_by(settings, [folder.join("settings.json")]), policies].concat()
    };
    let lists = search
        .project()
        .flat_map(|folder| [".geminiignore", ".aiexclude"].map(|name| folder.join(name)));
    let folders = SYSTEM.into_iter().map(PathBuf::from).chain([user_folder]).chain(projects);
    folders.flat_map(of_folder).chain(parsed_by(ignore_list, lists)).collect()
}

fn ignore_list(text: &str, builder: &mut RuleBuilder<'_>) -> Result<(), String> {
    let folder = builder.file.path.parent().unwrap_or(Path::new("/")).to_owned();
    for line in
        text.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#'))
    {
        let exception = line.strip_prefix('!');
        builder.ignore_line(Read, &folder, exception.unwrap_or(line), exception.is_none());
    }
    Ok(())
}

fn settings(text: &str, builder: &mut RuleBuilder<'_>) -> Result<(), String> {
    let settings = json(text)?;
    let excluded = strings(&settings["tools"]["exclude"]).chain(strings(&settings["excludeTools"]));
    for (tool, start) in excluded.map(tool_and_argument) {
        if SHELL_TOOLS.contains(&tool) {
            builder.command(&start.map_or("*".to_owned(), |start| format!("{start} *")), true);
        } else if SEARCH_TOOLS.contains(&tool) {
            builder.web_search(true);
        }
    }
    Ok(())
}

/// Parses a policy file, in which the highest priority wins. Rules for particular modes or for raw
/// arguments have no counterpart in Reins, and are skipped.
fn policy(text: &str, builder: &mut RuleBuilder<'_>) -> Result<(), String> {
    let policy = toml(text)?;
    let mut rules: Vec<_> = policy["rule"].as_array().into_iter().flatten().collect();
    rules.retain(|rule| rule["modes"].is_null() && rule["argsPattern"].is_null());
    rules.sort_by_key(|rule| (rule["priority"].as_i64(), rule["decision"] == "deny"));
    for rule in rules {
        let (denies, mut tools) = (rule["decision"] == "deny", strings(&rule["toolName"]));
        if rule["mcpName"].is_null()
            && strings(&rule["toolName"]).any(|it| SEARCH_TOOLS.contains(&it))
        {
            builder.web_search(denies);
        }
        if let Some(server) = rule["mcpName"].as_str() {
            let tools = tools.chain(rule["toolName"].is_null().then_some("*"));
            builder
                .file
                .tools
                .extend(tools.filter(|_| denies).map(|tool| format!("{server}__{tool}")));
        } else if let Some(pattern) = rule["commandRegex"].as_str() {
            builder.command_matching(pattern, pattern, None, denies);
        } else if !rule["commandPrefix"].is_null() {
            strings(&rule["commandPrefix"])
                .for_each(|start| builder.command(&format!("{} *", start.trim()), denies));
        } else if tools.any(|tool| SHELL_TOOLS.contains(&tool)) {
            builder.command("*", denies);
        }
    }
    Ok(())
}
