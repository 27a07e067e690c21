//! Settings that can name commands to run, or a server to send the key to, apply only once the user
//! has trusted their exact content: a project's own, and other agents' hooks and servers.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use super::other_agents::runnable::{self, Owner, Runnable};
use super::{
    Config, Home, SessionWorktree, file, project_file, read_regular, servers, write_atomically,
};
use crate::protocol::{IoContext, Problem};

const MAX_TRUST_STORE_BYTES: u64 = 100_000_000;

#[derive(Debug, Clone)]
pub enum SettingsFile {
    Project,
    Servers,
    Imported(Box<Runnable>),
}

impl SettingsFile {
    pub fn name(&self) -> &str {
        match self {
            Self::Project => ".reins/config.toml",
            Self::Servers => ".mcp.json",
            Self::Imported(file) => &file.name,
        }
    }

    /// Whether trust in the file holds for all projects.
    pub fn is_global(&self) -> bool {
        matches!(self, Self::Imported(file) if file.owner == Owner::User)
    }

    pub fn path(&self, workspace: &Path) -> PathBuf {
        match self {
            Self::Project | Self::Servers => workspace.join(self.name()),
            Self::Imported(file) => file.path.clone(),
        }
    }

    fn key(&self, workspace: &Path) -> String {
        match self {
            Self::Project => workspace.to_string_lossy().into_owned(),
            Self::Imported(file) if file.owner == Owner::UserHere => {
                format!("{} for {}", file.path.display(), workspace.display())
            }
            Self::Servers | Self::Imported(_) => {
                self.path(workspace).to_string_lossy().into_owned()
            }
        }
    }

    /// The key of this file's original, if `workspace` is in a session's worktree.
    fn origin_key(&self, home: &Home, workspace: &Path) -> Option<String> {
        let tree = SessionWorktree::around(home, workspace)?;
        let mut original = self.clone();
        if let Self::Imported(file) = &mut original {
            file.path = tree.in_origin(&file.path);
        }
        Some(original.key(&tree.in_origin(workspace)))
    }

    /// `None` also for the user's own settings, which ~/.reins holds if REINS_HOME is there.
    fn read(&self, home: &Home, workspace: &Path) -> Result<Option<String>, Problem> {
        if let Self::Imported(file) = self {
            return Ok(Some(file.text()));
        }
        let path = match self {
            Self::Project => project_file(home, workspace),
            Self::Servers | Self::Imported(_) => self.path(workspace),
        };
        Ok(file::read(&path)?.filter(|_| path != home.config_file()))
    }

    fn is_trusted_as(&self, home: &Home, workspace: &Path, text: &str) -> bool {
        // A damaged trust store trusts nothing.
        let all = trusted(home).unwrap_or_default();
        let mut keys = [self.key(workspace)].into_iter().chain(self.origin_key(home, workspace));
        keys.any(|key| all.get(&key).is_some_and(|known| known == text))
    }

    /// The file's text, if it exists and is trusted. `config` gets a warning if it is ignored.
    pub(super) fn trusted_text(
        &self,
        config: &mut Config,
        home: &Home,
        workspace: &Path,
    ) -> Option<String> {
        let name = self.name();
        let read = self.read(home, workspace).map_err(|Problem { message, hint, .. }| {
            config.warnings.push(format!("{name} is ignored: {message}. {hint}"))
        });
        let text = read.ok()??;
        if self.is_trusted_as(home, workspace, &text) {
            return Some(text);
        }
        config.imported.needs_trust = true;
        config.warnings.push(match self {
            Self::Imported(_) => format!(
                "{name} is not trusted, so its hooks and MCP servers are ignored, as is what it turns \
                 off. Read them, then run `reins trust{}`, or set `import = false`.",
                if self.is_global() { " --global" } else { "" }
            ),
            Self::Project | Self::Servers => {
                format!("{name} is not trusted, so it is ignored. Read it, then run `reins trust`.")
            }
        });
        None
    }

    /// Says which of the user's variables go to which server, if a project's file with `text` is trusted.
    pub fn variable_notes(&self, config: &Config, workspace: &Path, text: &str) -> Vec<String> {
        let path = self.path(workspace);
        let servers = match self {
            Self::Project => file::parse::<Config>(&path, text).ok().map(|it| it.mcp),
            Self::Servers => {
                servers::parse_mcp_json(workspace, &path, text).ok().map(|it| it.servers)
            }
            Self::Imported(file) => {
                (file.owner == Owner::Project).then(|| file.convert(workspace).servers)
            }
        };
        let (servers, keys) = (servers.into_iter().flatten(), config.withheld_from_projects());
        servers.flat_map(|(name, server)| server.variable_notes(&name, &keys)).collect()
    }

    /// Trusts the file for as long as its content is `text`.
    pub fn accept(&self, home: &Home, workspace: &Path, text: &str) -> Result<(), Problem> {
        // Refuse to trust a file that does not parse.
        match self {
            Self::Project => drop(file::parse::<Config>(&self.path(workspace), text)?),
            Self::Servers => drop(servers::parse_mcp_json(workspace, &self.path(workspace), text)?),
            Self::Imported(_) => {}
        }
        let path = home.trust_file();
        let mut all = trusted(home).doing("read", &path)?;
        // A worktree's own version of a file must not take the trust from the user's.
        let shared = self.origin_key(home, workspace).filter(|_| matches!(self, Self::Project));
        all.insert(shared.unwrap_or_else(|| self.key(workspace)), text.to_owned());
        write_atomically(&path, serde_json::json!(all).to_string().as_bytes()).doing("write", &path)
    }
}

fn trusted(home: &Home) -> io::Result<BTreeMap<String, String>> {
    match read_regular(&home.trust_file(), MAX_TRUST_STORE_BYTES) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(BTreeMap::new()),
        Ok(bytes) if bytes.trim_ascii().is_empty() => Ok(BTreeMap::new()),
        read => serde_json::from_slice(&read?)
            .map_err(|error| io::Error::new(io::ErrorKind::InvalidData, error)),
    }
}

/// The files that need trust, each with its text. Other agents' are among them if Reins `imports`.
pub fn present(
    home: &Home,
    workspace: &Path,
    imports: bool,
) -> Result<Vec<(SettingsFile, String)>, Problem> {
    let read = |file: SettingsFile| Ok(file.read(home, workspace)?.map(|text| (file, text)));
    let imported = imports.then(|| runnable::find(home, workspace).files).into_iter().flatten();
    [SettingsFile::Project, SettingsFile::Servers]
        .into_iter()
        .chain(imported.map(|file| SettingsFile::Imported(file.into())))
        .filter_map(|it| read(it).transpose())
        .collect()
}

/// The files whose current text is not trusted.
pub fn pending(
    home: &Home,
    workspace: &Path,
    imports: bool,
) -> Result<Vec<(SettingsFile, String)>, Problem> {
    let mut files = present(home, workspace, imports)?;
    files.retain(|(file, text)| !file.is_trusted_as(home, workspace, text));
    Ok(files)
}

/// Fails if the project's settings are untrusted. Adding to them would trust the rest too.
pub fn require(home: &Home, workspace: &Path) -> Result<(), Problem> {
    trusted(home).doing("read", &home.trust_file())?;
    let file = SettingsFile::Project;
    match file.read(home, workspace)? {
        Some(text) if !file.is_trusted_as(home, workspace, &text) => Err(Problem::config(
            ".reins/config.toml is not trusted, so nothing was added to it",
            "Read it, then run `reins trust`.",
        )),
        Some(_) | None => Ok(()),
    }
}
