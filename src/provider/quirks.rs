//! What some models insist on. A server may run one under any name, so its objection is often the
//! only sign.

use super::Request;
use crate::config::{Model, Wire};

const LIMIT_NAMES: [&str; 4] =
    ["max_tokens", "max_completion_tokens", "max_output_tokens", "maxoutputtokens"];

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Quirks {
    /// No message from the user comes straight after a tool's result.
    pub strict_roles: bool,
    /// A call's id is nine letters and digits.
    pub short_ids: bool,
    /// Each reply has `reasoning_content`, and this where there was none.
    pub reasoning_filler: Option<&'static str>,
    /// The usual limit on a reply is more than the model or its window can give.
    pub short_replies: bool,
    /// The model has no reasoning to encrypt.
    pub no_reasoning: bool,
    /// The account may not see summaries of the reasoning.
    pub no_summaries: bool,
}

impl Quirks {
    pub fn of(model: &Model) -> Self {
        let is_mistral = model.id.to_lowercase().contains("stral");
        Self {
            strict_roles: is_mistral,
            short_ids: is_mistral,
            reasoning_filler: model.endpoint.reasoning_filler,
            ..Self::default()
        }
    }

    /// Returns whether the request is now worth another try.
    pub fn learn(&mut self, model: &Model, request: Request<'_>, objection: &str) -> bool {
        let words = objection.to_lowercase();
        let before = *self;
        let is_our_limit = request.ceiling.is_some() && model.settings.max_output.is_none();
        self.short_replies |= is_our_limit && LIMIT_NAMES.iter().any(|name| words.contains(name));
        match model.endpoint.wire {
            Wire::Chat => {
                self.strict_roles |= words.contains("role");
                self.short_ids |= words.contains("tool call id");
                if words.contains("reasoning_content") {
                    self.reasoning_filler = Some(".");
                }
            }
            Wire::Responses => {
                self.no_reasoning |= words.contains("encrypted content is not supported");
                self.no_summaries |= words.contains("reasoning summaries");
            }
            Wire::Anthropic => {
                let is_guess = model.settings.max_output.or(model.settings.context).is_none();
                self.short_replies |= is_guess && words.contains("max_tokens");
            }
            Wire::Gemini => {}
        }
        *self != before
    }
}
