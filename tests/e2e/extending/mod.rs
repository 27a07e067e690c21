//! What users bring with them.

mod fetch;
mod hooks;
mod library;
mod login;
mod mcp;
mod side;
