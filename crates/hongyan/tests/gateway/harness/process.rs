//! A child process whose output is kept. It ends with its test, and shows its output if that fails.

use super::until;
use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process};
use std::io::{BufRead, BufReader, Read};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::thread::{self, JoinHandle};

const LINES_SHOWN: usize = 80;

type Lines = Arc<Mutex<Vec<String>>>;

pub(crate) struct Process {
    child: Child,
    stdout: Lines,
    /// Both streams.
    output: Lines,
    readers: Vec<JoinHandle<()>>,
}

/// The binary under test, in this folder and untouched by the settings of whoever runs the tests.
pub(crate) fn hongyan(folder: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hongyan"));
    command.current_dir(folder).env_clear().args(arguments);
    command
}

/// One of the scripts in `tests/js`.
pub(crate) fn node(script: &str, arguments: &[&str]) -> Command {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/js");
    assert!(folder.join("node_modules").exists(), "run scripts/test once, to install the npm packages");
    let mut command = Command::new("node");
    command.arg(folder.join(script)).args(arguments);
    command
}

/// One of the scripts in `tests/python`, with no proxy or credentials from the environment.
pub(crate) fn python(script: &str) -> Command {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR"));
    let python = folder.join("../../target/python/bin/python");
    assert!(python.exists(), "run scripts/test once, to install the Python packages");
    let mut command = Command::new(python);
    command.env_clear().env("PYTHONUTF8", "1").arg(folder.join("tests/python").join(script));
    command
}

#[track_caller]
pub(crate) fn assert_says(output: &str, phrases: &[&str]) {
    for phrase in phrases {
        assert!(output.contains(phrase), "{phrase:?} is not in:\n{output}");
    }
}

/// Output goes by pipes and not to files, so that a limit on file sizes hits only the store.
fn read_lines(stream: impl Read + Send + 'static, sinks: Vec<Lines>) -> JoinHandle<()> {
    thread::spawn(move || {
        for line in BufReader::new(stream).lines().map_while(Result::ok) {
            sinks.iter().for_each(|sink| sink.lock().push(line.clone()));
        }
    })
}

impl Process {
    pub(crate) fn start(command: &mut Command) -> Self {
        let started = command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = started.unwrap_or_else(|error| panic!("cannot start {command:?}: {error}"));
        let (stdout, output) = (Lines::default(), Lines::default());
        let readers = vec![
            read_lines(child.stdout.take().unwrap(), vec![stdout.clone(), output.clone()]),
            read_lines(child.stderr.take().unwrap(), vec![output.clone()]),
        ];
        Self { child, stdout, output, readers }
    }

    /// Runs a command to its end, and checks its exit code.
    pub(crate) async fn run(command: &mut Command, code: i32) -> Self {
        let mut process = Self::start(command);
        assert_eq!(process.exit().await, Some(code), "{command:?}");
        process
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    /// Waits for the end, and for the last of the output. No code means that a signal ended it.
    pub(crate) async fn exit(&mut self) -> Option<i32> {
        let status = until("a process to end", async || self.child.try_wait().unwrap(), Option::is_some).await;
        self.readers.drain(..).for_each(|reader| reader.join().unwrap());
        status.unwrap().code()
    }

    pub(crate) fn stdout(&self) -> String {
        self.stdout.lock().join("\n")
    }

    pub(crate) fn output(&self) -> String {
        self.output.lock().join("\n")
    }

    /// Waits for the first line that holds these words.
    pub(crate) async fn line(&self, words: &str) -> String {
        let find = async || {
            let has_ended = self.readers.iter().all(JoinHandle::is_finished);
            let line = self.output.lock().iter().find(|line| line.contains(words)).cloned();
            assert!(line.is_some() || !has_ended, "the process ended without printing {words:?}");
            line
        };
        until(&format!("a line with {words:?}"), find, Option::is_some).await.unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
        let output = self.output.lock();
        if thread::panicking() && !output.is_empty() {
            let last = &output[output.len().saturating_sub(LINES_SHOWN)..];
            eprintln!("--- the last output of process {}:\n{}", self.id(), last.join("\n"));
        }
    }
}
