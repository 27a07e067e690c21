//! Which model gets a task, and what a plan is expected to take.

mod choices;
mod estimates;
mod outages;

use crate::support::*;

const MODELS: &str = r#"
models."test/small" = { prices = { input = 0.25, cached = 0.025, output = 2.0 }, context = 200000 }
models."test/mid" = { prices = { input = 1.25, cached = 0.125, output = 10.0 }, context = 200000 }
models."test/large" = { prices = { input = 5.0, cached = 0.5, output = 25.0 }, context = 200000, efforts = ["low", "medium", "high"] }
"#;

/// Three models on the one server. The configured `model` is none of them.
pub fn routed(settings: &str) -> Project {
    let project = Project::new();
    let list = "routing.models = ['test/small', 'test/mid', 'test/large']";
    project.configure(&format!("{list}{MODELS}{settings}"));
    project
}

/// The model that each request went to.
pub fn asked(requests: &[Request]) -> String {
    let names = requests.iter().map(|request| request.body["model"].as_str().unwrap());
    names.collect::<Vec<_>>().join(" ")
}

/// The first choice for this agent.
fn route(run: &Run, agent: &str) -> Value {
    run.events("route").into_iter().find(|route| route["agent"] == agent).unwrap()
}
