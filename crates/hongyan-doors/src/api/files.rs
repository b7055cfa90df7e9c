//! Files in and out. They pass through anonymous temporary files, so their size costs no memory
//! and a crash leaves nothing behind.

#[cfg(test)]
mod tests;

use super::{Shared, input};
use crate::problem::{HttpCode, Problem};
use axum::body::{Body, HttpBody};
use axum::extract::{FromRequest, Request};
use axum::response::{IntoResponse, Response};
use bytes::BytesMut;
use futures_util::stream;
use hongyan_engine::Code;
use hongyan_sheets::Format;
use http::header::{CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_LENGTH, CONTENT_TYPE};
use http_body_util::BodyExt;
use multer::{Field, Multipart};
use serde::de::DeserializeOwned;
use std::fs::File;
use std::io::{self, Seek};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::spawn_blocking;
use tokio::time::{Instant, timeout};

const LARGEST_FILE: u64 = 1 << 30;
const LARGEST_FIELD: usize = 64 << 10;
const MOST_FIELDS: usize = 32;
/// Of what arrives between two pieces of the file. The parser would hold any amount while it looks
/// for a boundary or the end of a part's headers.
const LARGEST_REST: usize = 4 << 20;
/// On one listener, from the first byte until the handler is done.
const MOST_UPLOADS: usize = 4;
/// An upload may lag this far behind the least speed. A trickle would keep its place for ever.
const MOST_LAG: Duration = Duration::from_secs(300);
const LEAST_BYTES_A_SECOND: u32 = 16 << 10;
const CHUNK: usize = 64 << 10;

pub(super) struct Uploads {
    places: Arc<Semaphore>,
    longest_pause: Duration,
    largest_file: u64,
}

/// A multipart form with a part `file`. It keeps its place among the listener's uploads until it is dropped.
pub struct Upload<F = File> {
    /// At its start.
    pub file: F,
    pub(super) content_type: Option<String>,
    /// The other parts, as a query string.
    fields: String,
    _place: OwnedSemaphorePermit,
}

/// Why the body was not read to its end.
#[derive(Debug, thiserror::Error)]
enum Cut {
    #[error("the upload stalled")]
    Stalled,
    #[error("the upload is slower than {} KiB a second", LEAST_BYTES_A_SECOND >> 10)]
    Slow,
    #[error("the body broke off")]
    Broken,
    #[error("the body is not a whole multipart form with this boundary")]
    Shapeless,
}

impl<F> Upload<F> {
    pub fn fields<T: DeserializeOwned>(&self) -> Result<T, Problem> {
        input::form(self.fields.as_bytes())
    }
}

impl FromRequest<Shared> for Upload {
    type Rejection = Problem;

    async fn from_request(request: Request, context: &Shared) -> Result<Self, Problem> {
        context.uploads.read(request).await
    }
}

impl FromRequest<Shared> for Upload<Option<File>> {
    type Rejection = Problem;

    async fn from_request(request: Request, context: &Shared) -> Result<Self, Problem> {
        context.uploads.read_form(request).await
    }
}

pub(super) fn is_form(request: &Request) -> bool {
    request
        .headers()
        .get(CONTENT_TYPE)
        .is_some_and(|value| value.as_bytes().to_ascii_lowercase().starts_with(b"multipart/"))
}

impl Uploads {
    pub(super) fn new(longest_pause: Duration) -> Self {
        Self { places: Semaphore::new(MOST_UPLOADS).into(), longest_pause, largest_file: LARGEST_FILE }
    }

    async fn read(&self, request: Request) -> Result<Upload, Problem> {
        let Upload { file, content_type, fields, _place } = self.read_form(request).await?;
        Ok(Upload { file: file.ok_or_else(|| Problem::invalid("file", "is missing"))?, content_type, fields, _place })
    }

    async fn read_form(&self, request: Request) -> Result<Upload<Option<File>>, Problem> {
        // These come before the body is first asked for, which is what sends 100 Continue.
        let content_type = request.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let boundary = content_type.and_then(|value| multer::parse_boundary(value).ok()).ok_or_else(|| {
            Problem::new(Code::InvalidRequest, "expected multipart/form-data, as from curl -F file=@FILE")
        })?;
        if request.body().size_hint().lower() > self.largest_file + LARGEST_FIELD as u64 {
            return Err(self.too_large());
        }
        let busy = |_| Problem::new(HttpCode::Overloaded, format!("{MOST_UPLOADS} uploads are under way already"));
        let place = self.places.clone().try_acquire_owned().map_err(busy)?;

        let rest = AtomicUsize::new(0);
        let mut form = self.parts(request.into_body(), boundary, &rest);
        let (mut file, mut content_type, mut fields) = (None, None, Vec::new());
        while let Some(part) = form.next_field().await.map_err(unreadable)? {
            match part.name().unwrap_or_default().to_owned() {
                name if name == "file" && file.is_some() => return Err(Problem::invalid(&name, "is given twice")),
                name if name == "file" => {
                    content_type = part.content_type().map(ToString::to_string);
                    file = Some(self.keep(part, &rest).await?);
                }
                _ if fields.len() == MOST_FIELDS => {
                    return Err(Problem::new(Code::InvalidRequest, format!("a form may have {MOST_FIELDS} fields")));
                }
                name => fields.push(field(name, part).await?),
            }
        }
        let fields = url::form_urlencoded::Serializer::new(String::new()).extend_pairs(fields).finish();
        Ok(Upload { file, content_type, fields, _place: place })
    }

