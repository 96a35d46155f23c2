//! Writes `.dtsx` text in the shape that the designer saves.

use std::fmt::{self, Display};

const DTS: &str = "www.microsoft.com/SqlServer/Dts";

#[derive(Clone)]
pub struct Xml {
    tag: String,
    attributes: Vec<(String, String)>,
    children: Vec<Xml>,
    text: String,
}

pub fn xml(tag: &str) -> Xml {
    Xml { tag: tag.to_owned(), attributes: Vec::new(), children: Vec::new(), text: String::new() }
}

/// A package with the connection `db`, which is the SQLite file `db.sqlite`.
pub fn package(name: &str) -> Xml {
    let format = xml("DTS:Property").set("Name", "PackageFormatVersion").text(8);
    let package = executable("Microsoft.Package", name).attribute("xmlns:DTS", DTS).set("refId", "Package");
    package.set("DTSID", guid(name)).child(format).connection("db", "OLEDB", "sqlite:db.sqlite")
}

/// Runs on the connection `db`.
pub fn sql(name: &str, statement: &str) -> Xml {
    let data = xml("SQLTask:SqlTaskData").attribute("xmlns:SQLTask", format!("{DTS}/tasks/sqltask"));
    task("Microsoft.ExecuteSQLTask", name, data.set("Connection", guid("db")).set("SqlStatementSource", statement))
}

pub fn assign(name: &str, expression: &str) -> Xml {
    task("Microsoft.ExpressionTask", name, xml("ExpressionTask").set("Expression", expression))
}

/// Runs a script, which must hold no double quote, with `sh`.
pub fn shell(name: &str, script: &str) -> Xml {
    let data = xml("ExecuteProcessData").set("Executable", "sh").set("Arguments", format!("-c \"{script}\""));
    task("Microsoft.ExecuteProcess", name, data)
}

pub fn task(class: &str, name: &str, data: Xml) -> Xml {
    executable(class, name).child(xml("DTS:ObjectData").child(data))
}

pub fn sequence(name: &str) -> Xml {
    executable("STOCK:SEQUENCE", name)
}

pub fn for_loop(name: &str, init: &str, condition: &str, next: &str) -> Xml {
    let container = executable("STOCK:FORLOOP", name).set("InitExpression", init);
    container.set("EvalExpression", condition).set("AssignExpression", next)
}

/// Puts each file's full path into `variable`.
pub fn foreach_file(name: &str, folder: &str, pattern: &str, variable: &str) -> Xml {
    let settings = [("Folder", folder), ("FileSpec", pattern), ("FileNameRetrievalType", "0"), ("Recurse", "0")];
    let settings = settings.map(|(name, value)| xml("FEFEProperty").set(name, value));
    let data = xml("DTS:ObjectData").child(xml("ForEachFileEnumeratorProperties").children(settings));
    let files = xml("DTS:ForEachEnumerator").set("CreationName", "Microsoft.ForEachFileEnumerator").child(data);
    let mapping = xml("DTS:ForEachVariableMapping").set("ValueIndex", 0).set("VariableName", variable);
    executable("STOCK:FOREACHLOOP", name).child(files).listed(mapping)
}

/// On success, and ANDed with the others. `Value` 1 is failure and 2 is completion.
pub fn constraint(from: &str, to: &str) -> Xml {
    xml("DTS:PrecedenceConstraint").set("From", from).set("To", to).set("LogicalAnd", "True")
}

/// `code` is the VARIANT type: 3 Int32, 7 DateTime, 8 String, 11 Boolean, 13 Object.
pub fn variable(name: &str, code: u16, value: impl Display) -> Xml {
    let variable = xml("DTS:Variable").set("Namespace", "User").set("ObjectName", name);
    variable.child(xml("DTS:VariableValue").set("DataType", code).text(value))
}

pub fn parameter(name: &str, code: u16, value: impl Display) -> Xml {
    let value = xml("DTS:Property").set("DataType", code).set("Name", "ParameterValue").text(value);
    xml("DTS:PackageParameter").set("DataType", code).set("ObjectName", name).child(value)
}

pub fn handler(event: &str) -> Xml {
    xml("DTS:EventHandler").set("CreationName", event).set("EventName", event)
}

/// `class` is OLEDB, FILE or SMTP.
pub fn connection(name: &str, class: &str, value: &str) -> Xml {
    let data = xml("DTS:ObjectData").child(xml("DTS:ConnectionManager").set("ConnectionString", value));
    xml("DTS:ConnectionManager").set("CreationName", class).set("DTSID", guid(name)).set("ObjectName", name).child(data)
}

/// The ID that a package, step or connection of this name is given.
pub fn guid(name: &str) -> String {
    let hash = name.bytes().fold(7_u64, |hash, byte| hash.wrapping_mul(0x0100_0000_01B3) ^ u64::from(byte));
    format!("{{{:08X}-0000-4000-8000-0000{:08X}}}", hash >> 32, hash & 0xFFFF_FFFF)
}

fn executable(class: &str, name: &str) -> Xml {
    xml("DTS:Executable").set("ExecutableType", class).set("DTSID", guid(name)).set("ObjectName", name)
}

