//! Providers that need no configuration.

use url::Url;

use super::{Environment, Wire, normalize_base_url};

pub struct Preset {
    pub name: &'static str,
    pub title: &'static str,
    /// Empty if each customer has their own URL.
    pub base_url: &'static str,
    wire: Wire,
    /// `None` for a local server, which needs no key.
    pub env_key: Option<&'static str>,
    /// Used when the key is in the environment and no model is chosen.
    pub default_model: Option<&'static str>,
    pub dialect: Dialect,
    pub window_probe: Option<WindowProbe>,
}

/// Whose additions to OpenAI's protocols a server understands.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Dialect {
    #[default]
    Plain,
    OpenAi,
    Azure,
    OpenRouter,
    DeepSeek,
    Moonshot,
    Zai,
    Qwen,
    Mistral,
}

/// How to ask a local server for a loaded model's window, which may be below the model's maximum.
#[derive(Debug, Clone, Copy)]
pub struct WindowProbe {
    /// The route that lists the loaded models.
    pub route: &'static str,
    /// The field that holds a loaded model's window.
    pub field: &'static str,
    /// Tells the user how to get a larger window.
    pub advice: &'static str,
}

const OLLAMA: WindowProbe = WindowProbe {
    route: "/api/ps",
    field: "context_length",
    advice: "Restart Ollama with OLLAMA_CONTEXT_LENGTH=32768, or more.",
};

const LM_STUDIO: WindowProbe = WindowProbe {
    route: "/api/v0/models",
    field: "loaded_context_length",
    advice: "Load the model in LM Studio with a Context Length of 32768, or more.",
};

/// The base URL variables that are not named like their provider's key variable.
const BASE_URL_VARIABLES: [(&str, &str); 2] =
    [("google", "GOOGLE_GEMINI_BASE_URL"), ("azure", "AZURE_OPENAI_ENDPOINT")];

const fn server(name: &'static str, title: &'static str, base_url: &'static str) -> Preset {
    Preset {
        name,
        title,
        base_url,
        wire: Wire::Chat,
        env_key: None,
        default_model: None,
        dialect: Dialect::Plain,
        window_probe: None,
    }
}

impl Preset {
    const fn hosted(self, env_key: &'static str, default_model: &'static str) -> Self {
        Self { env_key: Some(env_key), default_model: Some(default_model), ..self }
    }

    const fn with_wire(self, wire: Wire) -> Self {
        Self { wire, ..self }
    }

    const fn with_dialect(self, dialect: Dialect) -> Self {
        Self { dialect, ..self }
    }

    pub fn is_at(&self, base_url: &Url) -> bool {
        base_url.as_str() == self.base_url
    }

    /// Whether the preset's list prices are what this address charges.
    pub fn has_list_prices_at(&self, base_url: &Url) -> bool {
        self.is_at(base_url) || self.dialect == Dialect::Azure && is_azure(base_url)
    }

    /// The preset whose vendor runs this server, whatever the user has named it.
    pub fn hosting(base_url: &Url) -> Option<&'static Self> {
        if is_azure(base_url) {
            return Self::named("azure");
        }
        let start = format!("https://{}/", base_url.domain()?);
        PRESETS.iter().find(|preset| preset.base_url.starts_with(&start))
    }

    /// The base URL from the environment, such as `ANTHROPIC_BASE_URL`.
    pub fn gateway(&self, environment: &Environment) -> Option<String> {
        let stem = self.env_key?.strip_suffix("_API_KEY")?;
        let own = BASE_URL_VARIABLES.iter().filter(|(name, _)| *name == self.name);
        let standard = ["BASE_URL", "API_BASE"].map(|end| format!("{stem}_{end}"));
        let mut variables = own.map(|(_, variable)| (*variable).to_owned()).chain(standard);
        let address = variables.find_map(|name| environment.get(&name))?.trim_end_matches('/');
        // Add the API version to the address, where the vendor's own client does.
        let version = match (self.name, self.wire) {
            ("groq", _) => "/openai/v1",
            (_, Wire::Anthropic) => "/v1",
            (_, Wire::Gemini) => "/v1beta",
            (_, Wire::Chat | Wire::Responses) => "",
        };
        let has_version = address.split('/').skip(3).any(|part| part.starts_with("v1"));
        Some(format!("{address}{}", if has_version { "" } else { version }))
    }

    /// The preset's wire at its own URL or the vendor client's gateway. Any other server most
    /// likely speaks Chat Completions, and may speak the wire of a model too.
    pub fn wire_at(&self, base_url: &Url, environment: &Environment) -> Wire {
        let gateway = self.gateway(environment).filter(|_| self.wire != Wire::Responses);
        let gateway = gateway.and_then(|address| normalize_base_url(&address).ok());
        let is_own = self.is_at(base_url) || gateway.as_ref() == Some(base_url);
        if is_own { self.wire } else { Wire::Chat }
    }

    /// Recognises a local server by its port: users rename these servers, but seldom move them.
    pub fn window_probe_at(base_url: &Url) -> Option<WindowProbe> {
        let port = format!(":{}/", base_url.port()?);
        PRESETS.iter().find(|preset| preset.base_url.contains(&port))?.window_probe
    }

    pub fn named(name: &str) -> Option<&'static Self> {
        PRESETS.iter().find(|preset| preset.name == name)
    }
}

