//! Connection managers, and the references to them.

use std::cell::RefCell;
use std::collections::HashMap;

use piton_model::{Connection, ConnectionKind, FileFormat, Location, Setting, Unsupported, Variable, has_login};

use super::cache::Cache;
use super::file_format;
use super::properties::Properties;
use super::protection::Lock;
use super::xml::{Element, Property};
use crate::overrides::{CONNECTION_PARTS, Overrides};
use crate::problems::{Loaded, all, problem};

/// How a connection spells SQL parameters.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Provider {
    OleDb,
    Odbc,
    Ado,
    AdoNet,
    /// ADO.NET over ODBC or OLE DB, which has `?` markers.
    AdoNetBridge,
}

/// The kinds that piton lacks, by `CreationName`.
const OTHERS: &[(&str, &str)] = &[
    ("MULTIFILE", "Multiple Files"),
    ("MULTIFLATFILE", "Multiple Flat Files"),
    ("MSOLAP", "Analysis Services"),
    ("SMOServer", "SMO"),
    ("AzureStorage", "Azure Storage"),
];

/// What a step needs to know of the connection that it names.
#[derive(Clone)]
pub struct Known {
    pub name: String,
    pub kind: ConnectionKind,
    pub provider: Provider,
    pub format: Option<FileFormat>,
    /// For a workbook, as it was saved. This counts where only a path replaces the connection string.
    pub has_headings: bool,
    pub cache: Option<Cache>,
}

#[derive(Default)]
struct Table {
    entries: Vec<(Connection, Known)>,
    /// By ID, refId and name, in lower case.
    indexes: HashMap<String, usize>,
}

pub struct Connections(RefCell<Table>);

fn key(reference: &str) -> String {
    let reference = reference.trim();
    let bare = reference.strip_suffix(":external").or(reference.strip_suffix(":invalid")).unwrap_or(reference);
    bare.trim_matches(['{', '}']).to_lowercase()
}

impl Connections {
    pub fn read<'a>(
        package: Element<'a>,
        project: impl Iterator<Item = Element<'a>>,
        built: impl Fn(bool, &str, &str) -> Option<Property<'a>>,
        overrides: &'a Overrides,
    ) -> Loaded<Self> {
        let mut table = Table::default();
        let own = package.list("ConnectionManager").map(|element| ("Package", element));
        all(own.chain(project.map(|element| ("Project", element))).map(|(owner, element)| {
            let named = element.filled("ObjectName").map_or_else(|| element.require("refId"), Ok)?;
            let mut name =
                last_bracket(&named.value).filter(|_| named.name == "refId").unwrap_or(&named.value).to_owned();
            let built = ["ConnectionString", "Password"].into_iter().filter_map(|property| {
                Some(Property { name: property, ..built(owner == "Package", &name, property)? })
            });
            let built = built.collect();
            let path = format!("{owner}.ConnectionManagers[{name}]");
            if table.indexes.contains_key(&key(&path)) {
                return Err(problem(&named.span, format!("two connections are called `{name}`")).into());
            }
            // A step that names such an ID could get the wrong database.
            let id = element.text("DTSID").filter(|id| owner == "Package" && !key(id).is_empty());
            if let Some(&other) = id.and_then(|id| table.indexes.get(&key(&id))) {
                let message =
                    format!("the connections `{}` and `{name}` have the same ID", table.entries[other].1.name);
                return Err(problem(&named.span, message).help("give each a DTSID of its own").into());
            }
            if table.indexes.contains_key(&key(&name)) {
                name = format!("{owner}::{name}");
            }
            let entry = manager(element, name.clone(), owner == "Project", built, overrides)?;
            table.add(entry, [Some(path), Some(name), element.text("DTSID"), element.text("refId")]);
            Ok(())
        }))?;
        Ok(Self(RefCell::new(table)))
    }

    /// The connection that any of `references` names. One that is nowhere to be found becomes an unsupported
    /// connection under the first, since a package is often copied without its project.
    pub fn find(&self, references: &[Property], wanted: ConnectionKind, user: &Properties) -> Option<Known> {
        let first = user.needs(references.first(), "connection")?;
        let mut table = self.0.borrow_mut();
        let index = table.index(references).unwrap_or_else(|| {
            let keys = references.iter().map(|reference| Some(reference.value.to_string()));
            table.add(missing(first, wanted), keys)
        });
        let (connection, known) = &table.entries[index];
        if known.kind != wanted {
            match connection.unsupported.first().filter(|_| known.kind == ConnectionKind::Other) {
                Some(other) => user.refuse(&first.span, other.feature.clone()),
                None => user.refuse_with(&format!("the wrong kind of connection, `{}`", known.name)),
            }
            return None;
        }
        Some(known.clone())
    }

    /// Like `find`, for any kind, and with no consequence.
    pub fn peek(&self, references: &[Property]) -> Option<Known> {
        let table = self.0.borrow();
        table.index(references).map(|index| table.entries[index].1.clone())
    }

    /// The connection that the property `names` of `user` gives.
    pub fn named_by(&self, user: &Properties, names: &str, wanted: ConnectionKind) -> Option<Known> {
        self.find(user.filled(names).as_slice(), wanted, user)
    }

    pub fn file(&self, user: &Properties, names: &str) -> Option<Location> {
        self.named_by(user, names, ConnectionKind::File).map(|known| Location::Connection(known.name))
    }

    pub fn cache_variables(&self) -> Vec<Variable> {
        let variable = |(_, known): &(Connection, Known)| match &known.cache {
            Some(Cache::Memory(variable)) => Some(Variable::clone(variable)),
            _ => None,
        };
        self.0.borrow().entries.iter().filter_map(variable).collect()
    }

    pub fn finish(self) -> Vec<Connection> {
        self.0.into_inner().entries.into_iter().map(|(connection, _)| connection).collect()
    }
}

