//! Which of a plan's checks may run on the strength of its approval.

use crate::engine::services::Executor;
use crate::plan::Plan;
use crate::policy::PolicyDecision;
use crate::text;

#[derive(Default)]
pub struct PlanChecks {
    pub allowed: Vec<String>,
    pub withheld: Vec<String>,
    /// Why each of `withheld` is withheld.
    pub warnings: Vec<String>,
}

/// A check is a command that the model wrote. A person's approval of the plan covers it, unless the
/// policy has a concern about that command.
pub async fn judge(exec: &Executor, plan: &Plan, is_by_a_person: bool) -> PlanChecks {
    let mut commands = plan.all_checks();
    // Only a person may drop an earlier plan's check, or the model would replace one that fails.
    if !is_by_a_person {
        exec.log()
            .state(|it| commands.extend(it.plan_checks.iter().chain(&it.withheld_checks).cloned()));
    }
    // Whoever reads the plan is there by then, even if they are away now.
    let mut policy = exec.approver().permissions().policy(|policy| policy.clone());
    policy.set_attended(is_by_a_person);
    let mut checks = PlanChecks::default();
    for check in commands {
        let why = match exec.judge_by(policy.clone(), &check, false).await.1 {
            PolicyDecision::Allow => None,
            PolicyDecision::Ask(None) if is_by_a_person => None,
            PolicyDecision::Ask(None) => Some("needs an approval of its own.".to_owned()),
            PolicyDecision::Ask(Some(concern)) => {
                Some(format!("needs an approval of its own: {concern}."))
            }
            PolicyDecision::Deny(reason) => {
                Some(format!("will not run, unless it is given with --check. {reason}"))
            }
        };
        match why {
            None => checks.allowed.push(check),
            Some(why) => {
                checks.warnings.push(format!("The check {} {why}", text::quote(&check)));
                checks.withheld.push(check);
            }
        }
    }
    checks
}
