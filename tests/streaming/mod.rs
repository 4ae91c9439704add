//! `mr-sim streaming`.

mod recorded;
