//! The vectors of one model, keyed by the text that they were made from.
//!
//! They know nothing of notes, so they outlive edits, renames and rebuilds. Rows are appended in blocks, which a
//! search scans straight from LMDB's map.

use std::fs;
use std::path::{Path, PathBuf};

use bytemuck::{Pod, Zeroable};
use foldhash::HashMap;
use heed::EnvFlags;
use heed::byteorder::BE;
use heed::types::{Bytes, U32};
use parking_lot::{Mutex, RwLock};
use xxhash_rust::xxh3::xxh3_64;

use super::lmdb::{Access, Store, Table};
use super::seal;
use super::text::Part;
use crate::embed::{self, DIMENSIONS, Vector, dot};
use crate::error::{Error, ErrorKind, IoContext, Result};
use crate::note::{Note, Passage};
use crate::vault::create_private_folder;

/// The hash of the text that the model read. Never zero, which marks an empty row.
pub type VectorKey = u64;

/// As many as fill eight of LMDB's pages.
const ROWS_PER_BLOCK: usize = 82;

/// Starts each block, so that blocks can be found in a file that LMDB cannot be trusted to read.
const BLOCK_MARK: [u8; 8] = *b"rnvector";

pub fn key_of(prose: &str) -> VectorKey {
    xxh3_64(prose.as_bytes()).max(1)
}

/// The key of each passage's vector.
pub fn keys_of(note: &Note<'_>, passages: &[Passage]) -> Vec<VectorKey> {
    note.readings(passages).iter().flat_map(|it| std::iter::repeat_n(key_of(&it.prose), it.passages)).collect()
}

/// A scale of zero records that the model failed on this text.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Row {
    key: [u8; 8],
    scale: [u8; 4],
    values: [i8; DIMENSIONS],
}

/// Always stored whole, so that LMDB can reuse the pages of any block for any other.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Block {
    mark: [u8; 8],
    rows: [Row; ROWS_PER_BLOCK],
    checksum: [u8; 8],
}

impl Row {
    fn key(&self) -> VectorKey {
        VectorKey::from_le_bytes(self.key)
    }

    fn scale(&self) -> f32 {
        f32::from_le_bytes(self.scale)
    }
}

impl Block {
    fn checksum(&self) -> [u8; 8] {
        xxh3_64(bytemuck::bytes_of(&self.rows)).to_le_bytes()
    }
}

pub struct Vectors {
    store: Store,
    folder: PathBuf,
    blocks: Table<U32<BE>, Bytes>,
    slots: RwLock<Slots>,
    writing: Mutex<()>,
}

/// The row number of each key.
#[derive(Default)]
struct Slots {
    by_key: HashMap<VectorKey, u32>,
    /// Rises whenever rows are renumbered.
    epoch: u32,
}

impl Vectors {
    /// Opens the current model's vectors below `cache`. Of a damaged file, it keeps the blocks that are whole.
    pub fn open(cache: &Path, access: Access) -> Result<Self> {
        let folder = cache.join(format!("vectors-{}", embed::FINGERPRINT));
        // LMDB follows the pointers in its file unchecked, so it gets none that something else has written to.
        match (access == Access::Onlooker || seal::holds(&folder)).then(|| Self::open_in(&folder, access)) {
            Some(Err(error)) if error.kind == ErrorKind::Damaged && access == Access::Owner => Self::salvage(&folder),
            Some(opened) => opened,
            None => Self::salvage(&folder),
        }
    }

    fn salvage(folder: &Path) -> Result<Self> {
        create_private_folder(folder)?;
        // The old file is kept until the new one is whole, in case this is interrupted too.
        let (file, old) = (folder.join("data.mdb"), folder.with_extension("old"));
        if !old.exists() && file.exists() {
            fs::rename(&file, &old).cannot("move", &file)?;
        }
        fs::remove_dir_all(folder).cannot("remove", folder)?;
        let vectors = Self::open_in(folder, Access::Owner)?;
        let bytes = fs::read(&old).unwrap_or_default();
        let block_at = |at: usize| bytes.get(at..at + size_of::<Block>()).map(bytemuck::from_bytes::<Block>);
        let blocks = memchr::memmem::find_iter(&bytes, &BLOCK_MARK)
            .filter_map(block_at)
            .filter(|it| it.checksum == it.checksum());
        vectors.append_rows(blocks.flat_map(|block| block.rows).filter(|row| row.scale() != 0.0))?;
        seal::renew(folder)?;
        let _ = fs::remove_file(old);
        Ok(vectors)
    }

