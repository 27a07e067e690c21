//! Which verdicts make Reins ask before it commits or merges the work.

use super::check_list::users_checks;
use crate::engine::services::AgentLog;
use crate::engine::setup::Setup;
use crate::protocol::{Status, TurnEnd};

/// The last verdict, if it leaves the work in doubt. Work in a project without checks is not.
pub fn doubtful_verdict(setup: &Setup, log: &AgentLog) -> Option<TurnEnd> {
    let (end, has_plan_checks) = log.state(|it| (it.verdict.clone(), !it.plan_checks.is_empty()));
    end.filter(|end| match end.status {
        Status::Verified | Status::Unchanged | Status::Planned => false,
        Status::Unverified => end.is_unproven(),
        Status::Failed | Status::Blocked => true,
        Status::Limit | Status::Interrupted | Status::Error => {
            has_plan_checks || !users_checks(setup, log.session()).is_empty()
        }
    })
}
