//! `dict`, its views and `mappingproxy`.

mod iterators;
mod methods;
mod ordered;
mod proxy;
mod update;
mod views;

pub use iterators::{DictItemIterator, DictKeyIterator, DictValueIterator};
pub use ordered::ORDERED_DICT;
pub use proxy::MappingProxy;
pub use update::{dict_merge, dict_update, hashed_keys, iterates_as_dict, mapping_keys};
pub use views::{DictItems, DictKeys, DictValues};

pub fn extend_types() {
    extend!(imugi_core::Dict: methods::METHODS, methods::EQUALITY, crate::CLASS_GETITEM);
}
