//! Makes a folder a vault: a repository, its settings, and a first commit.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use git2::Repository;
use serde::Serialize;

use super::command::{FALLBACK_EMAIL, FALLBACK_NAME, Git};
use super::{Attendance, Place, Repo, configure_libgit2, no_repository};
use crate::error::{Error, IoContext, Result};
use crate::note::names;
use crate::vault::layout::{self, Layout, LayoutName, MINDS, PRIVATE_FOLDERS, Ring};
use crate::vault::settings::{self, MachineSettings, VaultSettings};
use crate::vault::{FileKind, Found, Places, Scanner, Vault, credentials, passes_symlink};

/// These change with every click in Obsidian, hold plugins' keys, or were thrown away.
const IGNORED: [&str; 4] = [".obsidian/workspace*.json", ".obsidian/plugins/*/data.json", ".trash/", ".DS_Store"];

/// What [`init`] did.
#[derive(Debug, Serialize)]
pub struct Initialised {
    pub vault: PathBuf,
    pub default_vault: PathBuf,
    pub created_repository: bool,
    /// The notes and attachments in the commit. Only a new repository's first commit has any.
    pub notes: usize,
    pub attachments: usize,
    /// rootnote's own files in the commit.
    pub own_files: Vec<String>,
    /// The files that were kept out of the commit, since they hold what looks like a credential.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub left_out: Vec<String>,
    /// In the layout for agents, the folder of this machine's mind.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mind: Option<String>,
    /// Why the commit could not be made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_committed: Option<String>,
}

/// Without a `layout`, the vault keeps the one it has. In that for agents, `mind` gets its repository.
pub fn init(folder: &Path, places: Places, layout: Option<LayoutName>, mind: &str) -> Result<Initialised> {
    fs::create_dir_all(folder).cannot("create", folder)?;
    let vault = Vault::open(folder, places)?;
    let root = vault.root();
    // Both settings files are checked before anything is written.
    MachineSettings::load(vault.places())?;
    Scanner::new(&vault)?;

    configure_libgit2();
    let created_repository = !is_in_repository(root)?;
    let (mut content, mut left_out) = (Vec::new(), Vec::new());
    let mut own_files = Vec::new();
    let has_settings = root.join(settings::VAULT_FILE).symlink_metadata().is_ok();
    if !has_settings {
        VaultSettings::create(root)?;
    }
    let is_newly_laid_out = layout.is_some_and(|it| VaultSettings::load(root).is_ok_and(|old| old.layout != it));
    if let Some(layout) = layout.filter(|_| is_newly_laid_out) {
        VaultSettings::record_layout(root, layout)?;
    }
    let has_ignore_file = root.join(".gitignore").symlink_metadata().is_ok();
    let settings = VaultSettings::load(root)?;
    let mind = (settings.layout == LayoutName::Agents)
        .then(|| lay_out(root, &settings, &layout::mind_name(mind)))
        .transpose()?;
    if is_newly_laid_out && mind.is_some() {
        // Each mind is a repository of its own.
        ignore(
            root,
            PRIVATE_FOLDERS.into_iter().filter(|it| !it.starts_with(MINDS)).chain([MINDS]).map(folder_pattern),
        )?;
    }
    if created_repository {
        Git::new(root, &["init", "--quiet"]).run(&[])?;
        let found = Scanner::new(&vault)?.scan("", &mut |_| {})?;
        let nested = nested_repositories(&found);
        ignore(
            root,
            IGNORED
                .iter()
                .map(|&it| it.to_owned())
                .chain(nested.iter().filter(|it| Some(**it) != mind.as_deref()).map(|it| folder_pattern(it))),
        )?;
        let is_ours = |file: &&Found| !names::ancestors(&file.path).any(|folder| nested.contains(&folder));
        let is_content = |file: &&Found| !matches!(file.kind, FileKind::Repository | FileKind::Skipped(_));
        let paths = found.iter().filter(is_ours).filter(is_content).map(|file| file.path.clone());
        (left_out, content) = paths.partition(|it| credentials::is_in(&root.join(it)));
        left_out.sort();
        own_files.push(".gitignore".to_owned());
        own_files.extend(definitions(root));
    } else if !has_ignore_file || (is_newly_laid_out && mind.is_some()) {
        ignore(root, IGNORED.iter().filter(|_| !has_ignore_file).map(|&it| it.to_owned()))?;
        own_files.push(".gitignore".to_owned());
    }
    if created_repository || !has_settings || is_newly_laid_out {
        own_files.push(settings::VAULT_FILE.to_owned());
    }

    let not_committed = commit(root, &[own_files.clone(), content.clone()].concat(), "Set up rootnote")
        .err()
        .map(|error| error.message);
    let notes = content.iter().filter(|path| names::is_note(path)).count();
    Ok(Initialised {
        default_vault: MachineSettings::record_vault(vault.places(), root)?,
        vault: root.to_owned(),
        created_repository,
        notes,
        attachments: content.len() - notes,
        own_files,
        left_out,
        mind,
        not_committed,
    })
}

/// The schemas, views and extensions that the folder came with.
fn definitions(root: &Path) -> impl Iterator<Item = String> {
    let all =
        walkdir::WalkDir::new(root.join(settings::VAULT_FOLDER)).follow_root_links(false).min_depth(2).into_iter();
    let files = all.flatten().filter(|it| it.file_type().is_file());
    let paths = files.filter_map(|it| Some(it.relative_path().to_str()?.replace(std::path::MAIN_SEPARATOR, "/")));
    paths
        .filter(|it| !it.split('/').any(|name| name.starts_with('.')))
        .map(|it| names::join(settings::VAULT_FOLDER, &it))
}

