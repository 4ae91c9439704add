//! Jobs for any table: TSV, CSV or JSON lines, with columns named by the user.

mod filter;
mod group;
mod join;
mod layout;
mod rank;
mod reader;
mod settle;
mod stats;

pub use group::GROUP;
pub use join::JOIN;
pub use rank::{ORDER, TOP};

use super::options::{Opt, Options};

const ANY_TABLE: &str = "any table: TSV, CSV or JSON lines";

const BY: Opt = Opt::new("by", "COL,…", "The columns whose values make a group");

const HEADER: Opt =
    Opt::new("header", "", "The first row is a header, although no column is given by name");

/// The items of an option whose value is a comma list.
fn listed<'a>(options: &'a Options, option: &Opt) -> Vec<&'a [u8]> {
    let items = options.bytes(option).into_iter().flat_map(|list| list.split(|&byte| byte == b','));
    items.map(<[u8]>::trim_ascii).collect()
}
