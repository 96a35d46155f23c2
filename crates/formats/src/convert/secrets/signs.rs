//! The ways in which people write a secret into a command line, a statement or a connection string.

use std::ops::Range;
use std::sync::LazyLock;

use regex::bytes::Regex;

/// What the patterns abbreviate. Every capturing group is a secret.
const PARTS: [(&str, &str); 6] = [
    ("<argument>", r#"(?:\\"(.*?)\\"|"([^"]*)"|''([^']+)''|'([^']*)'|((?:[^\s"'\\]|\\[^\s"]|'\w)+))"#),
    ("<quoted>", r#"(?:N?''([^',;)\s][^']*)''|N?'((?:[^']|'')*)'|"([^"]*)")"#),
    ("<word>", r#"((?:[^\s"']|'\w)+)"#),
    ("<start>", r#"(?:^|[\s"'])"#),
    ("<password>", "(?:password|passwd|pwd|passphrase|secret)"),
    ("<key>", "(?:token|(?:api|account|access|subscription)[-_]?key|sharedaccesssignature)"),
];

const ANYWHERE: &[&str] = &[
    // Connection strings, URLs and headers.
    r#"(?:^|[;"'])\s*(?:[\w ]+:)?(?:<password>|<key>)[ ]*=[ ]*(?:\{([^}]*)\}|'([^']*)'|((?:[^;"'\r\n]|'\w)+))"#,
    r#"://[^\s/:@"']+:([^\s/"']+)@"#,
    r#"\S[?&](?:\w*<password>|\w*<key>|sig)=([^\s&"']+)"#,
    r#"(?:authorization"?:\s*"?(?:bearer|basic|token)\s+|x-[\w-]*<key>:\s*)<word>"#,
    // SQL, JSON and scripts.
    r#"<password>(?:[\]"]|\s+(?:as\s+)?(?:n?varchar\s*\(\w+\)|sysname))?\s*=\s*<quoted>"#,
    r#""\w*(?:<password>|<key>)\\?"\s*:\s*\\?"([^"]*?)\\?""#,
    r"\b(?:with|encrypted|login|(?:user|role)\s+\S+)\s+password\s+<quoted>",
    r"\bidentified\s+(?:with\s+\w+\s+)?by\s+(?:password\s+|values\s+)?<quoted>",
    // Without quotes it may be prose, as in "rows identified by key".
    r#"\b(?:user|role|grant|link|connect|key\s+management|alter\s+system)\b[^;]*?\bidentified\s+by\s+(?:password\s|values\s|([^\s;'"]+))"#,
    r"\bsp_addlogin\s+[^,]+,\s*<quoted>",
    r"\bsp_addlinkedsrvlogin\s+(?:[^,]+,){4}\s*<quoted>",
    r"\bsp_password\s+(?:null|<quoted>)\s*,\s*<quoted>",
    r"\bopenrowset\s*\([^,]+,\s*N?'[^']*'\s*;\s*N?'[^']*'\s*;\s*<quoted>",
    r"(?:cryptbypassphrase\s*\(|convertto-securestring\s+(?:-string\s+)?)\s*<quoted>",
];

/// In SQL these would be comments and comparisons.
const IN_COMMANDS: &[&str] = &[
    r"<start>(?:--(?:no|use)-[\w-]+|(?:/decrypt|(?:--?|/)(?:[\w-]*(?:<password>|<key>)|(?:[\w-]*-)?(?:pass|pw)))(?:[=:]|\s+)<argument>)",
    r#"(?:<password>|<key>)=(?:<quoted>|\{([^}]*)\}|((?:[^\s;&"']|['&]\w)+))"#,
    r#"(?:<password>|<key>)(?:\](?:\.[\w\[\]]+)?|\(string\))?\\?"?;<argument>"#,
    r"\bpass:<word>",
];

/// Each has the programs, or the other option, without which its pattern means something else.
const WITH_PROGRAMS: &[(&str, &str)] = &[
    (r"\b(?:sqlcmd|bcp|osql|isql)\b|(?:<start>|[/\\])(?:un)?zip\b", r"<start>(?-i:[-/]P)\s*<argument>"),
    // `-Path x` is another option.
    (r"<start>(?-i:[-/]U)", r"<start>(?-i:[-/]P)(?:(?-i:[a-z]+)(?:/|\s+[^\s/-])|\s*<argument>)"),
    (r"<start>[-/](?:u|user|username)\s+[^\s-]", r"<start>[-/](?-i:p)\s+(?:\d{1,5}\b|<argument>)"),
    (r"\b(?:mysql\w*|mariadb[\w-]*|7z[arg]?|(?:un|win)?rar)\b", r"<start>(?-i:-h?p)<argument>"),
    (r"\b(?:sshpass|ncftp\w*|mongo[a-z]*)\b", r"<start>(?-i:-p)\s*<argument>"),
    (r"\b(?:dtexec|dtutil|schtasks)\b", r"<start>[-/](?:de(?:c|cr|cry|cryp|crypt)?|p|rp|sourcep|destp)\s+<argument>"),
    (r"\bcurl\b", r#"<start>(?:-u\s*|--(?:proxy-)?user\s+)(?:"[^":]*:([^"]*)"|[^\s:]*:<word>)"#),
    (r"\blftp\b", r"<start>-u\s*[^\s,]+,<word>"),
    (r"\bsmbclient\b", r"<start>-U\s*[^\s%]+%<word>"),
    (r"\b(?:sqlplus|sqlldr|expdp|impdp|rman)\b", r#"(?:<start>|userid=)\w+/(?:"([^"]*)"|([^\s@"']+))"#),
    (r"\bnet(?:\.exe)?\s+use\b", r#"(?:\\\\[^"]+"|\\\\\S+|/user:\S+)\s+(?:/user:\S+\s+)?(?:/|<argument>)"#),
];

/// What stands for a value that is given elsewhere, a piece of SQL between two literals, and the next option.
const NO_SECRET: &str = r"^(?:\s*|\*+|\?|%\w+%|\$\(\w+\)|\$env:.*|\$\{.*|\{\{.*|\{ @.*|\s*(?:\+|\|\||,)(?s:.*)(?:\+|\|\||,)\s*N?|-[a-z]|--[a-z-]+)$";
/// What a `MustChangePassword` holds.
const FLAG: &str = r"^(?:[01]|(?-i:[YN])|true|false|yes|no)$";
const SQL: &str = r"^\s*(?:--\s|--[^\n]*\n|/\*|set\s+\w+\s+(?:on|off)\b|call\s+[\w.]+\(|;?\s*(?:select|insert|update|delete|merge|create|alter|drop|with|declare|exec|execute|if|begin|use|truncate)\s)";
const SQL_WITH_COMMAND: &str = r"cmdshell|@command|\b(?:bcp|sqlcmd|dtexec)\b";
/// Besides those that the engine knows.
const NAMES: &str =
    r"(?:<key>|passphrase|passcode|credentials?|(?:^|_|ftp|db|sql|user|smtp|mail)(?:pass|pw)|(?-i:Pass|Pw|PW))\d*$";

struct Signs {
    anywhere: Vec<Regex>,
    in_commands: Vec<Regex>,
    with_programs: Vec<(Regex, Regex)>,
    no_secret: Regex,
    flag: Regex,
    sql: Regex,
    sql_with_command: Regex,
    names: Regex,
}

static SIGNS: LazyLock<Signs> = LazyLock::new(|| Signs {
    anywhere: ANYWHERE.iter().copied().map(compile).collect(),
    in_commands: IN_COMMANDS.iter().copied().map(compile).collect(),
    with_programs: WITH_PROGRAMS.iter().map(|(programs, sign)| (compile(programs), compile(sign))).collect(),
    no_secret: compile(&format!("{NO_SECRET}|{FLAG}")),
    flag: compile(FLAG),
    sql: compile(SQL),
    sql_with_command: compile(SQL_WITH_COMMAND),
    names: compile(NAMES),
});

fn compile(pattern: &str) -> Regex {
    let whole = PARTS.iter().fold(pattern.to_owned(), |pattern, (name, part)| pattern.replace(name, part));
    // Unicode's classes would take most of a conversion's time to compile. Only ASCII ends a secret.
    Regex::new(&format!("(?i-u){whole}")).expect("the patterns are valid")
}

pub fn is_name_of_key(name: &str) -> bool {
    SIGNS.names.is_match(name.as_bytes())
}

pub fn is_flag(value: &str) -> bool {
    SIGNS.flag.is_match(value.as_bytes())
}

#[derive(Clone, Copy)]
pub enum Role<'a> {
    ArgumentsOf(&'a str),
    /// Any text, which may become the arguments of these programs.
    Beside(&'a str),
}

pub const ALONE: Role = Role::Beside("");

/// The secrets in a text: ascending, and without overlaps.
pub fn find(text: &str, role: Role) -> Vec<Range<usize>> {
    // Most texts are names.
    if !text.contains(['=', ':', ';', '/', '-', '\'', '"', '\\']) && !text.to_lowercase().contains("identified") {
        return Vec::new();
    }
    let (Role::ArgumentsOf(programs) | Role::Beside(programs), bytes) = (role, text.as_bytes());
    let mut signs = Vec::from_iter(&SIGNS.anywhere);
    if matches!(role, Role::ArgumentsOf(_)) || !SIGNS.sql.is_match(bytes) || SIGNS.sql_with_command.is_match(bytes) {
        let line = format!("{programs} {text}");
        signs.extend(&SIGNS.in_commands);
        signs.extend(
            SIGNS.with_programs.iter().filter(|(programs, _)| programs.is_match(line.as_bytes())).map(|(_, sign)| sign),
        );
    }
    let mut found = Vec::new();
    for groups in signs.into_iter().flat_map(|sign| sign.captures_iter(bytes)) {
        let values = groups.iter().skip(1).flatten().filter(|value| !SIGNS.no_secret.is_match(value.as_bytes()));
        found.extend(values.map(|value| value.range()));
    }
    found.sort_by_key(|range| range.start);
    found.dedup_by(|later, earlier| {
        let overlaps = later.start <= earlier.end;
        earlier.end = earlier.end.max(if overlaps { later.end } else { 0 });
        overlaps
    });
    found
}

#[cfg(test)]
mod tests {
    /// Each line is a program and a text, with its secrets between `«` and `»`.
    #[test]
    fn every_secret_is_found_and_nothing_else() {
        let mut wrong = Vec::new();
        for line in include_str!("signs.txt").lines().filter(|line| !line.is_empty()) {
            let given = line.split_once(" | ");
            let (role, marked) =
                given.map_or((super::ALONE, line), |(program, text)| (super::Role::ArgumentsOf(program), text));
            let mut text = marked.replace(['«', '»'], "");
            for secret in super::find(&text, role).into_iter().rev() {
                text.insert(secret.end, '»');
                text.insert(secret.start, '«');
            }
            wrong.extend((text != marked).then_some(text));
        }
        assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    }

    #[test]
    fn keys_are_known_by_their_names() {
        let keys = ["ApiKey", "Storage_AccountKey", "sas_token", "FtpPass", "ftppass", "db_pw", "pass", "Passphrase"];
        assert!(keys.into_iter().all(super::is_name_of_key));
        assert!(!["Bypass", "PassCount", "TokenUrl", "CustomerKey"].into_iter().any(super::is_name_of_key));
    }
}
