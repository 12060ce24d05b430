//! Names for one state of a note, and for lines in it.

use std::fmt;

use serde::{Deserialize, Serialize};
use sha1::{Digest, Sha1};

/// The Git blob id of a note's bytes. It is shown by its first ten digits.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version([u8; 20]);

impl Version {
    pub fn of(bytes: &[u8]) -> Self {
        let header = format!("blob {}\0", bytes.len());
        Self(Sha1::new().chain_update(header).chain_update(bytes).finalize().into())
    }

    /// The part that is shown.
    pub fn start(self) -> [u8; 5] {
        std::array::from_fn(|at| self.0[at])
    }
}

impl fmt::Display for Version {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.start().iter().try_for_each(|byte| write!(out, "{byte:02x}"))
    }
}

/// Lines of one version of a note, written as `r3-9f2c41d07a:12-18`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Citation {
    pub ring: u8,
    pub version: String,
    pub lines: [u32; 2],
}

impl Citation {
    pub fn new(ring: u8, version: Version, lines: [u32; 2]) -> Self {
        Self { ring, version: version.to_string(), lines }
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (ring, rest) = text.strip_prefix('r')?.split_once('-')?;
        let (version, lines) = rest.split_once(':')?;
        let (first, last) = lines.split_once('-').unwrap_or((lines, lines));
        let is_version = version.len() == 10 && version.bytes().all(|it| it.is_ascii_hexdigit());
        is_version.then_some(Self {
            ring: ring.parse().ok()?,
            version: version.to_ascii_lowercase(),
            lines: [first.parse().ok()?, last.parse().ok()?],
        })
    }
}

impl fmt::Display for Citation {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "r{}-{}:{}-{}", self.ring, self.version, self.lines[0], self.lines[1])
    }
}
