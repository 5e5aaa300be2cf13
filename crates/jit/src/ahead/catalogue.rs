//! What an object file says beside its machine code. It names objects in ways that hold from run to run.
//!
//! Only the executable that wrote it reads it, so it has no versions. Encoded parts are decoded when they are needed.

use std::borrow::Cow;
use std::hash::{Hash, Hasher};

use imugi_core::{Str, Value};
use imugi_interpreter::Code;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

#[derive(Default, Serialize, Deserialize)]
pub struct Catalogue<'a> {
    /// Tells one build of the runtime from another.
    pub runtime: [usize; 2],
    #[serde(borrow)]
    pub bodies: Vec<SavedBody<'a>>,
    pub classes: Vec<SavedClass>,
    pub shapes: Vec<SavedShape>,
    /// In the order of their sections.
    #[serde(borrow)]
    pub units: Vec<SavedUnit<'a>>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct BodyId(pub u32);

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct ClassId(pub u32);

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct ShapeId(pub u32);

#[derive(Serialize, Deserialize)]
pub struct SavedBody<'a> {
    #[serde(borrow)]
    pub qualname: Cow<'a, str>,
    pub digest: u64,
    pub has_namespace: bool,
    /// An encoded `Profile`, or nothing if profiles only mention the body.
    #[serde(borrow)]
    pub profile: Cow<'a, [u8]>,
}

#[derive(Serialize, Deserialize)]
pub enum SavedClass {
    /// At this address in the executable.
    Builtin(usize),
    Named {
        module: String,
        qualname: String,
    },
}

#[derive(Serialize, Deserialize)]
pub struct SavedShape {
    pub capacity: usize,
    pub names: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct SavedUnit<'a> {
    pub body: BodyId,
    /// A position among the body's entry points.
    pub entry: usize,
    pub prunes: bool,
    pub hunches: Vec<bool>,
    /// The bodies that it has instructions of, and the others that it calls or makes functions of.
    pub inlined: Vec<BodyId>,
    pub consulted: Vec<BodyId>,
    pub fingerprint: u128,
    /// An encoded `ExitTable`.
    #[serde(borrow)]
    pub exits: Cow<'a, [u8]>,
}

#[derive(Serialize, Deserialize)]
pub struct Profile {
    pub makes_nans: bool,
    /// Each instruction's `seen`, and its cache.
    pub instrs: Vec<(u16, SavedCache)>,
}

#[derive(Serialize, Deserialize)]
pub enum SavedCache {
    None,
    Cases(Vec<(ClassId, SavedGuard)>),
    Call(Target, Tag),
}

#[derive(Serialize, Deserialize)]
pub enum SavedGuard {
    None,
    Shape { shape: ShapeId, is_in_dict: bool },
    NotInDict,
    Module,
    Class(ClassId),
    Other(Option<ClassId>),
    Sources(Vec<ClassId>),
    Generator(BodyId),
    Array(u8),
}

#[derive(Serialize, Deserialize)]
pub enum Target {
    /// Nothing, a builtin's address, or the mark for anything else.
    Word(usize),
    Class(ClassId),
    Body(BodyId),
    Many,
}

#[derive(Serialize, Deserialize)]
pub enum Tag {
    None,
    Number(usize),
    Class(ClassId),
}

pub fn runtime() -> [usize; 2] {
    [super::executable_range().end, crate::target().exit]
}

/// With the qualified name, it tells code apart without naming its file, which moves when a program is built.
pub fn digest(code: &Code) -> u64 {
    let mut hasher = siphasher::sip::SipHasher13::new();
    (code.bytecode().as_slice(), code.line_table().as_slice(), code.fields.firstlineno).hash(&mut hasher);
    code.names().items().iter().filter_map(Value::exact::<Str>).for_each(|name| name.as_ascii().hash(&mut hasher));
    hasher.finish()
}

pub fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_allocvec(value).expect("every sequence has a length")
}

pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Option<T> {
    postcard::from_bytes(bytes).ok()
}
