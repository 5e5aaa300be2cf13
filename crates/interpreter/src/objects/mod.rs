//! The objects that executing code is made of.

mod async_generator;
mod code;
mod frame_object;
mod function;
mod generator;
mod generator_methods;

pub use async_generator::AsyncGeneratorHooks;
pub use code::{Code, CodeFields, Contents, Deferred};
pub use frame_object::{FrameObject, Traceback, current_globals, implicit_super};
pub use function::Function;
pub use generator::{AsyncGenerator, Coroutine, Generator, GeneratorCore, GeneratorState, Resumed, YieldedValue};

pub use generator_methods::OriginDepth;
