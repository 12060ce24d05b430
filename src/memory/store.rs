//! A small file in the state folder, which is read whole and written whole.

use std::marker::PhantomData;
use std::path::PathBuf;

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::Result;
use crate::vault::{settings, stored};

pub struct Store<T> {
    file: PathBuf,
    may_store: bool,
    changing: Mutex<PhantomData<T>>,
}

impl<T: Clone + Default + PartialEq + Serialize + DeserializeOwned> Store<T> {
    pub fn new(file: PathBuf, may_store: bool) -> Self {
        Self { file, may_store, changing: Mutex::default() }
    }

    pub fn load(&self) -> Result<T> {
        stored::load(&self.file)
    }

    /// Nothing is written if `change` fails, or changes nothing.
    pub fn change<R>(&self, change: impl FnOnce(&mut T) -> Result<R>) -> Result<R> {
        let _changing = self.changing.lock();
        let before = self.load()?;
        let mut after = before.clone();
        let outcome = change(&mut after)?;
        if after != before && self.may_store {
            settings::save(&self.file, &stored::to_text(&after))?;
        }
        Ok(outcome)
    }
}
