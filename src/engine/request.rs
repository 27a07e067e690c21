//! Gets one whole reply into the journal. A retry repeats a request, never a side effect.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::agent::{Agent, Halt};
use super::context::budget;
use super::models::Seat;
use super::outages::Spell;
use super::session::Session;
use super::spending::Reservation;
use super::state::AgentState;
use crate::clock;
use crate::protocol::{Activity, Delta, Layer, Message, Record, Reply, Stop, Topic};
use crate::provider::{Blame, Fault, Memo, Provider, Request, Retry};

const FIRST_PAUSE: Duration = Duration::from_millis(500);
const STAGGER: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);
/// A server that asks for more than this is better reported than waited for.
const LONGEST_REQUESTED_PAUSE: Duration = Duration::from_secs(600);

/// How often one request is made shorter for a server that calls it too long.
pub const MOST_SHRINKS: usize = 6;

const MOST_CORRECTIONS: usize = 3;
const MALFORMED: &str = "Your last call was malformed, and nothing ran. Make it again with valid \
                         JSON arguments; if it was long, in smaller steps.";

pub enum Purpose {
    /// The next step, on the agent's own context.
    Work { with_images: bool },
    /// Words only, on these messages, and not shown as they come.
    /// With a seat, that one is asked in place of the agent's own.
    Summary(Arc<Vec<Message>>, Option<Seat>),
}

impl Agent {
    pub async fn request(&self) -> Result<Reply, Halt> {
        let is_sealed = |message: &Message| message.reply().is_some_and(Reply::is_sealed);
        let (mut shrinks, mut corrections) = (0, 0);
        let mut spell = Spell::default();
        // Images go for good only if leaving them out is what helped.
        let mut against_images = None;
        let mut reply = loop {
            self.make_room().await?;
            self.load_images().await?;
            let outcome = self
                .obtain(Purpose::Work { with_images: against_images.is_none() }, &mut spell)
                .await?;
            self.session.announce_window(&self.id)?;
            let fault = match outcome {
                Ok(reply) => break reply,
                Err(fault) => fault,
            };
            match fault.blame {
                Some(Blame::Seals) if self.state(|state| state.messages.iter().any(is_sealed)) => {
                    self.record(Record::Unsealed { reason: fault.problem.message })?;
                }
                Some(Blame::Length) if shrinks < MOST_SHRINKS && self.shrink().await? => {
                    shrinks += 1
                }
                Some(Blame::Images) if against_images.is_none() => {
                    against_images = Some(fault.problem.message)
                }
                Some(Blame::Call) if corrections < MOST_CORRECTIONS => {
                    corrections += 1;
                    self.brief(Topic::Correction, MALFORMED)?;
                }
                Some(_) | None => self.get_around(fault, &mut spell).await?,
            }
        };
        if let Some(reason) = against_images {
            self.record(Record::ImagesDropped { reason })?;
        }
        self.make_ids_unique(&mut reply);
        // A mask would break the signature, so such reasoning is left out whole.
        let sealed = serde_json::json!([reply.layout, reply.reasoning_blocks]);
        if self.session.masks().current().finds(sealed.to_string()) {
            reply.unseal();
        }
        self.record(Record::Reply(reply.clone()))?;
        Ok(reply)
    }

    /// Tries until there is a reply, or a fault that another try would not mend.
    pub async fn obtain(
        &self,
        purpose: Purpose,
        spell: &mut Spell,
    ) -> Result<Result<Reply, Fault>, Halt> {
        let mut retries = 0;
        loop {
            let (seat, is_own) = match &purpose {
                Purpose::Summary(_, Some(seat)) => (seat.clone(), false),
                Purpose::Summary(_, None) | Purpose::Work { .. } => (self.seat().clone(), true),
            };
            let model = seat.provider.model_name();
            let provider = model.split('/').next().unwrap_or_default();
            self.wait_out_rate_limit(provider).await?;
            let began = Instant::now();
            let fault = match self.attempt(&seat, &purpose).await? {
                Ok(reply) => {
                    self.session.routing.benches.lock().remove(&model);
                    let milliseconds = began.elapsed().as_millis() as u64;
                    return Ok(Ok(Reply { milliseconds, retries: retries.into(), ..reply }));
                }
                Err(fault) => fault,
            };
            self.show(Delta::Discard);
            // The same request would most likely get the same broken call.
            let is_correctable =
                fault.blame == Some(Blame::Call) && matches!(purpose, Purpose::Work { .. });
            let retry = fault.retry.filter(|_| is_own && !is_correctable);
            let pause = retry.and_then(|retry| pause(retry, retries));
            let Some(pause) = pause.filter(|it| *it <= LONGEST_PAUSE || !self.has_stand_in(&model))
            else {
                return Ok(Err(fault));
            };
            let at = clock::after(clock::now(), pause);
            if fault.problem.layer == Layer::Quota {
                self.session.note_rate_limit(provider, at);
            }
            self.tell_of(&fault, None, spell)?;
            self.set_activity(Activity::Retrying { reason: fault.problem.message, at });
            self.unless_interrupted(clock::sleep_until(at)).await?;
            retries += 1;
        }
    }

