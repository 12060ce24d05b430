//! Where log events go. Below `debug`, none holds a query or a note's text.

use std::path::PathBuf;

use tracing_appender::rolling::{RollingFileAppender, Rotation};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::fmt::MakeWriter;

use crate::vault::{Vault, create_private_folder, variable};

const DAYS_KEPT: usize = 7;

pub fn folder(vault: &Vault) -> PathBuf {
    vault.state_folder().join("logs")
}

/// A client logs only on request, and never to stdout.
pub fn to_stderr() {
    if variable("ROOTNOTE_LOG").is_some() {
        install(std::io::stderr);
    }
}

/// The daemon logs to one file a day. It runs without a log if that cannot be written.
pub fn to_files(vault: &Vault) {
    let files = RollingFileAppender::builder().rotation(Rotation::DAILY).max_log_files(DAYS_KEPT);
    if create_private_folder(&folder(vault)).is_ok()
        && let Ok(files) = files.filename_prefix("rootnote").filename_suffix("log").build(folder(vault))
    {
        install(files);
    }
    // A panic's message can quote the text that caused it.
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!(event = "panic", location = panic.location().map(ToString::to_string));
        tracing::debug!(cause = panic.payload_as_str());
    }));
}

fn install(writer: impl for<'a> MakeWriter<'a> + Send + Sync + 'static) {
    let wanted = variable("ROOTNOTE_LOG").map_or("rootnote=info".into(), |it| it.to_string_lossy().into_owned());
    let logger = tracing_subscriber::fmt().with_env_filter(EnvFilter::new(wanted)).with_ansi(false).with_writer(writer);
    let logger = logger.log_internal_errors(false);
    let _ = match variable("ROOTNOTE_LOG_FORMAT") {
        Some(format) if format == "json" => logger.json().flatten_event(true).try_init(),
        _ => logger.try_init(),
    };
}
