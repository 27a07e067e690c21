//! The judges of a worker's work. Each is a [`Gate`](super::task::Gate), and `jobs/roles.rs` says which
//! judge which kind of agent, and in what order. What the worker says counts for nothing here.

mod all_of;
mod check_list;
mod checks;
mod doubt;
mod experiments;
mod lint;
mod merge;
mod mode;
mod no_work;
mod rebase;
mod review;
mod scope;
mod stop_hook;
mod subject;
pub mod verdict;

pub use all_of::AllOf;
pub use check_list::{CheckList, users_checks};
pub use checks::{TaskChecks, TurnChecks};
pub use doubt::doubtful_verdict;
pub use experiments::Experiments;
pub use lint::Lint;
pub use merge::Merge;
pub use mode::{NoChecksInPlanMode, ReadOnly, WaitForWorkingMode};
pub use no_work::{NoWork, NoWorkInTurn};
pub use review::{Opinion, Review, Reviewer, readable_diffs, review_brief};
pub use scope::{Scope, changed_in_worktree, classify_changes};
pub use stop_hook::StopHook;
pub use verdict::verify_user_dir;
