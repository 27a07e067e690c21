//! Sign in with ChatGPT, as OpenAI documents it for open-source tools at
//! <https://developers.openai.com/siwc>. The requests themselves go over the Responses wire.

mod auth_server;
mod errors;
mod login;
pub mod refresh;
mod saved;
mod sign_in;

pub use errors::explain;
pub use login::{Login, SignOut, sign_out};
pub use sign_in::{CALLBACK_PATH, SignIn};

/// Where the user sees what is left of their plan, and sets how much of it Reins may use.
pub const USAGE_PAGE: &str = "https://chatgpt.com/settings/usage";

/// Without this scope, a sign-in proves only who the user is.
const PLAN_SCOPE: &str = "chatgpt.tokens.use.direct";
