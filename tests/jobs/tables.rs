//! How the general jobs find a table's layout, and what they refuse.

use super::{run, with_fixtures};
use crate::kit::Scratch;

#[test]
fn the_first_row_is_a_header_when_a_column_is_named() {
    let table = "k,v\na,1\nk,v\na,2\n";
    run("group --by k --agg sum:2", table).prints("a\t3\n");
    run("group --by 1 --agg sum:2 --header", table).prints("a\t3\n");
    run("group --by 1", table).prints("a\t2\nk\t2\n");
    run("group --by x --columns x,y", table).prints("a\t2\nk\t2\n");
    run("group --by 1 --agg sum:2", table).fails(&["line 1", "--header"]);
    run("group --by k", format!("Sales in May\n\n{table}")).prints("a\t2\n");
}

#[test]
fn the_separator_is_settled_once() {
    run("order --rank 1", "a\tb,c\nd\te;f\n").prints("a\tb,c\nd\te;f\n");
    run("order --rank 1", "\"a;b\",1\n").prints("a;b\t1\n");
    run("order --rank 1", "a,\"b\nc\"\n").fails(&["cannot span lines"]);
    run("group --agg sum:2", "a;1,5\nb;2\n").prints("3.5\n");
    run("order --rank 2:desc --separator '|'", "a,b|1\nc|2\n").prints("c\t2\na,b\t1\n");
    run("order --rank 1", "a,b\nc\td\n").fails(&["line 2", "found 1, expected 2"]);
}

#[test]
fn an_unknown_column_gets_those_found() {
    run("group --by regoin", "region,amount\n").exits(2).says(&["`regoin`", "region, amount"]);
    run("top --rank 3", "a,1\n").exits(2).says(&["`3`", "1, 2"]);
    run("order --rank a --where c=1", "{\"a\":1,\"b\":2}\n").exits(2).says(&["a, b", "--columns"]);
    run("order --rank a", "a,a\n").exits(2).says(&["several columns"]);
}

#[test]
fn bad_cells_and_rows_are_named() {
    for (row, cause) in [
        ("a,n/a", "column v is not a number"),
        ("a,\"1,000\"", "thousands separators"),
        ("a,1,2", "found 3, expected 2"),
        ("\"a\nb\",1", "cannot span lines"),
    ] {
        for job in ["group --agg sum:v", "order --rank v:num", "top --rank k --where 'v>0'"] {
            run(job, format!("k,v\n{row}\n")).fails(&["in, line 2", cause]);
        }
    }
    run("group --by k", "{\"k\":1}\n{\"k\":\n").fails(&["in, line 2", "JSON"]);
    run("group --by k", "[\n  {\"k\": 1}\n]\n").fails(&["JSON array"]);
}

#[test]
fn a_later_file_with_another_header_stops_the_job() {
    for second in ["v,k,w\n1,a,2\n", "k;v;2021\na;1;2\n", "k,2021,v\na,1,2\n"] {
        let scratch = Scratch::new();
        scratch.write("a", "k,v,2021\na,1,2\n").write("b", second);
        scratch.sh("mr-sim run group --by k --skip-bad -i a b").fails(&["b, line 1", "header"]);
    }
}

#[test]
fn sums_are_exact_and_means_are_the_nearest_double() {
    run("group --agg sum:1,mean:1", "0.1\n0.2\n").prints("0.3\t0.15\n");
    run("group --agg sum:1,min:1,max:1", "1e18\n0.000000000000000000001\n-1E+18\n")
        .prints("0.000000000000000000001\t-1000000000000000000\t1000000000000000000\n");
    run("group --agg mean:1", "1\n0\n0\n").prints("0.3333333333333333\n");
}

#[test]
fn a_join_reads_pipes_and_itself() {
    let scratch = with_fixtures();
    let on = "--on user_id=id --keep left";
    let rows = scratch.sh(&format!("mr-sim run join --left orders.csv --right users.csv {on}"));
    let rows = rows.exits(0).stdout;
    let sides = "--left - --right <(cat users.csv)";
    scratch.sh(&format!("cat orders.csv | mr-sim run join {sides} {on}")).prints(&rows);
    scratch.sh(&format!("cat orders.csv | join_map {sides} {on} | join_reduce")).prints(&rows);
    scratch.write("staff", "id,boss\n1,\n2,1\n3,1\n");
    scratch
        .sh("mr-sim run join --left staff --right staff --on boss=id")
        .prints("1\t2\t\n1\t3\t\n");
}

#[test]
fn a_join_loses_no_json_key() {
    let scratch = with_fixtures();
    scratch.write("late", "{\"id\":\"u1\"}\n{\"id\":\"u2\",\"extra\":1}\n");
    let join = "mr-sim run join --left late --right users.csv --on id";
    scratch.sh(join).prints("u1\t\tAda\tLeeds\nu2\t1\t李雷\t上海\n");
    scratch.sh(&format!("{join} --left-columns id")).fails(&["line 2", "`extra`"]);
}

#[test]
fn a_task_below_the_header_asks_for_the_names() {
    let task = "echo a,1 | mapreduce_task_ismap=true mapreduce_map_input_start=9 group_map --by k";
    Scratch::new().sh(task).exits(2).says(&["--columns"]);
}
