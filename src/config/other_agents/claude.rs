//! Claude Code: `permissions.deny`, and what its sandbox denies.

use std::path::{Path, PathBuf};

use super::{
    OtherAgent, RuleBuilder, RuleParser, SearchPaths, files_in, json, parsed_by, strings,
    tool_and_argument,
};
use crate::policy::FileAction::{self, Edit, Read};

const MANAGED: [&str; 2] = ["/etc/claude-code", "/Library/Application Support/ClaudeCode"];

pub fn sources(search: &SearchPaths<'_>) -> Vec<(PathBuf, RuleParser)> {
    let managed = MANAGED.iter().map(Path::new).flat_map(|folder| {
        let more = files_in(&folder.join("managed-settings.d"), "json");
        [folder.join("managed-settings.json")].into_iter().chain(more)
    });
    let user_folder = search.user_folder(OtherAgent::Claude).join("settings.json");
    let names = [".claude/settings.json", ".claude/settings.local.json"];
    let projects = search.project().flat_map(|folder| names.map(|name| folder.join(name)));
    parsed_by(settings, managed.chain([user_folder]).chain(projects))
}

fn settings(text: &str, builder: &mut RuleBuilder<'_>) -> Result<(), String> {
    let settings = json(text)?;
    for rule in strings(&settings["permissions"]["deny"]) {
        match tool_and_argument(rule) {
            ("Read", pattern) => path(builder, Read, pattern.unwrap_or("**")),
            ("Edit" | "Write", pattern) => path(builder, Edit, pattern.unwrap_or("**")),
            ("WebFetch", host) => builder
                .file
                .hosts
                .push(host.unwrap_or("*").trim_start_matches("domain:").to_lowercase()),
            ("WebSearch", _) => builder.web_search(true),
            ("Bash", pattern) => {
                let pattern = pattern.unwrap_or("*");
                let start = pattern.strip_suffix(":*").map(|start| format!("{start} *"));
                builder.command(start.as_deref().unwrap_or(pattern), true);
            }
            (tool, _) => builder.file.tools.extend(tool.strip_prefix("mcp__").map(|name| {
                if name.contains("__") || name.ends_with('*') {
                    name.to_owned()
                } else {
                    format!("{name}__*")
                }
            })),
        }
    }
    for (action, name) in [(Read, "denyRead"), (Edit, "denyWrite")] {
        strings(&settings["sandbox"]["filesystem"][name])
            .for_each(|it| builder.path(action, it, true));
    }
    Ok(())
}

/// Adds a path rule. `//` starts at the root, and `/` at the project or the settings' folder.
fn path(builder: &mut RuleBuilder<'_>, action: FileAction, pattern: &str) {
    let (workspace, file) = (builder.search.workspace, builder.file.path.clone());
    let project =
        builder.search.project().find(|folder| file.parent() == Some(&folder.join(".claude")));
    if pattern.starts_with("//") || pattern.starts_with("~/") {
        return builder.path(action, pattern, true);
    } else if pattern.starts_with('/') {
        let folder = project.or(file.parent()).unwrap_or(workspace);
        return builder.below(action, folder, pattern, true);
    }
    let pattern = pattern.trim_start_matches("./");
    // Claude Code may be started at the project's top, where the rule would apply too.
    let mut folders: Vec<_> = [workspace].into_iter().chain(project).collect();
    folders.dedup();
    folders.into_iter().for_each(|folder| builder.ignore_line(action, folder, pattern, true));
}
