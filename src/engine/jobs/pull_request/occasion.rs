//! Whether anybody reads a push first, which decides what may go into it and where its hooks run.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Occasion {
    /// The user reads the draft first.
    Seen,
    Unseen,
    /// The work answers CI or a review. Nobody reads it first.
    Review,
}
