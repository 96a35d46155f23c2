//! `LoggingOptions`, and the log providers that they select.

use piton_model::{ConnectionKind, Location, Log, LogEvent, Logging};

use super::connections::Connections;
use super::names;
use super::properties::Properties;
use super::xml::Element;
use crate::problems::Loaded;

const MODES: &[&str] = &["UseParentSetting", "Enabled", "Disabled"];
const PROVIDERS: &[(&str, &str)] = &[
    ("SQL Server", "LogProviderSQLServer"),
    ("Text File", "LogProviderTextFile"),
    ("XML File", "LogProviderXMLFile"),
    ("Windows Event Log", "LogProviderEventLog"),
    ("SQL Server Profiler", "LogProviderSQLProfiler"),
];

/// None for a step that logs as its parent does.
pub fn read(step: Element, package: Element, own: &Properties, connections: &Connections) -> Loaded<Option<Logging>> {
    let options = step.child("LoggingOptions");
    let saved = options.and_then(|options| options.filled("LoggingMode"));
    let saved = saved.map_or(Ok(MODES[0]), |mode| mode.choice(MODES))?;
    let options = match (own.parsed("LoggingMode", saved, |mode| mode.choice(MODES))?, options) {
        ("UseParentSetting", _) => return Ok(None),
        ("Enabled", Some(options)) => options,
        _ => return Ok(Some(Logging::default())),
    };
    let logs = options.list("SelectedLogProvider").filter_map(|selected| {
        let is_selected =
            |id: String| selected.text("InstanceID").is_some_and(|wanted| wanted.eq_ignore_ascii_case(&id));
        // The designer leaves a selection behind when its provider is deleted.
        let provider = package.list("LogProvider").find(|known| known.text("DTSID").is_some_and(is_selected))?;
        log(provider, own, connections)
    });
    let filter = options.text("EventFilter").unwrap_or_default();
    // A package that is saved with no FilterKind lists the events to leave out.
    let includes =
        options.filled("FilterKind").map_or(Ok("Exclusion"), |kind| kind.choice(&["Inclusion", "Exclusion"]))?
            == "Inclusion";
    let is_logged = |event: &LogEvent| filter.split(',').any(|name| name.trim() == format!("{event:?}")) == includes;
    Ok(Some(Logging { logs: logs.collect(), events: LogEvent::OPTIONAL.into_iter().filter(is_logged).collect() }))
}

fn log(provider: Element, user: &Properties, connections: &Connections) -> Option<Log> {
    let class = provider.text("CreationName").unwrap_or_default();
    let kind = names::usual(&class, PROVIDERS);
    let connection = |wanted| Some(connections.find(provider.filled("ConfigString").as_slice(), wanted, user)?.name);
    let feature = match kind {
        _ if provider.list("PropertyExpression").next().is_some() => {
            "Log Provider with a property expression".to_owned()
        }
        "Text File" => return connection(ConnectionKind::File).map(|name| Log::File(Location::Connection(name))),
        "SQL Server" => return connection(ConnectionKind::Database).map(Log::Table),
        other => format!("Log Provider for {other}"),
    };
    user.refuse(&provider.span(), feature);
    None
}
