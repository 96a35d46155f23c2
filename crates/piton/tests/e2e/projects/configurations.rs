use super::*;

const V: &str = r"\Package.Variables[User::v].Properties[Value]";
const STORE: &str = r"\Package.Connections[store].Properties[ConnectionString]";
const TABLE: &str = r#""store";"[dbo].[SSIS Configurations]";"night";"#;

fn configuration(kind: u8, location: &str, target: &str) -> Xml {
    let named = xml("DTS:Configuration").set("ObjectName", format!("c{kind}")).set("ConfigurationType", kind);
    named.set("ConfigurationString", location).set("ConfigurationVariable", target)
}

/// Has the variable `v`.
fn configured(name: &str, configurations: impl IntoIterator<Item = Xml>) -> Xml {
    package(name).set("EnableConfig", "True").listed(variable("v", 8, "saved")).with(configurations)
}

fn file(values: &[(&str, &str)]) -> Xml {
    let entry = |&(path, value): &(&str, &str)| {
        xml("Configuration").set("Path", path).child(xml("ConfiguredValue").text(value))
    };
    xml("DTSConfiguration").child(xml("DTSConfigurationHeading")).children(values.iter().map(entry))
}

#[test]
fn the_last_configuration_counts_and_the_command_line_beats_it_aloud() {
    let mut project = project();
    let listed =
        [configuration(1, r"C:\Etc\a.dtsConfig", ""), configuration(2, "Region", V), configuration(5, "WHERE", "")];
    project.write("p.dtsx", configured("p", listed).with([note("Note", "User::v")]));
    project.write("etc/a.dtsConfig", file(&[(V, "1 file")]));
    project.write("etc/b.dtsConfig", file(&[(V, "3 indirect")]));
    project.write("extra.dtsConfig", file(&[(V, "4 extra")]));
    project.piton("run p.dtsx").exits(5).says("no --map-path covers it");
    project.set_env("PITON_MAP_PATH", r"C:\Etc=etc");
    project
        .piton("run p.dtsx")
        .succeeds()
        .says("`c2` WAS NOT APPLIED")
        .says("the environment variable WHERE is not set");
    project.set_env("REGION", "2 environment");
    project.piton("run p.dtsx").succeeds();
    project.set_env("WHERE", r"c:\etc\B.dtsconfig");
    project.piton("run p.dtsx").succeeds().never_shows("warning");
    project
        .piton("run p.dtsx --config extra.dtsConfig")
        .succeeds()
        .says("is used in place of what the configuration `c5`");
    project.piton("run p.dtsx --config extra.dtsConfig --set 'v=5 set'").succeeds().says("--set is used in place of");
    project.piton("run p.dtsx --config absent.dtsConfig").exits(4);
    project.edit("p.dtsx", r#"EnableConfig="True""#, r#"EnableConfig="0""#);
    project.piton("run p.dtsx").succeeds();
    assert_eq!(seen(&project), ["1 file", "2 environment", "3 indirect", "4 extra", "5 set", "saved"]);
}

#[test]
fn a_file_sets_properties_and_names_what_it_cannot() {
    let project = project();
    let computed = variable("c", 8, "").set("EvaluateAsExpression", "True").set("Expression", "@v");
    let steps = [note("Note", "User::c"), gate()];
    project.write("p.dtsx", configured("p", [configuration(1, "a.dtsConfig", "")]).listed(computed).in_order(steps));
    let values = [
        (V, "file"),
        (r"\Package.Variables[User::v].Properties[Description]", "harmless"),
        (r"\Package.Variables[User::c].Properties[Value]", "lost"),
        (r"\Package.Variables[User::other].Properties[Value]", "of another package"),
        (r"\Package\Gate.Properties[Disable]", "-1"),
    ];
    project.write("a.dtsConfig", file(&values));
    let ran = project.piton("run p.dtsx").succeeds().says(r"does not have: `\Package.Variables[User::other]");
    ran.says(r"no effect on \Package.Variables[User::c]");
    assert_eq!(seen(&project), ["file"]);
    project.piton(r"run p.dtsx --set \Package\Gate.Disable=False").fails().says("--set is used in place of");
    project.edit("a.dtsConfig", "[Disable]", "[Colour]");
    project.piton("run p.dtsx").exits(5).says("`Colour` is not a property");
    project.edit("a.dtsConfig", "harmless", "a&topsy;turvy");
    project.piton("run p.dtsx").exits(5).says("a.dtsConfig, line 8: this is not valid XML").never_shows("topsy");
}

#[test]
fn a_table_is_read_through_a_connection_that_is_itself_configured() {
    for mut project in Project::on_each_database() {
        project.db.execute(
            r#"create table seen (what text);
               create table "SSIS Configurations" (ConfigurationFilter text, "ConfiguredValue" text, PackagePath text)"#,
        );
        let listed = [configuration(7, TABLE, ""), configuration(2, "STORE", STORE)];
        let package = configured("p", listed).connection("store", "OLEDB", "postgres://u@127.0.0.1:1/d");
        project.write("p.dtsx", package.with([note("Note", "User::v")]));
        project.piton("check p.dtsx").succeeds().prints("`c7` is read only by a run");
        project.piton("run p.dtsx").fails().ran(&[]).says("the configuration `c7`");
        project.set_env("STORE", project.db.url());
        project.piton("run p.dtsx").succeeds().says("has no rows with the filter `night`");
        project.db.execute(&format!(
            r#"insert into "SSIS Configurations" values ('night', 'a', '{V}'), ('day', 'b', '{V}')"#
        ));
        project.piton("run p.dtsx").succeeds();
        project.write(
            "p.dtsx",
            project
                .read("p.dtsx")
                .replace(r#"Type="7""#, r#"Type="9""#)
                .replace(&TABLE.replace('"', "&quot;"), "SOURCE"),
        );
        project.set_env("SOURCE", TABLE.replace("night", "day"));
        project.set_env("STORE", "sqlite:absent.sqlite");
        project
            .piton(&format!("run p.dtsx --connection store={}", project.db.url()))
            .succeeds()
            .says("--connection is used");
        project.set_env("SOURCE", TABLE.replace("SSIS ", "No "));
        project
            .piton(&format!("run p.dtsx --connection store={}", project.db.url()))
            .succeeds()
            .says("WAS NOT APPLIED");
        assert_eq!(seen(&project), ["a", "b", "saved", "saved"]);
    }
}

#[test]
fn a_child_takes_its_parents_values_at_each_call_and_keeps_them_over_a_restart() {
    let project = project();
    let statement = r"\Package\Statement.Properties[SqlStatementSource]";
    let listed =
        [configuration(0, "User::v", V), configuration(0, "text", statement), configuration(1, "late.dtsConfig", "")];
    let steps = [gate(), note("Note", "User::v"), sql("Statement", "not SQL"), note("Late", "User::late")];
    project.write("child.dtsx", configured("child", listed).listed(variable("late", 8, "saved")).in_order(steps));
    let text = variable("text", 8, "").set("EvaluateAsExpression", "True");
    let text = text.set("Expression", r#""insert into seen values ('text " + (DT_WSTR,9)@v + "')""#);
    let each = for_loop("Each", "@v = 1", "@v < 3", "@v = @v + 1").with([call("child.dtsx")]);
    project.write("made", file(&[(r"\Package.Variables[late].Value", "written")]));
    let steps = [shell("Prepare", "cp made late.dtsConfig"), each];
    project.write("p.dtsx", package("p").with([variable("v", 3, 0), text]).in_order(steps));
    project.piton("run p.dtsx").fails().never_shows("NOT APPLIED");
    project.write("open", "");
    project.piton("resume p.dtsx").succeeds();
    assert_eq!(seen(&project), ["1", "2", "text 1", "text 2", "written", "written"]);
    project.piton("run child.dtsx").fails().says("no parent package gives `User::v`");
}

#[test]
fn a_resume_reads_the_same_files_afresh_and_notices_a_value_that_a_finished_step_used() {
    let project = project();
    let steps = [note("Before", "User::v"), gate().restart_point(), note("After", "User::w")];
    project.write("p.dtsx", configured("p", []).checkpoints().listed(variable("w", 8, "")).in_order(steps));
    project.write("a.dtsConfig", file(&[(V, "one"), (&V.replace("::v", "::w"), "old")]));
    project.write("b.dtsConfig", project.read("a.dtsConfig"));
    project.piton("run p.dtsx --config a.dtsConfig").fails();
    project.piton("run p.dtsx --config a.dtsConfig").fails().restored(&["Before"]);
    project.write("open", "");
    project.piton("run p.dtsx --config b.dtsConfig").refuses().says("--config files are not those given now");
    project.edit("a.dtsConfig", "one", "two");
    project.piton("resume p.dtsx").refuses().says("the variable User::v, which it used");
    project.edit("a.dtsConfig", "two", "one");
    project.edit("a.dtsConfig", "old", "new");
    project.piton("resume p.dtsx").succeeds().ran(&["Gate", "After"]);
    assert_eq!(seen(&project), ["new", "one"]);
}

#[test]
fn configured_passwords_are_neither_kept_nor_shown() {
    let project = project();
    let login = "Host=127.0.0.1;Port=1;Database=d;Username=u";
    let built = format!(r#""{login};Password=" + @[User::key] + ";""#);
    let connections = [
        connection("one", "OLEDB", login),
        connection("two", "OLEDB", ""),
        connection("three", "OLEDB", "").property_expression("ConnectionString", &built),
    ];
    let queries = ["one", "two", "three"]
        .map(|name| sql(&format!("Ask {name}"), "select 1").data(|data| data.set("Connection", name)));
    let package = configured("p", [configuration(1, "a.dtsConfig", "")]).checkpoints().listed(variable("key", 8, ""));
    project.write("p.dtsx", package.with(connections).with(queries));
    let whole = format!("{login};Password=zwei2");
    let values = [
        (r"\Package.Connections[one].Properties[Password]", "eins1"),
        (r"\Package.Connections[two].Properties[ConnectionString]", &whole),
        (r"\Package.Variables[User::key].Properties[Value]", "drei3"),
        (V, &whole),
    ];
    project.write("a.dtsConfig", file(&values));
    let failed = project.piton("run p.dtsx").fails().says("127.0.0.1");
    assert_kept_nowhere(&project, failed, &["eins1", "zwei2", "drei3"]);
}

#[test]
fn a_whole_connection_string_undoes_the_configured_parts_before_it() {
    let project = project();
    project.write("p.dtsx", package("p").connection("c", "OLEDB", "Host=saved"));
    let parts = |value: &str| {
        let part = |name: &str| piton_model::Configured {
            origin: "a file".to_owned(),
            path: format!(r"\Package.Connections[c].Properties[{name}]"),
            value: "configured".to_owned(),
            from_parent: false,
        };
        let given = [(r"\Package.Connections[c].ConnectionString".to_owned(), value.to_owned())];
        let configured = ["ServerName", "Password"].map(part);
        let loaded = piton_formats::load_configured(&project.path("p.dtsx"), &Default::default(), &given, &configured);
        loaded.unwrap().connections.remove(1).properties.into_iter().map(|(name, _)| name).collect::<Vec<_>>()
    };
    assert_eq!(parts("Host=given"), ["Password"]);
    assert_eq!(parts("Host=given;Password=given"), [""; 0]);
}

#[test]
fn a_resume_notices_a_childs_changed_value_too() {
    let project = project();
    let child = configured("child", [configuration(1, "a.dtsConfig", "")]).with([note("Note", "User::v")]);
    project.write("child.dtsx", child);
    project.write("p.dtsx", package("p").in_order([call("child.dtsx"), gate()]));
    project.write("a.dtsConfig", file(&[(V, "one")]));
    project.piton("run p.dtsx").fails();
    project.write("open", "");
    project.edit("a.dtsConfig", "one", "two");
    project.piton("resume p.dtsx").refuses().says("the variable User::v, which it used");
    project.piton("resume p.dtsx --from Call").succeeds();
    assert_eq!(seen(&project), ["one", "two"]);
}

#[test]
fn dtexec_applies_sets_and_files_in_their_order() {
    let project = project();
    project.write("p.dtsx", configured("p", []).with([note("Note", "User::v")]));
    project.write("a.dtsConfig", file(&[(V, "1 file")]));
    project.piton_plain(&format!("dtexec /F p.dtsx /Set '{V};undone' /Conf a.dtsConfig")).succeeds();
    project.piton_plain(&format!("dtexec /F p.dtsx /Conf a.dtsConfig /Set '{V};2 set'")).succeeds();
    assert_eq!(seen(&project), ["1 file", "2 set"]);
}

#[test]
fn a_connection_may_be_named_by_its_id() {
    let project = project();
    let id = crate::support::dtsx::guid("store");
    let listed = [configuration(1, "a.dtsConfig", ""), configuration(7, &TABLE.replace("store", &id), "")];
    let package = configured("p", listed).connection("store", "OLEDB", "sqlite:absent.db");
    project.write("p.dtsx", package.with([note("Note", "User::v")]));
    project.write("a.dtsConfig", file(&[(&STORE.replace("store", &id), "sqlite:store.db")]));
    let rows = format!(
        "CREATE TABLE [SSIS Configurations] AS SELECT 'night' ConfigurationFilter, '{V}' PackagePath, 'table' ConfiguredValue"
    );
    rusqlite::Connection::open(project.path("store.db")).unwrap().execute_batch(&rows).unwrap();
    project.piton("run p.dtsx").succeeds().never_shows("warning");
    assert_eq!(seen(&project), ["table"]);
}
