//! Anthropic's Messages: signed thinking, and cache markers.

mod decode;
mod encode;

pub use decode::read;
pub use encode::encode;

pub const VERSION: &str = "2023-06-01";
