//! HDFS, through hdfs-native, with the cluster's own configuration.

mod config;
mod file;
pub mod installed;
mod login;
pub mod site;
mod uri;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex, OnceLock};
use std::{env, fmt, io};

use anyhow::{Context, Result, bail};
use hdfs_native::client::FileStatus;
use hdfs_native::{Client, ClientBuilder, HdfsError};
use tokio::runtime::{Builder, Runtime};

use super::{Entry, Kind, Status};
use crate::record::show::Escaped;
pub use config::Config;
pub use file::NewFile;
pub use login::hide_tokens;
pub use uri::{Uri, origin_len};

/// Under `mr-sim exec`, these name the folder that stands in for every cluster, and its user.
pub const STAND_IN_ROOT: &str = "MR_SIM_ROOT";
pub const STAND_IN_USER: &str = "MR_SIM_USER";

/// The library would try for three minutes, which suits a task but not a person who waits.
const ATTEMPTS: (&str, &str) = ("dfs.client.failover.max.attempts", "3");

static CLUSTER: OnceLock<Result<Cluster, String>> = OnceLock::new();

/// Set in a process that only reads, and does so on one thread.
static IS_LONE_READER: AtomicBool = AtomicBool::new(false);

/// Its threads receive packets and check their sums, while the caller's thread parses.
static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
    let is_task = matches!(CLUSTER.get(), Some(Ok(Cluster { task_user: Some(_), .. })));
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let mut builder = if IS_LONE_READER.load(Relaxed) {
        Builder::new_current_thread()
    } else {
        Builder::new_multi_thread()
    };
    builder.worker_threads(if is_task { 1 } else { cores.div_ceil(2) }).enable_all();
    builder.build().expect("cannot start the HDFS client's threads")
});

/// Makes the caller's thread receive its own packets, if HDFS has not been used yet. That spares
/// waking another thread for each. Nothing then runs between calls, so no file may be written.
pub fn read_on_this_thread() {
    IS_LONE_READER.store(true, Relaxed);
}

/// The way to a cluster's file systems. A process has one.
pub struct Cluster {
    config: Config,
    hadoop: Option<PathBuf>,
    /// In a task, the owner of the job. The process itself may belong to YARN's user.
    task_user: Option<String>,
    /// By the host of their URIs. A failure is kept too, so that it is waited for only once.
    clients: Mutex<BTreeMap<String, Result<Client, String>>>,
}

impl Cluster {
    /// Sets the configuration, if HDFS has not been used yet. `hadoop` can fetch tokens.
    pub fn set_up(config: Config, hadoop: Option<PathBuf>, task_user: Option<String>) {
        let _ = CLUSTER.set(Ok(Self { config, hadoop, task_user, clients: Mutex::default() }));
    }

    fn get() -> Result<&'static Self> {
        let cluster = CLUSTER.get_or_init(|| {
            let hadoop = installed::program("hadoop");
            let config = Config::find(hadoop.as_deref()).map_err(|error| format!("{error:#}"))?;
            Ok(Self { config, hadoop, task_user: None, clients: Mutex::default() })
        });
        cluster.as_ref().map_err(|message| anyhow::Error::msg(message.as_str()))
    }

    fn client(&self, host: &str, wants_token: bool) -> Result<Client> {
        let mut clients = self.clients.lock().unwrap();
        let connect = || self.connect(host, wants_token).map_err(|error| format!("{error:#}"));
        clients.entry(host.into()).or_insert_with(connect).clone().map_err(anyhow::Error::msg)
    }

    fn connect(&self, host: &str, wants_token: bool) -> Result<Client> {
        let mut properties = self.config.for_client();
        if self.task_user.is_none() {
            properties.entry(ATTEMPTS.0.into()).or_insert(ATTEMPTS.1.into());
        }
        let mut builder = ClientBuilder::new()
            .with_url(format!("hdfs://{}", self.config.name_node(host)))
            // The library must not add files of its own choice. Nothing lies below this one.
            .with_config_dir("/dev/null")
            .with_config(properties)
            .with_io_runtime(RUNTIME.handle().clone());
        if !self.config.is_secure() {
            builder =
                builder.with_user(self.task_user.clone().map_or_else(login::simple_user, Ok)?);
        } else if !login::has_given_tokens() && (wants_token || cfg!(target_feature = "crt-static"))
        {
            let hadoop = self.hadoop.as_ref().context("Kerberos needs `hadoop` on the PATH")?;
            login::fetch_token(hadoop, &format!("hdfs://{host}"))?;
        }
        Ok(builder.build()?)
    }
}

