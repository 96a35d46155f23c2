mod dtsx;
mod overrides;
mod schema;
mod shared;
mod support;
mod yaml;
