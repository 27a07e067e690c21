//! Functions over stored versions of files: compare, merge, add up and write them. All of them block.

pub mod checkout;
pub mod compare;
mod git;
pub mod kept;
pub mod line_endings;
pub mod merge;
mod net;
pub mod renames;
pub mod snapshots;
mod units;

pub use git::dropped_commits;
pub use net::{NetChanges, OthersEdits};
pub use units::Units;
