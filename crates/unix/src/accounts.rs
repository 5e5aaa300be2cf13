//! `pwd` and `grp`: the databases of users and groups.

use std::ffi::c_char;
use std::ptr::null_mut;
use std::sync::Mutex;

use imugi_core::{IntoValue, Module, Result, Str, Value, Vm, exc, function, functions};
use system::{FsPath, Id, Plain, Record, from_c_string};

static USER: Record = Record::new("pwd.struct_passwd", "pw_name,pw_passwd,pw_uid,pw_gid,pw_gecos,pw_dir,pw_shell");
static GROUP: Record = Record::new("grp.struct_group", "gr_name,gr_passwd,gr_gid,gr_mem");

/// The C library has one position in each database for the whole process.
static LISTING: Mutex<()> = Mutex::new(());

pub fn initialize_users(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![getpwuid, getpwnam, getpwall]);
    USER.add_to(vm, module)
}

pub fn initialize_groups(vm: &Vm, module: &Module) -> Result<()> {
    module.add_functions(vm, functions![getgrgid, getgrnam, getgrall]);
    GROUP.add_to(vm, module)
}

trait Entry: Plain {
    /// # Safety
    /// The C library filled the entry in, and its strings are still there.
    unsafe fn present(&self, vm: &Vm) -> Result<Value>;
}

impl Entry for libc::passwd {
    unsafe fn present(&self, vm: &Vm) -> Result<Value> {
        let strings = [self.pw_name, self.pw_passwd, self.pw_gecos, self.pw_dir, self.pw_shell];
        // SAFETY: the caller's promise.
        let [name, password, comment, home, shell] = strings.map(|text| unsafe { from_c_string(vm, text) });
        USER.of(vm, [name, password, Id(self.pw_uid).into(), Id(self.pw_gid).into(), comment, home, shell])
    }
}

impl Entry for libc::group {
    unsafe fn present(&self, vm: &Vm) -> Result<Value> {
        // SAFETY: the caller's promise. The list of members ends in null, and may be unaligned.
        unsafe {
            let members = (0..).map(|index| self.gr_mem.add(index).read_unaligned()).take_while(|name| !name.is_null());
            let members = members.map(|name| from_c_string(vm, name)).collect::<Vec<_>>().into_result(vm)?;
            let [name, password] = [self.gr_name, self.gr_passwd].map(|text| from_c_string(vm, text));
            GROUP.of(vm, [name, password, Id(self.gr_gid).into(), members])
        }
    }
}

type LookUp<K, E> = unsafe extern "C" fn(K, *mut E, *mut c_char, usize, *mut *mut E) -> i32;

/// `key` is an id or a live C string.
fn find<K: Copy, E: Entry>(vm: &Vm, look_up: LookUp<K, E>, key: K, complaint: &str, shown: &Value) -> Result<Value> {
    let (mut entry, mut space, mut found) = (E::zeroed(), vec![0; 4096], null_mut());
    // SAFETY: the buffer is passed with its size, and holds the entry's strings.
    unsafe {
        while vm.unlocked(|| look_up(key, &mut entry, space.as_mut_ptr(), space.len(), &mut found)) == libc::ERANGE {
            space.resize(space.len() * 2, 0);
        }
        if !found.is_null() {
            return entry.present(vm);
        }
    }
    Err(vm.error(&exc::KeyError, format!("{complaint} not found: {}", vm.repr(shown)?)))
}

fn list<E: Entry>(vm: &Vm, next: unsafe extern "C" fn() -> *mut E, end: unsafe extern "C" fn()) -> Result<Vec<Value>> {
    let _turn = LISTING.lock();
    // SAFETY: each entry lasts until the next call.
    unsafe {
        let entries = std::iter::from_fn(|| next().as_ref().map(|entry| entry.present(vm))).collect();
        end();
        entries
    }
}

/// The user with an id.
#[function]
fn getpwuid(vm: &Vm, uid: &Value) -> Result<Value> {
    let id = vm.suppress(&exc::OverflowError, Id::new(vm, uid, "uid"))?;
    let id = id.ok_or_else(|| vm.error(&exc::KeyError, "getpwuid(): uid not found"))?;
    find(vm, libc::getpwuid_r, id.0, "getpwuid(): uid", &id.into())
}

/// The user with a name.
#[function]
fn getpwnam(vm: &Vm, name: &Str) -> Result<Value> {
    let name = FsPath::new(vm, &name.into())?;
    find(vm, libc::getpwnam_r, name.as_ptr(), "getpwnam(): name", &name.object)
}

/// Every user.
#[function]
fn getpwall(vm: &Vm) -> Result<Vec<Value>> {
    list(vm, libc::getpwent, libc::endpwent)
}

/// The group with an id.
#[function(signature = "(id)")]
fn getgrgid(vm: &Vm, id: &Value) -> Result<Value> {
    let id = Id::new(vm, id, "gid")?;
    find(vm, libc::getgrgid_r, id.0, "getgrgid(): gid", &id.into())
}

/// The group with a name.
#[function(signature = "(name)")]
fn getgrnam(vm: &Vm, name: &Str) -> Result<Value> {
    let name = FsPath::new(vm, &name.into())?;
    find(vm, libc::getgrnam_r, name.as_ptr(), "getgrnam(): name", &name.object)
}

/// Every group.
#[function]
fn getgrall(vm: &Vm) -> Result<Vec<Value>> {
    list(vm, libc::getgrent, libc::endgrent)
}
