//! Tells what a server's error means. Servers agree on neither statuses nor codes, so words count too.

#[rustfmt::skip]
const TOO_LONG: [&str; 17] = [
    "context length", "context_length", "context size", "context window", "context limit",
    "prompt is too long", "prompt too long", "prompt exceeds max", "maximum prompt length",
    "input is too long", "input length", "input tokens exceed", "prompt token count of",
    "maximum number of tokens", "too many tokens", "token limit", "reduce the length",
];
#[rustfmt::skip]
const SPENT: [&str; 13] = [
    "insufficient_quota", "credit balance", "credit_balance", "insufficient balance", "billing_error",
    "spend_limit", "spend limit", "spending limit", "usage_limit_exceeded", "api usage limits",
    "budget_exceeded", "exceeded_current_quota", "\"arrearage\"",
];
/// Error codes, each with the quote that ends it, and the words of servers that give no code.
#[rustfmt::skip]
const REFUSALS: [&str; 8] = [
    "cyber_policy\"", "bio_policy\"", "policy_violation\"", "\"content_filter\"", "data_inspection_failed",
    "violating our usage policy", "requires moderation", "unsafe or sensitive content",
];
const MALFORMED_CALL: [&str; 4] = [
    "tool_use_failed",
    "output_parse_failed",
    "failed to parse tool call",
    "error parsing tool call",
];
const BAD_KEY: [&str; 2] = ["api key not valid", "valid api key"];
const SIGNED_REASONING: [&str; 5] = ["signature", "encrypted", "thinking", "'reasoning'", "'rs_"];
/// The statuses that errors inside a stream stand for, by their type or code.
#[rustfmt::skip]
const STATUSES: [(&str, u16); 11] = [
    ("invalid_", 400), ("image_", 400), ("data_residency", 400), ("authentication", 401), ("permission", 403),
    ("usage_not_included", 403), ("not_found", 404), ("rate_limit", 429), ("slow_down", 429),
    ("usage_limit_reached", 429), ("overloaded", 529),
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// The provider will not answer this request, on grounds of its policy.
    Refusal,
    /// The credit or a spend limit is used up.
    SpendLimit,
    Auth,
    RateLimit,
    MalformedCall,
    TooLong,
    SignedReasoning,
    NotFound,
    Redirect,
    Transient,
    BadRequest,
}

impl ErrorKind {
    pub fn of(status: u16, body: &str) -> Self {
        let body = body.to_lowercase();
        let mentions = |signs: &[&str]| signs.iter().any(|sign| body.contains(sign));
        match status {
            // The body quotes the model's broken call, which may have any words in it.
            400 | 500 if mentions(&MALFORMED_CALL) => Self::MalformedCall,
            _ if mentions(&REFUSALS) => Self::Refusal,
            // Qwen gives its limit on tokens per minute the code of an empty account.
            429 if mentions(&["#token-limit", "allocated quota exceeded"]) => Self::RateLimit,
            _ if status == 402 || mentions(&SPENT) => Self::SpendLimit,
            401 | 403 => Self::Auth,
            400 if mentions(&BAD_KEY) => Self::Auth,
            429 => Self::RateLimit,
            _ if status == 413 || mentions(&TOO_LONG) => Self::TooLong,
            400 | 404 if mentions(&SIGNED_REASONING) => Self::SignedReasoning,
            404 => Self::NotFound,
            300..400 => Self::Redirect,
            408 | 409 | 500.. => Self::Transient,
            _ => Self::BadRequest,
        }
    }
}

/// The status that an error inside a successful response stands for.
pub fn status_of(error: &serde_json::Value) -> u16 {
    let code = ["status_code", "code"].iter().find_map(|key| error[key].as_u64());
    let given =
        code.and_then(|code| u16::try_from(code).ok()).filter(|code| (400..600).contains(code));
    let names = format!("{} {}", error["type"], error["code"]);
    let named = STATUSES.iter().find(|(name, _)| names.contains(name));
    given.or(named.map(|(_, status)| *status)).unwrap_or(500)
}
