//! Mobile traffic in a part for each region, by the phone's prefix.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use foldhash::HashMap;

use super::chain::MOST_REDUCERS;
use super::flow::{Traffic, TrafficLog, described};
use super::options::{COLUMNS, ENCODING, Opt, Options, Role, SKIP_BAD};
use super::{ConfiguredJob, Job};
use crate::record::key;
use crate::record::show::Shown;
use crate::shapes::fold::{Fold, plain_row};
use crate::shapes::foreign;
use crate::storage::codec;
use crate::table::side_file::{self, Row, SideFile};
use crate::task::emit::Emit;

pub static FLOW_PROVINCE: Job = Job {
    name: "flow_province",
    about: "Sum each phone's traffic, in a part for each prefix",
    reads: "a mobile traffic log, or phone, up, down",
    writes: "phone, up, down, total; parts for 137, 138, 139 and the rest",
    passes: "a key of the part and phone, then up, down, total",
    options: &[PREFIXES, PREFIXES_ENCODING, COLUMNS, ENCODING, SKIP_BAD],
    ..Job::usual(configure)
};

const PREFIXES: Opt = Opt::new(
    "prefixes",
    "FILE",
    "Lines of `prefix region`: a part for each region, and a last one for other phones",
)
.role(Role::File);

const PREFIXES_ENCODING: Opt =
    Opt::new("prefixes-encoding", "LABEL", "Decode that file from this encoding, such as utf-16");

fn configure(options: &Options) -> Result<ConfiguredJob> {
    let regions = Arc::new(Regions::of(options)?);
    let parts = regions.parts.len() + 1;
    let log =
        TrafficLog::new(options, true, move |phone, traffic, out: &mut Emit<'_, Traffic>| {
            out.key().number(regions.part(&phone).into(), false).raw(phone);
            out.end(traffic);
        })?;
    let fold = Fold::new(|key, traffic: Traffic, cells| {
        plain_row(key::take_number(key).ok_or_else(|| foreign(key, b""))?.1, traffic, cells)
    });
    Ok(described(ConfiguredJob::new(options, log, fold)).parts(parts))
}

/// A tree of prefixes, with a branch for each digit.
struct Regions {
    /// The first has no branches, so a branch of 0 leads nowhere. The second is the root.
    nodes: Vec<Node>,
    /// The length of the longest prefix.
    depth: usize,
    /// The part of each region, by its name.
    parts: HashMap<Vec<u8>, u32>,
}

const ROOT: usize = 1;

#[derive(Clone, Default)]
struct Node {
    branches: [u32; 10],
    part: Option<u32>,
}

impl SideFile for Regions {
    type Key = ();
    const OPTION: &str = PREFIXES.name;
    const NO_KEY: &str = "this is not a prefix of digits and then a region";

    fn key(cells: &[&[u8]]) -> Option<()> {
        let (prefix, region) = cells.split_first()?;
        (is_prefix(prefix) && region.iter().any(|cell| !cell.is_empty())).then_some(())
    }

    fn is_data(words: &[&[u8]]) -> bool {
        words[0].iter().find(|byte| !byte.is_ascii_punctuation()).is_some_and(u8::is_ascii_digit)
    }

    fn may_be_header(cells: &[&[u8]]) -> bool {
        let has_digit = |cell: &&[u8]| String::from_utf8_lossy(cell).contains(char::is_numeric);
        !cells.iter().any(has_digit)
    }

    fn add(&mut self, (): (), Row { cells, .. }: Row<'_>) -> Result<()> {
        let words: Vec<_> = cells[1..].iter().copied().filter(|cell| !cell.is_empty()).collect();
        self.insert(cells[0], words.join(&b' '))
    }
}

fn is_prefix(text: &[u8]) -> bool {
    !text.is_empty() && text.iter().all(u8::is_ascii_digit)
}

impl Regions {
    fn of(options: &Options) -> Result<Self> {
        let mut regions =
            Self { nodes: vec![Node::default(); 2], depth: 0, parts: HashMap::default() };
        let encoding = options.encoding_of(&PREFIXES_ENCODING)?;
        let Some(path) = options.get(&PREFIXES).map(Path::new) else {
            for prefix in [b"137", b"138", b"139"] {
                regions.insert(prefix, prefix.into())?;
            }
            return Ok(regions);
        };
        let mut load = || {
            side_file::read(&mut regions, codec::open(path)?, path, encoding)?;
            ensure!(!regions.parts.is_empty(), "it has no prefixes");
            Ok(())
        };
        load().with_context(|| format!("--prefixes {}", Shown::path(path)))?;
        Ok(regions)
    }

    fn insert(&mut self, prefix: &[u8], region: Vec<u8>) -> Result<()> {
        let next = self.parts.len() as u32;
        let part = *self.parts.entry(region).or_insert(next);
        let known = *self.node(prefix).part.get_or_insert(part);
        ensure!(known == part, "this gives the prefix a second region");
        ensure!(part + 1 < MOST_REDUCERS, "this makes more than {MOST_REDUCERS} parts");
        Ok(())
    }

    fn node(&mut self, prefix: &[u8]) -> &mut Node {
        let mut at = ROOT;
        self.depth = self.depth.max(prefix.len());
        for digit in prefix.iter().map(|digit| usize::from(digit - b'0')) {
            if self.nodes[at].branches[digit] == 0 {
                self.nodes[at].branches[digit] = self.nodes.len() as u32;
                self.nodes.push(Node::default());
            }
            at = self.nodes[at].branches[digit] as usize;
        }
        &mut self.nodes[at]
    }

    /// The part of the longest prefix of `phone`, which is digits. Where the prefix ends cannot be
    /// predicted, so every phone takes the same number of steps.
    #[inline(always)]
    fn part(&self, phone: &[u8]) -> u32 {
        let (mut node, mut part) = (&self.nodes[ROOT], self.parts.len() as u32);
        for digit in phone.iter().take(self.depth) {
            node = &self.nodes[node.branches[usize::from(digit - b'0')] as usize];
            part =
                std::hint::select_unpredictable(node.part.is_some(), node.part.unwrap_or(0), part);
        }
        part
    }
}
