//! What the agents of one session share, as separate services, and one agent's handles on them.
//!
//! | Service | One agent's handle | Holds |
//! |---|---|---|
//! | [`Log`] | [`AgentLog`] | The journal, its folds, and the bus of events |
//! | [`Prompts`], [`Permissions`] | [`Approver`] | Questions for the user; the policy |
//! | [`ModelPool`] | `ModelClient`, a layer up | The models, their cooldowns and the budget |
//! | [`UserDir`], [`Worktrees`] | [`Workdir`], [`Tracker`] | Folders, and what changed in them |
//! | [`Nodes`] | [`Tenancy`] | Jobs on other machines |
//! | [`Running`] | [`Executor`] | Busy agents and their commands |

mod alerts;
mod approver;
pub mod branch_name;
mod budget;
mod bus;
mod by_products;
mod change_list;
mod command_approver;
mod commit;
mod cooldowns;
mod executor;
pub mod git;
pub mod grants;
mod head_changes;
pub mod hooks;
pub mod leftovers;
mod log;
mod merge_target;
mod models;
mod neighbours;
mod nodes;
pub mod notes;
mod outbox;
mod paid_fallback;
mod permissions;
mod presence;
mod prompts;
mod remotes;
mod request_queue;
mod restore;
mod running;
mod scratch;
pub mod session_worktree;
mod streams;
mod tracker;
mod unreported;
mod user_dir;
mod user_git;
mod workdir;
mod worktrees;

pub use alerts::Alerts;
pub use approver::{Approver, Consent};
pub use bus::ClientId;
pub use change_list::{ChangeList, Item};
pub use command_approver::CommandApprover;
pub use commit::PreparedCommit;
pub use cooldowns::{Cooldown, CooldownCause, Cooldowns};
pub use executor::{CHECK_TIMEOUT, Executor, cannot_start};
pub use log::{AgentLog, Log};
pub use merge_target::MergeTarget;
pub use models::{ModelChoice, ModelPool};
pub use neighbours::Neighbours;
pub use nodes::{Nodes, Tenancy};
pub use permissions::Permissions;
pub use presence::Away;
pub use prompts::Prompts;
pub use remotes::Remotes;
pub use restore::{Restored, restore_work, secure_work};
pub use running::Running;
pub use scratch::{Scratch, Trial};
pub use tracker::{Mark, Tracker};
pub use unreported::Baseline;
pub use user_dir::UserDir;
pub use user_git::UserGit;
pub use workdir::Workdir;
pub use worktrees::{Worktrees, no_snapshot, no_worktree, run_setup};
