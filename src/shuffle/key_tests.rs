//! Key specs and sort keys, under damaged input.

use bstr::ByteSlice;

use super::comparator::{ODD, compare, encode};
use super::key_spec::KeyFields;
use super::partition::Partitioner;
use crate::fuzz;

#[test]
fn fuzz_key_specs() {
    let samples = ["-k1,1 -k2,2nr", "-k 2.3n,4.0r -nr", "-r -k3 -rn", "-k1.2,1.2 -k0,0"];
    fuzz::mutations(&samples, |options| {
        for separator in ["\t", "::"] {
            let Ok(fields) = KeyFields::parse(&options.to_str_lossy(), separator.as_bytes()) else {
                return;
            };
            for key in [&b""[..], b"\t", b"ab\t\t-1.5\tc", b"a:::b::::\xFF::", b"::"] {
                for slice in fields.specs.iter().filter_map(|spec| fields.slice(spec, key)) {
                    assert!(slice.start < key.len() && slice.end <= key.len());
                }
                assert!(compare(&fields, key, key).is_eq());
                assert!(Partitioner::Fields(fields.clone()).reducer(key, 7) < 7);
            }
        }
    });
}

#[test]
fn fuzz_sort_keys_against_the_comparator() {
    let samples = [
        "12|ab|-3.50\n12|ab|-3.5",
        "007||0.0\n7|0|-0",
        "1e3|x|.75\n1.|x\0|00.750",
        "-10|9,5|30kg\n-10.0|9|30",
        "100000000000000000001|é\n100000000000000000000|z",
    ];
    let options = [
        "-n",
        "-k1,1n -k2",
        "-k2,2nr -k1,1",
        "-k2,2r -k3n -k1.2,1.3n",
        "-k3,3n -k1n",
        "-k1.4,1r -k1.5,1n",
    ];
    let parse = |separator| options.map(|it| KeyFields::parse(it, separator).unwrap());
    let all = [parse(b"|"), parse(b"."), parse(b"-")].concat();
    let mut compared = 0;
    fuzz::mutations(&samples, |keys| {
        let (a, b) = keys.split_once_str("\n").unwrap_or((keys, b"12|0|1"));
        for fields in &all {
            assert_eq!(compare(fields, a, b), compare(fields, b, a).reverse(), "{fields:?}");
            let (mut x, mut y) = (Vec::new(), Vec::new());
            if encode(fields, a, &mut x) | encode(fields, b, &mut y) != ODD {
                assert_eq!(x.cmp(&y), compare(fields, a, b), "{fields:?}");
                compared += 1;
            }
        }
    });
    assert!(compared > 5000);
}

#[test]
fn slices_with_nothing_in_them_sort_as_on_hadoop() {
    for (options, separator, less, greater) in [
        ("-k1,1n", "|", "0|a", "|a"),
        ("-k1,1n", ",", ",a", "0,a"),
        ("-k1,1n", ".", ".a", "x5.a"),
        ("-k1.3,1", " ", "b xyz", "aa xyz"),
        ("-k1.3,1n", ",", "8,1", "0,a"),
    ] {
        let fields = KeyFields::parse(options, separator.as_bytes()).unwrap();
        assert!(compare(&fields, less.as_bytes(), greater.as_bytes()).is_lt(), "{less} {greater}");
    }
}
