//! Finds out which changed functions a check holds.

mod request;

pub use request::request_for_tests;
