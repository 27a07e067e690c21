//! OpenAI's Responses, without state on the server: reasoning travels in the request, encrypted.

mod decode;
mod encode;
mod patch;

pub use decode::{read, read_usage};
pub use encode::{envelope, items};
