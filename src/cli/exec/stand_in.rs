//! What a script gets when it calls `hadoop`, `hdfs`, `mapred` or `yarn`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::process::ExitCode;

use anyhow::{Result, bail};

use super::home::VERSION;
use crate::cli::streaming;
use crate::hadoop::fs::{self, Store};
use crate::record::show::Shown;

pub fn run(store: &Store, program: &str, mut words: &[OsString]) -> Result<ExitCode> {
    while let [option, _, rest @ ..] = words
        && (option == "--config" || option == "--loglevel")
    {
        words = rest;
    }
    let texts: Vec<_> = words.iter().map(|word| word.to_str().unwrap_or_default()).collect();
    let job = |words: &[OsString]| {
        let args = streaming::Args { words: words.to_vec(), ..Default::default() };
        Ok(streaming::run(&args, &|path| store.locate(path)))
    };
    let say = |line: &str| Ok(writeln!(io::stdout(), "{line}").map(|()| ExitCode::SUCCESS)?);
    match texts[..] {
        ["fs" | "dfs", ..] => fs::run(store, &words[1..]).map(ExitCode::from),
        ["streaming", ..] => job(&words[1..]),
        ["jar", jar, ..] if is_streaming(jar) => {
            // A glob such as *streaming*.jar matches the jars of sources and tests as well.
            job(&words[1 + texts[1..].iter().take_while(|word| is_streaming(word)).count()..])
        }
        ["jar", ..] => bail!(
            "`{program} jar {}`: only Streaming jobs can run without Hadoop, and this jar's name lacks \"streaming\"",
            Shown(words.get(1).map_or(b"", |jar| jar.as_bytes()))
        ),
        ["version"] => say(&format!("Hadoop {VERSION} (mr-sim exec stands in for it)")),
        ["dfsadmin", "-safemode", "get" | "leave" | "wait"] => say("Safe mode is OFF"),
        _ => bail!(
            "`{program} {}` has no stand-in; there are fs, dfs, jar, streaming and version",
            Shown(words.first().map_or(b"", |word| word.as_bytes()))
        ),
    }
}

fn is_streaming(jar: &str) -> bool {
    let name = jar.rsplit('/').next().unwrap_or(jar).to_lowercase();
    !name.starts_with('-') && name.contains("streaming")
}
