//! The YAML between two lines of `---` at the top of a Markdown file.

use serde_json::{Map, Value};

const LONGEST: usize = 16_000;

#[derive(Default)]
pub struct FrontMatter(Map<String, Value>);

impl FrontMatter {
    /// With the rest of the file.
    pub fn split(source: &str) -> (Self, &str) {
        let is_fence = |line: &str| line.trim_end() == "---";
        let source = source.trim_start();
        let Some((_, rest)) = source.split_once('\n').filter(|(first, _)| is_fence(first)) else {
            return (Self::default(), source);
        };
        let mut length = 0;
        for line in rest.split_inclusive('\n') {
            if is_fence(line) {
                return (Self::parse(&rest[..length]), &rest[length + line.len()..]);
            }
            length += line.len();
        }
        (Self::default(), source)
    }

    /// People write `description: Use it when: …`, which is no YAML, and other agents take that.
    fn parse(head: &str) -> Self {
        let head = crate::text::head(head, LONGEST);
        let by_line = |_| {
            let pairs = head.lines().filter_map(|line| line.split_once(':'));
            let value = |text: &str| text.trim().trim_matches(['"', '\'']).into();
            pairs.map(|(key, text)| (key.trim_end().to_owned(), value(text))).collect()
        };
        Self(yaml_serde::from_str(head).unwrap_or_else(by_line))
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.0.get(key)
    }

    pub fn text(&self, key: &str) -> Option<String> {
        Some(self.get(key)?.as_str()?.trim().to_owned()).filter(|text| !text.is_empty())
    }

    pub fn is_set(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| value == true || value == "true")
    }
}
