//! Statistics: what each piece of work cost the user, in money, time and attention.
//!
//! Everything here is a fold over the journals, which never leave the machine. The router and the
//! estimates learn from the same fold.

mod causes;
mod claims;
mod figures;
mod history;
mod job;
mod report;
mod usage_log;

use causes::Cause;
pub use figures::{Figures, ROWS};
pub use history::{JobHistory, recent};
pub use job::JobStats;
pub use report::{Period, StatsReport, failure_lines};
pub use usage_log::UsageLog;
