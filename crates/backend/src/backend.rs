//! The back end's entry point: lowering, register allocation and emission.

use std::io;

use imugi_ir::Graph;
use regalloc2::checker::Checker;
use regalloc2::{Algorithm, Ctx, Function, MachineEnv, RegallocOptions};

use crate::x64::{self, Lowered, SharedCode};
use crate::{Executable, MachineCode, Target};

/// The allocator keeps its tables at their largest size, so they are reused only after code of up to this length.
const MAX_KEPT_INSTRUCTIONS: usize = 1000;

/// The addresses of shared code that the runtime calls.
#[derive(Clone, Copy)]
pub struct Stubs {
    /// `extern "C" fn(vm, frame, code_address) -> word`.
    pub enter: usize,
}

/// Code that it compiles calls its stubs, so it must outlive every activation.
pub struct Backend {
    target: Target,
    shared: SharedCode,
    registers: MachineEnv,
    allocator: Ctx,
    checks_allocation: bool,
}

impl Backend {
    /// Panics if the system refuses executable memory.
    pub fn new(target: Target) -> Backend {
        Backend::try_new(target).expect("the system refused executable memory")
    }

    pub fn try_new(target: Target) -> io::Result<Backend> {
        let shared = SharedCode::new(&target)?;
        Ok(Backend { target, shared, registers: x64::registers(), allocator: Ctx::default(), checks_allocation: false })
    }

    /// Proves each register allocation correct, which is slow.
    pub fn check_allocation(&mut self) {
        self.checks_allocation = true;
    }

    pub fn stubs(&self) -> Stubs {
        Stubs { enter: self.shared.enter }
    }

    /// Compiles an optimised graph. Its exits pass `context` to `Target::exit`.
    pub fn compile(&mut self, graph: &Graph, context: u64) -> Result<MachineCode, String> {
        let lowered = Lowered::new(graph)?;
        let options =
            RegallocOptions { verbose_log: false, validate_ssa: self.checks_allocation, algorithm: Algorithm::Ion };
        let allocation = regalloc2::run_with_ctx(&lowered, &self.registers, &options, &mut self.allocator)
            .map_err(|error| format!("register allocation failed: {error}"))?;
        if self.checks_allocation {
            let mut checker = Checker::new(&lowered, &self.registers);
            checker.prepare(allocation);
            checker.run().map_err(|errors| format!("register allocation is wrong: {errors:?}"))?;
        }
        let code = x64::emit(&lowered, allocation, &self.target, &self.shared, context);
        if lowered.num_insts() > MAX_KEPT_INSTRUCTIONS {
            self.allocator = Ctx::default();
        }
        code
    }

    pub fn install(&self, code: &[u8]) -> io::Result<Executable> {
        Executable::new(code)
    }
}

// SAFETY: the allocator's arenas are shared only among the parts of one `Backend`, which move together.
unsafe impl Send for Backend {}
