//! What the user has said to an agent, word for word, for the sub-agents that work on it.

use crate::protocol::{DecidedBy, PlanAnswer, Record, Status};
use crate::text;

/// The most that a sub-agent is told of the user's words on the work at hand.
const MAX_BYTES: usize = 16_000;
/// The most that it is told of their words on work that is done.
const MAX_EARLIER_BYTES: usize = 2_000;
/// Beyond this many quotes, the first and the latest are kept.
const MAX_QUOTES: usize = 100;
/// A longer quote is not repeated if the brief has it already.
const MAX_REPEATED_BYTES: usize = 1_000;
const LEAD: &str = "# The user's own words\nThese are verbatim, oldest first. They are binding, and \
    outrank the text above where it differs. A later one outranks an earlier one. They are about \
    the whole work, so do only your own part.";
const EARLIER: &str =
    "The user said this of earlier work. Don't do that work again, but keep to any rule in it:";

#[derive(Clone, Default)]
pub struct UserWords {
    current: Vec<Quote>,
    earlier: Vec<Quote>,
    /// True once work on `current` is done, so that the next message begins another request.
    is_done: bool,
}

#[derive(Clone)]
struct Quote {
    occasion: &'static str,
    text: std::sync::Arc<str>,
}

impl UserWords {
    /// Takes the main agent's records.
    pub fn apply(&mut self, record: &Record) {
        match record {
            // What the user's own `/command` stands for is attached to it, before any file or resource.
            Record::Prompt { text, attached, .. } if text.starts_with('/') => {
                let ends = ["\n\n<file ", "\n\n<mcp_resource"].map(|start| attached.find(start));
                let expansion =
                    &attached[..ends.into_iter().flatten().min().unwrap_or(attached.len())];
                self.add("message", &format!("{text}{expansion}"))
            }
            Record::Prompt { text, .. } => self.add("message", text),
            Record::PlanAnswered(PlanAnswer { objections, .. }) => {
                objections.iter().for_each(|it| self.add("objection to an earlier plan", it))
            }
            Record::Decision { question, answer, by: DecidedBy::User } => {
                self.add("choice or comment", &format!("{question} → {answer}"))
            }
            // A turn that only talks belongs to the request that follows it.
            Record::TurnEnd(end) => {
                let has_worked = !end.changed.is_empty() || end.status == Status::Verified;
                self.is_done |= has_worked && end.status.settles_work() && !end.is_unproven()
            }
            _ => {}
        }
    }

    /// Takes a sub-agent's records. Its prompts are Reins' own, but for the user's `queued` message.
    pub fn apply_to_task(&mut self, record: &Record, queued: Option<&str>) {
        match record {
            Record::Prompt { text, .. } if queued == Some(text) => {
                self.add("message to this task", text)
            }
            Record::Decision { .. } => self.apply(record),
            Record::Restarted => *self = Self::default(),
            _ => {}
        }
    }

    pub fn followed_by(mut self, later: Option<&Self>) -> Self {
        self.current.extend(later.into_iter().flat_map(|it| it.current.clone()));
        self
    }

    fn add(&mut self, occasion: &'static str, text: &str) {
        if std::mem::take(&mut self.is_done) {
            self.earlier.append(&mut self.current);
        }
        self.current.push(Quote { occasion, text: text.into() });
    }

    /// The section that follows `brief`. Empty if the user has said nothing.
    pub fn section(&self, brief: &str) -> String {
        let Some((first, later)) = self.current.split_first() else { return String::new() };
        let (left_out, later) = later.split_at(later.len().saturating_sub(MAX_QUOTES - 1));
        let is_repeated =
            |it: &Quote| it.text.len() > MAX_REPEATED_BYTES && brief.contains(&*it.text);
        let lengths = [first].into_iter().chain(later).filter(|it| !is_repeated(it));
        let share = fair_share(lengths.map(|it| it.text.len()).collect(), MAX_BYTES);
        let tagged = |it: &Quote| match is_repeated(it) {
            true => it.tagged(MAX_REPEATED_BYTES / 4) + "\nThe text above has all of that one.",
            false => it.tagged(share),
        };
        let gap = (!left_out.is_empty()).then(|| format!("[{} more are left out]", left_out.len()));
        let parts = [LEAD.to_owned(), tagged(first)].into_iter().chain(gap);
        let parts = parts.chain(later.iter().map(tagged)).chain(self.earlier_section());
        parts.map(|part| format!("\n\n{part}")).collect()
    }

    /// As many of the latest as fit whole.
    fn earlier_section(&self) -> Option<String> {
        let mut room = MAX_EARLIER_BYTES;
        let fits = |it: &String| room.checked_sub(it.len()).map(|left| room = left).is_some();
        let short = self.earlier.iter().rev().filter(|it| it.text.len() <= MAX_EARLIER_BYTES);
        let mut quotes: Vec<_> = short.map(|it| it.tagged(usize::MAX)).filter(fits).collect();
        quotes.reverse();
        (!quotes.is_empty()).then(|| format!("{EARLIER}\n{}", quotes.join("\n")))
    }
}

impl Quote {
    /// A long text loses its middle, since a request often stands before or after a pasted log.
    fn tagged(&self, max_bytes: usize) -> String {
        let Self { occasion, text } = self;
        let text = if text.len() <= max_bytes {
            text.to_string()
        } else {
            let (head, tail) = (text::head(text, max_bytes / 2), text::tail(text, max_bytes / 2));
            let cut = text::size((text.len() - head.len() - tail.len()) as u64);
            format!("{head}\n[{cut} is left out here]\n{tail}")
        };
        format!("<user kind=\"{occasion}\">\n{text}\n</user>")
    }
}

/// The length to which the longest texts are cut, so that all of them fit in `room`.
fn fair_share(mut lengths: Vec<usize>, mut room: usize) -> usize {
    lengths.sort_unstable();
    for (index, length) in lengths.iter().enumerate() {
        let share = room / (lengths.len() - index);
        if *length > share {
            return share;
        }
        room -= length;
    }
    usize::MAX
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::TurnEnd;

    #[test]
    fn a_long_paste_loses_its_middle_and_crowds_out_no_objection() {
        let mut words = UserWords::default();
        words.apply(&Record::prompt(format!("First{}last", "é".repeat(100_000))));
        let objections = vec!["no cache".repeat(500)];
        words.apply(&Record::PlanAnswered(PlanAnswer { objections, ..PlanAnswer::default() }));
        let section = words.section("");
        for part in ["First", "last", "is left out here", &"no cache".repeat(500)] {
            assert!(section.contains(part), "{part}");
        }
        assert!(section.len() < MAX_BYTES + 1_000);
    }

    #[test]
    fn talk_belongs_to_the_next_request_and_finished_work_does_not() {
        let mut words = UserWords::default();
        for (text, changed) in
            [("old work", vec!["a".into()]), ("an idea", vec![]), ("do it", vec![])]
        {
            words.apply(&Record::prompt(text.into()));
            let end = TurnEnd::new(Status::Unverified, String::new());
            words.apply(&Record::TurnEnd(TurnEnd { changed, ..end }));
        }
        let section = words.section("");
        let (current, earlier) = section.split_once(EARLIER).unwrap();
        assert!(current.contains("an idea") && current.contains("do it"));
        assert!(earlier.contains("old work") && !current.contains("old work"));
    }
}
