//! A temporary folder laid out like a Hadoop installation, whose programs call `mr-sim`.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{OpenOptionsExt, symlink};
use std::path::Path;
use std::{env, io};

use anyhow::{Context, Result};
use tempfile::TempDir;

use crate::hadoop::GLOB_CHARACTERS;

/// The release whose behaviour the stand-ins follow.
pub const VERSION: &str = "3.5.0";

const VARIABLES: [&str; 7] = [
    "HADOOP_HOME",
    "HADOOP_PREFIX",
    "HADOOP_INSTALL",
    "HADOOP_COMMON_HOME",
    "HADOOP_HDFS_HOME",
    "HADOOP_MAPRED_HOME",
    "HADOOP_YARN_HOME",
];

pub struct Home(TempDir);

impl Home {
    pub fn create(root: &Path, user: &str) -> Result<Self> {
        let home = TempDir::with_prefix("mr-sim-hadoop-").map(Self);
        let home = home.context("cannot make a temporary folder for the stand-ins")?;
        let mut root = root.to_owned();
        if root.as_os_str().as_bytes().iter().any(|byte| GLOB_CHARACTERS.contains(byte)) {
            // A job's inputs are globs, so they need a plain way in.
            let link = home.0.path().join("root");
            symlink(root, &link)?;
            root = link;
        }
        let this = env::current_exe()?;
        for program in ["hadoop", "hdfs", "mapred", "yarn"] {
            let root = [b"--root=", root.as_os_str().as_bytes()].concat();
            let (user, stand_in) = (format!("--user={user}"), format!("--stand-in={program}"));
            let words =
                [this.as_os_str().as_bytes(), b"exec", &root, user.as_ref(), stand_in.as_ref()];
            let call = shlex::bytes::try_join(words)?;
            let script = [b"#!/bin/sh\nexec ", &call[..], b" -- \"$@\"\n"].concat();
            home.write(&format!("bin/{program}"), &script)?;
        }
        for action in ["start", "stop"] {
            for daemons in ["all", "dfs", "yarn"] {
                home.write(&format!("sbin/{action}-{daemons}.sh"), b"#!/bin/sh\n")?;
            }
        }
        // For scripts that look for the jar with a glob or `find`.
        home.write(&format!("share/hadoop/tools/lib/hadoop-streaming-{VERSION}.jar"), b"")?;
        Ok(home)
    }

    fn write(&self, name: &str, content: &[u8]) -> io::Result<()> {
        let path = self.0.path().join(name);
        fs::create_dir_all(path.parent().unwrap_or(&path))?;
        File::options().write(true).create_new(true).mode(0o700).open(path)?.write_all(content)
    }

    pub fn variables(&self) -> impl Iterator<Item = (&str, OsString)> {
        let home = self.0.path();
        let inherited = env::var_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
        let path =
            [home.join("bin").into(), home.join("sbin").into(), inherited].join(":".as_ref());
        VARIABLES.into_iter().map(move |name| (name, home.into())).chain([("PATH", path)])
    }
}
