//! A folder of notes: where it is, which of its files count, and its settings.

pub mod apps;
pub mod assistant;
pub mod checkouts;
pub mod credentials;
pub mod layout;
mod lock;
mod places;
mod rules;
mod scan;
mod scope;
pub mod settings;
mod stamp;
pub mod stored;
mod symlinks;
pub mod workspaces;

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

pub use self::lock::{VaultLock, try_lock};
pub use self::places::{Places, create_private_folder, is_no, variable};
pub use self::scan::{FILES_PER_TASK, FileKind, Found, Scanner};
pub use self::scope::Scope;
use self::settings::MachineSettings;
pub use self::stamp::{Stamp, identity_of};
pub use self::symlinks::passes_symlink;
use crate::error::{Error, IoContext, Result};
use crate::note;

const LARGEST_FILE: u64 = 128 << 20;
pub const LARGEST_TEXT: usize = 16 << 20;

/// A folder of Markdown, and the folders on this machine that rootnote keeps for it.
#[derive(Debug, Clone)]
pub struct Vault {
    root: PathBuf,
    places: Places,
    /// The vault's folder name under the cache and state folders.
    key: String,
    /// `None` unless the folder holds something other than notes.
    pub(crate) flavour: Option<&'static Flavour>,
}

/// How the files of a folder that holds no notes are read as notes.
#[derive(Debug)]
pub struct Flavour {
    pub fingerprint: &'static str,
    pub has_text: fn(path: &str) -> bool,
    pub digest: fn(path: &str, text: &str) -> Digest,
}

pub struct Digest {
    pub markdown: String,
    /// The index keeps these for whoever made them.
    pub facts: Vec<u8>,
}

/// Which folders a search upward from the working directory may settle on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Upward {
    AnyVault,
    /// An agent's working directory may be anyone's checkout, so its mere content proves nothing.
    InitialisedHere,
}

impl Vault {
    /// Opens the folder `root`. Nothing is created, in it or elsewhere.
    pub fn open(root: &Path, places: Places) -> Result<Self> {
        let next = "Give the folder that holds your notes with --vault DIR, or create one with `rootnote init DIR`";
        let root = match dunce::canonicalize(root) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
                return Err(Error::refused(format!("the vault {} does not exist", root.display()), next));
            }
            resolved => resolved.cannot("open the vault", root)?,
        };
        if !root.is_dir() {
            return Err(Error::refused(format!("the vault {} is not a folder", root.display()), next));
        }
        let name = root.file_name().unwrap_or_default().to_string_lossy();
        let name: String = name.chars().filter(char::is_ascii_alphanumeric).take(12).collect();
        Ok(Self { key: format!("{name}-{}", hash_of(&root)), root, places, flavour: None })
    }

    /// The vault that the user means: the one given, else the nearest upward, else the default.
    pub(crate) fn locate(given: Option<&Path>, upward: Upward, places: Places) -> Result<Self> {
        if let Some(root) = given.map(Path::to_owned).or_else(|| variable("ROOTNOTE_VAULT").map(PathBuf::from)) {
            return Self::open(&root, places);
        }
        let settings = MachineSettings::load(&places)?;
        let here = dunce::canonicalize(".").unwrap_or_default();
        let is_vault = |folder: &&Path| {
            let is_marked = [settings::VAULT_FOLDER, ".obsidian"].iter().any(|mark| folder.join(mark).is_dir());
            is_marked && (upward == Upward::AnyVault || settings.vaults.iter().any(|known| known == folder))
        };
        match here.ancestors().find(is_vault).or(settings.default_vault.as_deref()) {
            Some(root) => Self::open(root, places),
            None => Err(Error::refused(
                "no vault was given, none lies above this folder, and there is no default",
                "Pass --vault DIR, set ROOTNOTE_VAULT, or run `rootnote init DIR` to record a default",
            )),
        }
    }

    /// Another folder, whose index is kept with this vault's.
    pub(crate) fn beside(&self, folder: &Path, flavour: &'static Flavour) -> Self {
        let (key, places) = (format!("{}/beside-{}", self.key, hash_of(folder)), self.places.clone());
        Self { root: folder.to_owned(), places, key, flavour: Some(flavour) }
    }

    /// The folder of notes, with symbolic links resolved.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The folder's name, which is also what Obsidian calls the vault.
    pub(crate) fn name(&self) -> String {
        self.root.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// Opens the note at `path` on any device that has the vault under this name.
    pub(crate) fn obsidian_url(&self, path: &str) -> String {
        let [vault, file] = [&self.name(), path].map(|it| note::links::in_url(it).replace('/', "%2F"));
        format!("obsidian://open?vault={vault}&file={file}")
    }

    /// Its name and a hash of its path.
    pub(crate) fn key(&self) -> &str {
        &self.key
    }

    pub(crate) fn places(&self) -> &Places {
        &self.places
    }

    /// Where the index lives. Deleting it loses nothing.
    pub(crate) fn cache_folder(&self) -> PathBuf {
        self.places.cache.join("vaults").join(&self.key)
    }

    /// Where this machine's own records about the vault live.
    pub(crate) fn state_folder(&self) -> PathBuf {
        self.places.state.join(&self.key)
    }

    pub(crate) fn has_text(&self, path: &str) -> bool {
        self.flavour.map_or(note::names::has_text as fn(&str) -> bool, |it| it.has_text)(path)
    }

    /// The file at `path`, whose text this is, as Markdown; and the facts that its flavour keeps.
    pub(crate) fn content(&self, path: &str, version: note::Version, text: String) -> (note::Content, Vec<u8>) {
        let Some(flavour) = self.flavour else { return (note::Content::with_version(path, version, text), Vec::new()) };
        let Digest { markdown, facts } = (flavour.digest)(path, &text);
        (note::Content::with_version(path, version, markdown), facts)
    }

    pub(crate) fn read_if_present(&self, path: &str) -> Result<Option<String>> {
        self.root.join(path).symlink_metadata().is_ok().then(|| self.read(path)).transpose()
    }

    /// Reads the note at the vault path `path`, within the limits on size.
    pub(crate) fn read(&self, path: &str) -> Result<String> {
        let too_large =
            |limit: &str| Error::refused(format!("{path} is over the limit of {limit}"), "Split it into smaller notes");
        let file = open_without_following(&self.root.join(path)).cannot("read", Path::new(path))?;
        let size = file.metadata().cannot("read", Path::new(path))?.len();
        if size > LARGEST_FILE {
            return Err(too_large("128 MB for a note's file"));
        }
        let mut text = String::with_capacity(size as usize + 1);
        match file.take(LARGEST_FILE).read_to_string(&mut text) {
            Err(cause) if cause.kind() == io::ErrorKind::InvalidData => {
                Err(Error::refused(format!("{path} is not UTF-8 text"), "Save it again with the UTF-8 encoding"))
            }
            Ok(size) if size > LARGEST_TEXT && note::text_size(path, &text) > LARGEST_TEXT => {
                Err(too_large("16 MB for a note's text"))
            }
            read => read.cannot("read", Path::new(path)).map(|_| text),
        }
    }
}

/// It names folders on this machine, so it must never change.
fn hash_of(folder: &Path) -> String {
    format!("{:012x}", xxhash_rust::xxh3::xxh3_64(folder.as_os_str().as_encoded_bytes()) >> 16)
}

/// A file may have become a link or a pipe since it was listed.
fn open_without_following(path: &Path) -> io::Result<File> {
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NOFOLLOW | libc::O_NONBLOCK);
    options.read(true).open(path)
}
