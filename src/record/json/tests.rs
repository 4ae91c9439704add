use serde_json::Value as Json;

use super::template::Template;
use super::*;
use crate::fuzz::mutations;

fn read(extractor: &mut Extractor, count: usize, line: &[u8]) -> Option<Vec<(Kind, Vec<u8>)>> {
    // What follows a line must not be taken for a part of it.
    let padded = [line, br#"1":1,"a":"1111111111111111111111111111111"}"#].concat();
    let (line, mut decoded) = (Field::new(&padded, line.len()).unwrap(), b"earlier".to_vec());
    extractor.read(line, &mut decoded).ok()?;
    let decoded = Field::of_buffer(&mut decoded);
    let values = (0..count).map(|path| extractor.get(path));
    Some(values.map(|value| (value.kind, value.text(line, decoded).to_vec())).collect())
}

#[test]
fn each_kind_of_value_has_its_text() {
    let line = r#"{"s":" a\tb\n\ud83d\ude00\ud83d!", "m": {"n":-1.50e3,"x.y":[null,{"c":true}]},
        "a.b":1, "a":{"b":2}, "\u006b":NaN}"#;
    let expected = [
        ("s", Kind::String, " a\tb\n😀\u{fffd}!"),
        ("m.n", Kind::Number, "-1.50e3"),
        ("m.n", Kind::Number, "-1.50e3"),
        ("m.x.y", Kind::Nested, r#"[null,{"c":true}]"#),
        ("m.x.y[0]", Kind::Null, ""),
        ("m.x.y[1].c", Kind::Boolean, "true"),
        ("m.x.y[2]", Kind::Absent, ""),
        ("s.t", Kind::Absent, ""),
        ("a.b", Kind::Number, "1"),
        ("k", Kind::Number, "NaN"),
    ];
    let mut extractor = Extractor::new(&expected.map(|(path, ..)| path));
    let values = expected.map(|(_, kind, text)| (kind, text.into())).to_vec();
    for _ in 0..2 {
        assert_eq!(read(&mut extractor, values.len(), line.as_bytes()).unwrap(), values);
    }
    assert_eq!(read(&mut extractor, 1, b"{ }").unwrap(), [(Kind::Absent, vec![])]);
    let keys: Vec<_> =
        members(Field::of_buffer(&mut line.into())).unwrap().into_iter().map(|it| it.key).collect();
    assert_eq!(keys.join(&b' '), b"s m a.b a k");
}

#[test]
fn a_key_that_no_path_starts_with_is_reported() {
    let mut extractor = Extractor::new(&["a.b"]);
    for (line, key) in [(r#"{"z":1,"a":{"c":1}}"#, Some("z")), (r#"{"a":{"c":1}}"#, None)] {
        let mut line = line.as_bytes().to_vec();
        let line = Field::of_buffer(&mut line);
        extractor.read(line, &mut Vec::new()).unwrap();
        assert_eq!(extractor.other_key(line), key.map(Vec::from));
    }
}

#[test]
fn very_wide_lines_are_read_and_very_deep_ones_refused() {
    let keys: Vec<_> = (0..99_000).map(|number| format!("k{number}")).collect();
    let members: Vec<_> = keys.iter().map(|key| format!("\"{key}\":\"{key}\"")).collect();
    let mut extractor = Extractor::new(&keys);
    let values = read(&mut extractor, keys.len(), format!("{{{}}}", members.join(",")).as_bytes());
    assert!(values.unwrap().iter().map(|(_, text)| text).eq(keys.iter().map(String::as_bytes)));
    let deep = format!("{{\"a\":{}{}}}", "[".repeat(100_000), "]".repeat(100_000));
    assert_eq!(read(&mut extractor, 0, deep.as_bytes()), None);
}

#[test]
fn a_line_is_read_alike_after_lines_that_are_much_like_it() {
    let paths = ["a", "b", "m.a", "m.b", "z.y"];
    for sample in [
        r#"{"a":"text","b":-12.50,"a key that is longer than 32 bytes":0,"z":null}"#,
        r#" {"b": [1, {}], "other": ["x", {"x": false}], "m": {"b": "", "a": 10}} "#,
        r#"{"m.a":1,"m":{"a":2,"b":null},"a":"中文","a":7}"#,
    ] {
        let mut primed = Extractor::new(&paths);
        (0..3).for_each(|_| _ = read(&mut primed, paths.len(), sample.as_bytes()));
        let line = &mut sample.as_bytes().to_vec();
        let line = Field::of_buffer(line);
        assert!(Template::of(line, &[], true).unwrap().read(line, |_, _| {}));
        mutations(&[sample], |line| {
            let expected = read(&mut Extractor::new(&paths), paths.len(), line);
            assert_eq!(read(&mut primed.clone(), paths.len(), line), expected);
        });
    }
}

#[test]
fn damaged_lines_are_read_as_serde_json_reads_them() {
    let samples = [
        r#"{"a":"text","b":-12.50,"a key that is longer than 32 bytes":0}"#,
        r#"{"b": 1, "other": [[], {}, {"x": false}], "a": " 中文"}"#,
        r#"{"a":"\u00e9\t","b":[1,{"a":2}],"m":{"b":null,"a":"\\"},"c":1e5}"#,
    ];
    let paths = [("a", "/a"), ("b", "/b"), ("b[1].a", "/b/1/a"), ("m.a", "/m/a"), ("m.b", "/m/b")];
    let mut extractor = Extractor::new(&paths.map(|(path, _)| path));
    mutations(&samples, |line| {
        let ours = read(&mut extractor, paths.len(), line);
        let theirs = match serde_json::from_slice::<Json>(line) {
            Ok(json) if json.is_object() => json,
            // We accept text in any encoding, half of a surrogate pair, and numbers of any size.
            Err(error)
                if ["unicode", "surrogate", "hex", "range"]
                    .iter()
                    .any(|it| error.to_string().contains(it)) =>
            {
                return;
            }
            _ => return assert_eq!(ours, None),
        };
        let are_keys_unique = members(Field::of_buffer(&mut line.into())).unwrap().len()
            == theirs.as_object().unwrap().len();
        for ((kind, text), (_, pointer)) in ours.unwrap().into_iter().zip(paths) {
            let value = match kind {
                Kind::Absent => None,
                Kind::Null => Some(Json::Null),
                Kind::String => Some(String::from_utf8_lossy(&text).into()),
                _ => serde_json::from_slice(&text).ok(),
            };
            assert!(!are_keys_unique || value.as_ref() == theirs.pointer(pointer), "{pointer}");
        }
    });
}
