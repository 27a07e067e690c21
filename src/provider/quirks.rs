//! What some servers require of a request, and what they refuse. A server can run a model under
//! any name, so quirks are often learned only from an error.

use super::{Fault, Request};
use crate::config::{DEFAULT_MAX_OUTPUT, Dialect, Model, Wire};
use crate::protocol::Effort;

const SHORT_MAX_OUTPUT: u64 = 8_192;
const LIMIT_NAMES: [&str; 4] =
    ["max_tokens", "max_completion_tokens", "max_output_tokens", "maxoutputtokens"];
/// How servers say that they do not know a field, as against that it is missing.
const UNKNOWN_FIELD: [&str; 7] = [
    "unsupported",
    "not supported",
    "not permitted",
    "not allowed",
    "unknown",
    "unrecognized",
    "extra",
];

/// A part of a request that makes the reply better or cheaper, and that the request can do without.
#[derive(Clone, Copy)]
pub enum Extra {
    CacheKey,
    CacheMarkers,
    EagerArguments,
    FreeFormPatch,
    Verbosity,
    AllTurns,
    EncryptedReasoning,
    Summaries,
    /// A vendor's own fields that turn thinking on and keep it.
    ThinkingSwitch,
    /// The reasoning of earlier replies, as plain text.
    PlainReasoning,
    /// Any effort that is not from the model's own settings.
    Effort,
}

/// The words by which an error names each extra. Where several match, the first is blamed.
const SIGNS: [(Extra, &[&str]); 10] = [
    (Extra::CacheKey, &["prompt_cache_key", "session_id"]),
    (Extra::CacheMarkers, &["cache_control"]),
    (Extra::EagerArguments, &["eager_input_streaming", "tool_stream"]),
    (Extra::Verbosity, &["verbosity"]),
    (Extra::AllTurns, &["reasoning.context", "all_turns"]),
    (Extra::EncryptedReasoning, &["encrypted content is not supported"]),
    (Extra::Summaries, &["reasoning summaries", "reasoning.summary", ".display"]),
    (
        Extra::FreeFormPatch,
        &["'custom'", "\"custom\"", "`custom`", "custom tool", "custom_tool", "grammar"],
    ),
    (
        Extra::ThinkingSwitch,
        &["enable_thinking", "preserve_thinking", "clear_thinking", "supplied: thinking"],
    ),
    (Extra::Effort, &["effort", "output_config", "adaptive", "thinking level", "thinking_level"]),
];

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Quirks {
    /// A user message must not directly follow a tool result.
    pub strict_roles: bool,
    /// A call's id must be nine letters and digits.
    pub short_ids: bool,
    /// Every reply needs `reasoning_content`: this is the text for when it is empty.
    pub reasoning_filler: Option<&'static str>,
    /// A lower output limit, since the server refused the one that Reins chose.
    pub max_output: Option<u64>,
    /// One bit for each extra that the server has refused.
    refused: u16,
    /// One bit for each level of effort that the server has refused.
    refused_levels: u16,
}

impl Quirks {
    pub fn of(model: &Model) -> Self {
        let is_mistral = model.id.to_lowercase().contains("stral");
        let reasoning_filler = match model.endpoint.dialect {
            Dialect::DeepSeek => Some(""),
            Dialect::Moonshot => Some("."),
            _ => None,
        };
        Self {
            strict_roles: is_mistral,
            short_ids: is_mistral,
            reasoning_filler,
            ..Self::default()
        }
    }

    pub fn allows(self, extra: Extra) -> bool {
        self.refused & 1 << extra as u16 == 0
    }

    fn refuse(&mut self, extra: Extra) {
        self.refused |= 1 << extra as u16;
    }

    /// The effort to send, where `chosen` is the session's or the router's.
    pub fn effort(self, model: &Model, chosen: Option<&str>) -> Option<String> {
        let configured = model.configured_effort();
        if !self.allows(Extra::Effort) {
            return configured;
        }
        let wanted = model.effort(chosen)?;
        let is_allowed = |level| self.refused_levels & level_bit(level) == 0;
        let level = Effort::named(&wanted);
        if is_allowed(level) {
            return Some(wanted);
        }
        let mut levels = model.efforts();
        // Without an effort, Claude does not think at all.
        if levels.is_empty() && model.endpoint.wire == Wire::Anthropic {
            levels.push(Effort::High);
        }
        levels.retain(|level| is_allowed(Some(*level)));
        level.and_then(|level| level.nearest(&levels)).map(|it| it.to_string()).or(configured)
    }

    /// Gives up the level that was sent, or all of them if the server does not know the field.
    fn refuse_effort(&mut self, sent: &str, words: &str) {
        let is_about_level = words
            .split(|c: char| !c.is_alphanumeric())
            .any(|word| ["value", "level"].contains(&word) || Effort::named(word).is_some());
        if !is_about_level && UNKNOWN_FIELD.iter().any(|sign| words.contains(sign)) {
            self.refuse(Extra::Effort);
        } else {
            self.refused_levels |= level_bit(Effort::named(sent));
        }
    }

    /// Learns from the error with which the server refused a request that had the quirks `sent`.
    pub fn learn(&mut self, sent: Self, model: &Model, request: Request<'_>, fault: &Fault) {
        let words = fault.what_happened().to_lowercase();
        let mentions = |signs: &[&str]| signs.iter().any(|sign| words.contains(sign));
        // A conversation that has outgrown a known window needs a summary, not a shorter reply.
        let is_overlong = model.settings.context.is_some() && words.contains("context");
        // OpenRouter wants credit for the longest reply, which is the model's if no limit is sent.
        let is_too_dear = fault.status == Some(402);
        let is_our_limit = model.settings.max_output.is_none()
            && (is_too_dear
                || request.budget_max_output.is_some()
                || model.needs_output_limit() && !is_overlong);
        if is_our_limit && mentions(&LIMIT_NAMES) {
            let was_long = sent.max_output.or(model.max_output()) > Some(DEFAULT_MAX_OUTPUT);
            self.max_output = Some(if was_long { DEFAULT_MAX_OUTPUT } else { SHORT_MAX_OUTPUT });
        }
        if model.endpoint.wire == Wire::Chat {
            self.strict_roles |= words.contains("role");
            self.short_ids |= words.contains("tool call id");
            let names =
                ["reasoning_content", "'reasoning'", "\"reasoning\"", "`reasoning`", ".reasoning:"];
            if mentions(&names) && mentions(&UNKNOWN_FIELD) {
                self.refuse(Extra::PlainReasoning);
                self.reasoning_filler = None;
            } else if words.contains("reasoning_content") {
                self.reasoning_filler = Some(".");
            }
        }
        let is_blamed = |(extra, signs): &&(Extra, &[&str])| sent.allows(*extra) && mentions(signs);
        match SIGNS.iter().find(is_blamed).filter(|_| matches!(fault.status, Some(400 | 422))) {
            Some((Extra::Effort, _)) => {
                // The user is to hear that the model refuses an effort from its own settings.
                let (effort, configured) =
                    (sent.effort(model, request.effort), model.configured_effort());
                if let Some(effort) = effort.filter(|it| Some(it) != configured.as_ref()) {
                    self.refuse_effort(&effort, &words);
                }
            }
            Some((extra, _)) => self.refuse(*extra),
            None => {}
        }
    }
}

/// The words that Reins does not know as levels share one bit.
fn level_bit(level: Option<Effort>) -> u16 {
    level.map_or(1, |level| 2 << level as u16)
}
