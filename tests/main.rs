//! The integration tests, in one binary so that they link once.

mod exec;
mod generate;
mod kit;
mod streaming;
