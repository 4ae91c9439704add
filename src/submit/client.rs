//! Runs a script's commands, and leaves neither a job nor a temporary folder behind.

use std::io::{self, BufReader};
use std::path::Path;
use std::process::{Child, Command, Output, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{env, thread};

use anyhow::{Context, Result, bail, ensure};
use bstr::ByteSlice;
use bstr::io::BufReadExt;

use super::log::Log;
use super::script::{Action, Launch, Script};
use super::{Words, installation, words};
use crate::engine::cleanup;
use crate::engine::command::FRAMEWORK;
use crate::record::show::{Escaped, Shown, shell_words};
use crate::task::Tally;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verbosity {
    Quiet,
    /// Each job's id, address and progress.
    Progress,
    /// Each command, and all that Hadoop prints.
    Everything,
}

/// A job that succeeded.
pub struct Finished<'a> {
    pub name: &'a str,
    pub elapsed: Duration,
    pub tally: &'a Tally,
}

impl Script {
    pub fn run(&self, verbosity: Verbosity, mut report: impl FnMut(Finished<'_>)) -> Result<()> {
        // Hadoop itself would refuse it only when the last job starts.
        if self.actions.len() > 1 {
            let listed = output(&words![self.hadoop, "fs", "-ls", "-d", self.output])?;
            let exists = listed.status.success() && !listed.stdout.is_empty();
            ensure!(!exists, "the output {} already exists", Shown::path(&self.output));
        }
        let commands = self.cleanup.clone();
        let ((), _cleanup) =
            cleanup::guard(|| Ok(((), move || commands.iter().for_each(attempt))))?;
        for action in &self.actions {
            match action {
                Action::Command(words) => {
                    announce(words, verbosity);
                    succeed(words)?;
                }
                Action::Job(launch) => {
                    announce(&launch.words, verbosity);
                    let start = Instant::now();
                    let tally = self.job(launch, verbosity)?;
                    report(Finished {
                        name: &launch.name,
                        elapsed: start.elapsed(),
                        tally: &tally,
                    });
                }
            }
        }
        Ok(())
    }

    fn job(&self, launch: &Launch, verbosity: Verbosity) -> Result<Tally> {
        let Launch { name, work, .. } = launch;
        let programs = [&work.mapper[0], &work.reducer[0]].map(|name| name.display().to_string());
        let log = Arc::new(Mutex::new(Log::default()));
        let (printed, writer) = io::pipe()?;
        let (client, abandon) = cleanup::guard(|| {
            let client = command(&launch.words).stdout(writer.try_clone()?).stderr(writer).spawn();
            let client = Arc::new(Mutex::new(client.with_context(|| cannot_start(&launch.words))?));
            Ok((client.clone(), self.undoing(launch, client, log.clone())))
        })?;
        for line in BufReader::new(printed).byte_lines() {
            let line = Escaped(&line?).to_string();
            let news = log.lock().unwrap().read(&line, &programs);
            match (verbosity, news) {
                (Verbosity::Everything, _) => eprintln!("{line}"),
                (Verbosity::Progress, Some(news)) => eprintln!("{name}: {news}"),
                _ => {}
            }
        }
        let status = client.lock().unwrap().wait()?;
        if !status.success() {
            drop(abandon);
            bail!("{name} failed on Hadoop ({status}){}", explain(&log.lock().unwrap(), &programs));
        }
        abandon.dismiss();
        let mut tally = std::mem::take(&mut log.lock().unwrap().tally);
        tally.records_in = tally.get(FRAMEWORK, "Map input records").unsigned_abs();
        ensure!(
            !launch.needs_counters || !tally.counters.is_empty(),
            "Hadoop printed no counters for {name}, which needs them to judge its result; \
             start the job history server, or use --reducers 1"
        );
        work.program.verify(&tally).with_context(|| name.clone())?;
        tally.notes.extend((launch.remark)(&tally));
        Ok(tally)
    }

    /// Stops a job and removes what it wrote. A job on a cluster outlives its client.
    fn undoing(
        &self,
        launch: &Launch,
        client: Arc<Mutex<Child>>,
        log: Arc<Mutex<Log>>,
    ) -> impl Fn() + Send + Sync + 'static {
        let (hadoop, output) = (self.hadoop.clone(), launch.publishes.then(|| self.output.clone()));
        move || {
            let mut client = client.lock().unwrap();
            // It may have ended by itself.
            let _ = client.kill().and_then(|()| client.wait());
            let log = log.lock().unwrap();
            // Until there is a job, a folder by the output's name is somebody else's.
            let Some(job) = &log.job else { return };
            if !log.has_ended && application(job).is_some() {
                attempt(&words![hadoop, "job", "-kill", job]);
            }
            if let Some(output) = output.as_ref().filter(|_| !log.has_succeeded) {
                attempt(&words![hadoop, "fs", "-rm", "-r", "-f", "-skipTrash", output]);
            }
        }
    }
}

