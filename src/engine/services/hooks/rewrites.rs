//! Keeps a call from running as the model wrote it, if a hook wants other arguments. The model gets the
//! hook's version, and a call of that is judged like any other.

use serde_json::{Map, Value};

use crate::protocol::Role;
use crate::tools;

const MAX_OFFERS: usize = 50;

type Arguments = Map<String, Value>;

/// One hook's version of a call.
pub struct Rewrite {
    hook: String,
    input: Arguments,
    version: Arguments,
    /// True if the version stands for all the arguments, and not only for those that it names.
    is_whole: bool,
}

impl Rewrite {
    /// `said` is the JSON with which the command `hook` has answered `event`.
    pub fn of(hook: &str, event: &Value, said: &Value) -> Option<Self> {
        let field = |name: &str| said["hookSpecificOutput"][name].as_object();
        Some(Self {
            version: field("updatedInput").or(field("tool_input"))?.clone(),
            is_whole: field("updatedInput").is_some(),
            input: event["tool_input"].as_object()?.clone(),
            hook: hook.to_owned(),
        })
    }

    /// The arguments of `tool` that the hook has changed. One that it has dropped is null.
    fn changes(&self, tool: &str) -> Arguments {
        let built_in = tools::specs(Role::Main).into_iter().find(|it| it.name == tool);
        // Other agents' built-in tools take arguments that ours do not, and count time in milliseconds.
        let counts = |name: &str| {
            built_in.as_ref().is_none_or(|spec| {
                let is_ours = spec.parameters["properties"].get(name).is_some();
                name != "timeout" && (is_ours || self.input.contains_key(name))
            })
        };
        let may_be_dropped = self.input.keys().filter(|_| self.is_whole && built_in.is_none());
        let value = |all: &Arguments, name: &str| all.get(name).cloned().unwrap_or_default();
        let names = self.version.keys().chain(may_be_dropped);
        names
            .map(|name| (name.clone(), value(&self.version, name)))
            .filter(|(name, new)| counts(name) && value(&self.input, name) != *new)
            .collect()
    }
}

/// The versions that the model has been given, each with the hooks that made it. Without them, no call
/// would get past a hook that adds a prefix to every command.
#[derive(Default)]
pub struct Offers(Vec<(Arguments, Vec<String>)>);

impl Offers {
    /// What the model is told in place of a result, if one of the `rewrites` changes its call of `tool`.
    pub(super) fn refusal(&mut self, tool: &str, rewrites: Vec<Rewrite>) -> Option<String> {
        rewrites.into_iter().find_map(|rewrite| {
            let (changes, Rewrite { hook, mut input, .. }) = (rewrite.changes(tool), rewrite);
            input.retain(|_, value| !value.is_null());
            let offer = self.0.iter().rfind(|(offered, _)| *offered == input);
            let mut hooks = offer.map(|(_, hooks)| hooks.clone()).unwrap_or_default();
            if changes.is_empty() || hooks.contains(&hook) {
                return None;
            }
            input.extend(changes.clone());
            input.retain(|_, value| !value.is_null());
            hooks.push(hook);
            self.0.push((input, hooks));
            self.0.drain(..self.0.len().saturating_sub(MAX_OFFERS));
            Some(format!(
                "it wants other arguments, so nothing ran. Make the call again with exactly these \
                 changes, leaving out any that is null: {}",
                Value::Object(changes)
            ))
        })
    }
}