impl Table {
    fn index(&self, references: &[Property]) -> Option<usize> {
        references.iter().rev().find_map(|reference| self.indexes.get(&key(&reference.value)).copied())
    }

    fn add(&mut self, entry: (Connection, Known), keys: impl IntoIterator<Item = Option<String>>) -> usize {
        let index = self.entries.len();
        self.entries.push(entry);
        for reference in keys.into_iter().flatten() {
            self.indexes.entry(key(&reference)).or_insert(index);
        }
        index
    }
}

fn last_bracket(path: &str) -> Option<&str> {
    path.split_once(".ConnectionManagers[")?.1.strip_suffix(']')
}

fn missing(reference: &Property, kind: ConnectionKind) -> (Connection, Known) {
    let name = last_bracket(&reference.value).unwrap_or(&reference.value).to_owned();
    let feature = format!("Connection `{name}` that is in neither the package nor a .conmgr file beside it");
    let connection = Connection {
        id: None,
        name: name.clone(),
        span: reference.span.clone(),
        kind,
        value: Setting::default(),
        reads_environment: false,
        properties: Vec::new(),
        retain: false,
        locked: None,
        unsupported: vec![Unsupported { feature, span: reference.span.clone() }],
    };
    (connection, Known { name, kind, provider: Provider::OleDb, format: None, has_headings: true, cache: None })
}

