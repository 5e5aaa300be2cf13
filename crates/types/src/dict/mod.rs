//! `dict`, its views and `mappingproxy`.

mod update;

pub use update::{dict_merge, dict_update, hashed_keys};
