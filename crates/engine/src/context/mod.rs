//! What a step can see: its variables, parameters, connections and paths.

mod connections;
mod inputs;
mod letter_case;
mod paths;
mod secrets;
mod site;
mod system;
mod variables;
mod view;

pub use connections::connection_key;
pub use inputs::{Inputs, find_target, full_name};
pub use paths::{FILE_RESOURCE, is_windows_path, local_path, map_windows_path};
pub use secrets::{Secrets, any_text, has_password};
pub use site::{Role, Site};
pub use system::{E_FAIL, RunFacts, date, evaluate_alone, real_time};
pub use variables::{Declared, VariableStore, convert, explain};
pub use view::{View, conceal, expression_error};
