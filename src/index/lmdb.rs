//! Opening LMDB, its errors, and the codec for records.

use std::borrow::Cow;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use heed::types::Bytes;
use heed::{
    BoxedError, BytesDecode, BytesEncode, CommitOrAbort, Database, EnvFlags, EnvOpenOptions, RwTxn, WithoutTls,
};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use crate::error::{Error, IoContext, Result};
use crate::vault::Stamp;

pub type Env = heed::Env<WithoutTls>;
pub type Table<K, V> = Database<'static, K, V>;

/// Address space, not disk: the file grows as it fills. It is never resized, which is unsafe among readers.
const MAP_SIZE: usize = if cfg!(target_pointer_width = "64") { 16 << 30 } else { 1 << 29 };

pub const DATA: &str = "data.mdb";
const SPARE_BYTES: u64 = 1 << 20;

/// Whether this process holds the vault's lock.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Owner,
    /// Reads without writing a byte, not even a lock. It must check afterwards that nothing changed meanwhile.
    Onlooker,
}

/// An environment that notices when anything but its own commits changes its file.
pub struct Store {
    pub env: Env,
    file: PathBuf,
    stamp: Mutex<Option<Stamp>>,
}

impl Store {
    /// Opens the environment in `folder` with the tables `names`.
    pub fn open<const N: usize>(
        folder: &Path,
        access: Access,
        flags: EnvFlags,
        names: [&str; N],
    ) -> Result<(Self, [Table<Bytes, Bytes>; N])> {
        let file = folder.join(DATA);
        let before = Stamp::at(&file);
        let mut options = EnvOpenOptions::new().read_txn_without_tls();
        options.map_size(MAP_SIZE).max_dbs(N as u32).max_readers(1024);
        let flags = if access == Access::Owner { flags } else { EnvFlags::READ_ONLY | EnvFlags::NO_LOCK };
        // SAFETY: only the holder of the vault's lock writes these files, and it does so through LMDB. What the
        // flags give up in durability is made up for by the seal and by the vectors' checksums. An onlooker may read
        // a page that is being reused; it discards that answer, and has nothing of its own to corrupt.
        #[allow(unsafe_code)]
        let env = unsafe { options.flags(flags).open(folder)? };
        // Reading past the end of a file that was cut short would be a bus error, not an `Err`.
        let needed = env.info().last_page_number as u64 * u64::from(env.unnamed_database_stat().page_size);
        if env.real_disk_size()? < needed {
            return Err(Error::damaged("a file is cut short"));
        }
        let (tables, stamp): (Vec<_>, _) = if access == Access::Owner {
            env.clear_stale_readers()?;
            let tables = env.create_databases_and_commit(env.write_txn()?, |opener, txn| {
                Ok::<_, Error>(CommitOrAbort::<_, ()>::Commit(
                    names.map(|name| opener.create_database(txn, Some(name))),
                ))
            })?;
            (tables.unwrap_commit().into_iter().collect::<heed::Result<_>>()?, Stamp::at(&file))
        } else {
            let tables = env.open_databases_and_commit(env.read_txn()?, |opener, txn| {
                Ok::<_, Error>(CommitOrAbort::<_, ()>::Commit(names.map(|name| opener.open_database(txn, Some(name)))))
            })?;
            let tables = tables.unwrap_commit().into_iter().collect::<heed::Result<Option<_>>>()?;
            (tables.ok_or_else(|| Error::damaged("a table is missing"))?, before)
        };
        Ok((Self { env: env.clone(), file, stamp: Mutex::new(stamp) }, std::array::from_fn(|at| tables[at])))
    }

    pub fn commit(&self, txn: RwTxn<'_>) -> Result<()> {
        let mut stamp = self.stamp.lock();
        let committed = txn.commit();
        *stamp = Stamp::at(&self.file).or(*stamp);
        Ok(committed?)
    }

    /// LMDB reuses free pages, but its file never shrinks.
    pub fn is_mostly_unused(&self, used_bytes: u64) -> Result<bool> {
        Ok(self.env.real_disk_size()? > 2 * used_bytes + SPARE_BYTES)
    }

    /// This environment stays on the old file, and must not be written to again.
    pub fn replace_by_compact_copy(&self) -> Result<()> {
        let copy = self.file.with_extension("copy");
        let _ = std::fs::remove_file(&copy);
        self.env.copy_to_path(&copy, heed::CompactionOption::Enabled)?;
        std::fs::rename(&copy, &self.file).cannot("replace", &self.file)
    }

    pub fn ensure_undisturbed(&self) -> Result<()> {
        self.is_undisturbed().then_some(()).ok_or_else(|| Error::damaged("something else has changed its files"))
    }

    pub fn is_undisturbed(&self) -> bool {
        self.stamp.try_lock().is_none_or(|stamp| Stamp::at(&self.file) == *stamp)
    }
}

impl From<heed::Error> for Error {
    fn from(cause: heed::Error) -> Self {
        match cause {
            // LMDB reports a short write, which is how a full disk first shows, as a plain I/O error.
            heed::Error::Io(cause) if cause.raw_os_error() == Some(5) => Self::failed(
                format!("cannot write the index, since its disk is full or failing: {cause}"),
                "Free some disk space, then try again",
            ),
            heed::Error::Io(cause) => Self::io("use the index", &cause),
            heed::Error::Mdb(heed::MdbError::MapFull | heed::MdbError::ReadersFull) | heed::Error::EnvAlreadyOpened => {
                Self::failed(
                    format!("cannot use the index: {cause}"),
                    "Try again, or exclude some folders in the settings",
                )
            }
            _ => Self::damaged(cause),
        }
    }
}

/// Stores any serde value compactly.
pub struct Postcard<T>(PhantomData<T>);

impl<'a, T: Serialize + 'a> BytesEncode<'a> for Postcard<T> {
    type EItem = T;

    fn bytes_encode(item: &'a T) -> Result<Cow<'a, [u8]>, BoxedError> {
        Ok(Cow::Owned(postcard::to_stdvec(item)?))
    }
}

impl<'a, T: Deserialize<'a> + 'a> BytesDecode<'a> for Postcard<T> {
    type DItem = T;

    fn bytes_decode(bytes: &'a [u8]) -> Result<T, BoxedError> {
        Ok(postcard::from_bytes(bytes)?)
    }
}