    fn open_in(folder: &Path, access: Access) -> Result<Self> {
        create_private_folder(folder)?;
        let (store, [blocks]) = Store::open(folder, access, EnvFlags::NO_META_SYNC, ["blocks"])?;
        let vectors = Self {
            store,
            folder: folder.to_owned(),
            blocks: blocks.remap_types(),
            slots: RwLock::default(),
            writing: Mutex::default(),
        };
        let by_key = vectors.read(|view| {
            if view.blocks.iter().any(|block| block.checksum != block.checksum()) {
                return Err(Error::damaged("a block of vectors fails its checksum"));
            }
            let mut by_key = HashMap::with_capacity_and_hasher(view.blocks.len() * ROWS_PER_BLOCK, Default::default());
            by_key.extend(view.all_rows().map(Row::key).take_while(|&key| key != 0).zip(0..));
            Ok(by_key)
        })??;
        vectors.slots.write().by_key = by_key;
        Ok(vectors)
    }

    pub fn is_undisturbed(&self) -> bool {
        self.store.is_undisturbed()
    }

    pub fn len(&self) -> usize {
        self.slots.read_recursive().by_key.len()
    }

    pub fn contains(&self, key: VectorKey) -> bool {
        self.slots.read_recursive().by_key.contains_key(&key)
    }

    pub fn read<T>(&self, reader: impl FnOnce(&VectorView<'_>) -> T) -> Result<T> {
        let slots = self.slots.read_recursive();
        let txn = self.store.env.read_txn()?;
        let blocks = self.blocks.iter(&txn)?.map(|entry| bytemuck::try_from_bytes(entry?.1).map_err(Error::damaged));
        Ok(reader(&VectorView { blocks: blocks.collect::<Result<_>>()?, slots: &slots }))
    }

    /// Stores the vectors whose keys are new. `None` records a failure, so that it is not retried unasked.
    pub fn append(&self, vectors: Vec<(VectorKey, Option<Vector>)>) -> Result<()> {
        self.append_rows(vectors.into_iter().map(|(key, vector)| {
            let Vector { scale, values } = vector.unwrap_or(Vector { scale: 0.0, values: [0; DIMENSIONS] });
            Row { key: key.to_le_bytes(), scale: scale.to_le_bytes(), values }
        }))
    }

    fn append_rows(&self, rows: impl Iterator<Item = Row>) -> Result<()> {
        let _only_writer = self.writing.lock();
        self.store.ensure_undisturbed()?;
        let mut seen = foldhash::HashSet::default();
        let added: Vec<Row> = rows.filter(|row| !self.contains(row.key()) && seen.insert(row.key())).collect();
        if added.is_empty() {
            return Ok(());
        }
        let count = self.len();
        let first = count - count % ROWS_PER_BLOCK;
        let mut rows: Vec<Row> = self.read(|view| (first..count).map(|slot| *view.row(slot as u32)).collect())?;
        rows.extend(&added);
        let mut txn = self.store.env.write_txn()?;
        self.put(&mut txn, first / ROWS_PER_BLOCK, &rows)?;
        self.store.commit(txn)?;
        self.slots.write().by_key.extend(added.iter().map(Row::key).zip(count as u32..));
        seal::renew(&self.folder)
    }

    /// Drops the rows that `keep` rejects. It is told each key, and whether the model failed on it.
    pub fn retain(&self, keep: impl Fn(VectorKey, bool) -> bool) -> Result<()> {
        let _only_writer = self.writing.lock();
        self.store.ensure_undisturbed()?;
        let is_kept = |row: &&Row| row.key() != 0 && keep(row.key(), row.scale() == 0.0);
        let rows: Vec<Row> = self.read(|view| view.all_rows().filter(is_kept).copied().collect())?;
        if rows.len() == self.len() {
            return Ok(());
        }
        let mut txn = self.store.env.write_txn()?;
        self.blocks.clear(&mut txn)?;
        self.put(&mut txn, 0, &rows)?;
        let mut slots = self.slots.write();
        self.store.commit(txn)?;
        *slots = Slots { by_key: rows.iter().map(Row::key).zip(0..).collect(), epoch: slots.epoch + 1 };
        seal::renew(&self.folder)
    }

    fn put(&self, txn: &mut heed::RwTxn<'_>, first_block: usize, rows: &[Row]) -> Result<()> {
        for (number, rows) in (first_block as u32..).zip(rows.chunks(ROWS_PER_BLOCK)) {
            let mut block = Block { mark: BLOCK_MARK, ..Block::zeroed() };
            block.rows[..rows.len()].copy_from_slice(rows);
            block.checksum = block.checksum();
            self.blocks.put(txn, &number, bytemuck::bytes_of(&block))?;
        }
        Ok(())
    }
}

pub struct VectorView<'a> {
    blocks: Vec<&'a Block>,
    slots: &'a Slots,
}

