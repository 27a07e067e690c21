//! Finds the wire of a server that nobody has set one for. The model's best wire is tried first,
//! then one other. The address and the key stay the same.

use std::sync::Arc;

use super::{Fault, FaultCause};
use crate::config::{Endpoint, Model, Wire};
use crate::protocol::Layer;

/// The wires that one request has tried.
#[derive(Default)]
pub struct WireChoice {
    second: Option<Wire>,
    /// Why the first wire failed.
    first_fault: Option<Fault>,
}

impl WireChoice {
    /// The model, on the wire to try now.
    pub fn apply(&self, mut model: Arc<Model>) -> Arc<Model> {
        if let Some(wire) = self.second {
            Arc::make_mut(&mut model).endpoint.wire = wire;
        }
        model
    }

    /// Returns the fault to report, unless another try would differ. `adapt` says whether it would
    /// on the same wire.
    pub fn recover(
        &mut self,
        fault: Fault,
        endpoint: &Endpoint,
        adapt: impl FnOnce(&Fault) -> bool,
    ) -> Result<(), Fault> {
        if fault.cause == Some(FaultCause::Refusal) || fault.problem.layer == Layer::Quota {
            return Err(fault);
        }
        let may_switch = !endpoint.is_wire_settled && self.second.is_none();
        let asks_for_responses =
            endpoint.wire == Wire::Chat && fault.what_happened().contains("/responses");
        // The first wire was the right one, so its fault is the one that matters.
        if let Some(first) = self.first_fault.take_if(|it| asks_for_responses && !lacks_route(it)) {
            return Err(first);
        }
        self.second = Some(if may_switch && asks_for_responses {
            // An Azure deployment's name need not say which model it is.
            Wire::Responses
        } else if adapt(&fault) {
            return Ok(());
        } else if may_switch && endpoint.wire != Wire::Chat && may_blame_wire(&fault) {
            Wire::Chat
        } else {
            return Err(fault);
        });
        self.first_fault = Some(fault);
        Ok(())
    }
}

fn lacks_route(fault: &Fault) -> bool {
    matches!(fault.status, Some(404 | 405 | 501))
}

fn may_blame_wire(fault: &Fault) -> bool {
    let is_refused = match fault.status {
        // Each wire has its own header for the key.
        Some(status) => matches!(status, 400 | 401 | 403 | 415 | 422),
        // Some gateways answer an unknown route with a web page.
        None => fault.problem.layer == Layer::Protocol,
    };
    lacks_route(fault) || is_refused && fault.cause.is_none()
}
