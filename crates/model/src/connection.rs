//! Connections to databases, files and mail servers.

use serde::Serialize;

use crate::{Setting, Span, Unsupported};

#[derive(Clone, Debug, Serialize)]
pub struct Connection {
    /// What steps call it; unique in the package.
    #[serde(skip)]
    pub name: String,
    #[serde(skip)]
    pub span: Span,
    pub kind: ConnectionKind,
    /// A URL, a path or an SSIS connection string.
    pub value: Setting<String>,
    /// Whether `${NAME}` in the value reads the environment.
    pub reads_environment: bool,
    /// Parts that replace the value's own, by SSIS property name: `ServerName`, `InitialCatalog`, `UserName`,
    /// `Password`, `SmtpServer`, `EnableSsl`.
    pub properties: Vec<(String, Setting<String>)>,
    /// `RetainSameConnection`: one database session serves every step.
    pub retain: bool,
    /// These block only a package in which an enabled step uses the connection.
    #[serde(skip)]
    pub unsupported: Vec<Unsupported>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum ConnectionKind {
    Database,
    File,
    Smtp,
    /// Known only from its value at run time, or not supported.
    Other,
}