/// Creates a file below rootnote's own folder, and commits it. Says why, if it is only written.
pub fn add_own_file(root: &Path, path: &str, text: &str, subject: &str) -> Result<Option<String>> {
    let file = root.join(path);
    if passes_symlink(root, path) {
        return Err(Error::refused(format!("{path} would lie behind a symbolic link"), "Write it by hand"));
    }
    fs::create_dir_all(root.join(names::folder(path))).cannot("create the folder of", &file)?;
    File::create_new(&file).and_then(|mut it| it.write_all(text.as_bytes())).cannot("write", &file)?;
    Ok(commit(root, &[path.to_owned()], subject).err().map(|it| it.message))
}

/// Creates the rings' folders and the mind's repository, and gives that one's folder.
fn lay_out(root: &Path, settings: &VaultSettings, mind: &str) -> Result<String> {
    let (layout, own) = (Layout::new(settings.layout, &settings.rings), names::join(MINDS, mind));
    let rings = [Ring::Rules, Ring::Guidance, Ring::Behaviours, Ring::Tasks, Ring::Memories, Ring::Logs];
    for folder in rings.into_iter().flat_map(|ring| layout.folders(ring, mind)).chain(PRIVATE_FOLDERS.map(Into::into)) {
        create_inside(root, &folder)?;
    }
    ensure_repository(root, &own).map(|()| own)
}

/// Makes the vault's `folder` a repository, unless it is one.
pub fn ensure_repository(root: &Path, folder: &str) -> Result<()> {
    if create_inside(root, folder)? && !root.join(folder).join(".git").exists() {
        Git::new(&root.join(folder), &["init", "--quiet"]).run(&[])?;
    }
    Ok(())
}

/// The same, in a folder that ignores itself, so that no tool adds even its name to the vault's repository.
pub fn ensure_private_repository(root: &Path, folder: &str) -> Result<()> {
    if create_inside(root, folder)? {
        ignore(&root.join(names::folder(folder)), ["*".to_owned()].into_iter())?;
    }
    ensure_repository(root, folder)
}

/// Gives `false` for a folder in a dot-folder or behind a symbolic link, where a vault's content must lead nothing.
fn create_inside(root: &Path, folder: &str) -> Result<bool> {
    if folder.split('/').any(|name| name.starts_with('.')) || passes_symlink(root, folder) {
        return Ok(false);
    }
    let full = root.join(folder);
    fs::create_dir_all(&full).cannot("create", &full).map(|()| true)
}

/// A repository that ignores the folder would keep no history of it, and so does not count.
fn is_in_repository(root: &Path) -> Result<bool> {
    if root.join(".git").exists() {
        return Ok(true);
    }
    match Repository::discover(root) {
        Ok(repository) => Ok(!repository.is_bare() && !repository.is_path_ignored(root.join("note.md"))?),
        Err(cause) if cause.code() == git2::ErrorCode::NotFound => Ok(false),
        Err(cause) => Err(cause.into()),
    }
}

fn nested_repositories(found: &[Found]) -> Vec<&str> {
    let repositories = found.iter().filter(|file| file.kind == FileKind::Repository);
    repositories.map(|file| names::folder(&file.path)).filter(|folder| !folder.is_empty()).collect()
}

fn folder_pattern(folder: &str) -> String {
    let escape = |it: char| match it {
        '*' | '?' | '[' | '\\' => format!("\\{it}"),
        '\n' | '\r' => "?".to_owned(),
        _ => it.to_string(),
    };
    format!("/{}/", folder.chars().map(escape).collect::<String>())
}

/// Adds the patterns that `.gitignore` lacks.
fn ignore(root: &Path, patterns: impl Iterator<Item = String>) -> Result<()> {
    let file = root.join(".gitignore");
    if file.is_symlink() {
        return Ok(());
    }
    let present = String::from_utf8_lossy(&fs::read(&file).unwrap_or_default()).into_owned();
    let line_end = if present.contains("\r\n") { "\r\n" } else { "\n" };
    let mut added: String =
        patterns.filter(|it| !present.lines().any(|line| line == it)).map(|it| it + line_end).collect();
    if !added.is_empty() && !present.is_empty() && !present.ends_with('\n') {
        added.insert_str(0, line_end);
    }
    File::options()
        .append(true)
        .create(true)
        .open(&file)
        .and_then(|mut it| it.write_all(added.as_bytes()))
        .cannot("write", &file)
}

/// Commits exactly `paths`. Whatever else is staged stays staged.
fn commit(root: &Path, paths: &[String], subject: &str) -> Result<()> {
    if paths.is_empty() {
        return Ok(());
    }
    let repository = Repository::discover(root)?;
    Repo::open(Place::of(root, "").ok_or_else(no_repository)?)?.branch()?;
    Git::new(root, &["update-index", "--add", "-z", "--stdin"])
        .setting("core.safecrlf", "false")
        .attended(Attendance::Watched)
        .run((paths.join("\0") + "\0").as_bytes())?;
    let mut arguments = vec!["commit", "--quiet", "--message", subject];
    // Naming each path costs Git quadratic time, and is needless when nothing else is staged.
    if repository.index().ok().is_none_or(|index| index.len() > paths.len()) {
        arguments.extend(["--only", "--"].into_iter().chain(paths.iter().map(String::as_str)));
    }
    let mut commit = Git::new(root, &arguments).setting("core.safecrlf", "false");
    for role in ["AUTHOR", "COMMITTER"] {
        if Git::new(root, &["var", &format!("GIT_{role}_IDENT")]).run(&[]).is_err() {
            commit = commit
                .env(&format!("GIT_{role}_NAME"), FALLBACK_NAME)
                .env(&format!("GIT_{role}_EMAIL"), FALLBACK_EMAIL);
        }
    }
    commit.attended(Attendance::Watched).run(&[]).map(drop)
}
