//! The exit codes. Scripts rely on them: change none.

use crate::protocol::{Layer, ProveStop, Status, TurnEnd};

pub const FINISHED: u8 = 0;
const OTHER: u8 = 1;
const USAGE: u8 = 2;
const WORK_FAILED: u8 = 3;
const PROVIDER: u8 = 4;
const LIMIT: u8 = 5;
const NOT_ESTABLISHED: u8 = 6;
pub const INTERRUPTED: u8 = 130;

/// The code for a layer that fails when `reins doctor` tests it alone.
pub fn of_failed_layer(layer: Layer) -> u8 {
    match layer {
        Layer::Config => USAGE,
        Layer::Verification => WORK_FAILED,
        Layer::Auth | Layer::Protocol | Layer::Network | Layer::Quota => PROVIDER,
        Layer::Tool | Layer::Command | Layer::Sandbox | Layer::State => OTHER,
    }
}

pub fn of_prove(stop: &ProveStop) -> u8 {
    match stop {
        ProveStop::CheckFails { .. } => WORK_FAILED,
        ProveStop::OutOfTime => LIMIT,
    }
}

/// The code for a failure outside any turn, before any check or provider is involved.
pub fn of_abort(layer: Layer) -> u8 {
    if layer == Layer::Config { USAGE } else { OTHER }
}

/// `error_layer` is the layer of the turn's last error. Settings are validated before a turn, so a
/// configuration error within one, such as an unknown model, counts as the provider's.
pub fn of_turn(end: &TurnEnd, error_layer: Option<Layer>) -> u8 {
    match (end.status, error_layer) {
        (Status::Blocked, _) => NOT_ESTABLISHED,
        (Status::Unverified, _) if end.is_unproven() => NOT_ESTABLISHED,
        (Status::Verified | Status::Unchanged | Status::Unverified | Status::Planned, _) => {
            FINISHED
        }
        (Status::Failed, _) => WORK_FAILED,
        (Status::Limit, _) => LIMIT,
        (Status::Interrupted, _) => INTERRUPTED,
        (Status::Error, Some(Layer::State | Layer::Command) | None) => OTHER,
        (Status::Error, Some(_)) => PROVIDER,
    }
}
