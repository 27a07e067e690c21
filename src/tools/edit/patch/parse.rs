//! Reads the `*** Begin Patch` form.

use crate::text;

pub struct Section<'a> {
    pub path: &'a str,
    pub operation: Operation<'a>,
}

pub enum Operation<'a> {
    Add(String),
    Delete,
    Update { move_to: Option<&'a str>, hunks: Vec<PatchHunk<'a>> },
}

#[derive(Default)]
pub struct PatchHunk<'a> {
    /// Lines to find first, from `@@` headers.
    pub anchors: Vec<&'a str>,
    pub lines: Vec<HunkLine<'a>>,
    pub at_end: bool,
}

#[derive(Clone, Copy)]
pub enum HunkLine<'a> {
    Keep(&'a str),
    Remove(&'a str),
    Insert(&'a str),
}

impl<'a> HunkLine<'a> {
    /// The line that the file must already have, if any.
    pub fn old(self) -> Option<&'a str> {
        match self {
            Self::Keep(old) | Self::Remove(old) => Some(old),
            Self::Insert(_) => None,
        }
    }

    /// The line that the file has afterwards, if any.
    pub fn kept_or_new(self) -> Option<&'a str> {
        match self {
            Self::Keep(new) | Self::Insert(new) => Some(new),
            Self::Remove(_) => None,
        }
    }
}

pub fn parse(patch: &str) -> Result<Vec<Section<'_>>, String> {
    let mut lines =
        (1..).zip(patch.lines()).skip_while(|(_, line)| line.trim() != "*** Begin Patch");
    lines.next().ok_or(
        "The patch must start with the line `*** Begin Patch`. It is no unified diff: each file \
         starts with a line such as `*** Update File: a.py`.",
    )?;
    let mut sections: Vec<Section<'_>> = Vec::new();
    for (number, line) in lines {
        if line.trim_end() == "*** End Patch" {
            return if sections.is_empty() {
                Err("The patch is empty.".into())
            } else {
                Ok(sections)
            };
        }
        if let Some(section) = header(line) {
            sections.push(section);
        } else if !sections.last_mut().is_some_and(|last| last.operation.take(line))
            && !line.is_empty()
        {
            return Err(format!(
                "Line {number} of the patch is not understood: {:?}. Expected `*** Add File:`, \
                 `*** Update File:`, `*** Delete File:`, `@@`, or a line that starts with a space, + or -.",
                text::clip(line, 200)
            ));
        }
    }
    Err("The patch must end with the line `*** End Patch`.".into())
}

fn header(line: &str) -> Option<Section<'_>> {
    let (verb, path) = line.strip_prefix("*** ")?.split_once(" File:")?;
    let operation = match verb {
        "Add" => Operation::Add(String::new()),
        "Delete" => Operation::Delete,
        "Update" => Operation::Update { move_to: None, hunks: Vec::new() },
        _ => return None,
    };
    Some(Section { path: path.trim(), operation })
}

impl<'a> Operation<'a> {
    /// Adds the line to this operation. Returns false if it does not belong.
    fn take(&mut self, line: &'a str) -> bool {
        match self {
            Self::Delete => false,
            Self::Add(content) => {
                line.strip_prefix('+').map(|line| content.extend([line, "\n"])).is_some()
            }
            Self::Update { move_to, hunks } => match line.strip_prefix("*** Move to:") {
                Some(path) => move_to.replace(path.trim()).is_none(),
                None => take_hunk_line(hunks, line),
            },
        }
    }
}

fn take_hunk_line<'a>(hunks: &mut Vec<PatchHunk<'a>>, line: &'a str) -> bool {
    if hunks.last().is_none_or(|hunk| line.starts_with("@@") && !hunk.lines.is_empty()) {
        hunks.push(PatchHunk::default());
    }
    let Some(hunk) = hunks.last_mut() else { return false };
    match line.split_at_checked(1) {
        // Editors and models strip the space from a blank line of context.
        _ if line.is_empty() => hunk.lines.push(HunkLine::Keep("")),
        Some((" ", rest)) => hunk.lines.push(HunkLine::Keep(rest)),
        Some(("-", rest)) => hunk.lines.push(HunkLine::Remove(rest)),
        Some(("+", rest)) => hunk.lines.push(HunkLine::Insert(rest)),
        _ if line.trim_end() == "*** End of File" => hunk.at_end = true,
        // A unified diff's `@@ -1,2 +1,3 @@` has only line numbers, which models get wrong.
        _ if line.starts_with("@@ -") => {}
        _ if line.starts_with("@@") => {
            hunk.anchors.extend(Some(line.trim_matches('@').trim()).filter(|a| !a.is_empty()));
        }
        _ => return false,
    }
    true
}