    /// A limit that one agent has met holds for all. They come back a little apart.
    async fn wait_out_rate_limit(&self, provider: &str) -> Result<(), Halt> {
        let end = || {
            self.session.rate_limits.lock().get(provider).copied().filter(|end| *end > clock::now())
        };
        while let Some(end) = end() {
            self.set_activity(Activity::Waiting("waiting out a rate limit".into()));
            let staggered = clock::after(end, STAGGER.mul_f64(fastrand::f64()));
            self.unless_interrupted(clock::sleep_until(staggered)).await?;
        }
        Ok(())
    }

    /// An interrupt keeps the words that had arrived, and none of the calls.
    async fn attempt(&self, seat: &Seat, purpose: &Purpose) -> Result<Result<Reply, Fault>, Halt> {
        let provider = &seat.provider;
        let (messages, memo) = match purpose {
            Purpose::Work { with_images: true } => {
                self.state(|state| (state.messages.clone(), state.memo.clone()))
            }
            Purpose::Work { with_images: false } => {
                (self.state(AgentState::without_images).into(), Memo::default())
            }
            Purpose::Summary(messages, _) => (messages.clone(), Memo::default()),
        };
        let is_work = matches!(purpose, Purpose::Work { .. });
        // The server's own count may be above our estimate.
        let surplus = self.state(|state| state.counted.saturating_sub(state.estimated));
        let more_tokens = if is_work { surplus.max(self.tool_tokens) } else { self.tool_tokens };
        let reservation = self.session.reserve(provider, &messages, more_tokens);
        let reservation = self.unless_interrupted(reservation).await?.map_err(Halt::Limit)?;
        self.set_activity(if is_work { Activity::Thinking } else { Activity::Summarising });
        let (mut text, mut received) = (String::new(), 0);
        let mut progress = |delta: Delta| {
            received += delta.reply_bytes();
            if is_work {
                match &delta {
                    Delta::Text(more) => text.push_str(more),
                    Delta::Discard => text.clear(),
                    _ => {}
                }
                self.show(delta);
            }
        };
        let request = Request {
            messages: &messages,
            memo: &memo,
            tools: &self.tools,
            may_call: is_work,
            effort: seat.effort.as_deref(),
            ceiling: reservation.as_ref().and_then(|reservation| reservation.ceiling),
        };
        let outcome = self.unless_interrupted(provider.reply(request, &mut progress)).await;
        if let Some(reservation) = reservation.filter(|_| !matches!(outcome, Ok(Ok(_)))) {
            reservation.forfeit(received);
        }
        if outcome.is_err() && !text.is_empty() {
            let model = provider.model_name();
            self.record(Record::Reply(Reply {
                model,
                text,
                stop: Stop::Interrupted,
                ..Reply::default()
            }))?;
        }
        outcome
    }

    /// Some servers give calls no id, and some give the same ones in every reply.
    fn make_ids_unique(&self, reply: &mut Reply) {
        self.state(|state| {
            let mut fresh = HashSet::new();
            for call in &mut reply.calls {
                while call.id.is_empty()
                    || state.call_ids.contains(&call.id)
                    || !fresh.insert(call.id.clone())
                {
                    call.id = std::iter::repeat_with(fastrand::alphanumeric).take(9).collect();
                }
            }
        });
    }
}

impl Session {
    fn note_rate_limit(&self, provider: &str, end: Timestamp) {
        let mut limits = self.rate_limits.lock();
        let known = limits.entry(provider.to_owned()).or_insert(end);
        *known = end.max(*known);
    }

    /// The error says why no further request may be made.
    pub async fn reserve(
        &self,
        provider: &Provider,
        messages: &[Message],
        more_tokens: usize,
    ) -> Result<Option<Reservation<'_>>, String> {
        let tokens = || messages.iter().map(budget::of_message).sum::<usize>() + more_tokens;
        self.spending.reserve(provider, tokens, || self.state(|state| state.tally)).await
    }
}

/// How long to wait before the next try, or `None` to give up.
fn pause(retry: Retry, retries: u32) -> Option<Duration> {
    let backoff = FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(retries)).min(LONGEST_PAUSE);
    let pause = retry.after.unwrap_or_else(|| backoff.mul_f64(0.75 + fastrand::f64() / 2.0));
    (retries < retry.limit && pause <= LONGEST_REQUESTED_PAUSE).then_some(pause)
}
