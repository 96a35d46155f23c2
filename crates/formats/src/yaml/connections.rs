//! Connections, and the references to them.

use std::cell::RefCell;
use std::collections::HashSet;

use piton_model::{Connection, ConnectionKind, Expression, Location, Setting, Span, TemplatePart};

use super::access::Fields;
use super::keys;
use super::tree::{Entry, Node};
use crate::problems::{Loaded, problem};

/// Each key with the property that it stands for.
pub const PARTS: [(&str, &str); 11] = [
    ("server", "ServerName"),
    ("port", "ServerPort"),
    ("database", "InitialCatalog"),
    ("user", "UserName"),
    ("password", "Password"),
    ("smtp_server", "SmtpServer"),
    ("tls", "EnableSsl"),
    ("timeout", "Timeout"),
    ("provider", "Provider"),
    ("workbook", "ExcelFilePath"),
    ("header", "FirstRowHasColumnName"),
];
/// Those that only one kind of connection has.
const OWN_PARTS: [(&str, ConnectionKind); 5] = [
    ("port", ConnectionKind::Ftp),
    ("timeout", ConnectionKind::Ftp),
    ("provider", ConnectionKind::Database),
    ("workbook", ConnectionKind::Excel),
    ("header", ConnectionKind::Excel),
];
pub const KINDS: [(&str, ConnectionKind); 6] = [
    ("excel", ConnectionKind::Excel),
    ("other", ConnectionKind::Other),
    ("database", ConnectionKind::Database),
    ("file", ConnectionKind::File),
    ("mail", ConnectionKind::Smtp),
    ("ftp", ConnectionKind::Ftp),
];

pub struct Connections {
    declared: Vec<Connection>,
    /// The first step that left out `connection` and got the one that is plainly a database.
    defaulted: RefCell<Option<Span>>,
    /// Those that steps use for files or mail.
    not_databases: RefCell<HashSet<String>>,
}

impl Connections {
    pub fn read(node: Option<&Node>) -> Loaded<Self> {
        let declared = node.map_or(Ok(Vec::new()), |node| node.each_entry(connection))?;
        Ok(Self { declared, defaulted: RefCell::default(), not_databases: RefCell::default() })
    }

    /// The connection that `fields` names, or else the only one of its kind.
    pub fn pick(&self, fields: Fields, kind: ConnectionKind) -> Loaded<String> {
        if let Some(name) = fields.get("connection") {
            return self.named(name, kind);
        }
        let of_kind = |kind| self.declared.iter().filter(|c| c.kind == kind).map(|c| c.name.as_str()).collect();
        let mut candidates: Vec<_> = of_kind(kind);
        if candidates.is_empty() {
            candidates = of_kind(ConnectionKind::Other);
        } else if kind == ConnectionKind::Database {
            self.defaulted.borrow_mut().get_or_insert_with(|| fields.node.span.clone());
        }
        let problem = match candidates[..] {
            [only] => return Ok(self.used(only, kind)),
            [] => {
                let example = match kind {
                    ConnectionKind::Smtp => "mail: smtp://localhost",
                    ConnectionKind::Ftp => "partner: ftp://user@ftp.example.com",
                    _ => "db: sqlite:data.db",
                };
                let problem = fields.node.problem(format!("the package has no {} connection", word(kind)));
                problem.help(format!("add one under `connections`, such as `{example}`"))
            }
            _ => fields
                .node
                .problem(format!("`connection` is missing, and there are several {} connections", word(kind)))
                .help(format!("name one of `{}`", candidates.join("`, `"))),
        };
        Err(problem.into())
    }

    pub fn named(&self, node: &Node, kind: ConnectionKind) -> Loaded<String> {
        let name = node.text()?;
        let problem = match self.declared.iter().find(|connection| connection.name == name) {
            Some(found)
                if [kind, ConnectionKind::Other].contains(&found.kind) || is_file(kind) && is_file(found.kind) =>
            {
                return Ok(self.used(name, kind));
            }
            Some(found) => {
                node.problem(format!("`{name}` is a {} connection, not a {} one", word(found.kind), word(kind)))
            }
            None => node
                .problem(format!("there is no connection `{name}`"))
                .suggest(name, self.declared.iter().map(|connection| connection.name.as_str())),
        };
        Err(problem.into())
    }

    fn used(&self, name: &str, kind: ConnectionKind) -> String {
        if kind != ConnectionKind::Database {
            self.not_databases.borrow_mut().insert(name.to_owned());
        }
        name.to_owned()
    }

    /// A path, a file connection's name, or `{connection: name}`.
    pub fn location(&self, node: &Node) -> Loaded<Location> {
        if node.get("connection").is_some() {
            let name = node.fields(&[keys::CONNECTION_REFERENCE])?.require("connection")?;
            return self.named(name, ConnectionKind::File).map(Location::Connection);
        }
        let is_connection = |name: &str| self.declared.iter().any(|c| is_file(c.kind) && c.name == name);
        Ok(match node.path_setting()? {
            Setting::Fixed(path) if path.is_empty() => return Err(node.problem("a path cannot be empty").into()),
            Setting::Fixed(name) if is_connection(&name) => Location::Connection(name),
            path => Location::Path(path),
        })
    }

