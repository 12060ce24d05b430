//! A verified Git bundle of each repository, in a folder here or on another machine.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::records;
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
    OverSsh { host: &'a str, folder: &'a str, attendance: Attendance },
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
            error: made.as_ref().err().map(|it| format!("{}. {}.", it.message, it.next)),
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
    let mut ours = target.put(vault, &bundle, &name)?;
    ours.retain(|it| it.len() == name.len() && it.starts_with(&prefix) && it.ends_with("Z.bundle") && *it != name);
    ours.sort_unstable();
    target.remove(vault, &ours[..ours.len().saturating_sub(KEPT - 1)])?;
    Ok(Some(name))
}

impl<'a> Target<'a> {
    fn parse(vault: &Vault, to: &'a str, attendance: Attendance) -> Result<Self> {
        if let Some((host, folder)) = over_ssh(to) {
            return Ok(Self::OverSsh {
                host,
                folder: Some(folder.trim_start_matches("~/")).filter(|it| !it.is_empty()).unwrap_or("."),
                attendance,
            });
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
    fn put(&self, vault: &Vault, bundle: &Path, name: &str) -> Result<Vec<String>> {
        let (partial, wrong) = (format!("{name}.partial"), || {
            Error::failed("the copy does not read back as it was written", "Check that disk")
        });
        match self {
            Self::Here(folder) => {
                let (partial, file) = (folder.join(partial), folder.join(name));
                let copied = fs::copy(bundle, &partial)
                    .and_then(|_| File::options().write(true).open(&partial)?.sync_all())
                    .cannot("write", &partial);
                let checked = copied.and_then(|()| {
                    (crate::embed::sha256_of(bundle)? == crate::embed::sha256_of(&partial)?)
                        .then_some(())
                        .ok_or_else(wrong)
                });
                checked.inspect_err(|_| drop(fs::remove_file(&partial)))?;
                fs::rename(&partial, &file).and_then(|()| system::sync_folder(folder)).cannot("write", &file)?;
                Ok(fs::read_dir(folder)
                    .cannot("read", folder)?
                    .flatten()
                    .filter_map(|it| it.file_name().into_string().ok())
                    .collect())
            }
            Self::OverSsh { .. } => {
                let open = || File::open(bundle).cannot("read", bundle);
                let there =
                    self.script(vault, &format!("cat > ./{partial} && cksum < ./{partial}")).run_from(open()?)?;
                let here = system::process::run(&mut std::process::Command::new("cksum"), open()?, None)
                    .cannot("run cksum on", bundle)?
                    .stdout;
                let words = |output: &[u8]| {
                    String::from_utf8_lossy(output)
                        .split_whitespace()
                        .rev()
                        .take(2)
                        .map(str::to_owned)
                        .collect::<Vec<_>>()
                };
                (words(&there) == words(&here)).then_some(()).ok_or_else(wrong)?;
                let listed = self.script(vault, &format!("mv ./{partial} ./{name} && ls")).run(&[])?;
                Ok(String::from_utf8_lossy(&listed).lines().map(Into::into).collect())
            }
        }
    }

    fn remove(&self, vault: &Vault, names: &[String]) -> Result<()> {
        match self {
            Self::Here(folder) => names
                .iter()
                .try_for_each(|name| fs::remove_file(folder.join(name)).cannot("remove", &folder.join(name))),
            Self::OverSsh { .. } if names.is_empty() => Ok(()),
            Self::OverSsh { .. } => self
                .script(vault, &format!("rm -- {}", names.iter().map(|it| quoted(it)).collect::<Vec<_>>().join(" ")))
                .run(&[])
                .map(drop),
        }
    }

    fn script(&self, vault: &Vault, script: &str) -> Git {
        let Self::OverSsh { host, folder, attendance } = self else {
            unreachable!("only a target over SSH runs scripts")
        };
        Git::ssh(vault.root(), host, &format!("umask 077 && mkdir -p -- {0} && cd -- {0} && {script}", quoted(folder)))
            .attended(*attendance)
    }
}

/// Splits `host:folder`. A drive's letter is no host.
pub fn over_ssh(to: &str) -> Option<(&str, &str)> {
    to.split_once(':').filter(|(host, _)| host.len() > 1 && !host.contains(['/', '\\']))
}

fn quoted(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}
