//! `group`: counts, sums and the like for each group of a table's rows.

use anyhow::Result;
use bstr::ByteSlice;

use super::filter::{WHERE, conditions, filters};
use super::{ANY_TABLE, BY, Builder, Names, Question, Source, layouts, listed, owned};
use crate::jobs::options::{Opt, Options, SKIP_BAD};
use crate::jobs::{Chart, Job};
use crate::plan::aggregates::{self, Feed, MOST_UNFOLDED};
use crate::plan::expr::ColumnRef;
use crate::record::show::Shown;
use crate::table::cells::ReadAs;
use crate::table::types::Type;
use crate::table::writer::Heading;

pub static GROUP: Job = Job {
    name: "group",
    about: "Count, sum and average the groups of a table's rows",
    reads: ANY_TABLE,
    writes: "the --by columns, then the --agg results; by those columns",
    passes: "a key of the group, then its partial results",
    example: "-i orders.csv --by region --agg count,sum:amount",
    options: &[BY, AGG, WHERE, SKIP_BAD],
    table_options: &[layouts::COMMON],
    prepare: |options, sampler| BUILDER.prepare(options, sampler),
    ..Job::usual(|options| BUILDER.configure(options))
};

const BUILDER: Builder = Builder { wanted, build };

const AGG: Opt = Opt::new(
    "agg",
    "LIST",
    "The results: count, sum:COL, min:COL, max:COL, mean:COL and distinct:COL",
)
.or("count");

/// An item of `--agg`: its function and its column.
type Item<'a> = (&'static str, Option<&'a [u8]>);

fn results(options: &Options) -> Result<Vec<Item<'_>>> {
    let items = listed(options, &AGG).into_iter().map(|item| {
        let (name, column) = item.split_once_str(":").map_or((item, None), |(a, b)| (a, Some(b)));
        match ["count", "sum", "min", "max", "mean", "distinct"]
            .into_iter()
            .find(|it| it.as_bytes() == name)
        {
            Some(name) if (name == "count") == column.is_none() => Ok((name, column)),
            _ => Err(AGG.refuse(format_args!(
                "`{}` is none of count, sum:COL, min:COL, max:COL, mean:COL and distinct:COL",
                Shown(item)
            ))),
        }
    });
    items.collect()
}

fn wanted(options: &Options) -> Result<Vec<Names>> {
    let measured = results(options)?.into_iter().filter_map(|(_, column)| column);
    let filtered = conditions(options)?.into_iter().map(|it| it.column);
    Ok(vec![owned(listed(options, &BY).into_iter().chain(measured).chain(filtered))])
}

fn build(options: &Options, sources: &mut [Source]) -> Result<Question> {
    let source = &mut sources[0];
    let (mut keys, mut aggregates, mut headings) = (Vec::new(), Vec::new(), Vec::new());
    for at in source.find_all(&listed(options, &BY))? {
        let key = source.read(at, ReadAs::Label);
        headings.push(source.heading(at));
        keys.push((ColumnRef::of(&key), key));
    }
    for (function, column) in results(options)? {
        let (mut name, mut args) = (function.to_owned(), Vec::new());
        if let Some(at) = column.map(|column| source.layout().find(column)).transpose()? {
            let read_as = match (function, source.type_of(at)) {
                ("distinct", _) => ReadAs::Label,
                (_, Type::Double) => ReadAs::Value,
                ("min" | "max", of) if of.is_temporal() => ReadAs::Value,
                _ => ReadAs::Number,
            };
            name = format!("{function}_{}", source.heading(at).name);
            args.push(source.read(at, read_as));
        }
        let bind = |name| aggregates::call(name, args);
        let aggregate =
            if function == "distinct" { bind("count")?.distinct()? } else { bind(function)? };
        headings.push(Heading { name: name.clone(), of: aggregate.of });
        aggregates.push((ColumnRef::new(name, aggregate.of), aggregate));
    }
    if aggregates.iter().filter(|(_, it)| it.feed != Feed::Folded).count() > MOST_UNFOLDED {
        return Err(AGG.refuse(format_args!("it has more than {MOST_UNFOLDED} of distinct:COL")));
    }
    let (chart, filters) = (Chart::of_groups(&headings, keys.len()), filters(options, source)?);
    let tree = source.scan(false).filter(filters).aggregate(keys, aggregates);
    Ok(Question { tree, is_finished: vec![false; headings.len()], headings, chart })
}