    /// Refuses to have chosen a database while another connection, such as `${URL}`, may be one too.
    pub fn finish(self) -> Loaded<Vec<Connection>> {
        let not_databases = self.not_databases.into_inner();
        let rival = self.declared.iter().find(|c| c.kind == ConnectionKind::Other && !not_databases.contains(&c.name));
        if let (Some(span), Some(Connection { name, .. })) = (self.defaulted.into_inner(), rival) {
            let problem = problem(&span, format!("`connection` is missing, and `{name}` may be a second database"));
            return Err(problem.help(format!("name the connection here, or give `{name}` a `kind`")).into());
        }
        Ok(self.declared)
    }
}

fn is_file(kind: ConnectionKind) -> bool {
    matches!(kind, ConnectionKind::File | ConnectionKind::Excel)
}

fn word(kind: ConnectionKind) -> &'static str {
    KINDS.iter().find(|known| known.1 == kind).map_or("other", |known| known.0)
}

fn connection(entry: &Entry) -> Loaded<Connection> {
    let (mut written, mut kind, mut retain, mut properties) = (&entry.value, None, false, Vec::new());
    let mut fields = Fields::none(written);
    if written.is_map() && written.get("expression").is_none() {
        let parts = PARTS.map(|(key, _)| key);
        fields = written.fields(&[keys::CONNECTION, &parts])?;
        let given = fields.one(&["url", "path"])?;
        written = &given.value;
        kind =
            fields.read("kind", |node| node.choice(&KINDS))?.or((given.name == "path").then_some(ConnectionKind::File));
        retain = fields.flag("retain", false)?;
        for (key, part) in PARTS {
            properties.extend(fields.read(key, Node::text_setting)?.map(|value| (part.to_owned(), value)));
        }
    }
    let value = written.text_setting()?;
    written.refuse_escapes()?;
    let kind = kind.unwrap_or_else(|| kind_of(&value));
    for (key, owner) in OWN_PARTS {
        if let Some(node) = fields.get(key).filter(|_| kind != owner) {
            return Err(node.problem(format!("`{key}` needs `kind: {}`", word(owner))).into());
        }
    }
    Ok(Connection {
        id: fields.read("id", Node::name)?,
        name: entry.key.name()?,
        span: entry.key.span.clone(),
        kind,
        value,
        reads_environment: true,
        properties,
        retain,
        locked: None,
        unsupported: super::declarations::unsupported(fields)?,
    })
}

/// A connection's value in which `${` is text. `between` may rewrite the parts that have none.
pub fn literal_in_connection(text: &str, span: &Span, mut between: impl FnMut(&str) -> String) -> Setting<String> {
    if !text.contains("${") {
        return between(text).into();
    }
    let (mut template, mut rest) = (Vec::new(), text);
    while !rest.is_empty() {
        let sign = rest.as_bytes().windows(2).position(|pair| pair == b"${" || pair == b"{{");
        let (part, after) = rest.split_at(sign.map_or(rest.len(), |at| if at == 0 { 2 } else { at }));
        template.push(match sign {
            Some(0) => {
                TemplatePart::Value { expression: Expression { text: format!("\"{part}\""), span: span.clone() } }
            }
            _ => TemplatePart::Text(between(part)),
        });
        rest = after;
    }
    Setting::Template { template }
}

pub fn kind_of(value: &Setting<String>) -> ConnectionKind {
    let start = match value {
        Setting::Fixed(text) => text,
        Setting::Template { template } if let Some(TemplatePart::Text(text)) = template.first() => text,
        _ => return ConnectionKind::Other,
    };
    let start = start.trim().to_ascii_lowercase();
    let is_ssis_key = |part: &str| {
        let key = part.split_once('=').map_or("", |(key, _)| key.trim());
        ["data source", "server", "provider", "driver", "dsn", "host"].contains(&key)
    };
    match start.split_once(':') {
        Some(("sqlite" | "postgres" | "postgresql" | "sqlserver", _)) => ConnectionKind::Database,
        Some((scheme, _)) if scheme == "smtp" || scheme == "smtps" || scheme.starts_with("smtp+") => {
            ConnectionKind::Smtp
        }
        Some(("ftp" | "ftps" | "ftpes" | "sftp", _)) => ConnectionKind::Ftp,
        _ if start.contains("smtpserver=") => ConnectionKind::Smtp,
        _ if start.split(';').any(is_ssis_key) => ConnectionKind::Database,
        _ if start.starts_with("${") || start.contains("://") => ConnectionKind::Other,
        _ => ConnectionKind::File,
    }
}