/// Hadoop's working folder, from which relative paths start.
pub fn working_folder() -> Result<Uri> {
    let local =
        |scheme: &str, path: &str| Uri::parse(&format!("{scheme}:/")).map(|it| it.join(path));
    if env::var_os(STAND_IN_ROOT).is_some() {
        return local("hdfs", &format!("user/{}", login::simple_user()?)).context("no home");
    }
    let cluster = Cluster::get()?;
    let config = &cluster.config;
    match &*config.default_file_system()?.scheme {
        "file" => env::current_dir()?
            .to_str()
            .and_then(|it| local("file", it))
            .context("the current folder's name is not UTF-8"),
        "hdfs" | "viewfs" if config.is_secure() => {
            // Only a token tells who the user is. It is issued by the NameNode of the home folders.
            let homes = config.resolve(config.home(&login::simple_user()?)?)?;
            cluster.client(&homes.host, true)?;
            config.home(&login::token_owner()?)
        }
        _ => config.home(&login::simple_user()?),
    }
}

/// Where the file of a path really is.
pub enum Location {
    Local(PathBuf),
    Hdfs(Remote),
}

/// A path on HDFS.
pub struct Remote {
    client: Client,
    pub uri: Uri,
}

impl Location {
    /// Whether the path is a URI of a kind that this module reads.
    pub fn is_uri(path: &Path) -> bool {
        let bytes = path.as_os_str().as_encoded_bytes();
        [&b"hdfs:/"[..], b"viewfs:/"].iter().any(|start| bytes.starts_with(start))
    }

    pub fn of(path: &Path) -> io::Result<Self> {
        if Self::is_uri(path) {
            Self::of_uri(path).map_err(failure)
        } else {
            Ok(Self::Local(path.into()))
        }
    }

    fn of_uri(path: &Path) -> Result<Self> {
        let Some(uri) = path.to_str().and_then(Uri::parse) else { bail!("its name is not UTF-8") };
        if let Some(root) = env::var_os(STAND_IN_ROOT) {
            return Ok(Self::Local(Path::new(&root).join(&uri.path[1..])));
        }
        let cluster = Cluster::get()?;
        let uri = cluster.config.resolve(uri)?;
        Ok(Self::Hdfs(Remote { client: cluster.client(&uri.host, false)?, uri }))
    }
}

impl Remote {
    pub fn stat(&self) -> io::Result<Status> {
        wait(self.client.get_file_info(&self.uri.path)).map(|found| status(&found))
    }

    pub fn list(&self) -> io::Result<Vec<Entry>> {
        let found = wait(self.client.list_status(&self.uri.path, false))?;
        // HDFS lists a file as itself.
        if found.iter().any(|it| it.path == self.uri.path) {
            return Err(io::ErrorKind::NotADirectory.into());
        }
        let entry = |found: &FileStatus| {
            let name = found.path.rsplit('/').next().unwrap_or_default().into();
            Entry { name, status: Some(status(found)) }
        };
        Ok(found.iter().map(entry).collect())
    }

    /// Removes a file, or a folder with all that it holds.
    pub fn remove(&self) -> io::Result<()> {
        wait(self.client.delete(&self.uri.path, true)).map(drop)
    }

    /// Fails if `target` exists.
    pub fn rename(&self, target: &Self) -> io::Result<()> {
        if self.uri.host != target.uri.host {
            return Err(io::ErrorKind::CrossesDevices.into());
        }
        wait(self.client.rename(&self.uri.path, &target.uri.path, false))
    }
}

fn status(found: &FileStatus) -> Status {
    let kind = if found.isdir { Kind::Folder } else { Kind::File };
    Status {
        kind,
        len: found.length as u64,
        modified: found.modification_time,
        ..Status::default()
    }
}

fn wait<T>(call: impl Future<Output = Result<T, HdfsError>>) -> io::Result<T> {
    RUNTIME.block_on(call).map_err(explain)
}

fn explain(error: HdfsError) -> io::Error {
    match error {
        HdfsError::FileNotFound(_) => {
            io::Error::new(io::ErrorKind::NotFound, Failure("it does not exist".into()))
        }
        HdfsError::RPCError(class, _) if class.ends_with("ParentNotDirectoryException") => {
            io::ErrorKind::NotADirectory.into()
        }
        HdfsError::UnsupportedFeature(what) if what.contains("encryption zone") => {
            failure("it is in an encryption zone, which only Hadoop can read")
        }
        // The rest is a Java stack trace.
        error => failure(error.to_string().lines().next().unwrap_or_default()),
    }
}

fn failure(cause: impl fmt::Display) -> io::Error {
    io::Error::other(Failure(Escaped(format!("{cause:#}").as_bytes()).to_string()))
}

/// Our own client could not do something on HDFS, where Hadoop's might. It hides its cause's type,
/// so that a broken connection is never taken for a closed stdout.
#[derive(Debug)]
pub struct Failure(pub String);

impl Failure {
    pub fn is_cause_of(error: &anyhow::Error) -> bool {
        error.chain().any(|cause| {
            let inner = cause.downcast_ref::<io::Error>().and_then(io::Error::get_ref);
            cause.is::<Self>() || inner.is_some_and(|inner| inner.is::<Self>())
        })
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Failure {}
