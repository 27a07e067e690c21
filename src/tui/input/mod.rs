//! The user's side: keys, pastes and the text that they are typing.

pub mod composer;
pub mod dropped;
pub mod editor;
pub mod history;
pub mod keyboard;
mod motion;
pub mod vim;
