//! Puts waypoints in rows. The session's own way runs straight down, so a long session is no deeper
//! than a short one, and only what branches off is indented.

use std::collections::HashMap;

use super::trial;
use crate::protocol::{EntryId, Waypoint};

/// Deeper branches line up with those of this depth.
const DEEPEST: usize = 8;

pub struct Twig {
    pub point: Waypoint,
    /// The lines to its left.
    pub rail: String,
}

pub fn grow(waypoints: Vec<Waypoint>) -> Vec<Twig> {
    let mut children: HashMap<Option<EntryId>, Vec<Waypoint>> = HashMap::new();
    waypoints.into_iter().for_each(|point| children.entry(point.parent).or_default().push(point));
    let (mut twigs, mut pending) = (Vec::new(), Vec::new());
    let (mut parent, mut rail) = (None, String::new());
    loop {
        let mut branches = children.remove(&parent).unwrap_or_default();
        let live = branches.iter().position(|point| point.is_live);
        // Where the session itself is, nothing goes straight on.
        let is_on_dead_branch = !rail.is_empty();
        let stem =
            live.or(branches.iter().rposition(|point| is_on_dead_branch && trial(point).is_none()));
        let stem =
            stem.map(|at| (Twig { point: branches.remove(at), rail: rail.clone() }, rail.clone()));
        let mut is_last = stem.is_none();
        pending.extend(stem);
        let outer: String = rail.chars().take(2 * (DEEPEST - 1)).collect();
        for point in branches.into_iter().rev() {
            let (fork, onward) =
                if std::mem::take(&mut is_last) { ("└─", "  ") } else { ("├─", "│ ") };
            pending
                .push((Twig { point, rail: format!("{outer}{fork}") }, format!("{outer}{onward}")));
        }
        let Some((twig, onward)) = pending.pop() else { return twigs };
        (parent, rail) = (Some(twig.point.id), onward);
        twigs.push(twig);
    }
}
