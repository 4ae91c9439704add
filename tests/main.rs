//! The integration tests, in one binary so that they link once.

mod engine;
mod exec;
mod generate;
mod kit;
mod streaming;
