//! From mappers to reducers: partitioning, ordering, sorting, spilling and merging.

pub mod key_spec;
pub mod partition;
