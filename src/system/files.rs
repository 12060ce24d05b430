//! File operations that make replacing a note safe next to an editor. Each does the nearest thing where it must.

use std::fs::{self, File, Metadata};
use std::io;
use std::path::Path;

/// Puts `staged` in place of `file` once its bytes are on the disk, so that a crash leaves one or the other whole.
pub fn install(staged: tempfile::NamedTempFile, file: &Path) -> io::Result<()> {
    staged.as_file().sync_all()?;
    staged.persist(file).map(drop).map_err(|failure| failure.error)
}

/// Puts `staged` in place of `file`. Where the system can swap them, the old file is then at `staged`.
pub fn swap_or_replace(staged: &Path, file: &Path) -> io::Result<()> {
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    match rustix::fs::renameat_with(rustix::fs::CWD, staged, rustix::fs::CWD, file, rustix::fs::RenameFlags::EXCHANGE) {
        Err(rustix::io::Errno::INVAL | rustix::io::Errno::NOSYS | rustix::io::Errno::NOTSUP) => {}
        swapped => return Ok(swapped?),
    }
    fs::rename(staged, file)
}

/// Unlike a rename over a file, a swap does not make ext4 write the data out first.
pub fn swap_or_create(staged: &Path, file: &Path) -> io::Result<()> {
    swap_or_replace(staged, file).or_else(|_| fs::rename(staged, file))
}

/// Fails with `AlreadyExists` if another file is at `to`.
pub fn rename_without_replacing(from: &Path, to: &Path) -> io::Result<()> {
    // Where letter case does not count, the file at `to` may be this one under its old spelling.
    let is_itself = || to.symlink_metadata().is_ok() && dunce::canonicalize(from).ok() == dunce::canonicalize(to).ok();
    if !cfg!(target_os = "linux") && is_itself() {
        return fs::rename(from, to);
    }
    let mut moving = tempfile::TempPath::try_from_path(from)?;
    moving.disable_cleanup(true);
    moving.persist_noclobber(to).map_err(|failure| failure.error)
}

/// Waits, for a moment at most, until no process has the file open for writing. Only Linux can tell.
#[allow(unsafe_code)]
pub fn wait_for_writers(file: &Path) {
    #[cfg(target_os = "linux")]
    if let Ok(opened) =
        std::os::unix::fs::OpenOptionsExt::custom_flags(File::options().read(true), libc::O_NONBLOCK).open(file)
    {
        const F_SETSIG: libc::c_int = 10;
        let descriptor = std::os::fd::AsRawFd::as_raw_fd(&opened);
        // A read lease is refused while there is a writer. Should one come while we hold it, the notice is a signal
        // that is ignored, not the usual one, which would end the process. Closing the file gives the lease up.
        // SAFETY: both calls take only integers, and the descriptor is open.
        let is_busy = || unsafe {
            libc::fcntl(descriptor, F_SETSIG, libc::SIGURG) == 0
                && libc::fcntl(descriptor, libc::F_SETLEASE, libc::F_RDLCK) != 0
                && io::Error::last_os_error().kind() == io::ErrorKind::WouldBlock
        };
        for _ in (0..250).take_while(|_| is_busy()) {
            std::thread::sleep(std::time::Duration::from_millis(1));
        }
    }
    #[cfg(not(target_os = "linux"))]
    let _ = file;
}

/// As far as this user may. Extended attributes hold access lists and the Finder's tags.
pub fn copy_owner_and_attributes(from: &Path, metadata: &Metadata, to: &File) {
    #[cfg(any(target_os = "linux", target_os = "macos"))]
    {
        use std::os::unix::fs::MetadataExt;
        let _ = std::os::unix::fs::fchown(to, Some(metadata.uid()), Some(metadata.gid()));
        let (mut names, mut value) = (vec![0; 4 << 10], Vec::new());
        let length = rustix::fs::llistxattr(from, &mut names[..]).unwrap_or(0);
        for name in names[..length].split(|&byte| byte == 0).filter(|it| !it.is_empty()) {
            value.resize(64 << 10, 0);
            let _ = rustix::fs::lgetxattr(from, name, &mut value[..])
                .and_then(|it| rustix::fs::fsetxattr(to, name, &value[..it], rustix::fs::XattrFlags::empty()));
        }
    }
    #[cfg(not(any(target_os = "linux", target_os = "macos")))]
    let _ = (from, metadata, to);
}

pub fn are_on_one_device(a: &Path, b: &Path) -> bool {
    #[cfg(unix)]
    let device = |path: &Path| path.metadata().ok().map(|it| std::os::unix::fs::MetadataExt::dev(&it));
    #[cfg(not(unix))]
    let device = |path: &Path| path.components().next().map(|it| it.as_os_str().to_owned());
    device(a) == device(b)
}

pub fn is_executable(file: &Path) -> bool {
    #[cfg(unix)]
    return file.metadata().is_ok_and(|it| std::os::unix::fs::MetadataExt::mode(&it) & 0o100 != 0);
    #[cfg(not(unix))]
    return file.extension().is_some_and(|it| it == "exe");
}

/// Makes a folder's entries durable.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

/// Tells whether `folder` is on a file system that another machine or process can change with no event here.
pub fn may_change_unseen(folder: &Path) -> bool {
    #[cfg(target_os = "linux")]
    {
        // ext4, XFS, Btrfs, tmpfs, overlayfs, ZFS, F2FS, bcachefs, eCryptfs, FAT, exFAT and ntfs3.
        const LOCAL: [u32; 12] = [
            0xef53,
            0x5846_5342,
            0x9123_683e,
            0x0102_1994,
            0x794c_7630,
            0x2fc1_2fc1,
            0xf2f5_2010,
            0xca45_1a4e,
            0xf15f,
            0x4d44,
            0x2011_bab0,
            0x7366_746e,
        ];
        rustix::fs::statfs(folder).is_ok_and(|it| !LOCAL.contains(&(it.f_type as u32)))
    }
    #[cfg(not(target_os = "linux"))]
    folder.exists()
}
