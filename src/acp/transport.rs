//! The editor's messages as lines on the standard streams. The SDK's own would read one without end.

use std::io;

use agent_client_protocol::Lines;
use futures_util::{Sink, SinkExt, Stream, TryStreamExt};
use tokio_util::codec::{FramedRead, FramedWrite, LinesCodec, LinesCodecError};

use crate::text;

/// Room for the largest image, in base 64.
const LONGEST_MESSAGE: usize = 100_000_000;

pub fn standard_streams() -> Lines<
    impl Sink<String, Error = io::Error> + Send + 'static,
    impl Stream<Item = io::Result<String>> + Send + 'static,
> {
    let outgoing = FramedWrite::new(tokio::io::stdout(), LinesCodec::new());
    let incoming =
        FramedRead::new(tokio::io::stdin(), LinesCodec::new_with_max_length(LONGEST_MESSAGE));
    Lines::new(SinkExt::<String>::sink_map_err(outgoing, explain), incoming.map_err(explain))
}

fn explain(error: LinesCodecError) -> io::Error {
    match error {
        LinesCodecError::Io(error) => error,
        LinesCodecError::MaxLineLengthExceeded => {
            io::Error::other(format!("a message is over {}", text::size(LONGEST_MESSAGE as u64)))
        }
    }
}
