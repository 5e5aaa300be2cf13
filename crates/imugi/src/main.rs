//! The `imugi` command.

// Rust's own entry point would open /dev/null in place of a closed standard stream, which Python shows as `None`.
#![cfg_attr(not(test), no_main)]

mod ahead;
mod allocator;
mod arguments;
mod built;
mod environment;
mod insight;
mod locale;
mod stack;
mod stress;

use std::io::Write;

use arguments::Request;
use imugi_system::{Config, Exit};

#[global_allocator]
static ALLOCATOR: allocator::Allocator = allocator::Allocator;

fn run(mut config: Config, stack_size: usize) -> Exit {
    allocator::prepare(config.insight.profile || config.insight.explain.is_some());
    imugi_io::extend_types();
    imugi_library::extend_types();
    config.modules = [
        imugi_io::MODULES,
        imugi_unix::MODULES,
        imugi_foreign::MODULES,
        imugi_asynchronous::MODULES,
        imugi_crypto::MODULES,
        imugi_library::MODULES,
        imugi_unicode::MODULES,
        imugi_decimal::MODULES,
        imugi_xml::MODULES,
        imugi_sqlite::MODULES,
        imugi_profiling::MODULES,
        imugi_insight::MODULES,
        imugi_subinterpreters::MODULES,
        imugi_calendar::MODULES,
        imugi_formats::MODULES,
        imugi_compression::MODULES,
    ]
    .concat();
    config.builtins = vec![imugi_io::add_builtins];
    config.before_program = Some(|vm| {
        imugi_insight::start(vm);
        stress::start(vm);
    });
    config.open_stream = Some(imugi_io::standard_stream);
    #[cfg(target_arch = "x86_64")]
    imugi_capi::install(&mut config);
    let (jit, reports_jit, ahead) = (config.jit, config.jit_stats, ahead::Plan::new(&mut config));
    let vm = imugi_system::create_vm(config, stack_size);
    vm.interpreter.on_memory_limit.set(stack::fit);
    imugi_jit::install(vm, jit);
    imugi_jit::on_warming(vm, imugi_system::release_bytecode);
    let run = |()| Ok(imugi_system::run(vm));
    let exit =
        ahead.start(vm).and_then(run).and_then(|exit| ahead.finish(vm).map(|()| exit)).unwrap_or_else(|problem| {
            _ = writeln!(std::io::stderr(), "imugi: {problem}");
            Exit::Status(1)
        });
    imugi_insight::report(vm);
    imugi_subinterpreters::close_all();
    if reports_jit {
        _ = write!(std::io::stderr(), "{}", imugi_jit::report(vm));
    }
    exit
}

#[cfg_attr(not(test), unsafe(no_mangle))]
extern "C" fn main() -> i32 {
    let given = std::env::args_os().collect();
    let request = match imugi_bundle::Bundle::current() {
        Some(bundle) => built::parse(bundle, given),
        None => arguments::parse(given),
    };
    let status = match request {
        Ok(Request::Run(config)) => match stack::run(|size| run(*config, size)) {
            None => {
                _ = writeln!(std::io::stderr(), "imugi: out of memory");
                1
            }
            Some(Exit::Status(status)) => status,
            Some(Exit::Interrupted) => {
                imugi_system::die_of_interrupt();
                128 + libc::SIGINT
            }
        },
        Ok(Request::Print(text)) => writeln!(std::io::stdout(), "{text}").is_err().into(),
        Err(complaint) => {
            _ = writeln!(std::io::stderr(), "{}", complaint.message);
            complaint.status
        }
    };
    std::process::exit(status)
}
