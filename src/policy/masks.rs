//! The second line of defence: secret values that Reins knows are masked wherever they turn up.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::text::{self, Replacer};

/// Local servers take keys such as `ollama`, which are words and not secrets.
const MIN_SECRET_BYTES: usize = 8;
const MAX_SECRET_BYTES: usize = 4_096;
const MAX_SECRETS: usize = 2_000;

static PROCESS_WIDE: OnceLock<Masks> = OnceLock::new();

/// A shared set of secret values, which only grows.
#[derive(Clone, Default)]
pub struct Masks(Arc<Mutex<Arc<Replacer>>>);

impl Masks {
    /// Masks that learn whatever any others in this process learn from now on. The log uses them.
    pub fn process_wide() -> &'static Self {
        PROCESS_WIDE.get_or_init(Self::default)
    }

    /// Takes each secret's name and value.
    pub fn learn<'a>(&self, secrets: impl IntoIterator<Item = (&'a str, &'a str)>) {
        let secrets = Vec::from_iter(secrets);
        PROCESS_WIDE.get().into_iter().chain([self]).for_each(|masks| masks.add(&secrets));
    }

    fn add(&self, secrets: &[(&str, &str)]) {
        let mut current = self.0.lock();
        let mut pairs = current.pairs().to_vec();
        for &(name, value) in secrets {
            let is_new = pairs.len() < MAX_SECRETS && pairs.iter().all(|(known, _)| known != value);
            if is_new && (MIN_SECRET_BYTES..=MAX_SECRET_BYTES).contains(&value.len()) {
                pairs.push((value.to_owned(), format!("[masked {}]", text::fit(name, 60))));
            }
        }
        if pairs.len() > current.pairs().len() {
            *current = Arc::new(Replacer::new(pairs));
        }
    }

    /// The names of the secrets, without their values.
    pub fn names(&self) -> Vec<String> {
        let name = |(_, mask): &(String, String)| {
            Some(mask.strip_prefix("[masked ")?.strip_suffix(']')?.to_owned())
        };
        BTreeSet::from_iter(self.current().pairs().iter().filter_map(name)).into_iter().collect()
    }

    /// Learns of secrets that stay on another machine, so that their masks are refused in an edit here too.
    pub fn learn_names(&self, names: &[String]) {
        let values: Vec<_> = names.iter().map(|_| format!("{:032x}", fastrand::u128(..))).collect();
        self.learn(names.iter().zip(&values).map(|(name, value)| (&**name, &**value)));
    }

    pub fn current(&self) -> Arc<Replacer> {
        self.0.lock().clone()
    }

    /// Masks every string in `value`. `None` if the result no longer deserializes as `T`.
    pub fn apply<T: Serialize + DeserializeOwned>(&self, value: T) -> Option<T> {
        let replacer = self.current();
        if replacer.pairs().is_empty() {
            return Some(value);
        }
        let mut json = serde_json::to_value(&value).ok()?;
        if mask(&mut json, &replacer) { serde_json::from_value(json).ok() } else { Some(value) }
    }

    /// A mask that `new` holds more often than `old`. Saving it would destroy the real value.
    pub fn added(&self, old: &str, new: &str) -> Option<String> {
        if !new.contains("[masked ") {
            return None;
        }
        let replacer = self.current();
        let mut masks = replacer.pairs().iter().map(|(_, mask)| mask);
        let is_added = |mask: &&String| new.matches(*mask).count() > old.matches(*mask).count();
        masks.find(is_added).cloned()
    }
}

/// Returns whether anything changed. Skips `type` tags, without which an entry cannot be read back.
fn mask(json: &mut Value, replacer: &Replacer) -> bool {
    let inner: Vec<&mut Value> = match json {
        Value::String(text) if replacer.finds(&*text) => {
            *text = replacer.text(text);
            return true;
        }
        Value::Array(items) => items.iter_mut().collect(),
        Value::Object(fields) => {
            fields.iter_mut().filter(|(name, _)| *name != "type").map(|(_, field)| field).collect()
        }
        Value::String(_) | Value::Null | Value::Bool(_) | Value::Number(_) => return false,
    };
    let mut has_changed = false;
    for json in inner {
        has_changed |= mask(json, replacer);
    }
    has_changed
}
