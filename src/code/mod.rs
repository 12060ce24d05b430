//! Code navigation: the symbols, imports and calls of the checkouts that the person names.
//!
//! A checkout is indexed as a vault is, with each source file read as a note of its symbols. Nothing here writes to it.

mod calls;
mod checkouts;
pub mod compact;
mod digest;
mod facts;
mod history;
mod imports;
mod parse;
mod program;
mod rankings;
pub mod walks;

pub use self::calls::Match;
pub use self::checkouts::{Checkout, Checkouts, Named, known_checkouts};
pub use self::digest::spelt_out;
pub use self::history::Changes;
pub use self::imports::Target;
pub use self::program::{FileAt, Program, SymbolAt};
