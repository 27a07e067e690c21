//! The demo model's script. It plans four tasks, and one of their agents says "done" a step too
//! early, so that the checks have something to catch.

use serde_json::{Value, json};

use crate::protocol::{Message, Reply, StopReason, ToolCall};

const TURNED_DOWN: &str = "Understood. A real model would now change course; I am a script, and \
                           know only this one. Send any message and I will offer it again.";
const THE_END: &str = "That is the whole script. Press **Tab** to see the plan and the changes, or \
                       **Ctrl+C** twice to leave. Then run `reins` in a project of your own.";

/// Replies with the first step that has not been carried out yet.
pub fn respond(messages: &[Message]) -> Reply {
    let task = messages.get(1).and_then(|first| match first {
        Message::User(brief) => brief.strip_prefix("Your task is ")?.split(':').next(),
        _ => None,
    });
    let steps = task.map_or_else(main_steps, task_steps);
    let (mut next, mut turned_down) = (0, false);
    let mut held_up = false;
    for message in messages {
        match message {
            Message::Assistant(reply) => {
                let spoken = steps.get(next).is_some_and(|step| step.text == reply.text);
                (held_up, turned_down) = (false, false);
                next += usize::from(spoken && reply.stop != StopReason::Interrupted);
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
    let stop = if N == 0 { StopReason::End } else { StopReason::ToolCalls };
    Reply { text: text.to_owned(), calls: calls.map(call).into(), stop, ..Reply::default() }
}

fn read(path: &str) -> (&'static str, Value) {
    ("read", json!({"path": path}))
}

fn write(path: &str, content: &str) -> (&'static str, Value) {
    ("write", json!({"path": path, "content": content}))
}

fn edit(path: &str, old: &str, new: &str) -> (&'static str, Value) {
    ("edit", json!({"path": path, "old_string": old, "new_string": new}))
}

fn main_steps() -> Vec<Reply> {
    let look = [
        read("cart.sh"),
        ("grep", json!({"pattern": "^expect ", "path": "tests"})),
        ("bash", json!({"command": "sh test.sh"})),
    ];
    let reasoning =
        "A failing test will show how the total is wrong. I'll read the code too.".into();
    vec![
        Reply { reasoning, ..say("I'll look at the code and run the tests.", look) },
        say(
            "The loop adds each `price` once and never looks at `count`. Here is my plan.",
            [("propose_plan", plan())],
        ),
    ]
}

fn task_steps(task: &str) -> Vec<Reply> {
    let discount = "# Prints the percentage that a code takes off.\n\
                    while read -r code percent; do\n    \
                    [ \"$code\" = \"$1\" ] && { echo \"$percent\"; exit; }\ndone < codes.txt\necho 0\n";
    let code_tests = "expect \"a code has its share\" 10 discount.sh SAVE10\n\
                      expect \"a wrong code is refused\" \"unknown code: FREE\" discount.sh FREE\n";
    let checkout = "percent=0\n[ -z \"$2\" ] || percent=$(sh discount.sh \"$2\") || exit 1\n\
                    echo $(($(total \"$1\") * (100 - percent) / 100))\n";
    let checkout_test = "expect \"a code takes its share off\" 2700 cart.sh order.txt SAVE10\n";
    let readme = "# Cart\n\n`sh cart.sh ORDER [CODE]` prints an order's total, in cents.\n\n\
                  Each line of `codes.txt` is a code, and the percentage that it takes off.\n";
    match task {
        "total" => vec![
            say("First the loop.", [read("cart.sh")]),
            say("It needs the count.", [edit("cart.sh", "sum + price", "sum + price * count")]),
            say("The total now multiplies by `count`.", []),
        ],
        "codes" => vec![
            say(
                "A table, and a script that looks a code up.",
                [write("codes.txt", "SAVE10 10\n"), write("discount.sh", discount)],
            ),
            say("And their tests.", [write("tests/codes.sh", code_tests)]),
            say("Done. Everything works.", []),
            say(
                "I spoke too soon: a wrong code is ignored instead of refused.",
                [edit("discount.sh", "echo 0\n", "echo \"unknown code: $1\" >&2\nexit 1\n")],
            ),
            say("`discount.sh CODE` prints its percentage, or fails.", []),
        ],
        "docs" => vec![
            say("What does the script say of itself?", [read("cart.sh")]),
            say("There is no README yet.", [("glob", json!({"pattern": "*.md"}))]),
            say("A short one will do.", [write("README.md", readme)]),
            say("The README shows the command and the codes.", []),
        ],
        _ => vec![
            say("Both parts are here now.", [read("cart.sh"), read("discount.sh")]),
            say(
                "I'll join them.",
                [
                    edit("cart.sh", "total \"$1\"\n", checkout),
                    write("tests/checkout.sh", checkout_test),
                ],
            ),
            say("`sh cart.sh order.txt SAVE10` prints 2700.", []),
        ],
    }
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
        "tasks": [
            {"id": "total", "title": "Count every item", "checks": ["sh test.sh total"], "files": [
                {"path": "cart.sh", "change": "modified", "why": "price × count"}]},
            {"id": "codes", "title": "Look a code up", "checks": ["sh test.sh codes"], "files": [
                {"path": "discount.sh", "change": "added", "why": "the look-up"},
                {"path": "codes.txt", "change": "added", "why": "the codes"},
                {"path": "tests/codes.sh", "change": "added", "why": "good and wrong"}]},
            {"id": "docs", "title": "Describe the codes", "checks": ["test -s README.md"], "files": [
                {"path": "README.md", "change": "added", "why": "usage"}]},
            {"id": "checkout", "title": "Take the discount off", "after": ["total", "codes"],
             "checks": ["sh test.sh checkout"], "files": [
                {"path": "cart.sh", "change": "modified", "why": "the discount"},
                {"path": "tests/checkout.sh", "change": "added", "why": "a whole order"}]}],
        "checks": ["sh test.sh"]
    })
}
