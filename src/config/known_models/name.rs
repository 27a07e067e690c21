//! Reads a model's name as a family and a version, however a cloud or a gateway spells it.

use crate::text;

/// Families in which a model of a new line is most like the newest of the other lines. Hosts put
/// words of their own before these names.
const BRANDS: [&str; 3] = ["claude", "gpt", "gemini"];

/// `us.anthropic.claude-opus-4-5-20251101-v1:0` has the words `claude opus`, and the version 4.5.
#[derive(Debug, PartialEq, Eq)]
pub struct ModelName {
    words: Vec<String>,
    version: Vec<u8>,
}

/// An id without a gateway's prefix and variant.
pub fn bare_id(id: &str) -> String {
    text::file_name(id).split([':', '@', '[']).next().unwrap_or_default().to_lowercase()
}

impl ModelName {
    pub fn parse(id: &str) -> Self {
        let id = bare_id(id);
        let parts: Vec<_> = id.split(['-', '.', '_']).collect();
        let start = parts.iter().position(|part| BRANDS.contains(part)).unwrap_or(0);
        let is_date = |part: &str| part.len() >= 4 && part.bytes().all(|c| c.is_ascii_digit());
        let mut name = Self { words: Vec::new(), version: Vec::new() };
        let mut is_in_version = false;
        for part in parts[start..].iter().take_while(|part| !is_date(part)) {
            let (word, number) =
                part.split_at(part.find(|c: char| c.is_ascii_digit()).unwrap_or(0));
            match number.parse() {
                Ok(number) if name.version.is_empty() || is_in_version && word.is_empty() => {
                    name.words.extend((!word.is_empty()).then(|| word.to_owned()));
                    name.version.push(number);
                    is_in_version = true;
                }
                // Bedrock ends a name with the version of its own API.
                Ok(_) if word == "v" => {}
                _ => {
                    name.words.push((*part).to_owned());
                    is_in_version = false;
                }
            }
        }
        // Deployments are often named without dots, as in `gpt-41`.
        if let ([both @ 20..100], Some(_)) = (&name.version[..], name.brand()) {
            name.version = vec![both / 10, both % 10];
        }
        match name.version[..] {
            [major, 0] => name.version = vec![major],
            // Grok 4.20 came before 4.3.
            [major, 20] => name.version = vec![major, 2],
            _ => {}
        }
        name
    }

    pub fn brand(&self) -> Option<&str> {
        self.words.first().map(String::as_str).filter(|word| BRANDS.contains(word))
    }

    pub fn major(&self) -> Option<u8> {
        self.version.first().copied()
    }

    pub fn version(&self) -> &[u8] {
        &self.version
    }

    #[cfg(test)]
    pub fn succeeds(&self, other: &Self) -> bool {
        self.words == other.words && self.version > other.version
    }

    /// How well `known` can stand in for this model: the greater, the better. `None` unless it is
    /// of the same family, and not newer.
    pub fn likeness<'a>(&self, known: &'a Self) -> Option<impl Ord + use<'a>> {
        let (words, is_latest) = match self.words.split_last() {
            Some((last, rest)) if last == "latest" => (rest, self.version.is_empty()),
            _ => (&self.words[..], false),
        };
        let is_same_line = words == known.words;
        let is_family = is_same_line || self.brand().is_some() && self.brand() == known.brand();
        let is_earlier = !known.version.is_empty() && (is_latest || known.version <= self.version);
        let brevity = std::cmp::Reverse(known.words.len());
        (is_family && is_earlier).then_some((known.major(), is_same_line, &known.version, brevity))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_hosts_spelling_of_a_model_is_the_same_name() {
        let name = ModelName::parse("claude-opus-4-5");
        for spelling in [
            "anthropic/claude-opus-4.5:thinking",
            "us.anthropic.claude-opus-4-5-20251101-v1:0",
            "anthropic.claude-opus-4-5-v1",
            "claude-opus-4-5@20251101",
            "databricks-Claude-4.5-Opus",
            "claude-opus-4-5[1m]",
        ] {
            assert_eq!(ModelName::parse(spelling), name, "{spelling}");
        }
        for (one, other) in [("gpt-oss-20b", "gpt-oss-120b"), ("gpt-4o", "gpt-4"), ("o3", "o4")] {
            assert_ne!(ModelName::parse(one), ModelName::parse(other));
        }
    }
}
