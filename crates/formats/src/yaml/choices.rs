//! The words that a key may take. The loader refuses any other, the schema lists these, and `convert` prints the first
//! for each value.

use piton_model::{
    CheckpointUsage, DateOrder, Disposition, FileNameForm, ForcedResult, JoinKind, MailPriority, NoMatch, Operation,
    Parsing, RawTarget, RequiredResult, TransactionOption,
};

pub const FLAGS: &[(&str, bool)] = &[("true", true), ("false", false)];
pub const USAGES: &[(&str, CheckpointUsage)] =
    &[("never", CheckpointUsage::Never), ("if-exists", CheckpointUsage::IfExists), ("always", CheckpointUsage::Always)];
pub const RESTART_POINTS: &[(&str, bool)] = &[("all", true), ("marked", false)];
pub const FORCED_RESULTS: &[(&str, ForcedResult)] =
    &[("success", ForcedResult::Success), ("failure", ForcedResult::Failure), ("completion", ForcedResult::Completion)];
pub const TRANSACTIONS: &[(&str, TransactionOption)] = &[
    ("required", TransactionOption::Required),
    ("supported", TransactionOption::Supported),
    ("none", TransactionOption::NotSupported),
    ("true", TransactionOption::Required),
    ("false", TransactionOption::Supported),
];
pub const JOINS: &[(&str, bool)] = &[("all", false), ("any", true)];
pub const RESULTS: &[(&str, RequiredResult)] = &[
    ("success", RequiredResult::Success),
    ("failure", RequiredResult::Failure),
    ("completion", RequiredResult::Completion),
];
pub const FILE_NAMES: &[(&str, FileNameForm)] =
    &[("path", FileNameForm::FullPath), ("file", FileNameForm::NameAndExtension), ("stem", FileNameForm::NameOnly)];
pub const PRIORITIES: &[(&str, MailPriority)] =
    &[("high", MailPriority::High), ("normal", MailPriority::Normal), ("low", MailPriority::Low)];
pub const DATE_ORDERS: &[(&str, DateOrder)] =
    &[("day-first", DateOrder::DayFirst), ("month-first", DateOrder::MonthFirst)];
pub const DECIMAL_SIGNS: &[(&str, char)] = &[(",", ','), (".", '.')];
pub const PARSINGS: &[(&str, Parsing)] =
    &[("standard", Parsing::Standard), ("fast", Parsing::Fast), ("binary", Parsing::Binary)];
pub const RAW_TARGETS: &[(&str, RawTarget)] =
    &[("any", RawTarget::Any), ("fail", RawTarget::Absent), ("same-columns", RawTarget::SameColumns)];
pub const CONVERSIONS: &[(&str, bool)] = &[("standard", false), ("fast", true)];
pub const MISSES: &[(&str, NoMatch)] = &[
    ("fail", NoMatch::Error(Disposition::FailComponent)),
    ("null", NoMatch::Error(Disposition::IgnoreFailure)),
    ("reject", NoMatch::Error(Disposition::RedirectRow)),
    ("drop", NoMatch::Output),
];
pub const DUPLICATES: &[(&str, bool)] = &[("fail", true), ("first", false)];
pub const NULL_CONDITIONS: &[(&str, bool)] = &[("false", true), ("error", false)];
pub const JOIN_KINDS: &[(&str, JoinKind)] =
    &[("inner", JoinKind::Inner), ("left", JoinKind::Left), ("full", JoinKind::Full)];
pub const CACHES: &[(&str, &str)] = &[("full", "full"), ("partial", "partial"), ("none", "none")];
pub const UNLISTED: &[(&str, bool)] = &[("fail", false), ("ignore", true)];
pub const PLAIN_MEASURES: &[(&str, Operation)] = &[("count", Operation::CountAll)];
pub const IGNORED: [&str; 5] = ["case", "accents", "symbols", "kana", "width"];
pub const UNPIVOTED_NULLS: &[(&str, bool)] = &[("drop", false), ("keep", true)];
