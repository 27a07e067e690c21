//! Presents MCP tools to a model: a few in each request's list, and the rest through a search.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde_json::{Value, json};

use crate::protocol::{ToolSpec, plain_name};
use crate::text;
use crate::workspace::Store;

/// The longest tool name that every provider accepts.
const MAX_NAME_BYTES: usize = 64;
const MAX_DESCRIPTION_BYTES: usize = 2_000;
/// Bounds the tools that are listed in each request.
const MAX_LISTED: usize = 24;
const MAX_LISTED_BYTES: usize = 20_000;
const MAX_DESCRIBED: usize = 5;
const MAX_NAMED: usize = 200;

pub struct McpTool {
    pub server: String,
    /// `None` for the tool that Reins adds to read the server's resources.
    pub own_name: Option<String>,
    pub spec: ToolSpec,
    /// True if the server declares the tool read-only.
    pub only_reads: bool,
}

/// What the names of this server's tools start with.
pub fn prefix(server: &str) -> String {
    let name = plain_name(server);
    let lead = if name.starts_with(|c: char| c.is_ascii_alphabetic()) { "" } else { "_" };
    let is_ambiguous = name.len() != server.len();
    format!("{lead}{}__", unique_name(&name, server, MAX_NAME_BYTES / 2, is_ambiguous))
}

/// Returns `name`, or its start and a hash of `source` if it is too long or ambiguous.
fn unique_name(name: &str, source: &str, max_bytes: usize, is_ambiguous: bool) -> String {
    if name.len() <= max_bytes && !is_ambiguous {
        return name.to_owned();
    }
    let hash = Store::id_of(source.as_bytes()).0;
    format!("{}_{}", text::head(name, max_bytes - 7), text::head(&hash, 6))
}

impl McpTool {
    pub fn all(
        server: &str,
        listed: Vec<rmcp::model::Tool>,
        has_resources: bool,
    ) -> Vec<Arc<Self>> {
        let mut taken = HashSet::new();
        let tool = |tool: rmcp::model::Tool| {
            let name = prefix(server) + &plain_name(&tool.name);
            let name = unique_name(&name, &tool.name, MAX_NAME_BYTES, taken.contains(&name));
            let mut parameters = (*tool.input_schema).clone();
            parameters.shift_remove("$schema");
            parameters.entry("type").or_insert("object".into());
            parameters.entry("properties").or_insert(json!({}));
            let description = tool.description.as_deref().unwrap_or(&tool.name);
            let description = text::clip(description, MAX_DESCRIPTION_BYTES);
            taken.insert(name.clone()).then(|| {
                Arc::new(Self {
                    server: server.to_owned(),
                    own_name: Some(tool.name.into_owned()),
                    spec: ToolSpec { name, description, parameters: parameters.into() },
                    only_reads: tool.annotations.and_then(|it| it.read_only_hint) == Some(true),
                })
            })
        };
        let mut all: Vec<_> = listed.into_iter().filter_map(tool).collect();
        all.extend(has_resources.then(|| Self::reader(server, &taken).into()));
        all
    }

    /// Resources are read through a tool, so that the rules, hooks and toolsets for tools cover them.
    fn reader(server: &str, taken: &HashSet<String>) -> Self {
        let name = prefix(server) + "read_resource";
        let spec = ToolSpec {
            name: unique_name(&name, "", MAX_NAME_BYTES, taken.contains(&name)),
            description:
                "Read one of this server's resources. With no uri, list them and their templates."
                    .into(),
            parameters: json!({"type": "object", "properties": {"uri": {"type": "string"}}}),
        };
        Self { server: server.to_owned(), own_name: None, spec, only_reads: true }
    }

    /// A provider refuses the whole request if it rejects one tool's schema.
    fn suits_every_wire(&self) -> bool {
        let schema = &self.spec.parameters;
        let is_choice = ["oneOf", "anyOf", "enum"].iter().any(|key| schema.get(key).is_some());
        let fields = schema["properties"].as_object();
        schema["type"] == "object" && !is_choice && fields.is_some() && is_plain(schema)
    }
}

