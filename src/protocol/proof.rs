//! What a verdict rests on. Its JSON is a stored format.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Proof {
    pub checks: Vec<CheckEvidence>,
    /// The changes to tests or check files that the user has to accept before the work is verified.
    pub changed_tests: Vec<ChangedTest>,
}

impl Proof {
    pub fn is_empty(&self) -> bool {
        self.checks.is_empty() && self.changed_tests.is_empty()
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct CheckEvidence {
    pub command: String,
    pub ok: bool,
    /// How many tests passed, if the runner says so.
    pub passed: Option<u32>,
    /// How many passed without the work, if that was tried.
    pub passed_before: Option<u32>,
    /// True if the check is known to fail without the work.
    pub failed_before: bool,
}

/// The lines of one test, or of one file, that the work has replaced.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct ChangedTest {
    pub path: String,
    /// `None` for test data, a script, settings, or code that is not in a test.
    pub name: Option<String>,
    pub old: Vec<String>,
    pub new: Vec<String>,
}
