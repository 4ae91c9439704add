//! From bytes to records: lines, fields, numbers, dates and key encodings.

pub mod codec;
pub mod java;
pub mod lines;
pub mod place;
pub mod show;
