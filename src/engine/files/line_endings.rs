//! Git may give a checkout other line endings than the user's own files have.

use std::io;

use crate::protocol::{Node, TreeChange};
use crate::workspace::{LINK, Store};

/// Converts both sides of `change`, if its old side has other line endings than `model` throughout.
pub fn like(store: &Store, model: &Option<Node>, change: &TreeChange) -> io::Result<TreeChange> {
    let mut change = change.clone();
    if *model == change.old {
        return Ok(change);
    }
    let wanted = text(store, model)?.as_deref().and_then(ending);
    let found = text(store, &change.old)?.as_deref().and_then(ending);
    let Some((wanted, _)) = wanted.zip(found).filter(|(wanted, found)| wanted != found) else {
        return Ok(change);
    };
    for side in [&mut change.old, &mut change.new] {
        let Some((bytes, node)) = text(store, side)?.zip(side.as_mut()) else { continue };
        let converted = lines(&bytes).flat_map(|line| match line.strip_suffix(b"\n") {
            Some(line) => [line.strip_suffix(b"\r").unwrap_or(line), wanted.as_bytes()],
            None => [line, &[]],
        });
        node.id = store.put_file(&Vec::from_iter(converted.flatten().copied()))?;
    }
    Ok(change)
}

fn text(store: &Store, node: &Option<Node>) -> io::Result<Option<Vec<u8>>> {
    let Some(node) = node.as_ref().filter(|it| it.mode != LINK && !it.is_folder()) else {
        return Ok(None);
    };
    Ok(store.content(node)?.filter(|bytes| !bytes.contains(&0)))
}

fn lines(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split_inclusive(|byte| *byte == b'\n')
}

/// The ending that all lines share.
fn ending(text: &[u8]) -> Option<&'static str> {
    let ended = lines(text).filter(|line| line.ends_with(b"\n"));
    let mut endings = ended.map(|line| if line.ends_with(b"\r\n") { "\r\n" } else { "\n" });
    let first = endings.next()?;
    endings.all(|it| it == first).then_some(first)
}
