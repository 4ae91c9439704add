//! No query makes the planner panic, and no argument makes a function panic.

use std::collections::BTreeMap;

use anyhow::Result;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_pcg::Pcg64Mcg;
use regex::Regex;

use super::Query;
use crate::fuzz::mutations;
use crate::plan::node::Table;
use crate::plan::{aggregates, cut, functions};
use crate::table::layout::Layout;
use crate::table::settings::Settings;

const CASES: [&str; 5] = [
    include_str!("../../fixtures/sql/clauses.txt"),
    include_str!("../../fixtures/sql/joins.txt"),
    include_str!("../../fixtures/sql/windows.txt"),
    include_str!("../../fixtures/sql/functions.txt"),
    include_str!("../../fixtures/sql/refused.txt"),
];

/// The query's steps in words.
fn plan(text: &str) -> Result<String> {
    let query = Query::parse(text, BTreeMap::new(), vec![("encoding", false)])?;
    let table = |name: &super::TableName| {
        let (columns, types) = match name.path.to_str() {
            Some("shops.csv") => ("shop,city,opened", "opened:date"),
            Some("many.csv") => ("id,k,amount,word", "id:number,amount:double,word:text"),
            _ => (
                "id,shop,item,price,qty,sold",
                "id:number,item:text,price:number,qty:number,sold:zoned-time",
            ),
        };
        let mut settings = Settings::default();
        for (option, value) in [("separator", "comma"), ("columns", columns), ("type", types)] {
            settings.add(option, value);
        }
        Table {
            path: name.path.clone(),
            layout: Layout::new(&settings, None, &[]).unwrap(),
            size: None,
        }
    };
    let relation = query.bind(&mut query.tables.iter().map(table).collect::<Vec<_>>())?;
    Ok(cut::steps(relation.node, cut::Resources { join_memory: 1 << 20, has_one_part: true })?
        .iter()
        .map(ToString::to_string)
        .collect())
}

fn queries(cases: &str) -> Vec<&str> {
    cases.split("\n\n").map(|case| case.split("\n----").next().unwrap()).collect()
}

#[test]
fn damaged_queries_are_planned_or_refused() {
    let (mut planned, all) = (0, CASES.map(queries).concat());
    let mut check = |text: &str| planned += usize::from(plan(text).is_ok());
    mutations(&all, |text| check(&String::from_utf8_lossy(text)));
    // With a byte for each word, far more of the damaged queries get past the parser.
    let word = Regex::new(r"--.*|'[^']*'|\w+|[<>=|:]+|\S").unwrap();
    for samples in all.chunks(16) {
        let mut words = Vec::new();
        let mut byte = |word| {
            let at = words.iter().position(|known| *known == word).unwrap_or(words.len());
            words.extend((at == words.len()).then_some(word));
            u8::try_from(at).unwrap()
        };
        let samples =
            samples.iter().map(|text| word.find_iter(text).map(|it| byte(it.as_str())).collect());
        mutations(&samples.collect::<Vec<Vec<u8>>>(), |bytes| {
            let words: Vec<_> =
                bytes.iter().map(|&at| words[usize::from(at) % words.len()]).collect();
            check(&words.join("\n"));
        });
    }
    assert!(planned > 100, "only {planned} queries were planned");
}

/// A call with constant arguments is computed while it is planned.
#[test]
fn functions_take_any_arguments_without_a_panic() {
    let values = "NULL;true;0;-1;2;37;-38;0.5;9223372036854775807;-9223372036854775808;\
        9999999999999999999999999999999999999.999999999999999999999999999999999999;1e308;(0/0);\
        '';'茶';'%';'(';'\\';'$[';'{\"a\":[';'a://[@';'week';'month';'%z%-';'yyyy''';'QUERY';'UTC';\
        DATE '0001-01-01';DATE '9999-12-31';TIMESTAMP '9999-12-31 23:59:59.999999';\
        TIMESTAMPTZ '1969-12-31 23:59:59-12:00';item;shop;price;sold";
    let (values, mut random) = (values.split(';').collect::<Vec<_>>(), Pcg64Mcg::seed_from_u64(0));
    let call = |name: &str, count: usize| format!("{name}({})", vec!["?"; count].join(", "));
    let calls = functions::all().map(|it| (it.names[0], &it.arity));
    let calls = calls.chain(aggregates::all().map(|it| (it.names[0], &it.arity)));
    let calls =
        calls.flat_map(|(name, arity)| arity.clone().take(3).map(move |count| call(name, count)));
    let lists = functions::all_lists().map(|it| format!("unnest({})", call(it.names[0], 2)));
    let others = "? + ?;? - ?;? * ?;? % ?;? < ?;? || ?;? LIKE ?;? IN (?, ?, ?, ?, ?);?::BIGINT;\
        ?::DECIMAL(38, 2);?::TIMESTAMPTZ;? + INTERVAL (?) YEAR;? - INTERVAL (?) SECOND;\
        lag(?, ?, ?) OVER (ORDER BY ?)";
    let mut planned = 0;
    for template in calls.chain(lists).chain(others.split(';').map(String::from)) {
        for _ in 0..30 * template.matches('?').count() {
            let mut call = template.clone();
            // Arguments often have to be of one type.
            let near = random.random_range(0..values.len() - 3);
            while let Some(at) = call.find('?') {
                let choices = if random.random() { &values[near..near + 4] } else { &values };
                call.replace_range(at..=at, &format!("({})", choices.choose(&mut random).unwrap()));
            }
            println!("{call}");
            planned += usize::from(plan(&format!("SELECT {call} FROM 'sales.csv'")).is_ok());
        }
    }
    assert!(planned > 1000, "only {planned} calls were planned");
}
