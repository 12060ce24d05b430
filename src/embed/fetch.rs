//! The one download: the model from huggingface.co, and ONNX Runtime through the user's own pip.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use tempfile::NamedTempFile;
use ureq::tls::{RootCerts, TlsConfig};

use super::files::{GRAPH, LIBRARY, Pinned, TOKENIZER, copy_and_hash, has, sha256_of};
use super::{MODEL_NAME, ModelFiles};
use crate::error::{Error, IoContext, Result};
use crate::vault::{Places, is_no, variable};

const SUPPLY_RUNTIME: &str =
    "Install pip and run `rootnote index`, or set ORT_DYLIB_PATH to an ONNX Runtime library, 1.23 or later";

/// Microsoft's wheel for each system: OS, architecture, pip's platform tag, version and SHA-256.
const WHEELS: [[&str; 5]; 6] = [
    [
        "linux",
        "x86_64",
        "manylinux_2_28_x86_64",
        "1.23.2",
        "da44b99206e77734c5819aa2142c69e64f3b46edc3bd314f6a45a932defc0b3e",
    ],
    [
        "linux",
        "aarch64",
        "manylinux_2_28_aarch64",
        "1.23.2",
        "bbfd2fca76c855317568c1b36a885ddea2272c13cb0e395002c402f2360429a6",
    ],
    [
        "macos",
        "aarch64",
        "macosx_13_0_arm64",
        "1.23.2",
        "6f91d2c9b0965e86827a5ba01531d5b669770b01775b23199565d6c1f136616c",
    ],
    [
        "macos",
        "x86_64",
        "macosx_13_0_x86_64",
        "1.23.2",
        "87d8b6eaf0fbeb6835a60a4265fde7a3b60157cf1b2764773ac47237b4d48612",
    ],
    ["windows", "x86_64", "win_amd64", "1.23.2", "902c756d8b633ce0dedd889b7c08459433fbcf35e9c38d1c03ddc020f0648c6e"],
    ["windows", "aarch64", "win_arm64", "1.24.2", "a845096277444670b0b52855bb4aad706003540bd34986b50868e9f29606c142"],
];

/// How far the download of one file has come.
#[derive(Debug, Clone, Copy)]
pub struct Download {
    /// What is being fetched, in words.
    pub what: &'static str,
    /// Bytes so far.
    pub done: u64,
    /// Unknown while pip does the work.
    pub total: Option<u64>,
}

/// Fetches whichever of the model's files and the runtime is missing.
pub fn fetch(places: &Places, report: &mut dyn FnMut(Download)) -> Result<ModelFiles> {
    if let Ok(files) = ModelFiles::find(places) {
        return Ok(files);
    }
    let files = ModelFiles::locate(places);
    if variable("ORT_DYLIB_PATH").is_some() && !files.runtime.is_file() {
        let message = format!("ORT_DYLIB_PATH names {}, which is not a file", files.runtime.display());
        return Err(Error::refused(message, "Correct or unset that variable"));
    }
    let has_model = files.has_model();
    let is_on = |name: &&str| variable(name).is_some_and(|it| !is_no(&it));
    if let Some(name) = ["ROOTNOTE_OFFLINE"].into_iter().chain((!has_model).then_some("HF_HUB_OFFLINE")).find(is_on) {
        let missing = if has_model { "ONNX Runtime" } else { "the embedding model" };
        return Err(Error::refused(
            format!("{missing} is not in {}, and {name} forbids downloading it", places.models.display()),
            format!("Run `rootnote index` once without {name}, or set ROOTNOTE_MODEL_DIR to a folder that has it"),
        ));
    }

    fs::create_dir_all(&places.models).cannot("create", &places.models)?;
    let lock_file = places.models.join("fetch.lock");
    let _only_fetcher = File::create(&lock_file).and_then(|it| it.lock().map(|()| it)).cannot("lock", &lock_file)?;
    for (what, file, pinned) in
        [("the tokenizer", &files.tokenizer, TOKENIZER), ("the embedding model", &files.graph, GRAPH)]
    {
        if !has(file, &pinned) {
            download(&pinned, file, &mut |done| report(Download { what, done, total: Some(pinned.size) }))?;
        }
    }
    if !files.runtime.is_file() {
        report(Download { what: "ONNX Runtime", done: 0, total: None });
        fetch_runtime(&places.models, &files.runtime)?;
    }
    Ok(files)
}