impl VectorView<'_> {
    /// The cosine of `query` and each row, by row number.
    pub fn cosines(&self, query: &Vector) -> Vec<f32> {
        let mut cosines = vec![0.0; self.blocks.len() * ROWS_PER_BLOCK];
        scan(&self.blocks, query, &mut cosines);
        cosines
    }

    fn row(&self, slot: u32) -> &Row {
        &self.blocks[slot as usize / ROWS_PER_BLOCK].rows[slot as usize % ROWS_PER_BLOCK]
    }

    fn all_rows(&self) -> impl Iterator<Item = &Row> {
        self.blocks.iter().flat_map(|block| &block.rows)
    }
}

#[multiversion::multiversion(targets(
    "x86_64+avx512f+avx512bw+avx512vl+avx512vnni",
    "x86_64+avx2+fma",
    "aarch64+dotprod"
))]
fn scan(blocks: &[&Block], query: &Vector, cosines: &mut [f32]) {
    for (block, cosines) in blocks.iter().zip(cosines.chunks_exact_mut(ROWS_PER_BLOCK)) {
        for (row, cosine) in block.rows.iter().zip(cosines) {
            *cosine = dot(&row.values, &query.values) as f32 * row.scale() * query.scale;
        }
    }
}

#[multiversion::multiversion(targets("x86_64+avx512f", "x86_64+avx2"))]
fn length_of_sum(vectors: &VectorView<'_>, slots: &[u32]) -> f32 {
    let mut sum = [0.0_f32; DIMENSIONS];
    for &slot in slots.iter().filter(|&&slot| slot < Placement::FAILED) {
        let row = vectors.row(slot);
        for (sum, &value) in sum.iter_mut().zip(&row.values) {
            *sum += f32::from(value) * row.scale();
        }
    }
    // Sixteen running totals, because the compiler may not reorder one.
    let mut squares = [0.0_f32; 16];
    for values in sum.chunks_exact(16) {
        for (square, value) in squares.iter_mut().zip(values) {
            *square += value * value;
        }
    }
    squares.iter().sum::<f32>().sqrt()
}

/// Where the vectors of one part's passages are.
#[derive(Clone, Default)]
pub struct Placement {
    /// For each passage its row, or one of the two marks, which no row number reaches.
    pub slots: Vec<u32>,
    /// For each run, the length of the sum of its vectors, and how many of its passages wait for one.
    pub runs: Vec<(f32, u32)>,
    pub missing: usize,
    pub failed: usize,
    /// The epoch and the count of rows that this was worked out for.
    seen: Option<(u32, usize)>,
}

impl Placement {
    pub const MISSING: u32 = u32::MAX;
    pub const FAILED: u32 = u32::MAX - 1;

    pub(super) fn is_current(&self, vectors: &VectorView<'_>) -> bool {
        self.seen.is_some_and(|(epoch, rows)| {
            epoch == vectors.slots.epoch && (self.missing == 0 || rows == vectors.slots.by_key.len())
        })
    }

    pub(super) fn update(&mut self, part: &Part, vectors: &VectorView<'_>) {
        if self.seen.is_none_or(|(epoch, _)| epoch != vectors.slots.epoch) {
            let runs = part.runs().iter().map(|run| (0.0, run.passages.len() as u32)).collect();
            *self = Self {
                slots: vec![Self::MISSING; part.passage_count()],
                runs,
                missing: part.passage_count(),
                ..Self::default()
            };
        }
        self.seen = Some((vectors.slots.epoch, vectors.slots.by_key.len()));
        for (run, (length, missing)) in part.runs().iter().zip(&mut self.runs).filter(|(_, state)| state.1 > 0) {
            let slots = &mut self.slots[run.passages.start as usize..run.passages.end as usize];
            let missing_before = *missing;
            for (passage, slot) in run.passages.clone().zip(slots.iter_mut()).filter(|it| *it.1 == Self::MISSING) {
                let Some(&found) = vectors.slots.by_key.get(&part.vector_key(passage)) else { continue };
                *slot = if vectors.row(found).scale() == 0.0 { Self::FAILED } else { found };
                self.failed += usize::from(*slot == Self::FAILED);
                *missing -= 1;
                self.missing -= 1;
            }
            if *missing < missing_before {
                *length = length_of_sum(vectors, slots);
            }
        }
    }
}
