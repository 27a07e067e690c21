//! Windows and prices of the presets' usual models, as of December 2026. The figures are from
//! LiteLLM's public table. A model's own settings win, and a gateway gets none of these.

use super::{ModelConfig, Prices};

/// The window, then US dollars per million tokens: input, cached input, output.
const KNOWN: [(&str, u64, [f64; 3]); 20] = [
    ("openai/gpt-5.4-mini", 272_000, [0.75, 0.075, 4.5]),
    // These take more, at a higher price for the whole request.
    ("openai/gpt-5.4", 272_000, [2.5, 0.25, 15.0]),
    ("openai/gpt-5.5", 272_000, [5.0, 0.5, 30.0]),
    ("openai/gpt-5.6", 272_000, [5.0, 0.5, 30.0]),
    ("google/gemini-pro-latest", 200_000, [2.0, 0.2, 12.0]),
    ("xai/grok-4.7", 200_000, [2.0, 0.5, 6.0]),
    // These have one price.
    ("anthropic/claude-haiku-4-5", 200_000, [1.0, 0.1, 5.0]),
    ("anthropic/claude-opus-4-5", 200_000, [5.0, 0.5, 25.0]),
    ("anthropic/claude-opus-4-6", 1_000_000, [5.0, 0.5, 25.0]),
    ("anthropic/claude-opus-5-5", 1_000_000, [4.0, 0.2, 20.0]),
    ("anthropic/claude-sonnet-4-6", 1_000_000, [3.0, 0.3, 15.0]),
    ("anthropic/claude-sonnet-5-5", 1_000_000, [2.0, 0.1, 10.0]),
    ("deepseek/deepseek-v4-flash", 1_000_000, [0.3, 0.006, 1.2]),
    ("deepseek/deepseek-v4-pro", 1_000_000, [1.32, 0.044, 3.96]),
    ("google/gemini-flash-latest", 1_048_576, [0.75, 0.075, 3.75]),
    ("groq/openai/gpt-oss-120b", 131_072, [0.33, 0.165, 0.71]),
    ("mistral/devstral-latest", 256_000, [0.4, 0.04, 2.0]),
    ("moonshot/kimi-k2.6", 262_144, [0.95, 0.16, 4.0]),
    ("qwen/qwen3.8-max", 991_808, [2.0, 0.25, 6.0]),
    ("zai/glm-5.3", 1_000_000, [1.4, 0.26, 4.4]),
];

pub fn fill_in(name: &str, settings: &mut ModelConfig) {
    if let Some((_, window, [input, cached, output])) =
        KNOWN.into_iter().find(|(known, ..)| *known == name)
    {
        settings.context.get_or_insert(window);
        settings.prices.get_or_insert(Prices {
            input,
            cached: Some(cached),
            cache_write: None,
            output,
        });
    }
}
