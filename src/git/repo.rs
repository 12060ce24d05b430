//! One repository: its branch, and the content of its files as Git stores it and as the folder has it.

use std::cell::OnceCell;
use std::io::Write;
use std::path::{Path, PathBuf};

use git2::{AttrCheckFlags, AttrValue, ErrorCode, Oid, Repository};

use super::command::Git;
use super::message::Message;
use super::stage::Stage;
use super::tree::{self, Difference};
use crate::error::{Error, IoContext, Result};
use crate::note::names;

/// Where a repository is, relative to the vault.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Place {
    /// The top of its working tree.
    pub top: PathBuf,
    /// Its folder in the vault. Empty for the vault's own repository, and for one that encloses the vault.
    pub folder: String,
    /// The folder in it that is the vault, or that a symbolic link in the vault leads to.
    pub prefix: String,
}

impl Place {
    /// The repository that holds the vault's folder `folder`, which need not exist yet.
    pub fn of(root: &Path, folder: &str) -> Option<Self> {
        let mut folders = std::iter::once(folder).chain(names::ancestors(folder)).filter(|it| !it.is_empty());
        let is_border = |it: &&str| root.join(it).join(".git").exists() || root.join(it).is_symlink();
        let folder = folders.find(is_border).unwrap_or_default();
        // What a link leads to is committed where it lies, since Git stores only the link.
        let start = if folder.is_empty() { root.to_owned() } else { dunce::canonicalize(root.join(folder)).ok()? };
        let top = start.ancestors().find(|it| it.join(".git").exists())?;
        let prefix = start.strip_prefix(top).ok()?.to_str()?.replace(std::path::MAIN_SEPARATOR, "/");
        Some(Self { top: top.to_owned(), folder: folder.to_owned(), prefix })
    }

    /// Whether it is the vault's own or lies in it, and so holds nothing but the vault's files.
    pub fn is_within(&self, root: &Path) -> bool {
        self.top.starts_with(root)
    }

    /// The repository's own path for a vault path.
    pub fn inside(&self, path: &str) -> String {
        names::join(&self.prefix, path[self.folder.len()..].trim_start_matches('/'))
    }

    /// The vault path for one of the repository's, unless that lies outside the vault.
    pub fn in_vault(&self, path: &str) -> Option<String> {
        let below = if self.prefix.is_empty() { path } else { path.strip_prefix(&self.prefix)?.strip_prefix('/')? };
        Some(names::join(&self.folder, below))
    }

    /// Its name in results.
    pub fn name(&self) -> &str {
        if self.folder.is_empty() { "." } else { &self.folder }
    }
}

/// A file's content and mode in Git.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Blob {
    pub id: Oid,
    pub mode: u32,
}

impl Blob {
    pub const PLAIN: u32 = 0o100_644;
    pub const EXECUTABLE: u32 = 0o100_755;

    pub fn is_folder(&self) -> bool {
        self.mode == 0o040_000
    }

    pub fn is_submodule(&self) -> bool {
        self.mode == 0o160_000
    }

    /// Not a symbolic link, folder or submodule.
    pub fn is_file(&self) -> bool {
        self.mode & 0o170_000 == 0o100_000
    }
}

/// Paths here are the repository's own. [`Place`] translates.
pub struct Repo {
    pub(super) git: Repository,
    pub place: Place,
    /// The index as the last commit left it, which spares reading it again.
    pub(super) stage: std::cell::Cell<Option<Stage>>,
    has_readable_index: OnceCell<bool>,
    has_includes_by_remote: OnceCell<bool>,
}

impl Repo {
    pub fn open(place: Place) -> Result<Self> {
        super::configure_libgit2();
        Ok(Self {
            git: Repository::open(&place.top)?,
            place,
            stage: None.into(),
            has_readable_index: OnceCell::new(),
            has_includes_by_remote: OnceCell::new(),
        })
    }

