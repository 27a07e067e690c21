//! Makes JSON that is still arriving whole, by dropping its unfinished end and closing the rest.

use serde_json::Value;

/// A value, a key with its colon, and the key of the object around it.
const MOST_TRIES: usize = 4;

pub fn complete(json: &str) -> Option<Value> {
    // The latest places where it could end, each with the brackets that are open there.
    let (mut ends, mut open) = (Vec::new(), Vec::new());
    let (mut in_string, mut escaped) = (false, false);
    for (at, byte) in json.bytes().enumerate() {
        let end = match byte {
            _ if std::mem::take(&mut escaped) => continue,
            b'\\' if in_string => {
                escaped = true;
                continue;
            }
            b'"' => {
                in_string = !in_string;
                if in_string { continue } else { at + 1 }
            }
            _ if in_string => continue,
            b'{' | b'[' if open.len() < u8::MAX.into() => {
                open.push(if byte == b'{' { '}' } else { ']' });
                at + 1
            }
            b'}' | b']' if open.pop().is_some() => at + 1,
            b',' => at,
            _ => continue,
        };
        ends.drain(..ends.len().saturating_sub(MOST_TRIES));
        ends.push((end, open.iter().rev().collect::<String>()));
    }
    ends.iter().rev().find_map(|(end, closing)| {
        serde_json::from_str(&format!("{}{closing}", &json[..*end])).ok()
    })
}
