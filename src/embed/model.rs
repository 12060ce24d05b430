//! Runs the model: tokens in, one pooled vector out.

use std::path::Path;
use std::sync::OnceLock;

use ort::environment::Environment;
use ort::session::Session;
use ort::value::TensorRef;
use parking_lot::Mutex;
use tokenizers::{EncodeOptions, Tokenizer};

use super::{DIMENSIONS, ModelFiles, Vector};
use crate::error::{Error, Result};

/// The tokens that the model reads at once, its two markers included.
const WINDOW: usize = 256;

/// The loaded model, with one session kept for queries and small edits.
pub struct Model {
    files: ModelFiles,
    tokenizer: Tokenizer,
    resident: Mutex<Session>,
}

/// A session of its own, for one thread of bulk embedding.
pub struct Worker<'a> {
    model: &'a Model,
    session: Session,
}

impl Model {
    pub fn load(files: &ModelFiles) -> Result<Self> {
        let (tokenizer, session) = std::thread::scope(|scope| {
            let tokenizer = scope.spawn(|| {
                files.verify()?;
                tokenizers::from_file(&files.tokenizer).map_err(|cause| unloadable(&files.tokenizer, &cause))
            });
            let session = open_session(files);
            (tokenizer.join().expect("loading the tokenizer does not panic"), session)
        });
        Ok(Self { files: files.clone(), tokenizer: tokenizer?, resident: Mutex::new(session?) })
    }

    pub fn embed(&self, text: &str) -> Result<Vector> {
        let tokens = self.tokens(text)?;
        run(&mut self.resident.lock(), &tokens)
    }

    pub fn worker(&self) -> Result<Worker<'_>> {
        Ok(Worker { model: self, session: open_session(&self.files)? })
    }

    /// All the tokens of `text`, between the start and end markers.
    fn tokens(&self, text: &str) -> Result<Vec<i64>> {
        if crate::system::fault("embedding") && text.contains("unembeddable") {
            return Err(failed(&"a test asked for this failure"));
        }
        // The tokenizer's own settings would pad and cut everything to 128 tokens.
        let options = EncodeOptions::default().without_padding().without_truncation().with_encode_special_tokens(true);
        let encodings = self.tokenizer.encode(text, &options).wait().map_err(|cause| failed(&cause))?;
        Ok(encodings.iter().flat_map(|it| it.ids()).map(|&id| i64::from(id)).collect())
    }
}

impl Worker<'_> {
    /// The vector of `text`, and how many tokens the model read for it.
    pub fn embed(&mut self, text: &str) -> Result<(Vector, usize)> {
        let tokens = self.model.tokens(text)?;
        Ok((run(&mut self.session, &tokens)?, tokens.len()))
    }
}

/// The mean over all tokens. Text that overflows the window is read in even parts.
///
/// One text a call is faster than padded batches, and its vector does not depend on its neighbours.
fn run(session: &mut Session, tokens: &[i64]) -> Result<Vector> {
    let [start, words @ .., end] = tokens else { return Err(failed(&"the tokenizer added no markers")) };
    let parts = words.len().div_ceil(WINDOW - 2).max(1);
    let mut sum = [0.0; DIMENSIONS];
    for part in (0..parts).map(|part| &words[part * words.len() / parts..(part + 1) * words.len() / parts]) {
        add_token_vectors(session, &[&[*start], part, &[*end]].concat(), &mut sum).map_err(|cause| failed(&cause))?;
    }
    Vector::quantise(&sum).ok_or_else(|| failed(&"it gave no direction"))
}

fn add_token_vectors(session: &mut Session, ids: &[i64], sum: &mut [f32; DIMENSIONS]) -> ort::Result<()> {
    let shape = [1, ids.len()];
    let outputs = session.run(ort::inputs![
        "input_ids" => TensorRef::from_array_view((shape, ids))?,
        "attention_mask" => TensorRef::from_array_view((shape, &[1_i64; WINDOW][..ids.len()]))?,
        "token_type_ids" => TensorRef::from_array_view((shape, &[0_i64; WINDOW][..ids.len()]))?,
    ])?;
    let (_, states) = outputs[0].try_extract_tensor::<f32>()?;
    for state in states.chunks_exact(DIMENSIONS) {
        sum.iter_mut().zip(state).for_each(|(sum, value)| *sum += value);
    }
    Ok(())
}

fn open_session(files: &ModelFiles) -> Result<Session> {
    let environment = environment(&files.runtime)?;
    let open = || -> ort::Result<Session> {
        // Parallelism comes from one session a core. The arena would keep its peak size for good.
        Session::builder(environment)?
            .with_intra_threads(1)?
            .with_inter_threads(1)?
            .with_intra_op_spinning(false)?
            .with_inter_op_spinning(false)?
            .with_memory_pattern(false)?
            .with_execution_providers([ort::ep::CPU::default().with_arena_allocator(false).build()])?
            .commit_from_file(&files.graph)
    };
    open().map_err(|cause| unloadable(&files.graph, &cause))
}

/// Loads the runtime, and says where it is.
pub fn check_runtime(files: &ModelFiles) -> Result<String> {
    if !files.has_runtime() {
        let next = "Run `rootnote index` to fetch it with pip, or set ORT_DYLIB_PATH to an ONNX Runtime library";
        return Err(Error::refused(format!("ONNX Runtime is not at {}", files.runtime.display()), next));
    }
    environment(&files.runtime).map(|_| files.runtime.display().to_string())
}

/// A process gets one runtime, whichever is loaded first.
fn environment(library: &Path) -> Result<&'static Environment> {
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

fn unloadable(file: &Path, cause: &dyn std::fmt::Display) -> Error {
    Error::failed(
        format!("cannot load {}: {cause}", file.display()),
        "Delete that file and run `rootnote index` to fetch it again",
    )
}

fn failed(cause: &dyn std::fmt::Display) -> Error {
    Error::failed(format!("the model failed: {cause}"), "Search with mode `keyword`")
}
