//! A code object and its constants as plain data.

use dashu_int::IBig;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct CodeUnit {
    pub argcount: u32,
    pub posonlyargcount: u32,
    pub kwonlyargcount: u32,
    pub stacksize: u32,
    pub flags: u32,
    pub firstlineno: u32,
    pub code: Vec<u8>,
    pub consts: Vec<Constant>,
    pub names: Vec<String>,
    pub localsplusnames: Vec<String>,
    pub localspluskinds: Vec<u8>,
    pub filename: String,
    pub name: String,
    pub qualname: String,
    pub linetable: Vec<u8>,
    pub exceptiontable: Vec<u8>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Constant {
    None,
    Ellipsis,
    Bool(bool),
    Int(IBig),
    Float(f64),
    /// The real and imaginary parts.
    Complex(f64, f64),
    /// UTF-8, with surrogates encoded as by the `surrogatepass` error handler.
    Str(Vec<u8>),
    Bytes(Vec<u8>),
    Tuple(Vec<Constant>),
    /// The items in the order of insertion. Some may be equal, as `1` and `1.0` are.
    FrozenSet(Vec<Constant>),
    /// Start, stop and step.
    Slice(Box<[Constant; 3]>),
    Code(Box<CodeUnit>),
}

impl From<&str> for Constant {
    fn from(text: &str) -> Self {
        Constant::Str(text.as_bytes().to_vec())
    }
}

impl From<i64> for Constant {
    fn from(number: i64) -> Self {
        Constant::Int(number.into())
    }
}
