//! What users bring with them: MCP servers, skills, commands and agents of their own.
//!
//! None of it decides what may run. The engine takes each call through the same policy as its own.

mod library;
pub mod mcp;

pub use library::{Kind, Library, Profile, Text};
