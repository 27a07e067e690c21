//! What particular models refuse, on any wire. The rules follow the vendors' SDKs and documents,
//! and are kept apart from Reins' own table so that they can find it wrong.

use serde_json::Value;

use super::shape::{Validity, require};
use super::{items, text};

/// Parts of a model's name, and the efforts that such a model lacks.
const MISSING_EFFORTS: [(&[&str], &[&str]); 6] = [
    (&["gpt-6.1-sol", "gpt-6.2-sol", "-astra"], &["none", "minimal"]),
    (&["gpt-5.4", "gpt-5.5"], &["minimal", "max"]),
    (&["claude-sonnet-4-6", "claude-opus-4-6"], &["xhigh"]),
    (&["gemini-3.7", "gemini-3.8", "gemini-flash-latest"], &["minimal", "xhigh"]),
    (&["glm-5.3", "glm-5.4", "kimi-k3"], &["none", "minimal", "medium", "xhigh"]),
    (&["mistral-large-4"], &["none", "minimal", "xhigh", "max"]),
];

pub fn check(wire: &str, head: &str, body: &Value) -> Validity {
    // Gemini names the model in the request line.
    let model = body["model"].as_str().or(head.lines().next()).unwrap_or_default();
    let is = |parts: &[&str]| parts.iter().any(|part| model.contains(part));
    let refuses = |parts: &[&str], is_sent: bool, what: &str| {
        require(!(is(parts) && is_sent), format!("this model does not take {what}"))
    };
    let config = &body["generationConfig"]["thinkingConfig"];
    let places = [
        &body["reasoning_effort"],
        &body["reasoning"]["effort"],
        &body["output_config"]["effort"],
        &config["thinkingLevel"],
    ];
    let effort = places.map(text).concat().to_lowercase();
    for (parts, missing) in MISSING_EFFORTS {
        refuses(parts, missing.contains(&&*effort), &format!("the effort {effort}"))?;
    }
    refuses(
        &["gpt-4", "gemini-2", "claude-haiku-4-5"],
        wire != "chat" && !effort.is_empty(),
        "an effort",
    )?;
    refuses(
        &["gpt-4"],
        body.get("reasoning_effort").or(body.get("text")).is_some(),
        "this setting",
    )?;

    let thinking = text(&body["thinking"]["type"]);
    refuses(&["-4-5"], thinking == "adaptive", "adaptive thinking")?;
    refuses(&["opus-5", "sonnet-5", "fable"], thinking == "enabled", "a thinking budget")?;
    refuses(&["opus-5-", "sonnet-5-", "fable"], thinking == "disabled", "disabled thinking")?;
    let limit = body["max_tokens"].as_u64().unwrap_or(0);
    refuses(&["claude"], limit > if is(&["-4-5"]) { 64_000 } else { 128_000 }, "so long a reply")?;

    let has_tools = !items(&body["tools"]).is_empty();
    refuses(
        &["gpt-6"],
        wire == "chat" && has_tools && !effort.is_empty(),
        "tools and an effort here",
    )?;
    refuses(&["gpt-5", "gpt-6"], body.get("max_tokens").is_some(), "`max_tokens`")?;
    let has_custom_tool = items(&body["tools"]).iter().any(|tool| tool["type"] == "custom");
    refuses(&["gpt-4", "o3", "o4", "grok"], has_custom_tool, "custom tools")?;
    require(
        config["thinkingLevel"] != "XHIGH" || is(&["gemini-4"]),
        "`thinkingLevel` of this model is too high",
    )
}
