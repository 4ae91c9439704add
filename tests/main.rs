//! The integration tests, in one binary so that they link once.

mod engine;
mod exec;
mod generate;
mod jobs;
mod kit;
mod report;
mod streaming;
mod submit;
