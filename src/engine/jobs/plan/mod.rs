//! A plan before its work starts: its warnings, its estimate, and the user's answer.

mod blind_checks;
mod checks;
mod estimate;
pub mod files;
mod review;
mod warnings;

pub use estimate::{estimate, update_eta};
pub use review::{Answered, only_shown, review_models, review_users};
