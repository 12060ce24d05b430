//! ONNX Runtime: where it is, fetching it through the user's own pip, and loading it.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{LazyLock, OnceLock};

use ort::environment::Environment;
use parking_lot::Mutex;

use super::files::{ModelFiles, sha256_of, stage};
use crate::error::{Error, IoContext, Result};
use crate::system::files::install;
use crate::vault::{Places, variable};

/// The runtime's file name here, as release packages carry it too.
const LIBRARY: &str = if cfg!(windows) {
    "onnxruntime.dll"
} else if cfg!(target_os = "macos") {
    "libonnxruntime.1.23.2.dylib"
} else {
    "libonnxruntime.so.1.23.2"
};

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

/// Where the library is, or would be once fetched.
pub fn locate(places: &Places) -> PathBuf {
    let given = variable("ORT_DYLIB_PATH").and_then(|path| std::path::absolute(path).ok());
    // An archive has it beside the program, and a wheel in the prefix's `lib`.
    static PACKAGED: LazyLock<Option<PathBuf>> = LazyLock::new(|| {
        let program = std::env::current_exe().and_then(dunce::canonicalize).ok()?;
        let in_prefix = program.ancestors().nth(2).map(|it| it.join("lib").join("rootnote").join(LIBRARY));
        [program.with_file_name(LIBRARY)].into_iter().chain(in_prefix).find(|it| it.is_file())
    });
    given.or_else(|| PACKAGED.clone()).unwrap_or_else(|| places.models.join(LIBRARY))
}

/// pip knows the user's mirror and proxy, so no registry's address is needed here.
pub fn fetch(models: &Path, file: &Path) -> Result<()> {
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
    install(staged, file).cannot("write", file)
}

/// Loads the runtime, and says where it is.
pub fn check_runtime(files: &ModelFiles) -> Result<String> {
    if files.pack.endpoint.is_some() {
        return Ok("not needed for an endpoint".into());
    }
    if !files.has_runtime() {
        let next = "Run `rootnote index` to fetch it with pip, or set ORT_DYLIB_PATH to an ONNX Runtime library";
        return Err(Error::refused(format!("ONNX Runtime is not at {}", files.runtime.display()), next));
    }
    environment(&files.runtime).map(|_| files.runtime.display().to_string())
}

/// A process gets one runtime, whichever is loaded first.
pub fn environment(library: &Path) -> Result<&'static Environment> {
    static ENVIRONMENT: OnceLock<Environment> = OnceLock::new();
    static LOADING: Mutex<()> = Mutex::new(());
    let _only_loader = LOADING.lock();
    if let Some(loaded) = ENVIRONMENT.get() {
        return Ok(loaded);
    }
    let builder = ort::init_from(library).map_err(|cause| unloadable(library, &cause))?;
    let loaded = builder.with_telemetry(false).build().map_err(|cause| unloadable(library, &cause))?;
    Ok(ENVIRONMENT.get_or_init(|| loaded))
}

pub fn unloadable(file: &Path, cause: &dyn std::fmt::Display) -> Error {
    Error::failed(
        format!("cannot load {}: {cause}", file.display()),
        "Check that it is whole. If rootnote downloaded it, delete it and run `rootnote index`",
    )
}
