//! Keeps the user's unsent comments beside the journal. They are a draft, so not in it.

use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::config;
use crate::engine::jobs::Services;
use crate::plan::Amendments;
use crate::protocol::{Comment, MAX_PROMPT_BYTES, PlanDraft, Problem};

pub const ON_CHANGES: &str = "comments.json";
pub const ON_PLAN: &str = "plan-draft.json";

fn file(services: &Services, name: &str) -> PathBuf {
    services.setup.home.sessions().join(services.log.session_id()).join(name)
}

/// What a resumed session keeps under `name`, and a warning if that cannot be read.
pub fn load<T: DeserializeOwned + Default>(services: &Services, name: &str) -> (T, Option<String>) {
    let path = file(services, name);
    if !path.exists() {
        return Default::default();
    }
    let bytes = config::read_regular(&path, 4 * MAX_PROMPT_BYTES as u64);
    match bytes.and_then(|bytes| Ok(serde_json::from_slice(&bytes)?)) {
        Ok(comments) => (comments, None),
        Err(why) => {
            let warning =
                format!("The unsent comments in {} cannot be read: {why}.", path.display());
            (T::default(), Some(warning))
        }
    }
}

/// Replaces one client's `old` comments, and keeps those of the others.
pub fn save_on_changes(
    services: &Services,
    old: Vec<Comment>,
    new: Vec<Comment>,
) -> Result<(), Problem> {
    let own = services.log.masks().apply([old, new.clone()].concat()).unwrap_or_default();
    let (mut kept, _): (Vec<Comment>, _) = load(services, ON_CHANGES);
    kept.retain(|comment| !comment.is_among(&own));
    save(services, ON_CHANGES, [kept, new].concat())
}

/// Replaces one client's `old` amendments, and keeps the others' comments on the same plan.
pub fn save_on_plan(
    services: &Services,
    old: &Amendments,
    mut new: PlanDraft,
) -> Result<(), Problem> {
    let (kept, _): (Option<PlanDraft>, _) = load(services, ON_PLAN);
    let mut others =
        kept.filter(|it| it.plan == new.plan).map_or(Vec::new(), |it| it.amendments.comments);
    let own = || old.comments.iter().chain(&new.amendments.comments);
    others.retain(|(item, _)| own().all(|(known, _)| known != item));
    new.amendments.comments.extend(others);
    save(services, ON_PLAN, Some(new).filter(|it| it.amendments != Amendments::default()))
}

fn save<T: Serialize + DeserializeOwned + Default>(
    services: &Services,
    name: &str,
    comments: T,
) -> Result<(), Problem> {
    let masked = services.log.masks().apply(comments).unwrap_or_default();
    let json = serde_json::json!(masked).to_string();
    config::write_atomically(&file(services, name), json.as_bytes()).map_err(|error| {
        let message = format!("your unsent comments cannot be saved: {error}");
        Problem::state(message, "Send them before you quit.")
    })
}
