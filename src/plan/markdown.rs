//! A plan for a pull request: Markdown with Mermaid diagrams, and the plan itself folded away at
//! its end, so that the same file can be opened again.

use super::{Change, Edge, Plan};
use crate::text::printable_line;

const CLASSES: &str = "  classDef added stroke:#2da44e,stroke-width:2px\n  \
                       classDef modified stroke:#bf8700,stroke-width:2px\n  \
                       classDef removed stroke:#cf222e,stroke-width:2px,stroke-dasharray:4\n";

struct MermaidNode {
    id: String,
    /// The node in Mermaid's syntax, with its brackets.
    body: String,
    change: Option<Change>,
}

pub fn render(plan: &Plan) -> String {
    let checks = plan.all_checks().join("\n");
    let mut sections = layers(plan).to_vec();
    sections.extend([
        ("Decisions", decision_list(plan)),
        ("Done when", if checks.is_empty() { checks } else { fenced("sh", &checks) }),
    ]);
    let sections = sections.iter().filter(|(_, body)| !body.is_empty());
    let sections: String =
        sections.map(|(title, body)| format!("\n## {title}\n\n{body}")).collect();
    format!(
        "# {}\n{sections}\n<details><summary>The plan as data, which is all that <code>reins --plan</code> reads</summary>\n\n{}\n</details>\n",
        prose(&plan.goal),
        fenced("json", &plan.to_json_text())
    )
}

/// Each layer's title and body. A body may be empty.
pub fn layers(plan: &Plan) -> [(&'static str, String); 4] {
    [
        ("Data model", data_diagram(plan)),
        ("UI", sketch_list(plan)),
        ("Flow", flow_diagram(plan)),
        ("Files", task_list(plan)),
    ]
}

fn data_diagram(plan: &Plan) -> String {
    let nodes = plan.data_model.all_entities().into_iter().map(|entity| {
        let fields = entity.fields.iter().map(|field| {
            let words = format!("{} {}", field.name, field.kind);
            format!("<br/>{}", label(&Change::signed(field.change, words.trim())))
        });
        let (change, fields) = (entity.overall_change(), fields.collect::<String>());
        MermaidNode {
            body: format!("[\"<b>{}</b>{fields}\"]", label(&Change::signed(change, &entity.name))),
            id: entity.name,
            change,
        }
    });
    mermaid("LR", &nodes.collect::<Vec<_>>(), &plan.data_model.relations)
}

fn sketch_list(plan: &Plan) -> String {
    let sketches = plan.ui.iter().map(|screen| {
        let title = prose(&Change::signed(screen.change, &screen.title));
        format!("**{title}**\n\n{}", fenced("text", &screen.sketch))
    });
    sketches.collect::<Vec<_>>().join("\n")
}

fn flow_diagram(plan: &Plan) -> String {
    let nodes = plan.flow.nodes.iter().map(|node| {
        let (open, close) = if node.is_branch() { ('{', '}') } else { ('(', ')') };
        let body = format!("{open}\"{}\"{close}", label(&Change::signed(node.change, node.name())));
        MermaidNode { id: node.id.clone(), body, change: node.change }
    });
    mermaid("TD", &nodes.collect::<Vec<_>>(), &plan.flow.edges)
}

fn task_list(plan: &Plan) -> String {
    let mut list = String::new();
    for task in &plan.tasks {
        let after = task.after_clause().map(|after| format!(" ({after})")).unwrap_or_default();
        list += &format!("- **{}**: {}{}\n", prose(&task.id), prose(&task.title), prose(&after));
        for file in &task.files {
            let why =
                if file.why.is_empty() { String::new() } else { format!(": {}", prose(&file.why)) };
            list += &format!("  - {}{why}\n", code(&Change::signed(file.change, &file.path)));
        }
    }
    list
}

pub fn decision_list(plan: &Plan) -> String {
    let lines = plan.decisions.iter().map(|decision| {
        let others: Vec<_> = decision
            .options
            .iter()
            .filter(|option| *option != decision.chosen())
            .map(|option| prose(option))
            .collect();
        let others = if others.is_empty() {
            String::new()
        } else {
            format!(", rather than {}", others.join(" or "))
        };
        format!("- {} → **{}**{others}\n", prose(&decision.question), prose(decision.chosen()))
    });
    lines.collect()
}

/// The last fenced JSON block in `source`, or else all of `source`. Line numbers are preserved.
pub fn data_in(source: &str) -> String {
    let lines: Vec<_> = source.lines().collect();
    let is_fence = |line: &str| line.trim_start().starts_with("```");
    let opens = |pair: &[&str]| is_fence(pair[0]) && pair[1].trim_start().starts_with('{');
    let Some(fence) = lines.windows(2).rposition(opens) else { return source.to_owned() };
    let block = lines[fence + 1..].iter().take_while(|line| !is_fence(line));
    "\n".repeat(fence + 1) + &block.copied().collect::<Vec<_>>().join("\n")
}

fn mermaid(direction: &str, nodes: &[MermaidNode], edges: &[Edge]) -> String {
    if nodes.is_empty() {
        return String::new();
    }
    let mut chart = format!("flowchart {direction}\n");
    for (index, shape) in nodes.iter().enumerate() {
        let class = shape.change.map(|change| format!(":::{change:?}").to_lowercase());
        chart += &format!("  n{index}{}{}\n", shape.body, class.unwrap_or_default());
    }
    for edge in edges {
        let ends = [&edge.from, &edge.to].map(|id| nodes.iter().position(|shape| shape.id == *id));
        let words = if edge.label.trim().is_empty() {
            String::new()
        } else {
            format!("|\"{}\"|", label(&edge.label))
        };
        if let [Some(from), Some(to)] = ends {
            chart += &format!("  n{from} -->{words} n{to}\n");
        }
    }
    fenced("mermaid", &(chart + CLASSES))
}

/// Escapes punctuation as entities, since Mermaid reads a label as Markdown and HTML.
fn label(text: &str) -> String {
    let escape = |c: char| {
        if c.is_ascii_punctuation() && !",./:?=".contains(c) {
            format!("#{};", u32::from(c))
        } else {
            c.into()
        }
    };
    printable_line(text).chars().map(escape).collect()
}

pub fn prose(text: &str) -> String {
    let escape = |c: char| "\\`*_[]<>|~&#@".contains(c).then_some('\\').into_iter().chain([c]);
    printable_line(text).chars().flat_map(escape).collect()
}

/// A run of backticks longer than any in `text`.
fn ticks(text: &str, min: usize) -> String {
    "`".repeat(text.split(|c| c != '`').map(|run| run.len() + 1).max().unwrap_or(0).max(min))
}

pub fn code(text: &str) -> String {
    let (ticks, space) = (ticks(text, 1), if text.contains('`') { " " } else { "" });
    format!("{ticks}{space}{}{space}{ticks}", printable_line(text))
}

pub fn fenced(language: &str, text: &str) -> String {
    let ticks = ticks(text, 3);
    format!("{ticks}{language}\n{}\n{ticks}\n", text.trim_end())
}
