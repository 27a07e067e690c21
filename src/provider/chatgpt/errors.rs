//! What the errors of a ChatGPT plan mean. OpenAI's codes decide, since an error inside a stream
//! has no status.

use serde_json::Value;

use super::USAGE_PAGE;
use crate::protocol::{Layer, Problem};
use crate::provider::{Fault, FaultCause};

/// Corrects the `fault` that the response's `body` would be with an API key.
pub fn explain(fault: Fault, body: &str, provider: &str) -> Fault {
    let json: Value = serde_json::from_str(body).unwrap_or_default();
    let code = json.get("error").unwrap_or(&json)["code"].as_str().unwrap_or_default();
    let (status, layer, hint) = match code {
        "subscription_sharing_usage_limit_exceeded" => {
            let hint = format!(
                "Manage usage at {USAGE_PAGE}. The limit may be your ChatGPT plan's, or one that you have set for Reins."
            );
            let problem = Problem { layer: Layer::Quota, hint, ..coded(fault.problem, code) };
            // OpenAI tells no time of reset, and says not to infer one.
            return Fault { cause: Some(FaultCause::QuotaUsedUp(None)), ..problem.into() };
        }
        "subscription_sharing_user_not_eligible" => {
            let hint = "OpenAI does not let this account or workspace use its ChatGPT plan in other tools. Choose another account, or give `reins setup` a key.";
            (403, Layer::Auth, hint.to_owned())
        }
        "subscription_sharing_route_not_supported"
        | "chatpass_v2_scope_not_authorized"
        | "chatpass_v2_invalid_authorization_context" => {
            (403, Layer::Auth, format!("Check what Reins is allowed at {USAGE_PAGE}."))
        }
        "subscription_sharing_unsupported_capability" => {
            let hint =
                "A ChatGPT plan does not cover this. Choose another model with /model or -m.";
            (400, Layer::Protocol, hint.to_owned())
        }
        "subscription_sharing_invalid_user" => (401, Layer::Auth, auth_hint(provider)),
        _ if fault.problem.layer == Layer::Auth => {
            return Fault {
                problem: Problem { hint: auth_hint(provider), ..fault.problem },
                ..fault
            };
        }
        _ => return fault,
    };
    let problem = Problem { layer, hint, ..coded(fault.problem, code) };
    Fault { status: Some(status), ..problem.into() }
}

/// OpenAI's support asks for the code.
fn coded(problem: Problem, code: &str) -> Problem {
    let is_named = problem.message.contains(code);
    if is_named {
        problem
    } else {
        Problem { message: format!("{} [{code}]", problem.message), ..problem }
    }
}

fn auth_hint(provider: &str) -> String {
    format!(
        "Check that this account may use its plan here, at {USAGE_PAGE}, or run `reins login {provider}`."
    )
}
