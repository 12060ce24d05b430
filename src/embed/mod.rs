//! Turns text into vectors with an ONNX model, in this process.

mod fetch;
mod files;
mod model;
mod vector;

pub use self::fetch::{Download, fetch};
pub use self::files::{ModelFiles, Unavailable, sha256_of};
pub use self::model::{Model, check_runtime};
pub use self::vector::{DIMENSIONS, Vector, dot};

/// The model's name on huggingface.co.
pub const MODEL_NAME: &str = "Xenova/all-MiniLM-L6-v2";

/// Names the model and the way its output becomes a vector. Vectors under different fingerprints never mix.
pub const FINGERPRINT: &str = "minilm-afdb6f1a-1";
