//! Which symbolic links are followed: those to a folder that the machine's settings allow.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::Vault;
use super::rules::Sources;
use super::settings::MachineSettings;
use crate::note::names;

/// Whether `path`, or a folder between `root` and it, is a symbolic link.
pub fn passes_symlink(root: &Path, path: &str) -> bool {
    names::ancestors(path).chain([path]).any(|it| root.join(it).is_symlink())
}

/// The links that are followed, by their vault paths, each with the folder that it leads to.
#[derive(Default)]
pub struct Followed(BTreeMap<String, PathBuf>);

impl Followed {
    /// Takes in the link at the vault path `path`, or says why it is not followed.
    pub fn admit(&mut self, vault: &Vault, sources: &mut Sources, path: &str) -> Result<(), String> {
        self.0.remove(path);
        let target = dunce::canonicalize(vault.root().join(path))
            .map_err(|_| "it is a symbolic link that leads nowhere; mend or remove it")?;
        if target.starts_with(vault.root()) {
            return Err("it is a symbolic link within the vault; use the path that it points to".into());
        }
        if !target.is_dir() {
            return Err(
                "it is a symbolic link that leaves the vault, to a file; move that in, or link its folder".into()
            );
        }
        let config = &vault.places().config_file;
        sources.read(config.clone());
        let allowed = MachineSettings::load(vault.places()).map(|it| it.follow_symlinks_to).unwrap_or_default();
        if !allowed.iter().any(|it| dunce::canonicalize(it).is_ok_and(|it| target.starts_with(it))) {
            return Err(format!(
                "it is a symbolic link that leaves the vault; to follow it, add its target to `follow_symlinks_to` in {}",
                config.display()
            ));
        }
        // Otherwise a note would be in the vault twice, or without end.
        let overlaps = |other: &Path| other.starts_with(&target) || target.starts_with(other);
        if overlaps(vault.root()) {
            return Err(
                "it is a symbolic link to a folder around the vault; link those beside the vault instead".into()
            );
        }
        if let Some((other, _)) = self.0.iter().find(|it| overlaps(it.1)) {
            return Err(format!("it is a symbolic link whose target overlaps that of {other}; remove one of them"));
        }
        self.0.insert(path.to_owned(), target);
        Ok(())
    }

    /// Forgets the links at and below the vault path `under`.
    pub fn forget(&mut self, under: &str) {
        self.0.retain(|path, _| !Path::new(path).starts_with(under));
    }

    /// The outermost link at or above `path`.
    pub fn leading_to(&self, path: &str) -> Option<&str> {
        self.0.keys().find(|link| Path::new(path).starts_with(link)).map(String::as_str)
    }

    pub fn target(&self, path: &str) -> Option<&Path> {
        self.0.get(path).map(PathBuf::as_path)
    }
}
