//! OpenCode: `permission` in its first version, and `permissions` in its second.

use std::path::PathBuf;

use super::{OtherAgent, RuleBuilder, RuleParser, SearchPaths, fields, json, parsed_by};
use crate::policy::FileAction::{Edit, Read};

pub fn sources(search: &SearchPaths<'_>) -> Vec<(PathBuf, RuleParser)> {
    let user_folder = search.user_folder(OtherAgent::OpenCode);
    let projects =
        search.project().flat_map(|folder| [folder.to_owned(), folder.join(".opencode")]);
    let folders = [PathBuf::from("/etc/opencode"), user_folder].into_iter().chain(projects);
    let usual = folders
        .flat_map(|folder| ["opencode.json", "opencode.jsonc"].map(|name| folder.join(name)));
    parsed_by(settings, usual.chain(search.environment.get("OPENCODE_CONFIG").map(PathBuf::from)))
}

fn settings(text: &str, builder: &mut RuleBuilder<'_>) -> Result<(), String> {
    let settings = json(text)?;
    builder.file.reopens = true;
    for (action, given) in fields(&settings["permission"]) {
        let patterns = fields(given).map(|(pattern, effect)| (&**pattern, effect));
        for (pattern, effect) in patterns.chain(given.is_string().then_some(("*", given))) {
            add(builder, action, pattern, effect == "deny");
        }
    }
    for rule in settings["permissions"].as_array().into_iter().flatten() {
        if let Some((action, pattern)) = rule["action"].as_str().zip(rule["resource"].as_str()) {
            add(builder, action, pattern, rule["effect"] == "deny");
        }
    }
    Ok(())
}

fn add(builder: &mut RuleBuilder<'_>, action: &str, pattern: &str, denies: bool) {
    if ["bash", "shell", "*"].contains(&action) {
        builder.command(pattern, denies);
    }
    if action == "webfetch" && pattern == "*" && denies {
        builder.file.hosts.push("*".to_owned());
    }
    if ["websearch", "*"].contains(&action) && pattern == "*" {
        builder.web_search(denies);
    }
    let actions: &[_] = match action {
        "read" => &[Read],
        "edit" => &[Edit],
        "external_directory" if pattern.starts_with(['/', '~', '$']) => &[Read],
        "*" => &[Read, Edit],
        _ => &[],
    };
    let whole = to_glob(pattern);
    let inner = pattern.ends_with('*').then(|| format!("{whole}/**"));
    for pattern in [whole].into_iter().chain(inner.filter(|_| !pattern.ends_with("**"))) {
        actions.iter().for_each(|action| builder.path(*action, &pattern, denies));
    }
}

/// Converts an OpenCode pattern, whose `*` also matches slashes, to a glob.
fn to_glob(pattern: &str) -> String {
    let part = |part: &str| {
        if part.starts_with('*') && part != "**" { format!("**/{part}") } else { part.to_owned() }
    };
    pattern.split('/').map(part).collect::<Vec<_>>().join("/")
}
