//! The other agents whose files Reins reads, and where each keeps the user's own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::config::Environment;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum OtherAgent {
    Claude,
    Codex,
    Gemini,
    OpenCode,
    Pi,
}

impl OtherAgent {
    pub const ALL: [Self; 5] = [Self::Claude, Self::Codex, Self::Gemini, Self::OpenCode, Self::Pi];

    /// The agent's folder in a project.
    pub fn project_folder(self) -> &'static str {
        match self {
            Self::Claude => ".claude",
            Self::Codex => ".codex",
            Self::Gemini => ".gemini",
            Self::OpenCode => ".opencode",
            Self::Pi => ".pi",
        }
    }

    /// The agent's folder for the user whose home is `user`.
    pub(super) fn user_folder(self, user: &Path, environment: &Environment) -> PathBuf {
        let moved = |variable, default| moved(environment, variable, user.join(default));
        match self {
            Self::Claude => moved("CLAUDE_CONFIG_DIR", ".claude"),
            Self::Codex => moved("CODEX_HOME", ".codex"),
            Self::Gemini => moved("GEMINI_CLI_HOME", "").join(".gemini"),
            Self::OpenCode => moved("XDG_CONFIG_HOME", ".config").join("opencode"),
            Self::Pi => moved("PI_CODING_AGENT_DIR", ".pi/agent"),
        }
    }
}

/// A relative path would let the workspace pass its files off as the user's.
fn moved(environment: &Environment, variable: &str, default: PathBuf) -> PathBuf {
    environment.get(variable).map(PathBuf::from).filter(|it| it.is_absolute()).unwrap_or(default)
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct UserFolders {
    folders: BTreeMap<OtherAgent, PathBuf>,
    claude_state: Option<PathBuf>,
}

impl UserFolders {
    pub fn locate(environment: &Environment) -> Self {
        let Some(user) = std::env::home_dir() else { return Self::default() };
        let folders = OtherAgent::ALL.map(|agent| (agent, agent.user_folder(&user, environment)));
        let claude_state = Some(moved(environment, "CLAUDE_CONFIG_DIR", user).join(".claude.json"));
        Self { folders: folders.into(), claude_state }
    }

    pub fn of(&self, agent: OtherAgent) -> Option<&Path> {
        self.folders.get(&agent).map(PathBuf::as_path)
    }

    /// `.claude.json`, which has the servers that `claude mcp add` saved.
    pub fn claude_state(&self) -> Option<&Path> {
        self.claude_state.as_deref()
    }
}
