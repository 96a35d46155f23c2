//! The facts of a run, and the `System::` variables that show them.

use chrono::{Local, SubsecRound, TimeDelta};
use piton_checkpoint::Time;
use piton_expr::{DataType, Expr, ExprError, Locale, Scope, Value, VariableName};
use piton_model::{Task, TransactionOption};

use super::{Inputs, Role, Site};

pub struct RunFacts {
    pub id: String,
    pub started: Time,
    /// The time spent between attempts, which expressions do not see.
    pub paused: TimeDelta,
    pub inputs: Inputs,
}

impl RunFacts {
    /// For looking at a package outside a run.
    pub fn idle(inputs: Inputs) -> Self {
        Self { id: String::new(), started: real_time(), paused: TimeDelta::zero(), inputs }
    }

    pub fn clock(&self) -> Time {
        (Local::now() - self.paused).fixed_offset()
    }

    pub(super) fn system_variable(&self, site: &Site, name: &str) -> Option<Value> {
        let began = |site: &Site| date(site.began.lock().filter(|_| !site.key.is_root()).unwrap_or(self.started));
        let root = &site.package.root;
        Some(match name {
            "PackageName" => Value::text(&root.name),
            "PackageID" => Value::text(&root.id),
            "ExecutionInstanceGUID" => Value::text(format!("{{{}}}", self.id.to_uppercase())),
            "StartTime" => date(self.started),
            "ContainerStartTime" => began(site),
            "MachineName" => Value::text(whoami::hostname().unwrap_or_default()),
            "UserName" => Value::text(whoami::username().unwrap_or_default()),
            "TaskName" => Value::text(&site.step.name),
            "TaskID" => Value::text(&site.step.id),
            "LocaleID" | "LocaleId" => Value::from(site.step.locale.0.cast_signed()),
            "CreationName" => Value::text(creation_name(site.step.task()?)),
            "TaskTransactionOption" => Value::from(match site.step.options.transaction {
                TransactionOption::NotSupported => 0,
                TransactionOption::Supported => 1,
                TransactionOption::Required => 2,
            }),
            "ParentContainerGUID" => Value::text(&site.outer.as_ref()?.step.id),
            "InteractiveMode" | "OfflineMode" | "IgnoreConfigurationsOnLoad" => Value::from(false),
            "CancelEvent" => Value::from(0),
            "ServerExecutionID" => Value::from(0_i64),
            // A package that tests it means SSIS's numbers.
            "ProductVersion" => self
                .system_variable(site, "LastModifiedProductVersion")
                .filter(|saved| saved.as_str() != Some(""))
                .unwrap_or_else(|| Value::text(env!("CARGO_PKG_VERSION"))),
            _ => {
                if let Some((_, value)) = site.package.system_values.iter().find(|(known, _)| known == name) {
                    return Some(value.clone());
                }
                if name == "FailedConfigurations" {
                    return Some(Value::text(""));
                }
                let (handler, event) = site.scopes().find_map(|site| match &site.role {
                    Role::Handler(event) => Some((site, event)),
                    _ => None,
                })?;
                match name {
                    "SourceName" => Value::text(&event.source.name),
                    "SourceID" => Value::text(&event.source.id),
                    "SourceDescription" => Value::text(&event.source.description),
                    "SourceParentGUID" => Value::text(event.source_parent.map_or("", |parent| &parent.id)),
                    "Cancel" => Value::from(false),
                    "ErrorDescription" => Value::text(&event.description),
                    "ErrorCode" => Value::from(E_FAIL),
                    "Propagate" => Value::from(event.handler.propagate),
                    "EventHandlerStartTime" => began(handler),
                    _ => return None,
                }
            }
        })
    }
}

/// As SQL Server 2014 and later spell it.
fn creation_name(task: &Task) -> &'static str {
    match task {
        Task::Sql(_) | Task::Workbook(_) => "Microsoft.ExecuteSQLTask",
        Task::Flow(_) => "Microsoft.Pipeline",
        Task::Mail(_) => "Microsoft.SendMailTask",
        Task::Process(_) => "Microsoft.ExecuteProcess",
        Task::FileSystem(_) => "Microsoft.FileSystemTask",
        Task::Assign(_) => "Microsoft.ExpressionTask",
        Task::Package(_) => "Microsoft.ExecutePackageTask",
        Task::BulkInsert(_) => "Microsoft.BulkInsertTask",
        Task::Ftp(_) => "Microsoft.FtpTask",
        Task::Unsupported => "",
    }
}

/// COM's code for a failure with no more particular one.
pub const E_FAIL: i32 = 0x8000_4005_u32.cast_signed();

/// In whole milliseconds, as in SSIS: databases refuse a finer value rather than round it.
pub fn date(time: Time) -> Value {
    Value::timestamp(time.naive_local().trunc_subsecs(3), DataType::Date)
}

pub fn real_time() -> Time {
    Local::now().fixed_offset()
}

/// Evaluates an expression outside any package, where the given variables are all that exist.
pub fn evaluate_alone(expression: &str, variables: &[(VariableName, Value)]) -> Result<Value, ExprError> {
    struct Alone<'a>(&'a [(VariableName, Value)]);

    impl Scope for Alone<'_> {
        fn variable(&self, wanted: &VariableName) -> Result<Value, String> {
            let found = self.0.iter().rev().find(|(name, _)| name.name == wanted.name);
            found
                .map(|(_, value)| value.clone())
                .ok_or_else(|| format!("there is no variable `{wanted}`; give it with --set"))
        }

        fn now(&self) -> Time {
            real_time()
        }

        fn locale(&self) -> Locale {
            Locale::EN_US
        }
    }

    Expr::parse(expression)?.evaluate(&Alone(variables))
}
