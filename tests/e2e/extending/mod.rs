//! What users bring with them.

mod along;
pub mod elicitation;
mod fetch;
mod hooks;
mod hooks_of_others;
mod library;
mod login;
mod mcp;
mod mcp_boundary;
mod mcp_offers;
mod memory;
mod side;
