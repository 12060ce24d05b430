//! Stdout, with a cause and a next step in the one reply that rmcp words by itself.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncWrite, Stdout};

/// How that reply ends. It answers a line that is too long to be kept, or that is no request.
const BARE: &[u8] = b"\"message\":\"Invalid request\"}}\n";
const EXPLAINED: &[u8] =
    b"\"message\":\"Invalid request: it is over the limit of 8 MB, or not JSON-RPC. Send it in smaller parts\"}}\n";

pub struct Output(pub Stdout);

impl AsyncWrite for Output {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let stdout = Pin::new(&mut self.0);
        match bytes.strip_suffix(BARE).filter(|start| start.len() < 1_000) {
            // Tokio takes a write this short whole.
            Some(start) => stdout.poll_write(context, &[start, EXPLAINED].concat()).map_ok(|_| bytes.len()),
            None => stdout.poll_write(context, bytes),
        }
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_shutdown(context)
    }
}
