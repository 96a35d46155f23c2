//! Refuses a path that would quietly name another file than was meant.

use piton_model::Setting;

use super::tree::Node;
use crate::problems::Loaded;

/// Whether a path has to be given as `{ text: ... }`.
pub fn looks_mistyped(path: &str) -> bool {
    is_for_shell(path) || has_escape(path)
}

fn is_for_shell(path: &str) -> bool {
    path == "~" || path.starts_with("~/") || has_shell_variable(path)
}

/// In `c${{ @folder }}`, the `$` ends a share's name.
fn has_shell_variable(path: &str) -> bool {
    path.split("${").skip(1).any(|rest| !rest.starts_with('{') && rest.contains('}'))
}

/// What `"C:\temp\new"` turns into. A line end may close a text.
fn has_escape(text: &str) -> bool {
    text.trim_end().contains(|letter: char| letter.is_control() || "\u{2028}\u{2029}".contains(letter))
}

impl Node {
    pub fn path_setting(&self) -> Loaded<Setting<String>> {
        self.refuse_escapes()?;
        if self.text().is_ok_and(|path| is_for_shell(&path.replace("\"${", ""))) {
            let help = "use {{ @name }} with a variable such as `name: { environment: HOME }`; \
                        for these very signs, write { text: ... }";
            return Err(self.problem("`${NAME}` and `~` mean nothing in a path").help(help).into());
        }
        self.text_setting()
    }

    pub fn refuse_escapes(&self) -> Loaded<()> {
        let is_in_double_quotes = self.span.file.text[self.span.range.start..].starts_with('"');
        if is_in_double_quotes && self.text().is_ok_and(has_escape) {
            let problem = self.problem("in double quotes, YAML reads `\\t`, `\\n` and the like as control characters");
            return Err(problem.help("use single quotes, which keep a backslash").into());
        }
        Ok(())
    }
}
