//! Real streams belong to others, so they are read from beside the project when they are there.

use std::io::Write;
use std::path::Path;

use serde_json::json;

use super::*;
use crate::protocol::Delta;
use crate::provider::assembly::Broken;
use crate::provider::sse::Splitter;

/// The reply, and the text that was streamed on the way.
pub fn decode(wire: Wire, stream: &[u8], chunk: usize) -> (Result<Reply, Broken>, String) {
    let (mut decoder, mut events) = (decoder(wire), Splitter::default());
    let mut streamed = String::new();
    let mut progress = |delta| {
        if let Delta::Text(text) = delta {
            streamed.push_str(&text);
        }
    };
    let mut payloads: Vec<_> = stream.chunks(chunk).flat_map(|bytes| events.push(bytes)).collect();
    payloads.extend(events.finish());
    payloads.iter().for_each(|payload| decoder.push(payload, &mut progress));
    (decoder.finish(&mut progress), streamed)
}

fn recordings() -> Vec<(Value, Wire, Vec<u8>)> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/recordings");
    let Ok(index) = std::fs::read(folder.join("expected.json")) else {
        let _ = writeln!(
            std::io::stderr(),
            "NOT TRIED: real streams, for want of ../shared/recordings"
        );
        return Vec::new();
    };
    let load = |case: Value| {
        let stream = std::fs::read(folder.join(case["file"].as_str().unwrap())).unwrap();
        (case.clone(), serde_json::from_value(case["wire"].clone()).unwrap(), stream)
    };
    serde_json::from_slice::<Vec<Value>>(&index).unwrap().into_iter().map(load).collect()
}

#[test]
fn recorded_streams_decode_to_their_expected_values_however_they_are_split() {
    for (case, wire, stream) in recordings() {
        let file = &case["file"];
        let (reply, streamed) = decode(wire, &stream, stream.len());
        [1, 11, 977]
            .into_iter()
            .for_each(|chunk| assert_eq!(decode(wire, &stream, chunk).0, reply, "{file}"));
        assert_eq!(streamed, case["text"], "{file}");
        if case["stop"] == "error" {
            assert!(matches!(reply, Err(Broken::Reported(_))), "{file}");
            continue;
        }
        let reply = reply.unwrap();
        let calls = reply
            .calls
            .iter()
            .map(|c| json!({"name": c.name, "arguments": c.parsed_arguments().unwrap()}));
        let decoded = json!([
            reply.text,
            calls.collect::<Value>(),
            reply.stop,
            reply.usage,
            reply.is_sealed() || !reply.reasoning.is_empty()
        ]);
        assert_eq!(
            decoded,
            json!(
                ["text", "tool_calls", "stop", "usage", "has_reasoning"].map(|field| &case[field])
            ),
            "{file}"
        );
    }
}

#[test]
fn a_recorded_stream_that_is_cut_gives_all_its_calls_or_no_reply() {
    let mut random = fastrand::Rng::with_seed(1);
    for (case, wire, stream) in recordings() {
        let whole =
            decode(wire, &stream, stream.len()).0.map(|reply| reply.calls).unwrap_or_default();
        for end in std::iter::repeat_with(|| random.usize(1..stream.len())).take(25) {
            if let Ok(reply) = decode(wire, &stream[..end], end).0 {
                assert_eq!(reply.calls, whole, "{} cut at {end}", case["file"]);
            }
        }
    }
}

#[test]
fn an_id_that_a_wire_refuses_gets_the_same_stand_in_each_time() {
    let ids = ["functions.read:0", "functions.read:1", "functions.read:0"].map(plain_id);
    assert!(ids[0] != ids[1] && ids[0] == ids[2] && ids[0].len() == 9);
    assert_eq!(plain_id("toolu_01-a"), "toolu_01-a");
}
