//! The socket that only this user can reach: a file in a private folder, or a named pipe on Windows.

use std::io::{self, BufRead, BufReader};
use std::path::PathBuf;
use std::time::Duration;

use interprocess::local_socket::prelude::*;
use interprocess::local_socket::{GenericFilePath, ListenerOptions};
pub use interprocess::local_socket::{Listener, Stream};

use super::wire::{self, Ask, Envelope, Reply, THIS_BINARY};
use crate::vault::Vault;

/// How often a waiting caller gets to look at the host's progress.
const POLL: Duration = Duration::from_millis(250);

pub struct Address(pub PathBuf);

impl Address {
    #[cfg(unix)]
    pub fn of(vault: &Vault) -> Self {
        let beside_the_lock = vault.state_folder().join("socket");
        // The system allows a socket's path about a hundred bytes.
        if beside_the_lock.as_os_str().len() < 100 {
            return Self(beside_the_lock);
        }
        Self(format!("/tmp/rootnote-{}/{}", crate::system::user_id(), unique_name(vault)).into())
    }

    #[cfg(windows)]
    pub fn of(vault: &Vault) -> Self {
        Self(format!(r"\\.\pipe\rootnote-{}", unique_name(vault)).into())
    }

    /// Only the holder of the vault's lock may call this, as it replaces a dead host's socket.
    pub fn listen(&self) -> io::Result<Listener> {
        let options =
            ListenerOptions::new().name(self.0.as_path().to_fs_name::<GenericFilePath>()?).reclaim_name(false);
        #[cfg(unix)]
        {
            use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
            std::fs::DirBuilder::new().recursive(true).mode(0o700).create(self.folder())?;
            self.check_owner()?;
            std::fs::set_permissions(self.folder(), PermissionsExt::from_mode(0o700))?;
            self.remove();
            let listener = options.create_sync()?;
            std::fs::set_permissions(&self.0, PermissionsExt::from_mode(0o600))?;
            Ok(listener)
        }
        #[cfg(windows)]
        {
            use interprocess::os::windows::local_socket::ListenerOptionsExt;
            use interprocess::os::windows::security_descriptor::SecurityDescriptor;
            // All access for the owner, and none for anyone else.
            options
                .security_descriptor(SecurityDescriptor::deserialize(widestring::u16cstr!("D:P(A;;GA;;;OW)"))?)
                .create_sync()
        }
    }

    pub fn remove(&self) {
        if cfg!(unix) {
            let _ = std::fs::remove_file(&self.0);
        }
    }

    pub fn connect(&self) -> io::Result<Stream> {
        #[cfg(unix)]
        self.check_owner()?;
        Stream::connect(self.0.as_path().to_fs_name::<GenericFilePath>()?)
    }

    #[cfg(unix)]
    fn folder(&self) -> &std::path::Path {
        self.0.parent().expect("a socket lies in a folder")
    }

    /// In a shared place such as /tmp, another user could have made the folder first.
    #[cfg(unix)]
    fn check_owner(&self) -> io::Result<()> {
        let folder = self.folder().symlink_metadata()?;
        if folder.is_dir() && std::os::unix::fs::MetadataExt::uid(&folder) == crate::system::user_id() {
            return Ok(());
        }
        Err(io::Error::new(io::ErrorKind::PermissionDenied, "its folder belongs to another user"))
    }
}

fn unique_name(vault: &Vault) -> String {
    format!("{:016x}", xxhash_rust::xxh3::xxh3_64(vault.state_folder().as_os_str().as_encoded_bytes()))
}

/// Sends `ask` and reads the reply. While none comes, `still_waiting` is called now and then, and may give up.
pub fn exchange(stream: &Stream, ask: &Ask, still_waiting: &mut dyn FnMut() -> io::Result<()>) -> io::Result<Reply> {
    // Named pipes have no time-outs.
    let _ = stream.set_send_timeout(Some(40 * POLL));
    wire::send(stream, &Envelope { build: THIS_BINARY.1, ask })?;
    Ok(serde_json::from_slice(&read_line(stream, still_waiting)?)?)
}

/// Reads up to a line end, or to the end of the connection.
pub fn read_line(stream: &Stream, still_waiting: &mut dyn FnMut() -> io::Result<()>) -> io::Result<Vec<u8>> {
    let _ = stream.set_recv_timeout(Some(POLL));
    let (mut reader, mut line) = (BufReader::with_capacity(32 << 10, stream), Vec::new());
    loop {
        match reader.read_until(b'\n', &mut line) {
            Err(cause) if matches!(cause.kind(), io::ErrorKind::WouldBlock | io::ErrorKind::TimedOut) => {
                still_waiting()?
            }
            read => return read.map(|_| line),
        }
    }
}

/// A `still_waiting` that gives up after `patience`.
pub fn for_at_most(patience: Duration) -> impl FnMut() -> io::Result<()> {
    // Counted in polls and not by the clock, so that a laptop's sleep is not taken for a hang.
    let mut polls_left = patience.as_millis() / POLL.as_millis();
    move || {
        polls_left = polls_left.checked_sub(1).ok_or(io::ErrorKind::TimedOut)?;
        Ok(())
    }
}