fn download(pinned: &Pinned, file: &Path, report: &mut dyn FnMut(u64)) -> Result<()> {
    let endpoint =
        variable("HF_ENDPOINT").map_or("https://huggingface.co".into(), |it| it.to_string_lossy().into_owned());
    let url = format!("{}/{MODEL_NAME}/resolve/main/{}", endpoint.trim_end_matches('/'), pinned.path);
    let failed = |cause: &dyn std::fmt::Display| {
        Error::failed(
            format!("the download of the embedding model's {} failed: {cause}", pinned.path),
            "Check the network, the proxy and HF_ENDPOINT, then run `rootnote index`; ROOTNOTE_OFFLINE=1 stops the attempts",
        )
    };
    // ring lacks post-quantum key exchange, which a public file with a pinned hash has no need of.
    #[allow(deprecated)]
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(Arc::new(rustls::crypto::ring::default_provider()));
    let agent = ureq::Agent::config_builder()
        .tls_config(tls.build())
        .timeout_resolve(Some(Duration::from_secs(10)))
        .timeout_connect(Some(Duration::from_secs(10)))
        .timeout_recv_response(Some(Duration::from_secs(60)))
        .timeout_recv_body(Some(Duration::from_secs(900)))
        .build()
        .new_agent();
    report(0);
    let body = agent.get(&url).call().map_err(|cause| failed(&cause))?.into_body().into_reader();
    let mut staged = stage(file)?;
    let sha256 = copy_and_hash(body.take(pinned.size + 1), &mut staged, report).map_err(|cause| failed(&cause))?;
    if sha256 != pinned.sha256 {
        return Err(failed(&"what arrived does not have the pinned SHA-256 checksum"));
    }
    install(staged, file)
}

/// pip knows the user's mirror and proxy, so no registry's address is needed here.
fn fetch_runtime(models: &Path, file: &Path) -> Result<()> {
    let failed = |cause: &str| Error::failed(format!("the download of ONNX Runtime failed: {cause}"), SUPPLY_RUNTIME);
    let is_ours = |wheel: &&[&str; 5]| wheel[..2] == [std::env::consts::OS, std::env::consts::ARCH];
    let &[_, _, platform, version, sha256] =
        WHEELS.iter().find(is_ours).ok_or_else(|| failed("there is none for this system"))?;
    let folder = tempfile::tempdir_in(models).cannot("write to", models)?;
    // Run in the empty folder: `-m` would prefer a `pip.py` in the working directory, which may be a vault.
    let output = Command::new(if cfg!(windows) { "python" } else { "python3" })
        .args([
            "-m",
            "pip",
            "download",
            "--quiet",
            "--no-input",
            "--no-deps",
            "--only-binary",
            ":all:",
            "--retries",
            "2",
        ])
        .args(["--python-version", "3.11", "--platform", platform, "--dest", ".", &format!("onnxruntime=={version}")])
        .current_dir(&folder)
        .stdin(Stdio::null())
        .output()
        .map_err(|cause| failed(&format!("Python cannot be run: {cause}")))?;
    let wheel = fs::read_dir(&folder).cannot("read", folder.path())?.flatten().map(|it| it.path()).next();
    let said = String::from_utf8_lossy(&output.stderr);
    let wheel = wheel
        .filter(|_| output.status.success())
        .ok_or_else(|| failed(said.trim().lines().last().unwrap_or("pip gave no wheel")))?;
    if sha256_of(&wheel)? != sha256 {
        return Err(failed("the wheel does not have the pinned SHA-256 checksum"));
    }
    let mut archive =
        zip::ZipArchive::new(File::open(&wheel).cannot("read", &wheel)?).map_err(|it| failed(&it.to_string()))?;
    let mut library = archive.by_name(&format!("onnxruntime/capi/{LIBRARY}")).map_err(|it| failed(&it.to_string()))?;
    let mut staged = stage(file)?;
    std::io::copy(&mut library, &mut staged).cannot("write", file)?;
    install(staged, file)
}

fn stage(file: &Path) -> Result<NamedTempFile> {
    let folder = file.parent().expect("a model file lies in a folder");
    let create = |path: &Path| File::create_new(path);
    fs::create_dir_all(folder)
        .and_then(|()| tempfile::Builder::new().make_in(folder, create))
        .cannot("write to", folder)
}

fn install(staged: NamedTempFile, file: &Path) -> Result<()> {
    staged
        .as_file()
        .sync_all()
        .and_then(|()| staged.persist(file).map(drop).map_err(|it| it.error))
        .cannot("write", file)
}
