//! Chat Completions: a pure encoder and an incremental decoder.

mod decode;
mod encode;
mod think;

pub use decode::{Broken, Decoder};
pub use encode::encode;

pub const ROUTE: &str = "chat/completions";
