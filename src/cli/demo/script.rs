//! The demo model's lines. It fixes the bug, adds the feature, and says "done" one step too
//! early, so that the checks have something to catch.

use serde_json::{Value, json};

use crate::protocol::{Message, Reply, Stop, ToolCall};

const TURNED_DOWN: &str = "Understood. A real model would now change course; I am a script, and \
                           know only this one. Send any message and I will offer it again.";
const THE_END: &str = "That is the whole script. Press **Tab** to see the plan and the changes, or \
                       **Ctrl+C** twice to leave. Then run `reins` in a project of your own.";

/// The first step that has not been carried out yet.
pub fn respond(messages: &[Message]) -> Reply {
    let steps = steps();
    let (mut next, mut turned_down) = (0, false);
    let mut held_up = false;
    for message in messages {
        match message {
            Message::Assistant(reply) => {
                let spoken = steps.get(next).is_some_and(|step| step.text == reply.text);
                (held_up, turned_down) = (false, false);
                next += usize::from(spoken && reply.stop != Stop::Interrupted);
            }
            Message::Tool { output, .. } => {
                turned_down |=
                    ["The user rejected", "Refused"].iter().any(|no| output.starts_with(no));
                if !held_up && (turned_down || output.starts_with("This call did not run")) {
                    (next, held_up) = (next.saturating_sub(1), true);
                }
            }
            Message::System(_) | Message::User(_) | Message::Image(_) => {}
        }
    }
    let step = steps.into_iter().nth(next).unwrap_or_else(|| say(THE_END, []));
    if turned_down { say(TURNED_DOWN, []) } else { step }
}

fn say<const N: usize>(text: &str, calls: [(&str, Value); N]) -> Reply {
    let call = |(name, arguments): (&str, Value)| ToolCall {
        name: name.to_owned(),
        arguments: arguments.to_string(),
        ..ToolCall::default()
    };
    let stop = if N == 0 { Stop::End } else { Stop::ToolCalls };
    Reply { text: text.to_owned(), calls: calls.map(call).into(), stop, ..Reply::default() }
}

fn edit(old: &str, new: &str) -> (&'static str, Value) {
    ("edit", json!({"path": "cart.sh", "old_string": old, "new_string": new}))
}

fn steps() -> Vec<Reply> {
    let look = [
        ("read", json!({"path": "cart.sh"})),
        ("grep", json!({"pattern": "^expect ", "path": "tests"})),
        ("bash", json!({"command": "sh test.sh"})),
    ];
    let reasoning =
        "A failing test will show how the total is wrong. I'll read the code too.".into();
    let tests = "expect \"a code takes its share off\" 2700 order.txt SAVE10\n\
                 expect \"a wrong code is refused\" \"unknown code: FREE\" order.txt FREE\n";
    let discount = "discount() {\n    [ -n \"$1\" ] || { echo 0; return; }\n    \
                    while read -r code percent; do\n        \
                    [ \"$code\" = \"$1\" ] && { echo \"$percent\"; return; }\n    done < codes.txt\n    \
                    echo 0\n}\n\npercent=$(discount \"$2\") || exit 1\n\
                    echo $(($(total \"$1\") * (100 - percent) / 100))\n";
    vec![
        Reply { reasoning, ..say("I'll look at the code and run the tests.", look) },
        say(
            "The loop adds each `price` once and never looks at `count`. Here is my plan.",
            [("propose_plan", plan())],
        ),
        say("First the bug.", [edit("sum + price", "sum + price * count")]),
        say(
            "Now the codes, with their tests.",
            [
                ("write", json!({"path": "codes.txt", "content": "SAVE10 10\n"})),
                ("write", json!({"path": "tests/codes.sh", "content": tests})),
                edit("total \"$1\"\n", discount),
            ],
        ),
        say("Done. Everything works.", []),
        say(
            "I spoke too soon: a wrong code is ignored instead of refused.",
            [edit("    echo 0\n}", "    echo \"unknown code: $1\" >&2\n    return 1\n}")],
        ),
        say(
            "The total now multiplies by `count`, and **discount codes** come from `codes.txt`:\n\n\
             ```sh\nsh cart.sh order.txt SAVE10   # 2700\n```\n\nPress **Tab** to review the plan and the changes.",
            [],
        ),
    ]
}

fn plan() -> Value {
    json!({
        "goal": "Count every item, and accept a discount code",
        "data_model": {"entities": [{"name": "Code", "change": "added", "fields": [
            {"name": "percent", "type": "1 to 100", "change": "added"}]}]},
        "ui": [{"title": "Command line", "change": "modified", "sketch": "$ cart.sh order.txt SAVE10"}],
        "flow": {
            "nodes": [
                {"id": "sum", "label": "sum price × count", "change": "modified"},
                {"id": "known", "label": "is the code known?", "kind": "branch", "change": "added"},
                {"id": "off", "label": "take its percent off", "change": "added"},
                {"id": "refuse", "label": "refuse it", "change": "added"}],
            "edges": [
                {"from": "sum", "to": "known"},
                {"from": "known", "to": "off", "label": "yes"},
                {"from": "known", "to": "refuse", "label": "no"}]},
        "decisions": [{"question": "Part of a cent", "options": ["round down", "round up"], "recommended": 0}],
        "tasks": [{"id": "cart", "title": "Totals and codes", "files": [
            {"path": "cart.sh", "change": "modified", "why": "count, discount"},
            {"path": "codes.txt", "change": "added", "why": "the codes"},
            {"path": "tests/codes.sh", "change": "added", "why": "a good and a wrong code"}]}],
        "checks": ["sh test.sh"]
    })
}