    /// The full name of the branch that commits go to. It is refused while the repository can take none.
    pub fn branch(&self) -> Result<String> {
        let name = if self.place.folder.is_empty() {
            "the repository".into()
        } else {
            format!("the repository {}", self.place.folder)
        };
        if self.git.state() != git2::RepositoryState::Clean {
            return Err(Error::refused(
                format!("{name} is in the middle of a merge, rebase or the like"),
                "Finish or abort that; `git status` says how",
            ));
        }
        let head = self.git.find_reference("HEAD")?;
        let branch = head.symbolic_target_bytes().map(|it| String::from_utf8_lossy(it).into_owned());
        branch.ok_or_else(|| {
            Error::refused(
                format!("{name} is on no branch: its HEAD is detached"),
                "Run `git switch` with a branch's name",
            )
        })
    }

    /// `None` before the first commit.
    pub fn tip(&self, reference: &str) -> Result<Option<Oid>> {
        match self.git.refname_to_id(reference) {
            Err(cause) if matches!(cause.code(), ErrorCode::NotFound | ErrorCode::UnbornBranch) => Ok(None),
            found => Ok(Some(found?)),
        }
    }

    pub fn parse_id(&self, hex: &str) -> Result<Oid> {
        Ok(Oid::from_str_ext(hex, self.git.object_format())?)
    }

    pub fn parents(&self, commit: Oid) -> Result<Vec<Oid>> {
        Ok(self.git.find_commit(commit)?.parent_ids().collect())
    }

    pub fn first_parent(&self, commit: Oid) -> Result<Option<Oid>> {
        Ok(self.parents(commit)?.first().copied())
    }

    /// The commit's message and its time. Its author stands in for an actor that it does not name.
    pub fn message(&self, commit: Oid) -> Result<(Message, i64)> {
        let commit = self.git.find_commit(commit)?;
        let (mut message, author) = (Message::parse(&String::from_utf8_lossy(commit.message_bytes())), commit.author());
        message.actor.get_or_insert_with(|| String::from_utf8_lossy(author.name_bytes()).into_owned());
        Ok((message, author.when().seconds()))
    }

    /// Whether rootnote made the commit under a name that is not the Git user's.
    pub fn has_stand_in_author(&self, commit: Oid) -> Result<bool> {
        let commit = self.git.find_commit(commit)?;
        let (author, committer) = (commit.author(), commit.committer());
        Ok(author.email_bytes() == super::command::FALLBACK_EMAIL.as_bytes()
            && author.name_bytes() != committer.name_bytes())
    }

    pub fn blob_at(&self, commit: Option<Oid>, path: &str) -> Result<Option<Blob>> {
        let Some(commit) = commit else { return Ok(None) };
        match self.git.find_commit(commit)?.tree()?.get_path(Path::new(path)) {
            Err(cause) if cause.code() == ErrorCode::NotFound => Ok(None),
            entry => Ok(entry.map(|it| Some(Blob { id: it.id(), mode: it.filemode() as u32 }))?),
        }
    }

    /// The text of the file at `path` in `commit`.
    pub fn text_at(&self, commit: Option<Oid>, path: &str) -> Result<Option<String>> {
        self.blob_at(commit, path)?.filter(Blob::is_file).map(|blob| self.text(blob.id, path)).transpose()
    }

    /// A blob's text, with any filter such as git-crypt's undone. Line ends stay as Git stores them.
    pub fn text(&self, blob: Oid, path: &str) -> Result<String> {
        self.read(blob, path, self.needs_git(path)?)
    }

    /// A blob's text as a checkout would write it, line ends too.
    pub fn text_for_folder(&self, blob: Oid, path: &str) -> Result<String> {
        let attribute = |name| self.git.get_attr(Path::new(path), name, AttrCheckFlags::FILE_THEN_INDEX).ok().flatten();
        let is_converted = || {
            let wants_crlf = self.setting("core.eol").map_or(cfg!(windows), |it| it == "crlf");
            self.is_set("core.autocrlf")
                || attribute("eol") == Some("crlf")
                || attribute("ident").is_some()
                || (wants_crlf && attribute("text").is_some())
        };
        self.read(blob, path, self.needs_git(path)? || is_converted())
    }

    fn read(&self, blob: Oid, path: &str, through_git: bool) -> Result<String> {
        let bytes = match through_git {
            true => self.filtered(blob, path)?,
            false => match self.git.find_blob(blob) {
                // In a partial clone, `git` fetches what is missing.
                Err(cause) if cause.code() == ErrorCode::NotFound => {
                    self.command(&["cat-file", "blob", &blob.to_string()]).run(&[])?
                }
                found => found?.content().to_vec(),
            },
        };
        String::from_utf8(bytes)
            .map_err(|_| Error::refused(format!("that version of {path} is not UTF-8 text"), "Get it with Git itself"))
    }

