//! Files to and from the API, streamed, with a progress bar if a terminal is watching.

use super::{Answer, Client, TIMEOUT};
use anyhow::{Context, Result, bail};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde::de::IgnoredAny;
use std::io;
use std::path::Path;
use std::time::Duration;
use ureq::unversioned::multipart::Form;
use ureq::{RequestBuilder, SendBody};

/// The gateway is silent while it works through ten million rows.
const LONGEST_SILENCE: Duration = Duration::from_secs(60 * 60);
const TICK: Duration = Duration::from_millis(200);
const BYTES: &str = "{spinner} {wide_bar} {bytes}/{total_bytes}  {elapsed}";

/// It draws on standard error, only if that is a terminal, and leaves nothing behind.
pub(super) fn progress_bar(template: &str, length: u64) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the templates are constants");
    let bar = ProgressBar::new(length).with_style(style).with_finish(ProgressFinish::AndClear);
    bar.enable_steady_tick(TICK);
    bar
}

/// The API's `format` for a file of this name.
pub(super) fn format_of(path: &Path) -> Result<&'static str> {
    let is_named = |format: &&str| path.extension().is_some_and(|it| it.eq_ignore_ascii_case(format));
    ["csv", "xlsx"].into_iter().find(is_named).with_context(|| format!("{} must end in .csv or .xlsx", path.display()))
}

impl Client {
    /// Posts a form of `fields`, with the file as its part `file`.
    pub(super) fn upload(&self, path: &str, fields: &[(&str, &str)], file: &Path) -> Result<Answer> {
        let unreadable = || format!("cannot read {}", file.display());
        if !file.metadata().with_context(unreadable)?.is_file() {
            bail!("{} is not a regular file", file.display());
        }
        let form = fields.iter().fold(Form::new(), |form, (name, value)| form.text(name, value));
        let form = form.file("file", file).with_context(unreadable)?;
        let length = form.content_length().with_context(unreadable)?;
        let request = self
            .patient(self.agent.post(format!("{}{path}", self.url)))
            .content_type(format!("multipart/form-data; boundary={}", form.boundary()))
            .header("content-length", length)
            // So that a refusal is heard before the file is sent.
            .header("expect", "100-continue");
        let mut body = progress_bar(BYTES, length).wrap_read(form);
        self.take(request.send(SendBody::from_reader(&mut body)))
    }

    /// Saves an answer as `file`, and returns its size. A failure leaves no part of it there.
    pub(super) fn download(&self, path: &str, query: &[(&str, &str)], file: &Path) -> Result<u64> {
        let request = self.agent.get(format!("{}{path}", self.url)).query_pairs(query.iter().copied());
        match self.patient(request).call() {
            Ok(response) if response.status().is_success() => {
                save(response.into_body(), file).with_context(|| format!("cannot save {}", file.display()))
            }
            refusal => self.read::<IgnoredAny>(&self.take(refusal)?).map(|_| 0),
        }
    }

    /// A file may take any time, as long as it moves.
    fn patient<B>(&self, request: RequestBuilder<B>) -> RequestBuilder<B> {
        let config = request.header("authorization", &self.authorization).config().timeout_global(None);
        config
            .timeout_connect(Some(TIMEOUT))
            .timeout_per_write(Some(TIMEOUT))
            .timeout_per_read(Some(LONGEST_SILENCE))
            .build()
    }
}

fn save(body: ureq::Body, file: &Path) -> io::Result<u64> {
    let bar = progress_bar(BYTES, body.content_length().unwrap_or_default());
    let mut partial = tempfile::NamedTempFile::new_in(file.parent().unwrap_or(file))?;
    let size = io::copy(&mut bar.wrap_read(body.into_reader()), &mut partial)?;
    partial.persist(file)?;
    Ok(size)
}
