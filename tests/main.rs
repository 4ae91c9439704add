//! The integration tests, in one binary so that they link once.

mod check;
mod engine;
mod exec;
mod generate;
mod jobs;
mod kit;
mod report;
mod streaming;
mod submit;
