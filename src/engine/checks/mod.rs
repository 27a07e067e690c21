//! Runs checks, and finds out by experiment what their result is worth. Nothing here asks a model,
//! and no experiment touches the user's files.

mod broken;
mod can_fail;
mod canary;
mod checked;
mod doubt;
mod examine;
mod expectations;
mod failures;
mod judges;
mod noise;
mod old_tests;
mod originals;
mod run;
mod sources;
mod subject;
mod trials;
mod work;

pub use checked::{CheckRun, Checked};
pub use doubt::Doubt;
pub use examine::examine;
pub use noise::without_noise;
pub use run::{CheckRunner, has_effects};
pub use sources::Sources;
pub use trials::Trials;
pub use work::may_change;