    fn parts<'a>(&'a self, body: Body, boundary: String, rest: &'a AtomicUsize) -> Multipart<'a> {
        let chunks = stream::try_unfold((body, Instant::now() + MOST_LAG), move |(mut body, due)| async move {
            let Some(frame) = timeout(self.longest_pause, body.frame()).await.map_err(|_| Cut::Stalled)? else {
                return Ok(None);
            };
            let data = frame.map_err(|_| Cut::Broken)?.into_data().unwrap_or_default();
            if rest.fetch_add(data.len(), Relaxed) > LARGEST_REST {
                return Err(Cut::Shapeless);
            }
            let due = due + Duration::from_secs(data.len() as u64) / LEAST_BYTES_A_SECOND;
            if Instant::now() > due {
                return Err(Cut::Slow);
            }
            Ok(Some((data, (body, due))))
        });
        Multipart::new(chunks, boundary)
    }

    async fn keep(&self, mut part: Field<'_>, rest: &AtomicUsize) -> Result<File, Problem> {
        let file = spawn_blocking(tempfile::tempfile).await.map_err(io::Error::from).flatten();
        let (mut file, mut size) = (tokio::fs::File::from_std(file.map_err(no_disk)?), 0);
        while let Some(chunk) = part.chunk().await.map_err(unreadable)? {
            rest.store(0, Relaxed);
            size += chunk.len() as u64;
            if size > self.largest_file {
                return Err(self.too_large());
            }
            file.write_all(&chunk).await.map_err(no_disk)?;
        }
        // Only this reports a failure of the last write.
        file.flush().await.map_err(no_disk)?;
        let mut file = file.into_std().await;
        file.rewind().map_err(no_disk)?;
        Ok(file)
    }

    fn too_large(&self) -> Problem {
        Problem::new(HttpCode::BodyTooLarge, format!("the file is larger than {} MiB", self.largest_file >> 20))
    }
}

async fn field(name: String, mut part: Field<'_>) -> Result<(String, String), Problem> {
    let name: String = name.chars().take(input::LONGEST_NAME).collect();
    let mut bytes = Vec::new();
    while let Some(chunk) = part.chunk().await.map_err(unreadable)? {
        bytes.extend_from_slice(&chunk);
        if bytes.len() > LARGEST_FIELD {
            let cause = format!("is longer than {} KiB, which only the part `file` may be", LARGEST_FIELD >> 10);
            return Err(Problem::invalid(&name, cause));
        }
    }
    let value = String::from_utf8(bytes).map_err(|_| Problem::invalid(&name, "is not UTF-8"))?;
    Ok((name, value))
}

fn unreadable(error: multer::Error) -> Problem {
    let cut = std::error::Error::source(&error).and_then(|cause| cause.downcast_ref()).unwrap_or(&Cut::Shapeless);
    match cut {
        Cut::Stalled | Cut::Slow => Problem::new(HttpCode::RequestTimeout, cut.to_string()),
        Cut::Broken | Cut::Shapeless => Problem::new(HttpCode::InvalidHttp, cut.to_string()),
    }
}

fn no_disk(error: io::Error) -> Problem {
    tracing::error!(%error, "cannot use a temporary file; check the room in TMPDIR");
    Problem::new(Code::Unavailable, "the gateway cannot use its temporary files")
}

/// The whole of `file`, to be saved as `name` with the format's extension.
pub fn download(mut file: File, format: Format, name: &str) -> Response {
    let length = match file.rewind().and_then(|()| file.metadata()) {
        Ok(metadata) => metadata.len(),
        Err(error) => return no_disk(error).into_response(),
    };
    let chunks = stream::try_unfold(tokio::fs::File::from_std(file), |mut file| async move {
        let mut chunk = BytesMut::with_capacity(CHUNK);
        io::Result::Ok((file.read_buf(&mut chunk).await? > 0).then(|| (chunk.freeze(), file)))
    });
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_");
    let headers = [
        (CONTENT_TYPE, format.content_type().to_owned()),
        (CONTENT_LENGTH, length.to_string()),
        (CONTENT_DISPOSITION, format!("attachment; filename=\"{name}.{}\"", format.extension())),
        (CACHE_CONTROL, "no-store".into()),
    ];
    (headers, Body::from_stream(chunks)).into_response()
}