    /// Fails if the path has a filter that cannot give this blob's content.
    pub fn try_filter(&self, blob: Oid, path: &str) -> Result<()> {
        let is_filtered = self.needs_git(path).unwrap_or(false);
        is_filtered.then(|| self.filtered(blob, path)).transpose().map(drop)
    }

    fn filtered(&self, blob: Oid, path: &str) -> Result<Vec<u8>> {
        self.command(&["cat-file", "--filters", &format!("--path={path}"), &blob.to_string()]).run(&[])
    }

    /// Whether the index says that `path` is not checked out.
    pub fn is_skipped(&self, path: &str) -> Result<bool> {
        Ok(self.command(&["ls-files", "-t", "--", path]).run(&[])?.starts_with(b"S "))
    }

    pub fn is_shallow(&self) -> bool {
        self.git.is_shallow()
    }

    /// Has Git write these files from the index into the folder.
    pub fn check_out(&self, paths: &[&str]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        self.command(&["checkout-index", "--force", "-z", "--stdin"])
            .run((paths.join("\0") + "\0").as_bytes())
            .map(drop)
    }

    /// The files that a merge has left in conflict.
    pub fn unmerged(&self) -> Result<Vec<String>> {
        let listed = self.command(&["diff-files", "--name-only", "-z", "--diff-filter=U"]).run(&[])?;
        Ok(String::from_utf8_lossy(&listed).split_terminator('\0').map(Into::into).collect())
    }

