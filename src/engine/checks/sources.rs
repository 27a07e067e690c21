//! A snapshot's code, which shows what a file is used for where its name leaves a doubt.

use std::cell::OnceCell;

use super::work::MAX_FILES_SEARCHED;
use crate::protocol::{Node, ObjectId};
use crate::text;
use crate::workspace::{Store, check_files, project};

/// Its methods block.
pub struct Sources<'a> {
    store: &'a Store,
    tree: &'a ObjectId,
    /// Each path with its text, read when it is first needed.
    files: OnceCell<Vec<(String, String)>>,
}

impl<'a> Sources<'a> {
    pub fn of(store: &'a Store, tree: &'a ObjectId) -> Self {
        Self { store, tree, files: OnceCell::new() }
    }

    /// The texts of the tests, or of the product's files.
    pub fn code(&self, are_tests: bool, other_than: &str) -> impl Iterator<Item = &str> {
        let wanted = self.files.get_or_init(|| self.read()).iter().filter(move |(path, _)| {
            project::is_test_path(path) == are_tests
                && !check_files::is_setting(path)
                && path != other_than
        });
        wanted.map(|(_, text)| &**text)
    }

    pub fn is_imported_by_product(&self, path: &str) -> bool {
        self.code(false, path).any(|code| check_files::imports(code, path))
    }

    fn read(&self) -> Vec<(String, String)> {
        let text = |node: &Node| Some(text::decode(&self.store.content(node).ok()??)?.0);
        let files = self.store.list(self.tree).unwrap_or_default().into_iter();
        let code = files.filter(|(path, _)| project::is_code(path)).take(MAX_FILES_SEARCHED);
        code.filter_map(|(path, node)| Some((path, text(&node)?))).collect()
    }
}
