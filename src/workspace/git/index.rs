//! Reads which files git tracks from its index, in versions 2 to 4.
//!
//! Running git would run what the repository configures, such as a file-system monitor. What a
//! split or sparse index keeps elsewhere counts as untracked, which hides more and never less.

use std::collections::HashMap;

use crate::protocol::ObjectId;

/// Times, device, inode, mode, owner and size.
const STAT_BYTES: usize = 40;
const EXTENDED: u16 = 0x4000;

/// The content that git holds for each of `wanted` that it tracks. `None` if the index is damaged.
pub fn look_up(
    index: &[u8],
    id_bytes: usize,
    wanted: &[&[u8]],
) -> Option<HashMap<Vec<u8>, ObjectId>> {
    let mut rest = index.strip_prefix(b"DIRC")?;
    let version = u32::from_be_bytes(take(&mut rest)?);
    let count = u32::from_be_bytes(take(&mut rest)?);
    let mut found = HashMap::new();
    let mut path = Vec::new();
    for _ in 0..count {
        let start = rest.len();
        let id = &rest.split_off(..STAT_BYTES + id_bytes)?[STAT_BYTES..];
        if u16::from_be_bytes(take(&mut rest)?) & EXTENDED != 0 {
            take::<2>(&mut rest)?;
        }
        // Version 4 gives a path as an edit of the one before it, and pads nothing.
        let dropped = if version == 4 { varint(&mut rest)? } else { path.len() };
        path.truncate(path.len().checked_sub(dropped)?);
        path.extend(rest.split_off(..rest.iter().position(|byte| *byte == 0)?)?);
        let terminator = if version == 4 { 1 } else { 8 - (start - rest.len()) % 8 };
        rest.split_off(..terminator)?;
        let ends = path.iter().enumerate().filter(|(_, byte)| **byte == b'/').map(|(at, _)| at);
        for name in ends.chain([path.len()]).map(|end| &path[..end]) {
            if wanted.binary_search(&name).is_ok() {
                found.insert(name.to_vec(), ObjectId(hex::encode(id)));
            }
        }
    }
    Some(found)
}

fn take<const N: usize>(rest: &mut &[u8]) -> Option<[u8; N]> {
    rest.split_off(..N)?.try_into().ok()
}

fn varint(rest: &mut &[u8]) -> Option<usize> {
    let mut value = 0_usize;
    loop {
        let [byte] = take(rest)?;
        value = value.checked_add(usize::from(byte & 0x7f))?;
        if byte & 0x80 == 0 {
            return Some(value);
        }
        value = value.checked_add(1)?.checked_mul(128)?;
    }
}
