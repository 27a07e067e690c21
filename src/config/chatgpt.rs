//! The ChatGPT accounts that the user has signed in to, each in a file that no agent can read.

use std::fs::{self, File};
use std::io;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{Config, Home, file, normalize_base_url, write_atomically};
use crate::policy::Masks;
use crate::protocol::{CHATGPT, IoContext, Layer, Problem, vendor_of};

pub const BASE_URL: &str = "https://api.openai.com/v1";
const DEFAULT_ACCOUNT: &str = "default";
const MAX_NAME_BYTES: usize = 40;

/// Where one account is kept, and the server that its tokens are for.
#[derive(Clone, Serialize, Deserialize)]
pub struct AccountFile {
    /// `chatgpt`, or `chatgpt:NAME`.
    pub provider: String,
    pub base_url: Url,
    pub path: PathBuf,
}

/// OpenAI registers a client for each account. The client outlasts a sign-out.
#[derive(Clone, Serialize, Deserialize)]
pub struct Account {
    pub base_url: Url,
    pub client_id: String,
    /// `None` until a sign-in has been completed.
    pub subject: Option<String>,
    pub email: Option<String>,
    /// True once the user has been told that Reins uses their plan.
    pub is_welcomed: bool,
    pub tokens: Option<Tokens>,
}

/// Not `Debug`, so that no token can reach a log by accident.
#[derive(Clone, Serialize, Deserialize)]
pub struct Tokens {
    pub access_token: String,
    pub refresh_token: Option<String>,
    pub expires_at: Timestamp,
    pub scopes: Vec<String>,
}

impl Tokens {
    pub fn mask_in(&self, masks: &Masks) {
        let tokens = self.refresh_token.iter().chain([&self.access_token]);
        // A token that is too long for a mask is still useless without its signature.
        let parts = tokens.flat_map(|token| [token, token.rsplit('.').next().unwrap_or_default()]);
        masks.learn(parts.map(|part| ("ChatGPT token", part)));
    }
}

impl AccountFile {
    /// The file of the account that `provider` names, whether or not it exists. `None` if the name
    /// is not ChatGPT's.
    pub fn of(provider: &str, config: &Config, home: &Home) -> Result<Option<Self>, Problem> {
        if vendor_of(provider) != CHATGPT {
            return Ok(None);
        }
        let name = provider.split_once(':').map_or(DEFAULT_ACCOUNT, |(_, name)| name);
        let is_plain = name.bytes().all(|c| c.is_ascii_alphanumeric() || b"-_".contains(&c));
        if !is_plain || !(1..=MAX_NAME_BYTES).contains(&name.len()) {
            let hint = format!(
                "Use up to {MAX_NAME_BYTES} ASCII letters, digits, - and _, as in chatgpt:work."
            );
            return Err(Problem::config(format!("{name:?} cannot name an account"), hint));
        }
        let configured = config.providers.get(provider).and_then(|entry| entry.base_url.as_deref());
        Ok(Some(Self {
            provider: provider.to_owned(),
            base_url: normalize_base_url(configured.unwrap_or(BASE_URL))?,
            path: folder(home).join(format!("{name}.json")),
        }))
    }

    /// An account of another server counts as none, so no setting can send its tokens elsewhere.
    pub fn read(&self) -> Result<Option<Account>, Problem> {
        Ok(self.read_of_any_server()?.filter(|account| account.base_url == self.base_url))
    }

    /// For a sign-out, which sends the tokens only to the account's own server.
    pub fn read_of_any_server(&self) -> Result<Option<Account>, Problem> {
        let Some(text) = file::read(&self.path)? else { return Ok(None) };
        // Serde's own message could quote a token.
        let account: Account = serde_json::from_str(&text).map_err(|_| {
            let message = format!("{} has a damaged login: {}", self.provider, self.path.display());
            let hint = format!("Run `reins logout {} --forget`, and sign in again.", self.provider);
            Problem::new(Layer::Auth, message, hint)
        })?;
        Ok(Some(account))
    }

    /// Flushes the file to disk, since the refresh token that it replaces is spent.
    pub fn write(&self, account: &Account) -> Result<(), Problem> {
        let write = || -> io::Result<()> {
            write_atomically(&self.path, &serde_json::to_vec_pretty(account)?)?;
            self.path.ancestors().take(2).try_for_each(|path| File::open(path)?.sync_all())
        };
        write().doing("write", &self.path)
    }
}

fn folder(home: &Home) -> PathBuf {
    home.logins().join(CHATGPT)
}

/// The provider's name and the tokens of each account that is signed in.
pub fn signed_in(home: &Home) -> Vec<(String, Tokens)> {
    let read = |path: PathBuf| {
        let provider = match path.file_name()?.to_str()?.strip_suffix(".json")? {
            DEFAULT_ACCOUNT => CHATGPT.to_owned(),
            name => format!("{CHATGPT}:{name}"),
        };
        let account: Account = serde_json::from_str(&file::read(&path).ok()??).ok()?;
        Some((provider, account.tokens?))
    };
    let entries = fs::read_dir(folder(home)).into_iter().flatten().flatten();
    let mut accounts: Vec<_> = entries.filter_map(|entry| read(entry.path())).collect();
    accounts.sort_by(|a, b| a.0.cmp(&b.0));
    accounts
}
