//! The process's ids: its own, and those of its group, session, user and user groups.

use imugi_core::{Native, Result, Value, Vm, function, functions};
use system::{FsPath, Id, from_c_string};

pub static FUNCTIONS: &[&Native] = functions![
    getpid,
    getppid,
    getpgrp,
    getuid,
    geteuid,
    getgid,
    getegid,
    getpgid,
    getsid,
    setpgid,
    setpgrp,
    setsid,
    setuid,
    seteuid,
    setgid,
    setegid,
    setreuid,
    setregid,
    setresuid,
    setresgid,
    getresuid,
    getresgid,
    getgroups,
    setgroups,
    initgroups,
    getgrouplist,
    getlogin,
];

macro_rules! getters {
    ($($name:ident $doc:literal)*) => {$(
        #[doc = $doc]
        #[function]
        fn $name() -> i64 {
            // SAFETY: the call takes nothing and cannot fail.
            unsafe { libc::$name() }.into()
        }
    )*};
}
getters! {
    getpid "The process's id."
    getppid "The parent process's id."
    getpgrp "The id of the process group."
    getuid "The real user id."
    geteuid "The effective user id."
    getgid "The real group id."
    getegid "The effective group id."
}

macro_rules! setters {
    ($($name:ident($($id:ident),*) $doc:literal)*) => {$(
        #[doc = $doc]
        #[function]
        fn $name(vm: &Vm, $($id: Id),*) -> Result<()> {
            system!(vm, $name($($id.0),*)).map(drop)
        }
    )*};
}
setters! {
    setuid(uid) "Sets the user id."
    seteuid(euid) "Sets the effective user id."
    setgid(gid) "Sets the group id."
    setegid(egid) "Sets the effective group id."
    setreuid(ruid, euid) "Sets the real and effective user ids."
    setregid(rgid, egid) "Sets the real and effective group ids."
    setresuid(ruid, euid, suid) "Sets the real, effective and saved user ids."
    setresgid(rgid, egid, sgid) "Sets the real, effective and saved group ids."
    setsid() "Starts a new session."
}

/// The real, effective and saved user ids.
#[function]
fn getresuid(vm: &Vm) -> Result<(u32, u32, u32)> {
    let mut ids = (0, 0, 0);
    system!(vm, getresuid(&raw mut ids.0, &raw mut ids.1, &raw mut ids.2)).map(|_| ids)
}

/// The real, effective and saved group ids.
#[function]
fn getresgid(vm: &Vm) -> Result<(u32, u32, u32)> {
    let mut ids = (0, 0, 0);
    system!(vm, getresgid(&raw mut ids.0, &raw mut ids.1, &raw mut ids.2)).map(|_| ids)
}

/// The id of a process's group.
#[function(signature = "(pid)")]
fn getpgid(vm: &Vm, pid: i32) -> Result<i32> {
    system!(vm, getpgid(pid))
}

/// The id of a process's session.
#[function]
fn getsid(vm: &Vm, pid: i32) -> Result<i32> {
    system!(vm, getsid(pid))
}

/// Moves a process into a process group.
#[function]
fn setpgid(vm: &Vm, pid: i32, pgrp: i32) -> Result<()> {
    system!(vm, setpgid(pid, pgrp)).map(drop)
}

/// Makes this process the leader of a new process group.
#[function]
fn setpgrp(vm: &Vm) -> Result<()> {
    setpgid(vm, 0, 0)
}

/// The most groups that Linux lets a process have.
const MOST_GROUPS: i32 = 65536;

fn present_groups(groups: &[u32], count: i32) -> Vec<Value> {
    groups[..count as usize].iter().map(|&group| Id(group).into()).collect()
}

/// The ids of the process's other groups.
#[function]
fn getgroups(vm: &Vm) -> Result<Vec<Value>> {
    let mut groups = vec![0; MOST_GROUPS as usize];
    let count = system!(vm, getgroups(MOST_GROUPS, groups.as_mut_ptr()))?;
    Ok(present_groups(&groups, count))
}

/// Sets the process's other groups.
#[function]
fn setgroups(vm: &Vm, groups: &Value) -> Result<()> {
    if !vm.is_sequence(groups) {
        return Err(vm.type_error("setgroups argument must be a sequence"));
    } else if vm.len(groups)? > MOST_GROUPS as usize {
        return Err(vm.value_error("too many groups"));
    }
    let groups = vm.iterate(groups)?.map(|group| Ok(Id::new(vm, &group?, "gid")?.0)).collect::<Result<Vec<_>>>()?;
    system!(vm, setgroups(groups.len(), groups.as_ptr())).map(drop)
}

/// Gives the process the groups of a user, and one more.
#[function]
fn initgroups(vm: &Vm, username: &Value, gid: Id) -> Result<()> {
    let username = FsPath::new(vm, username)?;
    system!(vm, initgroups(username.as_ptr(), gid.0)).map(drop)
}

/// The groups of a user, and the given one.
#[function]
fn getgrouplist(vm: &Vm, user: &str, gid: Id) -> Result<Vec<Value>> {
    let (user, mut groups, mut count) = (system::c_string(vm, user)?, vec![0; MOST_GROUPS as usize], MOST_GROUPS);
    system!(vm, getgrouplist(user.as_ptr(), gid.0, groups.as_mut_ptr(), &raw mut count))?;
    Ok(present_groups(&groups, count))
}

/// The name of the user who logged in on the process's terminal.
#[function]
fn getlogin(vm: &Vm) -> Result<Value> {
    // SAFETY: the result is null or a C string.
    let name = unsafe { from_c_string(vm, libc::getlogin()) };
    if name.is_none() { Err(vm.os_error(&std::io::Error::last_os_error(), &[])) } else { Ok(name) }
}
