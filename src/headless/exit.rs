//! The exit codes. Scripts rely on them: change none.

use crate::protocol::{Layer, Status};

pub const FINISHED: u8 = 0;
const OTHER: u8 = 1;
const USAGE: u8 = 2;
const WORK_FAILS: u8 = 3;
const PROVIDER: u8 = 4;
const LIMIT: u8 = 5;
pub const INTERRUPTED: u8 = 130;

/// For a layer that was tried on its own, as `reins doctor` tries each.
pub fn of_broken(layer: Layer) -> u8 {
    match layer {
        Layer::Config => USAGE,
        Layer::Verification => WORK_FAILS,
        Layer::Auth | Layer::Protocol | Layer::Network | Layer::Quota => PROVIDER,
        Layer::Tool | Layer::Command | Layer::Sandbox | Layer::State => OTHER,
    }
}

/// For a failure outside any turn, where neither a check nor a provider has had its say.
pub fn of_abort(layer: Layer) -> u8 {
    if layer == Layer::Config { USAGE } else { OTHER }
}

/// `failed` is the layer of the turn's last error. By then the settings have been accepted, so a
/// fault in them, such as an unknown model, is one that the provider has found.
pub fn of_turn(status: Status, failed: Option<Layer>) -> u8 {
    match (status, failed) {
        (Status::Verified | Status::Unverified | Status::Planned, _) => FINISHED,
        (Status::Failed, _) => WORK_FAILS,
        (Status::Limit, _) => LIMIT,
        (Status::Interrupted, _) => INTERRUPTED,
        (Status::Error, Some(Layer::State | Layer::Command) | None) => OTHER,
        (Status::Error, Some(_)) => PROVIDER,
    }
}