    pub fn kind(&self) -> &'static str {
        let is_submodule = || {
            let parent = self.place.top.parent().and_then(|it| Repo::open(Place::of(it, "")?).ok())?;
            let path = self.place.top.strip_prefix(&parent.place.top).ok()?.to_str()?.replace('\\', "/");
            parent.blob_at(parent.tip("HEAD").ok()?, &path).ok()?.filter(Blob::is_submodule)
        };
        match () {
            () if !self.place.prefix.is_empty() => "enclosing",
            () if self.git.is_worktree() => "worktree",
            () if is_submodule().is_some() => "submodule",
            () => "checkout",
        }
    }

    /// The text of the blob whose id starts with `version`, if there is exactly one.
    pub fn find_text(&self, version: &str) -> Option<String> {
        let object = self.git.find_object_by_prefix(version, Some(git2::ObjectType::Blob)).ok()?;
        String::from_utf8(object.as_blob()?.content().to_vec()).ok()
    }

    /// Stores a file's content as `git add` would.
    pub fn store(&self, path: &str, content: &[u8]) -> Result<Oid> {
        // Only these two can make the stored bytes differ, and the filtering writer costs a temporary file.
        let may_convert = content.contains(&b'\r') || memchr::memmem::find(content, b"$Id").is_some();
        if self.needs_git(path)? || (may_convert && !self.has_readable_index()) {
            let mut command = self.command(&["hash-object", "-w", "--stdin", &format!("--path={path}")]);
            // Otherwise, a filter that fails has Git store the text as it is.
            if let Some(filter) = self.git.get_attr(Path::new(path), "filter", AttrCheckFlags::FILE_THEN_INDEX)? {
                command = command.setting(&format!("filter.{filter}.required"), "true");
            }
            let id = command.run(content)?;
            return self.parse_id(String::from_utf8_lossy(&id).trim());
        }
        if !may_convert {
            return self.store_verbatim(content);
        }
        let mut writer = self.git.blob_writer(Some(Path::new(path)))?;
        writer.write_all(content).cannot("store", Path::new(path))?;
        Ok(writer.commit()?)
    }

    pub fn store_verbatim(&self, content: &[u8]) -> Result<Oid> {
        // Unlike `Repository::blob`, this makes no temporary file for content that is stored already.
        Ok(self.git.odb()?.write(git2::ObjectType::Blob, content)?)
    }

    /// Whether the path has a filter or an encoding, of which libgit2 knows nothing.
    /// A filter that is not set up is refused: Git would skip it, and store a secret as plain text.
    pub fn needs_git(&self, path: &str) -> Result<bool> {
        self.has_readable_index();
        let attribute = |name| {
            Ok::<_, Error>(AttrValue::from_string(self.git.get_attr(
                Path::new(path),
                name,
                AttrCheckFlags::FILE_THEN_INDEX,
            )?))
        };
        let AttrValue::String(filter) = attribute("filter")? else {
            return Ok(matches!(attribute("working-tree-encoding")?, AttrValue::String(_)));
        };
        if ["clean", "process"].iter().any(|key| self.setting(&format!("filter.{filter}.{key}")).is_some()) {
            return Ok(true);
        }
        Err(Error::refused(
            format!("{path} has the Git filter \"{filter}\", which is not set up here"),
            "Set it up first, as `git-crypt unlock` or `git lfs install` does",
        ))
    }

    /// libgit2 cannot read a split or sparse index, and looks up no attribute without one, so it gets an empty one.
    fn has_readable_index(&self) -> bool {
        *self.has_readable_index.get_or_init(|| {
            let is_readable = self.git.index().is_ok();
            if !is_readable {
                let _ =
                    git2::Index::new_ext(self.git.object_format()).and_then(|mut empty| self.git.set_index(&mut empty));
            }
            is_readable
        })
    }

    pub fn ignores(&self, path: &str) -> Result<bool> {
        Ok(self.git.is_path_ignored(path)?)
    }

    pub fn setting(&self, key: &str) -> Option<String> {
        let value = match self.has_includes_by_remote() {
            true => self
                .command(&["config", "--get", key])
                .run(&[])
                .ok()
                .map(|it| String::from_utf8_lossy(it.trim_ascii()).into()),
            false => self.git.config().and_then(|it| it.get_string(key)).ok(),
        };
        value.filter(|it| !it.is_empty())
    }

    pub fn is_set(&self, key: &str) -> bool {
        match self.has_includes_by_remote() {
            true => {
                self.command(&["config", "--type=bool", "--get", key]).run(&[]).is_ok_and(|it| it.starts_with(b"true"))
            }
            false => self.git.config().and_then(|it| it.get_bool(key)).unwrap_or(false),
        }
    }

    /// People choose their address and signing key by the remote in this way, which libgit2 does not follow.
    fn has_includes_by_remote(&self) -> bool {
        let has_any = |config: git2::Config| Ok(config.entries(Some("^includeif\\.hasconfig:"))?.next().is_some());
        *self.has_includes_by_remote.get_or_init(|| self.git.config().and_then(has_any).unwrap_or(false))
    }

    /// The files that differ between two commits.
    pub fn differences(&self, old: Option<Oid>, new: Oid) -> Result<Vec<Difference>> {
        let tree_of = |commit: Oid| self.git.find_commit(commit).map(|it| it.tree_id());
        tree::differences(&self.git, old.map(tree_of).transpose()?, Some(tree_of(new)?))
    }

    /// The paths in the vault that differ from HEAD or are new, without the ignored ones.
    pub fn uncommitted(&self) -> Result<Vec<String>> {
        let scope = if self.place.prefix.is_empty() { "." } else { &self.place.prefix };
        let status = [
            "status",
            "--porcelain",
            "-z",
            "--untracked-files=all",
            "--no-renames",
            "--ignore-submodules=all",
            "--",
            scope,
        ];
        let listed = self.command(&status).env("GIT_OPTIONAL_LOCKS", "0").run(&[])?;
        let paths = listed.split(|&byte| byte == 0).filter_map(|line| str::from_utf8(line.get(3..)?).ok());
        let paths: std::collections::BTreeSet<_> = paths.filter(|path| !path.ends_with('/')).map(Into::into).collect();
        Ok(paths.into_iter().collect())
    }

    /// rootnote's own folder in `.git`, for files on their way into place.
    pub fn scratch(&self) -> Result<PathBuf> {
        let folder = self.git.path().join("rootnote");
        std::fs::create_dir_all(&folder).cannot("create", &folder)?;
        Ok(folder)
    }

    pub(super) fn command(&self, arguments: &[&str]) -> Git {
        Git::new(&self.place.top, arguments)
    }
}
