//! Pure folds over the journal. Resuming runs the same folds as watching, so the two cannot differ.

mod active_plan;
mod agent;
mod decisions;
mod history;
mod lesson;
mod named_checks;
mod pinned;
mod published;
mod restore_points;
mod session;
mod tasks;
pub mod tokens;
mod user_words;

pub use agent::{AgentState, CLEARED, QueuedMessage};
pub use decisions::DecidedChange;
pub use history::{Content, Step};
pub use lesson::lesson_of_abandoned_branch;
pub use restore_points::{Destination, RestorePoints, Spared};
pub use session::State;
pub use tasks::{TaskStatus, TaskTable};
