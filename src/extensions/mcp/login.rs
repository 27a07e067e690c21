//! Signs in to a server with OAuth, and keeps the tokens where no agent can read them.

use std::fs;
use std::io;
use std::path::PathBuf;

use async_trait::async_trait;
use rmcp::transport::auth::{
    AuthError, AuthorizationManager, AuthorizationRequest, AuthorizationSession,
    CredentialRefreshGuard, CredentialStore, StoredCredentials,
};

use super::root_cause;
use crate::config::{FileLock, Home, write_atomically};
use crate::workspace::Store;

/// Tokens are stored by server URL, so a change of settings cannot send them elsewhere.
struct TokenStore(PathBuf);

impl TokenStore {
    fn of(home: &Home, url: &str) -> Self {
        Self(home.logins().join(Store::id_of(url.as_bytes()).0).with_extension("json"))
    }
}

fn store_error(error: impl ToString) -> AuthError {
    AuthError::CredentialStoreError(error.to_string())
}

#[async_trait]
impl CredentialStore for TokenStore {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(fs::read(&self.0).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok()))
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        write_atomically(&self.0, &serde_json::to_vec(&credentials).map_err(store_error)?)
            .map_err(store_error)
    }

    async fn clear(&self) -> Result<(), AuthError> {
        remove(self).map(drop).map_err(store_error)
    }

    /// Locks, since a refresh token is often valid only once and several sessions share it.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let lock = FileLock::beside(&self.0).await.map_err(store_error)?;
        Ok(Some(CredentialRefreshGuard::new(lock)))
    }
}

fn remove(tokens: &TokenStore) -> io::Result<bool> {
    match fs::remove_file(&tokens.0) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        removed => removed.map(|()| true),
    }
}

/// Removes the saved login. Returns whether there was one.
pub fn forget(home: &Home, url: &str) -> io::Result<bool> {
    remove(&TokenStore::of(home, url))
}

async fn manager(home: &Home, url: &str) -> Result<AuthorizationManager, AuthError> {
    let mut manager = AuthorizationManager::new(url).await?;
    manager.set_credential_store(TokenStore::of(home, url));
    Ok(manager)
}

/// `None` if the user has not signed in to this server.
pub(super) async fn restore(
    home: &Home,
    url: &str,
) -> Result<Option<AuthorizationManager>, String> {
    if !TokenStore::of(home, url).0.exists() {
        return Ok(None);
    }
    let restored = async {
        let mut manager = manager(home, url).await?;
        Ok::<_, AuthError>(manager.initialize_from_store().await?.then_some(manager))
    };
    restored.await.map_err(|error| format!("its login cannot be used: {}", root_cause(&error)))
}

pub struct Login(AuthorizationSession);

impl Login {
    pub async fn begin(
        home: &Home,
        url: &str,
        client_id: Option<&str>,
        redirect: &str,
    ) -> Result<Self, String> {
        let begun = async {
            let mut manager = manager(home, url).await?;
            manager.set_metadata(manager.resolve_metadata().await?.metadata);
            let mut request = AuthorizationRequest::new(redirect).with_client_name("Reins");
            if let Some(id) = client_id {
                request = request.with_preregistered_client(id);
            }
            AuthorizationSession::new(manager, request).await.map_err(|(_, error)| error)
        };
        begun.await.map(Self).map_err(|error| error.to_string())
    }

    pub fn page(&self) -> &str {
        self.0.get_authorization_url()
    }

    pub async fn finish(&self, redirect: &str) -> Result<(), String> {
        self.0.handle_callback_url(redirect).await.map(drop).map_err(|error| error.to_string())
    }
}
