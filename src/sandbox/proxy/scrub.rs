//! Takes a credential out of a response, as that streams. One that could hide it is refused.

use std::io::{self, Write};

use bytes::Bytes;
use flate2::write::MultiGzDecoder;
use futures_util::stream;
use http_body_util::{BodyExt, StreamBody};
use hyper::Response;
use hyper::body::{Body as _, Frame, Incoming};
use hyper::header::{CONTENT_ENCODING, CONTENT_LENGTH, HeaderMap, HeaderValue, TRANSFER_ENCODING};

use super::Body;
use crate::text::{Replacer, Replacing};

const COMPRESSIONS: [&str; 5] = ["gzip", "br", "zstd", "deflate", "compress"];

type Unpacker = MultiGzDecoder<Vec<u8>>;

pub fn scrub(response: Response<Incoming>, back: Replacer) -> io::Result<Response<Body>> {
    let (mut head, body) = response.into_parts();
    // The status line's own words.
    head.extensions.remove::<hyper::ext::ReasonPhrase>();
    for header in head.headers.values_mut() {
        *header =
            HeaderValue::from_bytes(&back.bytes(header.as_bytes())).map_err(io::Error::other)?;
    }
    if body.is_end_stream() {
        return Ok(Response::from_parts(head, Body::default()));
    }
    let unpacker = unpacker_for(&mut head.headers)?;
    head.headers.remove(CONTENT_LENGTH);
    head.headers.remove(TRANSFER_ENCODING);
    let scrubbing = Scrubbing { body, unpacker, replacing: Replacing::new(back.into()) };
    let frames = stream::try_unfold(Some(scrubbing), |scrubbing| async {
        match scrubbing {
            Some(scrubbing) => scrubbing.next().await.map(Some),
            None => Ok(None),
        }
    });
    Ok(Response::from_parts(head, StreamBody::new(frames).boxed_unsync()))
}

fn unpacker_for(headers: &mut HeaderMap) -> io::Result<Option<Unpacker>> {
    let encoding = headers.get(CONTENT_ENCODING).map_or(&[][..], HeaderValue::as_bytes);
    match &*String::from_utf8_lossy(encoding).to_lowercase() {
        "gzip" => {
            headers.remove(CONTENT_ENCODING);
            Ok(Some(Unpacker::new(Vec::new())))
        }
        other if COMPRESSIONS.iter().any(|name| other.contains(name)) => {
            Err(io::Error::other(format!("its {other} compression could hide a credential")))
        }
        _ => Ok(None),
    }
}

struct Scrubbing {
    body: Incoming,
    unpacker: Option<Unpacker>,
    replacing: Replacing,
}

impl Scrubbing {
    /// With itself, unless that frame is the last.
    async fn next(mut self) -> io::Result<(Frame<Bytes>, Option<Self>)> {
        let Some(frame) = self.body.frame().await else {
            return Ok((Frame::data(self.replacing.finish().into()), None));
        };
        let mut piece = frame.map_err(io::Error::other)?.into_data().unwrap_or_default();
        if let Some(unpacker) = &mut self.unpacker {
            unpacker.write_all(&piece)?;
            unpacker.flush()?;
            piece = std::mem::take(unpacker.get_mut()).into();
        }
        Ok((Frame::data(self.replacing.push(&piece).into()), Some(self)))
    }
}
