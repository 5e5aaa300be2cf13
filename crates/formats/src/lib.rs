//! JSON and pickle: `_json` and `_pickle`.

mod json;
mod pickle;

use imugi_support::Initializer;

pub static MODULES: &[(&str, Initializer)] = &[("_json", json::initialize), ("_pickle", pickle::initialize)];
