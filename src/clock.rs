//! The time, for the journal and for waits that can take minutes or hours.
//!
//! A test can fake it: a wait then ends at once, and the clock is that much later.

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering};
use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

/// Timers stop while a laptop sleeps, so a long wait checks the clock this often.
const POLL_INTERVAL: Duration = Duration::from_secs(60);

static IS_FAKE: AtomicBool = AtomicBool::new(false);
static SKIPPED_MILLISECONDS: AtomicI64 = AtomicI64::new(0);

pub fn fake() {
    IS_FAKE.store(true, Ordering::Relaxed);
}

pub fn now() -> Timestamp {
    let skipped = SignedDuration::from_millis(SKIPPED_MILLISECONDS.load(Ordering::Relaxed));
    Timestamp::now().checked_add(skipped).unwrap_or(Timestamp::MAX)
}

pub fn after(time: Timestamp, pause: Duration) -> Timestamp {
    time.checked_add(pause).unwrap_or(Timestamp::MAX)
}

/// Zero if `later` is before `earlier`.
pub fn between(earlier: Timestamp, later: Timestamp) -> Duration {
    later.duration_since(earlier).try_into().unwrap_or_default()
}

pub async fn sleep_until(time: Timestamp) {
    while now() < time {
        let left = between(now(), time);
        if IS_FAKE.load(Ordering::Relaxed) {
            SKIPPED_MILLISECONDS.fetch_add(left.as_millis() as i64 + 1, Ordering::Relaxed);
        } else {
            tokio::time::sleep(left.min(POLL_INTERVAL)).await;
        }
    }
}

/// Such as `03:10`, in the user's time zone.
pub fn time_of_day(time: Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime("%H:%M").to_string()
}

/// Such as `Friday, 2027-01-08`, in the user's time zone.
pub fn date(time: Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system()).strftime("%A, %F").to_string()
}
