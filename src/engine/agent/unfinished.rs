//! Tells a reply that ends the work from one that only looks so, for lack of a call.

use crate::engine::halt::Halt;
use crate::protocol::{Reply, StopReason};

const MAX_IN_A_ROW: u32 = 3;
const CUT_SHORT: &str = "The output limit cut your reply short, and any call that you were \
                         writing did not run. Go on, in smaller steps.";
const EMPTY: &str =
    "Your reply was empty. Go on with the work or, if it is done, say what you did.";
const PAUSED: &str = "Go on.";

#[derive(Default)]
pub struct UnfinishedReplies {
    in_a_row: u32,
}

impl UnfinishedReplies {
    /// What to tell the model so that it goes on. `None` if `reply` is whole.
    pub fn nudge_after(&mut self, reply: &Reply) -> Result<Option<&'static str>, Halt> {
        let (nudge, habit) = match reply.stop {
            StopReason::Length => (CUT_SHORT, "running into its output limit"),
            StopReason::Unfinished => (PAUSED, "pausing without doing anything"),
            StopReason::End if reply.text.trim().is_empty() => (EMPTY, "giving empty replies"),
            StopReason::End | StopReason::ToolCalls | StopReason::Interrupted => {
                self.in_a_row = 0;
                return Ok(None);
            }
        };
        self.in_a_row += 1;
        if self.in_a_row > MAX_IN_A_ROW {
            return Err(Halt::Limit(format!("the model keeps {habit}")));
        }
        Ok(Some(nudge))
    }
}
