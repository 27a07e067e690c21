//! Uses a saved login, and ends it. Each request reads the file, so that a session follows
//! another process's refresh, sign-in or sign-out.

use std::time::Duration;

use jiff::Timestamp;

use super::auth_server::AuthServer;
use super::refresh;
use super::saved::{allows_plan, lock, plan_not_allowed, signed_out};
use crate::clock;
use crate::config::chatgpt::{Account, AccountFile, Tokens};
use crate::policy::Masks;
use crate::protocol::{IoContext, Layer, Problem};

/// An access token is replaced this long before it expires.
const REFRESH_MARGIN: Duration = Duration::from_secs(3 * 60);
const REVOKE_PAUSES: [Duration; 2] = [Duration::from_millis(500), Duration::from_secs(2)];

pub struct Login {
    pub file: AccountFile,
    pub masks: Masks,
}

impl Login {
    /// `refused` is a token that the server has just called invalid.
    pub async fn access_token(&self, refused: Option<&str>) -> Result<String, Problem> {
        let Tokens { access_token, expires_at, .. } = self.tokens()?;
        let is_refused = refused == Some(&access_token);
        let is_usable_for =
            |time: Duration| !is_refused && clock::between(Timestamp::now(), expires_at) > time;
        if is_usable_for(REFRESH_MARGIN) {
            return Ok(access_token);
        }
        match refresh::in_helper(&self.file, &access_token).await {
            Ok(()) => Ok(self.tokens()?.access_token),
            Err(problem) if problem.layer != Layer::Auth && is_usable_for(Duration::ZERO) => {
                Ok(access_token)
            }
            Err(problem) => {
                Err(Problem { message: self.masks.current().text(&problem.message), ..problem })
            }
        }
    }

    fn tokens(&self) -> Result<Tokens, Problem> {
        let tokens = self.file.read()?.and_then(|account| account.tokens);
        let tokens = tokens.ok_or_else(|| signed_out(&self.file, ""))?;
        tokens.mask_in(&self.masks);
        if allows_plan(&tokens) { Ok(tokens) } else { Err(plan_not_allowed(&self.file)) }
    }
}

pub enum SignOut {
    WasSignedOut,
    Revoked,
    /// The tokens are gone from this machine, but OpenAI may still honour them.
    Unconfirmed(String),
}

/// Revokes and removes the tokens. With `forgets`, the account's client goes too.
pub async fn sign_out(file: &AccountFile, forgets: bool) -> Result<SignOut, Problem> {
    if !file.path.exists() {
        return Ok(SignOut::WasSignedOut);
    }
    let _lock = lock(file).await?;
    let outcome = match file.read_of_any_server() {
        Ok(Some(account @ Account { tokens: Some(_), .. })) => {
            let outcome = revoke(&account).await;
            file.write(&Account { tokens: None, ..account })?;
            outcome.map_or_else(SignOut::Unconfirmed, |()| SignOut::Revoked)
        }
        Ok(_) => SignOut::WasSignedOut,
        Err(_) if forgets => SignOut::Unconfirmed("the saved login was damaged".to_owned()),
        Err(problem) => return Err(problem),
    };
    if forgets {
        std::fs::remove_file(&file.path).doing("remove", &file.path)?;
    }
    Ok(outcome)
}

async fn revoke(account: &Account) -> Result<(), String> {
    let token = account.tokens.as_ref().and_then(|tokens| tokens.refresh_token.as_deref());
    let Some(token) = token else { return Ok(()) };
    let server = AuthServer::of(&account.base_url).map_err(|error| error.to_string())?;
    let mut pauses = REVOKE_PAUSES.into_iter();
    loop {
        let Err(error) = server.revoke(&account.client_id, token).await else { return Ok(()) };
        let Some(pause) = pauses.next().filter(|_| error.is_transient) else {
            return Err(error.to_string().replace(token, "[token]"));
        };
        clock::sleep_until(clock::after(clock::now(), pause)).await;
    }
}
