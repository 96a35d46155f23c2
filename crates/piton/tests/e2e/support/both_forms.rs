//! Runs a `.dtsx` beside its YAML form.

use std::fs;

use super::{Outcome, Project};

impl Project {
    /// Runs the package, after its converted form has run in a copy of the project. They must end alike, with the same
    /// files, and the same rows in `db.sqlite`. One that is YAML already is only run.
    #[track_caller]
    pub fn run_in_both_forms(&self, package: &str) -> Outcome {
        if package.ends_with(".yaml") {
            return self.piton(&format!("run {package}"));
        }
        let copy = Project::new();
        for file in self.list("") {
            fs::create_dir_all(copy.path(&file).parent().unwrap()).unwrap();
            fs::copy(self.path(&file), copy.path(&file)).unwrap();
        }
        let yaml = copy.piton_plain(&format!("convert {package}")).succeeds().stdout;
        copy.write("converted.yaml", &yaml);
        let (converted, original) = (copy.piton("run converted.yaml"), self.piton(&format!("run {package}")));
        copy.remove("converted.yaml");
        assert!(converted.code == original.code, "{yaml}\n{converted}\n{original}");
        assert_eq!(copy.contents(), self.contents(), "{yaml}");
        original
    }

    fn contents(&self) -> Vec<(String, Vec<String>)> {
        let tables = self.db.lines("SELECT name FROM sqlite_master WHERE type = 'table' AND name <> 'piton_commits'");
        let rows = tables.into_iter().map(|table| (table.clone(), self.db.lines(&format!("SELECT * FROM [{table}]"))));
        let files = self.list("").into_iter().filter(|file| !file.starts_with("db.sqlite"));
        let text = |file: &str| String::from_utf8_lossy(&fs::read(self.path(file)).unwrap()).into_owned();
        rows.chain(files.map(|file| (file.clone(), vec![text(&file)]))).collect()
    }
}
