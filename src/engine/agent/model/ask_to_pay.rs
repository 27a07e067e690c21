//! Asks the user, once, whether money may be spent in place of a subscription.

use super::selector::ModelSelector;
use crate::engine::halt::Halt;
use crate::engine::services::{Cooldown, CooldownCause, Prompts};
use crate::protocol::{Answer, CHATGPT, Question, Record, provider_of, vendor_of};
use crate::provider::chatgpt::USAGE_PAGE;
use crate::{clock, text};

/// Does nothing unless a model is held back and the user has not said yet. The question is withdrawn
/// when the subscription resets.
pub async fn ask_to_pay(selector: &ModelSelector, prompts: &Prompts) -> Result<(), Halt> {
    let (pool, log) = (selector.pool(), selector.log());
    let (fallback, cooldowns) = (pool.paid_fallback(), pool.cooldowns());
    let Some(mut turn) = fallback.turn_to_ask().await else { return Ok(()) };
    let paid = pool.listed().iter().filter(|it| it.costs_money() && cooldowns.of(it).is_none());
    let models: Vec<_> = paid.map(|it| it.model_name()).collect();
    let out = fallback.subscription_that_is_out(cooldowns).filter(|_| !models.is_empty());
    let Some((subscription, cooldown)) = out else { return Ok(()) };
    let name = provider_of(&subscription.model_name()).to_owned();
    let question = Question::Pay { reason: reason(&name, cooldown), models: models.clone() };
    let is_reset_known = cooldown.cause == CooldownCause::QuotaUntilReset;
    let answer = tokio::select! {
        biased;
        answer = prompts.ask(log.id(), question) => answer.ok_or(Halt::Interrupted)?,
        () = clock::sleep_until(cooldown.until), if is_reset_known => return Ok(()),
    };
    match answer {
        Answer::Nobody if std::mem::replace(&mut turn.is_explained, true) => {}
        Answer::Nobody => log.notify(format!(
            "Reins does not pay for {} in place of {name} unasked. To allow that, set `paid_fallback = true` under [routing].",
            models.join(" or ")
        ))?,
        Answer::Always | Answer::Forever => {
            fallback.allow_for_good().or_else(|problem| log.record(Record::Error(problem)))?
        }
        _ => fallback.set_allowed(answer == Answer::Yes),
    }
    Ok(())
}

fn reason(name: &str, cooldown: Cooldown) -> String {
    match cooldown.cause {
        CooldownCause::QuotaUntilReset => {
            let left = clock::between(clock::now(), cooldown.until).as_secs_f64();
            format!("{name} is used up, and resets in {}.", text::roughly(left))
        }
        CooldownCause::Quota if vendor_of(name) == CHATGPT => {
            format!("{name} is used up. Manage usage at {USAGE_PAGE}")
        }
        CooldownCause::Quota => format!("{name} is used up, and does not tell until when."),
        CooldownCause::Outage => format!("{name} is failing."),
        CooldownCause::Lasting => format!("{name} is signed out, or refuses the work."),
    }
}
