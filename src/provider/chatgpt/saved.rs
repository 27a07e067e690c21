//! What the saved tokens allow, and the lock under which they change.

use std::time::Duration;

use super::PLAN_SCOPE;
use super::auth_server::REQUEST_TIMEOUT;
use crate::config::FileLock;
use crate::config::chatgpt::{AccountFile, Tokens};
use crate::protocol::{IoContext, Layer, Problem, ProblemKind};

/// Longer than one refresh can hold the lock.
const LOCK_TIMEOUT: Duration = REQUEST_TIMEOUT.saturating_add(Duration::from_secs(15));

/// Keeps every other process from changing the account.
pub async fn lock(file: &AccountFile) -> Result<FileLock, Problem> {
    let locked = tokio::time::timeout(LOCK_TIMEOUT, FileLock::beside(&file.path)).await;
    let message = format!("{} has its login held by another process", file.provider);
    let busy = |_| Problem::new(Layer::Network, message, "Try again in a moment.");
    locked.map_err(busy)?.doing("lock", &file.path)
}

pub fn allows_plan(tokens: &Tokens) -> bool {
    tokens.scopes.iter().any(|scope| scope == PLAN_SCOPE)
}

pub fn plan_not_allowed(file: &AccountFile) -> Problem {
    let provider = &file.provider;
    let message = format!("{provider} is signed in, but Reins may not use your ChatGPT plan");
    let hint = format!("Run `reins login {provider}` and allow it, or give `reins setup` a key.");
    Problem::new(Layer::Auth, message, hint).of_kind(ProblemKind::NoLogin)
}

/// `why` is empty, or a further clause.
pub fn signed_out(file: &AccountFile, why: &str) -> Problem {
    let provider = &file.provider;
    let hint = format!("Run `reins login {provider}`. The session can then go on.");
    Problem::new(Layer::Auth, format!("{provider} is signed out{why}"), hint)
        .of_kind(ProblemKind::NoLogin)
}
