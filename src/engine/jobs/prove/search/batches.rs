//! Divides a batch of mutants into smaller ones.

use super::Member;
use crate::engine::services::Trial;

/// Halving a batch this small saves no run, unless most of it passes.
const MAX_UNHALVED: usize = 4;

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
