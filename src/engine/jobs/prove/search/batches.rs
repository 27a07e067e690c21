//! Divides a batch of mutants into smaller ones.

use super::Member;
use crate::engine::services::Trial;

/// Halving a batch this small saves no run, unless most of it passes.
pub const MAX_UNHALVED: usize = 4;

/// Each function that the failure names is likely to fail alone, and the others to pass together.
pub(super) fn split<'a>(batch: Vec<Member<'a>>, trial: &Trial) -> Vec<Vec<Member<'a>>> {
    let plain = |name: &str| name.to_lowercase().replace(['_', ' '], "");
    let failures: Vec<_> = trial.report.failures.iter().map(|name| plain(name)).collect();
    let is_named = |Member { target, .. }: &Member<'_>| {
        let name = plain(&target.name);
        trial.output.contains(&target.marker) || failures.iter().any(|it| it.contains(&name))
    };
    let (named, rest): (Vec<_>, Vec<_>) = batch.into_iter().partition(is_named);
    let size = match rest.len() {
        count if !named.is_empty() => count.max(1),
        count if count <= MAX_UNHALVED => 1,
        count => count.div_ceil(2),
    };
    let mut batches: Vec<_> = named.into_iter().map(|member| vec![member]).collect();
    batches.extend(rest.chunks(size).map(<[_]>::to_vec));
    batches
}

/// Overlapping halves, such that for any two members one half has the first without the second.
/// That takes 5 halves for 10 members, and 9 for 100.
pub fn separating_halves<T: Copy>(batch: &[T]) -> Vec<Vec<T>> {
    // A member's code says which halves have it. Of codes with as many ones, none contains another.
    let codes = |bits: u32| (0..1_u64 << bits).filter(move |code| code.count_ones() == bits / 2);
    let bits = (2..u64::BITS).find(|bits| codes(*bits).count() >= batch.len()).unwrap_or(0);
    let half = |bit| {
        let members = batch.iter().zip(codes(bits)).filter(|(_, code)| code >> bit & 1 == 1);
        members.map(|(member, _)| *member).collect()
    };
    (0..bits).map(half).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_member_is_in_a_half_without_each_other_one() {
        for (count, expected) in [(7, 5), (10, 5), (11, 6), (100, 9)] {
            let halves = separating_halves(&Vec::from_iter(0..count));
            assert_eq!(halves.len(), expected);
            for (a, b) in (0..count).flat_map(|a| (0..count).map(move |b| (a, b))) {
                assert!(a == b || halves.iter().any(|it| it.contains(&a) && !it.contains(&b)));
            }
        }
    }
}
