//! Asks the user, once, whether money may be spent in place of a subscription.

use jiff::Timestamp;

use super::selector::ModelSelector;
use crate::engine::halt::Halt;
use crate::engine::services::{Cooldown, CooldownCause, Prompts};
use crate::protocol::{Answer, Question, Record, provider_of};
use crate::provider::Provider;
use crate::provider::chatgpt::USAGE_PAGE;
use crate::{clock, text};

/// For when every listed subscription is out. The question is withdrawn when one resets.
pub async fn ask_to_take_over(selector: &ModelSelector, prompts: &Prompts) -> Result<(), Halt> {
    let pool = selector.pool();
    let (fallback, cooldowns) = (pool.paid_fallback(), pool.cooldowns());
    let paid =
        pool.listed().iter().filter(|it| fallback.holds_back(it) && cooldowns.of(it).is_none());
    let models: Vec<_> = paid.map(|it| it.model_name()).collect();
    let next = fallback.next_subscription(cooldowns).filter(|_| !models.is_empty());
    let Some((subscription, Some(cooldown))) = next else { return Ok(()) };
    let reset = (cooldown.cause == CooldownCause::QuotaUntilReset).then_some(cooldown.until);
    ask_to_pay(selector, prompts, reason(subscription, cooldown), models, reset).await
}

/// For when only a model that is held back is stronger than the agent's.
pub async fn ask_to_escalate(selector: &ModelSelector, prompts: &Prompts) -> Result<(), Halt> {
    let Some(model) = selector.stronger_if_paid() else { return Ok(()) };
    let reason = format!("The work of {} keeps failing.", selector.model_name());
    ask_to_pay(selector, prompts, reason, vec![model], None).await
}

/// Does nothing if the user has said already. The question is withdrawn at `until`.
pub async fn ask_to_pay(
    selector: &ModelSelector,
    prompts: &Prompts,
    reason: String,
    models: Vec<String>,
    until: Option<Timestamp>,
) -> Result<(), Halt> {
    let (fallback, log) = (selector.pool().paid_fallback(), selector.log());
    let Some(mut turn) = fallback.turn_to_ask().await else { return Ok(()) };
    let question = Question::Pay { reason, models: models.clone() };
    let answer = tokio::select! {
        biased;
        answer = prompts.ask(log.id(), question) => answer.ok_or(Halt::Interrupted)?,
        () = clock::sleep_until(until.unwrap_or_default()), if until.is_some() => return Ok(()),
    };
    match answer {
        Answer::Nobody if std::mem::replace(&mut turn.is_explained, true) => {}
        Answer::Nobody => log.notify(format!(
            "Reins does not pay for {} in place of your subscription unasked. To allow that, set `paid_fallback = true` under [routing].",
            models.join(" or ")
        ))?,
        Answer::Always | Answer::Forever => {
            fallback.allow_for_good().or_else(|problem| log.record(Record::Error(problem)))?
        }
        _ => fallback.set_allowed(answer == Answer::Yes),
    }
    Ok(())
}

fn reason(subscription: &Provider, cooldown: Cooldown) -> String {
    if let Provider::Unopened { problem, .. } = subscription {
        return format!("{}.", problem.message);
    }
    let model = subscription.model_name();
    let name = provider_of(&model);
    match cooldown.cause {
        CooldownCause::QuotaUntilReset => {
            let left = clock::between(clock::now(), cooldown.until).as_secs_f64();
            format!("{name} is used up, and resets in {}.", text::roughly(left))
        }
        CooldownCause::Quota if subscription.is_on_chatgpt() => {
            format!("{name} is used up. Manage usage at {USAGE_PAGE}")
        }
        CooldownCause::Quota => format!("{name} is used up, and does not tell until when."),
        CooldownCause::Outage => format!("{name} is failing."),
        CooldownCause::Lasting => format!("{name} is signed out, or refuses the work."),
    }
}