fn is_plain(schema: &Value) -> bool {
    let has_odd_keyword =
        ["$ref", "allOf", "not", "if", "prefixItems"].iter().any(|key| schema.get(key).is_some());
    let is_plain_name =
        |name: &String| name.len() <= MAX_NAME_BYTES && plain_name(name) == name.replace('.', "_");
    let is_defined = |part: &Value| match part["type"].as_str() {
        Some("object") => part["properties"].as_object().is_some_and(|fields| !fields.is_empty()),
        Some("array") => part["items"].is_object(),
        Some("string") => choices(part).all(Value::is_string),
        Some("integer" | "number" | "boolean" | "null") => choices(part).next().is_none(),
        Some(_) => false,
        None => ["anyOf", "oneOf"].iter().any(|key| part[key].is_array()),
    };
    let fields = || schema["properties"].as_object().into_iter().flatten();
    let options = ["anyOf", "oneOf"].iter().filter_map(|key| schema[key].as_array()).flatten();
    let mut parts = fields().map(|(_, field)| field).chain(schema.get("items")).chain(options);
    let required = || schema["required"].as_array().into_iter().flatten();
    // Each required name has to be a property, and be listed once.
    let is_required = |(name, _): &(&String, _)| required().any(|it| it == *name);
    !has_odd_keyword
        && fields().filter(is_required).count() == required().count()
        && fields().all(|(name, _)| is_plain_name(name))
        && parts.all(|part| is_defined(part) && is_plain(part))
}

/// The values that a schema's `enum` or `const` allows.
fn choices(schema: &Value) -> impl Iterator<Item = &Value> {
    schema["enum"].as_array().into_iter().flatten().chain(schema.get("const"))
}

/// Returns the tools to list in each request, and short descriptions of the others. A server's
/// tools are listed together or not at all, the smallest servers first.
pub fn listing(tools: &[Arc<McpTool>]) -> (Vec<ToolSpec>, Vec<String>) {
    let mut by_server = BTreeMap::<&str, Vec<&McpTool>>::new();
    tools.iter().for_each(|tool| by_server.entry(&tool.server).or_default().push(tool));
    let mut servers = Vec::from_iter(by_server);
    servers.sort_by_key(|(_, tools)| tools.len());
    let (mut listed, mut others, mut bytes) = (Vec::new(), Vec::new(), 0);
    for (server, tools) in servers {
        let (fit, unfit): (Vec<&McpTool>, Vec<_>) =
            tools.iter().partition(|it| it.suits_every_wire());
        let size: usize = fit.iter().map(|tool| json!(tool.spec).to_string().len()).sum();
        if listed.len() + tools.len() <= MAX_LISTED && bytes + size <= MAX_LISTED_BYTES {
            listed.extend(fit.iter().map(|tool| tool.spec.clone()));
            others.extend(unfit.iter().map(|tool| tool.spec.name.clone()));
            bytes += size;
        } else {
            others.push(format!("{} of {server}", text::count(tools.len(), "tool")));
        }
    }
    (listed, others)
}

/// Describes the best few matches in full, and names the other matches. Also returns the servers of
/// those that it describes.
pub fn search(tools: &[Arc<McpTool>], query: &str) -> (String, Vec<String>) {
    let query = query.to_lowercase();
    let words: Vec<_> =
        query.split(|c: char| !c.is_alphanumeric()).filter(|it| !it.is_empty()).take(16).collect();
    let score = |tool: &McpTool| {
        let [name, about] = [&tool.spec.name, &tool.spec.description].map(|it| it.to_lowercase());
        let of_word =
            |word: &&str| 3 * usize::from(name.contains(word)) + usize::from(about.contains(word));
        words.iter().map(of_word).sum::<usize>() + 100 * usize::from(name == query.trim())
    };
    let mut found: Vec<_> =
        tools.iter().map(|tool| (score(tool), tool)).filter(|(score, _)| *score > 0).collect();
    found.sort_by_key(|(score, _)| Reverse(*score));
    let names = |tools: Vec<&Arc<McpTool>>| {
        text::some_of(&Vec::from_iter(tools.iter().map(|it| it.spec.name.clone())), MAX_NAMED)
    };
    if found.is_empty() {
        let count = text::count(tools.len(), "tool");
        return (
            format!("Nothing matches. There are {count}: {}", names(tools.iter().collect())),
            Vec::new(),
        );
    }
    let rest: Vec<_> =
        found.split_off(MAX_DESCRIBED.min(found.len())).into_iter().map(|(_, tool)| tool).collect();
    let described = found.iter().map(|(_, tool)| {
        let ToolSpec { name, description, parameters } = &tool.spec;
        format!("{name}: {description}\nArguments: {parameters}")
    });
    let rest = (!rest.is_empty()).then(|| format!("These match too: {}", names(rest)));
    let servers = found.iter().map(|(_, tool)| tool.server.clone()).collect();
    (described.chain(rest).collect::<Vec<_>>().join("\n\n"), servers)
}
