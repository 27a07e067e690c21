//! What users bring with them.

pub mod elicitation;
mod fetch;
mod hooks;
mod library;
mod login;
mod mcp;
mod mcp_offers;
mod side;
