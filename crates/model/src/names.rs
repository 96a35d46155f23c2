//! How a name finds a column.

use crate::Diagnostic;

/// Finds a name exactly, or else uniquely without regard to case and outer spaces.
pub fn pick<'a>(names: impl Iterator<Item = &'a str> + Clone, wanted: &str, owner: &str) -> Result<usize, Diagnostic> {
    let matching = |same: &dyn Fn(&str) -> bool| -> Vec<usize> {
        names.clone().enumerate().filter(|(_, name)| same(name)).map(|(index, _)| index).collect()
    };
    let mut found = matching(&|name| name == wanted);
    if found.is_empty() {
        let loose = wanted.trim().to_lowercase();
        found = matching(&|name| name.trim().to_lowercase() == loose);
    }
    let known = || names.clone().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
    match found[..] {
        [index] => Ok(index),
        [] => Err(Diagnostic::new(format!("there is no column `{wanted}` in {owner}, only {}", known()))
            .suggest(wanted, names.clone())),
        _ => {
            Err(Diagnostic::new(format!("more than one column in {owner} is called `{wanted}`: there are {}", known()))
                .help("give the columns different names"))
        }
    }
}
