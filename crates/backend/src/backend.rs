//! The back end's entry point: lowering, register allocation and emission.

use imugi_ir::Graph;
use regalloc2::checker::Checker;
use regalloc2::{Algorithm, Ctx, Function, MachineEnv, RegallocOptions};

use crate::x64::{self, Lowered};
use crate::{MachineCode, Target};

/// The allocator keeps its tables at their largest size, so they are reused only after code of up to this length.
const MAX_KEPT_INSTRUCTIONS: usize = 400;

pub struct Backend {
    target: Target,
    registers: MachineEnv,
    allocator: Ctx,
    checks_allocation: bool,
}

impl Backend {
    pub fn new(target: Target) -> Backend {
        Backend { target, registers: x64::registers(), allocator: Ctx::default(), checks_allocation: false }
    }

    /// Proves each register allocation correct, which is slow.
    pub fn check_allocation(&mut self) {
        self.checks_allocation = true;
    }

    /// Compiles an optimised graph.
    pub fn compile(&mut self, graph: &Graph) -> Result<MachineCode, String> {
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
        if lowered.num_insts() <= MAX_KEPT_INSTRUCTIONS {
            return x64::emit(&lowered, allocation, &self.target);
        }
        // The emitter can then reuse the tables' memory.
        let allocation = std::mem::take(&mut self.allocator.output);
        self.allocator = Ctx::default();
        x64::emit(&lowered, &allocation, &self.target)
    }
}

// SAFETY: the allocator's arenas are shared only among the parts of one `Backend`, which move together.
unsafe impl Send for Backend {}
