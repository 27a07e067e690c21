//! The user's comments on lines, until they are sent as one message.

use std::fmt::Write;

use crate::protocol::{
    ChangedFile, Command, Comment, DiffLine, FileDiff, LineKind, ObjectId, TreeChange,
};

#[derive(Default)]
pub struct Comments {
    written: Vec<Comment>,
    /// The line that the user is commenting on. The diff may change meanwhile.
    open: Option<Comment>,
    /// The files with comments that the last list lacked. Another scope may bring them back.
    unlisted: Vec<String>,
    /// `written`, as it was last saved.
    saved: Vec<Comment>,
    /// True if `written` differs from what the session keeps.
    is_unsaved: bool,
}

impl Comments {
    pub fn restored(written: Vec<Comment>) -> Self {
        Self { saved: written.clone(), written, ..Self::default() }
    }

    pub fn len(&self) -> usize {
        self.written.len()
    }

    /// The lines of context with which a diff shows the line of every comment.
    pub fn context(&self) -> usize {
        self.written.iter().map(|comment| comment.context).max().unwrap_or(0)
    }

    pub fn is_unsaved(&self) -> bool {
        self.is_unsaved
    }

    pub fn take_unsaved(&mut self) -> Option<Command> {
        let new = std::mem::take(&mut self.is_unsaved).then(|| self.written.clone())?;
        Some(Command::SaveComments { old: std::mem::replace(&mut self.saved, new.clone()), new })
    }

    /// An edit can bring two comments to one line.
    pub fn on<'a>(&'a self, path: &str, line: &DiffLine) -> impl Iterator<Item = &'a str> {
        let here = self.written.iter().filter(move |it| {
            !it.is_gone && it.path == path && it.number == line.number && is_alike(it, line)
        });
        here.map(|comment| &*comment.text)
    }

    pub fn begin(&mut self, change: &TreeChange, diff: &FileDiff, line: &DiffLine, context: usize) {
        let mut comment =
            Comment::on_line(&change.path, line.kind, line.number, &line.text, context);
        follow(&mut comment, change, diff);
        self.open = Some(comment);
    }

    /// The number of the line that the user is commenting on.
    pub fn open_line(&self) -> Option<usize> {
        self.open.as_ref().map(|comment| comment.number)
    }

    /// Saves the open comment, in place of those on its line. An empty `text` only deletes them.
    pub fn finish(&mut self, text: &str) {
        let Some(open) = self.open.take() else { return };
        let place =
            |it: &Comment| (it.path.clone(), it.number, it.is_removed, it.is_gone, it.code.clone());
        self.written.retain(|other| place(other) != place(&open));
        let text = text.trim().to_owned();
        self.written.extend((!text.is_empty()).then_some(Comment { text, ..open }));
        self.is_unsaved = true;
    }

    /// Adds a comment beside any others on its line.
    pub fn add(&mut self, comment: Comment) {
        self.written.push(comment);
        self.is_unsaved = true;
    }

    pub fn set_diff(&mut self, change: &TreeChange, diff: &FileDiff) {
        let all = self.written.iter_mut().chain(&mut self.open);
        all.filter(|it| it.path == change.path).for_each(|it| follow(it, change, diff));
    }

    /// A comment on a file that has changed is judged once that file's diff is shown.
    pub fn set_files(&mut self, files: &[ChangedFile]) {
        for comment in &mut self.written {
            let is_listed = files.iter().any(|file| file.shown.path == comment.path);
            let was_unlisted = self.unlisted.contains(&comment.path);
            comment.is_gone = !is_listed || comment.is_gone && !was_unlisted;
        }
        let paths = self.written.iter().map(|comment| comment.path.clone());
        self.unlisted =
            paths.filter(|path| files.iter().all(|file| file.shown.path != *path)).collect();
    }

    pub fn has_gone(&self) -> bool {
        self.written.iter().any(|comment| comment.is_gone)
    }

    pub fn discard_gone(&mut self) {
        self.written.retain(|comment| !comment.is_gone);
        self.is_unsaved = true;
    }

    /// The comments, in the order of their files and lines.
    pub fn all(&self) -> Vec<&Comment> {
        let mut all = Vec::from_iter(&self.written);
        all.sort_by_key(|comment| (&comment.path, comment.number));
        all
    }

    pub fn remove(&mut self, unwanted: &[Comment]) {
        self.written.retain(|comment| !comment.is_among(unwanted));
        self.is_unsaved = true;
    }

    pub fn take_message(&mut self, files: &[ChangedFile]) -> Option<String> {
        let message = self.message(files)?;
        (self.written, self.is_unsaved) = (Vec::new(), true);
        Some(message)
    }

    /// Whether there are comments, and `message` has each of them with its line.
    pub fn are_all_in(&self, message: &str) -> bool {
        self.len() > 0 && self.written.iter().all(|comment| message.contains(&quote(comment)))
    }

    pub fn message(&self, files: &[ChangedFile]) -> Option<String> {
        let mut message = (self.len() > 0).then(|| "My comments on the changes:".to_owned())?;
        for comment in self.all() {
            let Comment { path, number, .. } = comment;
            let file = files.iter().find(|file| file.shown.path == *path);
            let remark = match file {
                Some(file) if version(&file.shown) != comment.version => {
                    " (the file has changed since)"
                }
                _ if comment.is_gone => " (this line is gone from the diff)",
                _ if comment.is_removed => " (a removed line)",
                _ => "",
            };
            let _ = write!(message, "\n\n{path}:{number}{remark}{}", quote(comment));
        }
        Some(message)
    }
}

