//! Connections to databases, files and mail servers.

use serde::Serialize;

use crate::{Setting, Span, Unsupported};

#[derive(Clone, Debug, Serialize)]
pub struct Connection {
    /// What steps call it; unique in the package.
    #[serde(skip)]
    pub name: String,
    /// Its `DTSID`, by which the command line may name it too.
    #[serde(skip)]
    pub id: Option<String>,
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
    /// Why the saved password cannot be read, to follow "is".
    #[serde(skip)]
    pub locked: Option<&'static str>,
    /// These block only a package in which an enabled step uses the connection.
    #[serde(skip)]
    pub unsupported: Vec<Unsupported>,
}

impl Connection {
    pub fn has_id(&self, id: &str) -> bool {
        self.id
            .as_ref()
            .is_some_and(|own| own.trim_matches(['{', '}']).eq_ignore_ascii_case(id.trim_matches(['{', '}'])))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum ConnectionKind {
    Database,
    File,
    /// A workbook, by its path or a Jet or ACE connection string.
    Excel,
    Smtp,
    Ftp,
    /// Known only from its value at run time, or not supported.
    Other,
}

/// Whether a connection's value has a password of its own, or needs none.
pub fn has_login(value: &str) -> bool {
    const SIGNS: &str = "password= pwd= integratedsecurity=sspi integratedsecurity=true trusted_connection=yes sqlite:";
    let value = value.to_lowercase().replace(' ', "");
    let url_login = value.split_once("://").and_then(|(_, rest)| rest.split_once('@'));
    SIGNS.split(' ').any(|sign| value.contains(sign)) || url_login.is_some_and(|(login, _)| login.contains(':'))
}
