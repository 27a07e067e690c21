//! A folder on this machine with its sandbox, and the [operations](Operation) that work there.
//!
//! Nothing here decides, asks or journals. So the same code serves the user's machine and a node.

mod checkouts;
pub mod commands;
pub mod excerpt;
pub mod files;
pub mod jobs;
mod local;
mod operation;

pub use checkouts::{Checkouts, NewCheckout};
pub use local::{CommandOutput, Folder, FolderInfo, HomePaths, Rights};
pub use operation::{Caller, Operation};
