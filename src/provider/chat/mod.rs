//! Chat Completions, as OpenAI and the many compatible servers speak it.

mod decode;
mod dialect;
mod encode;
#[cfg(test)]
mod tests;
mod think;

pub use decode::{Decoder, read_usage};
pub use dialect::mark_for_cache;
pub use encode::{envelope, items};
