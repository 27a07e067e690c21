//! The structural diff, `reins diff`, and the Changes view.

mod catalogue;
mod command;
mod commits;
pub mod review;
