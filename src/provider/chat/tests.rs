use serde_json::{Value, json};

use crate::config::Wire;
use crate::protocol::Reply;
use crate::provider::assembly::StreamError;

fn decode(stream: &[u8], chunk: usize) -> (Result<Reply, StreamError>, String) {
    crate::provider::wire::tests::decode(Wire::Chat, stream, chunk)
}

fn stream(deltas: &[Value], finish_reason: &str) -> Vec<u8> {
    let chunks = deltas.iter().map(|delta| json!({"choices": [{"delta": delta}]}));
    let last = json!({"choices": [{"delta": {}, "finish_reason": finish_reason}]});
    let events = chunks.chain([last]).map(|chunk| format!(": ping\r\ndata: {chunk}\r\n\r\n"));
    events.collect::<String>().into_bytes()
}

fn call(index: Value, id: &str, name: &str, arguments: Value) -> Value {
    json!({"tool_calls": [{"index": index, "id": id, "function": {"name": name, "arguments": arguments}}]})
}

fn calls(deltas: &[Value], finish_reason: &str) -> Vec<String> {
    let reply = decode(&stream(deltas, finish_reason), 7).0.unwrap();
    reply.calls.iter().map(|call| format!("{} {}", call.name, call.arguments)).collect()
}

#[test]
fn any_split_of_the_bytes_decodes_the_same() {
    let words =
        ["<thi", "nk>漢 <", "</th", "ink>\n", "字 🙂 <think>"].map(|text| json!({"content": text}));
    let bytes = stream(&words, "stop");
    for chunk in 1..bytes.len() {
        let reply = decode(&bytes, chunk).0.unwrap();
        assert_eq!((&*reply.reasoning, &*reply.text), ("漢 <", "字 🙂 <think>"));
    }
}

#[test]
fn a_stream_cut_before_its_finish_is_never_a_reply() {
    let bytes = stream(&[call(json!(0), "a", "bash", json!("{}"))], "tool_calls");
    for end in 1..bytes.len() - 4 {
        assert!(
            matches!(decode(&bytes[..end], 16).0, Err(StreamError::Cut | StreamError::Garbled(_))),
            "cut at {end}"
        );
    }
}

#[test]
fn calls_are_told_apart_without_reliable_indexes_or_ids() {
    for (index, ids) in [(json!(0), ["a", "b"]), (json!(null), ["a", "b"]), (json!(0), ["", ""])] {
        let deltas = [
            call(index.clone(), ids[0], "read", json!("{\"path\":")),
            call(index.clone(), "", "", json!("1}")),
            call(index, ids[1], "grep", json!({"pattern": 2})),
        ];
        assert_eq!(calls(&deltas, "stop"), [r#"read {"path":1}"#, r#"grep {"pattern":2}"#]);
    }
}

#[test]
fn a_call_that_is_sent_again_is_one_call() {
    let deltas = ["{}", "{}", ""].map(|arguments| call(json!(0), "a", "bash", json!(arguments)));
    assert_eq!(calls(&deltas, "stop"), ["bash {}"]);
}

#[test]
fn a_call_cut_by_the_output_limit_is_dropped() {
    let deltas = [call(json!(0), "a", "read", json!("{}")), call(json!(1), "b", "bash", json!(""))];
    assert_eq!(calls(&deltas, "length"), ["read {}"]);
}

#[test]
fn an_unknown_stop_reason_is_not_success() {
    let (reply, _) = decode(&stream(&[], "OVERLOADED"), 99);
    assert_eq!(reply, Err(StreamError::Stopped("overloaded".into())));
}
