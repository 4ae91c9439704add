//! Imports follow the table of layers in docs/architecture.md.

use std::fs;

use crate::kit::{Scratch, repo};

#[test]
fn imports_point_down_the_layers() {
    let page = fs::read_to_string(repo("docs/architecture.md")).unwrap();
    let layers: Vec<_> =
        page.lines().filter_map(|row| Some(row.strip_prefix("| `")?.split_once('`')?.0)).collect();
    let (scratch, src) = (Scratch::new(), repo("src"));
    let in_src = |script: String| scratch.sh(&format!("cd '{}' && {script}", src.display()));
    let mut listed: Vec<_> = layers.iter().chain(&["bin"]).map(|it| format!("{it}/\n")).collect();
    listed.sort();
    in_src("LC_ALL=C ls -d */".into()).prints(listed.concat());
    for (depth, layer) in layers.iter().enumerate().skip(1) {
        let above = layers[..depth].join("|");
        in_src(format!(r"grep -rnE 'crate::({above})\b' {layer}")).exits(1);
    }
}
