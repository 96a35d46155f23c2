mod dtsx;
mod overrides;
mod shared;
mod support;
mod yaml;
