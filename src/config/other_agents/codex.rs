//! Codex: forbidden prefixes in `.rules` files, and the paths that its permission profile denies.

use std::path::PathBuf;

use serde_json::Value;
use tree_sitter::{Node, Parser};

use super::{
    OtherAgent, RuleBuilder, RuleParser, SearchPaths, fields, files_in, parsed_by, strings, toml,
};
use crate::policy::FileAction::Read;

/// Bounds the expansion of a pattern with alternatives into all its combinations.
const MAX_PREFIXES: usize = 1_000;

pub fn sources(search: &SearchPaths<'_>) -> Vec<(PathBuf, RuleParser)> {
    let general = [PathBuf::from("/etc/codex"), search.user_folder(OtherAgent::Codex)];
    let folders = general
        .into_iter()
        .chain(search.project().map(|folder| folder.join(OtherAgent::Codex.project_folder())));
    let of_folder = |folder: PathBuf| {
        let named = ["config.toml", "requirements.toml"].map(|name| folder.join(name));
        [parsed_by(settings, named), parsed_by(rules, files_in(&folder.join("rules"), "rules"))]
            .concat()
    };
    folders.flat_map(of_folder).collect()
}

fn settings(text: &str, builder: &mut RuleBuilder<'_>) -> Result<(), String> {
    let settings = toml(text)?;
    builder.web_search(settings["web_search"] == "disabled");
    let profiles = &settings["permissions"];
    strings(&profiles["filesystem"]["deny_read"])
        .for_each(|pattern| builder.path(Read, pattern, true));
    let first = settings["default_permissions"].as_str();
    let in_use = std::iter::successors(first, |name| profiles[name]["extends"].as_str());
    for (place, access) in
        in_use.take(fields(profiles).count()).flat_map(|name| fields(&profiles[name]["filesystem"]))
    {
        let is_workspace = [":workspace_roots", ":project_roots"].contains(&&**place);
        let place = if is_workspace { "." } else { place };
        let inner = fields(access).map(|(rest, access)| (format!("{place}/{rest}"), access));
        for (pattern, access) in inner.chain([(place.to_owned(), access)]) {
            if !pattern.starts_with(':') && (access == "deny" || access == "none") {
                builder.path(Read, &pattern, true);
            }
        }
    }
    for rule in settings["rules"]["prefix_rules"].as_array().into_iter().flatten() {
        let choices = |word: &Value| {
            strings(&word["token"]).chain(strings(&word["any_of"])).map(str::to_owned).collect()
        };
        if rule["decision"] == "forbidden" {
            forbid(builder, rule["pattern"].as_array().into_iter().flatten().map(choices));
        }
    }
    Ok(())
}

/// Parses a `.rules` file. Its language is Starlark, whose syntax is Python's.
fn rules(text: &str, builder: &mut RuleBuilder<'_>) -> Result<(), String> {
    let mut parser = Parser::new();
    parser.set_language(&tree_sitter_python::LANGUAGE.into()).map_err(|error| error.to_string())?;
    let tree = parser.parse(text, None).ok_or("it cannot be parsed")?;
    let source = |node: Node<'_>| text.get(node.byte_range()).unwrap_or_default();
    let literal = |node: Node<'_>| {
        Some(source(node).trim_matches(['"', '\'']).to_owned()).filter(|_| node.kind() == "string")
    };
    let (mut pending, mut is_valid) = (vec![tree.root_node()], !tree.root_node().has_error());
    while let Some(node) = pending.pop() {
        pending.extend(children(node));
        let argument = |name: &str| {
            let all = children(node.child_by_field_name("arguments")?);
            let named =
                all.iter().find(|it| it.child_by_field_name("name").map(source) == Some(name));
            named?.child_by_field_name("value")
        };
        if argument("decision").and_then(literal).as_deref() != Some("forbidden") {
            continue;
        }
        let choices = |word: Node<'_>| match word.kind() {
            "list" => children(word).into_iter().map(literal).collect(),
            _ => literal(word).map(|word| vec![word]),
        };
        let words = argument("pattern").filter(|it| it.kind() == "list").map(children);
        match words.and_then(|words| words.into_iter().map(choices).collect::<Option<Vec<_>>>()) {
            Some(words) => forbid(builder, words.into_iter()),
            None => is_valid = false,
        }
    }
    if is_valid {
        Ok(())
    } else {
        Err("Reins reads only rules with a literal `pattern`".to_owned())
    }
}

fn children(node: Node<'_>) -> Vec<Node<'_>> {
    node.named_children(&mut node.walk()).filter(|child| child.kind() != "comment").collect()
}

/// Denies every prefix that takes one alternative for each of `words`.
fn forbid(builder: &mut RuleBuilder<'_>, words: impl Iterator<Item = Vec<String>>) {
    let prefixes = words.fold(vec![String::new()], |starts, choices| {
        let longer = starts
            .iter()
            .flat_map(|start| choices.iter().map(move |word| format!("{start}{word} ")));
        longer.take(MAX_PREFIXES).collect()
    });
    prefixes
        .iter()
        .filter(|it| !it.is_empty())
        .for_each(|it| builder.command(&format!("{it}*"), true));
}
