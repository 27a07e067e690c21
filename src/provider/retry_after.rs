//! Finds the delay that a server asks for, in a header, in a field of its error, or in its words.

use std::sync::LazyLock;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use regex::Regex;
use reqwest::header::HeaderMap;

use crate::clock;

/// Fields are found by pattern, since a gateway may quote the provider's error inside a string.
const IN_BODY: [&str; 4] = [
    r"retryDelay[[:punct:] ]+(?<span>[\d.]+s)",
    r"(?:try again|retry) (?:in|after) (?<words>(?:[\d.]+ ?(?:milliseconds?|seconds?|minutes?|hours?|ms|[smh]) ?)+)",
    r"(?:retry_after(?:_seconds)?|resets_in_seconds)[[:punct:] ]+(?<seconds>[\d.]+)",
    r"(?:resets_at|x-ratelimit-reset)[[:punct:] ]+(?<epoch>\d{10,13})\b",
];
static PATTERN: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(&format!("(?i-u){}", IN_BODY.join("|"))).ok());

pub fn find(headers: &HeaderMap, body: &str) -> Option<Duration> {
    let header = |name: &str| Some(headers.get(name)?.to_str().ok()?.trim());
    let exact = || header("retry-after-ms").or(header("x-ms-retry-after-ms"));
    let date = |date| Some(until(jiff::fmt::rfc2822::parse(date).ok()?.timestamp()));
    // These come with every response, and matter only for a limit that is used up.
    let reset = |limit: &str| {
        header(&format!("x-ratelimit-remaining{limit}")).filter(|left| *left == "0")?;
        let value = header(&format!("x-ratelimit-reset{limit}"))?;
        span(value).or_else(|| epoch(value)).or_else(|| seconds(value))
    };
    exact()
        .and_then(seconds)
        .map(|it| it / 1000)
        .or_else(|| header("retry-after").and_then(|it| seconds(it).or_else(|| date(it))))
        .or_else(|| in_body(body))
        .or_else(|| ["-requests", "-tokens", ""].into_iter().filter_map(reset).max())
}

/// The longest of the delays in `body`. Gemini's field is rounded down, and its words are not.
fn in_body(body: &str) -> Option<Duration> {
    let delays = PATTERN.as_ref()?.captures_iter(body).filter_map(|found| {
        let group = |name| found.name(name).map(|it| it.as_str().trim());
        let as_span = group("span").or(group("words")).and_then(span);
        as_span.or(group("seconds").and_then(seconds)).or(group("epoch").and_then(epoch))
    });
    delays.max()
}

fn seconds(number: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(number.parse().ok()?).ok()
}

/// Such as `6m0.5s` or `20 seconds`.
fn span(words: &str) -> Option<Duration> {
    words.to_lowercase().parse::<SignedDuration>().ok()?.try_into().ok()
}

/// The time left until a Unix time in seconds or milliseconds.
fn epoch(digits: &str) -> Option<Duration> {
    let time = match (digits.len(), digits.parse().ok()?) {
        (10, seconds) => Timestamp::from_second(seconds),
        (13, milliseconds) => Timestamp::from_millisecond(milliseconds),
        _ => return None,
    };
    time.ok().map(until)
}

fn until(time: Timestamp) -> Duration {
    clock::between(clock::now(), time)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn delay(headers: &[(&'static str, &str)], body: &str) -> Option<f64> {
        let pairs =
            headers.iter().map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        find(&HeaderMap::from_iter(pairs), body).map(|it| it.as_secs_f64())
    }

    #[test]
    fn a_delay_is_found_wherever_it_stands() {
        assert_eq!(
            delay(&[("retry-after", "2"), ("retry-after-ms", "1500")], "retry in 9s"),
            Some(1.5)
        );
        for (body, seconds) in [
            (r#"{"message": "Please retry in 12.5s.", "details": [{"retryDelay": "12s"}]}"#, 12.5),
            (r#"{"raw": "{\"retryDelay\": \"7s\"}"}"#, 7.0),
            ("Limit 30000 TPM. Please try again in 1m2.5s. Visit us.", 62.5),
            ("Please try again in 250ms.", 0.25),
            ("Please Retry after 20 seconds.", 20.0),
            (r#"{"resets_in_seconds": 900}"#, 900.0),
        ] {
            assert_eq!(delay(&[], body), Some(seconds), "{body}");
        }
        let soon =
            format!(r#"{{"X-RateLimit-Reset": "{}"}}"#, clock::now().as_millisecond() + 90_000);
        assert!((60.0..=90.0).contains(&delay(&[], &soon).unwrap()));

        let limits =
            |left| [("x-ratelimit-remaining-tokens", left), ("x-ratelimit-reset-tokens", "6m0s")];
        assert_eq!((delay(&limits("0"), ""), delay(&limits("9"), "")), (Some(360.0), None));
    }

    #[test]
    fn nonsense_is_no_delay() {
        for value in ["-1", "NaN", "1e400", "soon"] {
            assert_eq!(delay(&[("retry-after", value)], "try again in ..s, or in a moment"), None);
        }
    }
}
