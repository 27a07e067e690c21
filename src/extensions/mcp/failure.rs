//! Says why a request to a server failed.

use std::error::Error;

use rmcp::service::ClientInitializeError;

use crate::text;

/// The error's innermost cause, which says what really happened.
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    let error = match error.downcast_ref() {
        Some(ClientInitializeError::TransportError { error, .. }) => {
            &*error.error as &(dyn Error + 'static)
        }
        _ => error,
    };
    let causes = std::iter::successors(Some(error), |error| (*error).source());
    text::fit_whole(&causes.last().unwrap_or(error).to_string(), 300)
}
