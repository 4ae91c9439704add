//! Settings that Hadoop accepts in silence, though they do not do what they seem to.

use std::os::unix::ffi::OsStrExt;

use bstr::ByteSlice;

use super::arguments::Arguments;
use crate::record::show::Shown;
use crate::shuffle::partition::Partitioner;
use crate::step::Streaming;

const NEEDS_PARTITIONER: &str =
    "-partitioner org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner";

/// Properties, each with the setting without which it does nothing.
const DEPENDENT: &[(&str, &str)] = &[
    (
        "mapreduce.partition.keycomparator.options",
        "-D mapreduce.job.output.key.comparator.class=org.apache.hadoop.mapred.lib.KeyFieldBasedComparator",
    ),
    ("mapreduce.partition.keypartitioner.options", NEEDS_PARTITIONER),
    ("num.key.fields.for.partition", NEEDS_PARTITIONER),
    (
        "mapreduce.output.fileoutputformat.compress.codec",
        "-D mapreduce.output.fileoutputformat.compress=true",
    ),
];

pub fn about(
    arguments: &Arguments,
    job: &Streaming,
    reducers: u32,
    unread: &[String],
) -> Vec<String> {
    let mut remarks = Vec::new();
    for option in arguments.repeated() {
        remarks.push(format!("-{option} is given more than once, and only the first counts"));
    }
    for setting in arguments.all("cmdenv").map(OsStrExt::as_bytes) {
        if let Some(word) = setting.split_str(" ").find(|it| !it.is_empty() && !it.contains(&b'='))
        {
            remarks.push(format!(
                "-cmdenv {} loses `{}`: Hadoop cuts it at spaces and keeps each name=value",
                Shown(setting),
                Shown(word)
            ));
        }
    }
    let partition_fields = match &job.partitioner {
        Partitioner::Fields(fields) => Some(fields),
        _ => None,
    };
    for &(name, needed) in DEPENDENT {
        if reducers > 0 && unread.iter().any(|unread| unread == name) {
            remarks.push(if needed == NEEDS_PARTITIONER && partition_fields.is_some() {
                format!("{name} has no effect beside num.key.fields.for.partition")
            } else {
                format!("{name} has no effect without {needed}")
            });
        }
    }
    for word in job.comparator.iter().chain(partition_fields).flat_map(|fields| &fields.ignored) {
        let word = Shown(word.as_bytes());
        remarks.push(format!("the key option {word} is ignored; Hadoop knows -n, -r, -nr and -k"));
    }
    for (name, value) in &job.properties {
        if name.ends_with(".separator") && value.starts_with('\\') && !name.contains("fieldsel") {
            remarks.push(format!(
                "{} starts with a real backslash: Hadoop decodes no escapes (a tab is $'\\t' in bash)",
                Shown(name.as_bytes())
            ));
        }
    }
    remarks
}
