//! The FTP task.

use serde::Serialize;

use crate::setting::ssis_enum;
use crate::{Location, Setting};

#[derive(Clone, Debug, Serialize)]
pub struct FtpTask {
    /// None for an operation on this machine.
    pub connection: Option<String>,
    pub operation: FtpOperation,
    /// Where files are sent or deleted, the name may have `*` and `?`. Where they are received it is a folder.
    pub local: Option<Location>,
    /// Where files are received or deleted, the name may have `*` and `?`. Where they are sent it is a folder.
    pub remote: Setting<String>,
    /// For a folder to make, it means that one already there will do.
    pub overwrite: Setting<bool>,
    pub ascii: bool,
    /// A file or folder that cannot be handled is only a warning.
    pub ignore_errors: bool,
}

ssis_enum! {
    FtpOperation {
        #[default] Send = 0,
        Receive = 1,
        DeleteLocal = 2,
        DeleteRemote = 3,
        MakeDirLocal = 4,
        MakeDirRemote = 5,
        RemoveDirLocal = 6,
        RemoveDirRemote = 7,
    }
}

impl FtpOperation {
    pub fn has_local_path(self) -> bool {
        !matches!(self, Self::DeleteRemote | Self::MakeDirRemote | Self::RemoveDirRemote)
    }

    pub fn has_remote_path(self) -> bool {
        !matches!(self, Self::DeleteLocal | Self::MakeDirLocal | Self::RemoveDirLocal)
    }
}
