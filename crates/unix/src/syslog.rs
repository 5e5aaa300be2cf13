//! `syslog`: the system's log.

use std::ffi::CString;
use std::sync::Mutex;

use imugi_core::{FromArgument, List, Module, Result, Str, Value, Vm, function, functions, name};
use system::{Constants, add_constants, c_string, to_int};

const CONSTANTS: Constants = constants!(
    LOG_ALERT LOG_AUTH LOG_AUTHPRIV LOG_CONS = 2 LOG_CRIT LOG_CRON LOG_DAEMON LOG_DEBUG LOG_EMERG LOG_ERR LOG_FTP
    LOG_INFO LOG_KERN LOG_LOCAL0 LOG_LOCAL1 LOG_LOCAL2 LOG_LOCAL3 LOG_LOCAL4 LOG_LOCAL5 LOG_LOCAL6 LOG_LOCAL7 LOG_LPR
    LOG_MAIL LOG_NDELAY = 8 LOG_NEWS LOG_NOTICE LOG_NOWAIT = 16 LOG_ODELAY = 4 LOG_PERROR LOG_PID = 1 LOG_SYSLOG
    LOG_USER LOG_UUCP LOG_WARNING
);

/// The name that the log was opened with, which the C library goes on pointing to.
static IDENTITY: Mutex<Option<CString>> = Mutex::new(None);

pub fn initialize(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![openlog, syslog, closelog, setlogmask, LOG_MASK, LOG_UPTO]);
    add_constants(vm, module, CONSTANTS)
}

fn script_name(vm: &Vm) -> Option<String> {
    let script = vm.sys().get_str(name!("argv"))?.downcast::<List>()?.get(0)?.downcast::<Str>()?.to_string();
    script.rsplit('/').next().filter(|name| !name.is_empty()).map(String::from)
}

/// Sets the name, options and facility of later messages.
#[function(signature = "(ident=<unrepresentable>, logoption=0, facility=8)")]
fn openlog(vm: &Vm, ident: Option<&str>, logoption: i32, facility: i32) -> Result<()> {
    let ident = ident.map(String::from).or_else(|| script_name(vm));
    audit!(vm, "syslog.openlog", ident.clone(), logoption, facility)?;
    let ident = c_string(vm, &ident.unwrap_or_default())?;
    let mut identity = IDENTITY.lock().unwrap();
    // SAFETY: the name is kept until it is replaced or the log is closed.
    unsafe { libc::openlog(if ident.is_empty() { std::ptr::null() } else { ident.as_ptr() }, logoption, facility) };
    *identity = Some(ident);
    Ok(())
}

/// Sends a message, which may follow a priority.
#[function]
fn syslog(vm: &Vm, first: &Value, second: Option<&Value>) -> Result<()> {
    let priority = second.map_or(Ok(libc::LOG_INFO), |_| to_int(vm, first))?;
    let message = <&str>::from_argument(vm, second.unwrap_or(first), syslog::NATIVE.signature.parameter(1))?;
    audit!(vm, "syslog.syslog", priority, message)?;
    if IDENTITY.lock().unwrap().is_none() {
        openlog(vm, None, 0, libc::LOG_USER)?;
    }
    let message = c_string(vm, message)?;
    // SAFETY: the format takes one C string.
    vm.unlocked(|| unsafe { libc::syslog(priority, c"%s".as_ptr(), message.as_ptr()) });
    Ok(())
}

/// Closes the log, and forgets its settings.
#[function]
fn closelog(vm: &Vm) -> Result<()> {
    audit!(vm, "syslog.closelog")?;
    let mut identity = IDENTITY.lock().unwrap();
    // SAFETY: the call takes nothing.
    unsafe { libc::closelog() };
    *identity = None;
    Ok(())
}

/// Sets which priorities are logged, and returns the previous mask.
#[function]
fn setlogmask(vm: &Vm, maskpri: i32) -> Result<i32> {
    audit!(vm, "syslog.setlogmask", maskpri)?;
    system!(vm, setlogmask(maskpri))
}

/// The mask of one priority.
#[function]
#[allow(non_snake_case)]
fn LOG_MASK(pri: i32) -> i64 {
    1 << (pri & 31)
}

/// The mask of a priority and the more urgent ones.
#[function]
#[allow(non_snake_case)]
fn LOG_UPTO(pri: i32) -> i64 {
    (2 << (pri & 31)) - 1
}
