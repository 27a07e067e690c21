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
        if fault.status == Some(402) {
            // The credit may still cover a shorter reply.
            return if adapt(&fault) { Ok(()) } else { Err(fault) };
        }
        if fault.cause == Some(FaultCause::Refusal) || fault.problem.layer == Layer::Quota {
            return Err(fault);
        }
        let may_switch = !endpoint.is_wire_settled && self.second.is_none();
        let asks_for_responses =
            endpoint.wire == Wire::Chat && fault.what_happened().contains("/responses");
        // If the first wire was the right one, its fault is the one that matters.
        let is_wrong_wire = asks_for_responses || lacks_route(&fault) && !is_about_model(&fault);
        if let Some(first) = self.first_fault.take_if(|it| is_wrong_wire && !lacks_route(it)) {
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
            // If neither wire takes the request, the first may take it without its images.
            let blames_images = |first: &mut Fault| first.cause == Some(FaultCause::Images);
            let first = self.first_fault.take_if(|it| blames_images(it) && may_blame_wire(&fault));
            return Err(first.unwrap_or(fault));
        });
        self.first_fault = Some(fault);
        Ok(())
    }
}

fn lacks_route(fault: &Fault) -> bool {
    matches!(fault.status, Some(404 | 405 | 501))
}

/// A route that exists answers 404 too, for a model that it lacks.
fn is_about_model(fault: &Fault) -> bool {
    fault.cause.is_some() || fault.what_happened().to_lowercase().contains("model")
}

fn may_blame_wire(fault: &Fault) -> bool {
    let is_refused = match fault.status {
        // Each wire has its own header for the key.
        Some(status) => matches!(status, 400 | 401 | 403 | 415 | 422),
        // Some gateways answer an unknown route with a web page.
        None => fault.problem.layer == Layer::Protocol,
    };
    // Images are only suspected, of any bad request that has some.
    lacks_route(fault) || is_refused && matches!(fault.cause, None | Some(FaultCause::Images))
}
