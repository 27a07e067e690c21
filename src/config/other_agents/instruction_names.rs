//! The names that other agents' settings give to instruction files. They need no trust, since a
//! project can import any of its files anyway.

use serde_json::Value;

use super::strings;

#[derive(Debug, Clone, Default)]
pub struct InstructionNames {
    /// Gemini CLI's, which all count.
    pub more: Vec<String>,
    /// Codex's, of which the first counts where there is no `AGENTS.md`.
    pub fallbacks: Vec<String>,
}

impl InstructionNames {
    pub(super) fn add(&mut self, settings: &Value) {
        let geminis = [&settings["context"]["fileName"], &settings["contextFileName"]];
        self.more.extend(geminis.into_iter().flat_map(strings).map(str::to_owned));
        let codexs = strings(&settings["project_doc_fallback_filenames"]);
        self.fallbacks.extend(codexs.map(str::to_owned));
    }
}
