//! A temporary folder with its own state folder, in which commands are typed.

use std::fmt::Display;
use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use piton_testkit::{Postgres, Sqlite, TestDatabase};
use tempfile::TempDir;

use super::{Outcome, Running};

pub const PITON: &str = env!("CARGO_BIN_EXE_piton");
pub const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");

pub struct Project {
    folder: TempDir,
    environment: Vec<(String, String)>,
    /// What the connection `db` leads to.
    pub db: TestDatabase,
}

impl Project {
    /// With the SQLite file `db.sqlite` in the project's folder, which the package must name itself.
    pub fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("project")).unwrap();
        let db = Sqlite::at(folder.path().join("project/db.sqlite"));
        Project { folder, environment: Vec::new(), db }
    }

    /// With the connection `db` replaced by a throwaway PostgreSQL database.
    pub fn on_postgres() -> Self {
        Project::on(Postgres::database())
    }

    fn on(db: TestDatabase) -> Self {
        let mut project = Project { db, ..Project::new() };
        project.set_env("PITON_CONNECTION_DB", project.db.url());
        project
    }

    /// None if the environment names no SQL Server.
    pub fn on_sql_server() -> Option<Self> {
        piton_testkit::SqlServer::database().map(Project::on)
    }

    /// One for each driver; none if piton is built without ODBC.
    pub fn through_odbc() -> impl Iterator<Item = Self> {
        piton_testkit::Odbc::databases(cfg!(feature = "odbc")).map(Project::on)
    }

    pub fn on_each_database() -> [Self; 2] {
        [Project::new(), Project::on_postgres()]
    }

    pub fn set_env(&mut self, name: &str, value: impl Display) {
        self.unset_env(name);
        self.environment.push((name.to_owned(), value.to_string()));
    }

    pub fn unset_env(&mut self, name: &str) {
        self.environment.retain(|(known, _)| known != name);
    }

    pub fn path(&self, file: &str) -> PathBuf {
        self.folder.path().join("project").join(file)
    }

    pub fn state_folder(&self) -> PathBuf {
        self.folder.path().join("state")
    }

    pub fn write(&self, file: &str, text: impl Display) {
        fs::create_dir_all(self.path(file).parent().unwrap()).unwrap();
        fs::write(self.path(file), text.to_string()).unwrap();
    }

    #[track_caller]
    pub fn read(&self, file: &str) -> String {
        fs::read_to_string(self.path(file)).expect(file)
    }

    /// Replaces every `old`, of which there must be one.
    #[track_caller]
    pub fn edit(&self, file: &str, old: &str, new: &str) {
        let text = self.read(file);
        assert!(text.contains(old), "{file} has no `{old}`:\n{text}");
        self.write(file, text.replace(old, new));
    }

    #[track_caller]
    pub fn remove(&self, file: &str) {
        fs::remove_file(self.path(file)).expect(file);
    }

    pub fn has(&self, file: &str) -> bool {
        self.path(file).exists()
    }

    /// The names of the files in and below a folder of the project, sorted.
    pub fn list(&self, folder: &str) -> Vec<String> {
        let folder = self.path(folder);
        files_below(&folder).iter().map(|file| file.strip_prefix(&folder).unwrap().display().to_string()).collect()
    }

    pub fn state_files(&self) -> Vec<PathBuf> {
        files_below(&self.state_folder())
    }

    /// Runs `piton LINE --json` to its end. Single quotes keep a word together, as in a shell.
    #[track_caller]
    pub fn piton(&self, line: &str) -> Outcome {
        self.spawn(line).finish()
    }

    /// The same without `--json`.
    #[track_caller]
    pub fn piton_plain(&self, line: &str) -> Outcome {
        Running::start(self.command(PITON).args(words(line))).finish()
    }

    /// Starts `piton LINE --json`.
    pub fn spawn(&self, line: &str) -> Running {
        Running::start(self.command(PITON).args(words(line)).arg("--json"))
    }

    /// Runs a line in a shell that has `piton` on its path, such as one that piton suggested.
    #[track_caller]
    pub fn shell(&self, line: &str) -> Outcome {
        let path = format!("{}:{}", Path::new(PITON).parent().unwrap().display(), std::env::var("PATH").unwrap());
        Running::start(self.command("sh").env("PATH", path).args(["-c", line])).finish()
    }

    /// A program in the project's folder, which inherits none of the developer's settings for piton.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        for (name, _) in std::env::vars_os() {
            if ["PITON_", "PG"].iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
                command.env_remove(name);
            }
        }
        command.current_dir(self.path("")).env("PITON_STATE_DIR", self.state_folder()).envs(self.environment.clone());
        command
    }
}

pub fn write_archive(project: &Project, file: &str, entries: &[(&str, String)]) {
    let mut zip = zip::ZipWriter::new(fs::File::create(project.path(file)).unwrap());
    for (name, text) in entries {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    }
    zip.finish().unwrap();
}

pub fn files_below(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> =
        entries.flat_map(|path| if path.is_dir() { files_below(&path) } else { vec![path] }).collect();
    files.sort();
    files
}

fn words(line: &str) -> Vec<String> {
    let mut is_quoted = false;
    let words = line.split(|letter| {
        is_quoted ^= letter == '\'';
        letter == ' ' && !is_quoted
    });
    words.filter(|word| !word.is_empty()).map(|word| word.replace('\'', "")).collect()
}
