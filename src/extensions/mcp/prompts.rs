//! A server's prompts, as commands that the user types: `/SERVER:PROMPT ARGUMENTS`.

use rmcp::model::{JsonObject, Prompt, PromptArgument};

use crate::protocol::SlashCommand;
use crate::text;

pub struct McpPrompt {
    pub own_name: String,
    pub command: SlashCommand,
    arguments: Vec<PromptArgument>,
}

/// A name as it is typed in a command or a mention.
pub fn typed_name(name: &str) -> String {
    name.replace(|c: char| !c.is_alphanumeric() && c != '-', "_")
}

impl McpPrompt {
    pub fn new(server: &str, prompt: Prompt) -> Self {
        let arguments = prompt.arguments.unwrap_or_default();
        let word = |it: &PromptArgument| {
            if is_required(it) { format!("<{}>", it.name) } else { format!("[{}]", it.name) }
        };
        let description = prompt.description.or(prompt.title).unwrap_or_default();
        let command = SlashCommand {
            name: format!("{}:{}", typed_name(server), typed_name(text::head(&prompt.name, 100))),
            description: text::fit_whole(&description, 200),
            usage: text::fit_whole(&Vec::from_iter(arguments.iter().map(word)).join(" "), 200),
            needs_arguments: arguments.iter().any(is_required),
        };
        Self { own_name: prompt.name, command, arguments }
    }

    /// Reads words in order, or as `name=value`. The last argument takes all words that are left.
    /// The error says what is wrong.
    pub fn arguments(&self, typed: &str) -> Result<JsonObject, String> {
        let named = |word: &str| {
            let (name, value) = word.split_once('=')?;
            let is_known = self.arguments.iter().any(|it| it.name == name);
            is_known.then(|| (name.to_owned(), value.into()))
        };
        let (mut values, mut unnamed) = (JsonObject::new(), Vec::new());
        for word in words(typed) {
            match named(&word.value) {
                Some((name, value)) => _ = values.insert(name, value),
                None => unnamed.push(word),
            }
        }
        let open: Vec<_> =
            self.arguments.iter().filter(|it| !values.contains_key(&it.name)).collect();
        for (index, argument) in open.iter().enumerate() {
            let value = match unnamed.get(index..).unwrap_or_default() {
                [] if is_required(argument) => return Err(format!("needs its {}", argument.name)),
                [] => continue,
                rest @ [_, _, ..] if index + 1 == open.len() => {
                    rest.iter().map(|word| word.source).collect::<String>().trim().to_owned()
                }
                [word, ..] => word.value.clone(),
            };
            values.insert(argument.name.clone(), value.into());
        }
        Ok(values)
    }

    /// How to type the command, with what the server says of each argument.
    pub fn usage(&self) -> String {
        let described = self.arguments.iter().filter_map(|it| {
            Some(format!("\n  {}: {}", it.name, text::fit_whole(it.description.as_ref()?, 200)))
        });
        let SlashCommand { name, usage, .. } = &self.command;
        format!("Type /{name} {usage}{}", String::from_iter(described.take(20)))
    }
}

fn is_required(argument: &PromptArgument) -> bool {
    argument.required == Some(true)
}

struct Word<'a> {
    /// The word as it was typed, with the space after it.
    source: &'a str,
    value: String,
}

/// Splits at spaces outside quotes. Unlike in a shell, an apostrophe, a `#` or a `\` is only text.
fn words(mut typed: &str) -> Vec<Word<'_>> {
    let mut words = Vec::new();
    typed = typed.trim_start();
    while !typed.is_empty() {
        let (word, rest) = typed.split_at(typed.find(char::is_whitespace).unwrap_or(typed.len()));
        let (name, value) = typed.split_at(
            word.find('=').filter(|_| !word.starts_with(['"', '\''])).map_or(0, |at| at + 1),
        );
        let quoted = ['"', '\''].into_iter().find_map(|it| value.strip_prefix(it)?.split_once(it));
        let (value, rest) =
            quoted.map_or((word.to_owned(), rest), |(inner, rest)| ([name, inner].concat(), rest));
        let rest = rest.trim_start();
        words.push(Word { source: &typed[..typed.len() - rest.len()], value });
        typed = rest;
    }
    words
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn arguments_go_by_order_or_by_name_and_the_last_takes_the_rest() {
        let arguments = json!([{"name": "issue", "required": true}, {"name": "note"}]);
        let prompt = serde_json::from_value(json!({"name": "fix", "arguments": arguments}));
        let prompt = McpPrompt::new("bugs", prompt.unwrap());
        for (typed, expected) in [
            ("#12", json!({"issue": "#12"})),
            ("12 don't  touch\n\"a=b\"", json!({"issue": "12", "note": "don't  touch\n\"a=b\""})),
            ("'one two' C:\\dir", json!({"issue": "one two", "note": "C:\\dir"})),
            ("note=\"be brief\" 12", json!({"issue": "12", "note": "be brief"})),
        ] {
            assert_eq!(json!(prompt.arguments(typed).unwrap()), expected);
        }
        assert_eq!(prompt.arguments("note=x"), Err("needs its issue".into()));
    }
}
