//! Shipped executables, and the version of the C library that they need.

use std::fmt;
use std::fs::File;
use std::path::Path;
use std::str::FromStr;

use elf::ElfStream;
use elf::endian::AnyEndian;

use super::finding::{Finding, Kind};
use super::lab::Lab;
use crate::record::show::Shown;

/// That of CentOS 7, the oldest that clusters still run.
const OLDEST: Version = Version(2, 17);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(u32, u32);

impl FromStr for Version {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut numbers = text.split('.').map(|number| number.parse().ok());
        let pair = numbers.next().flatten().zip(numbers.next().flatten());
        pair.map(|(major, minor)| Self(major, minor)).ok_or("give a version such as 2.17")
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

/// It is a fault only if the nodes' version is known.
pub fn review(lab: &Lab) -> Option<Finding> {
    let nodes = lab.options.glibc;
    let mut needs = Vec::from_iter(
        lab.sources.binaries.iter().filter_map(|(name, path)| Some((name, needed(path)?))),
    );
    needs.retain(|(_, version)| *version > nodes.unwrap_or(OLDEST));
    let version = needs.iter().map(|(_, version)| version).max()?;
    let names =
        Vec::from_iter(needs.iter().map(|(name, _)| Shown::path(name).to_string())).join(" and ");
    let nodes_have = match nodes {
        Some(nodes) => format!("the nodes have {nodes}"),
        None => "`ldd --version` on a node shows its own, which --glibc takes".into(),
    };
    let cause = format!(
        "{names} will not start on a node whose glibc is older than {version}; {nodes_have}."
    );
    let fix = "link statically: cargo build --target x86_64-unknown-linux-musl, cc -static, or CGO_ENABLED=0";
    Some(Finding::fault(Kind::NativeBinary, cause, fix).only_if(nodes.is_some()))
}

fn needed(path: &Path) -> Option<Version> {
    let mut executable = ElfStream::<AnyEndian, _>::open_stream(File::open(path).ok()?).ok()?;
    let header = *executable.section_header_by_name(".dynstr").ok()??;
    let (names, _) = executable.section_data(&header).ok()?;
    let version = |name: &[u8]| str::from_utf8(name.strip_prefix(b"GLIBC_")?).ok()?.parse().ok();
    names.split(|&byte| byte == 0).filter_map(version).max()
}
