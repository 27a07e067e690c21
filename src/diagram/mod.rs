//! Draws on a grid of characters, for any front end: lines of text, boxes, and layered graphs.

mod canvas;
#[cfg(any(test, fuzzing))]
pub mod fuzz;
mod geometry;
pub mod layout;
mod line;
mod raster;

pub use canvas::Canvas;
pub use geometry::{Area, Point};
pub use line::{Ink, Line};

#[cfg(test)]
mod tests;
