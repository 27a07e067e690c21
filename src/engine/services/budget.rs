//! Holds a session to `--max-cost` and `--max-time`.
//!
//! A request reserves the most that it can cost before it is sent, so that those in flight cannot
//! overrun the budget together.

use std::pin::pin;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::config::{DEFAULT_MAX_OUTPUT, Model, Prices};
use crate::engine::halt::Interrupt;
use crate::protocol::UsageTotal;
use crate::provider::Provider;
use crate::text;

/// A request that can pay for fewer tokens of reply than this is not made.
const MIN_REPLY_TOKENS: u64 = 256;
/// A server may count this much more input than we estimate.
const INPUT_MARGIN: f64 = 1.2;
/// The figure for code, which has more tokens than prose.
const BYTES_PER_TOKEN: usize = 3;
/// How many replies with room to think at length a budget is shared among.
const LONG_REPLIES_AT_ONCE: f64 = 4.0;
const NO_PRICE: &str = "--max-cost cannot hold without a price; set `prices` for the model";

pub struct Budget {
    /// The budget, in US dollars.
    max_cost: Option<f64>,
    max_time: Option<Duration>,
    account: Mutex<Account>,
    settled: Notify,
}

#[derive(Default)]
struct Account {
    in_flight: usize,
    reserved: f64,
    /// What replies that broke off are taken to have cost. No server reports that.
    unreported: f64,
    /// True if the budget that is left could not pay for the last request.
    is_short: bool,
    worked: Duration,
}

/// Money set aside for one request. Nothing may be awaited between dropping it and recording the
/// reply's cost.
pub struct Reservation<'a> {
    budget: &'a Budget,
    amount: f64,
    quote: Option<Quote>,
    /// The most tokens of reply that the reservation pays for.
    pub budget_max_output: Option<u64>,
}

impl Budget {
    pub fn new(max_cost: Option<f64>, max_time: Option<Duration>) -> Self {
        Self { max_cost, max_time, account: Mutex::default(), settled: Notify::new() }
    }

