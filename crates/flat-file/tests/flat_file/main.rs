mod csv;
mod declared;
mod reference;
mod resume;
mod support;
mod write;