fn quote(Comment { code, text, .. }: &Comment) -> String {
    format!("\n> {}\n{text}", code.trim())
}

fn version(change: &TreeChange) -> Option<ObjectId> {
    change.new.as_ref().map(|node| node.id.clone())
}

fn is_alike(comment: &Comment, line: &DiffLine) -> bool {
    line.text == comment.code && (line.kind == LineKind::Removed) == comment.is_removed
}

/// Finds the comment's line again, since an edit above it may have changed its number. Of lines with
/// the same code, only one that still has a neighbour of the comment's can be its line.
fn follow(comment: &mut Comment, change: &TreeChange, diff: &FileDiff) {
    let other_side = if comment.is_removed { LineKind::Added } else { LineKind::Removed };
    let mut alike = Vec::new();
    for hunk in &diff.hunks {
        let lines: Vec<_> = hunk.lines.iter().filter(|line| line.kind != other_side).collect();
        let text = |at: usize| lines.get(at).map(|line| line.text.clone()).unwrap_or_default();
        for (at, line) in lines.iter().enumerate().filter(|(_, line)| is_alike(comment, line)) {
            alike.push((line.number, [text(at.wrapping_sub(1)), text(at + 1)]));
        }
    }
    let shared = |around: &[String; 2]| match &comment.neighbours {
        Some(known) => known.iter().zip(around).filter(|(known, now)| known == now).count(),
        None => 1,
    };
    // An empty line or a bracket stands beside any twin.
    let is_telling =
        |(known, now): (&String, &String)| known == now && now.contains(char::is_alphanumeric);
    // In the same file, only the context can have changed a line's neighbours.
    let is_same_file = comment.version.is_some() && comment.version == version(change);
    let place = (is_same_file && !comment.is_gone).then_some(comment.number);
    let unmoved = alike.iter().find(|(number, _)| Some(*number) == place);
    let candidates = alike.iter().filter(|(_, around)| {
        comment
            .neighbours
            .as_ref()
            .is_none_or(|known| known == around || known.iter().zip(around).any(is_telling))
    });
    let best = unmoved.or(candidates
        .min_by_key(|(number, around)| (2 - shared(around), number.abs_diff(comment.number))));
    (comment.is_gone, comment.version) = (best.is_none(), version(change));
    if let Some((number, around)) = best {
        let has_twins = alike.len() > 1 || comment.neighbours.is_some();
        (comment.number, comment.neighbours) = (*number, has_twins.then(|| around.clone()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_does_not_have_a_later_comment_for_sharing_its_words() {
        let on = |code, text: &str| Comment {
            text: text.into(),
            ..Comment::on_line("a", LineKind::Added, 1, code, 0)
        };
        let mut comments = Comments::restored(vec![on("one", "Why so?")]);
        let message = comments.message(&[]).unwrap();
        assert!(comments.are_all_in(&message));
        comments.add(on("two", "Why"));
        assert!(!comments.are_all_in(&message));
    }

    #[test]
    fn a_comment_follows_its_line_and_never_moves_to_a_twin() {
        let diff = |text: &str| {
            let line = |(number, text)| serde_json::json!({"kind": "added", "number": number, "text": text});
            let lines = Vec::from_iter((1..).zip(text.lines()).map(line));
            let hunks = serde_json::from_value(serde_json::json!([{"lines": lines}])).unwrap();
            FileDiff { hunks, ..FileDiff::without_hunks("a.txt", crate::plan::Change::Added) }
        };
        let change = TreeChange { path: "a.txt".into(), old: None, new: None };
        let first = diff("a\nsame\nb\nc\nsame\nd\n");
        for (now, expected) in
            [("x\ny\nz\na\nsame\nb\nc\nsame\nd\n", Some(8)), ("a\nsame\nb\nc\nd\n", None)]
        {
            let mut comments = Comments::default();
            comments.begin(&change, &first, &first.hunks[0].lines[4], 3);
            comments.finish("why?");
            comments.set_diff(&change, &diff(now));
            let comment = &comments.written[0];
            assert_eq!((!comment.is_gone).then_some(comment.number), expected, "{now}");
        }
    }
}
