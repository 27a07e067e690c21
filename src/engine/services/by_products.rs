//! Tells the files that checks and builds leave behind from somebody's work.

use std::collections::HashMap;

use parking_lot::Mutex;

use crate::protocol::{ObjectId, TreeChange};
use crate::workspace::project;

/// Each file that a check created, with the content that a check last left in it.
#[derive(Default)]
pub struct ByProducts(Mutex<HashMap<String, Option<ObjectId>>>);

impl ByProducts {
    /// Notes the by-products among the `changes` made while checks ran, and returns the other paths.
    /// If a background job ran too, a new file may be that job's work.
    pub fn sift(&self, changes: Vec<TreeChange>, has_job_run: bool) -> Vec<String> {
        let (mut known, mut work) = (self.0.lock(), Vec::new());
        for TreeChange { path, old, new } in changes {
            let (old, new) = (old.map(|node| node.id), new.map(|node| node.id));
            if project::is_output(&path)
                || known.remove(&path) == Some(old.clone())
                || old.is_none() && !has_job_run
            {
                known.insert(path, new);
            } else {
                work.push(path);
            }
        }
        work
    }

    /// Whether checks write this file, whatever it holds now.
    pub fn has_path(&self, path: &str) -> bool {
        project::is_output(path) || self.0.lock().contains_key(path)
    }

    pub fn contains(&self, TreeChange { path, old, new }: &TreeChange) -> bool {
        let content = new.as_ref().map(|node| node.id.clone());
        old.is_none() && (project::is_output(path) || self.0.lock().get(path) == Some(&content))
    }
}
