//! Providers that need no configuration.

use url::Url;

use super::Wire;

pub struct Preset {
    pub name: &'static str,
    pub title: &'static str,
    /// Empty where each customer has their own.
    pub base_url: &'static str,
    wire: Wire,
    /// `None` for a local server, which needs no key.
    pub env_key: Option<&'static str>,
    /// Used when the key is in the environment and no model is chosen.
    pub default_model: Option<&'static str>,
    /// It refuses a history in which a reply has no `reasoning_content`.
    pub requires_reasoning: bool,
}

const fn server(name: &'static str, title: &'static str, base_url: &'static str) -> Preset {
    Preset {
        name,
        title,
        base_url,
        wire: Wire::Chat,
        env_key: None,
        default_model: None,
        requires_reasoning: false,
    }
}

impl Preset {
    const fn hosted(self, env_key: &'static str, default_model: &'static str) -> Self {
        Self { env_key: Some(env_key), default_model: Some(default_model), ..self }
    }

    const fn speaking(self, wire: Wire) -> Self {
        Self { wire, ..self }
    }

    pub fn is_at(&self, base_url: &Url) -> bool {
        base_url.as_str() == self.base_url
    }

    /// A gateway that stands in for the provider is likeliest to speak Chat Completions.
    pub fn wire_at(&self, base_url: &Url) -> Wire {
        if self.is_at(base_url) { self.wire } else { Wire::Chat }
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        PRESETS.iter().find(|preset| preset.name == name)
    }
}

/// With several keys in the environment, the first of these wins.
pub static PRESETS: [Preset; 16] = [
    server("openai", "OpenAI", "https://api.openai.com/v1")
        .hosted("OPENAI_API_KEY", "gpt-5.5")
        .speaking(Wire::Responses),
    server("anthropic", "Anthropic", "https://api.anthropic.com/v1")
        .hosted("ANTHROPIC_API_KEY", "claude-sonnet-4-6")
        .speaking(Wire::Anthropic),
    server("openrouter", "OpenRouter", "https://openrouter.ai/api/v1")
        .hosted("OPENROUTER_API_KEY", "anthropic/claude-sonnet-4.6"),
    Preset {
        requires_reasoning: true,
        ..server("deepseek", "DeepSeek", "https://api.deepseek.com/v1")
            .hosted("DEEPSEEK_API_KEY", "deepseek-v4-pro")
    },
    server("google", "Google Gemini", "https://generativelanguage.googleapis.com/v1beta/openai")
        .hosted("GEMINI_API_KEY", "gemini-flash-latest")
        .speaking(Wire::Gemini),
    Preset {
        requires_reasoning: true,
        ..server("moonshot", "Moonshot", "https://api.moonshot.ai/v1")
            .hosted("MOONSHOT_API_KEY", "kimi-k2.6")
    },
    server("zai", "Z.ai", "https://api.z.ai/api/paas/v4").hosted("ZAI_API_KEY", "glm-5.3"),
    server("qwen", "Qwen", "https://dashscope-intl.aliyuncs.com/compatible-mode/v1")
        .hosted("DASHSCOPE_API_KEY", "qwen3.8-max"),
    server("groq", "Groq", "https://api.groq.com/openai/v1")
        .hosted("GROQ_API_KEY", "openai/gpt-oss-120b"),
    server("mistral", "Mistral", "https://api.mistral.ai/v1")
        .hosted("MISTRAL_API_KEY", "devstral-latest"),
    server("xai", "xAI", "https://api.x.ai/v1").hosted("XAI_API_KEY", "grok-4.7"),
    Preset { env_key: Some("AZURE_OPENAI_API_KEY"), ..server("azure", "Azure OpenAI", "") },
    server("ollama", "Ollama", "http://127.0.0.1:11434/v1"),
    server("lmstudio", "LM Studio", "http://127.0.0.1:1234/v1"),
    server("llamacpp", "llama.cpp", "http://127.0.0.1:8080/v1"),
    server("vllm", "vLLM", "http://127.0.0.1:8000/v1"),
];