/// `built` has the values that a project's manifest gives in place of the saved ones.
fn manager<'a>(
    element: Element<'a>,
    name: String,
    is_shared: bool,
    built: Vec<Property<'a>>,
    overrides: &'a Overrides,
) -> Loaded<(Connection, Known)> {
    let data = element.data();
    let class = element.text("CreationName").unwrap_or_else(|| guess_class(data).to_owned());
    let (family, driver) = class.split_once(':').unwrap_or((&class, ""));
    let is_bridge = ["System.Data.Odbc", "System.Data.OleDb"].iter().any(|bridge| driver.starts_with(bridge));
    let saved = data
        .and_then(|data| data.text("ConnectionString"))
        .unwrap_or_default()
        .to_lowercase()
        .replace([' ', '"', '\''], "");
    let is_workbook = saved.contains("extendedproperties=excel");
    let (label, kind, provider) = match family.to_ascii_uppercase().as_str() {
        "EXCEL" => ("Excel", ConnectionKind::Excel, Provider::OleDb),
        "OLEDB" | "ADO" | "ADO.NET" if is_workbook => ("Excel", ConnectionKind::Excel, Provider::OleDb),
        "OLEDB" => ("OLE DB", ConnectionKind::Database, Provider::OleDb),
        "ODBC" => ("ODBC", ConnectionKind::Database, Provider::Odbc),
        "ADO" => ("ADO", ConnectionKind::Database, Provider::Ado),
        "ADO.NET" if is_bridge => ("ADO.NET", ConnectionKind::Database, Provider::AdoNetBridge),
        "ADO.NET" => ("ADO.NET", ConnectionKind::Database, Provider::AdoNet),
        "FILE" => ("File", ConnectionKind::File, Provider::OleDb),
        "FLATFILE" => ("Flat File", ConnectionKind::File, Provider::OleDb),
        "CACHE" => ("Cache", ConnectionKind::File, Provider::OleDb),
        "FTP" => ("FTP", ConnectionKind::Ftp, Provider::OleDb),
        "SMTP" => ("SMTP", ConnectionKind::Smtp, Provider::OleDb),
        _ => {
            let usual = OTHERS.iter().find(|(start, _)| family.starts_with(start));
            (usual.map_or(family, |(_, label)| label), ConnectionKind::Other, Provider::OleDb)
        }
    };
    let id = element.text("DTSID");
    let given = overrides.scope().of_any("connections", &[&name, id.as_ref().unwrap_or(&name)]);
    let mut properties = Properties::new(element, &format!("{label} Connection"), given);
    properties.extend(data.into_iter().flat_map(Element::properties));
    let mut secrets = data.into_iter().flat_map(Element::children).filter(|child| !child.is("FlatFileColumns"));
    let lock = secrets.find_map(Lock::within);
    if lock.is_none() {
        properties.extend(data.and_then(|data| data.child("Password")).map(Element::content));
    } else {
        properties.forget("Password");
    }

    properties.extend(built);
    let value = properties.text("ConnectionString");
    let text = match &value {
        Setting::Computed { expression } => Some(&expression.text),
        other => other.fixed(),
    };
    if properties.is_replaced("ConnectionString") && text.is_some_and(|text| has_login(text)) {
        properties.forget("Password");
    }
    let parts = CONNECTION_PARTS.iter().filter(|_| !matches!(kind, ConnectionKind::File | ConnectionKind::Ftp));
    let mut parts: Vec<_> = parts.filter_map(|part| Some((part.to_string(), properties.given_text(part)?))).collect();
    // Such a provider's strings look like SQL Server's, and only its class tells them apart.
    let is_known = ["System.Data.SqlClient", "Microsoft.Data.SqlClient", "Npgsql", "SQLite", "Sqlite"];
    if matches!(provider, Provider::AdoNet)
        && driver.contains('.')
        && !is_known.iter().any(|known| driver.contains(known))
    {
        parts.push(("Provider".to_owned(), Setting::Fixed(driver.split(',').next().unwrap_or(driver).to_owned())));
    }
    if kind == ConnectionKind::Excel {
        let own = ["ExcelFilePath", "FirstRowHasColumnName"].into_iter();
        parts.extend(own.filter_map(|part| Some((part.to_owned(), properties.given_text(part)?))));
        // The file's content tells its version.
        properties.ignore("ExcelVersionNumber");
    }
    if kind == ConnectionKind::Ftp {
        parts = super::task::ftp::connection_parts(data, &mut properties);
    }
    let locked = lock.map(Lock::cause);
    if kind == ConnectionKind::Other {
        properties.refuse(&properties.span, properties.kind.clone());
        properties.ignore_rest();
    }
    let format = data.filter(|_| label == "Flat File").map(|data| file_format::read(data, &properties)).transpose()?;
    let cache = (label == "Cache").then(|| Cache::read(element, &name, is_shared, &properties)).transpose()?;
    let retain = properties.fixed("Retain RetainSameConnection", false)?;
    properties.ignore("FileUsageType ConnectRetryCount ConnectRetryInterval DataSourceID ProtectionLevel");
    properties.only("UseWindowsAuthentication", &["False"]);
    properties.only("ConnectByProxy", &["False"]);
    properties.only("ConnectUsingManagedIdentity", &["False"]);
    let (span, unsupported) = (properties.span.clone(), properties.finish());
    let known = Known { name: name.clone(), kind, provider, format, has_headings: !saved.contains("hdr=no"), cache };
    Ok((
        Connection {
            id,
            name,
            span,
            kind,
            value,
            reads_environment: false,
            properties: parts,
            retain,
            locked,
            unsupported,
        },
        known,
    ))
}

/// For a connection that was typed without a `CreationName`.
fn guess_class(data: Option<Element>) -> &'static str {
    let value = data.and_then(|data| data.text("ConnectionString")).unwrap_or_default().to_ascii_lowercase();
    let is_url =
        ["sqlite:", "postgres://", "postgresql://", "sqlserver://"].iter().any(|start| value.starts_with(start));
    match data {
        Some(data) if data.list("FlatFileColumn").next().is_some() => "FLATFILE",
        Some(data) if data.is("SmtpConnectionManager") || value.starts_with("smtpserver=") => "SMTP",
        _ if is_url || value.contains('=') => "OLEDB",
        _ => "FILE",
    }
}
