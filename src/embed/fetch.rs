//! Downloads what a model lacks: its files from huggingface.co, and the runtime.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use super::files::{copy_and_hash, stage};
use super::pack::PackFile;
use super::{ModelFiles, Pack, Role, runtime, shelf};
use crate::error::{Error, IoContext, Result};
use crate::system::files::install;
use crate::system::http;
use crate::vault::{Places, is_no, variable};

/// For a file whose pack gives no size.
const LARGEST_DOWNLOAD: u64 = 16 << 30;

/// How far the download of one file has come.
#[derive(Debug, Clone, Copy)]
pub struct Download {
    /// What is being fetched, in words.
    pub what: &'static str,
    /// Bytes so far.
    pub done: u64,
    /// Unknown while pip does the work, and if the server does not say.
    pub total: Option<u64>,
}

/// The machine's chosen embedding model.
pub fn fetch_chosen(places: &Places, report: &mut dyn FnMut(Download)) -> Result<ModelFiles> {
    fetch(places, shelf::chosen(places, Role::Embedder)?, report)
}

/// Fetches whichever of the model's files and the runtime is missing.
pub fn fetch(places: &Places, pack: Pack, report: &mut dyn FnMut(Download)) -> Result<ModelFiles> {
    let files = ModelFiles::locate(places, pack);
    let has_model = files.has_model();
    if has_model && files.has_runtime() {
        return Ok(files);
    }
    if files.pack.repository.is_none() {
        files.verify()?;
    }
    if variable("ORT_DYLIB_PATH").is_some() && !files.runtime.is_file() {
        let message = format!("ORT_DYLIB_PATH names {}, which is not a file", files.runtime.display());
        return Err(Error::refused(message, "Correct or unset that variable"));
    }
    let is_on = |name: &&str| variable(name).is_some_and(|it| !is_no(&it));
    if let Some(name) = ["ROOTNOTE_OFFLINE"].into_iter().chain((!has_model).then_some("HF_HUB_OFFLINE")).find(is_on) {
        let missing = if has_model { "ONNX Runtime".into() } else { format!("the model {}", files.pack.name) };
        return Err(Error::refused(
            format!("{missing} is not in {}, and {name} forbids downloading it", places.models.display()),
            format!(
                "Run `rootnote index` or `rootnote model use` once without {name}, or set ROOTNOTE_MODEL_DIR to a folder that has it"
            ),
        ));
    }

    fs::create_dir_all(&places.models).cannot("create", &places.models)?;
    let lock_file = places.models.join("fetch.lock");
    let _only_fetcher = File::create(&lock_file).and_then(|it| it.lock().map(|()| it)).cannot("lock", &lock_file)?;
    let repository = files.pack.repository.as_deref().unwrap_or_default();
    for file in files.pack.files().filter(|file| !files.has(file)) {
        let what = match files.pack.role() {
            _ if files.pack.tokenizer.as_ref() == Some(file) => "the tokenizer",
            Role::Embedder => "the embedding model",
            Role::Reranker => "the reranker",
        };
        download(repository, file, &files.path_of(file), &mut |done, total| report(Download { what, done, total }))?;
    }
    if !files.has_runtime() {
        report(Download { what: "ONNX Runtime, about 17 MiB through pip", done: 0, total: None });
        runtime::fetch(&places.models, &files.runtime)?;
    }
    Ok(files)
}

fn download(repository: &str, file: &PackFile, to: &Path, report: &mut dyn FnMut(u64, Option<u64>)) -> Result<()> {
    let hub = variable("HF_ENDPOINT").map_or("https://huggingface.co".into(), |it| it.to_string_lossy().into_owned());
    let url = format!("{}/{repository}/resolve/main/{}", hub.trim_end_matches('/'), file.path);
    let failed = |cause: &dyn std::fmt::Display| {
        Error::failed(
            format!("the download of {repository}'s {} failed: {cause}", file.path),
            "Check the network, the proxy and HF_ENDPOINT, then try again or run `rootnote index`; ROOTNOTE_OFFLINE=1 \
             stops the attempts",
        )
    };
    let agent = http::client()
        .timeout_recv_response(Some(Duration::from_secs(60)))
        .timeout_recv_body(Some(Duration::from_secs(3_600)))
        .build()
        .new_agent();
    let body = agent.get(&url).call().map_err(|cause| failed(&cause))?.into_body();
    let total = file.size.or(body.content_length());
    report(0, total);
    let mut staged = stage(to)?;
    let body = body.into_reader().take(file.size.unwrap_or(LARGEST_DOWNLOAD) + 1);
    let sha256 = copy_and_hash(body, &mut staged, |done| report(done, total)).map_err(|cause| failed(&cause))?;
    if file.sha256.as_ref().is_some_and(|pinned| !pinned.eq_ignore_ascii_case(&sha256)) {
        return Err(failed(&"what arrived does not have the pinned SHA-256 checksum"));
    }
    install(staged, to).cannot("write", to)
}
