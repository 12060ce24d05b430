//! A verified Git bundle of each repository, in a folder here or on another machine.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};

use super::records;
use crate::embed::sha256_of;
use crate::error::{Error, IoContext, Result};
use crate::git::{Attendance, Git, Place, Repo};
use crate::note::names;
use crate::system;
use crate::vault::{Vault, create_private_folder};
use crate::write::Writer;

const KEPT: usize = 30;
const TIME_FORMAT: &str = "%Y%m%dT%H%M%S%3fZ";

#[derive(Debug, Serialize, Deserialize)]
pub struct Bundle {
    pub path: String,
    /// Absent for a repository with nothing in it, and after a failure.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

enum Target<'a> {
    Here(PathBuf),
    OverSsh(Remote<'a>),
}

/// A folder on another machine.
struct Remote<'a> {
    vault: &'a Vault,
    host: &'a str,
    folder: &'a str,
    attendance: Attendance,
}

/// One repository's failure stops no other's.
pub fn back_up(vault: &Vault, places: &[Place], to: &str, attendance: Attendance) -> Result<Vec<Bundle>> {
    let target = Target::parse(vault, to, attendance)
        .inspect_err(|error| records::note_backup(vault, to, Some(error.message.clone())))?;
    let time = jiff::Timestamp::now().strftime(TIME_FORMAT).to_string();
    let bundle = |place: &Place| {
        let made = one(vault, place, &target, &time);
        Bundle {
            path: place.name().to_owned(),
            error: made.as_ref().err().map(|it| it.with_next() + "."),
            file: made.unwrap_or_default(),
        }
    };
    let bundles: Vec<_> = places.iter().map(bundle).collect();
    records::note_backup(vault, to, bundles.iter().find_map(|it| it.error.clone()));
    Ok(bundles)
}

fn one(vault: &Vault, place: &Place, target: &Target<'_>, time: &str) -> Result<Option<String>> {
    let repo = Repo::open(place.clone())?;
    let uncommitted = Writer::new(vault).commit_of_the_folder(&repo)?;
    if uncommitted.is_none() && repo.tip("HEAD")?.is_none() {
        return Ok(None);
    }
    create_private_folder(&vault.cache_folder())?;
    let scratch = tempfile::tempdir_in(vault.cache_folder()).cannot("write in", &vault.cache_folder())?;
    let bundle = scratch.path().join("bundle");
    repo.bundle(uncommitted, scratch.path(), &bundle)?;

    // The vault's key tells apart two vaults that share a target, and the escapes any two folders.
    const PLAIN: &percent_encoding::AsciiSet = &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'_');
    let folders =
        place.folder.split_terminator('/').map(|it| format!("+{}", percent_encoding::utf8_percent_encode(it, PLAIN)));
    let prefix = format!("{}{}.", vault.key(), folders.collect::<String>());
    let name = format!("{prefix}{time}.bundle");
    let mut ours = target.put(&bundle, &name)?;
    ours.retain(|it| it.len() == name.len() && it.starts_with(&prefix) && it.ends_with("Z.bundle") && *it != name);
    ours.sort_unstable();
    target.remove(&ours[..ours.len().saturating_sub(KEPT - 1)])?;
    Ok(Some(name))
}

impl<'a> Target<'a> {
    fn parse(vault: &'a Vault, to: &'a str, attendance: Attendance) -> Result<Self> {
        if let Some((host, folder)) = over_ssh(to) {
            // Scripts start in the home folder, and in quotes a tilde would be a name.
            let folder = match folder.trim_start_matches("~/") {
                "" | "~" => ".",
                folder => folder,
            };
            return Ok(Self::OverSsh(Remote { vault, host, folder, attendance }));
        }
        let nearest = Path::new(to).ancestors().find_map(|it| dunce::canonicalize(it).ok());
        if !Path::new(to).is_absolute() || nearest.is_some_and(|it| it.starts_with(vault.root())) {
            let message =
                format!("the backup folder \"{}\" is inside the vault, or not a full path", names::shorten(to, 300));
            return Err(Error::refused(message, "Give a folder on another disk, or host:folder"));
        }
        create_private_folder(Path::new(to)).map(|()| Self::Here(to.into()))
    }

    /// Copies `bundle` there as `name`, which appears only once the copy has been read back. Lists the folder.
    fn put(&self, bundle: &Path, name: &str) -> Result<Vec<String>> {
        let partial = format!("{name}.partial");
        match self {
            Self::Here(folder) => put_here(folder, bundle, &partial, name),
            Self::OverSsh(remote) => remote.put(bundle, &partial, name),
        }
    }

    fn remove(&self, names: &[String]) -> Result<()> {
        match self {
            Self::Here(folder) => {
                names.iter().map(|it| folder.join(it)).try_for_each(|it| fs::remove_file(&it).cannot("remove", &it))
            }
            Self::OverSsh(_) if names.is_empty() => Ok(()),
            Self::OverSsh(remote) => {
                let names: Vec<_> = names.iter().map(|it| quoted(it)).collect();
                remote.script(&format!("rm -- {}", names.join(" "))).run(&[]).map(drop)
            }
        }
    }
}

fn put_here(folder: &Path, bundle: &Path, partial: &str, name: &str) -> Result<Vec<String>> {
    let (partial, file) = (folder.join(partial), folder.join(name));
    let copy = || {
        fs::copy(bundle, &partial)
            .and_then(|_| File::options().write(true).open(&partial)?.sync_all())
            .cannot("write", &partial)?;
        ensure_same(sha256_of(bundle)?, sha256_of(&partial)?)
    };
    copy().inspect_err(|_| drop(fs::remove_file(&partial)))?;
    fs::rename(&partial, &file).and_then(|()| system::sync_folder(folder)).cannot("write", &file)?;
    let entries = fs::read_dir(folder).cannot("read", folder)?;
    Ok(entries.flatten().filter_map(|it| it.file_name().into_string().ok()).collect())
}

impl Remote<'_> {
    fn put(&self, bundle: &Path, partial: &str, name: &str) -> Result<Vec<String>> {
        let open = || File::open(bundle).cannot("read", bundle);
        let there = self.script(&format!("cat > ./{partial} && cksum < ./{partial}")).run_from(open()?)?;
        let here = system::process::run(&mut Command::new("cksum"), open()?, None).cannot("run cksum on", bundle)?;
        // A shell's start-up files may print something before the sum and the size.
        let last_words = |output: &[u8]| {
            String::from_utf8_lossy(output).split_whitespace().rev().take(2).map(str::to_owned).collect::<Vec<_>>()
        };
        ensure_same(last_words(&here.stdout), last_words(&there))?;
        let listed = self.script(&format!("mv ./{partial} ./{name} && ls")).run(&[])?;
        Ok(String::from_utf8_lossy(&listed).lines().map(Into::into).collect())
    }

    fn script(&self, script: &str) -> Git {
        let script = format!("umask 077 && mkdir -p -- {0} && cd -- {0} && {script}", quoted(self.folder));
        Git::ssh(self.vault.root(), self.host, &script).attended(self.attendance)
    }
}

fn ensure_same<T: PartialEq>(written: T, read_back: T) -> Result<()> {
    let wrong = || Error::failed("the copy does not read back as it was written", "Check that disk");
    (written == read_back).then_some(()).ok_or_else(wrong)
}

/// Splits `host:folder`. A drive's letter is no host.
pub fn over_ssh(to: &str) -> Option<(&str, &str)> {
    to.split_once(':').filter(|(host, _)| host.len() > 1 && !host.contains(['/', '\\']))
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
