//! Chat Completions, as the many servers that imitate it really speak it.

mod decode;
mod encode;
#[cfg(test)]
mod tests;
mod think;

pub use decode::Decoder;
pub use encode::{envelope, items};
