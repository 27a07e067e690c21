//! Anthropic's Messages: signed thinking, and cache markers.

mod decode;
mod encode;

pub use decode::{read, read_usage};
pub use encode::{envelope, items, mark_for_cache};

pub const VERSION: &str = "2023-06-01";