/// What any element can do.
impl Xml {
    /// Sets an attribute in the element's own namespace.
    pub fn set(self, name: &str, value: impl Display) -> Self {
        let name = self.tag.split_once(':').map_or(name.to_owned(), |(prefix, _)| format!("{prefix}:{name}"));
        self.attribute(&name, value)
    }

    pub fn attribute(mut self, name: &str, value: impl Display) -> Self {
        self.attributes.retain(|(known, _)| known != name);
        self.attributes.push((name.to_owned(), value.to_string()));
        self
    }

    pub fn text(self, text: impl Display) -> Self {
        Xml { text: text.to_string(), ..self }
    }

    pub fn child(self, child: Xml) -> Self {
        self.children([child])
    }

    pub fn children(mut self, children: impl IntoIterator<Item = Xml>) -> Self {
        self.children.extend(children);
        self
    }

    /// Adds a step, constraint, variable, parameter, handler or connection to the list of its kind.
    pub fn listed(self, item: Xml) -> Self {
        let list = item.tag.strip_suffix('y').map_or(format!("{}s", item.tag), |stem| format!("{stem}ies"));
        self.within(&list, |list| list.child(item))
    }

    /// Changes the child with this tag, which is added if it is missing.
    pub fn within(mut self, tag: &str, change: impl FnOnce(Xml) -> Xml) -> Self {
        match self.children.iter_mut().find(|child| child.tag == tag) {
            Some(child) => *child = change(child.clone()),
            None => self.children.push(change(xml(tag))),
        }
        self
    }

    /// Changes the element in `DTS:ObjectData`, where a task or connection keeps its own settings.
    pub fn data(self, change: impl FnOnce(Xml) -> Xml) -> Self {
        self.within("DTS:ObjectData", |data| Xml { children: vec![change(data.children[0].clone())], ..data })
    }

    pub fn name(&self) -> String {
        self.attributes.iter().find(|(name, _)| name == "DTS:ObjectName" || name == "name").unwrap().1.clone()
    }

    fn print(&self, f: &mut fmt::Formatter, depth: usize) -> fmt::Result {
        let escaped =
            |text: &str| text.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;").replace('\n', "&#xA;");
        let (indent, tag) = ("  ".repeat(depth), &self.tag);
        write!(f, "{indent}<{tag}")?;
        self.attributes.iter().try_for_each(|(name, value)| write!(f, " {name}=\"{}\"", escaped(value)))?;
        if self.children.is_empty() {
            return writeln!(f, ">{}</{tag}>", escaped(&self.text));
        }
        writeln!(f, ">")?;
        self.children.iter().try_for_each(|child| child.print(f, depth + 1))?;
        writeln!(f, "{indent}</{tag}>")
    }
}

/// What packages, containers and tasks can do.
impl Xml {
    /// Adds steps that each run after the one before has succeeded.
    pub fn in_order(self, steps: impl IntoIterator<Item = Xml>) -> Self {
        let steps: Vec<_> = steps.into_iter().collect();
        let constraints: Vec<_> = steps.windows(2).map(|pair| constraint(&pair[0].name(), &pair[1].name())).collect();
        self.with(steps).with(constraints)
    }

    /// Adds each to the list of its kind. Steps get no constraints.
    pub fn with(self, items: impl IntoIterator<Item = Xml>) -> Self {
        items.into_iter().fold(self, Xml::listed)
    }

    pub fn connection(self, name: &str, class: &str, value: &str) -> Self {
        self.listed(connection(name, class, value))
    }

    /// Saves to `checkpoint.xml`, and uses it if it exists.
    pub fn checkpoints(self) -> Self {
        self.set("CheckpointFileName", "checkpoint.xml").set("CheckpointUsage", 1).set("SaveCheckpoints", "True")
    }

    pub fn restart_point(self) -> Self {
        self.set("FailPackageOnFailure", "True")
    }

    pub fn property_expression(self, property: &str, expression: &str) -> Self {
        self.child(xml("DTS:PropertyExpression").set("Name", property).text(expression))
    }

    /// Binds variables to a SQL task's `?`, in order.
    pub fn bind(self, variables: &[&str]) -> Self {
        let binding =
            |(index, name)| xml("SQLTask:ParameterBinding").set("ParameterName", index).set("DtsVariableName", name);
        self.data(|data| data.children(variables.iter().enumerate().map(binding)))
    }

    /// Keeps a SQL task's first row in variables, in order.
    pub fn row_into(self, variables: &[&str]) -> Self {
        let binding =
            |(index, name)| xml("SQLTask:ResultBinding").set("ResultName", index).set("DtsVariableName", name);
        self.data(|data| {
            data.set("ResultType", "ResultSetType_SingleRow").children(variables.iter().enumerate().map(binding))
        })
    }

    /// Keeps all of a SQL task's rows in an Object variable.
    pub fn rows_into(self, variable: &str) -> Self {
        self.row_into(&[variable]).data(|data| data.set("ResultType", "ResultSetType_Rowset"))
    }
}

impl Display for Xml {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        writeln!(f, "<?xml version=\"1.0\"?>")?;
        self.print(f, 0)
    }
}
