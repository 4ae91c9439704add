//! A job's private folder.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use anyhow::{Context, Result};

use super::cleanup::{self, Guard};
use crate::record::show::Shown;

pub struct Scratch {
    /// Where scratch files and folders go.
    pub root: PathBuf,
    folder: OnceLock<(PathBuf, Guard)>,
}

impl Scratch {
    pub fn new(root: PathBuf) -> Self {
        Self { root, folder: OnceLock::new() }
    }

    /// It is made on first use, and removed with the job or on a signal.
    pub fn folder(&self) -> Result<&Path> {
        if let Some((folder, _)) = self.folder.get() {
            return Ok(folder);
        }
        let made = cleanup::guard(|| {
            let mut builder = tempfile::Builder::new();
            builder.prefix("mr-sim-").permissions(Permissions::from_mode(0o700));
            let context = || format!("cannot make a scratch folder in {}", Shown::path(&self.root));
            let folder = builder.tempdir_in(&self.root).with_context(context)?.keep();
            Ok((folder.clone(), move || cleanup::remove_folder(&folder)))
        })?;
        Ok(&self.folder.get_or_init(|| made).0)
    }
}
