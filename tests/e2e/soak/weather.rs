//! What goes wrong in one attempt at a job.

use fastrand::Rng;

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Weather {
    /// The chance of each reply to be cut, stalled, refused or malformed.
    pub bad_replies: f64,
    /// The chance that the user saves a file at about the time of a reply.
    pub user_edits: f64,
    /// The model leaves out an edit, and says that it is done.
    pub lies: bool,
    /// Just before the model says so, the user deletes a file that the check needs.
    pub sabotage: bool,
    pub disaster: Disaster,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Disaster {
    None,
    /// `tear` is how much of the journal's unflushed end survives, as after a power cut.
    Kill {
        after_events: usize,
        micros: u64,
        tear: Option<f64>,
    },
    FullDisk {
        at_request: usize,
        spare_pages: u64,
    },
}

impl Weather {
    pub const CALM: Self = Self {
        bad_replies: 0.0,
        user_edits: 0.0,
        lies: false,
        sabotage: false,
        disaster: Disaster::None,
    };

    pub fn random(rng: &mut Rng, can_fill_disk: bool) -> Self {
        let kill = Disaster::Kill {
            after_events: rng.usize(..20),
            micros: rng.u64(..20_000),
            tear: Some(rng.f64()).filter(|_| rng.bool()),
        };
        let full_disk =
            Disaster::FullDisk { at_request: rng.usize(..8), spare_pages: rng.u64(..8) };
        Self {
            bad_replies: rng.f64() * 0.4,
            user_edits: rng.f64() * 0.5,
            lies: rng.u8(..8) == 0,
            sabotage: rng.u8(..8) == 0,
            disaster: match rng.u8(..6) {
                0 => Disaster::None,
                1 | 2 if can_fill_disk => full_disk,
                _ => kill,
            },
        }
    }
}
