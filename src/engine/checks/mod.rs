//! Runs checks, and finds out by experiment what their result is worth. Nothing here asks a model,
//! and no experiment touches the user's files.

mod broken;
mod canary;
mod doubt;
mod examine;
mod expectations;
mod failures;
mod judges;
mod originals;
mod run;
mod trials;
mod work;

pub use doubt::Doubt;
pub use examine::examine;
pub use run::{CheckRun, CheckRunner, Checked};
pub use trials::Trials;
pub use work::may_change;