/// The lines that say why a job failed: our tasks' own if they can be had.
fn explain(log: &Log, programs: &[String]) -> String {
    let application = log.job.as_deref().and_then(application);
    let mut lines = log.messages.clone();
    if let (Some(application), Some(yarn)) = (&application, installation::program("yarn")) {
        lines.extend(task_messages(&yarn, application, programs));
    }
    if lines.is_empty() {
        lines.extend(log.tail.iter().cloned());
    }
    lines.extend(application.map(|id| format!("the tasks' logs: yarn logs -applicationId {id}")));
    lines.iter().fold(String::new(), |text, line| text + "\n  " + line)
}

/// YARN's name for a job, unless it is the local runner's.
fn application(job: &str) -> Option<String> {
    job.strip_prefix("job_")
        .filter(|id| !id.starts_with("local"))
        .map(|id| format!("application_{id}"))
}

/// YARN has a job's logs only once it has gathered them, some seconds after the end.
fn task_messages(yarn: &Path, application: &str, programs: &[String]) -> Vec<String> {
    let fetch = words![
        yarn,
        "logs",
        "-applicationId",
        application,
        "-log_files",
        "stderr",
        "-size",
        "-4096"
    ];
    let mut log = Log::default();
    for _ in 0..4 {
        thread::sleep(Duration::from_secs(3));
        let Ok(fetched) = output(&fetch) else { break };
        for line in fetched.stdout.lines() {
            log.read(&Escaped(line).to_string(), programs);
        }
        if fetched.status.success() && !fetched.stdout.is_empty() {
            break;
        }
    }
    log.messages
}

fn announce(words: &Words, verbosity: Verbosity) {
    if verbosity == Verbosity::Everything {
        eprintln!("$ {}", shell_words(words));
    }
}

pub(super) fn command(words: &Words) -> Command {
    let mut command = Command::new(&words[0]);
    // The job's id and counters are only in the log.
    command.args(&words[1..]).env("HADOOP_ROOT_LOGGER", "INFO,console").stdin(Stdio::null());
    // In the C locale, as under cron, Java turns a path's Chinese characters into question marks.
    let locale =
        ["LC_ALL", "LC_CTYPE", "LANG"].iter().flat_map(env::var).find(|name| !name.is_empty());
    if matches!(locale.as_deref(), None | Some("C" | "POSIX"))
        && !words.iter().all(|word| word.is_ascii())
    {
        command.env("LC_ALL", "C.UTF-8");
    }
    command
}

fn output(words: &Words) -> Result<Output> {
    command(words).output().with_context(|| cannot_start(words))
}

pub(super) fn cannot_start(words: &Words) -> String {
    format!("cannot start {}", shell_words(&words[..1]))
}

/// Returns its stdout.
pub(super) fn succeed(words: &Words) -> Result<Vec<u8>> {
    let Output { status, stdout, stderr } = output(words)?;
    let last = stderr.lines().next_back().unwrap_or_default();
    ensure!(status.success(), "`{}` failed ({status}): {}", shell_words(words), Escaped(last));
    Ok(stdout)
}

/// For clean-up, whose failure must not hide how the job went.
fn attempt(words: &Words) {
    if let Err(error) = succeed(words) {
        eprintln!("warning: {error:#}");
    }
}