pub fn is_azure(url: &Url) -> bool {
    url.domain().is_some_and(|host| host.ends_with(".azure.com"))
}

/// If several presets have a key in the environment, the first one wins.
pub static PRESETS: [Preset; 16] = [
    server("openai", "OpenAI", "https://api.openai.com/v1")
        .hosted("OPENAI_API_KEY", "gpt-6.2-sol")
        .with_wire(Wire::Responses)
        .with_dialect(Dialect::OpenAi),
    server("anthropic", "Anthropic", "https://api.anthropic.com/v1")
        .hosted("ANTHROPIC_API_KEY", "claude-sonnet-5-6")
        .with_wire(Wire::Anthropic),
    server("openrouter", "OpenRouter", "https://openrouter.ai/api/v1")
        .hosted("OPENROUTER_API_KEY", "anthropic/claude-sonnet-5.6")
        .with_dialect(Dialect::OpenRouter),
    server("deepseek", "DeepSeek", "https://api.deepseek.com/v1")
        .hosted("DEEPSEEK_API_KEY", "deepseek-v4-pro")
        .with_dialect(Dialect::DeepSeek),
    server("google", "Google Gemini", "https://generativelanguage.googleapis.com/v1beta/openai")
        .hosted("GEMINI_API_KEY", "gemini-flash-latest")
        .with_wire(Wire::Gemini),
    server("moonshot", "Moonshot", "https://api.moonshot.ai/v1")
        .hosted("MOONSHOT_API_KEY", "kimi-k3.1-pro")
        .with_dialect(Dialect::Moonshot),
    server("zai", "Z.ai", "https://api.z.ai/api/paas/v4")
        .hosted("ZAI_API_KEY", "glm-5.4")
        .with_dialect(Dialect::Zai),
    server("qwen", "Qwen", "https://dashscope-intl.aliyuncs.com/compatible-mode/v1")
        .hosted("DASHSCOPE_API_KEY", "qwen4-max")
        .with_dialect(Dialect::Qwen),
    server("groq", "Groq", "https://api.groq.com/openai/v1")
        .hosted("GROQ_API_KEY", "openai/gpt-oss-120b"),
    server("mistral", "Mistral", "https://api.mistral.ai/v1")
        .hosted("MISTRAL_API_KEY", "mistral-large-4")
        .with_dialect(Dialect::Mistral),
    server("xai", "xAI", "https://api.x.ai/v1").hosted("XAI_API_KEY", "grok-4.7"),
    Preset { env_key: Some("AZURE_OPENAI_API_KEY"), ..server("azure", "Azure OpenAI", "") }
        .with_dialect(Dialect::Azure),
    Preset {
        window_probe: Some(OLLAMA),
        ..server("ollama", "Ollama", "http://127.0.0.1:11434/v1")
    },
    Preset {
        window_probe: Some(LM_STUDIO),
        ..server("lmstudio", "LM Studio", "http://127.0.0.1:1234/v1")
    },
    server("llamacpp", "llama.cpp", "http://127.0.0.1:8080/v1"),
    server("vllm", "vLLM", "http://127.0.0.1:8000/v1"),
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gateway_gets_the_version_that_the_vendors_own_client_would_add() {
        for (name, variable, meant) in [
            ("anthropic", "ANTHROPIC_BASE_URL", "https://v1.example.com/llm/v1"),
            ("google", "GOOGLE_GEMINI_BASE_URL", "https://v1.example.com/llm/v1beta"),
            ("openai", "OPENAI_BASE_URL", "https://v1.example.com/llm"),
        ] {
            let given = (variable.to_owned(), "https://v1.example.com/llm/".to_owned());
            let environment = Environment::default().with([given].into_iter());
            assert_eq!(Preset::named(name).unwrap().gateway(&environment).unwrap(), meant);
        }
    }
}
