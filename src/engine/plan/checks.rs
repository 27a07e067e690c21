//! Which of a plan's checks may run on the strength of its approval.

use crate::engine::agent::Agent;
use crate::plan::Plan;
use crate::policy::Verdict;
use crate::text;

#[derive(Default)]
pub struct Checks {
    pub allowed: Vec<String>,
    pub withheld: Vec<String>,
    /// Why each is withheld.
    pub warnings: Vec<String>,
}

impl Agent {
    /// A check is a command that the model wrote. A person's approval of the plan covers it, unless
    /// there is more to say about it than that it will run.
    pub(super) async fn judge_checks(&self, plan: &Plan, by_a_person: bool) -> Checks {
        let mut commands = plan.all_checks();
        // Only a person may drop a check, or the model would replace one that fails.
        if !by_a_person {
            self.state(|state| {
                commands.extend(state.plan_checks.iter().chain(&state.withheld_checks).cloned())
            });
        }
        // Whoever reads the plan is there by then, even if they are away now.
        let mut policy = self.session.policy(|policy| policy.clone());
        policy.set_attended(by_a_person);
        let mut checks = Checks::default();
        for check in commands {
            let (_, verdict) = self.judge_by(policy.clone(), &check, false).await;
            let why = match verdict {
                Verdict::Allow => None,
                Verdict::Ask(None) if by_a_person => None,
                Verdict::Ask(None) => Some("needs an approval of its own.".to_owned()),
                Verdict::Ask(Some(concern)) => {
                    Some(format!("needs an approval of its own: {concern}."))
                }
                Verdict::Deny(reason) => {
                    Some(format!("will not run, unless it is given with --check. {reason}"))
                }
            };
            match why {
                None => checks.allowed.push(check),
                Some(why) => {
                    checks.warnings.push(format!("The check `{}` {why}", text::fit(&check, 60)));
                    checks.withheld.push(check);
                }
            }
        }
        checks
    }
}
