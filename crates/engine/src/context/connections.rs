//! The value of a connection, after the command line, the environment and expressions have had their say.

use piton_connectors::database::Address;
use piton_connectors::workbook::Workbook;
use piton_connectors::{ftp, mail, redact};
use piton_model::{Connection, ConnectionKind, Diagnostic, Setting, has_login};

use super::View;

type Properties = Vec<(String, String)>;

/// The spelling of a connection's name in `PITON_CONNECTION_<NAME>`.
pub fn connection_key(name: &str) -> String {
    name.chars()
        .map(|letter| if letter.is_alphanumeric() { letter } else { '_' })
        .flat_map(char::to_uppercase)
        .collect()
}

impl View<'_> {
    pub fn connection(&self, name: &str) -> Result<&'static Connection, Diagnostic> {
        let all = &self.site.package.connections;
        all.iter().find(|connection| connection.name == name).ok_or_else(|| {
            Diagnostic::new(format!("there is no connection `{name}`"))
                .suggest(name, all.iter().map(|connection| connection.name.as_str()))
        })
    }

    pub fn address(&self, name: &str) -> Result<Address, Diagnostic> {
        let (value, properties) = self.connection_value(name)?;
        let address = self.parse_address(&value, &properties).map_err(|problem| self.in_connection(name, problem))?;
        address.secrets().into_iter().for_each(|secret| self.facts.inputs.secrets.add(secret));
        Ok(address)
    }

    /// Tells databases apart, and stays the same when the package's folder moves.
    pub fn database_name(&self, address: &Address) -> String {
        self.facts.inputs.portable(&address.identity())
    }

    /// The name under which footprints know a table.
    pub fn table_resource(&self, address: &Address, table: &str) -> String {
        format!("table {} in {}", piton_connectors::sql::table_key(table), self.database_name(address))
    }

    pub fn mail_server(&self, name: &str) -> Result<mail::Server, Diagnostic> {
        let (value, properties) = self.connection_value(name)?;
        let server = mail::Server::parse(&value, &properties).map_err(|problem| self.in_connection(name, problem))?;
        server.secrets().into_iter().for_each(|secret| self.facts.inputs.secrets.add(secret));
        Ok(server.relative_to(self.site.folder()))
    }

    pub fn ftp_server(&self, name: &str) -> Result<ftp::Server, Diagnostic> {
        let (value, properties) = self.connection_value(name)?;
        let server = ftp::Server::parse(&value, &properties).map_err(|problem| self.in_connection(name, problem))?;
        server.secrets().into_iter().for_each(|secret| self.facts.inputs.secrets.add(secret));
        Ok(server)
    }

    /// None for another kind of connection.
    pub fn workbook(&self, name: &str) -> Result<Option<Workbook>, Diagnostic> {
        if self.connection(name)?.kind != ConnectionKind::Excel {
            return Ok(None);
        }
        let (value, properties) = self.connection_value(name)?;
        Workbook::parse(&value, &properties).map(Some).map_err(|problem| self.in_connection(name, problem))
    }

    /// The path of a file or workbook, before it is mapped.
    pub fn written_path(&self, name: &str) -> Result<String, Diagnostic> {
        self.workbook(name)?.map_or_else(|| Ok(self.connection_value(name)?.0), |book| Ok(book.path))
    }

    pub(super) fn connection_value(&self, name: &str) -> Result<(String, Properties), Diagnostic> {
        self.note_input(format!("connection {name}"), || self.describe_connection(name).unwrap_or_default());
        let connection = self.connection(name)?;
        let (value, properties) = self.resolve(connection)?;
        let is_supplied = || {
            self.facts.inputs.connection(name).is_some()
                || has_login(&value)
                || properties.iter().any(|(part, _)| part == "Password")
        };
        match connection.locked.filter(|_| !is_supplied()) {
            None => Ok((value, properties)),
            Some(cause) => Err(self.in_connection(
                name,
                Diagnostic::new(format!("its password is {cause}")).help(format!(
                    "give the whole connection with PITON_CONNECTION_{} or --connection, or the password alone with \
                --set '\\Package.Connections[{name}].Password=...'",
                    connection_key(name)
                )),
            )),
        }
    }

    /// Whether the connection's value can be known before the run.
    pub fn is_fixed(&self, connection: &Connection) -> bool {
        self.facts.inputs.connection(&connection.name).is_some()
            || std::iter::once(&connection.value)
                .chain(connection.properties.iter().filter(|(name, _)| name != "Password").map(|(_, value)| value))
                .all(|setting| setting.fixed().is_some())
    }

    /// What the connection leads to. For a computed one it is the expressions, whose variables are inputs of their own.
    pub(super) fn describe_connection(&self, name: &str) -> Option<String> {
        let connection = self.connection(name).ok()?;
        if !self.is_fixed(connection) {
            let parts: Vec<_> = connection.properties.iter().filter(|(name, _)| name != "Password").collect();
            return serde_json::to_string(&(&connection.value, parts)).ok().map(|text| redact(&text));
        }
        let (value, properties) = self.resolve(connection).ok()?;
        let identity = match connection.kind {
            ConnectionKind::File => self.mapped_path(&value).ok().map(|path| path.to_string_lossy().into_owned()),
            ConnectionKind::Excel => Workbook::parse(&value, &properties).ok().and_then(|book| {
                let headings = if book.has_headings == Some(false) { " with no headings" } else { "" };
                Some(format!("{}{headings}", self.mapped_path(&book.path).ok()?.display()))
            }),
            ConnectionKind::Ftp => {
                Some(ftp::Server::parse(&value, &properties).map(|server| server.identity()).unwrap_or_default())
            }
            ConnectionKind::Smtp => mail::Server::parse(&value, &properties).ok().map(|server| server.identity()),
            _ => self.parse_address(&value, &properties).ok().map(|address| address.identity()),
        };
        Some(self.facts.inputs.portable(&identity.unwrap_or_else(|| redact(&value))))
    }

    fn resolve(&self, connection: &Connection) -> Result<(String, Properties), Diagnostic> {
        if let Some(value) = self.facts.inputs.connection(&connection.name) {
            return Ok((value.to_owned(), Vec::new()));
        }
        let read = |setting: &Setting<String>| match setting {
            // A computed value is data, in which `${` means nothing.
            Setting::Fixed(value) if connection.reads_environment => expand_environment(value),
            Setting::Template { template } if connection.reads_environment => template
                .iter()
                .map(|part| match part {
                    piton_model::TemplatePart::Text(text) => expand_environment(text),
                    value => self.setting(&Setting::Template { template: vec![value.clone()] }),
                })
                .collect(),
            setting => self.setting(setting),
        };
        let read = |setting| read(setting).map_err(|problem| self.in_connection(&connection.name, problem));
        let value = read(&connection.value)?;
        let properties = connection.properties.iter().map(|(name, value)| Ok((name.clone(), read(value)?)));
        Ok((value, properties.collect::<Result<_, Diagnostic>>()?))
    }

    fn parse_address(&self, value: &str, properties: &Properties) -> Result<Address, Diagnostic> {
        match value.strip_prefix("sqlite:").filter(|file| super::paths::is_windows_path(file)) {
            Some(file) => {
                Address::parse(&format!("sqlite:{}", self.path(file)?.display()), properties, self.site.folder())
            }
            None => Address::parse(value, properties, self.site.folder()),
        }
    }

    fn in_connection(&self, name: &str, problem: Diagnostic) -> Diagnostic {
        let problem = problem.context(format!("connection `{name}`"));
        match self.connection(name) {
            Ok(connection) if self.facts.inputs.connection(name).is_none() => problem.at(&connection.span),
            _ => problem,
        }
    }
}

fn expand_environment(text: &str) -> Result<String, Diagnostic> {
    let mut expanded = String::new();
    let mut rest = text;
    while let Some((before, after)) = rest.split_once("${")
        && let Some((name, tail)) = after.split_once('}')
    {
        let value =
            std::env::var(name).map_err(|_| Diagnostic::new(format!("the environment variable {name} is not set")))?;
        expanded.extend([before, &value]);
        rest = tail;
    }
    Ok(expanded + rest)
}
