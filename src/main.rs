//! The `rootnote` command.

fn main() -> std::process::ExitCode {
    // Newer ONNX Runtime libraries, which a user may supply, report usage unless this is set before they load.
    // SAFETY: no other thread exists yet.
    #[allow(unsafe_code)]
    unsafe {
        std::env::set_var("ORT_DISABLE_TELEMETRY", "1");
    }
    rootnote::cli::run()
}
