//! Models: what describes one, where its files come from, and running it on text.

mod endpoint;
mod fetch;
mod files;
mod graph;
mod model;
mod pack;
mod probes;
mod qualify;
mod reranker;
mod runtime;
pub mod shelf;
mod vector;

pub use self::fetch::{Download, fetch, fetch_chosen};
pub use self::files::{ModelFiles, Unavailable, sha256_of};
pub use self::model::{Model, QueryVector};
pub use self::pack::{Endpoint, Pack, Role};
pub use self::qualify::{Qualified, check_model, qualify};
pub use self::reranker::Reranker;
pub use self::runtime::check_runtime;
pub use self::vector::{Vector, dot};