    /// Waits while other requests hold the money that this one needs. `fees` are what it may cost
    /// beside its tokens. The error says why it cannot be made.
    pub async fn reserve(
        &self,
        provider: &Provider,
        input_tokens: impl Fn() -> usize,
        fees: f64,
        usage_total: impl Fn() -> UsageTotal,
    ) -> Result<Option<Reservation<'_>>, String> {
        let Some(most) = self.max_cost else { return Ok(None) };
        loop {
            let (settled, usage_total) = (self.settled.notified(), usage_total());
            self.cost_limit(usage_total).map_or(Ok(()), Err)?;
            let model = provider.model().filter(|_| !provider.is_flat_rate());
            let Some(model) = model else { return Ok(None) };
            let spent = usage_total.cost_so_far().unwrap_or_default();
            match self.try_reserve(most - spent, &model, input_tokens(), fees) {
                Some(reservation) => return Ok(Some(reservation)),
                None if self.account.lock().is_short => return Err(used_up(spent)),
                None => settled.await,
            }
        }
    }

    /// A request that is alone in flight makes do with what is left. Beside others it waits for all
    /// that it could need, since they will most likely give some back.
    fn try_reserve(
        &self,
        left: f64,
        model: &Model,
        tokens: usize,
        fees: f64,
    ) -> Option<Reservation<'_>> {
        let mut account = self.account.lock();
        let (free, is_alone) =
            (left - account.unreported - account.reserved, account.in_flight == 0);
        let prices = model.prices_at((tokens as f64 * INPUT_MARGIN) as u64);
        let quote = prices.map(|prices| Quote::new(prices, tokens, fees));
        // Room beyond the usual takes only a share of what is free, so that other agents can work.
        let share = quote.map_or(0, |quote| quote.tokens_for(free / LONG_REPLIES_AT_ONCE));
        let longest = model.max_output().unwrap_or(DEFAULT_MAX_OUTPUT);
        let wanted =
            model.settings.max_output.unwrap_or(longest.min(share.max(DEFAULT_MAX_OUTPUT)));
        let budget_max_output = quote.map(|quote| quote.tokens_for(free).min(wanted));
        let is_covered = budget_max_output == Some(wanted)
            || is_alone && budget_max_output.is_none_or(|it| it >= MIN_REPLY_TOKENS);
        account.is_short = is_alone && !is_covered;
        // The server may yet report a price. Until then the request could cost anything.
        let amount = quote
            .zip(budget_max_output)
            .map_or(free, |(quote, budget_max_output)| quote.cost(budget_max_output));
        is_covered.then(|| {
            account.in_flight += 1;
            account.reserved += amount;
            Reservation { budget: self, amount, quote, budget_max_output }
        })
    }

    fn cost_limit(&self, usage_total: UsageTotal) -> Option<String> {
        match (usage_total.cost_so_far(), self.max_cost?) {
            (Some(cost), most) if cost >= most => Some(used_up(cost)),
            (None, _) if usage_total.has_unknown_price() => Some(NO_PRICE.to_owned()),
            _ => None,
        }
    }

    /// Whether the budget has stopped a request, and so would stop the other agents' too.
    pub fn is_spent(&self, usage_total: UsageTotal) -> bool {
        self.cost_limit(usage_total).is_some() || self.account.lock().is_short
    }

    /// Does the main agent's `work`, and triggers `interrupt` when the time is up.
    pub async fn time<T>(&self, interrupt: &Interrupt, work: impl Future<Output = T>) -> T {
        let Some(most) = self.max_time else { return work.await };
        let (began, mut work) = (Instant::now(), pin!(work));
        let left = most.saturating_sub(self.account.lock().worked);
        if !left.is_zero()
            && let Ok(done) = tokio::time::timeout(left, &mut work).await
        {
            self.account.lock().worked += began.elapsed();
            return done;
        }
        self.account.lock().worked = most;
        interrupt.trigger();
        work.await
    }

    /// Why the work has been interrupted, if the time is why.
    pub fn time_limit(&self) -> Option<String> {
        let most = self.max_time.filter(|most| self.account.lock().worked >= *most)?;
        Some(format!("stopped after {}; --max-time raises the limit", text::duration(most)))
    }
}

/// The most that one request costs, in US dollars.
#[derive(Clone, Copy)]
struct Quote {
    input: f64,
    per_output_token: f64,
}

impl Quote {
    fn new(prices: Prices, input_tokens: usize, fees: f64) -> Self {
        let dearest = prices.input.max(prices.for_cache_write());
        let input = fees + input_tokens as f64 * INPUT_MARGIN * dearest / 1e6;
        Self { input, per_output_token: prices.output / 1e6 }
    }

    fn cost(self, output_tokens: u64) -> f64 {
        self.input + output_tokens as f64 * self.per_output_token
    }

    fn tokens_for(self, dollars: f64) -> u64 {
        ((dollars - self.input) / self.per_output_token) as u64
    }
}

impl Reservation<'_> {
    /// Charges for a reply that broke off after `bytes`. A reply that never began costs nothing.
    pub fn forfeit(&self, bytes: usize) {
        let quote = self.quote.filter(|_| bytes > 0);
        let cost = quote.map_or(0.0, |quote| quote.cost((bytes / BYTES_PER_TOKEN) as u64));
        self.budget.account.lock().unreported += cost.min(self.amount);
    }
}

impl Drop for Reservation<'_> {
    fn drop(&mut self) {
        let mut account = self.budget.account.lock();
        account.in_flight -= 1;
        account.reserved -= self.amount;
        self.budget.settled.notify_waiters();
    }
}

fn used_up(cost: f64) -> String {
    format!(
        "the session has cost ${cost:.2}, and no further request fits; --max-cost raises the limit"
    )
}
